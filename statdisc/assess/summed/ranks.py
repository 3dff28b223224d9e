"""The AUC and its variance from counts in narrow bins of the probabilities."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from statdisc.assess.bins import bin_count, odds_bins
from statdisc.assess.clusters import Influence, design_effect
from statdisc.assess.summed.predictions import BatchPredictions, PredictionPasses
from statdisc.base.types import Floats
from statdisc.learn.decision import all_log_odds
from statdisc.moments.group_sums import GroupSums


@dataclass(frozen=True, eq=False)
class RankCounts:
    """By fold and class: the cases of the others and its own, by the bin of its probability.

    The bins are those for `curves` curves, and are kept from `start` to the last that is in use.
    """

    counts: Floats
    start: int
    curves: int

    @classmethod
    def of(cls, predicted: BatchPredictions) -> RankCounts:
        g = predicted.proba.shape[1]
        curves = g * max(predicted.folds // 10, 1)
        bins = [odds_bins(odds, curves) for odds in all_log_odds(predicted.proba).T]
        start = int(min(each.min() for each in bins))
        size = int(max(each.max() for each in bins)) + 1 - start
        counts = np.empty((predicted.folds, g, 2, size))
        for r, own in enumerate(bins):
            places = own - start + size * (2 * predicted.fold + (predicted.y == r))
            counts[:, r] = np.bincount(places, predicted.w, counts[:, r].size).reshape(-1, 2, size)
        return cls(counts, start, curves)

    def __add__(self, other: RankCounts) -> RankCounts:
        start = min(self.start, other.start)
        size = max(each.start + each.counts.shape[-1] for each in (self, other)) - start
        counts = np.zeros((*self.counts.shape[:-1], size))
        for each in (self, other):
            counts[..., each.start - start :][..., : each.counts.shape[-1]] += each.counts
        return RankCounts(counts, start, self.curves)


@dataclass(frozen=True, eq=False)
class Ranks:
    """The counts of one pass. Cases in one bin count as tied.

    A fold that happens to have many cases of a class gets a rule that is tilted against them. So
    under folds that are not stratified, ranking across refits would understate the AUC.
    """

    found: RankCounts
    passes: PredictionPasses
    grouped: bool
    counted: bool

    @property
    def folds(self) -> int:
        """The number of folds inside which cases are ranked."""
        return len(self.found.counts)

    @cached_property
    def _areas(self) -> tuple[float, float]:
        """The AUC, and the share of its pairs that are in one bin."""
        counts = self.found.counts
        pairs = counts.sum(axis=3).prod(axis=2).sum(axis=0)
        sizes = counts[:, :, 1].sum(axis=(0, 2))
        if np.count_nonzero(sizes) < 2:
            return np.nan, 0.0
        if not pairs[sizes > 0].all():  # a class that never shares a fold
            counts, pairs = counts.sum(axis=0, keepdims=True), sizes * (sizes.sum() - sizes)
        others, own = counts[:, :, 0], counts[:, :, 1]
        tied, reached = ((own * x).sum(axis=(0, 2)) for x in (others, np.cumsum(others, axis=2)))
        weights = sizes / sizes.sum() / np.where(pairs > 0, pairs, 1)
        return float(weights @ (reached - tied / 2)), float(weights @ tied)

    @property
    def auc(self) -> float:
        """Each class's AUC against the rest, averaged by class size."""
        return self._areas[0]

    @property
    def note(self) -> str:
        """How far the exact AUC can lie, if all the pairs that share a bin went one way."""
        most = max(np.ceil(self._areas[1] / 2 * 1e4), 1) / 1e4
        within = "compares cases of one fold, and " if self.folds > 1 else ""
        anyway = " Many of those may be tied anyway." if most > 0.005 else ""
        return (
            f"The AUC {within}counts probabilities as tied if they share one of "
            f"{bin_count(self.found.curves):,} bins, which moves it by at most {most:.4f}.{anyway}"
        )

    @property
    def takes_pass(self) -> bool:
        """Whether the `variance` takes a pass. Only two classes of plain cases need none."""
        return self.found.counts.shape[1] > 2 or self.grouped or not self.counted

    @cached_property
    def variance(self) -> tuple[float, float, float]:
        """DeLong's variance, and the `design_effect`."""
        counts = self.found.counts.sum(axis=0)
        totals = np.maximum(counts.sum(axis=2, keepdims=True), 1e-300)
        sizes, shares = totals[:, 1, 0] / totals[0].sum(), counts / totals
        below = np.cumsum(shares, axis=2) - shares / 2
        placements = np.stack([1 - below[:, 1], below[:, 0]], axis=1)
        parts = placements - (shares * placements).sum(axis=2, keepdims=True)
        parts *= (np.sqrt(totals / np.maximum(totals - 1, 1)) if self.counted else 1) / totals
        if not self.takes_pass:
            return float((counts[1] * parts[1] ** 2).sum()), 1.0, np.inf
        job = partial(
            _influences,
            parts * sizes[:, None, None],
            self.found.start,
            self.found.curves,
            self.counted,
        )
        variance, cells = self.passes.total(job, "the AUC's interval")
        deviations, w, squares, events = cells.sums
        weights, cases = w / totals[cells.codes, 1, 0], w if self.counted else w**2 / squares
        influence = Influence(deviations, weights, cells.codes, cases, events > 0)
        groups = np.unique(cells.groups, return_inverse=True)[1] if self.grouped else None
        return variance, *design_effect(influence, groups, variance)


def _influences(
    parts: Floats, start: int, curves: int, counted: bool, predicted: BatchPredictions
) -> tuple[float, GroupSums]:
    y, w = predicted.y, predicted.w
    bins = np.clip(
        odds_bins(all_log_odds(predicted.proba).T, curves) - start, 0, parts.shape[2] - 1
    )
    each = (parts[r, (y == r) * 1, own] for r, own in enumerate(bins))
    deviations = w * sum(each)
    cells = GroupSums.of(
        predicted.groups, y, deviations, w, w**2, deviations < -1e-12 * np.abs(parts).max()
    )
    return float(deviations @ (deviations / w if counted else deviations)), cells
