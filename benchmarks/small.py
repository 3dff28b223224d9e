"""Small work: importing, fitting iris, and the first call of compiled code."""

import compileall
import os
import subprocess
import sys
import tempfile
from functools import partial

import statdisc as sd
from benchmarks.harness import Row, best_of, ratio


def run() -> list[Row]:
    """A row for each piece of work."""
    compileall.compile_dir(sd.__path__[0], quiet=1)  # as pip does when it installs
    first_calls = [_first_small_tree(), *_first_calls("tree"), *_first_calls("knn")]
    return [*_importing(), *_on_iris(), *first_calls]


def _seconds_in_new_process(setup: str, timed: str, **environment: str) -> float:
    script = f"{setup}; from time import perf_counter as now; t = now(); {timed}; print(now() - t)"
    command = [sys.executable, "-c", script]
    return float(
        subprocess.check_output(command, env=os.environ | environment, stderr=subprocess.DEVNULL)
    )


def _importing() -> list[Row]:
    def least(setup: str, timed: str) -> float:
        return min(_seconds_in_new_process(setup, timed) for _ in range(5))

    # Ours is timed on top of pandas, which every call needs, so that pandas' own jitter cancels.
    theirs, added = least("pass", "import pandas"), least("import pandas", "import statdisc")
    ours, loading = theirs + added, least("import pandas, statdisc", "statdisc.lda")
    return [
        Row("`import statdisc`", f"{ours:.2f} s", "`import pandas`", ratio(ours, theirs)),
        Row("Loading `lda`, at its first use", f"{loading:.2f} s"),
    ]


def _on_iris() -> list[Row]:
    from statsmodels.formula.api import ols

    iris = sd.datasets.load("iris")
    iris["code"] = iris["species"].factorize()[0]
    right = "sepal_length + sepal_width + petal_length + petal_width"
    fit, often = partial(sd.lda, f"species ~ {right}", iris), partial(best_of, most=200)
    theirs = often(lambda: ols(f"code ~ {right}", iris).fit()).seconds
    calls = {
        "`lda` on iris": fit,
        "The same with `summary()`, as text": lambda: repr(fit().summary()),
    }
    rows = []
    for work, call in calls.items():
        ours = often(call).seconds
        rows.append(Row(work, f"{ours * 1e3:.1f} ms", "statsmodels' `ols`", ratio(ours, theirs)))
    return rows


def _first_small_tree() -> Row:
    # From a bare interpreter with nothing compiled, so our time includes all imports.
    timed = (
        "import statdisc as sd; repr(sd.tree('species ~ .', sd.datasets.load('iris')).summary())"
    )
    ours = theirs = float("inf")
    for _ in range(5):
        with tempfile.TemporaryDirectory() as cache:
            ours = min(ours, _seconds_in_new_process("pass", timed, NUMBA_CACHE_DIR=cache))
        theirs = min(theirs, _seconds_in_new_process("pass", "import pandas"))
    work = "`tree(...).summary()` on iris, first ever"
    return Row(work, f"{ours:.2f} s", "`import pandas`", ratio(ours, theirs))


def _first_calls(method: str) -> list[Row]:
    # Enough rows and columns to need the compiled loops.
    setup = "import statdisc as sd; from benchmarks.harness import normal_classes"
    setup += "; frame = normal_classes(5_000)[0]"
    timed = f"sd.{method}('y ~ .', frame).predict()"
    with tempfile.TemporaryDirectory() as cache:
        first, *later = (
            _seconds_in_new_process(setup, timed, NUMBA_CACHE_DIR=cache) for _ in range(4)
        )
    return [
        Row(f"`{method}` and `predict`, first ever", f"{first:.1f} s"),
        Row("The same, first in a later process", f"{min(later):.2f} s"),
    ]
