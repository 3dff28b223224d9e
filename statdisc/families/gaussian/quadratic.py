"""Quadratic discriminant analysis, plain and regularised."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from statdisc.base.checks import check_flag
from statdisc.base.errors import AllRowsNeeded, count, listing, quote
from statdisc.base.types import Floats, Ints
from statdisc.families.gaussian import mcd, screening
from statdisc.families.gaussian.covariance import Dense, Shrunk
from statdisc.families.gaussian.moments import Moments, MomentsShortcut
from statdisc.families.gaussian.rule import (
    EPSILON,
    LEAST_DETERMINANT,
    GaussianRule,
    held_out_scores,
    priors_of,
    squared_lengths,
)
from statdisc.families.gaussian.shrinking import summand_for
from statdisc.learn.calculation import Apply, Calculation, Expr
from statdisc.learn.decision import Scores
from statdisc.learn.method import Method, Shortcut
from statdisc.learn.sample import Sample
from statdisc.learn.sums import Summand
from statdisc.moments.aliasing import dropped_caution, independent_columns, is_constant
from statdisc.moments.spreads import degrees_of_freedom

_CURE = "regularise with sd.rda, whose pooling and shrinkage are then above 0"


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
        return None if self.robust else by_moments(sample, 0)

    def leave_one_out(self, sample: Sample) -> Scores | None:
        if self.robust:
            return None
        rule, y, w = self.fit(sample), sample.y, sample.w
        distances, determinant = distances_without(rule, sample, w)
        n, p = sample.counts[y], len(rule.kept)
        exact = (n - w > 1 + 1e-9) & (determinant > LEAST_DETERMINANT) & (np.bincount(y)[y] > p + 1)
        change = np.log(determinant) + p * np.log((n - 1) / np.where(exact, n - w - 1, 1))
        distances[np.arange(len(y)), y] += change
        log_dets = np.array([covariance.log_det for covariance in rule.covariances])
        return held_out_scores(sample, -(distances + log_dets) / 2, exact)


def distances_without(rule: QuadraticRule, sample: Sample, w: Floats) -> tuple[Floats, Floats]:
    """Each row's squared distances under the `QDA` learned without `w` of its cases.

    The row changes only its own class, by a matrix of rank one, and leaves the share of that
    class's determinant that comes second.
    """
    n, own = sample.counts[sample.y], (np.arange(len(sample.y)), sample.y)
    distances = rule.distances(sample.X)
    others = np.where(n - w > 1 + 1e-9, n - w, np.nan)
    length = distances[own] / (n - 1)
    determinant = np.maximum(1 - w * n / others * length, EPSILON)
    distances[own] = (others - 1) * (n / others) ** 2 * length / determinant
    return distances, determinant


def plain_fit(sample: Sample, pooling: float) -> QuadraticRule:
    screening.check_width(sample, _CURE)
    return _from_moments(sample, Moments.of(sample, pooled=False), pooling)


def _robust_fit(sample: Sample) -> QuadraticRule:
    screening.check_width(sample, _CURE)
    with mcd.without_outliers(sample, pooled=False) as clean:
        rule = plain_fit(clean, 0)
    stretch = np.sqrt(mcd.consistency(mcd.KEPT, len(rule.kept)))
    widened = [Dense.of(stretch * S.factor) for S in rule.covariances if isinstance(S, Dense)]
    notes = rule.notes + mcd.size_caution(sample, len(rule.kept), pooled=False)
    return QuadraticRule(rule.kept, sample.priors, rule.means, [*widened], notes=notes)


def by_moments(sample: Sample, pooling: float) -> Shortcut:
    return MomentsShortcut(sample, lambda sums: _from_moments(sample, sums, pooling), pooled=False)


def _from_moments(sample: Sample, moments: Moments, pooling: float) -> QuadraticRule:
    kept, _ = screening.full_rank_columns(sample, moments, _CURE)
    freedom = degrees_of_freedom(moments.counts)
    scatters, means = moments.scatter[:, kept[:, None], kept], moments.means[:, kept]
    within, covariances = scatters.sum(axis=0), list[Dense | Shrunk]()
    for r, n in enumerate(moments.counts):
        own, pooled = blend(n, freedom, pooling)
        S = own * scatters[r] + pooled * within
        varies = ~is_constant(np.sqrt(np.maximum(np.diag(S), 0)), means[r])
        free, factor = independent_columns(S * np.outer(varies, varies))
        check_class(sample, r, n, kept, free)
        covariances.append(Dense.of(factor))
    priors, notes = priors_of(sample, moments.counts), dropped_caution(sample.columns, kept)
    return QuadraticRule(kept, priors, means, covariances, notes=notes)


def blend(n: float, freedom: float, pooling: float) -> tuple[float, float]:
    """The factors of a class's own scatter and of W. A single case has only W to go by."""
    if n <= 1 + 1e-9:
        return 0.0, (pooling > 0) / freedom
    return (1 - pooling) / (n - 1), pooling / freedom


def check_class(sample: Sample, r: int, n: float, kept: Ints, free: Ints) -> None:
    """Refuse a class in which only the `free` ones among the `kept` columns have a spread."""
    if len(free) == len(kept):
        return
    names = listing((sample.columns[j].name for j in np.delete(kept, free).tolist()), 4)
    size = f" It has {count(n, 'case')} for {count(len(kept), 'column')}." if n <= len(kept) else ""
    raise screening.Singular(
        f"The covariance of class {quote(sample.classes[r])} is singular: there, {names} is "
        f"constant or follows from earlier columns.{size}",
        f"Use fewer columns or sd.lda, or {_CURE}.",
    )
