"""The scatter inside the classes, held as the rows' deviations or as their sums of products.

Data with more columns than rows has no room for a matrix of columns by columns, and a source has
no rows at hand. So both forms are needed, and `scatter_of` chooses between them.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, TypeAlias

import numpy as np

from statdisc.base.errors import StatdiscError
from statdisc.base.threads import blocks, unattended
from statdisc.base.types import Floats, Ints
from statdisc.learn.sample import BaseSample, Sample, one_row_each
from statdisc.moments.class_sums import ClassSums, sums_of

#: Numbers that are squared at a time, which saves a copy of wide data.
_BLOCK = 131_072


class Correlations(NamedTuple):
    """A covariance as its standard deviations, and the eigensystem of its correlation matrix R."""

    sds: Floats
    values: Floats
    axes: Floats  # the eigenvectors, as rows
    #: Computes the estimate of how far R should be shrunk toward the identity.
    best_shrinkage: Callable[[], float]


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
class ScatterOfRows:
    """The class means, and the scatter about them as each row's deviation from its own."""

    means: Floats
    deviations: Floats
    y: Ints
    w: Floats

    def squares(self) -> Floats:
        """The diagonal of the pooled scatter W."""
        weighted = self.deviations if (self.w == 1).all() else self.deviations * self.w[:, None]
        return np.einsum("ij,ij->j", weighted, self.deviations)

    def block(self, rows: Ints, columns: Ints) -> Floats:
        """Some rows and columns of W."""
        return (self.deviations[:, rows].T * self.w) @ self.deviations[:, columns]

    def on(self, columns: Ints) -> Scatter:
        """The scatter of some of the columns."""
        if len(columns) == self.means.shape[1]:
            return self
        return replace(self, means=self.means[:, columns], deviations=self.deviations[:, columns])

    def spread(self, r: int) -> Floats:
        """A measure of each column's spread in class r, by which to tell if it is constant."""
        return np.ptp(self.deviations[self.y == r], axis=0)

    def correlations(self, scales: Floats) -> Correlations:
        """Those of the sum of each class's scatter times its scale.

        R is Z'Z, where Z has the weighted deviations in columns of length 1.
        """
        rows = slice(None) if scales.all() else scales[self.y] > 0
        mass = (w := self.w[rows]) * scales[self.y[rows]]
        Z, share = self.deviations[rows] * np.sqrt(mass)[:, None], mass / mass.sum()
        Z /= (sds := np.sqrt(_dots(Z.T, Z.T)))
        square = _smaller_square(Z)

        def best_shrinkage() -> float:
            with_R = _dots(square, square) if len(square) < len(sds) else _dots(Z @ square, Z)
            squared = (Z[some] ** 2 for some in blocks(len(Z), 1 + _BLOCK // len(sds)))
            lengths, fourths = _dots(Z, Z), np.concatenate([_dots(part, part) for part in squared])
            by_row = np.array([lengths**2 - fourths, share * (with_R - lengths), share**2])
            squares = float(np.vdot(square, square)) - len(sds)
            return _schafer_strimmer(squares, *(by_row @ (1 / w)))

        return Correlations(sds, *axes_of(Z, square), best_shrinkage)


class ScatterOfSums:
    """The same from sums of products. An estimate of the shrinkage needs fourth moments."""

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


Scatter: TypeAlias = ScatterOfRows | ScatterOfSums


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


def _smaller_square(Z: Floats) -> Floats:
    """Z'Z or Z Z', which have the same positive eigenvalues."""
    return Z @ Z.T if len(Z) < Z.shape[1] else Z.T @ Z


def axes_of(Z: Floats, square: Floats | None = None) -> tuple[Floats, Floats]:
    """The eigenvalues of Z'Z, and its eigenvectors as rows. A wide Z gives only positive ones."""
    values, vectors = _eigen(_smaller_square(Z) if square is None else square)
    if len(Z) >= Z.shape[1]:
        return values, vectors
    real = values > 1e-12 * values[-1]
    return values[real], (vectors[real] / np.sqrt(values[real, None])) @ Z


def _eigen(square: Floats) -> tuple[Floats, Floats]:
    values, vectors = unattended(np.linalg.eigh, square)
    return np.maximum(values, 0), np.ascontiguousarray(vectors.T)


def _dots(a: Floats, b: Floats) -> Floats:
    return np.einsum("ij,ij->i", a, b)
