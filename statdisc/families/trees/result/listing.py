"""A tree in print: its nodes as an indented list, and its leaves as rules."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from statdisc.base.errors import count, one_line
from statdisc.base.types import Ints
from statdisc.families.trees.result.outline import Outline
from statdisc.report.content import About, Content, Listing
from statdisc.report.names import Names
from statdisc.report.report import Reportable
from statdisc.report.text import PAGE, pad, shorten, width, wrap

_LISTED_TIPS = 30
_LABEL = 20  # characters of a class label
_LEAST_ROOM = 20  # characters for a split, however wide the counts


def list_nodes(
    outline: Outline,
    numbers: Ints,
    labels: pd.Index,
    remarks: Sequence[str],
    tips: int = _LISTED_TIPS,
    names: Names | None = None,
) -> Listing:
    """The top of the tree, a line for each node."""
    again = partial(list_nodes, outline, numbers, labels, remarks, tips)
    if names:
        outline, labels = outline.relabelled(names), pd.Index(map(names.of_class, labels))
    shown = outline.top(tips)
    whole = not (outline.counts[list(shown)] % 1).any()
    rows = [["n", "errors", "prediction", "P", ""]]
    for i, children in shown.items():
        decision = outline.decision[i]
        rows.append(
            [
                *(f"{n:.{0 if whole else 1}f}" for n in (outline.sizes[i], outline.errors[i])),
                shorten(one_line(str(labels[decision])), _LABEL),
                f"{outline.proba[i, decision]:.3f}",
                "*" if outline.is_leaf[i] else "" if children else "+",
            ]
        )
    sizes = [max(map(width, column)) for column in zip(*rows, strict=True)]
    figures = [
        "  ".join(pad(cell, sizes[j], right=j != 2) for j, cell in enumerate(row)) for row in rows
    ]
    room = max(PAGE - width(figures[0]) - 2, _LEAST_ROOM)
    step = 2 if outline.depth[list(shown)].max() <= 8 else 1
    splits = ["node) split"]
    splits += [_split(outline, i, " " * step * outline.depth[i], numbers[i], room) for i in shown]
    room = max(map(width, splits))
    lines = [f"{pad(a, room)}  {b}".rstrip() for a, b in zip(splits, figures, strict=True)]
    note = ["* marks a leaf. P is the posterior of the prediction."]
    if len(shown) < len(numbers):
        note += [f"+ marks a branch left out; all {len(numbers):,} nodes are in .nodes."]
    return Listing("Tree", lines, " ".join([*note, *remarks]), rewritten=again)


def _split(outline: Outline, i: int, indent: str, number: int, room: int) -> str:
    """A node's number and condition, with names and lists of levels cut to fit `room`."""
    condition, lead = outline.conditions[i], f"{indent}{number}) "
    if condition is None:
        return lead + "root"
    lines = (lead + one_line(condition.text(part)) for part in range(room, 11, -2))
    fitting = (line for line in lines if width(line) <= room)
    return next(fitting, shorten(lead + one_line(condition.text(12)), room))


class Rules(Reportable):
    """The leaves of a tree as if-then rules, as `CartFit.rules` and `C45Fit.rules` return.

    Exactly one rule holds for a complete case that reaches a leaf.

    Attributes
    ----------
    table : DataFrame
        A row for each leaf, by node number. It has the ``rule``, its ``prediction``, the
        ``probability`` of the predicted class, and the numbers of learning cases ``n`` and of
        ``errors`` among them.
    """

    def __init__(self, outline: Outline, nodes: pd.DataFrame, about: About) -> None:
        self._about, self._outline = about, outline
        leaves = np.flatnonzero(outline.is_leaf).tolist()
        self.table = nodes.iloc[leaves][["prediction", "n", "errors"]].copy()
        self.table.insert(0, "rule", [" and ".join(rule) for rule in _conditions(outline)])
        self.table.insert(2, "probability", outline.proba[leaves, outline.decision[leaves]])

    def _content(self) -> Content:
        return self._about.report("Rules", [self._listing()])

    def _listing(self, names: Names | None = None) -> Listing:
        lines: list[str] = []
        each = _conditions(self._outline.relabelled(names) if names else self._outline)
        for conditions, leaf in zip(each, self.table.itertuples(), strict=True):
            label = names.of_class(leaf.prediction) if names else str(leaf.prediction)
            label = shorten(one_line(label), 30)
            cases, errors = count(round(leaf.n, 1), "case"), count(round(leaf.errors, 1), "error")
            lines.append(f"{leaf.Index}) {label}, P = {leaf.probability:.3f} ({cases}, {errors})")
            for k, condition in enumerate(conditions):
                first, *rest = wrap(one_line(condition), PAGE - 10)
                lead = "and" if k else "if" if len(self.table) > 1 else ""
                lines += [f"{lead:>7} {first}", *(" " * 10 + line for line in rest)]
        return Listing("Rules", lines, rewritten=self._listing)


def _conditions(outline: Outline) -> list[list[str]]:
    """Those of each leaf, as text."""
    leaves = np.flatnonzero(outline.is_leaf).tolist()
    return [[condition.text() for condition in outline.rule(i)] or ["always"] for i in leaves]
