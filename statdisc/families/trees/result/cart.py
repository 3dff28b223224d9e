"""The fit of `statdisc.tree`."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from statdisc.base.checks import check_choice, check_number
from statdisc.base.errors import count
from statdisc.base.types import Bools, Floats, Ints
from statdisc.families.trees.cart import CART, CartRule, CpTable
from statdisc.families.trees.result.conditions import Condition, Levels, either_side
from statdisc.families.trees.result.fit import TreeFit
from statdisc.families.trees.result.outline import Children, Outline
from statdisc.families.trees.result.plots import plot_cp
from statdisc.plots.style import Axes
from statdisc.report.content import Facts, Section, Table


class CartFit(TreeFit[CartRule]):
    """A CART classification tree, as `tree` returns.

    As in rpart, the children of node k are 2k and 2k + 1, and child 2k is the one whose cases tend
    to lie in the earlier classes. The tree's own plots are "tree", "cp" and "importance".
    """

    _method: CART
    _on_gaps = "Where a value is missing, a surrogate split or the majority chose the branch."
    _importance_note = "Summed over the variable's splits, with credit for being a surrogate."

    @property
    def cp_table(self) -> pd.DataFrame:
        r"""The nested subtrees, from the root to the whole tree, as in rpart's ``printcp``.

        The subtree for ``cp`` minimises :math:`R(T) + cp \, |T| \, R(root)`, where R is the risk in
        the learning sample and :math:`|T|` the number of leaves. It has ``nsplit`` splits.
        ``rel_error`` is its risk and ``xerror`` its cross-validated risk, both as shares of the
        root's risk, and ``xstd`` is the standard error of ``xerror``.

        The lowest ``xerror`` is optimistic for the subtree that it selects. For an honest estimate,
        fit with ``prune=`` and call `Fit.error`, which repeats the choice in every refit.

        Examples
        --------
        >>> import statdisc as sd
        >>> fit = sd.tree("species ~ .", sd.datasets.load("iris"))
        >>> fit.cp_table[["cp", "nsplit", "rel_error"]]
             cp  nsplit  rel_error
        0  0.50       0       1.00
        1  0.44       1       0.50
        2  0.01       2       0.06
        """
        return pd.DataFrame(self._table._asdict())

    def prune(self, cp: float | str) -> CartFit:
        """Prune the tree, and return the subtree as a new fit.

        Parameters
        ----------
        cp : float, "min" or "1se"
            The complexity parameter, or a choice by cross-validation as for ``prune`` in `tree`. It
            applies to the tree as it was grown, and so replaces any earlier pruning by
            cross-validation. A value below the fit's own ``cp`` gives that whole tree.

        Examples
        --------
        >>> import statdisc as sd
        >>> fit = sd.tree("species ~ .", sd.datasets.load("iris"))
        >>> fit.prune(0.45).nodes["split"].tolist()
        ['root', 'petal_length < 2.45', 'petal_length >= 2.45']
        """
        if isinstance(cp, str):
            check_choice("cp, if it is no number,", cp, ("min", "1se"))
            return self.update(prune=cp)
        check_number("cp", cp)
        return self.update(cp=max(cp, self._method.cp), prune=None)

    @property
    def splits(self) -> pd.DataFrame:
        """A table of the split of each node and its surrogates.

        A node's own split has ``rank`` 0, and the surrogates follow in the order in which they are
        tried. ``left`` is the condition on the ``variable`` that sends a case to the first child.
        ``agreement`` is the share of cases sent the same way as by the node's own split.
        ``improvement`` is the fall in impurity times the number of cases. For a surrogate, it is
        the improvement of the node's own split times the adjusted agreement, which is the
        surrogate's gain over sending every case with the majority.

        Examples
        --------
        >>> import statdisc as sd
        >>> fit = sd.tree("species ~ .", sd.datasets.load("iris"), surrogates=1)
        >>> fit.splits.loc[3, ["left", "agreement"]]
                             left  agreement
        rank
        0      petal_width < 1.75       1.00
        1     petal_length < 4.75       0.91
        """
        tree, outline = self._rule.tree, self._outline
        inner = np.flatnonzero(~outline.is_leaf)
        first, last = (tree.routes.first[outline.node[inner] + k] for k in (0, 1))
        sizes = last - first
        start = np.repeat(first, sizes)
        rank = np.arange(len(start)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        chosen = start + rank
        sides = self._swapped[tree.splits.node[chosen]].astype(int)
        columns = {
            "variable": np.array(self._column_names)[tree.source[tree.splits.column[chosen]]],
            "left": [self._sides(s)[side].text() for s, side in zip(chosen, sides, strict=True)],
            "agreement": tree.splits.agreement[chosen],
            "improvement": tree.splits.credit[chosen],
        }
        index = [np.repeat(self._numbers[inner], sizes), rank]
        return pd.DataFrame(columns, pd.MultiIndex.from_arrays(index, names=["node", "rank"]))

    @property
    def _table(self) -> CpTable:
        return self._origin.statistics

    @cached_property
    def _swapped(self) -> Bools:
        """The nodes whose right child is shown first."""
        tree = self._rule.tree
        mass = tree.counts * self._rule.weighting.split_weights
        mean = mass @ np.arange(mass.shape[1]) / np.maximum(mass.sum(axis=1), 1e-300)
        return mean[tree.child] >= mean[np.minimum(tree.child + 1, len(mean) - 1)]

    def _sides(self, split: int) -> tuple[Condition, Condition]:
        """What a split sends to the left and to the right."""
        from statdisc.families.trees.cuts import clearance

        tree = self._rule.tree
        column = self._columns[tree.source[tree.splits.column[split]]]
        sides = tree.splits.sides[tree.routes.slot[split] :][: tree.splits.width[split]]
        cut, gap = tree.splits.cut[split], tree.splits.gap[split]
        if np.isnan(cut):
            left, right = (frozenset(np.flatnonzero(sides == side).tolist()) for side in (0, 1))
            return Levels(column, left), Levels(column, right)
        cut += clearance(cut - gap, cut + gap)
        below, above = either_side(column, cut, cut - gap / 50, cut + gap / 50, closed=False)
        return (above, below) if sides[0] else (below, above)

    @cached_property
    def _outline(self) -> Outline:
        rule, tree = self._rule, self._rule.tree
        is_split = tree.is_split(rule.cp)

        def branches(node: int) -> Children:
            if not is_split[node]:
                return []
            both = list(enumerate(self._sides(tree.routes.first[node]), start=tree.child[node]))
            return both[::-1] if self._swapped[node] else both

        return Outline.of(branches, tree.counts, rule.node_proba, self._origin.pipeline.decision)

    @cached_property
    def _numbers(self) -> Ints:
        numbers = np.ones(len(self._outline.node), dtype=np.intp)
        for i, children in enumerate(self._outline.children):
            numbers[children] = 2 * numbers[i] + np.arange(len(children))
        return numbers

    def _ends(self, X: Floats) -> Ints:
        return self._rule.tree.ends(X, self._rule.cp)

    def _credits(self) -> tuple[Ints, Floats]:
        tree = self._rule.tree
        kept = tree.is_split(self._rule.cp)[tree.splits.node]
        return tree.source[tree.splits.column[kept]], tree.splits.credit[kept]

    @property
    def _row(self) -> int:
        """This tree's row of the cp table."""
        return int(np.searchsorted(self._table.nsplit, self._outline.leaves[0] - 1))

    def _facts(self) -> Facts:
        chosen = [("Chosen cp", f"{self._rule.cp:.4g}")] if self._method.prune else []
        return [*super()._facts(), *chosen]

    def _sections(self) -> list[Section]:
        nodes, *importance = super()._sections()
        table = self._table
        least, simplest = (table.nsplit[table.choose(rule)] for rule in ("min", "1se"))
        root = self._rule.tree.risk[0] / self._outline.sizes[0]
        note = (
            f"Risks are shares of the root's, {root:.4g} per case. "
            f"xerror is from {self._method.folds}-fold cross-validation; it is least at "
            f"{count(least, 'split')} (prune='min'), and within one xstd of that from "
            f"{count(simplest, 'split')} (prune='1se')."
        )
        formats = {"rel_error": ".4f", "xerror": ".4f", "xstd": ".4f", "cp": ".6f"}
        return [nodes, Table("Cost complexity", self.cp_table, formats, note, False), *importance]

    def _remarks(self) -> list[str]:
        outline, remarks = self._outline, []
        if len(outline.node) == 1:
            remarks.append("No split is worth its price. Lower cp or min_split for a larger tree.")
        blank = round(self._counts.sum() - outline.sizes[0], 6)
        if blank > 0:
            remarks.append(f"Grown without {count(blank, 'case')} in which every term is missing.")
        stuck = round(outline.sizes[0] - outline.sizes[outline.is_leaf].sum(), 6)
        if stuck > 0:
            remarks.append(
                f"The leaves and rel_error leave out {count(stuck, 'case')} that lacked a value "
                "and that no surrogate sent on."
            )
        return remarks

    def _plots(self) -> dict[str, Callable[..., Any]]:
        return {**super()._plots(), "cp": self._plot_cp}

    def _plot_cp(self, ax: Axes | None) -> Axes:
        return plot_cp(self.cp_table, self._row, ax)
