"""The multinomial log-likelihood and its derivatives, plain and penalised.

Coefficients are a matrix in the coordinates of a `Basis`, with a row for every class but the
first. Matrices over all of them follow ``ravel()``. Rows of data are visited in blocks that
stay in the cache, laid out as columns by rows.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import combinations
from typing import ClassVar

import numpy as np

from statdisc.base.threads import blocks, sum_over_rows, unattended
from statdisc.base.types import Floats, Ints
from statdisc.families.logit.basis import Basis
from statdisc.learn.sample import Sample

#: From this many rows, a better start saves more than it costs.
_MANY_ROWS = 5_000
#: Up to so many cells, the rows are brought into the basis once and not in every pass.
_SMALL = 1_000_000
#: From so many columns, a symmetric product for each pair of classes beats a few general ones.
_WIDE = 32
#: `Likelihood.least_information` takes about so many rows.
_THINNED = 4_000


@dataclass(frozen=True, eq=False)
class Likelihood:
    """The log-likelihood of a sample, as a function to maximise."""

    sample: Sample
    basis: Basis
    _kept: list[Floats] = field(default_factory=list, init=False)

    #: Whether `curvature` is the whole of the negative Hessian.
    exact: ClassVar[bool] = True
    #: A gain per case below which slow progress ends the search. Without a penalty the
    #: maximum may lie at infinity, so the search gives up long before rounding would end it.
    plateau: ClassVar[float] = 1e-11

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of the coefficients."""
        return len(self.sample.classes) - 1, self.basis.size

    @property
    def cases(self) -> float:
        """The sum of the weights."""
        return float(self.sample.counts.sum())

    @property
    def curvature_is_free(self) -> bool:
        """Whether `evaluate` finds it too, so that every step may as well use it."""
        return False

    def evaluate(self, coefficients: Floats) -> tuple[float, Floats]:
        """The objective and its gradient."""
        return self.log_likelihood(coefficients)

    def curvature(self, coefficients: Floats) -> Floats:
        """The matrix of a Newton step, whose inverse is the covariance at the maximum."""
        return self.information(coefficients)

    def length(self, move: Floats) -> float:
        """How far a move changes the log odds of a typical row."""
        return math.sqrt(max(row @ row for row in move))

    def starts(self, size: int) -> list[Floats]:
        """If rows are many, the `discriminant`; and then the fit without slopes."""
        worthwhile = self.basis.intercept and size > 1 and self.sample.n_rows >= _MANY_ROWS
        return [self.discriminant(size), self.null()] if worthwhile else [self.null()]

    def null(self) -> Floats:
        """The fit without slopes."""
        coefficients = np.zeros(self.shape)
        if self.basis.intercept:
            coefficients[:, 0] = np.log(self.sample.counts[1:] / self.sample.counts[0])
        return coefficients

    def discriminant(self, size: int) -> Floats:
        """The log odds of linear discriminant analysis on the first `size` vectors of the basis."""
        sample, sums = self.sample, self._class_sums()
        means = (sums @ self.basis.transform)[:, 1:size] / sample.counts[:, None]
        # The total covariance is the identity. Lifted, it survives a column that separates.
        within = 1.001 * np.eye(size - 1) - (means.T * sample.shares) @ means
        slopes = np.linalg.solve(within, means.T).T
        constants = (slopes * means).sum(axis=1) / 2
        coefficients = self.null()
        coefficients[:, 0] -= constants[1:] - constants[0]
        coefficients[:, 1:size] = slopes[1:] - slopes[0]
        return coefficients

    def log_likelihood(self, coefficients: Floats) -> tuple[float, Floats]:
        """The log-likelihood and the score."""
        if not self._is_small:  # the rows are only centred, and the coefficients go to meet them
            transform = self.basis.transform
            value, score = self._value_and_score(coefficients @ transform.T, self._centred)
            return value, score @ transform
        return self._value_and_score(coefficients, self._whitened)

    def information(self, coefficients: Floats) -> Floats:
        """Fisher's information: the sum over rows of ``(diag(p) - pp') kron zz'``."""
        g, q = len(self.sample.classes), self.basis.size
        if not np.count_nonzero(coefficients[:, self.basis.intercept :]):
            # Every row has the same p, and the basis is orthonormal.
            p = probabilities(coefficients, np.eye(q, 1))[1:, 0]
            return self.cases * np.kron(np.diag(p) - np.outer(p, p), np.eye(q))

        def of_rows(rows: slice) -> Floats:
            Z, w = self._whitened(rows), self.sample.w[rows]
            if g == 2:
                odds = np.exp(-np.abs(np.dot(coefficients[0], Z)))
                return _weighted_square(Z, w * odds / (1 + odds) ** 2)
            return _pair_products(Z, probabilities(coefficients, Z), w)

        total = self._total(of_rows, g * q)
        return total if g == 2 else _from_pairs(total)

    def least_information(self, coefficients: Floats) -> Floats:
        """A cheap lower bound of the information, which is that of some of the rows."""
        return self.information_of_every(self.stride, coefficients)

    @property
    def stride(self) -> int:
        """`least_information` takes one row in so many."""
        return 1 + self.sample.n_rows // max(_THINNED, 40 * self.basis.size)

    def information_of_every(self, stride: int, coefficients: Floats) -> Floats:
        """The information of one row in `stride`."""
        Z = self._whitened(rows := slice(0, None, stride))
        return information_of(Z, probabilities(coefficients, Z), self.sample.w[rows])

    def _class_sums(self) -> Floats:
        """Each class's sum of the `Basis.centred` rows."""
        sample, classes = self.sample, np.arange(len(self.sample.classes))[:, None]

        def class_sums(rows: slice) -> Floats:
            members = (sample.y[rows] == classes) * sample.w[rows]
            return np.dot(members, self._centred(rows).T)

        return self._total(class_sums, self.basis.size + len(classes))

    def _value_and_score(
        self, slopes: Floats, columns_of: Callable[[slice], Floats]
    ) -> tuple[float, Floats]:
        y, w = self.sample.y, self.sample.w
        residuals_of = _binary_residuals if len(slopes) == 1 else _residuals

        def of_rows(rows: slice) -> Floats:
            value, residuals = residuals_of(slopes, columns := columns_of(rows), y[rows], w[rows])
            return np.concatenate([[value], np.dot(residuals, columns.T).ravel()])

        # Kept rows take no room, and a block of them would be copied for each product.
        sums = self._total(of_rows, len(slopes) if self._is_small else sum(slopes.shape))
        return float(sums[0]), sums[1:].reshape(slopes.shape)

    @property
    def _is_small(self) -> bool:
        return self.sample.X.size <= _SMALL

    def _centred(self, rows: slice) -> Floats:
        return self.basis.centred(self.sample.X[rows])

    def _whitened(self, rows: slice) -> Floats:
        """Some rows in the basis. Those of a small sample are kept, and must not be written to."""
        if not self._is_small:
            return self.basis.whitened(self.sample.X[rows])
        if not self._kept:
            self._kept.append(self.basis.whitened(self.sample.X))
        return self._kept[0][:, rows]

    def _total(self, term: Callable[[slice], Floats], width: int) -> Floats:
        return sum_over_rows(term, len(self.sample.y), width)


@dataclass(frozen=True, eq=False)
class Ridge(Likelihood):
    """The log-likelihood less `weight` / 2 times the squared slopes, standardised and centred."""

    weight: float

    plateau: ClassVar[float] = 1e-17

    def evaluate(self, coefficients: Floats) -> tuple[float, Floats]:
        value, score = self.log_likelihood(coefficients)
        between, within = self._penalty()
        pull = between @ coefficients * within
        return value - np.vdot(pull, coefficients) / 2, score - pull

    def curvature(self, coefficients: Floats) -> Floats:
        between, within = self._penalty()
        return self.information(coefficients) + np.kron(between, np.diag(within))

    def _penalty(self) -> tuple[Floats, Floats]:
        """Its matrix over classes, and its diagonal over the principal components."""
        g = len(self.sample.classes)
        return np.eye(g - 1) - 1 / g, self.weight * (self.basis.to_standardized**2).sum(axis=0)


@dataclass(frozen=True, eq=False)
class Firth(Likelihood):
    """The log-likelihood plus half the log determinant of the information."""

    exact: ClassVar[bool] = False
    plateau: ClassVar[float] = 1e-17

    def evaluate(self, coefficients: Floats) -> tuple[float, Floats]:
        value, score = self.log_likelihood(coefficients)
        information = self.information(coefficients)
        try:
            half_log_det = np.log(np.diag(unattended(np.linalg.cholesky, information))).sum()
            covariance = unattended(np.linalg.inv, information)
        except np.linalg.LinAlgError:  # a step so long that the probabilities are 0 and 1
            return -np.inf, score
        condition = np.trace(covariance) * np.trace(information) / max(len(information), 1)
        if condition > 1e9 + 1e3 * self.cases**2:  # nearly so, and rounding would hide the way back
            return -np.inf, score
        return value + half_log_det, score + self.adjustment(coefficients, covariance)

    def length(self, move: Floats) -> float:
        """The most for any row: one that overshoots can make the information singular."""
        return float(np.abs(self.basis.log_odds(move, self.sample.X)).max())

    def adjustment(self, coefficients: Floats, covariance: Floats) -> Floats:
        """The penalty's gradient.

        With Q the covariance of a row's log odds and a = diag(Q) - 2Qp, the row adds
        p(a - p'a) / 2 to its residuals.
        """
        k, q = self.shape
        own_blocks = np.einsum("rirj->rij", covariance.reshape(k, q, k, q)).reshape(k * q, q)

        def of_rows(rows: slice) -> Floats:
            Z = self._whitened(rows)
            p = probabilities(coefficients, Z)[1:]
            stacked = (p[:, None] * Z).reshape(k * q, Z.shape[1])
            halves = (own_blocks @ Z - 2 * covariance @ stacked).reshape(k, *Z.shape)
            a = np.einsum("rjn,jn->rn", halves, Z)
            return (p * (a - (p * a).sum(axis=0)) * self.sample.w[rows] / 2) @ Z.T

        return self._total(of_rows, k * q + 1)


def _residuals(slopes: Floats, columns: Floats, y: Ints, w: Floats) -> tuple[float, Floats]:
    """The log-likelihood of some rows, and their weighted residuals in each class but the first."""
    own, odds = y * len(w) + np.arange(len(w)), _log_odds(slopes, columns)
    own_log_odds = odds.take(own)
    total = np.exp(odds, out=odds).sum(axis=0)
    residuals = np.multiply(odds, -w / total, out=odds)
    residuals.ravel()[own] += w
    return np.dot(w, own_log_odds - np.log(total)), residuals[1:]


def _binary_residuals(slopes: Floats, columns: Floats, y: Ints, w: Floats) -> tuple[float, Floats]:
    """The same for two classes, in half the time."""
    log_odds = np.dot(slopes[0], columns)
    above = np.maximum(log_odds, 0)
    total = 1 + np.exp(log_odds - 2 * above)
    surprise = np.log(total) + (above - y * log_odds)
    return -np.dot(w, surprise), w * (y - np.exp(log_odds - above) / total)


def probabilities(coefficients: Floats, columns: Floats) -> Floats:
    """The posteriors of all classes, classes by rows."""
    odds = np.exp(_log_odds(coefficients, columns))
    return odds / odds.sum(axis=0)


def case_scores(
    basis: Basis, coefficients: Floats, sample: Sample, rows: Ints, y: Ints
) -> tuple[Floats, Floats]:
    """For a case of class `y` in each of some rows: its probability, and its score as a column."""
    p = probabilities(coefficients, Z := basis.whitened(sample.X[rows]))
    residuals = (y == np.arange(1, len(p))[:, None]) - p[1:]
    scores = (residuals[:, None] * Z).reshape(coefficients.size, len(rows))
    return p[y, np.arange(len(rows))], scores


def information_of(Z: Floats, p: Floats, w: Floats) -> Floats:
    """The information of rows `Z` that have the posteriors `p` and the weights `w`."""
    if len(p) == 2:
        return _weighted_square(Z, w * p[0] * p[1])
    return _from_pairs(_pair_products(Z, p, w))


def _pair_products(Z: Floats, p: Floats, w: Floats) -> Floats:
    """At ``[r, :, s]``, for classes r > s, the sum over rows of ``w p_r p_s zz'``."""
    g, q = len(p), len(Z)
    products = np.zeros((g, q, g, q))
    if q >= _WIDE:
        for s, r in combinations(range(g), 2):
            products[r, :, s] = _weighted_square(Z, w * p[r] * p[s])
        return products
    stacked, lower = ((p * np.sqrt(w))[:, None] * Z).reshape(g * q, -1), products.reshape(g * q, -1)
    for own in blocks((g - 1) * q, q):
        lower[own.stop :, own] = np.dot(stacked[own.stop :], stacked[own].T)
    return products


def _from_pairs(products: Floats) -> Floats:
    return sum_over_pairs(products + products.transpose(2, 3, 0, 1))


def _weighted_square(Z: Floats, w: Floats) -> Floats:
    scaled = Z * np.sqrt(w)
    return np.dot(scaled, scaled.T)


def sum_over_pairs(products: Floats) -> Floats:
    """The sum over pairs of classes of ``(e_r - e_s)(e_r - e_s)' kron products[r, :, s, :]``.

    Building the diagonal blocks from the others avoids p - p**2, which cancels near 1.
    The first class is left out of the result, and `products` is overwritten.
    """
    g, q = products.shape[:2]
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
