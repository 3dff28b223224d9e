"""Means and standard deviations of single columns, overall and by class."""

from typing import Annotated, NamedTuple

import numpy as np

from statdisc.base.errors import StatdiscError, listing
from statdisc.base.types import Bools, Floats, Ints
from statdisc.learn.sample import Sample
from statdisc.learn.sums import Summed
from statdisc.moments.aliasing import is_constant
from statdisc.moments.column_sums import ColumnSums

#: Standardised values are cut off here, so that their powers stay finite.
FAR = 1e50


def standardize(
    X: Floats, centre: Floats | float, unit: Floats | float, far: float = FAR
) -> Floats:
    """``(X - centre) / unit``, no farther out than `far`. An infinite unit gives 0."""
    with np.errstate(over="ignore"):
        Z = np.subtract(X, centre, order="C")
        Z /= unit
    return np.clip(Z, -far, far, out=Z)


def column_spreads(X: Floats, w: Floats) -> tuple[Floats, Floats]:
    """The mean and standard deviation of each complete column; 0 for a constant one."""
    total = w.sum()
    by_column = np.subtract(X.T, X[0][:, None], order="C")
    span = np.maximum(by_column.max(axis=1), -by_column.min(axis=1))
    by_column /= np.where(span > 0, span, 1)[:, None]
    shift = np.einsum("ji,i->j", by_column, w) / total
    by_column -= shift[:, None]
    squares = np.einsum("ji,i->j", np.square(by_column, out=by_column), w)
    sd = span * np.sqrt(squares / (total - 1 if total > 1 else total))
    return X[0] + span * shift, np.where(is_constant(span, X[0]), 0.0, sd)


def degrees_of_freedom(counts: Floats) -> float:
    """Cases less classes, by which the pooled scatter is divided."""
    freedom = float(counts.sum()) - len(counts)
    if freedom < 1e-9:
        raise StatdiscError(
            f"A covariance needs more cases than classes, and there are {counts.sum():g} in "
            f"{len(counts)} classes. Weights count cases, so do not scale them to sum to 1."
        )
    return freedom


def constant_caution(names: list[str], varies: Bools) -> list[str]:
    """The warning that names the constant columns, if there are any."""
    constant = [names[j] for j in np.flatnonzero(~varies)]
    return [f"Left out as constant: {listing(constant)}."] if constant else []


class ClassSpreads(NamedTuple):
    """The numeric `columns` that vary. The other arrays are classes by those columns."""

    columns: Annotated[Ints, "numeric < columns"]
    means: Annotated[Floats, "classes numeric"]
    sds: Annotated[Floats, "classes numeric"]
    borrowed: Annotated[Bools, "classes numeric"]  # where the class has no spread of its own

    def cautions(self, sample: Sample) -> list[str]:
        """The warning that names where a spread was borrowed."""
        if not self.borrowed.any():
            return []
        names = [sample.columns[j].name for j in self.columns[self.borrowed.any(axis=0)]]
        classes = [sample.classes[r] for r in np.flatnonzero(self.borrowed.any(axis=1))]
        return [
            f"No spread can be estimated for {listing(names, 4)} inside class "
            f"{listing(classes, 4)}, so it is borrowed from the other classes. "
            "A column of a few codes is better made a factor, with C()."
        ]


def class_spreads(sample: Sample) -> ClassSpreads:
    """Each class's mean and positive standard deviation in each numeric column, skipping NaN.

    A class whose n values are all equal gets the pooled variance over n, as if one more case
    had lain at the usual distance. A class with no value gets the overall mean and variance.
    """
    numeric = np.flatnonzero([column.levels is None for column in sample.columns])
    if isinstance(sample, Summed):
        return _of_sums(sample.own_sums.columns, numeric)
    order = np.argsort(sample.y, kind="stable")
    sizes = np.bincount(sample.y)
    starts = np.cumsum(sizes) - sizes
    values = sample.X.T[numeric].take(order, axis=1)  # a row per column, grouped by class
    low, high = (f.reduceat(values, starts, axis=1).T for f in (np.fmin, np.fmax))
    origin = np.fmin.reduce(low)
    span = np.fmax.reduce(high) - origin
    varies = (span > 0) & ~is_constant(span, origin)
    if not varies.all():
        values, low, high = values[varies], low[:, varies], high[:, varies]
        origin, span = origin[varies], span[varies]

    values -= origin[:, None]
    values /= span[:, None]
    n, means, squares = _grouped_moments(values, sample.w[order], starts, sizes)
    return _spreads(numeric[varies], low, high, n, means, squares)


def _of_sums(sums: ColumnSums, numeric: Ints) -> ClassSpreads:
    origin = np.fmin.reduce(sums.low)
    span = np.fmax.reduce(sums.high) - origin
    kept = numeric[((span > 0) & ~is_constant(span, origin))[numeric]]
    sums, origin, span = sums.cut(np.arange(len(sums.n)), kept), origin[kept], span[kept]
    moments = sums.n, sums.means_from(origin) / span, sums.squares / span / span
    return _spreads(kept, sums.low, sums.high, *moments)


def _spreads(
    columns: Ints, low: Floats, high: Floats, n: Floats, means: Floats, squares: Floats
) -> ClassSpreads:
    """`means` and `squares` are those of columns that were scaled to run from 0 to 1."""
    origin = np.fmin.reduce(low)
    span = np.fmax.reduce(high) - origin
    own = (n > 1 + 1e-9) & (high > low) & ~is_constant(high - low, low)

    grand = (n * means).sum(axis=0) / n.sum(axis=0)
    overall = (squares + n * (means - grand) ** 2).sum(axis=0) / n.sum(axis=0)
    freedom = np.maximum(n - 1, 0).sum(axis=0)
    pooled = np.divide((squares * own).sum(axis=0), freedom, out=overall.copy(), where=own.any(0))
    variances = np.divide(squares, n - 1, out=pooled / np.maximum(n, 1), where=own)
    means, variances = np.where(n > 0, means, grand), np.where(n > 0, variances, overall)
    sds = span * np.sqrt(np.maximum(variances, 1 / FAR))
    return ClassSpreads(columns, origin + span * means, sds, ~own)


def _grouped_moments(
    values: Floats, w: Floats, starts: Ints, sizes: Ints
) -> tuple[Floats, Floats, Floats]:
    """Counts, means and sums of squares, groups by rows of `values`, which is overwritten."""
    missing = np.isnan(values)
    if missing.any():
        values[missing] = 0
        w = w * ~missing
    n = np.broadcast_to(np.add.reduceat(w, starts, axis=-1), (len(values), len(starts)))
    means = np.add.reduceat(values * w, starts, axis=1) / np.where(n > 0, n, 1)
    values -= np.repeat(means, sizes, axis=1)
    values *= values
    values *= w
    return n.T, means.T, np.add.reduceat(values, starts, axis=1).T
