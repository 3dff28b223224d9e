"""The records that the rules share with the compiled loops. Importing them loads no compiler."""

from __future__ import annotations

from typing import Annotated, NamedTuple

from statdisc.core.sample import Sample
from statdisc.core.types import Bytes, Floats, Ints


class GrowthLimits(NamedTuple):
    """The settings of `statdisc.tree` that shape its growth."""

    min_split: int
    leaf_size: int
    max_depth: int
    criterion: str
    surrogates: int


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
        """The weighting of a sample in which every class has a case."""
        factors = sample.priors / sample.shares
        costs = sample.decision.losses(len(factors))
        loss = factors[:, None] * (costs - costs.min(axis=1, keepdims=True))
        split_weights = factors if sample.costs is None else loss.sum(axis=1)
        mean = split_weights @ sample.shares or 1
        return cls(sample.priors, factors, loss, split_weights / mean)

    def risk(self, counts: Floats) -> Floats:
        """The loss of the best decision, for each row of class counts."""
        return (counts @ self.loss).min(axis=-1)


class MultiwayTree(NamedTuple):
    """Nodes, the root first."""

    column: Annotated[Ints, "nodes"]
    #: Values up to the cut take the first branch. A factor has NaN, and a branch per level.
    cut: Annotated[Floats, "nodes"]
    child: Annotated[Ints, "nodes"]  # the first of a node's children
    width: Annotated[Ints, "nodes < nodes"]  # their number; 0 for a leaf
    counts: Annotated[Floats, "nodes classes"]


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
