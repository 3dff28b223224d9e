"""Four exact searches, and the choice among them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np

from statdisc.base.threads import blocks, map_products
from statdisc.base.types import Floats, Ints
from statdisc.families.neighbors.products import nearest_by_products
from statdisc.families.neighbors.space import lengths

if TYPE_CHECKING:
    from statdisc.families.neighbors.tiles import TiledPoints

#: Pairs of rows up to which comparing them all is quicker than loading anything cleverer.
SMALL = 1_000_000
#: The most columns for a k-d tree, and the most neighbours for the tiles.
_TREE_COLUMNS, _TILE_NEIGHBORS = 7, 1000
#: The queries of one block, in a tree and in the tiles.
_TREE_QUERIES, _TILE_QUERIES = 1024, 256
#: The numbers of points at which `by_products` pays, and its most neighbours times columns.
_PRODUCT_POINTS, _PRODUCT_COORDINATES = range(300, 4000), 2000
_CELLS = 1 << 17


@dataclass(frozen=True, eq=False)
class Index:
    """Points to be searched. What a search builds is kept for the next, but not pickled."""

    points: Annotated[Floats, "rows coordinates"]
    p: float

    def __reduce__(self) -> tuple[Any, ...]:
        return Index, (self.points, self.p)

    def nearest(self, queries: Floats, k: int) -> tuple[Floats, Ints]:
        """The distances and numbers of each query's `k` nearest points, nearest first."""
        n, d = self.points.shape
        if len(queries) * n > SMALL and k < n // 8:
            if d <= _TREE_COLUMNS and self._powers_are_safe:
                return self.by_tree(queries, k)
            if self.p == 2 and k <= _TILE_NEIGHBORS:
                return self.by_tiles(queries, k)
        few = k <= min(n // 25, _PRODUCT_COORDINATES // d)
        if self.p == 2 and n in _PRODUCT_POINTS and few and len(queries) >= 16:
            return self.by_products(queries, k)
        return self.exhaustively(queries, k)

    def exhaustively(self, queries: Floats, k: int) -> tuple[Floats, Ints]:
        """`nearest`, from every distance."""

        def search(some: Floats) -> tuple[Floats, Ints]:
            every, line = self._distances(some), np.arange(len(some))[:, None]
            near = np.argpartition(every, k - 1, axis=1)[:, :k]
            near = near[line, np.argsort(every[line, near], axis=1)]
            return every[line, near], near

        return _in_blocks(search, queries, k, 1 + _CELLS // len(self.points))

    def by_products(self, queries: Floats, k: int) -> tuple[Floats, Ints]:
        """`nearest` for p = 2, from matrix products."""

        def search(some: Floats) -> tuple[Floats, Ints]:
            return nearest_by_products(self.points, some, k) or self.exhaustively(some, k)

        return _in_blocks(search, queries, k, 1 + _CELLS // len(self.points))

    def by_tree(self, queries: Floats, k: int) -> tuple[Floats, Ints]:
        """`nearest`, from a k-d tree."""
        search = partial(self._tree.query, k=range(1, k + 1), p=self.p)
        return _in_blocks(search, queries, k, _TREE_QUERIES)

    def by_tiles(self, queries: Floats, k: int) -> tuple[Floats, Ints]:
        """`nearest` for p = 2, by compiled loops."""
        search = partial(self._tiled.nearest, k=k)
        return _in_blocks(search, np.ascontiguousarray(queries), k, _TILE_QUERIES)

    @property
    def _powers_are_safe(self) -> bool:
        """Whether scipy, which raises differences to the power p as they are, stays finite."""
        return self.p <= 5 or self.p == np.inf

    def _distances(self, queries: Floats) -> Floats:
        if self._powers_are_safe:
            from scipy.spatial.distance import cdist

            return cdist(queries, self.points, "minkowski", p=self.p)
        return np.array([lengths(self.points - query, self.p) for query in queries])

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self.points, leafsize=32, balanced_tree=False, compact_nodes=False)

    @cached_property
    def _tiled(self) -> "TiledPoints":
        from statdisc.families.neighbors.tiles import TiledPoints

        return TiledPoints.of(self.points)


def _in_blocks(
    search: Callable[[Floats], tuple[Floats, Ints]], queries: Floats, k: int, size: int
) -> tuple[Floats, Ints]:
    """A search for so many queries at a time, on threads."""
    distances, found = np.empty((len(queries), k)), np.empty((len(queries), k), dtype=np.intp)

    def fill(rows: slice) -> None:
        distances[rows], found[rows] = search(queries[rows])

    map_products(fill, blocks(len(queries), size))
    return distances, found
