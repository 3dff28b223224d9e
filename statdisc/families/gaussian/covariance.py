"""A covariance S in two forms, each of which applies a matrix T with T T' the inverse of S.

Matrices are kept in row order, as a file gives them back, so that products with them round alike.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, TypeAlias

import numpy as np

from statdisc.base.checks import check_choice, check_number
from statdisc.base.threads import unattended
from statdisc.base.types import Bools, Floats
from statdisc.families.gaussian.correlations import Correlations, axes_of

Shrinkage: TypeAlias = float | Literal["auto"] | None

#: Keeps a singular correlation matrix invertible, however little shrinkage was asked for.
_LEAST_SHRINKAGE = 1e-10


@dataclass(frozen=True, eq=False)
class Dense:
    """A covariance with its Cholesky factor at hand."""

    factor: Annotated[Floats, "kept kept"]
    T: Annotated[Floats, "kept kept"]
    log_det: float

    @classmethod
    def of(cls, factor: Floats) -> Dense:
        # Inverting on the scale of correlations makes the rounding the same in any units.
        sds = np.sqrt(np.einsum("ij,ij->i", factor, factor))
        T = np.divide(unattended(np.linalg.inv, factor / sds[:, None]).T, sds[:, None], order="C")
        return cls(factor, T, 2 * float(np.log(np.diag(factor)).sum()))

    def whiten(self, deviations: Floats) -> Floats:
        """``deviations @ T``, whose squared row lengths are Mahalanobis distances."""
        return deviations @ self.T

    def coefficients(self, directions: Floats) -> Floats:
        """``T @ directions``: directions among whitened rows, as weights for the columns."""
        return self.T @ directions

    def times(self, columns: Floats) -> Floats:
        """``S @ columns``."""
        return self.factor @ (self.factor.T @ columns)

    def variances(self) -> Floats:
        return np.einsum("ij,ij->i", self.factor, self.factor)

    def on(self, columns: Bools) -> Dense:
        """The covariance of some of the columns."""
        triangle = np.asarray(np.linalg.qr(self.factor[columns].T, mode="r"))
        return Dense.of(np.ascontiguousarray(triangle.T * np.sign(np.diag(triangle))))


@dataclass(frozen=True, eq=False)
class Shrunk:
    """Standard deviations `sds` around the correlations ``(1 - amount) R + amount I``.

    R is held by its eigenvectors, the rows of `axes`. There are no more of them than rows of
    data, so wide data needs no square matrix. `spectrum` has the shrunk eigenvalues along the
    axes; in every other direction they equal `amount`.
    """

    sds: Annotated[Floats, "kept"]
    axes: Annotated[Floats, "axes kept"]
    spectrum: Annotated[Floats, "axes"]
    amount: float
    log_det: float

    @classmethod
    def of_matrix(cls, S: Floats, amount: float) -> Shrunk:
        """Shrink a covariance that is at hand."""
        sds = np.sqrt(np.diag(S))
        values, vectors = unattended(np.linalg.eigh, S / sds / sds[:, None])
        axes = np.ascontiguousarray(vectors.T)
        return cls._around(sds, np.maximum(values, 0), axes, max(amount, _LEAST_SHRINKAGE))

    @classmethod
    def each(
        cls, deviations: Floats, w: Floats, scale: Floats, amounts: Sequence[Shrinkage]
    ) -> list[Shrunk]:
        """The sum of each row's outer product times ``w * scale``, shrunk by each amount."""
        R = Correlations(deviations, w * scale)
        numbers = (R.best_amount(w) if each == "auto" else float(each or 0) for each in amounts)
        return [cls._around(R.sds, R.values, R.axes, max(a, _LEAST_SHRINKAGE)) for a in numbers]

    def on(self, columns: Bools) -> Shrunk:
        """The covariance of some of the columns, shrunk by the same amount."""
        values = np.maximum(self.spectrum - self.amount, 0) / ((1 - self.amount) or 1)
        root = self.axes[:, columns] * np.sqrt(values)[:, None]
        return self._around(self.sds[columns], *axes_of(root), self.amount)

    @classmethod
    def _around(cls, sds: Floats, values: Floats, axes: Floats, amount: float) -> Shrunk:
        spectrum = (1 - amount) * values + amount
        log_det = np.log(spectrum).sum() + (len(sds) - len(axes)) * np.log(amount)
        return cls(sds, axes, spectrum, amount, float(log_det + 2 * np.log(sds).sum()))

    def whiten(self, deviations: Floats) -> Floats:
        return self._power(deviations / self.sds, -0.5)

    def coefficients(self, directions: Floats) -> Floats:
        return np.divide(self._power(directions.T, -0.5).T, self.sds[:, None], order="C")

    def times(self, columns: Floats) -> Floats:
        return (self._power(columns.T * self.sds, 1) * self.sds).T

    def variances(self) -> Floats:
        return self.sds**2

    def _power(self, rows: Floats, exponent: float) -> Floats:
        """`rows` times a power of the shrunk correlation matrix."""
        elsewhere = self.amount**exponent if len(self.axes) < len(self.sds) else 0.0
        along = (rows @ self.axes.T) * (self.spectrum**exponent - elsewhere)
        return along @ self.axes + elsewhere * rows


def check_shrinkage(shrinkage: Shrinkage) -> None:
    """Refuse anything but None, "auto" and a number from 0 to 1."""
    if shrinkage is None or isinstance(shrinkage, str):
        check_choice("shrinkage, unless a number from 0 to 1,", shrinkage, [None, "auto"])
    else:
        check_number("shrinkage", shrinkage, 0, 1)
