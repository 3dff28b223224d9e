"""Fixing the levels and breaks of functions such as ``cut``, so that all rows get the same.

Like a factor's levels, and unlike a mean, they are not learned again in each split.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from statdisc.base import limits
from statdisc.base.checks import check_integer
from statdisc.base.errors import StatdiscError, listing, quote, warn
from statdisc.formula.r import car, factors
from statdisc.formula.r.vectors import as_series, kind, numbers, text_of, whole
from statdisc.formula.traits import order_of
from statdisc.formula.tree import Constant, InputColumn, Node, Operation, evaluate, learn, walk
from statdisc.frames.columns import Values, refuse_unusable
from statdisc.frames.order import is_alphabetical


def has_levels_to_fix(tree: Node) -> bool:
    """Whether `fix_levels` could change the tree."""
    return any(isinstance(node, Operation) and node.name in LEVEL_FIXERS for node in walk(tree))


def fix_levels(
    node: Node, arguments: Callable[[Operation], tuple[list[Any], dict[str, Any]]]
) -> Node:
    """The tree with levels and breaks as constants.

    `arguments` gives the values of a call's positional and named arguments in the data.
    """
    if isinstance(node, Constant | InputColumn) or not has_levels_to_fix(node):
        return node
    node = replace(node, arguments=tuple(fix_levels(a, arguments) for a in node.arguments))
    if not isinstance(node, Operation) or node.name not in LEVEL_FIXERS:
        return node
    args, named = arguments(node)
    return LEVEL_FIXERS[node.name](node, *args, **named)


def arguments_in_memory(
    learning: Sequence[Values], every: Sequence[Values], node: Operation
) -> tuple[list[Any], dict[str, Any]]:
    """Breaks come from the `learning` rows. As in R, levels come from `every` row."""
    learned = [learn(argument, learning)[0] for argument in node.arguments]
    rows = learning if node.name in BY_RANGE else every
    return node.bind(lambda place: evaluate(learned[place], rows))[1:]


def _given(node: Operation, **values: Any) -> Operation:
    """The operation with these constants for its keywords."""
    parts = [(k, a) for k, a in zip(node.keywords, node.arguments, strict=True) if k not in values]
    parts += [(keyword, Constant(value)) for keyword, value in values.items()]
    return Operation(node.name, tuple(a for _, a in parts), tuple(k for k, _ in parts))


def _on_levels(node: Operation, x: Any) -> Operation:
    """The operation with a first argument that has the levels of `x` in every batch."""
    levels = Constant(factors.levels_of(x)[1])
    fixed = Operation("C", (node.arguments[0], levels), ("", "levels"))
    return replace(node, arguments=(fixed, *node.arguments[1:]))


def _factor(node: Operation, x: Any, levels: Any = None, **others: Any) -> Operation:
    positions_matter = node.name == "ordered" or {"labels", "ordered"} & others.keys()
    if levels is not None:  # they may come from the rows, as those of rev(levels(x)) do
        if x is not None and others.get("exclude", ...) is None:
            factors.categorical(x, levels=np.atleast_1d(levels).tolist())  # refuses other labels
        return _given(node, levels=levels, **others)
    if not positions_matter:
        return node
    levels = factors.levels_of(used := factors.factor(x))[1]
    has_order = factors.is_ordered(x) or order_of(node.arguments[0]) == "listed"
    if not has_order and is_alphabetical(levels):
        node = _given(replace(node, name="factor"), ordered=False)  # the alphabet's is no order
    return _given(_on_levels(node, used), levels=levels)


def _vector(node: Operation, x: Any) -> Operation:
    return replace(node, name="as.character" if kind(x) == "category" else "I")


def _codes(node: Operation, x: Any) -> Operation:
    """``as.numeric`` of text gives codes, unless it spells numbers or is from ``as.character``."""
    if getattr(node.arguments[0], "name", "") == "as.character":
        return node
    if kind(x) == "text":
        labels = np.asarray(as_series(x).dropna().unique())
        if 2 * pd.notna(pd.to_numeric(labels, errors="coerce")).sum() > len(labels):
            return node
    if kind(x) not in ("text", "category"):
        return node
    if isinstance(node.arguments[0], InputColumn):
        refuse_unusable(str(x.name), x)
    return _on_levels(node, x)


def _relevel(node: Operation, x: Any, ref: Any) -> Operation:
    """As in R, a number is a position from 1. Where R would refuse it, it may be a label."""
    levels, ref = factors.levels_of(x)[1], whole(ref)
    by_label = factors.places([ref], levels)[0]
    is_number = isinstance(ref, int) and not isinstance(ref, bool)
    if is_number and 1 <= ref <= len(levels) and (kind(x) != "number" or by_label < 0):
        if by_label not in (-1, ref - 1):
            warn(
                f"As in R, relevel takes ref={ref} for a position, which is that of the level "
                f"{quote(levels[ref - 1])}. For the level {ref}, write ref='{text_of(ref)}'."
            )
        return _given(node, ref=levels[ref - 1])
    if by_label < 0 and not (is_number and -len(levels) <= ref <= 0):
        raise StatdiscError(f"it has no level {quote(ref)}. It has {listing(levels)}.")
    return _given(node, ref=levels[ref if by_label < 0 else by_label])


def _cut(node: Operation, x: Any, breaks: Any, **others: Any) -> Operation:
    """A number of breaks gives intervals of equal width. The outer two are open, for new rows."""
    if np.size(breaks) > 1:
        return _given(node, breaks=numbers(breaks))
    number = whole(np.asarray(breaks).item())
    check_integer("The number of intervals", number, 2, limits.LEVELS)
    low, high = np.nanmin(numbers(x)), np.nanmax(numbers(x))
    ends, margin = np.linspace(low, high, number + 1), (high - low) / 1000
    ends[[0, -1]] = low - margin, high + margin
    labels = others.get("labels")
    if labels is None:
        style = others.get("include_lowest", False), others.get("right", True)
        labels = factors.intervals(ends, *style, others.get("dig_lab", 3))
    return _given(node, breaks=np.r_[-np.inf, ends[1:-1], np.inf], labels=labels)


#: These need only the extremes of the learning rows. The others need the labels of every row.
BY_RANGE = ("cut", "logit")
LEVEL_FIXERS: dict[str, Callable[..., Operation]] = {
    "factor": _factor,
    "ordered": _factor,
    "as.numeric": _codes,
    "as.integer": _codes,
    "as.vector": _vector,
    "relevel": _relevel,
    "cut": _cut,
    "logit": lambda node, p, **given: _given(node, **car.logit_settings(p, **given)),
}
