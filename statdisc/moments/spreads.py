"""Means and standard deviations of single columns, overall and by class."""

from __future__ import annotations

from dataclasses import replace
from typing import Annotated, NamedTuple

import numpy as np

from statdisc.base.errors import listing
from statdisc.base.types import Bools, Floats, Ints
from statdisc.learn.sample import BaseSample
from statdisc.moments.aliasing import is_constant
from statdisc.moments.column_sums import ColumnSums, column_sums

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

    @classmethod
    def of(cls, sums: ColumnSums) -> ClassSpreads:
        """The means and standard deviations from these sums.

        A class whose n values are all equal gets the pooled variance over n, as if one more case
        had lain at the usual distance. A class with no value gets the overall mean and variance.
        """
        origin = np.fmin.reduce(sums.low)
        span = np.fmax.reduce(sums.high) - origin
        kept = np.flatnonzero((span > 0) & ~is_constant(span, origin))
        sums = replace(sums, tables=()).cut(np.arange(len(sums.n)), kept)
        n, origin, span, ranges = sums.n, origin[kept], span[kept], sums.high - sums.low
        # From here on, each column runs from 0 to 1.
        means, squares = sums.means_from(origin) / span, sums.squares_in(span)
        own = (n > 1 + 1e-9) & (ranges > 0) & ~is_constant(ranges, sums.low)

        grand = (n * means).sum(axis=0) / n.sum(axis=0)
        overall = (squares + n * (means - grand) ** 2).sum(axis=0) / n.sum(axis=0)
        within, freedom = (squares * own).sum(axis=0), np.maximum(n - 1, 0).sum(axis=0)
        pooled = np.divide(within, freedom, out=overall.copy(), where=own.any(axis=0))
        variances = np.divide(squares, n - 1, out=pooled / np.maximum(n, 1), where=own)
        means, variances = np.where(n > 0, means, grand), np.where(n > 0, variances, overall)
        sds = span * np.sqrt(np.maximum(variances, 1 / FAR))
        return cls(kept, origin + span * means, sds, ~own)

    def cautions(self, sample: BaseSample) -> list[str]:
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


def class_spreads(sample: BaseSample) -> ClassSpreads:
    """Each class's mean and positive standard deviation in each numeric column, skipping NaN."""
    return ClassSpreads.of(sample.first_total(column_sums))
