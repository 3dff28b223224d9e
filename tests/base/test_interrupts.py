"""A fit never changes, Ctrl-C stops at once, and every size has a limit or a fair cost."""

import importlib
import json
import os
import signal
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import statdisc as sd
from statdisc.base import threads
from statdisc.families.svm import solver
from statdisc.report.content import Content
from tests.support import HERE, noise, run, survey
from tests.support.methods import METHODS

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="sends signals and caps memory")
_NOT_TABLES = ("_", "as_", "plot", "save", "update", "permutation_test", "prune", "errors")
_NOT_TABLES += ("to_", "predict_set", "wald_test", "stability")


def members(result):
    """All that a result gives without being told anything."""
    found = {}
    for name in (name for name in dir(result) if not name.startswith(_NOT_TABLES)):
        try:
            found[name] = value() if callable(value := getattr(result, name)) else value
        except (sd.StatdiscError, AttributeError):
            continue
    return found


def is_ours(value):
    return type(value).__module__.startswith("statdisc") and not isinstance(value, tuple)


def shown(value):
    inside = members(value).values() if is_ours(value) else ()
    return [repr(value), *map(shown, inside)]


def spoil(value):
    if isinstance(value, pd.DataFrame | pd.Series) and len(value):
        value.iloc[:] = value.iloc[[-1] * len(value)].to_numpy()
        for axis in value.axes:
            axis.name = "spoilt"
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            spoil(item)
        value.clear()
    elif is_ours(value):
        spoil(members(value))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "method",
    [*METHODS.values(), lambda *args: sd.tune(sd.knn(*args), k=[1, 9])],
    ids=[*METHODS, "tune"],
)
def test_editing_what_a_fit_gives_leaves_the_fit_alone(method):
    fit = method("y ~ x1 + x2 + ok", survey())
    before = {name: shown(value) for name, value in members(fit).items()}
    spoil(members(fit))
    assert {name: shown(value) for name, value in members(fit).items()} == before


@pytest.mark.parametrize("rows", [200, 12_000])
@pytest.mark.parametrize("right", ["scale(x0) + x1", "x0 + x1"])
def test_editing_the_array_behind_a_frame_leaves_the_fit_alone(rows, right):
    X = np.random.default_rng(0).normal(size=(rows, 4))
    X[:, 3] = X[:, 0] + X[:, 2] > 0
    frame = pd.DataFrame(X, columns=["x0", "x1", "x2", "y"], copy=False)
    fit, twin = sd.lda(f"y ~ {right}", frame), sd.lda(f"y ~ {right}", frame.copy())
    X[:] = np.random.default_rng(1).permuted(X, axis=0)
    assert fit.error().rate == twin.error().rate
    assert_frame_equal(fit.update(". ~ . + x2").means, twin.update(". ~ . + x2").means)


#: Sends itself Ctrl-C once the work is under way, and reports what is left of that work.
INTERRUPTED = """
import os, signal, threading, time, warnings, multiprocessing
import statdisc as sd
from tests.support import noise
warnings.simplefilter("ignore")
{warm}
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Timer(1, os.kill, [os.getpid(), signal.SIGINT]).start()
try:
    {work}
except KeyboardInterrupt:
    working = [t.name for t in threading.enumerate() if t.name.startswith("statdisc")]
    print("stopped", working, multiprocessing.active_children())
"""


@on_linux
@pytest.mark.parametrize(
    ("warm", "work"),
    [
        (
            "sd.svm('y ~ .', noise(0, 50, 2))",
            "sd.svm('y ~ .', noise(0, 200_000, 10), kernel='rbf')",
        ),
        ("fit = sd.svm('y ~ .', noise(0, 10_000, 10))", "fit.error(sd.CV(repeats=1000))"),
        (
            "fit = sd.select('y ~ .', noise(0, 2000, 11), search='exhaustive', bins=3)",
            "fit.error(sd.CV(repeats=1000))",
        ),
    ],
    ids=["radial svm", "linear svm", "select"],
)
def test_ctrl_c_ends_work_that_would_take_hours(warm, work):
    done = run(INTERRUPTED.format(warm=warm, work=work))
    assert done.stdout == "stopped [] []\n", done.stderr


@pytest.mark.parametrize("module", ["gain_ratio", "pessimistic"])
def test_c45s_compiled_loops_do_nothing_once_the_stop_flag_is_up(module, monkeypatch):
    def stopped(loop, worthwhile):
        grown = loop(np.ones(1, dtype=bool))
        assert not len(grown) if module == "gain_ratio" else not loop.args[0].counts.any()
        raise KeyboardInterrupt

    monkeypatch.setattr(f"statdisc.families.trees.{module}.stoppable", stopped)
    with pytest.raises(KeyboardInterrupt):
        sd.c45("y ~ .", survey())


@pytest.fixture
def hearing_ctrl_c():
    """A job that a shell starts in the background would otherwise ignore the signal."""
    if threading.current_thread() is not threading.main_thread():
        pytest.skip("only the main thread hears a signal")
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@on_linux
def test_ctrl_c_raises_the_flag_of_the_threads_and_waits_for_them(hearing_ctrl_c):
    def work(flag):
        time.sleep(0.2)
        os.kill(os.getpid(), signal.SIGINT)
        deadline = time.monotonic() + 30
        while not flag[0] and time.monotonic() < deadline:
            time.sleep(0.01)
        seen.append(bool(flag[0]))

    seen = []
    with pytest.raises(KeyboardInterrupt):
        threads.stoppable(work, worthwhile=True)
    assert seen == [True]


@on_linux
def test_ctrl_c_is_itself_wherever_it_meets_compiled_code():
    script = """
import signal, statdisc as sd
from tests.support import noise, quietly
data, search = noise(0, 300, 16), quietly(sd.select)
search("y ~ .", data, search="exhaustive", bins=3, size=1)
signal.signal(signal.SIGALRM, signal.default_int_handler)
for k in range(30):
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.05 + k / 1000)
        search("y ~ .", data, search="exhaustive", bins=3)
    except KeyboardInterrupt:
        print("stopped")
"""
    assert run(script).stdout.count("stopped") == 30


def test_a_ctrl_c_that_compiled_code_has_wrapped_is_no_failed_refit():
    calls = []

    @dataclass(frozen=True)
    class Interrupted(sd.Method):
        def fit(self, sample):
            calls.append(1)
            if len(calls) == 4:
                raise SystemError(
                    "returned a result with an exception set"
                ) from KeyboardInterrupt()
            return Given((0.2, 0.3, 0.5)).fit(sample)

    fit = sd.fit("y ~ x1", survey(), method=Interrupted())
    with pytest.raises(KeyboardInterrupt):
        fit.error()
    assert fit.error().failed == 0


def test_an_svm_is_the_same_in_a_process_of_its_own(monkeypatch):
    expected = sd.svm("y ~ .", survey(), kernel="rbf").predict_proba()
    monkeypatch.setattr(solver, "_BRIEF_STEPS", 5000)
    monkeypatch.setattr(solver, "can_run_aside", lambda: True)
    found = sd.svm("y ~ .", survey(), kernel="rbf").predict_proba()
    assert_frame_equal(found, expected, check_exact=True)


@pytest.mark.parametrize("method", [sd.lda, sd.svm, sd.tree])
def test_no_refit_touches_the_warning_filters(method, monkeypatch):
    fit = method("y ~ scale(x1) + I(x2 > mean(x2) & ok)", survey())
    fit.error(sd.CV(2))
    filters, entered = list(warnings.filters), []
    monkeypatch.setattr(warnings.catch_warnings, "__enter__", lambda self: entered.append(self))
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(fit.error, [sd.CV(3, seed=seed) for seed in range(4)]))
    with joblib.parallel_config("threading"):
        fit.error(sd.CV(4), n_jobs=2)
    monkeypatch.undo()
    assert (entered, warnings.filters) == ([], filters)


CAPPED = """
import resource; resource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30))
import json, warnings, numpy as np, pandas as pd, statdisc as sd
from tests.support import noise, survey
warnings.simplefilter("ignore", sd.StatdiscWarning)
d, many = survey(), noise(0, 100_000, 2).assign(y=pd.Categorical(np.arange(100_000) % 1000))
flags = (noise(0, 300, 12) > 0).add_prefix("f")
found = {}
for call in CALLS:
    try:
        found[call] = bool(repr(eval(call)))
    except sd.StatdiscError as error:
        found[call] = str(error)
print(json.dumps(found))
"""
#: A call, and the limit that its refusal names; None if it has a result.
SIZES = {
    "sd.Bootstrap(10**9)": "1,000,000",
    "sd.Subsample(10**9)": "1,000,000",
    "sd.lda('y ~ .', d).error(sd.CV(repeats=10**6))": "1,000,000",
    "sd.lda('y ~ .', d).error(sd.NestedCV(repeats=10**6))": "1,000,000",
    "sd.tree('y ~ .', d, folds=10**9)": "1,000,000",
    "sd.tree('y ~ .', d, folds=10**6).cp_table": None,
    "sd.feature_measures('y ~ .', d, permutations=10**10)": "1,000,000",
    "sd.measure_study({'d': d}, 'y', subsets=10**10)": "1,000,000",
    "sd.lda('y ~ cr(x1, df=100000)', d)": "200",
    "sd.lda('y ~ bs(x1, knots=seq(0, 1, 1e-5))', d)": "200",
    "sd.lda('y ~ poly(x1, x2, age, degree=30)', d)": "200",
    "sd.lda('y ~ te(cr(x1, df=100), cr(x2, df=100))', d)": "5,000",
    "sd.lda('y ~ I(kids %in% 1:1e9)', d)": "1,000,000",
    "sd.lda('y ~ interaction(x1, x2, age)', d)": "10,000",
    "sd.lda('y ~ I(x1 + 9^9^9)', d)": "infinite",
    "sd.lda('y ~ .', many).summary()": "20,000,000",
    "sd.lda('y ~ .', many).predict()": None,
    "sd.lda('y ~ .', d, weights=np.full(120, 1e18))": "1e+15",
    "sd.tree('y ~ .', d, weights=np.full(120, 1e40))": "1e+15",
    "sd.lda('y ~ .', d, weights=np.full(120, 8e12)).summary()": None,
    "sd.lda('y ~ .', noise(0, 20, 10_001), shrinkage=0.5).covariance": "100,000,000",
    "sd.knn('y ~ .', noise(0, 60_000, 2), k=50_000).neighbors()": "100,000,000",
    "sd.lda('fy ~ ' + ':'.join(flags.columns[:12]), flags, shrinkage=0.5)": None,
}


@on_linux
def test_every_size_gives_a_result_or_names_its_limit_under_a_memory_cap():
    done = run(CAPPED.replace("CALLS", repr(list(SIZES))), OPENBLAS_NUM_THREADS="1")
    assert not done.returncode, done.stderr
    for call, outcome in json.loads(done.stdout).items():
        assert outcome is True if SIZES[call] is None else SIZES[call] in str(outcome), call


@on_linux
def test_heavy_weights_are_not_written_out_for_a_summary():
    script = """
import tracemalloc, statdisc as sd
from tests.support import noise
fit = sd.lda("y ~ .", noise(0, 20, 2).assign(w=250_000), weights="w")
tracemalloc.start()
fit.summary()
print(tracemalloc.get_traced_memory()[1])
"""
    assert int(run(script).stdout) < 400e6


@dataclass(frozen=True)
class Given(sd.Method):
    """A rule that gives every row these values."""

    row: tuple

    def fit(self, sample):
        return GivenRule(self.row)


@dataclass(frozen=True)
class GivenRule(sd.Rule):
    row: tuple

    def proba(self, X):
        return np.tile(self.row, (len(X), 1))


@pytest.mark.parametrize("use", [sd.fit, sd.stepwise])
@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ((7, -2, -2), "one row has 7, -2, -2"),
        ((0.5, 0.2, 0.2), "sum to 1"),
        ((np.nan, 0.5, 0.5), "one row has nan"),
        ((0.5, 0.5), r"shape \(120, 3\).* gave shape \(120, 2\)"),
    ],
)
def test_a_users_rule_must_give_probabilities(use, row, cause):
    with pytest.raises(sd.StatdiscError, match=f"GivenRule.proba .*{cause}"):
        use("y ~ x1", survey(), method=Given(row)).predict()


OWN_METHOD = """
from dataclasses import dataclass
import numpy as np, statdisc as sd
SIGN, FITS = {sign}, []
def score(X):
    return 1 / (1 + np.exp(SIGN * {column}))
class Own(sd.Rule):
    def proba(self, X):
        return np.c_[score(X), 1 - score(X)]
@dataclass(frozen=True)
class Mine(sd.Method):
    def fit(self, sample):{comment}
        FITS.append(1)
        return Own()
"""


def test_the_cache_notices_an_edit_to_the_users_own_method(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    data = {"d": pd.DataFrame({"y": np.arange(40) // 20, "x": np.sqrt(np.arange(40))})}

    def study(sign=1, column="X[:, 0]", comment=""):
        (tmp_path / "mine.py").write_text(OWN_METHOD.format(**locals()))
        sys.modules.pop("mine", None)
        importlib.invalidate_caches()
        mine = importlib.import_module("mine")
        own = {"own": mine.Mine()}
        found = sd.measure_study(data, "y", 1, classifiers=own, folds=2, cache=tmp_path / "cache")
        return found.points["own"].iloc[0], bool(mine.FITS)

    assert study() == (1, True)
    assert study(comment="\n        # only a comment") == (1, False)
    assert study(sign=-1) == (0, True)
    assert study(column="-X[:, 0]") == (0, True)


def test_without_numbas_compiler_the_cause_is_named():
    script = """
import statdisc as sd
iris = sd.datasets.load("iris")
sd.lda("species ~ .", iris).summary()
sd.tree("species ~ .", iris)
"""
    last = run(script, NUMBA_DISABLE_JIT="1").stderr.splitlines()[-1]
    assert "StatdiscError" in last
    assert "NUMBA_DISABLE_JIT" in last


@on_linux
def test_joblibs_multiprocessing_backend_works():
    script = """
import joblib, statdisc as sd
fit = sd.qda("species ~ scale(sepal_width)", sd.datasets.load("iris"))
with joblib.parallel_config("multiprocessing", n_jobs=2):
    print(fit.error().rate)
"""
    expected = sd.qda("species ~ scale(sepal_width)", sd.datasets.load("iris")).error().rate
    assert float(run(script, PYTHONWARNINGS="ignore:This process").stdout) == expected


@dataclass(frozen=True)
class Fatal(sd.Method):
    """Ends any process but the one that made it."""

    maker: int

    def fit(self, sample):
        return GivenRule((0.5, 0.5)) if os.getpid() == self.maker else os._exit(1)


def test_a_killed_worker_is_named_and_the_next_call_works():
    with pytest.raises(sd.StatdiscError, match="worker process was killed"):
        sd.fit("y ~ .", noise(0, 40, 2), method=Fatal(os.getpid())).error(n_jobs=2)
    fit = sd.fit("y ~ .", noise(0, 40, 2), method=Given((0.5, 0.5)))
    assert fit.error(n_jobs=2).rate == pytest.approx(0.5)


@pytest.mark.skipif(joblib.cpu_count() < 2, reason="needs two cores")
def test_our_threads_obey_every_cap():
    script = """
import os
for name in [name for name in os.environ if name.endswith("_NUM_THREADS")]:
    del os.environ[name]
import joblib, threadpoolctl
from statdisc.base.threads import thread_count
print(thread_count() > 1)
with threadpoolctl.threadpool_limits(1):
    print(thread_count())
os.environ["OMP_NUM_THREADS"] = "1,1"
print(thread_count())
del os.environ["OMP_NUM_THREADS"]
joblib.cpu_count = lambda: 1  # as under a container's quota
print(thread_count())
"""
    assert run(script).stdout.split() == ["True", "1", "1", "1"]


def test_a_negative_number_stays_a_number_in_csv():
    fit = sd.multilogit("y ~ x1", survey())
    (line,) = [x for x in fit.summary(None).as_csv().splitlines() if x.startswith("Log-lik")]
    assert float(line.split(",")[1]) == pytest.approx(fit.llf, abs=1e-3)
    assert "'-1+1" in sd.Report(Content("A", [("b", "-1+1")])).as_csv()


@pytest.mark.parametrize(
    ("note", "written"),
    [("1. Low", r"1\. Low"), ("2) Low", r"2\) Low"), ("- a", r"\- a"), ("---", r"\---"),
     ("    a", "a"), ("1.5 is low", "1.5 is low")],
)  # fmt: skip
def test_a_note_is_a_paragraph_in_markdown(note, written):
    assert sd.Report(Content("A", notes=[note])).as_markdown().splitlines()[-1] == written


def test_a_version_2_term_keeps_the_answers_that_it_gave():
    fit = sd.load(HERE / "released/terms-2/numpys.json")
    stored = json.loads((HERE / "released/terms-2/numpys.answers").read_text())
    assert_allclose(fit.predict_proba(stored["new"]), stored["proba"], rtol=0, atol=1e-12)
