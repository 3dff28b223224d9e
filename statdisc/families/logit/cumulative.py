"""The proportional-odds model: logit P(y <= k) = threshold k - x'b."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Annotated, ClassVar, Literal

import numpy as np

from statdisc.base import limits
from statdisc.base.checks import check_for_fit
from statdisc.base.errors import StatdiscError, count, quote
from statdisc.base.threads import check_stop
from statdisc.base.types import Floats
from statdisc.families.logit.basis import Basis, independent_basis
from statdisc.families.logit.newton import cholesky, inverse, maximise
from statdisc.families.logit.separation import BY_FIRTH
from statdisc.learn.calculation import Apply, Calculation, Expr
from statdisc.learn.decision import softmax
from statdisc.learn.method import Method, NotedRule, Rule
from statdisc.learn.sample import Sample
from statdisc.moments.aliasing import dropped_caution

_MOST_STEPS = 200
#: The search ends when a step promises less gain per case than this.
_TOLERANCE = 1e-15
#: If that step is longer than this, the likelihood rises for ever.
_SETTLED = 1e-3
SEPARATED = "The terms separate some classes."


@dataclass(frozen=True, eq=False)
class OrdinalRule(NotedRule):
    """The `slopes` in the coordinates of `basis`, and the `thresholds` for centred columns."""

    basis: Basis
    slopes: Annotated[Floats, "slopes"]
    thresholds: Annotated[Floats, "classes-1"]
    prior_factors: Annotated[Floats, "classes"]
    llf: float
    converged: bool
    firth: bool  # whether the likelihood had Firth's penalty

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

    penalty: Literal["firth", 0] | None = None

    title: ClassVar[str] = "Proportional-odds logit"
    is_ordinal: ClassVar[bool] = True

    def __post_init__(self) -> None:
        known = isinstance(self.penalty, str | Real | None) and self.penalty in (None, "firth", 0)
        if not known or self.penalty is False:
            raise StatdiscError(
                f"penalty must be None, 'firth' or 0, not {quote(self.penalty)}. For a ridge, use "
                "multilogit."
            )

    def fit(self, sample: Sample) -> OrdinalRule:
        if len(sample.columns) > limits.COEFFICIENTS:
            raise StatdiscError(
                f"ordinal takes {limits.COEFFICIENTS:,} columns, and the formula has "
                f"{count(len(sample.columns), 'column')}. Use fewer terms or levels."
            )
        basis, cuts = independent_basis(sample), len(sample.classes) - 1
        factors, notes = sample.priors / sample.shares, dropped_caution(sample.columns, basis.kept)
        if not (firth := self.penalty == "firth"):
            point, llf, converged = Cumulative(sample, basis).maximum()
            if firth := self.penalty is None and not converged:
                notes = [*notes, f"{SEPARATED} {BY_FIRTH}"]
        if firth:
            point, _, converged = (model := FirthCumulative(sample, basis)).maximum()
            llf = model.value(point)
        estimates = point[cuts:], point[:cuts]
        return OrdinalRule(basis, *estimates, factors, llf, converged, firth, notes=notes)

    def likelihood_and_size(self, sample: Sample) -> tuple[float, float]:
        """What an AIC is made of. Under separation, the default goes by the likelihood's limit."""
        rule = Ordinal(self.penalty or 0).fit(sample)
        return rule.llf, len(rule.slopes) + len(rule.thresholds)

    def title_for(self, rule: Rule) -> str:
        firth = getattr(rule, "firth", False)
        return f"{self.title} with Firth's penalty" if firth else self.title

    def flexibility(self) -> tuple[float, ...]:
        return self.penalty != "firth", self.penalty == 0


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

    def by_threshold(self, point: Floats) -> Floats:
        """Each row's weighted derivative by each cumulative logit: thresholds by rows."""
        (by_upper, by_lower), number = self.row_scores(point), np.arange(self.cuts)[:, None]
        return by_upper * (self.sample.y == number) + by_lower * (self.sample.y == number + 1)

    def by_class(self, point: Floats) -> tuple[Floats, Floats, Floats]:
        """Classes by rows: the expected cases, and the `row_scores` of a case of that class."""
        from scipy.special import expit

        check_for_fit("ordinal with groups or Firth's penalty", len(self.sample.y), self.cuts + 1)
        thresholds, eta = point[: self.cuts], point[self.cuts :] @ self.Z
        logits = np.r_[-np.inf, thresholds, np.inf][:, None] - eta
        near = _inverse_expm1(_gaps(thresholds))[:, None]
        mass = self.sample.w * np.exp(log_probabilities(thresholds, eta).T)
        return mass, expit(-logits[1:]) + near, -expit(logits[:-1]) - near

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

    def null(self) -> Floats:
        """The fit without slopes."""
        below = self.sample.shares.cumsum()[:-1]
        above = self.sample.shares[::-1].cumsum()[::-1][1:]
        return np.r_[np.log(below / above), np.zeros(len(self.Z))]

    def maximum(self) -> tuple[Floats, float, bool]:
        """Where Newton's method ends, the value there, and whether that is a finite maximum."""
        value = self.value(point := self.null())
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


class FirthCumulative(Cumulative):
    """The log-likelihood plus half the log determinant of the expected information.

    That information is of the slopes, the first threshold and the log of each gap between
    thresholds. In the thresholds themselves, the penalty would squeeze a rare middle class away.
    For `maximise`, a point is a matrix of one row.
    """

    exact: ClassVar[bool] = False
    plateau: ClassVar[float] = 1e-17
    curvature_is_free = False

    @property
    def shape(self) -> tuple[int, int]:
        return 1, self.cuts + len(self.Z)

    def maximum(self, free: int | None = None) -> tuple[Floats, float, bool]:
        """The same for the penalised likelihood, with all but the first `free` held at 0."""
        top = maximise(self, free)
        return top.coefficients[0], top.value, top.settled

    def starts(self, size: int) -> list[Floats]:
        return [self.null()[None]]

    def length(self, move: Floats) -> float:
        shifts = move[0, self.cuts :] @ self.Z
        return float(np.abs(shifts).max() + np.abs(move[0, : self.cuts]).max())

    def curvature(self, points: Floats) -> Floats:
        return self._information(*self.by_class(points[0]))

    def evaluate(self, points: Floats) -> tuple[float, Floats]:
        point, cuts, Z = points[0], self.cuts, self.Z
        if (value := self.value(point)) == -np.inf:
            return value, points
        mass, up, low = self.by_class(point)
        try:
            root = np.linalg.cholesky(information := self._information(mass, up, low))
        except np.linalg.LinAlgError:  # a step so long that the probabilities are 0 and 1
            return -np.inf, points
        # The covariances of each row's cumulative logits, with a row of zeros at either end.
        V = inverse(information)
        edge = V[:cuts, cuts:] @ Z
        own = np.einsum("jn,jn->n", V[cuts:, cuts:] @ Z, Z) - 2 * edge
        shared = np.diag(V, 1)[: cuts - 1, None] + (own[1:] + own[:-1]) / 2
        own, shared = (np.pad(x, ((1, 1), (0, 0))) for x in (own + np.diag(V)[:cuts, None], shared))
        with_up, with_low = up * own[1:] + low * shared, up * shared + low * own[:-1]
        half = (up * with_up + low * with_low) / 2
        bend = -np.tanh((point[:cuts, None] - point[cuts:] @ Z) / 2)  # the density's log slope
        pull = (mass * up)[:-1] * (bend * with_up[:-1] - half[:-1])
        pull += (mass * low)[1:] * (bend * with_low[1:] - half[1:])
        pull += self.by_threshold(point)
        gaps = np.diff(point[:cuts])
        by_cut = pull.sum(axis=1) - np.diff(1 / gaps, prepend=0, append=0)
        penalty = np.log(np.diag(root)).sum() + np.log(gaps).sum()
        return value + penalty, np.r_[by_cut, -Z @ pull.sum(axis=0)][None]

    def _information(self, mass: Floats, up: Floats, low: Floats) -> Floats:
        by_up, by_low, Z = mass * up, mass * low, self.Z
        shared = (by_up * low)[1:-1].sum(axis=1)
        corner = np.diag(((by_up * up)[:-1] + (by_low * low)[1:]).sum(axis=1))
        corner += np.diag(shared, 1) + np.diag(shared, -1)
        with_slopes = (by_up * (up + low))[:-1] + (by_low * (up + low))[1:]
        edge = -Z @ with_slopes.T
        return np.block(
            [[corner, edge.T], [edge, (Z * (mass * (up + low) ** 2).sum(axis=0)) @ Z.T]]
        )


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
