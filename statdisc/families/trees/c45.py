"""C4.5: gain ratio, a branch per level, fractional cases and pessimistic pruning."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, Annotated, NamedTuple

import numpy as np

from statdisc.base import limits
from statdisc.base.checks import check_integer, check_number
from statdisc.base.errors import StatdiscError, quote
from statdisc.base.types import Floats, Ints
from statdisc.families.trees.equations import c45_equations
from statdisc.families.trees.records import MultiwayTree, posteriors
from statdisc.learn.calculation import Calculation, Expr
from statdisc.learn.method import Method, Rule, Shortcut
from statdisc.learn.sample import Column, Sample

if TYPE_CHECKING:
    from statdisc.families.trees.gain_ratio import Unpruned
    from statdisc.families.trees.presort import Presorted


@dataclass(frozen=True, eq=False)
class C45Rule(Rule):
    """A pruned tree. `source` has the place in the sample of each of its column numbers."""

    tree: MultiwayTree
    source: Annotated[Ints, "columns < columns"]
    priors: Annotated[Floats, "classes"]
    factors: Annotated[Floats, "classes"]  # prior over sample share

    def proba(self, X: Floats) -> Floats:
        from statdisc.base.compiled import for_size
        from statdisc.families.trees.multiway import mix_leaves
        from statdisc.families.trees.presort import by_column

        sizes, shares = self.tree.counts.sum(axis=1), np.zeros((len(X), len(self.priors)))
        stack = np.empty(len(sizes), dtype=np.intp), np.empty(len(sizes))
        for_size(mix_leaves, len(X))(by_column(X, self.source), self.tree, sizes, *stack, shares)
        return posteriors(shares, self.factors, self.priors)

    def written_out(self, work: Calculation, columns: Sequence[Expr]) -> list[Expr]:
        return c45_equations(work, columns, self.tree, self.source, self.factors)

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
    has_leaves = True
    coding = "codes"
    takes_missing = True
    threaded_from = 5_000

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
        from statdisc.families.trees.presort import presort

        rule = self._rule(presort(sample), sample.y, replace(sample, places=None), None)
        return replace(rule, tree=rule.tree.compacted())

    def shortcut(self, sample: Sample) -> Shortcut:
        """If a split loses few rows, only the branches that held them are grown again."""
        from statdisc.families.trees.gain_ratio import grow
        from statdisc.families.trees.presort import presort, presorted_refits

        @cache
        def whole() -> Unpruned:
            cases = _cases(sample.y, np.arange(sample.n_rows), sample.w)
            return grow(presort(sample), *cases, len(sample.classes), float(self.min_leaf), None)

        def learn(data: Presorted, train: Sample) -> C45Rule:
            plain = train.balancing_weights is None
            same_weights = plain and np.array_equal(train.w, sample.w[train.rows])
            is_close = same_weights and train.n_rows > 0.97 * sample.n_rows
            return self._rule(data, sample.y, train, whole() if is_close else None)

        return presorted_refits(sample, learn)

    def _rule(self, data: Presorted, y: Ints, train: Sample, whole: Unpruned | None) -> C45Rule:
        """The rule of the `train` rows, which `data` has sorted. `y` has the class of every case.

        It is grown with the `Sample.balancing_weights`, but its nodes count plain cases.
        """
        from statdisc.families.trees.gain_ratio import grow
        from statdisc.families.trees.pessimistic import prune

        balancing, classes = train.balancing_weights, len(train.classes)
        cases = _cases(
            y, train.rows, train.w if balancing is None else train.w * balancing[train.y]
        )
        tree = grow(data, *cases, classes, float(self.min_leaf), whole).collapsed(classes)
        prune(tree, data.values, *cases, float(self.confidence))
        if balancing is not None:
            tree = tree.compacted()
            tree = tree._replace(counts=tree.counts / balancing)
        return C45Rule(tree, data.source, train.priors, train.priors / train.shares)


def _cases(y: Ints, rows: Ints, weights: Floats) -> tuple[Ints, Ints, Floats]:
    """All cases' classes, and some rows with their weights, in the types that the kernels take."""
    return np.array(y, dtype=np.intp), np.array(rows, dtype=np.intp), np.array(weights, dtype=float)


class C45Statistics(NamedTuple):
    """The range in which each node's cut may be written, and whether any case lacked a value."""

    lowest: Annotated[Floats, "nodes"]
    highest: Annotated[Floats, "nodes"]
    incomplete: bool


def c45_statistics(method: C45, rule: C45Rule, sample: Sample) -> C45Statistics:
    """A cut may be written as the value below it, or any number up to half way to the next."""
    tree, lowest, highest = rule.tree, rule.tree.cut.copy(), rule.tree.cut.copy()
    at_cuts = np.flatnonzero((tree.width > 0) & ~np.isnan(tree.cut))
    for column in np.unique(tree.column[at_cuts]):
        nodes = at_cuts[tree.column[at_cuts] == column]
        values = np.unique(sample.X[:, rule.source[column]])
        above = np.searchsorted(values, tree.cut[nodes], side="right")
        lowest[nodes], highest[nodes] = values[above - 1], values[above - 1] / 2 + values[above] / 2
    return C45Statistics(lowest, highest, bool(np.isnan(sample.X).any()))
