"""CART: binary splits, surrogates for missing values, and cost-complexity pruning."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import TYPE_CHECKING, Annotated, NamedTuple, Self

import numpy as np

from statdisc.base import limits
from statdisc.base.checks import check_choice, check_integer, check_number
from statdisc.base.errors import StatdiscError
from statdisc.base.threads import map_threads
from statdisc.base.types import Floats, Ints
from statdisc.families.trees.binary import BinaryTree
from statdisc.families.trees.equations import cart_equations
from statdisc.families.trees.records import GrowthLimits, Weighting, posteriors
from statdisc.learn.calculation import Calculation, Expr
from statdisc.learn.decision import Scores
from statdisc.learn.inner_folds import InnerFolds
from statdisc.learn.method import Method, Rule, Shortcut
from statdisc.learn.sample import Column, Sample

if TYPE_CHECKING:
    from statdisc.families.trees.presort import Presorted

MAX_DEPTH = 60  # the children of node k are numbered 2k and 2k + 1, in 64 bits


class CpTable(NamedTuple):
    """The subtrees from the root on, with risks as shares of the root's."""

    cp: Annotated[Floats, "subtrees"]
    nsplit: Annotated[Ints, "subtrees"]
    rel_error: Annotated[Floats, "subtrees"]
    xerror: Annotated[Floats, "subtrees"]
    xstd: Annotated[Floats, "subtrees"]

    def choose(self, rule: str) -> int:
        """The smallest subtree at the least `xerror`, or for "1se" within one `xstd` of it."""
        best = int(np.argmax(self.xerror <= self.xerror.min() + 1e-10))
        margin = self.xstd[best] if rule == "1se" else 0
        return int(np.argmax(self.xerror <= self.xerror[best] + margin + 1e-10))


@dataclass(frozen=True, eq=False)
class CartRule(Rule):
    """The subtree of `tree` for `cp`. `table` is there if the fit has cross-validated it."""

    tree: BinaryTree
    weighting: Weighting
    cp: float
    table: CpTable | None = None

    @cached_property
    def node_proba(self) -> Floats:
        """The posteriors in every node."""
        return posteriors(self.tree.counts, self.weighting.factors, self.weighting.priors)

    def proba(self, X: Floats) -> Floats:
        return self.node_proba[self.tree.ends(X, self.cp)]

    def written_out(self, work: Calculation, columns: Sequence[Expr]) -> list[Expr]:
        return cart_equations(
            work, columns, self.tree, self.tree.is_split(self.cp), self.node_proba
        )

    def verify(self, columns: Sequence[Column]) -> None:
        self.tree.verify([len(columns[j].levels or ()) for j in self.tree.source])


@dataclass(frozen=True)
class CART(Method):
    """The settings of `statdisc.tree`."""

    title = "Classification tree (CART)"
    has_leaves = True
    coding = "codes"
    takes_missing = True
    threaded_from = 5_000

    cp: float = 0.01
    min_split: int = 20
    min_leaf: int | None = None
    max_depth: int = 30
    criterion: str = "gini"
    surrogates: int = 5
    prune: str | None = None
    folds: int = 10
    seed: int = 0

    def __post_init__(self) -> None:
        check_number("cp", self.cp)
        check_integer("min_split", self.min_split)
        if self.min_leaf is not None:
            check_integer("min_leaf", self.min_leaf)
        check_integer("max_depth", self.max_depth, 0, MAX_DEPTH)
        check_choice("criterion", self.criterion, ("gini", "entropy"))
        check_integer("surrogates", self.surrogates, 0)
        check_choice("prune", self.prune, (None, "min", "1se"))
        check_integer("folds", self.folds, 2, limits.SPLITS)
        check_integer("seed", self.seed, 0)

    @property
    def leaf_size(self) -> int:
        """The fewest cases on each side of a split."""
        return max(1, round(self.min_split / 3)) if self.min_leaf is None else self.min_leaf

    def flexibility(self) -> tuple[float, ...]:
        pruning = ("1se", "min", None).index(self.prune)
        return (-self.cp, self.max_depth, -self.min_split, -self.leaf_size, pruning)

    def fit(self, sample: Sample) -> CartRule:
        from statdisc.families.trees.presort import presort

        rule = self._unpruned(presort(used := _without_blank_rows(sample)), used)
        if self.prune:
            table = self.cp_table(rule, sample)
            return replace(rule, cp=float(table.cp[table.choose(self.prune)]), table=table)
        if sample.relearn and not sample.resampled and sample.n_groups != 1:
            # The sample that `cart_statistics` gets later has lost the means to learn a step again.
            return replace(rule, table=self.cp_table(rule, sample))
        return rule

    def shortcut(self, sample: Sample) -> Shortcut | None:
        from statdisc.families.trees.presort import presorted_refits

        if self.prune or len(_blank_rows(sample)):
            return None
        return presorted_refits(sample, self._unpruned)

    @classmethod
    def path(cls, methods: Sequence[Self], sample: Sample, X: Floats) -> list[Scores] | None:
        """Settings that differ only in `cp` share the tree of the smallest."""
        if any(method.prune for method in methods):
            return None
        least = min(method.cp for method in methods)
        grown = cache(lambda method: method.fit(replace(sample, relearn=None)))
        return [replace(grown(replace(m, cp=least)), cp=m.cp).score(X) for m in methods]

    def cp_table(self, rule: CartRule, sample: Sample, fold: Ints | None = None) -> CpTable:
        """Cross-validate the subtrees of `rule`, on the given fold of each row or seeded ones.

        As in rpart, a subtree is represented by the geometric mean of its range of cp, and a
        fold's tree pays the same penalty per split and case as the whole tree.
        """
        from statdisc.families.trees.presort import presort

        sample = _without_blank_rows(sample)
        cp, nsplit, rel_error = rule.tree.sequence(rule.cp)
        root_risk, total = rule.tree.risk[0], sample.counts.sum()
        if root_risk == 0:
            return CpTable(cp, nsplit, rel_error, np.ones(1), np.zeros(1))
        typical = np.r_[10 * cp[0], np.sqrt(cp[1:] * cp[:-1])]
        if sample.groups is not None and not sample.groups.any():
            raise StatdiscError("Cross-validating a tree needs at least two groups.")
        if fold is None:
            folds = InnerFolds.at_random(sample, self.folds, self.seed)
        else:
            folds = InnerFolds.given(sample, fold)
        groups = folds.sample.groups

        def held_out_losses(number: int) -> Floats:
            train, X, y, w = folds.fold(number)
            if not X.size:  # no column was selected, and a constant leaves the root unsplit
                train = replace(train, X=np.zeros((train.n_rows, 1)), columns=sample.columns[:1])
                X = np.zeros((len(y), 1))
            counts = (train := _without_blank_rows(train)).counts
            scale = root_risk * counts.sum() / total
            tree = self._grow(presort(train), counts, rule.weighting, rule.cp * scale)
            decision = sample.decision(Scores(replace(rule, tree=tree).node_proba))
            scale /= tree.risk[0] or 1
            ends, sums = tree.ends(X, rule.cp * scale), np.zeros((4, len(cp)))
            for i in reversed(range(len(cp))):
                ends = tree.climb(ends, typical[i] * scale)
                loss = rule.weighting.loss[y, decision[ends]] / root_risk
                sums[:2, i] = (w * loss).sum(), (w * loss**2).sum()
                if groups is not None:
                    own = groups[folds.tested[number][0]]
                    totals = np.bincount(own, w * loss)
                    sums[2:, i] = totals @ totals, totals @ np.bincount(own, w)
            return sums

        threads = folds.sample.X.size > 50_000
        by_fold = map_threads(held_out_losses, range(len(folds)), worthwhile=threads)
        xerror, squares, group_squares, products = np.sum(by_fold, axis=0)
        mean = xerror / total
        variance = squares - mean * xerror
        if groups is not None:  # the same sum of squares, over the groups' totals
            group_cases = np.bincount(groups, folds.sample.w)
            between = group_squares - 2 * mean * products + mean**2 * (group_cases @ group_cases)
            variance = np.maximum(variance, between * len(group_cases) / (len(group_cases) - 1))
        return CpTable(cp, nsplit, rel_error, xerror, np.sqrt(np.maximum(variance, 0)))

    def _unpruned(self, data: Presorted, sample: Sample) -> CartRule:
        weighting = Weighting.of(sample)
        least_risk = self.cp * float(weighting.risk(sample.counts))
        return CartRule(self._grow(data, sample.counts, weighting, least_risk), weighting, self.cp)

    def _grow(
        self, data: Presorted, counts: Floats, weighting: Weighting, least_risk: float
    ) -> BinaryTree:
        """The tree in which no node with at most `least_risk` is split."""
        from statdisc.families.trees.growth import Grower

        sizes = float(self.min_split), float(self.leaf_size)
        surrogates = int(min(self.surrogates, len(data.source)))
        shape = GrowthLimits(*sizes, int(self.max_depth), surrogates, float(least_risk))
        return Grower(data, shape, weighting, self.criterion).grow(counts)


def cart_statistics(method: CART, rule: CartRule, sample: Sample) -> CpTable:
    """The cross-validated table of subtrees."""
    return rule.table or method.cp_table(rule, sample)


def _blank_rows(sample: Sample) -> Ints:
    suspects = np.flatnonzero(np.isnan(sample.X[:, 0]))
    return suspects[np.isnan(sample.X[suspects]).all(axis=1)]


def _without_blank_rows(sample: Sample) -> Sample:
    """The rows that have any value, as rpart takes them; all rows if a class has no other."""
    blank = _blank_rows(sample)
    if not len(blank):
        return sample
    rest = sample.take(np.delete(np.arange(len(sample.y)), blank))
    return rest if rest.counts.all() else sample
