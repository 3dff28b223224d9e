"""Counts, means and sums of squares of single columns by class, in a form that merges."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from statdisc.base.types import Floats, Ints


@dataclass(frozen=True, eq=False)
class ColumnSums:
    """Arrays of classes by columns, which skip missing values.

    A mean is `low` plus `shift`, so that no offset costs precision. Without a value, `low` and
    `high` are NaN.
    """

    n: Floats
    low: Floats
    high: Floats
    shift: Floats
    squares: Floats

    @classmethod
    def of(cls, X: Floats, y: Ints, w: Floats, classes: int) -> ColumnSums:
        """The sums of some rows."""
        n, shift, squares = np.zeros((3, classes, X.shape[1]))
        low, high = np.full((2, classes, X.shape[1]), np.nan)
        order = np.argsort(y.astype(np.min_scalar_type(classes)), kind="stable")
        for r, rows in enumerate(np.split(order, np.cumsum(np.bincount(y))[:-1])):
            if not len(rows):
                continue
            values, weights = X.T.take(rows, axis=1), w[rows]
            low[r], high[r] = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
            values -= low[r, :, None]
            present = ~np.isnan(values)
            values[~present] = 0
            n[r] = np.einsum("ji,i->j", present, weights)
            shift[r] = np.dot(values, weights) / np.where(n[r] > 0, n[r], 1)
            values -= shift[r, :, None]
            values *= present
            squares[r] = np.dot(np.square(values, out=values), weights)
        return cls(n, low, high, shift, squares)

    def __add__(self, other: ColumnSums) -> ColumnSums:
        n, low = self.n + other.n, np.fmin(self.low, other.low)
        own, others = (each.means_from(low) for each in (self, other))
        share = other.n / np.where(n > 0, n, 1)
        squares = self.squares + other.squares + (others - own) ** 2 * self.n * share
        high = np.fmax(self.high, other.high)
        return ColumnSums(n, low, high, own + (others - own) * share, squares)

    def means_from(self, origin: Floats) -> Floats:
        """The means less `origin`; 0 where there is no value."""
        return np.where(self.n > 0, self.low - origin + self.shift, 0)

    def cut(self, classes: Ints, columns: Ints) -> ColumnSums:
        """The sums of some classes and columns."""
        return ColumnSums(*(each[np.ix_(classes, columns)] for each in vars(self).values()))

    @property
    def varies(self) -> np.ndarray:
        """Whether each column has more than one value."""
        return np.fmax.reduce(self.high) > np.fmin.reduce(self.low)
