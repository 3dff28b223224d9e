"""Folds for rows that come in batches, which are the same however the rows are partitioned."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from statdisc.assess.plan import Scheme
from statdisc.assess.schemes import CV
from statdisc.base import limits
from statdisc.base.errors import AllRowsNeeded, StatdiscError, quote
from statdisc.base.types import Ints
from statdisc.learn.copies import MANY_CASES, patterns_recur, several_per_row, table_kind
from statdisc.moments.group_sums import GroupSums
from statdisc.streams.batch import Batch
from statdisc.streams.design import StreamedDesign
from statdisc.streams.hashing import label_keys, scrambled
from statdisc.streams.reading import CleanBatch

#: If the average row occurs more often than this, it matters whether they are copies.
_MOST_COPIES = 1.5
#: So many cells are few, whatever their weights.
_FEW_CELLS = 1_000
#: Groups in a fold, from which few of its pairs of cases are inside one group.
_MANY_GROUPS = 10
_OTHER_WAYS = "Such data takes 'apparent', test data, and sd.CV() without repeats."


@dataclass(frozen=True, eq=False)
class Folds:
    """`number` folds: by the labels in `column`, or else by a hash of each row.

    The labels' seeded keys are divided at `cuts`. With `given`, each label is a fold. Rows are
    `numbered` if their places in the source enter their hashes. Folds are `alike` if each is a fair
    sample of the rows, and not just a few groups. The rows of a table of counts are divided
    among the folds, with `case` as the weight of one case.
    """

    number: int
    seed: int
    column: str | None = None
    cuts: np.ndarray | None = None
    given: bool = False
    numbered: bool = False
    alike: bool = True
    case: float | None = None

    @classmethod
    def of(cls, scheme: Scheme, design: StreamedDesign, progress: bool | None) -> Folds:
        """The folds that a scheme asks for. Those by a column take a pass over it."""
        if not isinstance(scheme, CV) or scheme.repeats > 1:
            what = "Repeated CV" if isinstance(scheme, CV) else type(scheme).__name__
            raise AllRowsNeeded(f"The scheme {what}", _OTHER_WAYS)
        given, own = isinstance(scheme.folds, str), design.reading.groups
        if np.ndim(scheme.folds) or not isinstance(scheme.groups, str | None):
            raise StatdiscError(
                "For data that is read in batches, give folds and groups by a column's name."
            )
        if own and scheme.groups not in (None, own):
            raise AllRowsNeeded(f"Keeping both {quote(own)} and {quote(scheme.groups)} whole")
        if (column := scheme.folds if given else scheme.groups or own) is None:
            return cls(_checked(scheme.folds), scheme.seed).parting(design, progress)
        design.stream.exact.add(column)
        labels = design.stream.total(partial(_labels, column), [column], "folds", progress).groups
        keys = np.sort(scrambled(labels[labels != 0], scheme.seed))
        if len(keys) < 2:
            raise StatdiscError(f"Resampling needs at least two {'folds' if given else 'groups'}.")
        if not given and scheme.folds > max(len(keys), CV.folds):
            raise StatdiscError(f"folds={scheme.folds} is more than the {len(keys):,} groups.")
        number = _checked(len(keys) if given else min(scheme.folds, len(keys)))
        cuts = keys[np.arange(1, number) * len(keys) // number]
        return cls(
            number, scheme.seed, column, cuts, given, alike=len(keys) >= _MANY_GROUPS * number
        )

    def parting(self, design: StreamedDesign, progress: bool | None) -> Folds:
        """Hashed folds that keep copies together, but part the cases that coincide by chance."""
        copies, sample = design.stream.receipt(design.reading.columns).copies, design.sample
        repeats, mean = copies > _MOST_COPIES, sample.counts.sum() / sample.size
        # Holding cells out whole adds a bias of the order of columns over cells, which matters
        # unless it is far below the standard error.
        few = max(4 * len(sample.columns) * np.sqrt(sample.counts.sum()), _FEW_CELLS)
        if not (repeats or design.weighted) or sample.size / max(copies, 1) > few:
            return self
        cells = design.total(_cells, "cells", progress=progress)
        recur = patterns_recur(len(np.unique(cells.groups)), len(cells))
        by_chance = recur or all(column.dummy or column.levels for column in sample.columns)
        kind = table_kind(mean, design.counted, lambda: recur and len(cells) == sample.size)
        if kind == "shares":
            return replace(self, case=mean / MANY_CASES)
        case = 1.0 if by_chance and several_per_row(mean) else None
        return replace(self, numbered=by_chance and repeats, case=case)

    def __call__(self, rows: CleanBatch) -> tuple[CleanBatch, Ints, Ints | None]:
        """The rows, the fold of each, and the key of the group that an interval must allow for."""
        if self.column is None or self.cuts is None:
            places = np.flatnonzero(rows.filtered.used)
            hashes = rows.batch.hashes[places]
            if self.numbered:
                hashes += (places + rows.batch.start).view(np.uint64)
            fold = (scrambled(hashes, self.seed) % np.uint64(self.number)).view(np.intp)
            return (
                (*self._divided(rows, fold, self.case), None) if self.case else (rows, fold, None)
            )
        keys, own = rows.keys("folds" if self.given else "groups", self.column), rows.sample.groups
        fold = np.searchsorted(self.cuts, scrambled(keys, self.seed), side="right")
        return rows, fold, keys if own is None else own

    def _divided(self, rows: CleanBatch, first: Ints, case: float) -> tuple[CleanBatch, Ints]:
        """A row for each part of a row's cases, which are dealt in turn from its `first` fold."""
        each, rest = np.divmod(rows.sample.w[:, None] / case, self.number)
        parts = case * (each + (rest - np.arange(self.number)).clip(0, 1))
        row, turn = np.nonzero(parts)
        sample = replace(rows.sample.take(row), weights=parts[row, turn])
        return rows._replace(sample=sample), (first[row] + turn) % self.number

    def name(self, folds: int) -> str:
        """The name of the estimate, if so many folds have rows."""
        kind = ", given folds" if self.given else ", grouped" if self.column else ""
        return f"{folds}-fold CV{kind}"


def _cells(rows: CleanBatch) -> GroupSums:
    keys = pd.util.hash_pandas_object(pd.DataFrame(rows.sample.X), index=False)
    return GroupSums.of(keys.to_numpy().view(np.intp), rows.sample.y)


def _labels(column: str, batch: Batch) -> GroupSums:
    return GroupSums.of(label_keys(column, batch.frame[column], complete=False), None)


def _checked(folds: int) -> int:
    if folds > limits.SUMMED_FOLDS:
        raise StatdiscError(
            f"Data that is read in batches takes up to {limits.SUMMED_FOLDS} folds, not {folds:,}. "
            "To keep the rows of each label together in fewer folds, pass the column as groups."
        )
    return folds
