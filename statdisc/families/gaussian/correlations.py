"""The correlation matrix R = Z'Z of weighted deviations: its axes, and how far to shrink it.

Z has the deviations, each row times the root of its mass, in columns of length 1. Wide data needs
only the small matrix Z Z', and never holds Z.
"""

import numpy as np

from statdisc.base.threads import sum_over_rows, unattended
from statdisc.base.types import Floats


class Correlations:
    """The columns' `sds`, and R's eigenvalues, with its eigenvectors as the rows of `axes`."""

    def __init__(self, deviations: Floats, mass: Floats) -> None:
        self._deviations, self._roots = deviations, np.sqrt(mass)[:, None]
        (n, p), self._share = deviations.shape, mass / mass.sum()
        self.sds, self._is_wide = np.empty(p), n < p
        if self._is_wide:
            sums = sum_over_rows(self._sums_over_columns, p, n)
            self._square, self._fourths = sums[:-1], sums[-1]
            self.values, weights = _row_weights(self._square)
            self.axes = (weights * self._roots.T) @ deviations
            self.axes /= self.sds
        else:
            self._Z = self._columns(slice(None))
            self._square = self._Z.T @ self._Z
            self.values, self.axes = _eigen(self._square)

    def best_amount(self, w: Floats) -> float:
        """Schäfer and Strimmer's (2005) estimate: the correlations' variances over their squares.

        Each row stands for `w` cases. Every sum here runs over the cells off R's diagonal.
        """
        square, share = self._square, self._share
        squares = np.vdot(square, square) - len(self.sds)
        if squares <= 1e-12:
            return 1.0
        if self._is_wide:
            lengths, fourths, with_R = square.diagonal(), self._fourths, _dots(square, square)
        else:
            with_R, squared = _dots(self._Z @ square, self._Z), self._Z**2
            lengths, fourths = squared.sum(axis=1), _dots(squared, squared)
        by_row = lengths**2 - fourths - 2 * share * (with_R - lengths) + share**2 * squares
        spread = by_row @ (1 / w) / max(1 - share**2 @ (1 / w), 1e-12)
        return float(np.clip(spread / squares, 0, 1))

    def _columns(self, some: slice) -> Floats:
        """Some columns of Z. It notes their `sds`."""
        Z = self._deviations[:, some] * self._roots
        self.sds[some] = np.sqrt(np.einsum("ij,ij->j", Z, Z))
        Z /= self.sds[some]
        return Z

    def _sums_over_columns(self, some: slice) -> Floats:
        """Their part of Z Z', and under it that of each row's sum of fourth powers."""
        square = np.dot(Z := self._columns(some), Z.T)
        Z *= Z
        return np.vstack([square, _dots(Z, Z)])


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
