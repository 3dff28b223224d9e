"""R's comparisons and logic, in which a missing value is one that could be anything."""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from statdisc.base.errors import StatdiscError, listing, quote
from statdisc.formula.r.strings import toupper
from statdisc.formula.r.vectors import (
    as_series,
    is_numeric,
    kind,
    logical,
    numbers,
    plain,
    text_of,
    texts,
    truths,
)
from statdisc.frames.columns import refuse_unusable

Relation = Callable[[Any, Any], Any]


def compare(relation: Relation, a: Any, b: Any) -> Any:
    """A comparison, which is missing where either side is."""
    if {"date", "other"} & {kind(a), kind(b)}:
        return logical(relation(a, b), pd.isna(a) | pd.isna(b), a, b)
    if len({len(x) for x in (plain(a), plain(b)) if np.ndim(x)} - {1}) > 1:
        raise StatdiscError("the two sides differ in length. To test for several values, use %in%.")
    if is_numeric(a) and is_numeric(b):
        left, right = numbers(a), numbers(b)
    elif relation in (operator.eq, operator.ne):
        left, right = texts(a), texts(b)
        if "boolean" in (kind(a), kind(b)):  # a file may spell it True, TRUE or true
            left, right = toupper(left), toupper(right)
    else:
        left, right = _in_order(a, b)
    return logical(relation(left, right), pd.isna(left) | pd.isna(right), a, b)


def _in_order(a: Any, b: Any) -> list[np.ndarray]:
    """Two sides that hold labels, as the places of those labels in their order."""
    sides = [texts(a), texts(b)]
    found = {label for side in sides for label in pd.unique(side.ravel())} - {None}
    factor = next((as_series(x) for x in (a, b) if kind(x) == "category"), None)
    if factor is not None:
        refuse_unusable(str(factor.name), factor)
    if factor is None:
        if any(is_numeric(x) and not np.isnan(numbers(x)).all() for x in (a, b)):
            raise StatdiscError("it compares labels with numbers.")
        order = sorted(found)
    elif not getattr(factor.dtype, "ordered", False):
        raise StatdiscError("these levels have no order. Give them one with ordered(x, levels).")
    elif unknown := found - {*(order := list(map(text_of, factor.cat.categories)))}:
        raise StatdiscError(f"{quote(min(unknown))} is not among the levels {listing(order)}.")
    places = pd.Series(np.arange(len(order), dtype=float), order)
    return [places.reindex(side.ravel()).to_numpy().reshape(side.shape) for side in sides]


def both(*operands: Any) -> Any:
    """R's ``&``: false if any is false, whatever the others are."""
    if isinstance(operands[0], set | frozenset):
        return reduce(operator.and_, operands)
    each = [truths(x) for x in operands]
    false = reduce(operator.or_, (x == 0 for x in each))
    return logical(~false, ~false & np.isnan(sum(each)), *operands)


def either(*operands: Any) -> Any:
    """R's ``|``: true if any is true, whatever the others are."""
    if isinstance(operands[0], set | frozenset | dict):
        return reduce(operator.or_, operands)
    each = [truths(x) for x in operands]
    true = reduce(operator.or_, (x == 1 for x in each))
    return logical(true, ~true & np.isnan(sum(each)), *operands)


def negate(x: Any) -> Any:
    """R's ``!``."""
    return logical(truths(x) == 0, np.isnan(truths(x)), x)


def xor(x: Any, y: Any) -> Any:
    """R's ``xor``."""
    return compare(operator.ne, truths(x), truths(y))


def is_element(el: Any, table: Any) -> Any:
    """R's ``%in%``, which is never missing."""
    read = numbers if is_numeric(el) and is_numeric(table) else texts
    values, wanted = read(el), read(list(table) if isinstance(table, set | range) else table)
    found = pd.Index(values.ravel(), dtype=values.dtype).isin(wanted.ravel())
    return logical(found.reshape(values.shape), False, el)


def is_na(x: Any) -> Any:
    """R's ``is.na``."""
    return pd.isna(plain(x))


def is_finite(x: Any) -> Any:
    """R's ``is.finite``."""
    return logical(np.isfinite(numbers(x)), False, x)


def ifelse(test: Any, yes: Any, no: Any) -> Any:
    """R's ``ifelse``: missing where the test is, or where the value chosen is."""
    chosen, kinds = truths(test), {kind(x) for x in (yes, no) if not _is_na_constant(x)}
    unknown = np.isnan(chosen)
    if kinds == {"boolean"}:
        values = np.where(chosen == 1, truths(yes), truths(no))
        return logical(values == 1, unknown | np.isnan(values))
    if "text" in kinds:
        yes, no = (x if kind(x) == "text" else texts(x) for x in (yes, no))
    values = np.where(chosen == 1, _as_array(yes), _as_array(no))
    if unknown.any():
        values = np.where(unknown, np.nan if values.dtype.kind in "fiu" else None, values)  # type: ignore[arg-type]
    return values[()]


def replace(x: Any, list: Any, values: Any) -> Any:
    """R's ``replace``, of one value wherever a test holds."""
    if kind(list) != "boolean" or np.ndim(values):
        raise StatdiscError("it takes a test and one value, as in replace(x, x > 9, NA).")
    return ifelse(truths(list) == 1, values, x)


def _is_na_constant(x: Any) -> bool:
    return isinstance(x, float) and np.isnan(x)


def _as_array(x: Any) -> np.ndarray:
    values = np.asarray(plain(x), dtype=object if kind(x) == "text" else None)
    return numbers(x) if values.dtype == object and is_numeric(x) else values
