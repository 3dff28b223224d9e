"""The log-likelihood of the proportional-odds model and its derivatives, plain and penalised."""

import numpy as np

from statdisc.base.checks import check_for_fit
from statdisc.base.threads import check_stop
from statdisc.base.types import Floats, Ints
from statdisc.families.logit import crowding
from statdisc.families.logit.basis import Basis
from statdisc.families.logit.likelihood import Likelihood
from statdisc.families.logit.newton import inverse
from statdisc.families.logit.sandwich import CaseScores
from statdisc.learn.sample import Sample


class Cumulative(Likelihood):
    """The plain log-likelihood. The coefficients are one row, a *point*: thresholds and slopes."""

    sample: Sample
    plateau, longest_last_step = 1e-15, 1e-3

    def __init__(self, sample: Sample, basis: Basis) -> None:
        self.sample, self.basis, self.cuts = sample, basis, len(sample.classes) - 1
        self.Z = basis.whitened(sample.X)[1:]
        self.shape = 1, self.cuts + len(self.Z)

    def llf(self, coefficients: Floats) -> float:
        """Minus infinity if the thresholds are out of order."""
        check_stop()
        if (np.diff((point := coefficients[0])[: self.cuts]) <= 0).any():
            return -np.inf
        own_gaps = gaps(point[: self.cuts])[self.sample.y]
        return float(self.sample.w @ _log_between(*self._ends(point), own_gaps))

    def evaluate(self, coefficients: Floats) -> tuple[float, Floats]:
        if (value := self.llf(coefficients)) == -np.inf:
            return value, coefficients
        up, low = self.row_scores(coefficients[0])
        return value, np.r_[self._by_threshold(up, low), -self.Z @ (up + low)][None]

    def curvature(self, coefficients: Floats) -> Floats:
        return self.inverse_covariance(coefficients)

    def inverse_covariance(self, coefficients: Floats) -> Floats:
        """The observed information."""
        from scipy.special import expit

        point, Z, cuts = coefficients[0], self.Z, self.cuts
        upper, lower = (self.sample.w * expit(end) * expit(-end) for end in self._ends(point))
        tie = self.sample.counts * gap_curvatures(point[:cuts])
        edge = np.reshape([self._by_threshold(upper * z, lower * z) for z in Z], (len(Z), cuts))
        diagonal = self._by_threshold(upper, lower) + tie[:-1] + tie[1:]
        return self._assembled(diagonal, -tie[1:-1], -edge, upper + lower)

    def length(self, move: Floats) -> float:
        shifts = move[0, self.cuts :] @ self.Z
        return float(np.abs(shifts).max() + np.abs(move[0, : self.cuts]).max())

    def starts(self, free: int) -> list[Floats]:
        below = self.sample.shares.cumsum()[:-1]
        above = self.sample.shares[::-1].cumsum()[::-1][1:]
        return [np.r_[np.log(below / above), np.zeros(len(self.Z))][None]]

    def case_scores(self, coefficients: Floats) -> CaseScores:
        (mass, up, low), number = self._by_class(coefficients[0]), np.arange(self.cuts)[:, None]

        def scores(batch: Sample, rows: Ints, y: Ints) -> tuple[Floats, Floats]:
            by_cut = up[y, rows] * (y == number) + low[y, rows] * (y == number + 1)
            by_slope = -self.Z[:, rows] * by_cut.sum(axis=0)
            return mass[y, rows] / batch.w[rows], np.vstack([by_cut, by_slope])

        return scores

    def to_design(self) -> Floats:
        return to_design(self.basis, self.cuts)

    def effective_cases(self, llf: float) -> float:
        return crowding.effective_cases(llf, (self.cases, self.llnull))

    def row_scores(self, point: Floats) -> tuple[Floats, Floats]:
        """Each row's weighted derivative by its class's upper threshold, and by its lower one."""
        from scipy.special import expit

        (upper, lower), w = self._ends(point), self.sample.w
        near = _inverse_expm1(gaps(point[: self.cuts]))[self.sample.y]
        return w * (expit(-upper) + near), -w * (expit(lower) + near)

    def _by_threshold(self, of_upper: Floats, of_lower: Floats) -> Floats:
        """For each threshold, the sum of values of the rows whose class it bounds."""
        return np.bincount(self.sample.y, of_upper)[:-1] + np.bincount(self.sample.y, of_lower)[1:]

    def _by_class(self, point: Floats) -> tuple[Floats, Floats, Floats]:
        """Classes by rows: the expected cases, and the `row_scores` of a case of that class."""
        check_for_fit("ordinal with groups or Firth's penalty", len(self.sample.y), self.cuts + 1)
        thresholds, eta = point[: self.cuts], point[self.cuts :] @ self.Z
        mass = self.sample.w * np.exp(log_probabilities(thresholds, eta).T)
        return mass, *threshold_scores(thresholds, eta)

    def _assembled(self, diagonal: Floats, beside: Floats, edge: Floats, weights: Floats) -> Floats:
        """An information: tridiagonal in the thresholds, and Z' diag(`weights`) Z in the slopes."""
        corner = np.diag(diagonal) + np.diag(beside, 1) + np.diag(beside, -1)
        return np.block([[corner, edge.T], [edge, (self.Z * weights) @ self.Z.T]])

    def _ends(self, point: Floats) -> tuple[Floats, Floats]:
        """The cumulative logits on either side of each row's class."""
        edges, eta = np.r_[-np.inf, point[: self.cuts], np.inf], point[self.cuts :] @ self.Z
        return edges[self.sample.y + 1] - eta, edges[self.sample.y] - eta


class FirthCumulative(Cumulative):
    """The log-likelihood plus half the log determinant of the expected information.

    That information is of the slopes, the first threshold and the log of each gap between
    thresholds. In the thresholds themselves, the penalty would squeeze a rare middle class away.
    """

    penalty, plateau, longest_last_step = "firth", Likelihood.plateau, np.inf

    def curvature(self, coefficients: Floats) -> Floats:
        return self._expected_information(*self._by_class(coefficients[0]))

    def evaluate(self, coefficients: Floats) -> tuple[float, Floats]:
        point, cuts, Z = coefficients[0], self.cuts, self.Z
        value, score = super().evaluate(coefficients)
        if value == -np.inf:
            return value, score
        mass, up, low = self._by_class(point)
        try:
            root = np.linalg.cholesky(information := self._expected_information(mass, up, low))
        except np.linalg.LinAlgError:  # a step so long that the probabilities are 0 and 1
            return -np.inf, score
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
        widths = np.diff(point[:cuts])
        by_cut = pull.sum(axis=1) - np.diff(1 / widths, prepend=0, append=0)
        penalty = np.log(np.diag(root)).sum() + np.log(widths).sum()
        return value + penalty, score + np.r_[by_cut, -Z @ pull.sum(axis=0)]

    def _expected_information(self, mass: Floats, up: Floats, low: Floats) -> Floats:
        by_up, by_low, both = mass * up, mass * low, up + low
        diagonal = ((by_up * up)[:-1] + (by_low * low)[1:]).sum(axis=1)
        beside = (by_up * low)[1:-1].sum(axis=1)
        edge = -self.Z @ ((by_up * both)[:-1] + (by_low * both)[1:]).T
        return self._assembled(diagonal, beside, edge, (mass * both**2).sum(axis=0))


def cumulative(firth: bool, sample: Sample, basis: Basis) -> Cumulative:
    """The function that a fit with or without Firth's penalty maximises."""
    return (FirthCumulative if firth else Cumulative)(sample, basis)


def log_probabilities(thresholds: Floats, eta: Floats) -> Floats:
    """The log probability of each class, rows by classes."""
    logits = np.r_[-np.inf, thresholds, np.inf] - eta[:, None]
    return _log_between(logits[:, 1:], logits[:, :-1], gaps(thresholds))


def threshold_scores(thresholds: Floats, eta: Floats) -> tuple[Floats, Floats]:
    """Classes by rows: the slope of each log probability in its upper and its lower threshold."""
    from scipy.special import expit

    logits = np.r_[-np.inf, thresholds, np.inf][:, None] - eta[..., None, :]
    near = _inverse_expm1(gaps(thresholds))[:, None]
    return expit(-logits[..., 1:, :]) + near, -expit(logits[..., :-1, :]) - near


def to_design(basis: Basis, cuts: int) -> Floats:
    """The matrix that takes a point to the thresholds and slopes in the data's units."""
    matrix = np.eye(cuts + basis.size - 1)
    matrix[cuts:, cuts:] = basis.transform[1:, 1:]
    matrix[:cuts, cuts:] = basis.centre @ basis.transform[1:, 1:]
    return matrix


def gap_curvatures(thresholds: Floats) -> Floats:
    """For each class, the curvature of a case's log loss in the gap between its thresholds."""
    near = _inverse_expm1(gaps(thresholds))
    return near * (1 + near)


def _log_between(upper: Floats, lower: Floats, widths: Floats) -> Floats:
    """log(F(upper) - F(lower)), as that of F(upper) (1 - F(lower)) (1 - exp(lower - upper))."""
    return np.log(-np.expm1(-widths)) - np.logaddexp(0, -upper) - np.logaddexp(0, lower)


def gaps(thresholds: Floats) -> Floats:
    """The width of each class, which is infinite for the outer two."""
    return np.diff(thresholds, prepend=-np.inf, append=np.inf)


def _inverse_expm1(x: Floats) -> Floats:
    return np.exp(-x) / -np.expm1(-x)
