"""What the fits of CART and C4.5 share: nodes, rules, importance and the diagram."""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from statdisc.base import limits
from statdisc.base.checks import check_cells, check_integer
from statdisc.base.errors import count
from statdisc.base.types import Data, Floats, Ints
from statdisc.families.trees.result.listing import Rules, list_nodes
from statdisc.families.trees.result.outline import Outline
from statdisc.families.trees.result.plots import plot_importance, plot_tree
from statdisc.fits.fit import Fit
from statdisc.learn.method import Rule
from statdisc.learn.sample import Column
from statdisc.plots.style import Axes
from statdisc.report.content import Facts, Section, Table
from statdisc.report.frame import ReportFrame
from statdisc.report.names import Names
from statdisc.results.about import about, reported

TreeRule = TypeVar("TreeRule", bound=Rule)
#: The leaves that a printed fit has room for.
_SHOWN_TIPS = 15


class TreeFit(Fit[TreeRule]):
    """A classification tree. Its plots are "tree" and "importance"."""

    #: What the summary says that importance is.
    _importance_note: str
    #: What a path says of a case that lacks a value.
    _on_gaps: str

    @property
    @abstractmethod
    def _outline(self) -> Outline:
        """The tree as it is shown."""

    @abstractmethod
    def _credits(self) -> tuple[Ints, Floats]:
        """For every split, its column in the sample and what it adds to that one's importance."""

    @abstractmethod
    def _ends(self, X: Floats) -> Ints:
        """The last node of the tree's own arrays that each row reaches whole."""

    @cached_property
    def _numbers(self) -> Ints:
        """The number by which each node of the outline is known."""
        return np.arange(1, len(self._outline.node) + 1)

    @property
    def nodes(self) -> pd.DataFrame:
        """A table with a row for each node, in depth-first order.

        ``split`` is the condition that leads to the node from its ``parent``. ``n`` counts the
        node's cases, and ``errors`` counts the cases that its ``prediction`` gets wrong. The other
        columns are ``is_leaf``, ``depth``, and the posterior ``P(label)`` of each class.

        Examples
        --------
        >>> import statdisc as sd
        >>> fit = sd.tree("species ~ .", sd.datasets.load("iris"))
        >>> fit.nodes[["split", "n", "errors", "prediction", "is_leaf"]]
                             split    n  errors  prediction  is_leaf
        node
        1                     root  150     100      setosa    False
        2      petal_length < 2.45   50       0      setosa     True
        3     petal_length >= 2.45  100      50  versicolor    False
        6       petal_width < 1.75   54       5  versicolor     True
        7      petal_width >= 1.75   46       1   virginica     True
        """
        outline = self._outline
        whole = not (outline.counts % 1).any() and outline.sizes[0] < 2**53
        kind = np.int64 if whole else float
        columns = {
            "split": ["root" if c is None else c.text() for c in outline.conditions],
            "n": outline.sizes.astype(kind),
            "errors": outline.errors.astype(kind),
            "prediction": self._labels[outline.decision],
            "is_leaf": outline.is_leaf,
            "depth": outline.depth,
            "parent": np.r_[0, self._numbers[outline.parent[1:]]],
            **{f"P({label})": outline.proba[:, r] for r, label in enumerate(self._labels)},
        }
        return pd.DataFrame(columns, index=pd.Index(self._numbers, name="node"))

    def rules(self) -> Rules:
        """The tree as `Rules`, with one if-then rule for each leaf.

        Examples
        --------
        >>> import statdisc as sd
        >>> fit = sd.tree("species ~ .", sd.datasets.load("iris"))
        >>> fit.rules().table.loc[6, "rule"]
        'petal_length >= 2.45 and petal_width < 1.75'
        """
        return Rules(self._outline, self.nodes, about(self._origin))

    @property
    def importance(self) -> pd.Series:
        """The importance of each variable to the tree, largest first.

        For `tree` it is rpart's measure. That adds up the improvements of the variable's own splits
        and, where the variable is a surrogate, the split's improvement times the adjusted
        agreement. For `c45` it is the information gained by the variable's splits, in bits times
        cases. Both measures favour variables that offer many possible splits.

        Examples
        --------
        >>> import statdisc as sd
        >>> sd.tree("species ~ .", sd.datasets.load("iris")).importance.round(1).to_dict()
        {'petal_width': 89.0, 'petal_length': 81.3, 'sepal_length': 54.1, 'sepal_width': 36.0}
        """
        names = self._column_names.rename("variable")
        sums = np.bincount(*self._credits(), minlength=len(names)).astype(float)
        importance = pd.Series(sums, names, name="importance")
        return importance.sort_index().sort_values(ascending=False, kind="stable")

    def _explained(self, new: Data | None) -> ReportFrame:
        rows, outline = self._origin.encode(new), self._outline
        depth = int(outline.depth.max())
        check_cells("The paths", 6 * len(rows.X) * depth, limits.TABLE_CELLS, "Pass fewer rows.")
        place = {node: i for i, node in enumerate(outline.node.tolist())}
        paths = [outline.path(place[node]) for node in self._ends(rows.X).tolist()]
        cases = np.repeat(np.arange(len(paths)), [len(path) for path in paths])
        steps = np.array([i for path in paths for i in path], dtype=np.intp)
        table = self.nodes.iloc[steps][["split", "n", "prediction"]].reset_index()
        columns = {column: j for j, column in enumerate(self._columns)}
        values = [
            _value(c.column, rows.X[case, columns[c.column]])
            if (c := outline.conditions[i])
            else ""
            for case, i in zip(cases, steps, strict=True)
        ]
        table.insert(2, "value", pd.array(values, dtype=object))
        table["probability"] = outline.proba[steps, outline.decision[steps]]
        table = table.set_axis(rows.index[rows.scorable][cases])
        note = "Each case's way from the root. " + self._on_gaps * bool(np.isnan(rows.X).any())
        formats = {"value": ".6g", "n": ",.10g", "probability": ".4f"}
        labelled = partial(_with_labels, outline)
        shown = Table("Paths", table, formats, note.strip(), by_case=True, with_labels=labelled)
        return reported(self._origin, shown)

    def _shown(self) -> list[Section]:
        given = self._outline, self._numbers, self._labels, self._remarks()
        return [list_nodes(*given, _SHOWN_TIPS)]

    def _facts(self) -> Facts:
        outline = self._outline
        return [("Leaves", f"{outline.leaves[0]:,}"), ("Depth", str(outline.depth.max()))]

    def _sections(self) -> list[Section]:
        nodes = list_nodes(self._outline, self._numbers, self._labels, self._remarks())
        importance = self.importance
        used = importance[importance > 0].to_frame()
        if used.empty:
            return [nodes]
        used["percent"] = 100 * used["importance"] / importance.sum()
        idle = len(importance) - len(used)
        note = self._importance_note + (f" Not used: {count(idle, 'variable')}." if idle else "")
        return [nodes, Table("Variable importance", used, {"percent": ".1f"}, note, most=20)]

    def _remarks(self) -> list[str]:
        """What the reader of the listed nodes should know."""
        return []

    def _plots(self) -> dict[str, Callable[..., Any]]:
        return {"tree": self._plot_tree, "importance": self._plot_importance, **super()._plots()}

    def _plot_tree(self, ax: Axes | None, most: int = 40) -> Axes:
        check_integer("most", most, 2, 1000)
        return plot_tree(self._outline, self._labels, most, ax)

    def _plot_importance(self, ax: Axes | None, most: int = 25) -> Axes:
        check_integer("most", most)
        return plot_importance(self.importance, most, ax)


def _value(column: Column, value: float) -> Any:
    return "missing" if np.isnan(value) else column.levels[int(value)] if column.levels else value


def _with_labels(outline: Outline, names: Names, paths: pd.DataFrame) -> pd.DataFrame:
    """The paths with the user's labels in their splits and values. Edited cells stay."""
    pairs = zip(outline.conditions, outline.relabelled(names).conditions, strict=True)
    known = {c.text(): (c.column, worded.text()) for c, worded in pairs if c and worded}
    if "split" not in (paths := paths.copy()):
        return paths
    if "value" in paths:
        values = [
            names.level(known[split][0].name, x) if split in known and known[split][0].levels else x
            for split, x in zip(paths["split"], paths["value"], strict=True)
        ]
        paths["value"] = pd.array(values, dtype=object)
    return paths.assign(split=[known[s][1] if s in known else s for s in paths["split"]])
