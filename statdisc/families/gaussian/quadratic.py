"""Quadratic discriminant analysis, plain and regularised."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from statdisc.base.checks import check_flag
from statdisc.base.errors import AllRowsNeeded
from statdisc.base.types import Floats
from statdisc.families.gaussian import mcd
from statdisc.families.gaussian.covariance import (
    REGULARISE,
    Dense,
    Shrunk,
    check_width,
    class_covariances,
    summand_for,
)
from statdisc.families.gaussian.rule import (
    EPSILON,
    LEAST_DETERMINANT,
    GaussianRule,
    SumsShortcut,
    held_out_scores,
    priors_of,
    squared_lengths,
)
from statdisc.learn.calculation import Apply, Calculation, Expr
from statdisc.learn.decision import Scores
from statdisc.learn.method import Method, Shortcut
from statdisc.learn.sample import BaseSample, Sample
from statdisc.learn.sums import Summand
from statdisc.moments.aliasing import dropped_caution
from statdisc.moments.class_sums import ClassSums, sums_of


@dataclass(frozen=True, eq=False)
class QuadraticRule(GaussianRule):
    """Normal densities with a covariance for each class."""

    covariances: Annotated[list[Dense | Shrunk], "classes"]

    def log_scores(self, rows: Floats) -> Floats:
        log_dets = np.array([covariance.log_det for covariance in self.covariances])
        return np.log(self.priors) - (self.squared_distances(rows) + log_dets) / 2

    def squared_distances(self, rows: Floats) -> Floats:
        classes = zip(self.means, self.covariances, strict=True)
        return np.array([squared_lengths(S.whiten(rows - mean)) for mean, S in classes]).T

    def distances_without(self, sample: Sample, w: Floats) -> tuple[Floats, Floats]:
        n, own = sample.counts[sample.y], (np.arange(len(sample.y)), sample.y)
        distances = self.distances(sample.X)
        others = np.where(n - w > 1 + 1e-9, n - w, np.nan)
        length = distances[own] / (n - 1)
        determinant = np.maximum(1 - w * n / others * length, EPSILON)
        distances[own] = (others - 1) * (n / others) ** 2 * length / determinant
        return distances, determinant

    def written_out(self, work: Calculation, columns: Sequence[Expr]) -> list[Expr]:
        """The squares of a class's uncorrelated scores z sum to the distance from its mean."""
        work.spend(self.means.size * len(self.kept) // 2)
        centre, scores = self.means.mean(axis=0), []
        sds = np.sqrt(self.covariances[0].variances())
        x, left = work.all_centred([columns[j] for j in self.kept], centre, sds)
        for r, prior, mean, S in zip(
            work.classes, self.priors, self.means, self.covariances, strict=True
        ):
            T = np.triu(S.T) if isinstance(S, Dense) else S.whiten(np.eye(len(x)))
            constants = -(mean - centre + left) @ T
            z = [work.linear(f"z {r} {k + 1}", a, T[:, k], x) for k, a in enumerate(constants)]
            squares = work.sum((1, Apply("**", (each, 2.0))) for each in z)
            distance = work.let(f"distance {r}", squares)
            scores.append(
                work.linear(f"score {r}", np.log(prior) - S.log_det / 2, [-0.5], [distance])
            )
        return work.softmax(scores)


@dataclass(frozen=True)
class QDA(Method):
    """Normal classes, each with its own covariance."""

    robust: bool = False

    title = "Quadratic discriminant analysis"
    has_discriminants = True

    def __post_init__(self) -> None:
        check_flag("robust", self.robust)

    def fit(self, sample: Sample) -> QuadraticRule:
        return _robust_fit(sample) if self.robust else plain_fit(sample, 0)

    def first_sums(self) -> Summand:
        if self.robust:
            raise AllRowsNeeded("robust=True")
        return summand_for(None)

    def shortcut(self, sample: Sample) -> Shortcut | None:
        return None if self.robust else by_sums(sample, 0)

    def leave_one_out(self, sample: Sample) -> Scores | None:
        if self.robust:
            return None
        rule, y, w = self.fit(sample), sample.y, sample.w
        distances, determinant = rule.distances_without(sample, w)
        n, p = sample.counts[y], len(rule.kept)
        exact = (n - w > 1 + 1e-9) & (determinant > LEAST_DETERMINANT) & (np.bincount(y)[y] > p + 1)
        change = np.log(determinant) + p * np.log((n - 1) / np.where(exact, n - w - 1, 1))
        distances[np.arange(len(y)), y] += change
        log_dets = np.array([covariance.log_det for covariance in rule.covariances])
        return held_out_scores(sample, -(distances + log_dets) / 2, exact)


def plain_fit(sample: BaseSample, pooling: float) -> QuadraticRule:
    """The rule without shrinkage."""
    check_width(sample, REGULARISE)
    return _from_sums(sample, sums_of(sample, pooled=False), pooling)


def _robust_fit(sample: Sample) -> QuadraticRule:
    check_width(sample, REGULARISE)
    with mcd.without_outliers(sample, pooled=False) as clean:
        rule = plain_fit(clean, 0)
    stretch = np.sqrt(mcd.consistency(mcd.KEPT, len(rule.kept)))
    widened = [Dense.of(stretch * S.factor) for S in rule.covariances if isinstance(S, Dense)]
    notes = rule.notes + mcd.size_caution(sample, len(rule.kept), pooled=False)
    return QuadraticRule(rule.kept, sample.priors, rule.means, [*widened], notes=notes)


def by_sums(sample: Sample, pooling: float) -> Shortcut:
    """The shortcut of `plain_fit`."""
    return SumsShortcut(sample, lambda sums: _from_sums(sample, sums, pooling), pooled=False)


def _from_sums(sample: BaseSample, sums: ClassSums, pooling: float) -> QuadraticRule:
    kept, covariances = class_covariances(sample, sums, pooling)
    priors, notes = priors_of(sample, sums.counts), dropped_caution(sample.columns, kept)
    return QuadraticRule(kept, priors, sums.means[:, kept], [*covariances], notes=notes)
