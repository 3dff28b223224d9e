"""Exact Euclidean neighbours behind a single-precision screen.

With q and x measured from the points' centre, |q - x|^2 = |q|^2 + |x|^2 - 2 q.x, and one float32
matrix product gives s = (1 - m) |x|^2 - 2 q.x for a whole tile of pairs. Rounding q, x and
|x|^2, and summing d + 1 products in any order, is off by at most

    (d + 4) u (|x|^2 + 2 |q| |x|)  <=  2 (d + 4) u (|q|^2 + |x|^2),    u = 2^-24,

to first order. The margin m = 4 (d + 8) u is over twice that factor, so

    s + (1 - m) |q|^2  <=  |q - x|^2.

A point whose lower bound exceeds the distance of the worst neighbour so far is skipped. Every
other is measured in float64 from its own coordinates, so the screen never changes an answer.
"""

import numpy as np
from numpy.typing import NDArray

from statdisc.core.compiled import kernel
from statdisc.core.parallel import blocks
from statdisc.core.types import Floats, Ints
from statdisc.methods.blas import map_products

Singles = NDArray[np.float32]

_TILE = 256  # points in one product
_RUN = 64  # scores tested at once
_QUERIES = 128  # in one product
_UNDERFLOW = 1e-30
#: Queries are cut off here for the screen. So far out, the margin lets every point through.
_FAR = 1e15


class Screen:
    """Points in tiles, shuffled so that near ones turn up early however the rows were sorted."""

    def __init__(self, points: Floats) -> None:
        n, d = points.shape
        self.points = points
        self.order = np.random.default_rng(0).permutation(n)
        self.centre = points[self.order[:1000]].mean(axis=0)
        self.unit = max(points.max() - self.centre.min(), self.centre.max() - points.min()) or 1.0
        self.margin = 4 * (d + 8) * 2.0**-24
        self.tiles = np.zeros((-(-n // _TILE), d + 1, _TILE), dtype=np.float32)
        _fill(self.tiles, points, self.order, self.centre, self.unit, self.margin)

    def nearest(self, queries: Floats, k: int) -> tuple[Floats, Ints]:
        """The distances and numbers of each query's `k` nearest points, nearest first."""
        centred = np.clip((queries - self.centre) / self.unit, -_FAR, _FAR)
        floors = (1 - self.margin) * np.einsum("ij,ij->i", centred, centred) - _UNDERFLOW
        factors = np.ones((len(queries), centred.shape[1] + 1), dtype=np.float32)
        factors[:, :-1] = -2 * centred
        squares = np.full((len(queries), k), np.inf)
        found = np.zeros((len(queries), k), dtype=np.intp)
        stretch = (1 + self.margin) / self.unit**2

        def search(rows: slice) -> None:
            size = rows.stop - rows.start
            scores = np.empty((size, _TILE), dtype=np.float32)
            limits = np.full(size, np.inf, dtype=np.float32)
            _search(
                self.tiles, self.points, self.order, queries[rows], factors[rows], floors[rows],
                stretch, scores, limits, squares[rows], found[rows],
            )  # fmt: skip

        map_products(search, blocks(len(queries), _QUERIES))
        return np.sqrt(squares), found


@kernel()
def _fill(
    tiles: Singles, points: Floats, order: Ints, centre: Floats, unit: float, margin: float
) -> None:
    """Write each point as a column of a tile, with its shrunken squared length last."""
    d = points.shape[1]
    for i in range(len(order)):
        square = 0.0
        for j in range(d):
            value = (points[order[i], j] - centre[j]) / unit
            tiles[i // _TILE, j, i % _TILE] = value
            square += value * value
        tiles[i // _TILE, d, i % _TILE] = (1 - margin) * square


@kernel()
def _search(
    tiles: Singles,
    points: Floats,
    order: Ints,
    queries: Floats,
    factors: Singles,
    floors: Floats,
    stretch: float,
    scores: Singles,
    limits: Singles,
    squares: Floats,
    found: Ints,
) -> None:
    """Fill `squares` and `found`. A score above its query's limit cannot be a neighbour's."""
    k = squares.shape[1]
    for t in range(len(tiles)):
        np.dot(factors, tiles[t], scores)
        for q in range(len(queries)):
            if not _any_within(scores, q, 0, _TILE, limits[q]):
                continue
            for start in range(0, _TILE, _RUN):
                if not _any_within(scores, q, start, _RUN, limits[q]):
                    continue
                for i in range(start, min(start + _RUN, len(order) - t * _TILE)):
                    if scores[q, i] <= limits[q]:
                        point = order[t * _TILE + i]
                        square = _squared_distance(queries, q, points, point)
                        if square < squares[q, k - 1]:
                            _insert(squares, found, q, square, point)
                            limits[q] = stretch * squares[q, k - 1] - floors[q]


@kernel()
def _any_within(scores: Singles, q: int, start: int, length: int, limit: float) -> bool:
    within = False
    for i in range(length):  # no early exit and an unsigned index, so that it is vectorised
        within |= scores[q, np.uintp(start + i)] <= limit
    return within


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
