"""The delta method for the probabilities of either logit, in the coordinates of its basis."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np

from statdisc.assess.delta import DeltaMethod, with_features
from statdisc.base.types import Floats
from statdisc.families.logit import crowding
from statdisc.families.logit.cumulative import (
    cumulative,
    log_probabilities,
    threshold_scores,
    to_design,
)
from statdisc.families.logit.inference import Corrections, sandwich_at, wald_bounds
from statdisc.families.logit.multilogit import LogitRule
from statdisc.families.logit.multinomial import multinomial
from statdisc.families.logit.ordinal import OrdinalRule
from statdisc.families.logit.sandwich import Sandwich, shared_freedom
from statdisc.learn.decision import softmax
from statdisc.learn.sample import Sample

L = TypeVar("L", bound=LogitRule | OrdinalRule)


@dataclass(eq=False)
class LikelihoodDelta(DeltaMethod, Generic[L]):
    """The covariance `for_tests` and each estimate's `freedom` are as in the statistics.

    `swelling` is the factor by which many coefficients are too large, as in the module `crowding`.
    """

    rule: L
    for_tests: Floats | None
    freedom: Floats | None
    swelling: float
    note: str

    def __post_init__(self) -> None:
        self.classes = len(self.rule.prior_factors)

    def in_basis(self, stored: Floats) -> Floats:
        """A covariance of the statistics as that of the coefficients in the basis."""
        return stored

    @abstractmethod
    def to_centred(self) -> Floats:
        """The matrix that takes those coefficients to the estimates for centred columns."""

    @abstractmethod
    def sandwich(self, sample: Sample) -> Sandwich:
        """Its parts, on the learning rows."""

    def coordinates(self, X: Floats) -> Floats:
        return self.rule.basis.whitened(X).T

    @cached_property
    def _covariance(self) -> Floats:
        assert self.for_tests is not None
        return self.in_basis(self.for_tests)

    @cached_property
    def _centred(self) -> tuple[Floats, Floats]:
        """The inverse of `to_centred`, and the variances of those estimates."""
        M = self.to_centred()
        return np.linalg.inv(M), (M @ self._covariance * M).sum(axis=1)

    def on_log_odds(self, log_odds: Floats, gradients: Floats, alpha: float) -> Floats:
        V, freedom = self._covariance, None
        errors = np.sqrt((gradients @ V * gradients).sum(axis=1).clip(0))
        if self.freedom is not None:
            back, variances = self._centred
            parts = (gradients @ back) ** 2 * variances
            freedom = shared_freedom(parts, self.freedom)
        raised = errors * crowding.where_needed(self.swelling) ** 0.5
        return wald_bounds(log_odds, errors, Corrections(raised, freedom, self.swelling), alpha)


@dataclass(eq=False)
class MultinomialDelta(LikelihoodDelta[LogitRule]):
    reference: int

    def __post_init__(self) -> None:
        super().__post_init__()
        self.size = self.rule.maximum.coefficients.size

    def proba(self, Z: Floats) -> Floats:
        scores = np.pad(self.rule.maximum.coefficients, ((1, 0), (0, 0))) @ Z.T
        return softmax(scores.T + np.log(self.rule.prior_factors))

    def gradient(self, Z: Floats, rates: Floats) -> Floats:
        return with_features(rates[:, :, 1:], Z)  # the first class has no coefficients

    def to_centred(self) -> Floats:
        return np.kron(self.rule.against(self.reference), self.rule.basis.transform)

    def sandwich(self, sample: Sample) -> Sandwich:
        rule = self.rule
        return sandwich_at(multinomial(rule.penalty, sample, rule.basis), rule.maximum.coefficients)


class CumulativeDelta(LikelihoodDelta[OrdinalRule]):
    def __post_init__(self) -> None:
        super().__post_init__()
        self.size = len(self.rule.thresholds) + len(self.rule.slopes)

    def proba(self, Z: Floats) -> Floats:
        logs = log_probabilities(self.rule.thresholds, Z[:, 1:] @ self.rule.slopes)
        return softmax(logs + np.log(self.rule.prior_factors))

    def gradient(self, Z: Floats, rates: Floats) -> Floats:
        eta = Z[..., 1:] @ self.rule.slopes
        up, low = (rates * each[:, None] for each in threshold_scores(self.rule.thresholds, eta))
        by_cut = up[:, :, :-1] + low[:, :, 1:]
        return np.concatenate([by_cut.sum(axis=3), -by_cut.sum(axis=2) @ Z[..., 1:]], axis=2)

    def in_basis(self, stored: Floats) -> Floats:
        back = np.linalg.inv(to_design(self.rule.basis, self.classes - 1))
        return back @ stored @ back.T

    def to_centred(self) -> Floats:
        matrix = to_design(self.rule.basis, cuts := self.classes - 1)
        matrix[:cuts, cuts:] = 0
        return matrix

    def sandwich(self, sample: Sample) -> Sandwich:
        rule = self.rule
        point = np.r_[rule.thresholds, rule.slopes][None]
        return sandwich_at(cumulative(rule.firth, sample, rule.basis), point)
