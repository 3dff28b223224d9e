"""An error estimate from the sums of one pass over the predictions."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from statdisc.core.cells import Cells
from statdisc.core.errors import AllRowsNeeded
from statdisc.core.types import Floats
from statdisc.resampling.bins import Bins
from statdisc.resampling.estimates import NO_AUC, Estimate
from statdisc.resampling.scale import Scale
from statdisc.resampling.spread import Spread, class_sizes, spread_of_area
from statdisc.resampling.summed.ranks import Ranks, rank_counts
from statdisc.resampling.summed.trial import CellRows, Judged, Trial
from statdisc.resampling.tally import (
    LEAST_PROBABILITY,
    Figures,
    Tally,
    off_diagonal,
)


class ScoreSums(NamedTuple):
    """Weighted sums over predictions: of the probabilities, and minus their logs, by truth."""

    cells: Cells
    proba: Floats
    surprise: Floats
    squares: float
    ranks: Floats
    rows: int
    fractions: int
    grouped: int


def score_sums(judged: Judged) -> ScoreSums | None:
    """What one batch adds."""
    y, w, by_class = judged.y, judged.w, judged.proba.T
    if not len(y):
        return None
    logs = -np.log(np.maximum(by_class, LEAST_PROBABILITY))
    proba, surprise = (
        np.column_stack([np.bincount(y, w * each, len(by_class)) for each in values])
        for values in (by_class, logs)
    )
    squares = float(np.einsum("ri,ri->i", by_class, by_class) @ w)
    counts = len(y), int(np.count_nonzero(w % 1)), int(judged.groups is not None)
    return ScoreSums(judged.cells(), proba, surprise, squares, rank_counts(judged), *counts)


@dataclass(frozen=True, eq=False, kw_only=True)
class SummedEstimate(Estimate):
    """It has no cases, but `by_cells` has the same spreads, and further passes can put them in bins."""

    by_cells: Estimate
    ranks: Ranks
    at_random: Figures
    _binned: dict[Any, Estimate] = field(default_factory=dict)

    @classmethod
    def of(
        cls, sums: ScoreSums, trial: Trial, scale: Scale, name: str, target: str, **facts: Any
    ) -> SummedEstimate:
        """The estimate of a trial's sums. `facts` are further fields, such as ``refits``."""
        kinds = {"grouped": sums.grouped > 0, "counted": not sums.fractions}
        rows, ranks = (
            CellRows.of(sums.cells, len(sums.proba), **kinds),
            Ranks(sums.ranks, trial, **kinds),
        )
        tally, cases = rows.tally(), float(rows.truth.w.sum())
        confusion, proba, surprise = tally.confusion, sums.proba / cases, sums.surprise / cases
        shares, brier = confusion.sum(axis=1), sums.squares / cases + 1
        own = Figures(confusion, tally.rate, ranks.auc, brier - 2 * proba.trace(), surprise.trace())
        paired = np.outer(shares, confusion.sum(axis=0))
        scores = brier - 2 * proba.sum(axis=0) @ shares, surprise.sum(axis=0) @ shares
        full = rows.own if facts.get("refits") else None
        by_cells = Estimate(
            name, target, [(1, tally)], cases, scale, full, predictions=tally, **facts
        )
        chance = Figures(paired, off_diagonal(paired), 0.5, *map(float, scores))
        parts = {"by_cells": by_cells, "ranks": ranks, "at_random": chance}
        return cls(name, target, [(1, own)], cases, scale, **parts, **facts)

    @property
    def tally(self) -> Tally:
        raise AllRowsNeeded(f"{self.name}, row by row,")

    @property
    def has_cases(self) -> bool:
        return True

    def chance(self) -> Figures:
        return self.at_random

    def in_bins(self, bins: Bins) -> Estimate:
        if (key := (type(bins), bins)) not in self._binned:
            cells = self.ranks.trial.total(partial(_binned_cells, bins), "bins")
            self._binned[key] = self._of_bins(cells)
        return self._binned[key]

    def _of_bins(self, cells: Cells) -> Estimate:
        """All the cells of a bin get its mean probabilities, and so tie."""
        g = len(self.scale.priors)
        rows = CellRows.of(cells, g, grouped=self.ranks.grouped, counted=self.ranks.counted)
        level, (w, _, *sums) = np.unique(rows.bins, return_inverse=True)[1], cells.sums
        means = np.array([np.bincount(level, each) for each in sums[:g]]) / np.bincount(level, w)
        tally, full = (
            rows.tally(means.T[level]),
            np.transpose(sums[g:] / w) if self.refits else None,
        )
        own = rows.own if self.refits else None
        cases = {"predictions": tally, "rows": np.arange(len(w)), "own": own, "own_proba": full}
        return replace(self.by_cells, blend=[(1, tally)], **cases)

    def _find_spread(self, of: str) -> Spread:
        if of != "auc":
            return self.by_cells.spread(of)
        sizes = class_sizes(self.by_cells.tally)
        if not self.mixed or np.isnan(auc := self.ranks.auc):
            return Spread(0 * sizes, note="" if self.mixed else NO_AUC)
        overlap, resampled = self.by_cells.overlap("rate"), self.refits > 0
        spread = spread_of_area(auc, sizes, *self.ranks.variance, overlap, resampled=resampled)
        return spread._replace(bias=self.bias(of), note=self.ranks.note)


def _binned_cells(bins: Bins, judged: Judged) -> Cells:
    full = () if judged.full is None else judged.w * judged.full.proba.T
    places = bins(judged.y, judged.proba, judged.decision)
    return judged.cells(places, *(judged.w * judged.proba.T), *full)
