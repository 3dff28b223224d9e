"""Euclidean neighbours in many splits of one sample, from lists that are sorted once.

Each split scales the columns by its own standard deviations, so its neighbours are not those of
the whole sample. But if no column counts less than a share s of what it does in the lists, no
squared distance is less than s times the listed one. So a row's list is read only until that
bound passes its k-th neighbour, and the rows on the way are measured in the split's own scale.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from statdisc.core.aliasing import is_constant
from statdisc.core.compiled import kernel
from statdisc.core.decision import Scores, reweight
from statdisc.core.sample import Sample, Split
from statdisc.core.spreads import column_spreads, standardize
from statdisc.core.threads import blocks, map_products
from statdisc.core.types import Floats, Ints
from statdisc.families.neighbors.space import ROUNDING, TIE, reach
from statdisc.families.neighbors.vote import ranks_of

#: With values above this or spreads below its inverse, squares could leave the range of floats.
EXTREME = 1e20
_CELLS = 1 << 17

_reach: Any = kernel()(reach)


class _Lists(NamedTuple):
    """For each row, all rows in `order` of their distance, with the columns in their `units`.

    `floors` has the distances in whole `steps` of that row, rounded down. They are bytes, which
    are sorted in linear time.
    """

    units: Floats
    order: NDArray[np.uint16]
    floors: NDArray[np.uint8]
    steps: Floats

    @classmethod
    def of(cls, X: Floats, w: Floats, scale: bool) -> _Lists:
        n, d = X.shape
        centre, sd = column_spreads(X, w)
        units = np.where(sd > 0, sd if scale else 1.0, np.inf)
        if scale:  # the variance of a rare level or a long tail changes most, and needs most room
            kurtosis = w @ np.square(np.square(standardize(X, centre, units))) / w.sum()
            units *= np.sqrt(1 + 2 * np.sqrt(np.maximum(kurtosis - 1, 0) / n))
        Z = standardize(X, centre, units)
        Z /= (largest := np.abs(Z).max() or 1.0)
        lengths = np.einsum("ij,ij->i", Z, Z)
        steps = np.sqrt(lengths + (lengths.mean() or 1.0)) / 200
        lengths *= 1 - 4 * (d + 8) * 2.0**-24  # the screen's margin for single precision
        left = (np.c_[-2 * Z, lengths, np.ones(n)] / steps[:, None] ** 2).astype(np.float32)
        right = np.c_[Z, np.ones(n), lengths].astype(np.float32)
        order, floors = np.empty((n, n), dtype=np.uint16), np.empty((n, n), dtype=np.uint8)

        def sort(rows: slice) -> None:
            squares = np.dot(left[rows], right.T)
            floors[rows] = np.sqrt(squares.clip(0, 255**2, out=squares), out=squares)
            order[rows] = floors[rows].argsort(axis=1, kind="stable")

        map_products(sort, blocks(n, 1 + _CELLS // n))
        return cls(units, order, floors, steps * largest)


class ListedNeighbors:
    """The scores of any split of a sample, for each of several numbers of neighbours."""

    def __init__(self, sample: Sample, ks: Sequence[int], scale: bool) -> None:
        self.sample, self.scale, self.X = sample, scale, np.ascontiguousarray(sample.X)
        self.needs, self.places = np.unique(np.multiply(ks, 1 - TIE), return_inverse=True)
        self.lists = _Lists.of(self.X, sample.w, scale)

    def __call__(self, split: Split) -> list[Scores] | None:
        X, y, g = self.X, self.sample.y, len(self.sample.classes)
        w = np.bincount(split.train, split.copies, len(X)) * self.sample.w
        counts, origin = np.bincount(y, w, g), X[split.train[0]]
        span, variance = _spreads(X, w, origin)
        variance[span == 0] = np.inf
        faint = (variance < EXTREME**-2) | ((span > 0) & is_constant(span, origin))
        if faint.any() or counts.sum() < self.needs[-1] or not counts.all():
            return None
        gains = 1 / variance if self.scale else (span > 0) * 1.0
        votes, means = np.zeros((2, len(self.needs), len(split.test), g))
        slack = np.empty(len(split.test))
        _vote(*self.lists, X, y, w, origin, gains, split.test, self.needs, votes, means, slack)
        priors = self.sample.given_priors
        factors = np.ones(g) if priors is None else priors / (counts / counts.sum())
        proba = reweight(votes.reshape(-1, g), factors).reshape(votes.shape)
        return list(map(Scores, proba[self.places], ranks_of(means, slack)[self.places]))


@kernel()
def _spreads(X: Floats, w: Floats, origin: Floats) -> tuple[Floats, Floats]:
    """Over the rows with weight, each column's farthest step from `origin`, and its variance."""
    d, total = X.shape[1], 0.0
    span, mean, variance = np.zeros(d), np.zeros(d), np.zeros(d)
    for i in range(len(X)):
        weight = w[i]
        total += weight
        for j in range(d if weight else 0):
            span[j] = max(span[j], abs(X[i, j] - origin[j]))
            mean[j] += weight * (X[i, j] - origin[j])
    for j in range(d):
        mean[j] /= total
    for i in range(len(X)):
        share = w[i] / total
        for j in range(d if share else 0):
            variance[j] += share * (X[i, j] - origin[j] - mean[j]) ** 2
    return span, variance


@kernel()
def _vote(
    units: Floats,
    order: NDArray[np.uint16],
    floors: NDArray[np.uint8],
    steps: Floats,
    X: Floats,
    y: Ints,
    w: Floats,
    origin: Floats,
    gains: Floats,
    test: Ints,
    needs: Floats,
    votes: Floats,
    means: Floats,
    slack: Floats,
) -> None:
    """Fill `votes`, `means` and `slack`. A squared distance weighs the columns by `gains`."""
    near, distances = np.empty(len(X), dtype=np.intp), np.empty(len(X))
    for q, row in enumerate(test):
        size, share = 0.0, np.inf
        for j in range(len(gains)):
            size += gains[j] * X[row, j] ** 2
            if gains[j] or X[row, j] != origin[j]:  # else it adds nothing to either distance
                share = min(share, gains[j] * units[j] ** 2)
        slack[q], step = ROUNDING * np.sqrt(size), steps[row] * np.sqrt(share)
        found, cases, radius = 0, 0.0, np.inf
        for point in order[row]:
            if step * floors[row, point] > radius:
                break
            if not w[point]:
                continue
            distance = _distance(X, row, point, gains)
            if distance > radius:
                continue
            place = found
            while place and distances[place - 1] > distance:
                near[place], distances[place] = near[place - 1], distances[place - 1]
                place -= 1
            near[place], distances[place] = point, distance
            found, cases = found + 1, cases + w[point]
            if cases >= needs[-1]:
                radius = _reach(distances[_last_needed(near, found, w, needs[-1])], slack[q])
        _count(near, distances, found, y, w, needs, slack[q], votes[:, q], means[:, q])


@kernel(fastmath={"reassoc", "contract"})
def _distance(X: Floats, a: int, b: int, gains: Floats) -> float:
    square = 0.0
    for j in range(len(gains)):
        square += gains[j] * (X[a, j] - X[b, j]) ** 2
    return np.sqrt(square)


@kernel()
def _last_needed(near: Ints, found: int, w: Floats, need: float) -> int:
    """The place, among the first `found` of `near`, at which the weights add up to `need`."""
    place, cases = 0, w[near[0]]
    while cases < need and place + 1 < found:
        place += 1
        cases += w[near[place]]
    return place


@kernel()
def _count(
    near: Ints,
    distances: Floats,
    found: int,
    y: Ints,
    w: Floats,
    needs: Floats,
    slack: float,
    votes: Floats,
    means: Floats,
) -> None:
    """One query's votes and their mean distances, by rising need and by class."""
    needed, voters, cases = 0, 0, 0.0
    for i in range(len(needs)):
        while cases < needs[i] and needed < found:
            needed, cases = needed + 1, cases + w[near[needed]]
        for r in range(votes.shape[1] if i else 0):
            votes[i, r], means[i, r] = votes[i - 1, r], means[i - 1, r]
        while voters < found and distances[voters] <= _reach(distances[needed - 1], slack):
            point = near[voters]
            votes[i, y[point]] += w[point]
            means[i, y[point]] += w[point] * distances[voters]
            voters += 1
    for i in range(len(needs)):
        for r in range(votes.shape[1]):
            means[i, r] = means[i, r] / votes[i, r] if votes[i, r] else np.inf
