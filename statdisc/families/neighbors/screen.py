"""Exact Euclidean neighbours behind a single-precision screen.

With q and x measured from the points' centre, |q - x|^2 = |q|^2 + |x|^2 - 2 q.x, and float32
arithmetic gives s = (1 - m) |x|^2 - 2 q.x for a whole tile of points at once. Rounding q, x
and |x|^2, and summing d + 1 products in any order, is off by at most

    (d + 4) u (|x|^2 + 2 |q| |x|)  <=  2 (d + 4) u (|q|^2 + |x|^2),    u = 2^-24,

to first order. The margin m = 4 (d + 8) u is over twice that factor, so

    s + (1 - m) |q|^2  <=  |q - x|^2.

A point whose lower bound exceeds the distance of the worst neighbour so far is skipped. Every
other is measured in float64 from its own coordinates, so the screen never changes an answer.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from statdisc.core.compiled import kernel
from statdisc.core.threads import blocks, map_threads
from statdisc.core.types import Floats, Ints

Singles = NDArray[np.float32]

_TILE = 256  # points
_GROUP = 8  # queries that pass a strip of a tile while it is in the nearest cache
_QUERIES = 256  # that pass a whole tile while it is in the next
_THREADED = 100_000_000  # products that are worth threads
_UNDERFLOW = 1e-30
#: Queries are cut off here for the screen. So far out, the margin lets every point through.
_FAR = 1e15


class Screen(NamedTuple):
    """Points in tiles, shuffled so that near ones turn up early however the rows were sorted."""

    points: Floats
    order: Ints
    centre: Floats
    unit: float
    margin: float
    #: Tiles by strips. A strip holds four coordinates of the tile's points, one after the other.
    tiles: Singles
    #: Tiles by points: the shrunken squared lengths, and then NaN, which passes no limit.
    lengths: Singles

    @classmethod
    def of(cls, points: Floats) -> Screen:
        n, d = points.shape
        order = np.random.default_rng(0).permutation(n)
        centre = points[order[:100]].mean(axis=0)
        unit = float(max(points.max() - centre.min(), centre.max() - points.min())) or 1.0
        tiles = _aligned_zeros(-(-n // _TILE), -(-d // 4), 4 * _TILE)
        lengths = _aligned_zeros(len(tiles), _TILE)
        screen = cls(points, order, centre, unit, 4 * (d + 8) * 2.0**-24, tiles, lengths)
        _fill(screen)
        return screen

    def nearest(self, queries: Floats, k: int) -> tuple[Floats, Ints]:
        """The distances and numbers of each query's `k` nearest points, nearest first."""
        asked, d = queries.shape
        centred = np.clip((queries - self.centre) / self.unit, -_FAR, _FAR)
        floors = (1 - self.margin) * np.einsum("ij,ij->i", centred, centred) - _UNDERFLOW
        factors = np.zeros((asked + -asked % _GROUP, d + -d % 4), dtype=np.float32)
        factors[:asked, :d] = -2 * centred
        limits = np.full(asked, np.inf, dtype=np.float32)
        squares, found = np.full((asked, k), np.inf), np.zeros((asked, k), dtype=np.intp)

        def search(rows: slice) -> None:
            per_query: list[np.ndarray] = [queries, factors, floors, limits, squares, found]
            _search(self, _aligned_zeros(_GROUP, _TILE), *(each[rows] for each in per_query))

        large = asked * self.points.size > _THREADED
        map_threads(search, blocks(len(factors), _QUERIES), worthwhile=large)
        return np.sqrt(squares), found


def _aligned_zeros(*shape: int) -> Singles:
    """Zeros that start on a cache line."""
    size = math.prod(shape)
    spacious = np.zeros(size + 16, dtype=np.float32)
    start = -spacious.ctypes.data % 64 // spacious.itemsize
    return spacious[start : start + size].reshape(shape)


@kernel()
def _fill(screen: Screen) -> None:
    points, order, centre, unit, margin, tiles, lengths = screen
    for place in range(lengths.size):
        t, i, square = place // _TILE, place % _TILE, np.nan
        if place < len(order):
            square = 0.0
            for j in range(points.shape[1]):
                value = (points[order[place], j] - centre[j]) / unit
                tiles[t, j // 4, j % 4 * _TILE + i] = value
                square += value * value
        lengths[t, i] = (1 - margin) * square


@kernel()
def _search(
    screen: Screen,
    scores: Singles,
    queries: Floats,
    factors: Singles,
    floors: Floats,
    limits: Singles,
    squares: Floats,
    found: Ints,
) -> None:
    """Fill `squares` and `found`. A score above its query's limit cannot be a neighbour's."""
    points, order, _, unit, margin, tiles, lengths = screen
    k, stretch = squares.shape[1], (1 + margin) / (unit * unit)
    for t in range(len(tiles)):
        for q in range(len(queries)):
            g = q % _GROUP
            if not g:
                _score(tiles, lengths, t, factors, q, scores)
            # The first tile's likely neighbours are measured first, to rule the others out.
            for turn in range(t > 0, 2):
                limit = limits[q] if turn else _guess(scores, g, k, np.float32(-floors[q]))
                if not _passing(scores, g, limit):
                    continue
                for i in range(_TILE):
                    if scores[g, i] <= limit:
                        scores[g, i], point = np.nan, order[t * _TILE + i]
                        square = _squared_distance(queries, q, points, point)
                        if square < squares[q, k - 1]:
                            _insert(squares, found, q, square, point)
                limits[q] = stretch * squares[q, k - 1] - floors[q]


@kernel(fastmath={"contract"})
def _score(
    tiles: Singles, lengths: Singles, t: int, factors: Singles, first: int, scores: Singles
) -> None:
    """The scores of tile `t` for a group of queries from `first` on.

    Two queries by four coordinates is the largest block whose factors stay in AVX2's registers.
    """
    for strip in range(tiles.shape[1]):
        for g in range(0, _GROUP, 2):
            q, r, j = first + g, first + g + 1, 4 * strip
            a0, a1, a2, a3 = factors[q, j], factors[q, j + 1], factors[q, j + 2], factors[q, j + 3]
            b0, b1, b2, b3 = factors[r, j], factors[r, j + 1], factors[r, j + 2], factors[r, j + 3]
            for i in range(_TILE):
                x0, x1 = tiles[t, strip, i], tiles[t, strip, _TILE + i]
                x2, x3 = tiles[t, strip, 2 * _TILE + i], tiles[t, strip, 3 * _TILE + i]
                a = scores[g, i] if strip else lengths[t, i]
                b = scores[g + 1, i] if strip else lengths[t, i]
                scores[g, i] = a + a0 * x0 + a1 * x1 + a2 * x2 + a3 * x3
                scores[g + 1, i] = b + b0 * x0 + b1 * x1 + b2 * x2 + b3 * x3


@kernel()
def _passing(scores: Singles, g: int, limit: np.float32) -> np.int32:
    """How many scores in row `g` are within the limit."""
    passing = np.int32(0)  # as wide as a score, so that the loop takes full vectors
    for i in range(_TILE):
        passing = np.int32(passing + (scores[g, i] <= limit))
    return passing


@kernel()
def _guess(scores: Singles, g: int, k: int, low: np.float32) -> np.float32:
    """A limit above `low` that about `k` scores in row `g` pass. Only speed depends on it."""
    high = low
    for i in range(k if k < _TILE else _TILE):
        high = scores[g, i] if scores[g, i] > high else high
    for _ in range(7):
        middle = np.float32((low + high) / 2)
        low, high = (middle, high) if _passing(scores, g, middle) < k else (low, middle)
    return high


@kernel(fastmath={"reassoc"})
def _squared_distance(queries: Floats, q: int, points: Floats, point: int) -> float:
    square = 0.0
    for j in range(points.shape[1]):
        square += (queries[q, j] - points[point, j]) ** 2
    return square


@kernel()
def _insert(squares: Floats, found: Ints, q: int, square: float, point: int) -> None:
    place = squares.shape[1] - 1
    while place > 0 and squares[q, place - 1] > square:
        squares[q, place], found[q, place] = squares[q, place - 1], found[q, place - 1]
        place -= 1
    squares[q, place], found[q, place] = square, point
