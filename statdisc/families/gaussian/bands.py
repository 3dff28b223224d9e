"""Intervals for the probabilities of normal classes.

A squared distance in a sample is too large, by a factor and by a constant, and a log determinant
is too small. The intervals lie around scores that are free of both biases. Their width is by the
delta method: in whitened coordinates, a class's mean has the covariance I / n, and a covariance on
v degrees of freedom gives tr(G S) the variance 2 tr(G G) / v. The part of that which only rescales
the distances is a chi-square, and gets its uneven margins; all margins add up in squares.
"""

from abc import abstractmethod

import numpy as np

from statdisc.assess.delta import DeltaMethod, with_features
from statdisc.assess.intervals import critical_value
from statdisc.base.types import Floats, Ints
from statdisc.families.gaussian.linear import LinearRule
from statdisc.families.gaussian.quadratic import QuadraticRule
from statdisc.families.gaussian.rule import GaussianRule, squared_lengths
from statdisc.learn.decision import softmax

#: An inverse covariance has a variance only with more than so many spare degrees of freedom.
_SPARE = 3
#: Noise in the scores draws a mean of many cases' probabilities toward equal ones. That bias grows
#: with a class's parameters over its cases, and the mean's error only with the root of 1 / n. In
#: simulations, the bounds hold up to these values of parameters / sqrt(n).
_MOST_LINEAR, _MOST_QUADRATIC = 2.75, 30


class NormalDelta(DeltaMethod):
    """For a rule from classes with these `counts`, whose shares may be its priors."""

    note = "The bounds assume normal classes, and allow for the bias of the rule's estimates."

    def __init__(self, rule: GaussianRule, counts: Floats, priors_given: bool) -> None:
        self.counts, self.classes, self.p = counts, len(counts), len(rule.kept)
        self.kept, self.priors_given = rule.kept, priors_given
        self.freedom = np.full(len(counts), (counts - 1).sum()) if rule.pooled else counts - 1
        self.spare = self.freedom - self.p - _SPARE
        #: A squared distance times this, less p / n, is unbiased.
        self.shrink = (self.freedom - self.p - 1) / self.freedom
        self.constants = np.log(rule.priors) + self.p / (2 * counts)
        noise = np.sqrt((1 / np.sort(counts)[:2]).sum())  # of the two smallest classes' difference
        self.averages = (
            self.p * noise <= _MOST_LINEAR if rule.pooled else self.p**2 * noise <= _MOST_QUADRATIC
        )

    @abstractmethod
    def variances(self, rates: Floats, further: Floats) -> tuple[Floats, Floats, Floats]:
        """From a gradient's sums by log score: the means' part, and each tr(G) and tr(G G)."""

    def on_log_odds(self, log_odds: Floats, gradients: Floats, alpha: float) -> Floats:
        from scipy.special import chdtri

        by_score = gradients.reshape(len(gradients), self.classes, -1)
        rest, traces, squares = self.variances(rates := by_score[..., 0], by_score[..., 1:])
        rest += 0 if self.priors_given else rates**2 @ (1 / self.counts)
        spare, scaled = self.spare[: traces.shape[1]], np.minimum(traces**2, squares.clip(0))
        rest += (squares - scaled) @ (2 / spare)
        # A distance is its unbiased estimate times a chi-square, over 2 less than the df of that.
        up, down = (chdtri(spare + 4, q) / (spare + 2) - 1 for q in (alpha / 2, 1 - alpha / 2))
        rest = critical_value(alpha, float(self.freedom.min())) ** 2 * rest.clip(0)
        below, above = (
            np.sqrt(rest + (scaled * np.where(traces > 0, a, b) ** 2).sum(axis=1))
            for a, b in ((up, down), (down, up))
        )
        return np.array([log_odds - below, log_odds + above])


class LinearDelta(NormalDelta):
    """With one covariance. The coordinates are a 1 and the whitened columns."""

    def __init__(self, rule: LinearRule, counts: Floats, priors_given: bool) -> None:
        super().__init__(rule, counts, priors_given)
        self.rule, self.size = rule, self.classes * (1 + self.p)
        self.means = self._whitened(rule.means)

    def _whitened(self, rows: Floats) -> Floats:
        return self.rule.covariance.whiten(rows - self.rule.centre) * abs(self.shrink[0]) ** 0.5

    def coordinates(self, X: Floats) -> Floats:
        return np.c_[np.ones(len(X)), self._whitened(X[:, self.kept])]

    def proba(self, Z: Floats) -> Floats:
        return softmax(Z[:, 1:] @ self.means.T + self.constants - squared_lengths(self.means) / 2)

    def gradient(self, Z: Floats, rates: Floats) -> Floats:
        return with_features(rates, Z)

    def variances(self, rates: Floats, further: Floats) -> tuple[Floats, Floats, Floats]:
        M, pulls = self.means, rates[..., None] * self.means
        of_means = ((further - pulls) ** 2).sum(axis=2) @ (1 / self.counts)
        B = further - pulls / 2  # G is -(B'M + M'B) / 2
        BM = B @ M.T
        twice = (BM * BM.swapaxes(1, 2) + B @ B.swapaxes(1, 2) * (M @ M.T)).sum(axis=(1, 2))
        return of_means / self.shrink[0], -np.trace(BM, 0, 1, 2)[:, None], twice[:, None] / 2


class QuadraticDelta(NormalDelta):
    """With a covariance for each class. The coordinates are the columns, whitened for each.

    A case's scores are so noisy that a mean of many cases' probabilities is drawn toward equal
    ones. A gradient therefore ends with that bias, to second order, and the bounds allow for it.
    """

    def __init__(self, rule: QuadraticRule, counts: Floats, priors_given: bool) -> None:
        from scipy.special import digamma

        super().__init__(rule, counts, priors_given)
        self.rule, self.size = rule, self.classes * (1 + self.p + self.p**2) + 1
        halves = (self.freedom[:, None] - np.arange(self.p)).clip(1) / 2
        bias = (digamma(halves) - np.log(self.freedom[:, None] / 2)).sum(axis=1)
        self.constants -= (np.array([S.log_det for S in rule.covariances]) - bias) / 2

    def coordinates(self, X: Floats) -> Floats:
        each = zip(self.rule.means, self.rule.covariances, self.shrink, strict=True)
        return np.hstack([S.whiten(X[:, self.kept] - mean) * k**0.5 for mean, S, k in each])

    def as_if_new(self, Z: Floats, y: Ints) -> Floats:
        """A learning row's squared distance from its own class is too small, by a known factor.

        That holds for all but the one column that is set, and so for (p - 1) / p of it.
        """
        too_near = (self.counts + 1) / (self.counts - 1) / self.shrink
        own = y[:, None] == np.arange(self.classes).repeat(self.p)
        return Z * np.where(own, too_near.repeat(self.p) ** (0.5 - 0.5 / self.p), 1)

    def proba(self, Z: Floats) -> Floats:
        distances = (Z.reshape(len(Z), self.classes, self.p) ** 2).sum(axis=2)
        return softmax(self.constants - distances / 2)

    def gradient(self, Z: Floats, rates: Floats) -> Floats:
        z = Z.reshape(*Z.shape[:2], self.classes, self.p).swapaxes(1, 2)[:, None]
        weighted = rates[..., None] * z
        squares = (weighted.swapaxes(3, 4) @ z).reshape(*rates.shape[:3], -1)
        sums = [rates.sum(axis=3, keepdims=True), weighted.sum(axis=3), squares]
        by_score = np.concatenate(sums, axis=3).reshape(*rates.shape[:2], -1)
        return np.concatenate([by_score, self._bias(z[:, 0], rates)[..., None]], axis=2)

    def _bias(self, z: Floats, rates: Floats) -> Floats:
        """Half of each score's variance times the probabilities' curvature in it, summed."""
        from scipy.special import softmax

        if z.shape[2] == 1:  # one case's bounds are made on its log odds, which have no bias
            return np.zeros(rates.shape[:2])
        squares = (z**2).sum(axis=3).clip(max=1e100)
        noise = squares / self.counts[:, None]
        noise += ((squares - 1) ** 2 + self.p - 1) / (2 * self.spare[:, None])
        p = softmax(self.constants[:, None] - squares / 2, axis=1)
        return np.einsum("scri,sri->sc", rates, noise * (0.5 - p))

    def on_log_odds(self, log_odds: Floats, gradients: Floats, alpha: float) -> Floats:
        lower, upper = super().on_log_odds(log_odds, gradients[:, :-1], alpha)
        shift = -gradients[:, -1]
        return np.array([lower + np.minimum(shift, 0), upper + np.maximum(shift, 0)])

    def variances(self, rates: Floats, further: Floats) -> tuple[Floats, Floats, Floats]:
        pulls, squares = np.split(further, [self.p], axis=2)
        G = (squares - rates[..., None] * (identity := np.eye(self.p).ravel())) / 2
        return (
            (pulls**2).sum(axis=2) @ (1 / self.counts / self.shrink),
            G @ identity,
            (G**2).sum(axis=2),
        )
