"""What naive Bayes takes from the rows, in a form that merges."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from statdisc.base.types import Floats, Ints
from statdisc.learn.sample import Sample
from statdisc.learn.sums import added
from statdisc.moments.column_sums import ColumnSums


@dataclass(frozen=True, eq=False)
class NaiveSums:
    """The sums of every column, and for each factor its cases by level and class."""

    columns: ColumnSums
    tables: tuple[Floats | None, ...]

    def __add__(self, other: NaiveSums) -> NaiveSums:
        return NaiveSums(self.columns + other.columns, added(self.tables, other.tables))

    def cut(self, classes: Ints, columns: Ints) -> NaiveSums:
        """The sums of some classes and columns."""
        tables = (None if (t := self.tables[j]) is None else t[:, classes] for j in columns)
        return NaiveSums(self.columns.cut(classes, columns), tuple(tables))

    @property
    def varies(self) -> np.ndarray:
        return self.columns.varies


def naive_sums(batch: Sample) -> NaiveSums:
    """The sums of one batch."""
    columns = ColumnSums.of(batch.X, batch.y, batch.w, len(batch.classes))
    return NaiveSums(columns, level_tables(batch))


def level_tables(batch: Sample) -> tuple[Floats | None, ...]:
    """For each column that is a factor, the cases by level and class."""
    g = len(batch.classes)

    def table(codes: Floats, levels: int) -> Floats:
        cells = np.nan_to_num(codes, nan=levels).astype(np.intp) * g + batch.y
        return np.bincount(cells, batch.w, (levels + 1) * g).reshape(-1, g)[:-1]

    each = zip(batch.X.T, batch.columns, strict=True)
    return tuple(None if c.levels is None else table(x, len(c.levels)) for x, c in each)
