"""A grown CART tree, and its sequence of subtrees."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, NamedTuple

import numpy as np

from statdisc.base.types import Bools, Bytes, Floats, Ints
from statdisc.families.trees.records import Routes

#: Complexities, which are shares of the root's risk, are equal within this.
ROUNDING = 1e-12


class Splits(NamedTuple):
    """Splits in the order of their nodes: a node's own, then its surrogates, best first."""

    node: Annotated[Ints, "splits < nodes"]
    column: Annotated[Ints, "splits < columns"]
    cut: Annotated[Floats, "splits"]  # NaN for a factor
    gap: Annotated[Floats, "splits"]  # between the values on either side of the cut
    #: The improvement; for a surrogate, times its adjusted agreement.
    credit: Annotated[Floats, "splits"]
    #: The share of the cases that it sends the way of the node's own split.
    agreement: Annotated[Floats, "splits"]
    width: Annotated[Ints, "splits"]  # how many sides each split has
    sides: Annotated[Bytes, "sides < 3"]  # those of all splits, end to end

    def routes(self, fallback: Bytes) -> Routes:
        """The splits as the kernels take them. `fallback` has a side for every node."""
        first = np.searchsorted(self.node, np.arange(len(fallback) + 1))
        slot = np.cumsum(self.width) - self.width
        return Routes(first, fallback, self.column, self.cut, slot, self.sides)


@dataclass(frozen=True, eq=False)
class BinaryTree:
    """Nodes, the root first and each after its parent."""

    counts: Annotated[Floats, "nodes classes"]
    risk: Annotated[Floats, "nodes"]  # the loss, were the node a leaf
    #: The left child, which the right one follows; 0 for a leaf.
    child: Annotated[Ints, "nodes < nodes"]
    fallback: Annotated[Bytes, "nodes < 3"]  # the side of the majority
    splits: Splits
    #: For each column number in `splits`, that column's place in the sample.
    source: Annotated[Ints, "columns < columns"]

    def verify(self, levels: list[int]) -> None:
        """Raise ValueError unless it is a tree whose splits fit columns with these `levels`."""
        splits, inner = self.splits, np.flatnonzero(self.child)
        own = np.array(levels)[splits.column]
        sound = (
            len(self.child) == 1 + 2 * len(inner)
            and np.array_equal(self.child[inner], np.arange(1, len(self.child), 2))
            and (self.child[inner] > inner).all()
            and (np.diff(splits.node) >= 0).all()
            and np.array_equal(np.unique(splits.node), inner)
            and np.array_equal(splits.width, np.where(np.isnan(splits.cut), own, 2))
            and splits.width.all()
            and splits.width.sum() == len(splits.sides)
        )
        if not sound:
            raise ValueError("the nodes and splits do not make a tree")

    @cached_property
    def routes(self) -> Routes:
        """How cases find their way down."""
        return self.splits.routes(self.fallback)

    @cached_property
    def parent(self) -> Ints:
        """Each node's parent; the root is its own."""
        return np.r_[0, np.repeat(np.flatnonzero(self.child), 2)]

    @cached_property
    def complexity(self) -> Floats:
        """The cp from which each node is no longer split.

        It is the risk saved per split by the node's branch, as a share of the root's risk,
        once a child that saves less per split has been cut back, the weaker child first.
        """
        from statdisc.base.compiled import for_size
        from statdisc.families.trees.walks import weakest_links

        rate, saved, splits = np.zeros((3, len(self.child)))
        if self.child[0]:
            risk = self.risk / self.risk[0]
            for_size(weakest_links, len(risk))(risk, self.child, ROUNDING, rate, saved, splits)
        return rate

    def is_split(self, cp: float) -> Bools:
        """Which nodes are split in the subtree for `cp`."""
        return self.complexity > cp + ROUNDING

    def ends(self, X: Floats, cp: float) -> Ints:
        """The node at which each row ends in the subtree for `cp`."""
        from statdisc.base.compiled import for_size
        from statdisc.families.trees.presort import by_column
        from statdisc.families.trees.walks import descend

        ends, child = np.zeros(len(X), dtype=np.intp), self.child * self.is_split(cp)
        for_size(descend, len(X))(by_column(X, self.source), self.routes, child, ends)
        return ends

    def climb(self, ends: Ints, cp: float) -> Ints:
        """Where rows end in the subtree for `cp`, given where they end in a larger one."""
        split = self.is_split(cp)
        lifted = np.where(split[self.parent], np.arange(len(split)), self.parent)
        while ((higher := lifted[lifted]) != lifted).any():
            lifted = higher
        return lifted[ends]

    def sequence(self, cp: float) -> tuple[Floats, Ints, Floats]:
        """Each subtree's least cp, splits and relative risk, from the root to that of `cp`."""
        inner = np.flatnonzero(self.is_split(cp))
        inner = inner[np.argsort(-self.complexity[inner])]
        left = self.child[inner]
        saved = (self.risk[inner] - self.risk[left] - self.risk[left + 1]) / self.risk[0]
        steps = np.r_[self.complexity[inner], cp]
        splits = np.flatnonzero(np.r_[True, np.diff(steps) < -ROUNDING])
        return steps[splits], splits, np.maximum(1 - np.r_[0, np.cumsum(saved)][splits], 0)
