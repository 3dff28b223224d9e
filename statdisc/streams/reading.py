"""From a batch to the clean rows that a method sees."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from statdisc.base.errors import AllRowsNeeded, quote
from statdisc.base.types import Bools, Floats, Ints
from statdisc.formula import screening
from statdisc.formula.coding import fill_matrix
from statdisc.formula.encoder import Encoder, inputs_of
from statdisc.formula.expression import Expression
from statdisc.formula.r.vectors import Declared
from statdisc.formula.screening import RowCounts
from statdisc.formula.variable import is_missing, refuse_if_batch_matters, untrained
from statdisc.frames.columns import Values, missing_rows
from statdisc.frames.frame import Frame
from statdisc.frames.reading import read_weights
from statdisc.learn.copies import count_fractions
from statdisc.learn.sample import Sample
from statdisc.learn.sums import Extremes, Summand
from statdisc.moments.group_sums import GroupSums
from statdisc.streams.batch import Batch
from statdisc.streams.hashing import label_keys


class FilteredRows(NamedTuple):
    """The rows of a batch that were `offered` and that are `used`, and every row's weight."""

    offered: Bools
    used: Bools
    weights: Floats | None
    row_counts: RowCounts

    def rows_of(self, frame: Frame) -> Frame:
        """The rows used."""
        return frame if self.used.all() else frame.take(np.flatnonzero(self.used))

    def without(
        self, expression: Expression, lost: Bools, frame: Frame, drop: bool
    ) -> FilteredRows:
        """Count, and perhaps `drop`, the `lost` rows of `frame`, in which a term is undefined."""
        name, row_counts = expression.name, self.row_counts
        unexplained = row_counts.unexplained | {name: screening.count_lost(expression, lost, frame)}
        if not drop:
            return self._replace(row_counts=row_counts._replace(unexplained=unexplained))
        used = self.used.copy()
        used[np.flatnonzero(used)[lost]] = False
        undefined = row_counts.undefined | {name: int(lost.sum())}
        row_counts = row_counts._replace(
            used=int(used.sum()), undefined=undefined, unexplained=unexplained
        )
        return self._replace(used=used, row_counts=row_counts)


@dataclass(frozen=True, eq=False)
class RowFilter:
    """Finds the rows of a batch that a design can use.

    Such a row has a weight, the inputs of the `required` variables, and a value for each term in
    `defined`. Gaps in the `optional` variables are only counted.
    """

    required: Sequence[Expression]
    optional: Sequence[Expression]
    defined: Sequence[Expression]
    weights: str | None

    @property
    def columns(self) -> list[str]:
        """The columns that it reads."""
        return [*inputs_of([*self.required, *self.optional]), *filter(None, [self.weights])]

    def defining(self, variables: Sequence[Expression]) -> RowFilter:
        """The filter that also drops rows in which one of these terms is undefined."""
        return replace(self, defined=[*self.defined, *(each for each in variables if each.tree)])

    def ignoring(self, variables: Collection[Expression]) -> RowFilter:
        """The filter that neither reads nor requires these."""
        required = [each for each in self.required if each not in variables]
        return replace(
            self, required=required, optional=[e for e in self.optional if e not in variables]
        )

    def __call__(self, batch: Batch) -> FilteredRows:
        frame = batch.frame
        w = read_weights(self.weights, frame)
        offered = np.ones(len(frame), dtype=bool) if w is None else w != 0
        used, row_counts = screening.complete_rows(self.required, self.optional, frame, offered, w)
        found = FilteredRows(offered, used, w, row_counts)
        for term in self.defined:
            rows = found.rows_of(frame.only(term.inputs))
            if (lost := missing_rows(values_of(term, rows))) is not None:
                found = found.without(term, lost, rows, drop=True)
        return found


def values_of(expression: Expression, frame: Frame) -> Values:
    """A variable on some rows."""
    return evaluated(expression, frame)[0]


def evaluated(expression: Expression, frame: Frame) -> tuple[Values, Declared | None]:
    """`Variable.evaluate`. A term that has more to learn from the rows is refused."""
    variable = untrained(expression, frame)
    if not expression.row_by_row and len(frame):
        if variable.relearned(frame, None).learns:
            raise needs_all_rows(expression)
        refuse_if_batch_matters(variable, frame)
    return variable.evaluate(frame)


def needs_all_rows(term: Expression) -> AllRowsNeeded:
    """The error for a term that cannot be learned from batches."""
    cure = "Give it fixed numbers, or use scale(), mean(), sd(), median(), poly() or ns()."
    return AllRowsNeeded(f"The term {quote(term.name)}", cure)


class CleanBatch(NamedTuple):
    """A batch, which of its rows are used, those as a sample, and each variable's values there."""

    batch: Batch
    filtered: FilteredRows
    sample: Sample
    values: dict[int, np.ndarray]

    @property
    def is_usable(self) -> bool:
        """Whether it has rows, all of known classes. A new class is reported when the pass ends."""
        return bool(len(self.sample.y) and self.sample.y.min() >= 0)

    def keys(self, name: str, column: str) -> Ints:
        """The key of each used row's label in a column. `name` is the argument that names it."""
        return label_keys(name, self.filtered.rows_of(self.batch.frame.only([column]))[column])


@dataclass(frozen=True, eq=False)
class Reading:
    """Turns a batch into a `CleanBatch`. It holds no row and no source, so workers can get it."""

    row_filter: RowFilter
    encoder: Encoder
    groups: str | None
    intercept: bool

    @property
    def columns(self) -> list[str]:
        """The columns that it reads."""
        return [*self.row_filter.columns, *([self.groups] if self.groups else [])]

    @property
    def width(self) -> int:
        """The numbers that a job may hold for each row."""
        return self.encoder.width

    def __call__(self, batch: Batch) -> CleanBatch:
        filtered, encoder = self.row_filter(batch), self.encoder
        values, required = {}, self.row_filter.required
        frame, rows = filtered.rows_of(batch.frame), np.flatnonzero(filtered.used)
        for v, variable in {-1: encoder.response, **encoder.variables}.items():
            # A level that the encoder lacks occurs only in rows that another term drops.
            values[v] = variable.read(frame, strict=variable.levels is None)
            if variable.tree is not None and (lost := is_missing(values[v])).any():
                drop = v < 0 or len(required) > 1
                filtered = filtered.without(variable.expression, lost, frame, drop)
                if drop:
                    frame, rows = frame.take(kept := np.flatnonzero(~lost)), rows[kept]
                    values = {each: x[kept] for each, x in values.items()}
        y, w = values.pop(-1), None if filtered.weights is None else filtered.weights[rows]
        X = fill_matrix(encoder.recipes, values, len(y))
        groups = label_keys("groups", frame[self.groups]) if self.groups else None
        labels = encoder.classes
        sample = Sample(X, y, labels, encoder.columns, w, intercept=self.intercept, groups=groups)
        if batch.rounded:
            sample = replace(sample, hashes=batch.hashes[rows].view(np.intp))
        return CleanBatch(batch, filtered, sample, values)


def on_rows(reading: Reading, job: Callable[[CleanBatch], Any], batch: Batch) -> Any:
    """A job on a batch's clean rows; None if it has none."""
    rows = reading(batch)
    return job(rows) if rows.is_usable else None


class SampleCounts(NamedTuple):
    """What the first pass counts. `levels` has the rows at each level of each factor."""

    classes: Floats
    levels: dict[int, Ints]
    weights: Extremes
    fractions: int
    trials: tuple[int, int] | None
    groups: GroupSums | None


def first_pass(
    reading: Reading, summand: Summand, batch: Batch
) -> tuple[RowCounts, SampleCounts | None, Any]:
    """A batch's counts of lost rows and of used rows, and its part of the method's sums."""
    rows = reading(batch)
    sample, variables = rows.sample, reading.encoder.variables
    if not rows.is_usable:
        return rows.filtered.row_counts, None, None
    factors = {v: len(each.levels) for v, each in variables.items() if each.levels is not None}
    w = np.ones(1) if sample.weights is None else sample.weights
    counts = SampleCounts(
        sample.counts,
        {v: np.bincount(rows.values[v] + 1, minlength=size + 1)[1:] for v, size in factors.items()},
        Extremes(w.min(), w.max()),
        count_fractions(w),
        screening.trials_of(reading.encoder.response, sample.y, sample.weights),
        None if sample.groups is None else GroupSums.of(sample.groups, None),
    )
    return rows.filtered.row_counts, counts, summand(replace(sample, groups=None))
