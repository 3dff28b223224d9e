"""Euclidean neighbours in many splits of one sample, from lists that are sorted once.

Each split scales the columns by its own standard deviations, so its neighbours are not those of
the whole sample. A split's `gains` are the weights of the columns in its squared distances. If none
is below s times its weight in the lists, no squared distance is below s times the listed one. So
a row's list is read only until that bound passes its k-th neighbour, and the rows on the way are
measured in the split's own scale.

A refit's rounding moves two distances apart by up to half of `Space.slack`. A split in which that
could make or break a tie is not `sound`, and is left to the literal refit.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from statdisc.base.compiled import kernel
from statdisc.base.threads import blocks, check_stop, map_products
from statdisc.base.types import Bools, Floats, Ints
from statdisc.families.neighbors.space import ROUNDING, TIE, reach
from statdisc.families.neighbors.tiles import margin_of
from statdisc.families.neighbors.vote import ranks_of
from statdisc.learn.decision import Scores
from statdisc.learn.sample import Sample, Split
from statdisc.moments.aliasing import is_constant
from statdisc.moments.spreads import column_spreads, standardize

#: With values above this or spreads below its inverse, squares could leave the range of floats.
EXTREME = 1e20
_CELLS = 1 << 17
_QUERIES = 2048  # in one compiled call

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
        if scale:  # a rare level or a long tail has the least stable variance, so weigh it less
            kurtosis = w @ np.square(np.square(standardize(X, centre, units))) / w.sum()
            units *= np.sqrt(1 + 2 * np.sqrt(np.maximum(kurtosis - 1, 0) / n))
        Z = standardize(X, centre, units)
        Z /= (largest := np.abs(Z).max() or 1.0)
        lengths = np.einsum("ij,ij->i", Z, Z)
        steps = np.sqrt(lengths + (lengths.mean() or 1.0)) / 200
        lengths *= 1 - margin_of(d)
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
    """The scores of any splits of a sample, for each of several numbers of neighbours.

    `needs` has the distinct numbers, rising, and `places` says which each setting has.
    """

    def __init__(self, sample: Sample, ks: Sequence[int], scale: bool) -> None:
        self.sample, self.scale, self.X = sample, scale, np.ascontiguousarray(sample.X)
        self.needs, self.places = np.unique(np.multiply(ks, 1 - TIE), return_inverse=True)
        self.lists = _Lists.of(self.X, sample.w, scale)

    def __call__(self, splits: Sequence[Split]) -> list[list[Scores] | None]:
        X, y, g = self.X, self.sample.y, len(self.sample.classes)
        if not splits:
            return []
        w = np.array([np.bincount(s.train, s.copies, len(X)) for s in splits]) * self.sample.w
        counts = np.array([np.bincount(y, each, g) for each in w])
        origins, totals = X[[split.train[0] for split in splits]], counts.sum(axis=1)
        spans, variances = np.zeros((2, *origins.shape))
        _spreads(X, w, origins, spans, variances)
        variances[spans == 0] = np.inf
        faint = (variances < EXTREME**-2) | ((spans > 0) & is_constant(spans, origins))
        sound = ~faint.any(axis=1) & counts.all(axis=1) & (totals >= self.needs[-1])
        variances[~sound] = np.inf
        gains = 1 / variances if self.scale else (spans > 0) * 1.0

        tests = [s.test if ok else s.test[:0] for s, ok in zip(splits, sound, strict=True)]
        sizes = [len(test) for test in tests]
        rows, owners = np.concatenate(tests), np.repeat(np.arange(len(splits)), sizes)
        votes, means = np.zeros((2, len(self.needs), len(rows), g))
        slack = ROUNDING * np.sqrt(np.dot(np.square(X), gains.T)[rows, owners])
        steps = self._steps(gains, origins, rows, owners)
        given = self.lists.order, self.lists.floors, X, y, w, gains, self.needs, sound
        for block in blocks(len(rows), _QUERIES):
            check_stop()
            _vote(*given, rows, owners, steps, slack, block.start, block.stop, votes, means)
        ranks, ends = ranks_of(means, slack / 2), np.cumsum(sizes)
        sound[owners[np.nonzero(ranks != ranks_of(means, 1.5 * slack))[1]]] = False
        if (priors := self.sample.given_priors) is not None:
            votes *= priors / (counts / totals[:, None])[owners]
        proba, ranks = (votes / votes.sum(axis=2, keepdims=True))[self.places], ranks[self.places]
        return [
            list(map(Scores, proba[:, start:end], ranks[:, start:end])) if ok else None
            for ok, start, end in zip(sound, ends - sizes, ends, strict=True)
        ]

    def _steps(self, gains: Floats, origins: Floats, rows: Ints, owners: Ints) -> Floats:
        """For each tested row, a lower bound on one step of its list, in its split's scale."""
        listed = np.isfinite(self.lists.units)
        shares = gains[:, listed] * self.lists.units[listed] ** 2
        least = shares.min(axis=1, where=shares > 0, initial=np.inf)
        steps = self.lists.steps[rows] * np.sqrt(least)[owners]
        # A split ignores its constant columns, so a row that differs in one has no bound.
        for s in np.flatnonzero((shares == 0).any(axis=1)):
            lost, own = listed & (gains[s] == 0), np.flatnonzero(owners == s)
            steps[own[(self.X[rows[own]][:, lost] != origins[s, lost]).any(axis=1)]] = 0
        return steps


@kernel()
def _spreads(X: Floats, w: Floats, origins: Floats, spans: Floats, variances: Floats) -> None:
    """For each split's weights, each column's variance and largest distance from its origin."""
    d = X.shape[1]
    for s in range(len(w)):
        origin, span, variance, mean, total = origins[s], spans[s], variances[s], np.zeros(d), 0.0
        for i in range(len(X)):
            weight = w[s, i]
            total += weight
            for j in range(d if weight else 0):
                span[j] = max(span[j], abs(X[i, j] - origin[j]))
                mean[j] += weight * (X[i, j] - origin[j])
        for j in range(d):
            mean[j] /= total
        for i in range(len(X)):
            share = w[s, i] / total
            for j in range(d if share else 0):
                variance[j] += share * (X[i, j] - origin[j] - mean[j]) ** 2


@kernel()
def _vote(
    order: NDArray[np.uint16],
    floors: NDArray[np.uint8],
    X: Floats,
    y: Ints,
    all_w: Floats,
    all_gains: Floats,
    needs: Floats,
    sound: Bools,
    rows: Ints,
    owners: Ints,
    steps: Floats,
    slack: Floats,
    start: int,
    stop: int,
    votes: Floats,
    means: Floats,
) -> None:
    """Fill `votes` and `means` for a run of the `rows` that the splits in `owners` test."""
    near, distances = np.empty(len(X), dtype=np.intp), np.empty(len(X))
    for q in range(start, stop):
        row, w, gains = rows[q], all_w[owners[q]], all_gains[owners[q]]
        found, cases, radius = 0, 0.0, np.inf
        for point in order[row]:
            if steps[q] * floors[row, point] > radius:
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
                radius = _reach(distances[_last_needed(near, found, w, needs[-1])], 2 * slack[q])
        if not _count(near, distances, found, y, w, needs, slack[q], votes[:, q], means[:, q]):
            sound[owners[q]] = False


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
) -> bool:
    """One query's votes and their mean distances, by rising need and class. False on a near tie."""
    needed, voters, cases, clear = 0, 0, 0.0, True
    for i in range(len(needs)):
        while cases < needs[i] and needed < found:
            needed, cases = needed + 1, cases + w[near[needed]]
        for r in range(votes.shape[1] if i else 0):
            votes[i, r], means[i, r] = votes[i - 1, r], means[i - 1, r]
        radius = _reach(distances[needed - 1], slack)
        while voters < found and distances[voters] <= radius:
            point = near[voters]
            votes[i, y[point]] += w[point]
            means[i, y[point]] += w[point] * distances[voters]
            voters += 1
        for place in range(voters - 1, min(voters + 1, found)):
            clear &= abs(distances[place] - radius) >= slack / 2
    for i in range(len(needs)):
        for r in range(votes.shape[1]):
            means[i, r] = means[i, r] / votes[i, r] if votes[i, r] else np.inf
    return clear
