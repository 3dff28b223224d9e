"""The proportional-odds model: logit P(y <= k) = threshold k - x'b."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np

from statdisc.core import limits
from statdisc.core.aliasing import dropped_caution
from statdisc.core.calculation import Apply, Calculation, Expr
from statdisc.core.decision import softmax
from statdisc.core.errors import StatdiscError, count
from statdisc.core.method import Method, NotedRule
from statdisc.core.sample import Sample
from statdisc.core.threads import check_stop
from statdisc.core.types import Floats
from statdisc.families.logit.basis import Basis, independent_basis
from statdisc.families.logit.newton import cholesky

_MOST_STEPS = 200
#: The search ends when a step promises less gain per case than this.
_TOLERANCE = 1e-15
#: If that step is longer than this, the likelihood rises for ever.
_SETTLED = 1e-3


@dataclass(frozen=True, eq=False)
class OrdinalRule(NotedRule):
    """The `slopes` in the coordinates of `basis`, and the `thresholds` for centred columns."""

    basis: Basis
    slopes: Annotated[Floats, "slopes"]
    thresholds: Annotated[Floats, "classes-1"]
    prior_factors: Annotated[Floats, "classes"]
    llf: float
    converged: bool

    @property
    def raw_slopes(self) -> Floats:
        """The slopes of the kept columns, in the data's units."""
        return self.basis.transform[1:, 1:] @ self.slopes

    def proba(self, X: Floats) -> Floats:
        eta = (self.raw_slopes @ self.basis.centred(X)[1:]).clip(-1e6, 1e6)
        return softmax(log_probabilities(self.thresholds, eta) + np.log(self.prior_factors))

    def linear_form(self, columns: int) -> tuple[Floats, Floats]:
        slopes = np.zeros((1, columns))
        slopes[0, self.basis.kept] = self.raw_slopes
        return -self.thresholds - self.raw_slopes @ self.basis.centre, slopes

    def written_out(self, work: Calculation, columns: Sequence[Expr]) -> list[Expr]:
        """A class's probability is a product, which loses no digits as a difference would."""
        basis, labels = self.basis, work.classes
        x, left = work.all_centred([columns[j] for j in basis.kept], basis.centre, basis.spread)
        score = work.linear("score", -float(self.raw_slopes @ left), self.raw_slopes, x)
        up_to: list[Expr] = []
        above: list[Expr] = []
        for label, threshold in zip(labels, self.thresholds, strict=False):
            for sign, name, found in ((1, "up to", up_to), (-1, "above", above)):
                gap = work.linear(f"gap {name} {label}", -sign * threshold, [sign], [score])
                capped = work.case([(work.compare(gap, ">", 300), 300.0)], gap)
                odds = work.sum([(1, 1.0), (1, Apply("exp", (work.named(capped),)))])
                found.append(work.let(f"{name} {label}", Apply("/", (1.0, odds))))
        factors = self.prior_factors * -np.expm1(-_gaps(self.thresholds))
        parts = [up_to[0], *map(_product, above, up_to[1:]), above[-1]]
        return work.shares("mass", [work.sum([each]) for each in zip(factors, parts, strict=True)])


@dataclass(frozen=True)
class Ordinal(Method):
    """Proportional odds, with the classes in their order."""

    title: ClassVar[str] = "Proportional-odds logit"
    is_ordinal: ClassVar[bool] = True

    def fit(self, sample: Sample) -> OrdinalRule:
        if len(sample.columns) > limits.COEFFICIENTS:
            raise StatdiscError(
                f"ordinal takes {limits.COEFFICIENTS:,} columns, and the formula has "
                f"{count(len(sample.columns), 'column')}. Use fewer terms or levels."
            )
        basis, cuts = independent_basis(sample), len(sample.classes) - 1
        point, llf, converged = Cumulative(sample, basis).maximum()
        factors, notes = sample.priors / sample.shares, dropped_caution(sample.columns, basis.kept)
        return OrdinalRule(basis, point[cuts:], point[:cuts], factors, llf, converged, notes=notes)


class Cumulative:
    """The log-likelihood, at a point that has the thresholds and then the slopes."""

    def __init__(self, sample: Sample, basis: Basis) -> None:
        self.sample, self.cuts = sample, len(sample.classes) - 1
        self.Z = basis.whitened(sample.X)[1:]

    def value(self, point: Floats) -> float:
        """The log-likelihood; minus infinity if the thresholds are out of order."""
        if (np.diff(point[: self.cuts]) <= 0).any():
            return -np.inf
        return float(self.sample.w @ _log_between(*self._ends(point), self._own_gaps(point)))

    def row_scores(self, point: Floats) -> tuple[Floats, Floats]:
        """Each row's weighted derivative by its class's upper threshold, and by its lower one."""
        from scipy.special import expit

        (upper, lower), w = self._ends(point), self.sample.w
        near = _inverse_expm1(self._own_gaps(point))
        return w * (expit(-upper) + near), -w * (expit(lower) + near)

    def derivatives(self, point: Floats) -> tuple[Floats, Floats]:
        """The gradient, and the observed information."""
        from scipy.special import expit

        y, w, Z, cuts = self.sample.y, self.sample.w, self.Z, self.cuts
        by_upper, by_lower = self.row_scores(point)
        upper, lower = (w * expit(end) * expit(-end) for end in self._ends(point))
        tie = self.sample.counts * gap_curvatures(point[:cuts])

        def by_threshold(of_upper: Floats, of_lower: Floats) -> Floats:
            return np.bincount(y, of_upper)[:-1] + np.bincount(y, of_lower)[1:]

        corner = np.diag(by_threshold(upper, lower) + tie[:-1] + tie[1:])
        corner -= np.diag(tie[1:-1], 1) + np.diag(tie[1:-1], -1)
        edge = -np.reshape([by_threshold(upper * z, lower * z) for z in Z], (len(Z), cuts))
        gradient = np.r_[by_threshold(by_upper, by_lower), -Z @ (by_upper + by_lower)]
        return gradient, np.block([[corner, edge.T], [edge, (Z * (upper + lower)) @ Z.T]])

    def maximum(self) -> tuple[Floats, float, bool]:
        """Where Newton's method ends, the value there, and whether that is a finite maximum."""
        below = self.sample.shares.cumsum()[:-1]
        above = self.sample.shares[::-1].cumsum()[::-1][1:]
        value = self.value(point := np.r_[np.log(below / above), np.zeros(len(self.Z))])
        cases = self.sample.counts.sum()
        for _ in range(_MOST_STEPS):
            check_stop()
            gradient, information = self.derivatives(point)
            root = np.linalg.inv(cholesky(information))
            step = root.T @ (root @ gradient)
            last, length = step @ gradient < _TOLERANCE * cases, np.abs(step).max()
            while not (reached := self.value(point + step)) >= value - 1e-12 * cases:
                step /= 2
            point, value = point + step, reached
            if last:
                return point, value, bool(length < _SETTLED)
        return point, value, False

    def _ends(self, point: Floats) -> tuple[Floats, Floats]:
        """The cumulative logits on either side of each row's class."""
        edges, eta = np.r_[-np.inf, point[: self.cuts], np.inf], point[self.cuts :] @ self.Z
        return edges[self.sample.y + 1] - eta, edges[self.sample.y] - eta

    def _own_gaps(self, point: Floats) -> Floats:
        return _gaps(point[: self.cuts])[self.sample.y]


def log_probabilities(thresholds: Floats, eta: Floats) -> Floats:
    """The log probability of each class, rows by classes."""
    logits = np.r_[-np.inf, thresholds, np.inf] - eta[:, None]
    return _log_between(logits[:, 1:], logits[:, :-1], _gaps(thresholds))


def gap_curvatures(thresholds: Floats) -> Floats:
    """For each class, the curvature of a case's log loss in the gap between its thresholds."""
    near = _inverse_expm1(_gaps(thresholds))
    return near * (1 + near)


def _log_between(upper: Floats, lower: Floats, gaps: Floats) -> Floats:
    """log(F(upper) - F(lower)), as that of F(upper) (1 - F(lower)) (1 - exp(lower - upper))."""
    return np.log(-np.expm1(-gaps)) - np.logaddexp(0, -upper) - np.logaddexp(0, lower)


def _gaps(thresholds: Floats) -> Floats:
    """The width of each class, which is infinite for the outer two."""
    return np.diff(thresholds, prepend=-np.inf, append=np.inf)


def _inverse_expm1(x: Floats) -> Floats:
    return np.exp(-x) / -np.expm1(-x)


def _product(a: Expr, b: Expr) -> Expr:
    return Apply("*", (a, b))
