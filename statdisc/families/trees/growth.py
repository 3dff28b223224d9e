"""Growing a CART tree: a small one at once, and a large one by branches, on threads."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from statdisc.base.compiled import for_size
from statdisc.base.threads import map_threads, stoppable
from statdisc.base.types import Bytes, Floats, Ints
from statdisc.families.trees.binary import BinaryTree, Splits
from statdisc.families.trees.branch import Found, Grown, grow_branch
from statdisc.families.trees.cuts import xlogx_table
from statdisc.families.trees.presort import Presorted
from statdisc.families.trees.records import GrowthLimits, Routes, Weighting, check_nodes
from statdisc.families.trees.subsets import EXHAUSTIVE_LEVELS, LevelRoom

#: A node with more entries is split in a call of its own, so that threads can share its branches.
_LARGE = 200_000
#: The array cells that one compiled call may allocate for its nodes and splits.
_ROOM = 1_000_000


class _Node(NamedTuple):
    """A node that is still to be grown: its entries, depth and cases per class."""

    start: int
    stop: int
    depth: int
    counts: Floats


class _Branch(NamedTuple):
    """The finished nodes of a branch, by depth and then from the left, and those still to grow."""

    spans: Ints
    counts: Floats
    fallback: Bytes
    n_splits: Ints  # of each node
    splits: Splits
    pending: list[_Node]


class Grower:
    """Grows one tree. It reorders `data.entries`, which can then serve no other."""

    def __init__(
        self, data: Presorted, limits: GrowthLimits, weighting: Weighting, criterion: str
    ) -> None:
        self.data, self.limits, self.weighting, self.criterion = data, limits, weighting, criterion
        self.widths = np.where(data.levels, data.levels, 2)
        self.slots = np.concatenate(([0], self.widths.cumsum()))
        self.widest = int(self.widths.max())
        self.side = np.empty(data.values.shape[1], dtype=np.uint8)

    def grow(self, counts: Floats) -> BinaryTree:
        """Split every node that can be split, from a root with these class `counts`."""
        self.table = xlogx_table(counts.sum()) if self.criterion == "entropy" else None
        pending, branches = [_Node(0, self.data.entries.shape[1], 0, counts)], list[_Branch]()
        while pending:
            # The small nodes wait for the large, so that they keep all threads busy to the end.
            pending.sort(key=self._entries, reverse=True)
            now = sum(self._entries(node) > _LARGE for node in pending) or len(pending)
            grown = map_threads(self._branch, pending[:now])
            pending[:now] = [node for branch in grown for node in branch.pending]
            branches += grown
            check_nodes(sum(len(branch.counts) for branch in branches), len(counts))
        whole = branches[0] if len(branches) == 1 else _joined(branches)
        is_inner = whole.n_splits > 0
        child = (2 * is_inner.cumsum() - 1) * is_inner
        risk = self.weighting.risk(whole.counts)
        return BinaryTree(whole.counts, risk, child, whole.fallback, whole.splits, self.data.source)

    def _entries(self, node: _Node) -> int:
        return (node.stop - node.start) * len(self.widths)

    def _branch(self, root: _Node) -> _Branch:
        """As much of the branch from `root` as one call grows."""
        spans, counts, routes, figures = grown = self._room_for(root)
        spans[0], counts[0] = root[:3], root.counts
        work = self._entries(root) + self._subsets()
        weighting = np.ascontiguousarray(self.weighting.loss), self.weighting.split_weights
        given = self.data, self.limits, *weighting, self.table
        growing = partial(
            for_size(grow_branch, work), *given, self.side, grown, *self._scratch(root)
        )
        finished, size = stoppable(growing, worthwhile=work > _LARGE)
        first, fallback = routes.first[: finished + 1], routes.fallback[:finished].copy()
        n_splits, made = first[1:] - first[:-1], first[-1]
        column, cut = routes.column[:made].copy(), routes.cut[:made].copy()
        gap, credit, agreement = figures[:made].T.copy()
        node, sides = np.arange(finished).repeat(n_splits), routes.sides[: routes.slot[made]].copy()
        splits = Splits(node, column, cut, gap, credit, agreement, self.widths[column], sides)
        pending = [_Node._make([*spans[i].tolist(), counts[i]]) for i in range(finished, size)]
        return _Branch(
            spans[:finished].copy(), counts[:finished].copy(), fallback, n_splits, splits, pending
        )

    def _subsets(self) -> int:
        """The work of trying subsets of the factors' levels at the root."""
        classes, levels = len(self.weighting.priors), self.data.levels
        tried = levels if classes == 2 else (1 << np.minimum(levels, EXHAUSTIVE_LEVELS)) // 2
        return classes * int(tried.sum())

    def _room_for(self, root: _Node) -> Grown:
        """Arrays for the splits of one compiled call; for all possible ones, if those are few."""
        classes, each = len(root.counts), 1 + self.limits.surrogates
        sides = min(each * self.widest, int(self.slots[-1]))
        leaves = min(root.stop - root.start, root.counts.sum() / self.limits.leaf_size)
        inner = 1 + int(min(leaves, _ROOM / (classes + each + sides)))
        inner = 1 if self._entries(root) > _LARGE else inner
        nodes, splits = 2 * inner + 1, inner * each
        routes = Routes(
            first=np.zeros(nodes + 1, dtype=np.intp),
            fallback=np.empty(nodes, dtype=np.uint8),
            column=np.empty(splits, dtype=np.intp),
            cut=np.empty(splits),
            slot=np.zeros(splits + 1, dtype=np.intp),
            sides=np.empty(inner * sides, dtype=np.uint8),
        )
        spans = np.empty((nodes, 3), dtype=np.intp)
        return Grown(spans, np.empty((nodes, classes)), routes, np.empty((splits, 3)))

    def _scratch(self, root: _Node) -> tuple[Found, Floats, LevelRoom | None, Ints]:
        """Work space for one node: by column, by class, by level and by entry."""
        columns, classes, widest = len(self.widths), len(root.counts), self.widest
        sides = np.empty(self.slots[-1], dtype=np.uint8)
        found = Found(np.empty(columns), np.empty(columns, dtype=np.intp), sides, self.slots)
        by_level = np.empty((widest + 2, classes + 1)), np.empty((5, widest), dtype=np.intp)
        spare = np.empty(root.stop - root.start, dtype=np.intp)
        return found, np.empty((3, classes)), by_level if self.data.levels.any() else None, spare


def _joined(branches: list[_Branch]) -> _Branch:
    """The branches of a tree as one."""
    *by_node, all_splits, _ = zip(*branches, strict=True)
    spans, counts, fallback, n_splits = map(np.concatenate, by_node)
    splits = Splits._make(map(np.concatenate, zip(*all_splits, strict=True)))
    order = np.lexsort((spans[:, 0], spans[:, 2]))
    splits = splits._replace(node=np.argsort(order).repeat(n_splits))
    sides = splits.sides[np.argsort(splits.node.repeat(splits.width), kind="stable")]
    in_turn = np.argsort(splits.node, kind="stable")
    splits = Splits._make([*(field[in_turn] for field in splits[:-1]), sides])
    return _Branch(spans[order], counts[order], fallback[order], n_splits[order], splits, [])
