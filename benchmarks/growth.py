"""How time grows with the rows, and memory with the rows and the replicates."""

from functools import partial

import statdisc as sd
from benchmarks.harness import Row, best_of, normal_classes, peak_megabytes

_METHODS = (sd.lda, sd.qda, sd.multilogit, sd.naive_bayes, sd.tree, sd.c45)


def run() -> list[Row]:
    """A row for each method, and one for the bootstrap."""
    return [*_with_rows(), *_with_replicates()]


def _with_rows() -> list[Row]:
    large, X, _ = normal_classes(1_000_000)
    frames, found = {n: large[:n].copy() for n in (10**4, 10**5, 10**6)}, []
    for method in _METHODS:
        rows, name = 10**4 if method is sd.c45 else 10**5, f"`{method.__name__}`"
        fits = [partial(method, "y ~ .", frames[n]) for n in (rows, 10 * rows)]
        fits[0]()
        few, many = (best_of(fit).seconds for fit in fits)
        measured = f"{many / few:.1f}x the time"
        if method in (sd.lda, sd.qda, sd.multilogit):
            measured += f"; {peak_megabytes(fits[1]) * 1e6 / X.nbytes:.2f}x the design's bytes"
        found.append(Row(f"{name}, {rows:,} to {10 * rows:,} rows", measured))
    return found


def _with_replicates() -> list[Row]:
    frame = normal_classes(5_000, 50, 3)[0]
    few, many = (
        peak_megabytes(lambda reps=reps: sd.lda("y ~ .", frame).error(sd.Bootstrap(reps)))
        for reps in (2_000, 8_000)
    )
    return [Row("Bootstrap, 2,000 to 8,000 samples", f"{few:.0f} MB, then {many:.0f} MB")]
