"""The linear machine of two classes, exact to rounding.

The interior-point method soon shows which rows lie on the margin, and their duals then follow by
linear algebra. `signs` are the classes as 1 and -1. A row's price is C times its weight, and
its dual coefficient lies between 0 and that.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from statdisc.base.threads import blocks, check_stop, unattended
from statdisc.base.types import Bools, Floats
from statdisc.families.svm.cancelling import accurate_product
from statdisc.families.svm.interior import guesses

#: A dual that is within this share of the largest from a bound is on that bound.
_ROUNDING = 1e-12
#: A singular value below this share of the largest is rounding error.
_SINGULAR = 1e-11
_THINNED_TOGETHER = 1_000


class Plane(NamedTuple):
    """A linear machine, and its largest violation of the KKT conditions."""

    duals: Floats
    intercept: float
    violation: float


class Pair(NamedTuple):
    """The rows of two classes, with their signs and prices."""

    Z: Floats
    signs: Floats
    prices: Floats

    def solved(self, tolerance: float) -> Plane:
        """The first machine whose violation is within the tolerance, or else the best one."""
        best = Plane(np.zeros(len(self.Z)), 0.0, np.inf)
        # Columns of an absurd size end the search, with whatever it has found.
        with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
            for guess in guesses(*self):
                if (found := self._polished(*guess)).violation < best.violation:
                    best = found
                if best.violation <= tolerance:
                    break
        return best

    def thinned(self, plane: Plane, tolerance: float) -> Plane:
        """The same machine, with no more support vectors on the margin than it has coefficients.

        More rows can lie there if the columns have few values, or if all slopes are 0. The duals
        are then not unique, and the search has spread them over all those rows.
        """
        duals = plane.duals.copy()
        if len(rows := np.flatnonzero(self._free(duals))) <= self.Z.shape[1] + 1:
            return plane
        from scipy.optimize import linprog

        held = rows[:0]
        for block in blocks(len(rows), _THINNED_TOGETHER):
            check_stop()
            held = np.r_[held, rows[block]]
            A = _spanned(np.c_[self.Z[held], np.ones(len(held))])[0].T * self.signs[held]
            unit = duals[held].max()
            # Any linear cost has its minimum at a vertex, where the fewest duals are free.
            bounds = np.c_[np.zeros(len(held)), self.prices[held] / unit]
            same = {"A_eq": A, "b_eq": A @ duals[held] / unit, "bounds": bounds}
            vertex = unattended(linprog, np.linspace(1, 2, len(held)), long=0, **same)
            if not vertex.success:
                return plane
            duals[held] = self._rounded(vertex.x * unit, self.prices[held])
            held = held[self._free(duals)[held]]
        found = self._polished(duals, self._free(duals))
        return found if found.violation <= max(plane.violation, tolerance) else plane

    def _free(self, duals: Floats) -> Bools:
        return (duals > 0) & (duals < self.prices)

    def _polished(self, duals: Floats, free: Bools) -> Plane:
        """The machine after the least change of the `free` duals that puts them on the margin.

        Each changes in proportion to its room between the bounds, so that few are sent past one.
        """
        pulls = self.signs * duals
        if free.any():
            room = (duals * (1 - duals / self.prices))[free].clip(_ROUNDING * duals.max())
            room /= room.sum()
            centred, roots = self.Z[free] - self.Z[free.argmax()], np.sqrt(room)
            centred -= room @ centred  # in two steps, so that equal rows give exactly 0
            U, sizes = _spanned(centred * roots[:, None])
            U *= roots[:, None]
            slopes, start = accurate_product(pulls, self.Z), pulls[free]
            for _ in range(3):  # iterative refinement
                pulls[free] -= room * pulls.sum()
                missed = self.signs[free] - centred @ (
                    slopes + (pulls[free] - start) @ self.Z[free]
                )
                pulls[free] += U @ ((missed - room @ missed) @ U / sizes**2)
        return self._plane_of(self._rounded(self.signs * pulls, self.prices))

    @staticmethod
    def _rounded(duals: Floats, prices: Floats) -> Floats:
        near = _ROUNDING * max(duals.max(), 0)
        return np.select([duals <= near, duals >= prices - near], [0, prices], duals)

    def _plane_of(self, duals: Floats) -> Plane:
        """The machine of some duals. As in libsvm, its intercept is midway between its limits."""
        pulls, first = self.signs * duals, self.signs > 0
        if not abs(pulls.sum()) < 1e-9 * duals.sum():
            return Plane(duals, 0.0, np.inf)
        # The intercept that would put each row on the margin.
        intercepts = self.signs - self.Z @ accurate_product(pulls, self.Z)
        not_inside, not_beyond = duals < self.prices, duals > 0
        least = intercepts[np.where(first, not_inside, not_beyond)].max(initial=-np.inf)
        most = intercepts[np.where(first, not_beyond, not_inside)].min(initial=np.inf)
        return Plane(duals, (least + most) / 2, max(least - most, 0))


def _spanned(matrix: Floats) -> tuple[Floats, Floats]:
    """An orthonormal basis of the matrix's columns, and its singular values."""
    U, sizes, _ = unattended(np.linalg.svd, matrix, long=250_000, full_matrices=False)
    kept = sizes > _SINGULAR * sizes[0]
    return U[:, kept], sizes[kept]
