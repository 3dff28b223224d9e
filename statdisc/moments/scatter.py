"""The scatter inside the classes, held as the rows' deviations or as their sums of products.

Data with more columns than rows has no room for a matrix of columns by columns, and a source has
no rows at hand. So both forms are needed, and `scatter_of` chooses between them.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from statdisc.base.errors import StatdiscError
from statdisc.base.threads import sum_over_rows, unattended
from statdisc.base.types import Floats, Ints
from statdisc.learn.sample import BaseSample, Sample, one_row_each
from statdisc.moments.class_sums import ClassSums, sums_of


class Correlations(NamedTuple):
    """A covariance as its standard deviations, and the eigensystem of its correlation matrix R."""

    sds: Floats
    values: Floats
    axes: Floats  # the eigenvectors, as rows
    #: Computes the estimate of how far R should be shrunk toward the identity.
    best_shrinkage: Callable[[], float]


class Scatter(ABC):
    """The class means, and the sums of squares and products about them."""

    means: Floats

    @abstractmethod
    def squares(self) -> Floats:
        """The diagonal of the pooled scatter W."""

    @abstractmethod
    def block(self, rows: Ints, columns: Ints) -> Floats:
        """Some rows and columns of W."""

    @abstractmethod
    def on(self, columns: Ints) -> Scatter:
        """The scatter of some of the columns."""

    @abstractmethod
    def spread(self, r: int) -> Floats:
        """A measure of each column's spread in class r, by which to tell if it is constant."""

    @abstractmethod
    def correlations(self, scales: Floats) -> Correlations:
        """Those of the sum of each class's scatter times its scale."""


def scatter_of(sample: BaseSample) -> Scatter:
    """The scatter of a sample. That of rows in memory forms no matrix of columns by columns."""
    if isinstance(sample, Sample):
        return ScatterOfRows(*residuals(sample), sample.y, sample.w)
    return ScatterOfSums(sums_of(sample, pooled=False))


def residuals(sample: Sample) -> tuple[Floats, Floats]:
    """The class means, and each row's deviation from that of its class."""
    X, y = sample.X, sample.y
    means, deviations = X[one_row_each(y, len(sample.classes))], np.empty_like(X)
    for r, anchor in enumerate(means):
        part = X[rows := np.flatnonzero(y == r)]
        part -= anchor
        part -= (shift := sample.w[rows] @ part / sample.counts[r])
        deviations[rows], means[r] = part, anchor + shift
    return means, deviations


@dataclass(eq=False)
class ScatterOfRows(Scatter):
    """A scatter held as each row's deviation from its class mean."""

    means: Floats
    deviations: Floats
    y: Ints
    w: Floats

    def squares(self) -> Floats:
        weighted = self.deviations if (self.w == 1).all() else self.deviations * self.w[:, None]
        return np.einsum("ij,ij->j", weighted, self.deviations)

    def block(self, rows: Ints, columns: Ints) -> Floats:
        return (self.deviations[:, rows].T * self.w) @ self.deviations[:, columns]

    def on(self, columns: Ints) -> Scatter:
        if len(columns) == self.means.shape[1]:
            return self
        return replace(self, means=self.means[:, columns], deviations=self.deviations[:, columns])

    def spread(self, r: int) -> Floats:
        return np.ptp(self.deviations[self.y == r], axis=0)

    def correlations(self, scales: Floats) -> Correlations:
        """R is Z'Z, where Z has the weighted deviations in columns of length 1.

        With fewer rows than columns, the small matrix Z Z' serves instead, and Z is never held.
        """
        rows = slice(None) if scales.all() else scales[self.y] > 0
        deviations, w = self.deviations[rows], self.w[rows]
        (n, p), mass = deviations.shape, w * scales[self.y[rows]]
        roots, share, sds = np.sqrt(mass)[:, None], mass / mass.sum(), np.empty(p)

        def columns_of_z(some: slice) -> Floats:
            Z = deviations[:, some] * roots
            sds[some] = np.sqrt(np.einsum("ij,ij->j", Z, Z))
            Z /= sds[some]
            return Z

        def products_and_fourths(some: slice) -> Floats:
            square = np.dot(Z := columns_of_z(some), Z.T)
            Z *= Z
            return np.vstack([square, _dots(Z, Z)])

        if n < p:
            sums = sum_over_rows(products_and_fourths, p, n)
            values, weights = _row_weights(square := sums[:-1])
            axes = (weights * roots.T) @ deviations
            axes /= sds
        else:
            Z = columns_of_z(slice(None))
            values, axes = _eigen(square := Z.T @ Z)

        def best_shrinkage() -> float:
            if n < p:
                lengths, fourths, with_R = square.diagonal(), sums[-1], _dots(square, square)
            else:
                with_R, squared = _dots(Z @ square, Z), Z**2
                lengths, fourths = squared.sum(axis=1), _dots(squared, squared)
            by_row = np.array([lengths**2 - fourths, share * (with_R - lengths), share**2])
            return _schafer_strimmer(np.vdot(square, square) - p, *(by_row @ (1 / w)))

        return Correlations(sds, values, axes, best_shrinkage)


class ScatterOfSums(Scatter):
    """A scatter held as sums of products. An estimate of the shrinkage needs fourth moments."""

    def __init__(self, sums: ClassSums) -> None:
        self._sums, self.means = sums, sums.means

    def squares(self) -> Floats:
        return self._sums.within.diagonal()

    def block(self, rows: Ints, columns: Ints) -> Floats:
        return self._sums.within[rows[:, None], columns]

    def on(self, columns: Ints) -> Scatter:
        return ScatterOfSums(self._sums.cut(np.arange(len(self.means)), columns))

    def spread(self, r: int) -> Floats:
        return np.sqrt(np.maximum(self._sums.scatter[r].diagonal(), 0) / self._sums.counts[r])

    def correlations(self, scales: Floats) -> Correlations:
        S = np.tensordot(scales, self._sums.scatter, 1)
        sds = np.sqrt(S.diagonal())
        values, axes = _eigen(S / sds / sds[:, None])
        return Correlations(sds, values, axes, partial(self._best_shrinkage, S, scales))

    @cached_property
    def _fourths(self) -> Floats:
        return self._sums.about_means()[1]

    def _best_shrinkage(self, S: Floats, scales: Floats) -> float:
        units = (1 - np.eye(len(S))) / np.outer(np.diag(S), np.diag(S))
        mass = scales @ self._sums.counts
        own = np.vdot(np.tensordot(scales**2, self._fourths, 1), units)
        with_R = np.vdot(np.tensordot(scales**2, self._sums.scatter, 1) * S, units) / mass
        shares = scales**2 @ self._sums.counts / mass**2
        return _schafer_strimmer(np.vdot(S * S, units), own, with_R, shares)


def _schafer_strimmer(squares: float, own: float, with_R: float, shares: float) -> float:
    """Schäfer and Strimmer's (2005) shrinkage: the correlations' variances over their `squares`.

    Each case adds a matrix to R, and has a share of the weight. Summed over the cases and the cells
    off the diagonal, `own` is that matrix squared, and `with_R` is it times R and the share.
    `shares` is the sum of the squared shares.
    """
    if squares <= 1e-12:
        return 1.0
    if not np.isfinite(variance := own - 2 * with_R + shares * squares):
        raise StatdiscError("The fourth powers of these columns overflow. Use other units.")
    return float(np.clip(variance / max(1 - shares, 1e-12) / squares, 0, 1))


def axes_of(Z: Floats) -> tuple[Floats, Floats]:
    """The eigenvalues of Z'Z, and its eigenvectors as rows."""
    if len(Z) >= Z.shape[1]:
        return _eigen(Z.T @ Z)
    values, weights = _row_weights(Z @ Z.T)
    return values, weights @ Z


def _eigen(square: Floats) -> tuple[Floats, Floats]:
    values, vectors = unattended(np.linalg.eigh, square)
    return np.maximum(values, 0), np.ascontiguousarray(vectors.T)


def _row_weights(square: Floats) -> tuple[Floats, Floats]:
    """From Z Z', the positive eigenvalues, and what each axis takes of each row of Z."""
    values, vectors = _eigen(square)
    real = values > 1e-12 * values[-1]
    return values[real], vectors[real] / np.sqrt(values[real, None])


def _dots(a: Floats, b: Floats) -> Floats:
    return np.einsum("ij,ij->i", a, b)
