"""Properties of a term that follow from its tree alone, without any data."""

import numpy as np

from statdisc.formula.functions import ROW_BY_ROW, SUMMARIES
from statdisc.formula.operations import (
    NAMED_FUNCTIONS,
    PYTHON_OPERATORS,
    R_FUNCTIONS,
    R_OPERATORS,
)
from statdisc.formula.transforms import bs, ns, poly, scale
from statdisc.formula.tree import Constant, InputColumn, Node, Operation, Python, walk
from statdisc.frames.frame import is_vector

_ELEMENTWISE = {*R_OPERATORS, *PYTHON_OPERATORS, *ROW_BY_ROW, "not", "and", "or", "polym"}
_ELEMENTWISE |= {name for name, f in NAMED_FUNCTIONS.items() if isinstance(f, np.ufunc)}
_ELEMENTWISE = (_ELEMENTWISE | {"np.where", "pd.isna", "bracketed"}) - {"@"}
#: These look each row up in their other arguments.
_LOOKUPS = {"is.element", "C", "factor", "as.factor", "ordered", "cut", "findInterval", "recode"}
_LOOKUPS |= {"match"}
#: Operations that are written to deal with missing values, by the last word of their names.
_FOR_MISSING = {"na", "addNA", "isna", "isnull", "notna", "notnull", "isnan", "is_na", "fillna"}
_FOR_MISSING |= {"nan_to_num"}
#: R's operations that can have a value though an argument has none.
_RESCUING = {"and", "or", "ifelse", "is.element", "is.finite", "paste", "paste0", "grepl", "recode"}
_RESCUING |= {"match", "replace"}


def is_row_by_row(tree: Node) -> bool:
    """Whether the operations alone prove that no row's value depends on another row."""
    return all(map(_is_elementwise, walk(tree)))


def _is_elementwise(node: Node) -> bool:
    if not isinstance(node, Operation):
        return not isinstance(node, Python)
    if node.name in _LOOKUPS:
        return all(isinstance(argument, Constant) for argument in node.arguments[1:])
    vectors = (a for a in node.arguments if isinstance(a, Constant) and is_vector(a.value))
    return node.name in _ELEMENTWISE and not any(vectors)


def looks_among_rows(tree: Node) -> bool:
    """Whether a term looks values up in another column, as ``x %in% z`` does."""
    calls = (node for node in walk(tree) if isinstance(node, Operation))
    tables = (
        node.arguments[1:]
        for node in calls
        if node.name in ("is.element", ".isin()", "np.isin", "match")
    )
    return any(
        isinstance(node, InputColumn) for each in tables for table in each for node in walk(table)
    )


def sees_missing(tree: Node) -> bool:
    """Whether the term deals with missing inputs itself. If not, they make it missing.

    A term that is all R follows R's rules, by which ``NA & FALSE`` is false. Python has no such
    rules, and takes ``NaN > 0`` for false.
    """
    nodes = [node for node in walk(tree) if isinstance(node, Operation | Python)]
    if asks_for_gaps(tree):
        return True
    several = len({node.number for node in walk(tree) if isinstance(node, InputColumn)}) > 1
    sums_up = several and any(node.name in SUMMARIES for node in nodes)  # as x - mean(z) does
    return all(map(_follows_r, nodes)) and (sums_up or any(map(_can_rescue, nodes)))


def asks_for_gaps(tree: Node) -> bool:
    """Whether the term tests for missing values or replaces them, and so must see them unfilled."""
    return any(_is_for_missing(n) for n in walk(tree) if isinstance(n, Operation | Python))


def order_of(tree: Node) -> str:
    """Whether a term has "listed" its levels in order, or only "asked" for them to have one."""
    if not isinstance(tree, Operation):
        return ""
    given = dict(zip(tree.keywords, tree.arguments, strict=False))
    if tree.name in ("cut", "pd.cut") or "levels" in given:
        return "listed"
    if tree.name in ("I", "C", "factor", "as.factor", "ordered"):
        asks = tree.name == "ordered" or getattr(given.get("ordered"), "value", None) is True
        return order_of(tree.arguments[0]) or ("asked" if asks else "")
    return ""


def sets_missing(tree: Node) -> bool:
    """Whether the term is written to make some values missing, as ``ifelse(x > 9, NA, x)`` is."""
    values = [node.value for node in walk(tree) if isinstance(node, Constant)]
    recodes = any(getattr(node, "name", "") == "recode" for node in walk(tree))
    return recodes or any(isinstance(value, float) and np.isnan(value) for value in values)


def _is_for_missing(node: Operation | Python) -> bool:
    if node.name.strip("()").rpartition(".")[2] in _FOR_MISSING:
        return True
    if isinstance(node, Python):  # a lambda may test for missing values
        return any(f"{word}(" in node.code for word in _FOR_MISSING - {"na"})
    return node.name in ROW_BY_ROW and "na_rm" in node.keywords


def _follows_r(node: Operation | Python) -> bool:
    if isinstance(node, Python):
        return any(f in (scale, poly, bs, ns) for f in node.scope.values() if callable(f))
    return node.name in R_OPERATORS or node.name in R_FUNCTIONS or node.name == "call"


def _can_rescue(node: Operation | Python) -> bool:
    if isinstance(node, Python):
        return False
    if node.name == "**":  # NA^0 and 1^NA are 1
        return not all(isinstance(a, Constant) and np.all(a.value) for a in node.arguments[1:])
    return node.name in _RESCUING or "exclude" in node.keywords
