"""The fit of `statdisc.c45`."""

from functools import cached_property

import numpy as np

from statdisc.base.types import Floats, Ints
from statdisc.families.trees.c45 import C45Rule
from statdisc.families.trees.records import posteriors
from statdisc.families.trees.result.conditions import Condition, Levels, either_side
from statdisc.families.trees.result.fit import TreeFit
from statdisc.families.trees.result.outline import Children, Outline


class C45Fit(TreeFit[C45Rule]):
    """A C4.5 classification tree, as `c45` returns.

    The nodes are numbered from 1 in depth-first order. A case with a missing value is divided among
    the branches, so counts may be fractions. A factor level that none of a node's cases has gets an
    empty leaf, which predicts as that node does. The tree's own plots are "tree" and "importance".
    """

    _on_gaps = "A path ends where a value is missing, and the case is shared among the branches."
    _importance_note = "The information gained by the variable's splits, in bits times cases."

    @cached_property
    def _outline(self) -> Outline:
        rule, tree, (lowest, highest, _) = self._rule, self._rule.tree, self._origin.statistics

        def branches(node: int) -> Children:
            if not tree.width[node]:
                return []
            column, cut = self._columns[rule.source[tree.column[node]]], lowest[node]
            conditions: list[Condition]
            if np.isnan(cut):
                conditions = [Levels(column, frozenset([code])) for code in range(tree.width[node])]
            else:
                conditions = [*either_side(column, cut, cut, highest[node], closed=True)]
            return list(enumerate(conditions, start=tree.child[node]))

        has_cases = tree.counts.any(axis=1, keepdims=True)
        basis = np.where(has_cases, tree.counts, tree.counts[self._parent])
        proba = posteriors(basis, rule.factors, rule.priors)
        return Outline.of(branches, tree.counts, proba, self._origin.pipeline.decision)

    @property
    def _parent(self) -> Ints:
        width = self._rule.tree.width
        return np.r_[0, np.repeat(np.arange(len(width)), width)]

    def _ends(self, X: Floats) -> Ints:
        tree, ends = self._rule.tree, np.zeros(len(X), dtype=np.intp)
        moving = np.arange(len(X))
        while len(moving := moving[tree.width[ends[moving]] > 0]):
            values = X[moving, self._rule.source[tree.column[ends[moving]]]]
            moving, values = moving[~np.isnan(values)], values[~np.isnan(values)]
            cuts = tree.cut[nodes := ends[moving]]
            ends[moving] = tree.child[nodes] + np.where(np.isnan(cuts), values, values > cuts)
        return ends

    def _credits(self) -> tuple[Ints, Floats]:
        tree = self._rule.tree
        sizes = tree.counts.sum(axis=1, keepdims=True)
        odds = np.divide(sizes, tree.counts, out=np.ones_like(tree.counts), where=tree.counts > 0)
        bits = (tree.counts * np.log2(odds)).sum(axis=1)
        left = np.bincount(self._parent[1:], bits[1:], len(bits))
        inner = np.flatnonzero(tree.width)
        return self._rule.source[tree.column[inner]], np.maximum(bits - left, 0)[inner]

    def _remarks(self) -> list[str]:
        if len(self._outline.node) == 1:
            return ["No split survived. Raise confidence or lower min_leaf for a larger tree."]
        if self._origin.statistics.incomplete:
            return ["A case that lacks a value is shared among the branches."]
        return []
