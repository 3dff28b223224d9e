"""Shrunk covariances, from the rows' deviations or from their sums."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from statdisc.base.errors import StatdiscError
from statdisc.base.types import Floats
from statdisc.families.gaussian import screening
from statdisc.families.gaussian.covariance import Shrinkage, Shrunk
from statdisc.families.gaussian.moments import Moments, residuals
from statdisc.learn.sample import Sample
from statdisc.learn.sums import Summand, Summed
from statdisc.moments.class_sums import class_sums, class_sums_to_fourth
from statdisc.moments.spreads import degrees_of_freedom


class Deviations:
    """The columns that vary and are `kept`, the class `means` on them, and the deviations.

    Collinear columns stay: a shrunk rule would depend on which of them was left out.
    """

    def __init__(self, sample: Sample) -> None:
        freedom, (means, deviations) = degrees_of_freedom(sample.counts), residuals(sample)
        weighted = deviations if sample.weights is None else deviations * sample.w[:, None]
        variances = np.einsum("ij,ij->j", weighted, deviations) / freedom
        self.kept = np.flatnonzero(screening.varying(sample, variances, means))
        self._sample, self.means = sample, means[:, self.kept]
        self._rows = deviations if len(self.kept) == len(variances) else deviations[:, self.kept]

    def spread(self, r: int) -> Floats:
        """How far each column ranges inside a class."""
        return np.ptp(self._rows[self._sample.y == r], axis=0)

    def shrunk(self, scales: Floats, amounts: Sequence[Shrinkage]) -> list[Shrunk]:
        """The sum of each class's scatter times its scale, shrunk by each of the amounts."""
        scale = scales[self._sample.y]
        rows = slice(None) if scales.all() else scale > 0
        return Shrunk.each(self._rows[rows], self._sample.w[rows], scale[rows], amounts)


class SummedDeviations:
    """The same from a source's sums."""

    def __init__(self, sample: Any) -> None:
        moments, freedom = Moments.of(sample, pooled=True), degrees_of_freedom(sample.counts)
        variances = np.diag(moments.within) / freedom
        self.kept = np.flatnonzero(screening.varying(sample, variances, moments.means))
        self.means, self._counts = moments.means[:, self.kept], sample.counts
        sums = sample.sums.cut(sample.codes, sample.positions[self.kept])
        self._scatters, self._fourths = sums.about_means()

    def spread(self, r: int) -> Floats:
        return np.sqrt(np.maximum(np.diag(self._scatters[r]), 0) / self._counts[r])

    def shrunk(self, scales: Floats, amounts: Sequence[Shrinkage]) -> list[Shrunk]:
        S = np.tensordot(scales, self._scatters, 1)
        each = (self._best_amount(S, scales) if a == "auto" else a or 0 for a in amounts)
        return [Shrunk.of_matrix(S, float(amount)) for amount in each]

    def _best_amount(self, S: Floats, scales: Floats) -> float:
        """The estimate of `Correlations.best_amount`, whose sums over rows are those of classes."""
        units = (1 - np.eye(len(S))) / np.outer(np.diag(S), np.diag(S))
        if (squares := np.vdot(S * S, units)) <= 1e-12:
            return 1.0
        mass = scales @ self._counts
        own = np.vdot(np.tensordot(scales**2, self._fourths, 1), units)
        with_R = np.vdot(np.tensordot(scales**2, self._scatters, 1) * S, units) / mass
        shares = scales**2 @ self._counts / mass**2
        if not np.isfinite(spread := own - 2 * with_R + shares * squares):
            raise StatdiscError("The fourth powers of these columns overflow. Use other units.")
        return float(np.clip(spread / max(1 - shares, 1e-12) / squares, 0, 1))


def deviations_of(sample: Sample) -> Deviations | SummedDeviations:
    """What shrunk covariances of this sample are made from."""
    return SummedDeviations(sample) if isinstance(sample, Summed) else Deviations(sample)


def summand_for(shrinkage: Shrinkage) -> Summand:
    """The sums that a source must give for this shrinkage."""
    return class_sums_to_fourth if shrinkage == "auto" else class_sums
