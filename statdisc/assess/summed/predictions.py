"""A rule's predictions for the rows of a source, which each pass makes anew."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from statdisc.assess.tally import Tally, Truth
from statdisc.base.types import Floats, Ints
from statdisc.learn.decision import Decision, Scores
from statdisc.moments.group_sums import GroupSums
from statdisc.streams.batch import Batch
from statdisc.streams.stream import Stream

T = TypeVar("T")


class BatchPredictions(NamedTuple):
    """The predictions for one batch. If they are those of refits, `full` has the full rule's.

    Cases that are to be ranked only inside their `fold` have that too, and the number of `folds`.
    """

    y: Ints
    w: Floats
    groups: Ints | None  # as keys
    proba: Floats
    decision: Ints
    full: BatchPredictions | None = None
    fold: Ints | int = 0
    folds: int = 1

    def take(self, rows: Ints) -> BatchPredictions:
        """Some of the rows."""
        arrays: Any = {k: v[rows] for k, v in self._asdict().items() if isinstance(v, np.ndarray)}
        return self._replace(full=self.full and self.full.take(rows), **arrays)

    def cells(self, bins: Ints | int = 0, *values: Floats) -> GroupSums:
        """The weights, their squares and any `values`, by group, truth, decisions and bin."""
        g, own = self.proba.shape[1], (self.full or self).decision
        codes = ((bins * g + self.y) * g + self.decision) * g + own
        return GroupSums.of(self.groups, codes, self.w, self.w**2, *values)


class CellRows(NamedTuple):
    """`BatchPredictions.cells`, each as one weighted row with its truth and decisions."""

    truth: Truth
    decision: Ints
    own: Ints
    bins: Ints

    @classmethod
    def of(cls, cells: GroupSums, g: int, grouped: bool, counted: bool) -> CellRows:
        rest, own = np.divmod(cells.codes, g)
        rest, decision = np.divmod(rest, g)
        bins, y = np.divmod(rest, g)
        w, squares = cells.sums[:2]
        groups = np.unique(cells.groups, return_inverse=True)[1] if grouped else None
        sizes = w if counted else w**2 / squares
        return cls(Truth(y, w, g, Decision(), groups, counted, sizes), decision, own, bins)

    def tally(self, proba: Floats | None = None, folds: int = 1) -> Tally:
        """The cells' decisions, with these probabilities or with certainty.

        With `folds`, the last digit of a cell's bin is its fold.
        """
        proba = np.eye(self.truth.n_classes)[self.decision] if proba is None else proba
        tally, fold = Tally(self.truth._replace(by_split=folds > 1)), self.bins % folds
        for rows in (np.flatnonzero(fold == k) for k in np.unique(fold)):
            tally.add(rows, Scores(proba[rows]), decision=self.decision[rows])
        tally.end_round()
        return tally


@dataclass(frozen=True, eq=False)
class PredictionPasses:
    """Passes over the predictions for a source's rows.

    `predict` makes those of one batch of these `columns`, or gives None if it has no usable row.
    """

    stream: Stream
    columns: Sequence[str]
    predict: Callable[[Batch], BatchPredictions | None]
    width: int
    progress: bool | None
    numbered: bool = False

    def total(self, job: Callable[[BatchPredictions], T], label: str) -> T:
        """The sum of a job over all predictions, which takes a pass."""
        each = partial(_on_predictions, self.predict, job)
        return self.stream.total(
            each, self.columns, label, self.progress, width=self.width, numbered=self.numbered
        )


def _on_predictions(
    predict: Callable[[Batch], BatchPredictions | None],
    job: Callable[[BatchPredictions], Any],
    batch: Batch,
) -> Any:
    return None if (predicted := predict(batch)) is None else job(predicted)
