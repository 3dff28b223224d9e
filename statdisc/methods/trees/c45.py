"""C4.5: gain ratio, a branch per level, fractional cases and pessimistic pruning."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from statdisc.core.checks import check_integer, check_number
from statdisc.core.errors import StatdiscError, quote
from statdisc.core.method import Method, Rule
from statdisc.core.sample import Sample
from statdisc.core.types import Floats, Ints
from statdisc.methods.trees.outline import posteriors

if TYPE_CHECKING:
    from statdisc.methods.trees.multiway import MultiwayTree


@dataclass(frozen=True, eq=False)
class C45Rule(Rule):
    """A pruned tree. `source` is the place in the sample of each column that it names."""

    tree: MultiwayTree
    source: Ints
    priors: Floats
    factors: Floats  # prior over sample share

    def proba(self, X: Floats) -> Floats:
        from statdisc.methods.trees.multiway import mix_leaves
        from statdisc.methods.trees.presort import by_column

        sizes, shares = self.tree.counts.sum(axis=1), np.zeros((len(X), len(self.priors)))
        stack = np.empty(len(sizes), dtype=np.intp), np.empty(len(sizes))
        mix_leaves(by_column(X, self.source), self.tree, sizes, *stack, shares)
        return posteriors(shares, self.factors, self.priors)


@dataclass(frozen=True)
class C45(Method):
    """The settings of `statdisc.c45`."""

    title = "Classification tree (C4.5)"
    coding = "codes"
    takes_missing = True

    confidence: float = 0.25
    min_leaf: int = 2

    def __post_init__(self) -> None:
        check_number("confidence", self.confidence, 0, 0.5)
        if self.confidence == 0:
            raise StatdiscError(f"confidence must be above 0, not {quote(self.confidence)}.")
        check_integer("min_leaf", self.min_leaf)

    def flexibility(self) -> tuple[float, ...]:
        return (self.confidence, -self.min_leaf)

    def fit(self, sample: Sample) -> C45Rule:
        from statdisc.methods.trees.gain_ratio import grow
        from statdisc.methods.trees.pessimistic import prune
        from statdisc.methods.trees.presort import presort

        data = presort(sample)
        y, weights = np.array(sample.y, dtype=np.intp), np.array(sample.w, dtype=float)
        tree = grow(data, y, weights, len(sample.classes), float(self.min_leaf))
        tree = prune(tree, data.values, y, weights, float(self.confidence))
        return C45Rule(tree, data.source, sample.priors, sample.priors / sample.shares)
