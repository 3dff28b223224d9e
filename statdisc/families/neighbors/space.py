"""Coordinates in which a metric is a plain Minkowski distance, and when two distances tie."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from statdisc.base.errors import StatdiscError, count
from statdisc.base.threads import unattended
from statdisc.base.types import Floats
from statdisc.learn.sample import Sample
from statdisc.moments.aliasing import dropped_caution, independent_columns
from statdisc.moments.spreads import column_spreads, constant_caution, standardize

#: Distances that differ by less than this share are tied.
TIE = 1e-9
#: Bounds the effect on two distances of rounding in the data, relative to the data's size.
ROUNDING = 4 * np.finfo(float).eps


def lengths(differences: Floats, p: float) -> Floats:
    """The l^p norm along the last axis, without overflow at any p."""
    if p == 2:
        return np.sqrt(np.einsum("...j,...j->...", differences, differences))
    sizes = np.abs(differences)
    if p == 1:
        return sizes.sum(axis=-1)
    largest = sizes.max(axis=-1)
    sizes /= np.where(largest > 0, largest, 1)[..., None]
    return largest * (sizes**p).sum(axis=-1) ** (1 / p)


def reach(distances: Floats, slack: Floats) -> Floats:
    """The largest distances that tie with these, given the `Space.slack` for rounding."""
    return distances * (1 + TIE) + slack


@dataclass(frozen=True, eq=False)
class Space:
    """The coordinates ``(X - centre) / unit @ whitener``, with the l^p norm.

    A constant column has an infinite unit. Distances times `length` are in the user's terms.
    """

    p: float
    centre: float | Annotated[Floats, "columns"]
    unit: Annotated[Floats, "columns"]
    whitener: Annotated[Floats, "columns coordinates"] | None
    length: float
    notes: list[str]

    @classmethod
    def minkowski(cls, sample: Sample, p: float, scale: bool) -> Self:
        """Columns in their standard deviations, or else all in one unit near the largest."""
        _, sd = column_spreads(sample.X, sample.w)
        length = 1.0 if scale else 2.0 ** np.frexp(sd.max())[1]
        unit = np.where(sd > 0, sd if scale else length, np.inf)
        return cls(p, 0.0, unit, None, length, constant_caution(sample.names, sd > 0))

    @classmethod
    def mahalanobis(cls, sample: Sample) -> Self:
        """Coordinates in which the covariance of all cases is the identity."""
        centre, sd = column_spreads(sample.X, sample.w)
        unit = np.where(sd > 0, sd, np.inf)
        rows, width = len(sample.y), sum(not column.dummy for column in sample.columns)
        if rows <= min(width, int(np.count_nonzero(sd))):
            raise StatdiscError(
                f"The Mahalanobis distance needs more rows than columns, but there are "
                f"{count(rows, 'row')} and {count(width, 'column')}. Use metric='euclidean'."
            )
        Z, total = standardize(sample.X, centre, unit), sample.w.sum()
        kept, factor = independent_columns((Z.T * sample.w) @ Z / (total - 1 or 1))
        whitener = np.zeros((len(sd), max(1, len(kept))))
        whitener[kept, : len(kept)] = unattended(np.linalg.inv, factor).T
        # The indicators of a factor sum to 1, so dropping the last one needs no warning.
        last = [own[-1] for own in sample.terms.values() if len(own) > 1]
        expected = [j for j in last if sample.columns[j].dummy]
        notes = dropped_caution(sample.columns, np.union1d(kept, expected).astype(np.intp))
        return cls(2, centre, unit, whitener, 1.0, notes)

    def coordinates(self, X: Floats) -> Floats:
        """The coordinates of the rows of `X`."""
        Z = standardize(X, self.centre, self.unit)
        return Z if self.whitener is None else Z @ self.whitener

    def slack(self, X: Floats) -> Floats:
        """How far rounding in the data can move two distances from each row of `X` apart."""
        sizes = np.abs(standardize(X, 0.0, self.unit))
        if self.whitener is not None:
            sizes = (sizes + np.abs(self.centre) / self.unit) @ np.abs(self.whitener)
        return ROUNDING * lengths(sizes, self.p)
