"""Refusing new labels that a term would misread, as ``g == "male"`` silently would "Male"."""

from collections.abc import Hashable, Iterator
from functools import partial
from typing import Any

import numpy as np

from statdisc.base.types import Bools, Labels
from statdisc.formula.tree import Constant, InputColumn, Node, walk
from statdisc.frames.columns import Values, distinct, kind_of, unseen_labels
from statdisc.frames.text import tidy

#: A column with over `_MOST` labels is free text. One with up to `_FEW` is always a factor.
_MOST, _FEW = 20, 4
_MATCH = {"eq", "ne", "==", "!=", ".eq()", ".ne()", "is.element", ".isin()", "np.isin"}
#: These are undefined for a label that they do not list.
_LOOK_UP = {"match", ".map()", "factor", "ordered"}
_MATCH |= {"recode", ".replace()", *_LOOK_UP}
_FOLD_CASE = {"tolower", "toupper", ".str.lower()", ".str.upper()", ".str.casefold()"}
_KEEP_LABELS = _FOLD_CASE | {"I", "trimws", ".str.strip()", "as.character", ".values", ".fillna()"}
_IGNORE_SPACES = {"eq", "ne", "is.element", "match", "is.na", "trimws", "I", "C", "factor"}
_IGNORE_SPACES |= {"as.factor", "ordered", "relevel", "addNA", "as.character", "tolower", "toupper"}
_TRUTHS = ("TRUE", "FALSE")
_PARSE = {"as.numeric", "as.integer", "pd.to_numeric", "pd.to_datetime", ".astype()"}


def labels_to_check(values: Values) -> Labels | None:
    """The labels of an input of text or booleans. Free text gives (), and other inputs None."""
    if (kind := kind_of(values)) != "text":
        return (False, True) if kind == "boolean" else None
    labels = {tidy(str(label)) for label in distinct("it", values)[1][: 10 * _MOST]}
    return tuple(sorted(labels)) if len(labels) <= _MOST else ()


def check_labels(
    tree: Node, number: int, name: str, values: Values, known: Labels, defined: Bools
) -> None:
    """Refuse new values of a term's input of this `number` that it would misread.

    Those are values of another type, other spellings of a label, and new labels of a factor
    in the rows where the term is `defined`.
    """
    codes, every = distinct(name, values)
    rows, valued = (
        np.bincount(c.astype(int) + 1, minlength=len(every) + 1)[1:]
        for c in (codes, codes[defined])
    )
    labels = {label: bool(valued[k]) for k, label in enumerate(every) if rows[k]}
    if known == (False, True):
        unseen = [x for x in labels if x not in known and tidy(str(x)).upper() not in _TRUTHS]
    else:
        unseen = _unseen_text(tree, number, labels, known)
    if unseen:
        raise unseen_labels(name, unseen, known)


def _unseen_text(
    tree: Node, number: int, labels: dict[Hashable, bool], known: Labels
) -> list[Hashable]:
    uses = set(_uses(tree, number))
    if uses and uses <= _PARSE:
        return []
    folds = any(map(_folds_case, walk(tree)))
    allowed = {
        label.casefold() if folds else label for label in (*map(str, known), *named_labels(tree))
    }
    closed = _is_factor(known, uses)
    outlines = set(map(_outline, allowed)) - {""}

    def is_misread(label: Hashable) -> bool:
        text = tidy(str(label))
        if not isinstance(label, str) and (isinstance(label, bool) or text not in allowed):
            return True
        new = (text.casefold() if folds else text) not in allowed
        return new and ((closed and labels[label]) or _outline(text) in outlines)

    return [*filter(is_misread, labels)]


def only_labels(tree: Node, number: int, known: Labels | None) -> list[Any] | None:
    """The labels that a term accepts, if `check_labels` refuses all others; else None."""
    uses = set(_uses(tree, number))
    if not known or not _is_factor(known, uses) or uses <= _PARSE | _LOOK_UP:
        return None
    return sorted({*map(str, known), *named_labels(tree)})


def open_labels(tree: Node, number: int, known: Labels) -> tuple[list[str], bool]:
    """If `only_labels` is None: the labels that a term knows, and whether they form a factor."""
    uses = set(_uses(tree, number))
    allowed = [] if uses and uses <= _PARSE else sorted({*map(str, known), *named_labels(tree)})
    return allowed, _is_factor(known, uses)


def only_tidy(tree: Node, number: int) -> bool:
    """Whether the term takes no notice of spaces around the input's labels."""
    return set(_uses(tree, number)) <= _IGNORE_SPACES


def only_folded(tree: Node, number: int) -> bool:
    """Whether the term sees the input's labels only without their case."""
    if _folds_case(tree) and any(_holds(each, number) for each in tree.arguments):  # type: ignore[union-attr]
        return True
    if isinstance(tree, InputColumn):
        return tree.number != number
    return all(only_folded(each, number) for each in getattr(tree, "arguments", ()))


def _is_factor(known: Labels, uses: set[str]) -> bool:
    return bool(known) and (len(known) <= _FEW or bool(uses & _MATCH))


def _uses(tree: Node, number: int) -> Iterator[str]:
    """The operations that take the input's labels, as they are or merely respelled."""
    holds = partial(_holds, number=number)
    for node in walk(tree):
        if any(map(holds, getattr(node, "arguments", ()))) and (node is tree or not holds(node)):
            yield node.name  # type: ignore[union-attr]


def _holds(node: Any, number: int) -> bool:
    if isinstance(node, InputColumn):
        return node.number == number
    return getattr(node, "name", "") in _KEEP_LABELS and _holds(node.arguments[0], number)


def _folds_case(node: Any) -> bool:
    if getattr(node, "name", "") in _FOLD_CASE:
        return True
    given = zip(getattr(node, "keywords", ()), getattr(node, "arguments", ()), strict=False)
    settings = {key: part.value for key, part in given if isinstance(part, Constant)}
    return settings.get("ignore_case") is True or settings.get("case") is False


def named_labels(tree: Node) -> Iterator[str]:
    """The labels that the term spells out."""
    for value in (node.value for node in walk(tree) if isinstance(node, Constant)):
        several = isinstance(value, list | tuple | set | dict) or getattr(value, "ndim", 0) == 1
        yield from (tidy(each) for each in (value if several else [value]) if isinstance(each, str))


def _outline(label: Any) -> str:
    """A label without its case, spaces and final stops."""
    return "".join(label.casefold().split()).rstrip(".")
