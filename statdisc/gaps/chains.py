"""Multiple imputation by chained equations, in which the class is one of the predictors.

Each imputation is a chain with its own Bayesian bootstrap weights, which carry the uncertainty of
its regressions, also for groups. The chains advance together, as the first axis of every array.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from statdisc.base.threads import blocks, check_stop
from statdisc.base.types import Bools, Floats, Ints
from statdisc.gaps.filling import expanded, owners, standardised

IMPUTATIONS = 30
_SWEEPS = 6
#: A number takes the residual of one of about so many cases whose predictions are nearest.
_DONORS = 10
#: Ridges on the standardised slopes. The logit's keeps a separated level finite.
_RIDGE, _LOGIT_RIDGE = 1e-3, 0.1
#: Numbers in the chains that advance together.
_CELLS = 500_000


@dataclass(frozen=True, eq=False)
class Chains:
    """Imputes the `gaps` of some rows, starting from the values in `start`.

    The regressions take the variables on their `scales`, and visit them in the given `order`.
    `levels` is as in `Filling`. A variable's `partners` share a term with it, so its slopes on them
    may differ between the classes. Rows with the same number in `units` are one group.
    """

    start: Floats
    scales: Floats
    gaps: Bools
    levels: Ints
    partners: Sequence[Sequence[int]]
    order: Ints
    y: Ints
    w: Floats
    units: Ints | None

    def imputations(self, some: slice) -> Floats:
        """Some of the imputations, one below the other."""
        values = np.tile(self.start, (len(range(IMPUTATIONS)[some]), 1, 1))
        for j, rows in self._donors.items():
            values[:, self.gaps[:, j], j] = self.start[rows[some], j]
        return np.vstack(list(values))

    @cached_property
    def _donors(self) -> dict[int, Ints]:
        """By variable, `_draw` at the end of each chain. The seed is fixed."""
        rng, gappy = np.random.default_rng(0), self.order[self.gaps[:, self.order].any(axis=0)]
        first = standardised(expanded(self.scales, self.levels), self.w)[2].T
        donors = {j: np.empty((IMPUTATIONS, self.gaps[:, j].sum()), np.intp) for j in gappy}
        for some in blocks(IMPUTATIONS, 1 + _CELLS // first.size):
            size, slopes = len(range(IMPUTATIONS)[some]), dict[tuple[int, int], Floats]()
            Z, w = np.tile(first, (size, 1, 1)), self._bootstrap(size, rng)
            for j in np.tile(gappy, _SWEEPS if len(gappy) > 1 else 1).tolist():
                check_stop()
                donors[j][some] = self._draw(j, self._predictors(j, Z), w, slopes, rng)
                for column in np.flatnonzero(self._owner == j):
                    Z[:, column, self.gaps[:, j]] = first[column, donors[j][some]]
        return donors

    @cached_property
    def _owner(self) -> Ints:
        return owners(self.levels)

    def _bootstrap(self, chains: int, rng: np.random.Generator) -> Floats:
        if self.units is None:
            cases = np.maximum(self.w, 1)
            return self.w / cases * rng.gamma(cases, size=(chains, len(cases)))
        return self.w * rng.exponential(size=(chains, self.units.max() + 1))[:, self.units]

    def _predictors(self, j: int, Z: Floats) -> Floats:
        """Chains by predictors by rows: the classes, the other variables, and any products."""
        classes = (np.unique(self.y)[:, None] == self.y) * 1.0
        partners = Z[:, np.isin(self._owner, self.partners[j])]
        products = (partners * member for member in classes[1:])
        classes = np.broadcast_to(classes, (len(Z), *classes.shape))
        return np.concatenate([classes, Z[:, self._owner != j], *products], axis=1)

    def _draw(
        self,
        j: int,
        U: Floats,
        w: Floats,
        slopes: dict[tuple[int, int], Floats],
        rng: np.random.Generator,
    ) -> Floats:
        """For each chain and gap of variable j, a row that has the value which is drawn for it.

        A number is rounded to the nearest that was observed. A factor's levels are drawn one after
        another, each by a logit against the later ones.
        """
        gap, x = self.gaps[:, j], self.scales[:, j]
        known, first, codes = np.unique(x[~gap], return_index=True, return_inverse=True)
        if len(known) < 2:
            return np.tile(np.flatnonzero(gap), (len(U), 1))
        seen, wanted, w = U.compress(~gap, axis=2), U.compress(gap, axis=2), w[:, ~gap]
        if not self.levels[j] and len(known) > 2:
            values = _by_residuals(seen, x[~gap], w, self.y[~gap], wanted, self.y[gap], rng)
            drawn = np.searchsorted((known[1:] + known[:-1]) / 2, values)
        else:
            drawn = np.zeros((len(U), gap.sum()), dtype=np.intp)
            for k in range(len(known) - 1):
                slopes[j, k] = _logit(seen, codes > k, w * (codes >= k), slopes.get((j, k)))
                odds = (slopes[j, k] @ wanted)[:, 0]
                drawn += (drawn == k) & (rng.logistic(size=drawn.shape) < odds)
        return np.flatnonzero(~gap)[first][drawn]


def _solved(U: Floats, w: Floats, ridge: float, totals: Floats) -> Floats:
    """For each chain, a row of slopes whose products with the weighted `U U'` are the totals."""
    products = (U * w[:, None]) @ U.swapaxes(1, 2) + ridge * np.eye(U.shape[1])
    return np.linalg.solve(products, totals).swapaxes(1, 2)


def _logit(U: Floats, event: Bools, w: Floats, start: Floats | None) -> Floats:
    """Newton's steps toward each chain's slopes. Fewer are needed from those of the last sweep."""
    from scipy.special import expit

    slopes = np.zeros((len(U), 1, U.shape[1])) if start is None else start
    for _ in range(7 if start is None else 2):
        p = expit((slopes @ U)[:, 0])
        score = U @ (w * (event - p))[..., None] - _LOGIT_RIDGE * slopes.swapaxes(1, 2)
        step = _solved(U, w * p * (1 - p), _LOGIT_RIDGE, score)
        slopes = slopes + step / np.maximum((step @ U).std(axis=2, keepdims=True) / 2, 1)
    return slopes


def _by_residuals(
    U: Floats, x: Floats, w: Floats, y: Ints, wanted: Floats, own: Ints, rng: np.random.Generator
) -> Floats:
    """Local residual draws (Schenker and Taylor, 1996): a prediction, plus a donor's residual.

    The donor is of the row's `own` class, if each class has enough, and has a similar prediction.
    So skewness, and a spread that varies with the prediction or the class, are kept.
    """
    chains, centre, unit = len(U), x.mean(), x.std()
    z = (x - centre) / unit
    slopes = _solved(U, w, _RIDGE, U @ (w * z)[..., None])
    fitted, predicted = (slopes @ U)[:, 0], (slopes @ wanted)[:, 0]
    residuals = (z - fitted) * np.sqrt(len(x) / max(len(x) - U.shape[1], 1))
    if np.bincount(y, minlength=own.max() + 1)[own].min() < _DONORS:
        y, own = 0 * y, 0 * own
    # One sorted list holds the donors of all chains and classes, each set in its own stretch.
    stretch = 100.0 * (1 + max(y.max(), own.max())) * np.arange(chains)[:, None]
    keys = (stretch + 100 * y + fitted.clip(-40, 40).round(6)).ravel()
    order, middle = np.argsort(keys, kind="stable"), stretch + 100 * own
    keys, ends = keys[order], np.r_[0, np.cumsum((w / w.mean()).ravel()[order])]
    at = middle + predicted.clip(-40, 40).round(6)
    low = ends[np.searchsorted(keys, at)] - _DONORS / 2
    high = ends[np.searchsorted(keys, at, "right")] + _DONORS / 2
    bounds = ends[np.searchsorted(keys, [middle - 50, middle + 50])]
    donors = np.searchsorted(ends, rng.uniform(*np.clip([low, high], *bounds)), "right") - 1
    return centre + unit * (predicted + residuals.ravel()[order[donors.clip(max=len(order) - 1)]])
