"""An error estimate from the sums of one pass over the predictions."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from statdisc.assess.bins import ByClass, ScoreBins
from statdisc.assess.calibration_slope import finite_log_odds
from statdisc.assess.effective_size import EffectiveSize, class_sizes, size_of_area
from statdisc.assess.estimates import APPARENT, NO_AUC, Estimate, OwnRule
from statdisc.assess.priors_costs import PriorsCosts
from statdisc.assess.summed.predictions import BatchPredictions, CellRows, PredictionPasses
from statdisc.assess.summed.ranks import RankCounts, Ranks
from statdisc.assess.tally import (
    LEAST_PROBABILITY,
    Figures,
    Tally,
    off_diagonal,
)
from statdisc.base.errors import AllRowsNeeded
from statdisc.base.types import Floats
from statdisc.learn.copies import count_fractions
from statdisc.moments.group_sums import GroupSums

_NOT_ASKED = "The AUC has no interval, as none was asked for before saving."


class ScoreSums(NamedTuple):
    """Weighted sums over predictions: of the probabilities, minus their logs, and their squares.

    Each has the truth in its rows.
    """

    cells: GroupSums
    proba: Floats
    surprise: Floats
    squares: Floats
    ranks: RankCounts
    rows: int
    fractions: int
    grouped: int


def score_sums(predicted: BatchPredictions) -> ScoreSums | None:
    """What one batch adds."""
    y, w, by_class = predicted.y, predicted.w, predicted.proba.T
    if not len(y):
        return None
    logs = -np.log(np.maximum(by_class, LEAST_PROBABILITY))
    proba, surprise = (
        np.column_stack([np.bincount(y, w * each, len(by_class)) for each in values])
        for values in (by_class, logs)
    )
    squares = np.bincount(y, w * np.einsum("ri,ri->i", by_class, by_class), len(by_class))
    counts = len(y), count_fractions(w), int(predicted.groups is not None)
    return ScoreSums(predicted.cells(), proba, surprise, squares, RankCounts.of(predicted), *counts)


@dataclass(frozen=True, eq=False, kw_only=True)
class SummedEstimate(Estimate):
    """An estimate that holds no cases. A further pass can count them in bins.

    `by_cells` treats each cell of the confusion table, in each group, as one weighted row, and so
    has the same effective sizes.
    """

    by_cells: Estimate
    ranks: Ranks
    at_random: Figures
    binned: dict[Any, Estimate] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        sums: ScoreSums,
        passes: PredictionPasses,
        priors_costs: PriorsCosts,
        name: str,
        target: str,
        **facts: Any,
    ) -> SummedEstimate:
        """The estimate of the sums of a pass. `facts` are further fields, such as ``refits``."""
        ranks = Ranks(sums.ranks, passes, grouped=sums.grouped > 0, counted=not sums.fractions)
        rows = CellRows.of(sums.cells, len(sums.proba), ranks.grouped, ranks.counted)
        tally, cases = rows.tally(), float(rows.truth.w.sum())
        own = rows.own if facts.get("refits") else None
        cells = Estimate(
            name, target, [(1, tally)], cases, priors_costs, own, predictions=tally, **facts
        )
        figures, chance = _figures(sums, tally.confusion, cases, ranks.auc, priors_costs)
        # A summary of two classes has the AUC in its head, where no table's note explains it.
        if len(sums.proba) == 2 and target != APPARENT:
            facts["notes"] = [*facts.get("notes", ()), ranks.note]
        facts |= {"by_cells": cells, "ranks": ranks, "at_random": chance}
        return cls(name, target, [(1, figures)], cases, priors_costs, **facts)

    @property
    def tally(self) -> Tally:
        raise AllRowsNeeded(f"{self.name}, row by row,")

    @property
    def has_cases(self) -> bool:
        return True

    def chance(self) -> Figures:
        return self.at_random

    def in_bins(self, bins: ScoreBins) -> Estimate:
        if (key := (type(bins), bins)) not in self.binned:
            cells = self.ranks.passes.total(partial(_binned_cells, bins), "bins")
            self.binned[key] = self._of_bins(cells)
        return self.binned[key]

    def _of_bins(self, cells: GroupSums) -> Estimate:
        """All the cells of a bin get its mean probabilities, and so tie."""
        g, (w, _, *sums) = len(self.priors_costs.priors), cells.sums
        rows = CellRows.of(cells, g, self.ranks.grouped, self.ranks.counted)
        level = np.unique(rows.bins, return_inverse=True)[1]
        means = np.array([np.bincount(level, each) for each in sums[:g]]) / np.bincount(level, w)
        tally, numbers = rows.tally(means.T[level], self.ranks.folds), np.arange(len(w))
        found = replace(self.by_cells, blend=[(1, tally)], predictions=tally, rows=numbers)
        if not self.refits:
            return found
        *full, stray, squares = sums[g:] / w
        own = OwnRule(np.transpose(full), np.maximum(squares - stray**2, 0))
        return replace(found, own=rows.own, own_rule=own)

    def known_size(self, of: str) -> EffectiveSize:
        if of == "auc" and of not in self._effective_sizes and self.mixed and self.ranks.takes_pass:
            return EffectiveSize(
                0 * self.priors_costs.priors, note="" if self.apparent else _NOT_ASKED
            )
        return self.effective_size(of)

    def _find_size(self, of: str) -> EffectiveSize:
        if of != "auc":
            return self.by_cells.effective_size(of)
        sizes = class_sizes(self.by_cells.tally)
        if not self.mixed or np.isnan(auc := self.ranks.auc):
            return EffectiveSize(0 * sizes, note="" if self.mixed else NO_AUC)
        overlap, resampled = self.by_cells.overlap("rate"), self.refits > 0
        worth = size_of_area(auc, sizes, *self.ranks.variance, overlap, resampled=resampled)
        note = "" if self.ranks.note in self.notes else self.ranks.note
        return worth._replace(bias=self.bias(of), note=note)


def _figures(
    sums: ScoreSums, confusion: Floats, cases: float, auc: float, priors_costs: PriorsCosts
) -> tuple[Figures, ...]:
    """The predictions' figures, and those that they would have with the classes at random."""
    proba, surprise, squares = sums.proba / cases, sums.surprise / cases, sums.squares / cases
    shares = confusion.sum(axis=1)
    paired = np.outer(shares, confusion.sum(axis=0))
    class_weights = priors_costs.prior_weights(shares)
    own = class_weights @ (squares - 2 * proba.diagonal()) + 1, class_weights @ surprise.diagonal()
    priors = shares * class_weights
    chance = squares.sum() - 2 * proba.sum(axis=0) @ priors + 1, surprise.sum(axis=0) @ priors
    return (
        Figures(confusion, off_diagonal(confusion), auc, *map(float, own)),
        Figures(paired, off_diagonal(paired), 0.5, *map(float, chance)),
    )


def _binned_cells(bins: ScoreBins, predicted: BatchPredictions) -> GroupSums:
    """The sums of the probabilities; under refits, also those of an `OwnRule`."""
    values = [*predicted.proba.T]
    if predicted.full is not None:
        positive = bins.positive if isinstance(bins, ByClass) else 0
        stray = np.subtract(
            *(finite_log_odds(x.proba, positive) for x in (predicted, predicted.full))
        )
        values += [*predicted.full.proba.T, stray, stray**2]
    places = (
        bins(predicted.y, predicted.proba, predicted.decision) * predicted.folds + predicted.fold
    )
    return predicted.cells(places, *(predicted.w * each for each in values))
