"""Exact Euclidean neighbours, after single precision has ruled most points out.

With q and x measured from the points' centre, |q - x|^2 = |q|^2 + |x|^2 - 2 q.x, and float32
arithmetic gives s = (1 - m) |x|^2 - 2 q.x for a whole tile of points in one product. Rounding
q, x and |x|^2, and summing d + 1 products in any order, is off by at most

    (d + 4) u (|x|^2 + 2 |q| |x|)  <=  2 (d + 4) u (|q|^2 + |x|^2),    u = 2^-24,

to first order. The margin m = 4 (d + 8) u is over twice that factor, so

    s + (1 - m) |q|^2  <=  |q - x|^2.

A point whose lower bound exceeds the distance of the worst neighbour so far is skipped. Every
other is measured in float64 from its own coordinates, so the bound never changes an answer.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import scipy.linalg  # noqa: F401  (its BLAS does the products, and must be loaded to be limited)
from numpy.typing import NDArray

from statdisc.base.compiled import kernel
from statdisc.base.types import Floats, Ints

Singles = NDArray[np.float32]

_TILE = 128  # points, whose scores for a block of queries stay in the cache
_UNDERFLOW = 1e-30
#: Queries are cut off here for the bound. So far out, the margin lets every point through.
_FAR = 1e15


class TiledPoints(NamedTuple):
    """Points in tiles, shuffled so that near ones turn up early however the rows were sorted."""

    points: Floats
    order: Ints
    centre: Floats
    unit: float
    margin: float
    #: A tile has a column for each of its points: the coordinates, and then (1 - m) |x|^2.
    #: That of a column without a point is NaN, which passes no limit.
    tiles: Singles

    @classmethod
    def of(cls, points: Floats) -> TiledPoints:
        n, d = points.shape
        order = np.random.default_rng(0).permutation(n)
        centre = points[order[:100]].mean(axis=0)
        unit = float(max(points.max() - centre.min(), centre.max() - points.min())) or 1.0
        tiles = np.zeros((-(-n // _TILE), d + 1, _TILE), dtype=np.float32)
        tiled = cls(points, order, centre, unit, margin_of(d), tiles)
        _fill(tiled)
        return tiled

    def nearest(self, queries: Floats, k: int) -> tuple[Floats, Ints]:
        """The distances and numbers of each query's `k` nearest points, nearest first."""
        asked = len(queries)
        centred = np.clip((queries - self.centre) / self.unit, -_FAR, _FAR)
        floors = (1 - self.margin) * np.einsum("ij,ij->i", centred, centred) - _UNDERFLOW
        factors = np.c_[-2 * centred, np.ones(asked)].astype(np.float32)
        limits = np.full(asked, np.inf, dtype=np.float32)
        squares, found = np.full((asked, k), np.inf), np.zeros((asked, k), dtype=np.intp)
        scores = np.empty((asked, _TILE), dtype=np.float32)
        _search(self, scores, queries, factors, floors, limits, squares, found)
        return np.sqrt(squares), found


def margin_of(d: int) -> float:
    """The margin m for single precision, with `d` coordinates."""
    return 4 * (d + 8) * 2.0**-24


@kernel()
def _fill(tiled: TiledPoints) -> None:
    points, order, centre, unit, margin, tiles = tiled
    for place in range(len(tiles) * _TILE):
        t, i, square = place // _TILE, place % _TILE, np.nan
        if place < len(order):
            square = 0.0
            for j in range(points.shape[1]):
                value = (points[order[place], j] - centre[j]) / unit
                tiles[t, j, i] = value
                square += value * value
        tiles[t, -1, i] = (1 - margin) * square


@kernel()
def _search(
    tiled: TiledPoints,
    scores: Singles,
    queries: Floats,
    factors: Singles,
    floors: Floats,
    limits: Singles,
    squares: Floats,
    found: Ints,
) -> None:
    """Fill `squares` and `found`. A score above its query's limit cannot be a neighbour's."""
    points, order, unit, tiles = tiled.points, tiled.order, tiled.unit, tiled.tiles
    k, stretch = squares.shape[1], (1 + tiled.margin) / (unit * unit)
    for t in range(len(tiles)):
        np.dot(factors, tiles[t], scores)
        for q in range(len(queries)):
            limit, i = limits[q], 0
            for _ in range(_passing(scores, q, limit)):
                while not scores[q, i] <= limit:
                    i += 1
                point, i = order[t * _TILE + i], i + 1
                square = _squared_distance(queries, q, points, point)
                if square < squares[q, k - 1]:
                    _insert(squares, found, q, square, point)
                    limits[q] = stretch * squares[q, k - 1] - floors[q]


@kernel()
def _passing(scores: Singles, q: int, limit: np.float32) -> np.int32:
    """How many scores in row `q` are within the limit."""
    passing = np.int32(0)  # as wide as a score, so that the loop takes full vectors
    for i in range(_TILE):
        passing = np.int32(passing + (scores[q, i] <= limit))
    return passing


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
