"""From a batch to the clean rows that a method sees."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from statdisc.base.types import Floats, Ints
from statdisc.formula import screening
from statdisc.formula.coding import fill_matrix
from statdisc.formula.encoder import Encoder
from statdisc.formula.variable import is_missing
from statdisc.learn.sample import Sample
from statdisc.learn.sums import Extremes, Summand
from statdisc.moments.group_sums import GroupSums
from statdisc.streams.batch import Batch
from statdisc.streams.hashing import label_keys
from statdisc.streams.screen import RowCounts, Screen, Screened


class CleanBatch(NamedTuple):
    """A batch, which of its rows are used, those as a sample, and each variable's values there."""

    batch: Batch
    screened: Screened
    sample: Sample
    values: dict[int, np.ndarray]

    @property
    def are_sound(self) -> bool:
        """Whether there are any. An unknown class means a changed source, as the pass will say."""
        return bool(len(self.sample.y) and self.sample.y.min() >= 0)

    def keys(self, name: str, column: str) -> Ints:
        """The key of each used row's label in a column. `name` is the argument that names it."""
        return label_keys(name, self.screened.rows_of(self.batch.frame.only([column]))[column])


@dataclass(frozen=True, eq=False)
class Reading:
    """An encoder, and the screen for its rows. It holds no row and no source."""

    screen: Screen
    encoder: Encoder
    groups: str | None
    intercept: bool

    @property
    def columns(self) -> list[str]:
        """The columns that it reads."""
        return [*self.screen.columns, *([self.groups] if self.groups else [])]

    @property
    def width(self) -> int:
        """The numbers that a job may hold for each row."""
        return self.encoder.width

    def __call__(self, batch: Batch) -> CleanBatch:
        screened, encoder = self.screen(batch), self.encoder
        values, required = {}, self.screen.required
        frame, rows = screened.rows_of(batch.frame), np.flatnonzero(screened.used)
        for v, variable in {-1: encoder.response, **encoder.variables}.items():
            expression = variable.expression
            if (
                variable.tree is None
                and variable.levels is None
                and expression.inputs[0] in batch.sound
            ):
                numbers = batch.sound[expression.inputs[0]]
                values[v] = numbers if len(rows) == len(numbers) else numbers[rows]
                continue
            # A level that the encoder lacks occurs only in rows that another term drops.
            values[v] = variable.read(frame, strict=variable.levels is None)
            if variable.tree is not None and (lost := is_missing(values[v])).any():
                drop = v < 0 or len(required) > 1
                screened = screened.without(expression, lost, frame, drop)
                if drop:
                    frame, rows = frame.take(kept := np.flatnonzero(~lost)), rows[kept]
                    values = {each: x[kept] for each, x in values.items()}
        y, w = values.pop(-1), None if screened.weights is None else screened.weights[rows]
        X = fill_matrix(encoder.recipes, values, len(y))
        groups = label_keys("groups", frame[self.groups]) if self.groups else None
        labels = encoder.classes
        sample = Sample(X, y, labels, encoder.columns, w, intercept=self.intercept, groups=groups)
        if batch.rounded:
            sample = replace(sample, hashes=batch.hashes[rows].view(np.intp))
        return CleanBatch(batch, screened, sample, values)


def on_rows(reading: Reading, job: Callable[[CleanBatch], Any], batch: Batch) -> Any:
    """A job on a batch's clean rows; None if it has none."""
    rows = reading(batch)
    return job(rows) if rows.are_sound else None


def on_sample(summand: Summand, rows: CleanBatch) -> Any:
    """A method's summand as a job on rows."""
    return summand(rows.sample)


class Counts(NamedTuple):
    """What the first pass counts. `levels` has the rows at each level of each factor."""

    classes: Floats
    levels: dict[int, Ints]
    weights: Extremes
    fractions: int
    trials: tuple[int, int] | None
    groups: GroupSums | None


def first_pass(
    reading: Reading, summand: Summand, batch: Batch
) -> tuple[RowCounts, Counts | None, Any]:
    """What a batch lost, what it has, and its part of the method's sums."""
    rows = reading(batch)
    sample, variables = rows.sample, reading.encoder.variables
    if not rows.are_sound:
        return rows.screened.row_counts, None, None
    factors = {v: len(each.levels) for v, each in variables.items() if each.levels is not None}
    w = np.ones(1) if sample.weights is None else sample.weights
    counts = Counts(
        sample.counts,
        {v: np.bincount(rows.values[v] + 1, minlength=size + 1)[1:] for v, size in factors.items()},
        Extremes(w.min(), w.max()),
        int(np.count_nonzero(w % 1)),
        screening.trials_of(reading.encoder.response, sample.y, sample.weights),
        None if sample.groups is None else GroupSums.of(sample.groups, None),
    )
    return rows.screened.row_counts, counts, summand(replace(sample, groups=None))
