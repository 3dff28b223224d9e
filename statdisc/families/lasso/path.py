"""The elastic net's solutions for falling penalties, on arrays."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from statdisc.base.checks import check_for_fit
from statdisc.base.threads import stoppable
from statdisc.base.types import Floats, Ints
from statdisc.learn.decision import softmax
from statdisc.moments.spreads import column_spreads, standardize

#: As in glmnet: the length of the grid, and the shares of the null deviance at which it ends early.
_PENALTIES, _SATURATED, _NO_GAIN = 100, 0.999, 1e-5
#: The gradient's tolerance, as a share of the penalty: along the path, and for the final rule.
_ROUGH, _EXACT = 2e-4, 1e-9
#: From so many cells, a thread does the work, so that Ctrl-C is heard.
_LONG = 500_000


class PathPoint(NamedTuple):
    """The solution at one penalty: the selected `columns` and their standardised `slopes`."""

    penalty: float
    intercepts: Floats
    columns: Ints
    slopes: Floats  # columns by classes
    explained: float  # the share of the null deviance
    converged: bool


class ElasticNet:
    """Weighted rows, standardised with a divisor of n, and the latest solution as a warm start."""

    def __init__(self, X: Floats, y: Ints, w: Floats, l1_ratio: float) -> None:
        from statdisc.families.lasso.solver import Problem, State, solve

        check_for_fit("lasso", len(y), y.max() + 1)
        self._solve = solve
        self.centre, sds = column_spreads(X, w / (2 * w.sum()))  # a total below 1: divisor n
        self.unit = np.where(sds > 0, sds, np.inf)
        Z, shares = np.ones((X.shape[1] + 1, len(y))), np.bincount(y, w) / w.sum()
        Z[1:] = standardize(X, self.centre, self.unit).T
        g, self._ratio, self._wide = len(shares), float(l1_ratio), w.sum() < X.shape[1]
        contrasts = np.linalg.qr(np.eye(g)[:, 1:] - 1 / g)[0]
        self._data = Problem(Z, y.astype(np.intp), w / w.sum(), np.ascontiguousarray(contrasts))
        B, P = np.zeros((len(Z), g)), np.repeat(shares[:, None], len(y), axis=1)
        B[0] = np.log(shares) - np.log(shares).mean()
        G = Z @ (((y == np.arange(g)[:, None]) - P) * self._data.w).T
        self._null, eta = -float(shares @ np.log(shares)), np.repeat(B[:1].T, len(y), axis=1)
        self._at = State(B, B.copy(), G, eta, P, np.array([self._null]))
        self._last = self._largest = max(np.linalg.norm(G, axis=1).max(), 1e-9) / max(
            l1_ratio, 1e-3
        )

    def grid(self) -> Floats:
        """Penalties in equal ratios, from the least that keeps every column out."""
        return self._largest * np.geomspace(1, 1e-2 if self._wide else 1e-4, _PENALTIES)

    def along(self, penalties: Floats) -> Iterator[PathPoint]:
        """Rough solutions for falling penalties, until the deviance all but stops falling."""
        before = -np.inf
        for step, penalty in enumerate(penalties):
            yield (found := self.at(penalty, _ROUGH))
            gain, before = found.explained - before, found.explained
            if found.explained > _SATURATED or (step >= 5 and 0 < gain < _NO_GAIN):
                return

    def at(self, penalty: float, within: float = _EXACT) -> PathPoint:
        """The solution for a penalty, found from the last one."""
        given = tuple(self._data), tuple(self._at), float(penalty), self._last, self._ratio, within
        converged = stoppable(partial(self._solve, *given), worthwhile=self._data.Z.size > _LONG)
        B, self._last = self._at.B, float(penalty)
        columns = np.flatnonzero(np.einsum("jk,jk->j", B[1:], B[1:]))
        explained = max(1 - self._at.loss[0] / self._null, 0.0)
        return PathPoint(self._last, B[0].copy(), columns, B[columns + 1], explained, converged)

    def return_to(self, solution: PathPoint) -> None:
        """Start the next search from an earlier solution."""
        B, before, _, eta, P, loss = self._at
        B[:] = 0
        B[0], B[solution.columns + 1] = solution.intercepts, solution.slopes
        before[:], eta[:] = B, B.T @ self._data.Z
        P[:], loss[0] = softmax(eta.T).T, self._null * (1 - solution.explained)
        self._last = solution.penalty

    def proba(self, path: list[PathPoint], X: Floats) -> Floats:
        """The posteriors of new rows: solutions by rows by classes."""
        Z = standardize(X, self.centre, self.unit)
        return np.array([softmax(at.intercepts + Z[:, at.columns] @ at.slopes) for at in path])
