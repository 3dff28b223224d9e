"""The records that the rules share with the compiled loops. Importing them loads no compiler."""

from __future__ import annotations

from typing import Annotated, NamedTuple

import numpy as np

from statdisc.base import limits
from statdisc.base.checks import check_cells
from statdisc.base.types import Bytes, Floats, Ints
from statdisc.learn.sample import Sample

#: Where a CART split sends a case.
LEFT, RIGHT, NEITHER = 0, 1, 2


class GrowthLimits(NamedTuple):
    """The settings of `statdisc.tree` that shape its growth."""

    min_split: float
    leaf_size: float
    max_depth: int
    surrogates: int
    least_risk: float  # a node with no more is not split


class Weighting(NamedTuple):
    """How much one case of each class counts, under the priors and costs."""

    priors: Annotated[Floats, "classes"]
    factors: Annotated[Floats, "classes"]  # prior over sample share
    #: Truth by decision: the factor times the cost in excess of the best decision's.
    loss: Annotated[Floats, "classes classes"]
    #: Altered prior over sample share: what a case weighs in the choice of a split.
    split_weights: Annotated[Floats, "classes"]

    @classmethod
    def of(cls, sample: Sample) -> Weighting:
        """The weighting of a sample that has every class."""
        shares, priors = sample.shares, sample.priors
        factors, costs = priors / shares, sample.decision.losses(len(shares))
        loss = factors[:, None] * (costs - costs.min(axis=1, keepdims=True))
        split_weights = factors if sample.costs is None else loss.sum(axis=1)
        mean = split_weights @ shares or 1
        return cls(priors, factors, loss, split_weights / mean)

    def risk(self, counts: Floats) -> Floats:
        """The loss of the best decision, for each row of class counts."""
        return (counts @ self.loss).min(axis=-1)


def posteriors(counts: Floats, factors: Floats, priors: Floats) -> Floats:
    """Rows of class counts as posteriors; the priors where only classes of prior 0 occur."""
    mass = counts * factors
    total = mass.sum(axis=1, keepdims=True)
    return np.divide(mass, total, out=np.full(mass.shape, priors), where=total > 0)


def check_nodes(nodes: int, classes: int) -> None:
    """Refuse a tree whose class counts would not fit in memory."""
    cure = "Raise min_leaf, or merge some classes."
    check_cells("The tree's nodes by classes", nodes * classes, limits.TABLE_CELLS, cure)


class MultiwayTree(NamedTuple):
    """Nodes, the root first."""

    column: Annotated[Ints, "nodes"]
    #: Values up to the cut take the first branch. A factor has NaN, and a branch per level.
    cut: Annotated[Floats, "nodes"]
    child: Annotated[Ints, "nodes"]  # the first of a node's children
    width: Annotated[Ints, "nodes < nodes"]  # their number; 0 for a leaf
    counts: Annotated[Floats, "nodes classes"]

    def compacted(self) -> MultiwayTree:
        """Only the nodes that the root leads to, breadth first."""
        kept, child, width = [0], self.child.tolist(), self.width.tolist()
        for node in kept:
            kept.extend(range(child[node], child[node] + width[node]))
        tree = MultiwayTree._make(field[kept] for field in self)
        return tree._replace(child=1 + np.cumsum(tree.width) - tree.width)


class Routes(NamedTuple):
    """The splits that a node tries in turn: numbers ``first[node]`` up to ``first[node + 1]``.

    A split looks up a side in `sides`, from `slot` on: by the level if `cut` is NaN, else
    by whether the value reaches the cut. `fallback` is the side when no split can tell.
    """

    first: Ints
    fallback: Bytes
    column: Ints
    cut: Floats
    slot: Ints
    sides: Bytes
