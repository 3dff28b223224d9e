"""Four exact searches, and the choice among them."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np

from statdisc.base.threads import blocks, map_products, map_threads
from statdisc.base.types import Floats, Ints
from statdisc.families.neighbors.products import nearest_by_products
from statdisc.families.neighbors.space import lengths

if TYPE_CHECKING:
    from statdisc.families.neighbors.screen import TiledPoints

#: Pairs of rows up to which comparing them all is quicker than loading anything cleverer.
SMALL = 1_000_000
_TREE_COLUMNS, _TREE_QUERIES = 7, 1024
_SCREEN_NEIGHBORS = 1000
#: The points for which a product pays, and the most coordinates of one query's neighbours.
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
            if self.p == 2 and k <= _SCREEN_NEIGHBORS:
                return self.by_screen(queries, k)
        few = k <= min(n // 25, _PRODUCT_COORDINATES // d)
        if self.p == 2 and n in _PRODUCT_POINTS and few and len(queries) >= 16:
            return self.by_products(queries, k)
        return self.exhaustively(queries, k)

    def exhaustively(self, queries: Floats, k: int) -> tuple[Floats, Ints]:
        """`nearest`, from every distance, a block of queries at a time."""
        distances, found = np.empty((len(queries), k)), np.empty((len(queries), k), dtype=np.intp)

        def search(rows: slice) -> None:
            every = self._distances(queries[rows])
            line = np.arange(len(every))[:, None]
            near = np.argpartition(every, k - 1, axis=1)[:, :k]
            found[rows] = near[line, np.argsort(every[line, near], axis=1)]
            distances[rows] = every[line, found[rows]]

        map_threads(search, blocks(len(queries), 1 + _CELLS // len(self.points)))
        return distances, found

    def by_products(self, queries: Floats, k: int) -> tuple[Floats, Ints]:
        """`nearest` for p = 2, from matrix products."""
        distances, found = np.empty((len(queries), k)), np.empty((len(queries), k), dtype=np.intp)

        def search(rows: slice) -> None:
            near = nearest_by_products(self.points, queries[rows], k)
            distances[rows], found[rows] = near or self.exhaustively(queries[rows], k)

        map_products(search, blocks(len(queries), 1 + _CELLS // len(self.points)))
        return distances, found

    def by_tree(self, queries: Floats, k: int) -> tuple[Floats, Ints]:
        """`nearest`, from a k-d tree."""
        order = self._plant(queries).indices  # near queries in a row find their points cached
        distances, found = np.empty((len(queries), k)), np.empty((len(queries), k), dtype=np.intp)
        tree, ranks = self._tree, range(1, k + 1)

        def search(block: slice) -> None:
            rows = order[block]
            distances[rows], found[rows] = tree.query(queries[rows], ranks, p=self.p)

        map_threads(search, blocks(len(queries), _TREE_QUERIES))
        return distances, found

    def by_screen(self, queries: Floats, k: int) -> tuple[Floats, Ints]:
        """`nearest` for p = 2, by compiled loops."""
        return self._screen.nearest(np.ascontiguousarray(queries), k)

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
        return self._plant(self.points)

    @cached_property
    def _screen(self) -> "TiledPoints":
        from statdisc.families.neighbors.screen import TiledPoints

        return TiledPoints.of(self.points)

    @staticmethod
    def _plant(points: Floats) -> Any:
        from scipy.spatial import KDTree

        return KDTree(points, leafsize=32, balanced_tree=False, compact_nodes=False)
