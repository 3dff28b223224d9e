"""Filling a row's gaps with their conditional means under a normal model, which EM fits.

A factor is its indicators. The correlations are those of probabilistic principal components
(Tipping and Bishop, 1999): the leading eigenvalues are kept, and the others are replaced by their
mean. With five cases for each column all are kept, and wide data needs no square matrix.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np

from statdisc.base.threads import blocks, check_stop
from statdisc.base.types import Bools, Floats, Ints
from statdisc.moments.scatter import axes_of

#: The model has a component for so many cases, and no more than so many.
_CASES_EACH, _MOST = 5, 100
#: Up to so many columns, EM adds the variance that conditional means lack. Beyond, it takes few
#: rounds, since further ones would only teach each row its own filled values.
_NARROW, _ROUNDS, _WIDE_ROUNDS = 101, 50, 4
#: EM ends when the filled values move by less than this, in standard deviations.
_SETTLED = 0.005
#: Uncorrelated cases that are added, so that no combination of the columns is taken as exact.
_PRIOR = 0.1
#: A level's expected indicator is raised to this before they are scaled to sum to 1.
LEAST_CHANCE = 1e-9
#: Numbers that are held at a time for the rows that have equally many gaps.
_CELLS = 2_000_000


@dataclass(frozen=True, eq=False)
class Filling:
    """The model of some variables, each a number or the code of one of its `levels`.

    In the standardised columns ``(x - centre) / unit``, the inverse covariance is proportional to
    ``I - loadings @ loadings.T``. A filled number stays between `low` and `high`, where the
    learning rows were, and is rounded if it must be `whole`.
    """

    levels: Annotated[Ints, "variables"]  # 0 for a number
    whole: Annotated[Bools, "variables"]
    low: Annotated[Floats, "variables"]
    high: Annotated[Floats, "variables"]
    centre: Annotated[Floats, "width"]
    unit: Annotated[Floats, "width"]
    loadings: Annotated[Floats, "width components"]

    @classmethod
    def learn(cls, values: Floats, w: Floats, levels: Ints, whole: Bools) -> Filling:
        """The model of rows with NaN for their gaps."""
        centre, unit, Z = standardised(expanded(values, levels), w)
        shift, loadings = _em(Z, w)
        low, high = (np.nan_to_num(f.reduce(values)) for f in (np.fmin, np.fmax))
        return cls(levels, whole, low, high, centre + shift * unit, unit, loadings)

    def filled(self, values: Floats) -> tuple[Floats, dict[int, Floats]]:
        """The values without gaps, in which a factor has its likeliest level.

        Beside them are, for each factor with gaps, the chances of its levels in every row.
        """
        rows = np.flatnonzero((gaps := np.isnan(values)).any(axis=1))
        Z = (expanded(values[rows].clip(*self.reach), self.levels) - self.centre) / self.unit
        _conditional_means(Z, list(_by_gaps(np.isnan(Z), self.loadings.shape[1])), self.loadings)
        means, chances = Z * self.unit + self.centre, {}
        best = means[:, self._starts].clip(self.low, self.high)
        best[:, self.whole] = np.floor(best[:, self.whole] + (0.5 + 1e-9))
        for j in np.flatnonzero(self.levels * gaps.any(axis=0)).tolist():
            own = means[:, self._starts[j] : self._starts[j] + self.levels[j]].clip(LEAST_CHANCE, 1)
            best[:, j] = own.round(9).argmax(axis=1)
            chances[j] = (values[:, j, None] == np.arange(self.levels[j])) * 1.0
            chances[j][gaps[:, j]] = (own / own.sum(axis=1, keepdims=True))[gaps[rows, j]]
        filled = np.array(values)
        filled[rows] = np.where(gaps[rows], best, values[rows])
        return filled, chances

    @cached_property
    def reach(self) -> tuple[Floats, Floats]:
        """How far out a number counts in filling others: beyond the range by that range."""
        span = np.where(self.levels > 0, np.inf, self.high - self.low)
        return self.low - span, self.high + span

    @cached_property
    def _starts(self) -> Ints:
        return np.cumsum(sizes := np.maximum(self.levels, 1)) - sizes


def owners(levels: Ints) -> Ints:
    """The variable of each `expanded` column."""
    return np.repeat(np.arange(len(levels)), np.maximum(levels, 1))


def expanded(values: Floats, levels: Ints) -> Floats:
    """The variables with an indicator for each level of a factor, all NaN if that is missing."""
    if not levels.any():
        return values
    owner = owners(levels)
    level, X = np.arange(len(owner)) - np.searchsorted(owner, owner), values[..., owner]
    return np.where((levels[owner] > 0) & ~np.isnan(X), level == X, X)


def standardised(X: Floats, w: Floats) -> tuple[Floats, Floats, Floats]:
    """The means and standard deviations of the observed values, and `X` in those units."""
    seen, origin = ~np.isnan(X), np.nan_to_num(np.fmin.reduce(X))
    cases, Z = np.maximum(w @ seen, 1e-300), np.subtract(X, origin, order="C")
    Z -= (shift := w @ np.where(seen, Z, 0) / cases)
    unit = np.sqrt(w @ np.where(seen, Z * Z, 0) / cases)
    unit[unit <= 1e-13 * np.abs(origin)] = np.inf
    Z /= unit
    return origin + shift, np.where(np.isinf(unit), np.maximum(np.abs(origin), 1), unit), Z


def _em(Z: Floats, w: Floats) -> tuple[Floats, Floats]:
    """The means and the loadings of standardised rows, whose gaps are overwritten."""
    gaps, share, width = np.isnan(Z), w / w.sum(), Z.shape[1]
    cases, narrow = max(w.sum(), len(w)), width <= _NARROW
    rank = int(min(width - 1, cases / _CASES_EACH, _MOST))
    batches, mean = list(_by_gaps(gaps, rank)), np.zeros(width)
    Z[gaps] = 0
    unseen = np.diag(share @ gaps) if narrow else None  # the covariance that filled values lack
    for left in reversed(range(_ROUNDS if narrow else _WIDE_ROUNDS)):
        check_stop()
        root = Z * np.sqrt(share)[:, None]
        if unseen is None:
            total, (values, axes) = np.vdot(root, root) + (share @ gaps).sum(), axes_of(root)
        else:
            values, vectors = np.linalg.eigh(root.T @ root + unseen)
            total, axes = values.sum(), vectors.T
        values, axes = values[::-1][:rank].clip(0), axes[::-1][:rank]
        noise = max(total - values.sum(), 0) / (width - len(values)) + _PRIOR / cases
        lengths = np.sqrt(np.maximum(1 - noise / (values + _PRIOR / cases), 0))
        loadings = np.multiply(axes.T, lengths, order="C")
        if not left or not batches:
            break
        before, Z[gaps] = Z[gaps], np.nan
        spread = _conditional_means(Z, batches, loadings, share if narrow else None)
        moves = np.zeros(Z.shape)
        moves[gaps] = Z[gaps] - before
        if (share @ moves**2).sum() < _SETTLED**2 * (share @ gaps).sum():
            break
        Z -= (shift := share @ Z)
        mean, unseen = mean + shift, noise * spread if narrow else None
    return mean, loadings


def _by_gaps(gaps: Bools, rank: int) -> Iterator[tuple[Ints, Ints]]:
    """Batches of rows that have equally many gaps, with the columns of each row's."""
    number = gaps.sum(axis=1)
    for k in np.unique(number[number > 0]).tolist():
        rows = np.flatnonzero(number == k)
        for some in blocks(len(rows), 1 + _CELLS // (k * max(k, rank))):
            yield rows[some], np.nonzero(gaps[rows[some]])[1].reshape(-1, k)


def _conditional_means(
    Z: Floats, batches: list[tuple[Ints, Ints]], loadings: Floats, w: Floats | None = None
) -> Floats:
    """Fill the gaps of `Z` in place. With `w`, sum their covariances, in units of the noise.

    Let U be the loadings of a row's gaps, and s the scores of what it has. The gaps get
    ``inv(I - U U') U s``, which is ``U inv(I - U'U) s``, and so the smaller system is solved.
    """
    width, rank = loadings.shape
    scores, total = np.where(np.isnan(Z), 0, Z) @ loadings, np.zeros(0 if w is None else width**2)
    for rows, columns in batches:
        U, s, k = loadings[columns], scores[rows, :, None], columns.shape[1]
        if w is not None:
            covariances = np.linalg.inv(np.eye(k) - U @ U.swapaxes(1, 2))
            cells, means = columns[:, :, None] * width + columns[:, None], covariances @ (U @ s)
            total += np.bincount(
                cells.ravel(), (covariances * w[rows, None, None]).ravel(), width**2
            )
        elif k <= rank:
            means = np.linalg.solve(np.eye(k) - U @ U.swapaxes(1, 2), U @ s)
        else:
            means = U @ np.linalg.solve(np.eye(rank) - U.swapaxes(1, 2) @ U, s)
        Z[rows[:, None], columns] = means[:, :, 0]
    return total.reshape(-1, width)
