"""The multinomial log-likelihood and its derivatives, plain and penalised.

The coefficients have a row for every class but the first. Rows of data are visited in blocks that
stay in the cache, laid out as columns by rows.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from statdisc.base.threads import blocks, sum_over_rows, unattended
from statdisc.base.types import Floats, Ints
from statdisc.families.logit.basis import Basis
from statdisc.families.logit.likelihood import Likelihood
from statdisc.families.logit.sandwich import CaseScores
from statdisc.learn.sample import BaseSample, Sample

#: From this many rows, a start from the linear discriminant saves more than it costs.
_MANY_ROWS = 5_000
#: Up to so many cells, the rows are whitened once and not in every pass.
_SMALL = 1_000_000
#: From so many columns, a symmetric product for each pair of classes beats a few general ones.
_WIDE = 32
#: `Multinomial.least_information` takes about so many rows.
_THINNED = 4_000


class Multinomial(Likelihood):
    """The plain log-likelihood. A `start` is so near the maximum that one Hessian will do."""

    plateau = 1e-11  # the maximum may lie at infinity, so give up long before rounding would

    def __init__(self, sample: BaseSample, basis: Basis, start: Floats | None = None) -> None:
        self.sample, self.basis, self.start = sample, basis, start
        self.shape = len(sample.classes) - 1, basis.size
        self.curvature_is_free = sample.slow_passes and (start is None or self.penalty == "firth")
        self._stride = 1 + sample.n_rows // max(_THINNED, 40 * basis.size)
        self._latest: dict[tuple[bytes, int], Floats] = {}  # an information, by point and stride

    def evaluate(self, coefficients: Floats) -> tuple[float, Floats]:
        return self._log_likelihood(coefficients)

    def llf(self, coefficients: Floats) -> float:
        return self._log_likelihood(coefficients)[0]

    def curvature(self, coefficients: Floats) -> Floats:
        return self.information(coefficients)

    def length(self, move: Floats) -> float:
        """The change in a typical row."""
        return math.sqrt(max(row @ row for row in move))

    def starts(self, free: int) -> list[Floats]:
        if self.start is not None and free == self.basis.size:
            return [self.start]
        costly = self.sample.slow_passes or self.sample.n_rows >= _MANY_ROWS
        if costly and self.basis.intercept and free > 1:
            return [self._discriminant(free), self._null()]
        return [self._null()]

    def case_scores(self, coefficients: Floats) -> CaseScores:
        return partial(_case_scores, self.basis, coefficients)

    def to_design(self) -> Floats:
        return np.kron(np.eye(self.shape[0]), self.basis.to_design())

    def information(self, coefficients: Floats, stride: int = 1) -> Floats:
        """Fisher's information: ``(diag(p) - pp') kron zz'``, summed over one row in `stride`."""
        point = coefficients.tobytes()
        found = self._latest.get((point, 1), self._latest.get((point, stride)))
        if found is None:
            found = self._total(_information, coefficients, stride)
            self._latest = {(point, stride): found}
        return found

    def least_information(self, coefficients: Floats) -> Floats:
        """A cheap lower bound of the information, which is that of some of the rows."""
        return self.information(coefficients, self._stride)

    def _log_likelihood(self, coefficients: Floats) -> tuple[float, Floats]:
        """The value and the score. A slow pass also brings the information that is wanted next."""
        if not self.sample.slow_passes:
            return self._total(_value_and_score, coefficients)
        stride = 1 if self.curvature_is_free or coefficients is self.start else self._stride
        value, score, found = self._total(_both, coefficients, stride)
        self._latest = {(coefficients.tobytes(), stride): found}
        return value, score

    def _total(self, summand: Callable[..., Any], *arguments: Any) -> Any:
        """The total of a function of the basis, these arguments and a batch."""
        basis, sample = self._rows
        return sample.total(partial(summand, basis, *arguments))

    @cached_property
    def _rows(self) -> tuple[Basis, BaseSample]:
        """The basis and the sample, or the same whitened in advance if that takes little room."""
        sample = self.sample
        if sample.slow_passes or sample.n_rows * len(sample.columns) > _SMALL:
            return self.basis, sample
        return sample.total(partial(_whitened, self.basis))

    def _null(self) -> Floats:
        """The fit without slopes."""
        coefficients = np.zeros(self.shape)
        if self.basis.intercept:
            coefficients[:, 0] = np.log(self.sample.counts[1:] / self.sample.counts[0])
        return coefficients

    def _discriminant(self, size: int) -> Floats:
        """The log odds of linear discriminant analysis on the first `size` vectors of the basis."""
        sample = self.sample
        means = self.basis.whitened(sample.first_total(_class_means).means)[1:size].T
        # The total covariance is the identity. The 0.001 allows for a column that separates.
        within = 1.001 * np.eye(size - 1) - (means.T * sample.shares) @ means
        slopes = np.linalg.solve(within, means.T).T
        constants = (slopes * means).sum(axis=1) / 2
        coefficients = self._null()
        coefficients[:, 0] -= constants[1:] - constants[0]
        coefficients[:, 1:size] = slopes[1:] - slopes[0]
        return coefficients


class Ridge(Multinomial):
    """The log-likelihood less `weight` / 2 times the squared slopes, standardised and centred."""

    plateau = Likelihood.plateau

    def __init__(self, weight: float, *model: Any) -> None:
        super().__init__(*model)
        g, self.penalty = len(self.sample.classes), weight
        # The penalty's matrix over the classes, and its diagonal over the principal components.
        self._between = np.eye(g - 1) - 1 / g
        self._within = weight * (self.basis.to_standardized**2).sum(axis=0)

    def evaluate(self, coefficients: Floats) -> tuple[float, Floats]:
        value, score = self._log_likelihood(coefficients)
        pull = self._between @ coefficients * self._within
        return value - np.vdot(pull, coefficients) / 2, score - pull

    def curvature(self, coefficients: Floats) -> Floats:
        return self.information(coefficients) + np.kron(self._between, np.diag(self._within))


class Firth(Multinomial):
    """The log-likelihood plus half the log determinant of the information."""

    penalty, plateau = "firth", Likelihood.plateau

    def evaluate(self, coefficients: Floats) -> tuple[float, Floats]:
        value, score = self._log_likelihood(coefficients)
        information = self.information(coefficients)
        try:
            half_log_det = np.log(np.diag(unattended(np.linalg.cholesky, information))).sum()
            covariance = unattended(np.linalg.inv, information)
        except np.linalg.LinAlgError:  # a step so long that the probabilities are 0 and 1
            return -np.inf, score
        condition = np.trace(covariance) * np.trace(information) / max(len(information), 1)
        if condition > 1e9 + 1e3 * self.cases**2:  # nearly so, and rounding would hide the way back
            return -np.inf, score
        return value + half_log_det, score + self._total(_firths_gradient, coefficients, covariance)

    def length(self, move: Floats) -> float:
        """The most in any row, since one that overshoots can make the information singular."""
        if self.sample.slow_passes:  # that is not worth one more of them
            return super().length(move)
        return self._total(lambda basis, rows: np.abs(basis.log_odds(move, rows.X)).max())


def multinomial(
    penalty: str | float, sample: BaseSample, basis: Basis, start: Floats | None = None
) -> Multinomial:
    """The function that a fit with this penalty maximises."""
    if isinstance(penalty, str):
        return Firth(sample, basis, start)
    return Ridge(penalty, sample, basis, start) if penalty else Multinomial(sample, basis, start)


class _Identity(Basis):
    """The basis of rows that are whitened already."""

    def centred(self, X: Floats) -> Floats:
        return X.T

    whitened = centred


def _whitened(basis: Basis, sample: Sample) -> tuple[Basis, Sample]:
    identity = _Identity(
        basis.kept, basis.centre, basis.spread, np.eye(basis.size), basis.intercept
    )
    return identity, replace(sample, X=basis.whitened(sample.X).T)


class _ClassMeans(NamedTuple):
    means: Floats


def _class_means(batch: Sample) -> _ClassMeans:
    """Of the first sums, just the means."""
    g = len(batch.classes)

    def of_rows(rows: slice) -> Floats:
        return np.dot((batch.y[rows] == np.arange(g)[:, None]) * batch.w[rows], batch.X[rows])

    sums = sum_over_rows(of_rows, batch.n_rows, len(batch.columns) + g)
    return _ClassMeans(sums / batch.counts[:, None])


def _value_and_score(basis: Basis, coefficients: Floats, batch: Sample) -> tuple[float, Floats]:
    slopes = coefficients @ basis.transform.T  # so that the rows need only be centred

    def of_rows(rows: slice) -> Floats:
        columns, y, w = basis.centred(batch.X[rows]), batch.y[rows], batch.w[rows]
        own, odds = y * len(w) + np.arange(len(w)), _log_odds(slopes, columns)
        own_log_odds = odds.take(own)
        total = np.exp(odds, out=odds).sum(axis=0)
        residuals = np.multiply(odds, -w / total, out=odds)
        residuals.ravel()[own] += w
        return np.append(np.dot(residuals[1:], columns.T), np.dot(w, own_log_odds - np.log(total)))

    # Whitened rows take no more room, and a block of them would be copied for each product.
    width = len(slopes) if isinstance(basis, _Identity) else sum(slopes.shape)
    sums = sum_over_rows(of_rows, batch.n_rows, width)
    return float(sums[-1]), sums[:-1].reshape(slopes.shape) @ basis.transform


def _information(basis: Basis, coefficients: Floats, stride: int, batch: Sample) -> Floats:
    X, w = batch.X[::stride], batch.w[::stride]

    def of_rows(rows: slice) -> Floats:
        Z = basis.whitened(X[rows])
        return _pair_products(Z, probabilities(coefficients, Z), w[rows])

    return sum_over_pairs(sum_over_rows(of_rows, len(w), coefficients.size + basis.size))


def _both(basis: Basis, coefficients: Floats, stride: int, batch: Sample) -> tuple[Any, ...]:
    information = _information(basis, coefficients, stride, batch)
    return *_value_and_score(basis, coefficients, batch), information


def _firths_gradient(basis: Basis, coefficients: Floats, V: Floats, batch: Sample) -> Floats:
    """The gradient of Firth's penalty, where the coefficients have the covariance `V`.

    With Q the covariance of a row's log odds and a = diag(Q) - 2Qp, the row adds
    p(a - p'a) / 2 to its residuals.
    """
    k, q = coefficients.shape
    own_blocks = np.einsum("rirj->rij", V.reshape(k, q, k, q)).reshape(k * q, q)

    def of_rows(rows: slice) -> Floats:
        Z = basis.whitened(batch.X[rows])
        p = probabilities(coefficients, Z)[1:]
        stacked = (p[:, None] * Z).reshape(k * q, Z.shape[1])
        halves = (own_blocks @ Z - 2 * V @ stacked).reshape(k, *Z.shape)
        a = np.einsum("rjn,jn->rn", halves, Z)
        return (p * (a - (p * a).sum(axis=0)) * batch.w[rows] / 2) @ Z.T

    return sum_over_rows(of_rows, batch.n_rows, k * q + 1)


def _case_scores(
    basis: Basis, coefficients: Floats, batch: Sample, rows: Ints, y: Ints
) -> tuple[Floats, Floats]:
    p = probabilities(coefficients, Z := basis.whitened(batch.X[rows]))
    residuals = (y == np.arange(1, len(p))[:, None]) - p[1:]
    scores = (residuals[:, None] * Z).reshape(coefficients.size, len(rows))
    return p[y, np.arange(len(rows))], scores


def probabilities(coefficients: Floats, columns: Floats) -> Floats:
    """The posteriors of all classes, classes by rows."""
    odds = np.exp(_log_odds(coefficients, columns))
    return odds / odds.sum(axis=0)


def information_of(Z: Floats, p: Floats, w: Floats) -> Floats:
    """The information of rows `Z` that have the posteriors `p` and the weights `w`."""
    return sum_over_pairs(_pair_products(Z, p, w))


def _pair_products(Z: Floats, p: Floats, w: Floats) -> Floats:
    """At ``[r, :, s]``, for classes r > s, the sum over rows of ``w p_r p_s zz'``."""
    g, q = len(p), len(Z)
    products = np.zeros((g, q, g, q))
    if q >= _WIDE or g == 2:
        for s, r in combinations(range(g), 2):
            scaled = Z * np.sqrt(w * p[r] * p[s])
            products[r, :, s] = np.dot(scaled, scaled.T)
        return products
    stacked = ((p * np.sqrt(w))[:, None] * Z).reshape(g * q, len(w))
    lower = products.reshape(g * q, g * q)
    for own in blocks((g - 1) * q, q or 1):
        lower[own.stop :, own] = np.dot(stacked[own.stop :], stacked[own].T)
    return products


def sum_over_pairs(products: Floats) -> Floats:
    """The sum over all classes r and s of ``(e_r - e_s)(e_r - e_s)' kron products[r, :, s, :]``.

    Building the diagonal blocks from the others avoids p - p**2, which cancels near 1.
    The first class is left out of the result.
    """
    (g, q), products = products.shape[:2], products + products.swapaxes(0, 2)
    for r in range(g):
        products[r, :, r] = 0
        products[r, :, r] = -products[r].sum(axis=1)
    return -products.reshape(g * q, g * q)[q:, q:]


def _log_odds(coefficients: Floats, columns: Floats) -> Floats:
    """Each class against the row's most probable one."""
    scores = np.zeros((len(coefficients) + 1, columns.shape[1]))
    np.matmul(coefficients, columns, out=scores[1:])
    scores -= scores.max(axis=0)
    return scores
