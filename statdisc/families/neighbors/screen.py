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

import numpy as np
from numpy.typing import NDArray

from statdisc.core.compiled import kernel
from statdisc.core.threads import blocks, map_threads
from statdisc.core.types import Floats, Ints
from statdisc.families.neighbors.lanes import WIDTH, add_product, at_most, load, trailing_zeros

Singles = NDArray[np.float32]

_GROUP = 4  # queries that share each load of a tile
_QUERIES = 128  # that pass a tile while it is in the cache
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
        self.tiles = _blank_tiles(-(-n // WIDTH), d + 1)
        _fill(self.tiles, points, self.order, self.centre, self.unit, self.margin)

    def nearest(self, queries: Floats, k: int) -> tuple[Floats, Ints]:
        """The distances and numbers of each query's `k` nearest points, nearest first."""
        asked = len(queries)
        queries = np.pad(queries, [(0, -asked % _GROUP), (0, 0)], mode="edge")
        centred = np.clip((queries - self.centre) / self.unit, -_FAR, _FAR)
        floors = (1 - self.margin) * np.einsum("ij,ij->i", centred, centred) - _UNDERFLOW
        factors = (-2 * centred).astype(np.float32)
        limits = np.full(len(queries), np.inf, dtype=np.float32)
        squares = np.full((len(queries), k), np.inf)
        found = np.zeros((len(queries), k), dtype=np.intp)
        stretch = (1 + self.margin) / self.unit**2

        def search(rows: slice) -> None:
            per_query: list[np.ndarray] = [queries, factors, floors, limits, squares, found]
            _search(self.tiles, self.points, self.order, stretch, *(a[rows] for a in per_query))

        map_threads(search, blocks(len(queries), _QUERIES))
        return np.sqrt(squares[:asked]), found[:asked]


def _blank_tiles(number: int, height: int) -> Singles:
    """Tiles of NaN, which passes no limit, that start on a cache line."""
    size = number * height * WIDTH
    spacious = np.full(size + 16, np.nan, dtype=np.float32)
    start = -spacious.ctypes.data % 64 // spacious.itemsize
    return spacious[start : start + size].reshape(number, height, WIDTH)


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
            tiles[i // WIDTH, j, i % WIDTH] = value
            square += value * value
        tiles[i // WIDTH, d, i % WIDTH] = (1 - margin) * square


@kernel()
def _search(
    tiles: Singles,
    points: Floats,
    order: Ints,
    stretch: float,
    queries: Floats,
    factors: Singles,
    floors: Floats,
    limits: Singles,
    squares: Floats,
    found: Ints,
) -> None:
    """Fill `squares` and `found`. A score above its query's limit cannot be a neighbour's."""
    k = squares.shape[1]
    for t in range(len(tiles)):
        for group in range(len(queries) // _GROUP):
            first = group * _GROUP
            passed = _passing(tiles, t, factors, limits, first)
            if not passed[0] | passed[1] | passed[2] | passed[3]:
                continue
            for q in range(first, first + _GROUP):
                bits = passed[q - first]
                while bits:
                    point = order[t * WIDTH + trailing_zeros(bits)]
                    bits &= bits - 1
                    square = _squared_distance(queries, q, points, point)
                    if square < squares[q, k - 1]:
                        _insert(squares, found, q, square, point)
                        limits[q] = stretch * squares[q, k - 1] - floors[q]


@kernel(inline="always")
def _passing(tiles: Singles, t: int, factors: Singles, limits: Singles, q: int) -> tuple[int, ...]:
    """For four queries from `q` on, a bit for each point of tile `t` that is within its limit."""
    d = factors.shape[1]
    start = t * (d + 1) * WIDTH
    s0 = s1 = s2 = s3 = load(tiles, start + d * WIDTH)
    for j in range(d):
        column = load(tiles, start + j * WIDTH)
        s0 = add_product(s0, column, factors[q, j])
        s1 = add_product(s1, column, factors[q + 1, j])
        s2 = add_product(s2, column, factors[q + 2, j])
        s3 = add_product(s3, column, factors[q + 3, j])
    return (
        at_most(s0, limits[q]),
        at_most(s1, limits[q + 1]),
        at_most(s2, limits[q + 2]),
        at_most(s3, limits[q + 3]),
    )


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
