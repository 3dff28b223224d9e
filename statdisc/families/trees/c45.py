"""C4.5: gain ratio, a branch per level, fractional cases and pessimistic pruning."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np

from statdisc.core import limits
from statdisc.core.calculation import Calculation, Expr
from statdisc.core.checks import check_integer, check_number
from statdisc.core.errors import StatdiscError, quote
from statdisc.core.method import Method, Rule
from statdisc.core.sample import Column, Sample
from statdisc.core.types import Floats, Ints
from statdisc.families.trees.outline import posteriors
from statdisc.families.trees.records import MultiwayTree
from statdisc.families.trees.written import multiway_steps


@dataclass(frozen=True, eq=False)
class C45Rule(Rule):
    """A pruned tree. `source` is the place in the sample of each column that it names."""

    tree: MultiwayTree
    source: Annotated[Ints, "columns < columns"]
    priors: Annotated[Floats, "classes"]
    factors: Annotated[Floats, "classes"]  # prior over sample share

    def proba(self, X: Floats) -> Floats:
        from statdisc.families.trees.multiway import mix_leaves
        from statdisc.families.trees.presort import by_column

        sizes, shares = self.tree.counts.sum(axis=1), np.zeros((len(X), len(self.priors)))
        stack = np.empty(len(sizes), dtype=np.intp), np.empty(len(sizes))
        mix_leaves(by_column(X, self.source), self.tree, sizes, *stack, shares)
        return posteriors(shares, self.factors, self.priors)

    def written_out(self, work: Calculation, columns: Sequence[Expr]) -> list[Expr]:
        return multiway_steps(work, columns, self.tree, self.source, self.factors)

    def verify(self, columns: Sequence[Column]) -> None:
        tree, inner = self.tree, np.flatnonzero(self.tree.width)
        width, levels = tree.width[inner], [len(columns[j].levels or ()) for j in self.source]
        branches = np.where(np.isnan(tree.cut[inner]), np.take(levels, tree.column[inner]), 2)
        sound = (
            len(tree.width) == 1 + width.sum()
            and np.array_equal(tree.child[inner], 1 + np.cumsum(width) - width)
            and (tree.child[inner] > inner).all()
            and (tree.column[inner] >= 0).all()
            and (width == branches).all()
        )
        if not sound:
            raise ValueError("the nodes and splits do not make a tree")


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
        check_integer("min_leaf", self.min_leaf, 1, int(limits.CASES))

    def flexibility(self) -> tuple[float, ...]:
        return (self.confidence, -self.min_leaf)

    def fit(self, sample: Sample) -> C45Rule:
        from statdisc.families.trees.gain_ratio import grow
        from statdisc.families.trees.pessimistic import prune
        from statdisc.families.trees.presort import presort

        data = presort(sample)
        y, weights = np.array(sample.y, dtype=np.intp), np.array(sample.w, dtype=float)
        tree = grow(data, y, weights, len(sample.classes), float(self.min_leaf))
        tree = prune(tree, data.values, y, weights, float(self.confidence))
        return C45Rule(tree, data.source, sample.priors, sample.priors / sample.shares)


class C45Statistics(NamedTuple):
    """How far above each node's cut it may be written, and whether any case lacked a value."""

    highest: Annotated[Floats, "nodes"]
    incomplete: bool


def c45_statistics(method: C45, rule: C45Rule, sample: Sample) -> C45Statistics:
    """A cut may be written as any number up to half way to the next value."""
    tree, highest = rule.tree, rule.tree.cut.copy()
    at_cuts = np.flatnonzero((tree.width > 0) & ~np.isnan(tree.cut))
    for column in np.unique(tree.column[at_cuts]):
        nodes = at_cuts[tree.column[at_cuts] == column]
        values = np.unique(sample.X[:, rule.source[column]])
        above = values[np.searchsorted(values, tree.cut[nodes], side="right")]
        highest[nodes] = tree.cut[nodes] / 2 + above / 2
    return C45Statistics(highest, bool(np.isnan(sample.X).any()))
