"""Counts, means and sums of squares of single columns by class, in a form that merges."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from statdisc.base.threads import blocks
from statdisc.base.types import Bools, Floats, Ints
from statdisc.learn.sample import Sample
from statdisc.learn.sums import added

#: Numbers that are summed at a time, which then stay in the cache.
_BLOCK = 131_072


@dataclass(frozen=True, eq=False)
class ColumnSums:
    """Arrays of classes by columns, which skip missing values.

    A mean is `low` plus `shift`, so that no offset costs precision. Without a value, `low` and
    `high` are NaN. Sums of squares are `scaled` by a power of two near the range of their values,
    so that they neither overflow nor underflow.
    """

    n: Floats
    low: Floats
    high: Floats
    shift: Floats
    scaled: Floats  # the sums of squares about the means, over the squared `_units`
    #: If they were counted: for each column that is a factor, its cases by level and class.
    tables: tuple[Floats | None, ...] = ()

    @classmethod
    def of(
        cls, X: Floats, y: Ints, w: Floats, classes: int, numeric: Ints | None = None
    ) -> ColumnSums:
        """The sums of some rows. If the `numeric` columns are given, others count as missing."""
        sizes = np.bincount(y)
        sizes = sizes[present := np.flatnonzero(sizes)]
        order = np.argsort(y.astype(np.min_scalar_type(classes)), kind="stable")
        numeric, w = np.arange(X.shape[1]) if numeric is None else numeric, w[order]
        arrays = np.zeros((5, X.shape[1], classes))
        arrays[1:3] = np.nan
        for some in blocks(len(numeric), 1 + _BLOCK // max(len(y), 1)):
            values = X.T[numeric[some]].take(order, axis=1)
            arrays[:, numeric[some, None], present] = _of_runs(values, w, sizes)
        return cls(*arrays.swapaxes(1, 2))

    def __add__(self, other: ColumnSums) -> ColumnSums:
        low, high = np.fmin(self.low, other.low), np.fmax(self.high, other.high)
        n, own, others = self.n + other.n, self.means_from(low), other.means_from(low)
        share, units = other.n / np.where(n > 0, n, 1), _units(low, high)
        between = ((others - own) / units) ** 2 * self.n * share
        scaled = self.squares_in(units) + other.squares_in(units) + between
        tables = added(self.tables, other.tables)
        return ColumnSums(n, low, high, own + (others - own) * share, scaled, tables)

    @property
    def squares(self) -> Floats:
        """The sums of squares about the means."""
        return self.squares_in(1.0)

    def squares_in(self, units: Floats | float) -> Floats:
        """Those of the columns divided by `units`."""
        return self.scaled * (ratios := _units(self.low, self.high) / units) * ratios

    def means_from(self, origin: Floats) -> Floats:
        """The means less `origin`; 0 where there is no value."""
        return np.where(self.n > 0, self.low - origin + self.shift, 0)

    def cut(self, classes: Ints, columns: Ints) -> ColumnSums:
        """The sums of some classes and columns."""
        arrays = self.n, self.low, self.high, self.shift, self.scaled
        n, low, high, shift, scaled = (each[classes[:, None], columns] for each in arrays)
        kept = [self.tables[j] for j in columns] if self.tables else []
        tables = tuple(None if table is None else table[:, classes] for table in kept)
        return ColumnSums(n, low, high, shift, scaled, tables)

    @property
    def varies(self) -> Bools:
        """Whether each column has more than one value."""
        varies = np.fmax.reduce(self.high) > np.fmin.reduce(self.low)
        for j, table in enumerate(self.tables):
            varies[j] |= table is not None and table.any(axis=1).sum() > 1
        return varies


def _of_runs(values: Floats, w: Floats, sizes: Ints) -> tuple[Floats, ...]:
    """The arrays of `ColumnSums`, transposed, for rows of `values` that are sorted by class."""
    starts = np.cumsum(sizes) - sizes
    low, high = (f.reduceat(values, starts, axis=1) for f in (np.fmin, np.fmax))
    values -= low.repeat(sizes, axis=1)
    if (missing := np.isnan(values)).any():
        values[missing], w = 0, w * ~missing
    n = np.zeros(low.shape) + np.add.reduceat(w, starts, axis=-1)
    shift = np.add.reduceat(values * w, starts, axis=1) / np.where(n > 0, n, 1)
    values -= shift.repeat(sizes, axis=1)
    values /= _units(low, high).repeat(sizes, axis=1)
    values *= values
    values *= w
    return n, low, high, shift, np.add.reduceat(values, starts, axis=1)


def _units(low: Floats, high: Floats) -> Floats:
    """The power of two just above each range."""
    return np.ldexp(1.0, np.frexp(np.fmax(high - low, 1e-300))[1])


def column_sums(batch: Sample) -> ColumnSums:
    """What a batch adds to the sums of the numeric columns."""
    numeric = np.flatnonzero([column.levels is None for column in batch.columns])
    return ColumnSums.of(batch.X, batch.y, batch.w, len(batch.classes), numeric)


def column_sums_with_tables(batch: Sample) -> ColumnSums:
    """The same with the cases at each level of each factor."""
    g = len(batch.classes)

    def table(codes: Floats, levels: int) -> Floats:
        cells = np.fmin(codes, levels).astype(np.intp) * g + batch.y  # NaN becomes a spare level
        return np.bincount(cells, batch.w, (levels + 1) * g).reshape(-1, g)[:-1]

    each = zip(batch.X.T, batch.columns, strict=True)
    tables = tuple(None if c.levels is None else table(x, len(c.levels)) for x, c in each)
    return replace(column_sums(batch), tables=tables)
