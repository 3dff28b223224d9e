"""How time grows with the rows, and memory with the rows and the replicates."""

from functools import partial

import statdisc as sd
from benchmarks.harness import Row, best_of, normal_classes, peak_megabytes, verdict

HEADER = ["Work", "Measured", "Target"]
#: The most by which ten times the rows may multiply the time.
_TIMES = {sd.lda: 13, sd.qda: 13, sd.multilogit: 13, sd.naive_bayes: 13, sd.tree: 16, sd.c45: 16}


def run(_: str) -> list[Row]:
    """A row for each target."""
    return [*_with_rows(), *_with_replicates()]


def _with_rows() -> list[Row]:
    large, X, _ = normal_classes(1_000_000)
    frames, times, memory = {n: large[:n].copy() for n in (10**4, 10**5, 10**6)}, [], []
    for method, most in _TIMES.items():
        rows, name = 10**4 if method is sd.c45 else 10**5, f"`{method.__name__}`"
        fits = [partial(method, "y ~ .", frames[n]) for n in (rows, 10 * rows)]
        fits[0]()
        few, many = (best_of(fit).seconds for fit in fits)
        work = f"{name}, {rows:,} to {10 * rows:,} rows"
        times.append([work, f"{many / few:.1f}x the time", verdict(f"{most}x", many <= most * few)])
        if method in (sd.lda, sd.qda, sd.multilogit):
            share = peak_megabytes(fits[1]) * 1e6 / X.nbytes
            measured = f"{share:.2f}x the design's bytes"
            memory.append([f"{name}, 1,000,000 rows", measured, verdict("2x", share <= 2)])
    return times + memory


def _with_replicates() -> list[Row]:
    frame = normal_classes(5_000, 50, 3)[0]
    few, many = (
        peak_megabytes(lambda reps=reps: sd.lda("y ~ .", frame).error(sd.Bootstrap(reps)))
        for reps in (2_000, 8_000)
    )
    measured = f"{few:.0f} MB, then {many:.0f} MB"
    return [["Bootstrap, 2,000 and 8,000 samples", measured, verdict("no growth", many < few + 20)]]
