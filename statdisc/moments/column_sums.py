"""Counts, means and sums of squares of single columns by class, in a form that merges."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from statdisc.base.types import Bools, Floats, Ints
from statdisc.learn.sample import Sample
from statdisc.learn.sums import added


@dataclass(frozen=True, eq=False)
class ColumnSums:
    """Arrays of classes by columns, which skip missing values.

    A mean is `low` plus `shift`, so that no offset costs precision. Without a value, `low` and
    `high` are NaN. Sums of squares are `scaled` by a power of two near their column's range, so
    that they neither overflow nor underflow.
    """

    n: Floats
    low: Floats
    high: Floats
    shift: Floats
    scaled: Floats  # the sums of squares about the means, over the squared `units`
    units: Floats  # by column
    #: If they were counted: for each column that is a factor, its cases by level and class.
    tables: tuple[Floats | None, ...] = ()

    @classmethod
    def of(
        cls, X: Floats, y: Ints, w: Floats, classes: int, numeric: Ints | slice = slice(None)
    ) -> ColumnSums:
        """The sums of some rows. Any columns but the `numeric` ones count as missing."""
        sizes = np.bincount(y)
        sizes = sizes[present := np.flatnonzero(sizes)]
        starts = np.cumsum(sizes) - sizes
        order = np.argsort(y.astype(np.min_scalar_type(classes)), kind="stable")
        values, w = X.T[numeric].take(order, axis=1), w[order]  # a row for each column
        low, high = (f.reduceat(values, starts, axis=1) for f in (np.fmin, np.fmax))
        values -= np.repeat(low, sizes, axis=1)
        if (missing := np.isnan(values)).any():
            values[missing], w = 0, w * ~missing
        n = np.add.reduceat(w, starts, axis=-1)
        shift = np.add.reduceat(values * w, starts, axis=1) / np.where(n > 0, n, 1)
        values -= np.repeat(shift, sizes, axis=1)
        units = np.zeros(X.shape[1])
        units[numeric] = _units(low.T, high.T)
        values /= units[numeric, None]
        values *= values
        values *= w
        found = n, low, high, shift, np.add.reduceat(values, starts, axis=1)
        arrays = np.zeros((5, X.shape[1], classes))
        arrays[1:3] = np.nan
        cells = np.arange(X.shape[1])[numeric, None], present
        for array, each in zip(arrays, found, strict=True):
            array[cells] = each
        return cls(*arrays.swapaxes(1, 2), units=units)  # type: ignore[misc]

    def __add__(self, other: ColumnSums) -> ColumnSums:
        n, low, high = (
            self.n + other.n,
            np.fmin(self.low, other.low),
            np.fmax(self.high, other.high),
        )
        own, others = (each.means_from(low) for each in (self, other))
        share, units = other.n / np.where(n > 0, n, 1), _units(low, high)
        between = ((others - own) / units) ** 2 * self.n * share
        scaled = self.squares_in(units) + other.squares_in(units) + between
        tables = added(self.tables, other.tables)
        return ColumnSums(n, low, high, own + (others - own) * share, scaled, units, tables)

    @property
    def squares(self) -> Floats:
        """The sums of squares about the means."""
        return self.squares_in(1.0)

    def squares_in(self, units: Floats | float) -> Floats:
        """Those of the columns divided by `units`."""
        return self.scaled * (ratios := self.units / units) * ratios

    def means_from(self, origin: Floats) -> Floats:
        """The means less `origin`; 0 where there is no value."""
        return np.where(self.n > 0, self.low - origin + self.shift, 0)

    def cut(self, classes: Ints, columns: Ints) -> ColumnSums:
        """The sums of some classes and columns."""
        arrays = self.n, self.low, self.high, self.shift, self.scaled
        n, low, high, shift, scaled = (each[classes[:, None], columns] for each in arrays)
        kept = [self.tables[j] for j in columns] if self.tables else []
        tables = tuple(None if table is None else table[:, classes] for table in kept)
        return ColumnSums(n, low, high, shift, scaled, self.units[columns], tables)

    @property
    def varies(self) -> Bools:
        """Whether each column has more than one value."""
        varies = np.fmax.reduce(self.high) > np.fmin.reduce(self.low)
        for j, table in enumerate(self.tables):
            varies[j] |= table is not None and table.any(axis=1).sum() > 1
        return varies


def _units(low: Floats, high: Floats) -> Floats:
    """The power of two just above each column's range."""
    span = np.fmax(np.fmax.reduce(high) - np.fmin.reduce(low), 1e-300)
    return np.ldexp(1.0, np.frexp(span)[1])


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
