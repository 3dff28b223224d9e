"""The AUC and its variance from counts in narrow bins of the probabilities."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from statdisc.core.cells import Cells
from statdisc.core.clusters import Influence, group_effect
from statdisc.core.types import Floats
from statdisc.resampling.bins import bin_count, odds_bins
from statdisc.resampling.summed.trial import Judged, Trial


def rank_counts(judged: Judged) -> Floats:
    """For each class, the cases of the others and its own, by the bin of its probability."""
    g = judged.proba.shape[1]
    size = bin_count(g)
    places = (odds_bins(p, g) + size * (judged.y == r) for r, p in enumerate(judged.proba.T))
    return np.array([np.bincount(each, judged.w, 2 * size) for each in places]).reshape(g, 2, size)


@dataclass(frozen=True, eq=False)
class Ranks:
    """The `rank_counts` of a trial. Cases in one bin count as tied."""

    counts: Floats
    trial: Trial
    grouped: bool
    counted: bool

    @cached_property
    def _sides(self) -> tuple[Floats, Floats, Floats]:
        """Each class's share of the cases; and by class, side and bin the shares and placements."""
        totals = self.counts.sum(axis=2, keepdims=True)
        shares = self.counts / np.where(totals > 0, totals, 1)
        below = np.cumsum(shares, axis=2) - shares / 2
        return (
            totals[:, 1, 0] / totals[0].sum(),
            shares,
            np.stack([1 - below[:, 1], below[:, 0]], 1),
        )

    @property
    def auc(self) -> float:
        """As `one_vs_rest_auc`."""
        sizes, shares, placements = self._sides
        areas = (shares[:, 1] * placements[:, 1]).sum(axis=1)
        return float(sizes @ areas) if np.count_nonzero(sizes) > 1 else np.nan

    @property
    def note(self) -> str:
        """How far the exact AUC can lie, if all the pairs that share a bin went one way."""
        sizes, shares, _ = self._sides
        most = np.ceil(sizes @ (shares[:, 0] * shares[:, 1]).sum(axis=1) / 2 * 1e4) / 1e4
        return (
            f"The AUC counts probabilities as tied if they share one of {self.counts.shape[2]:,} "
            f"bins, which moves it by at most {max(most, 1e-4):.4f}."
        )

    @cached_property
    def variance(self) -> tuple[float, float, float]:
        """DeLong's variance, and the `group_effect`. But for two plain classes it takes a pass."""
        sizes, shares, placements = self._sides
        totals = np.maximum(self.counts.sum(axis=2, keepdims=True), 1e-300)
        parts = placements - (shares * placements).sum(axis=2, keepdims=True)
        parts *= (np.sqrt(totals / np.maximum(totals - 1, 1)) if self.counted else 1) / totals
        if len(sizes) == 2 and self.counted and not self.grouped:
            return float((self.counts[1] * parts[1] ** 2).sum()), 1.0, np.inf
        job = partial(_influences, parts * sizes[:, None, None], self.counted)
        variance, cells = self.trial.total(job, "the AUC's interval")
        deviations, w, squares, events = cells.sums
        weights, cases = w / totals[cells.codes, 1, 0], w if self.counted else w**2 / squares
        influence = Influence(deviations, weights, cells.codes, cases, events > 0)
        groups = np.unique(cells.groups, return_inverse=True)[1] if self.grouped else None
        return variance, *group_effect(influence, groups, variance)


def _influences(parts: Floats, counted: bool, judged: Judged) -> tuple[float, Cells]:
    y, w, g = judged.y, judged.w, len(parts)
    each = (parts[r, (y == r) * 1, odds_bins(p, g)] for r, p in enumerate(judged.proba.T))
    deviations = w * sum(each)
    cells = Cells.of(
        judged.groups, y, deviations, w, w**2, deviations < -1e-12 * np.abs(parts).max()
    )
    return float(deviations @ (deviations / w if counted else deviations)), cells
