"""One row for each label of a variable. These rows give the same levels as the whole source."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from statdisc.base import limits
from statdisc.base.errors import StatdiscError, quote
from statdisc.formula.expression import Expression
from statdisc.frames.columns import Values, as_numbers, distinct, kind_of, missing_rows
from statdisc.frames.frame import Frame
from statdisc.learn.sample import one_row_each
from statdisc.streams.reading import evaluated

_LABELS = ("text", "category", "boolean")
_FEW = 6
#: What a row is an example of: an input's name, or None for the variable itself; and a label.
Key = tuple[str | None, Hashable]


class _Extreme(float):
    """A number that was the least or the greatest in some batch."""


@dataclass(frozen=True, eq=False)
class Examples:
    """Rows of a variable's inputs, each with its key."""

    name: str
    keys: list[Key]
    table: pd.DataFrame

    @classmethod
    def of(cls, expression: Expression, frame: Frame, *, as_labels: bool = False) -> Examples:
        """The examples among some rows. A numeric variable needs one, unless taken `as_labels`."""
        name, (values, declared) = expression.name, evaluated(expression, frame)
        values = values.iloc[:, 0] if as_labels and values.shape[1:] == (1,) else values
        kind = "category" if declared else kind_of(values)
        found: dict[Key, int] = {}
        if as_labels or kind in _LABELS:
            found = _first_rows(None, name, values)
            _check_levels(name, len(found))
        elif len(values) and not (gaps := _gaps(values)).all():
            found = {(None, None): int(gaps.argmin())}
        for column in expression.inputs if expression.tree else ():
            found |= _of_input(column, frame[column], tried=not expression.row_by_row)
        rows = np.array(list(found.values()), dtype=np.intp)
        columns = {column: frame[column].array.take(rows) for column in expression.inputs}
        return cls(name, list(found), pd.DataFrame(columns, copy=False))

    def __add__(self, other: Examples) -> Examples:
        known, held = set(self.keys), Counter(column for column, _ in self.keys)
        new = [
            k
            for k, (column, label) in enumerate(other.keys)
            if (column, label) not in known and held[column] < _room(column, label)
        ]
        if not new and self.table.dtypes.equals(other.table.dtypes) and self._alike(other):
            return self
        keys, more = self.keys + [other.keys[k] for k in new], other.table.take(new)
        _check_levels(self.name, sum(column is None for column, _ in keys))
        columns = {label: _stacked(self.table[label], more[label]) for label in self.table}
        return Examples(self.name, keys, pd.DataFrame(columns))

    def _alike(self, other: Examples) -> bool:
        """Whether the categories are the same, and in the same order."""
        each = zip(self.table.dtypes, other.table.dtypes, strict=True)
        return all(a.categories.equals(b.categories) for a, b in each if hasattr(a, "categories"))


def _gaps(values: Values) -> np.ndarray:
    gaps = missing_rows(values)
    return np.zeros(len(values), dtype=bool) if gaps is None else gaps


def _of_input(name: str, values: Values, *, tried: bool) -> dict[Key, int]:
    """A row for each label. If the term is `tried` for dependence on the batch, the extremes."""
    if kind_of(values) in _LABELS:
        return _first_rows(name, name, values)
    if not tried or kind_of(values) != "number" or not values.count():
        return {}
    x = as_numbers(name, values)
    return {(name, _Extreme(x[row])): int(row) for row in (np.nanargmin(x), np.nanargmax(x))}


def _room(column: str | None, label: Hashable) -> float:
    """The most examples that are kept of an input. `_check_levels` limits the variable's own."""
    return np.inf if column is None else _FEW if isinstance(label, _Extreme) else limits.LEVELS


def _first_rows(owner: str | None, name: str, values: Values) -> dict[Key, int]:
    codes, labels = distinct(name, values)
    if codes.min(initial=0) < 0:  # missing becomes one more label
        codes = np.where(codes < 0, len(labels), codes.astype(np.intp))
    rows = one_row_each(codes, len(labels) + bool(codes.max(initial=0) == len(labels)))[
        : len(labels)
    ]
    return {
        (owner, labels[k]): int(rows[k]) for k in np.flatnonzero(rows >= 0)[: limits.LEVELS + 1]
    }


def _check_levels(name: str, levels: int) -> None:
    if levels > limits.LEVELS:
        raise StatdiscError(
            f"{quote(name)} has over {limits.LEVELS:,} different labels, which is the limit. Leave "
            "an identifier out of the formula, as in 'y ~ . - id'. Cut a measurement with cut(), "
            "and if it is numbers as text, convert it in the source."
        )


def _stacked(a: pd.Series, b: pd.Series) -> pd.Series:
    """Two parts of a column, whose categories may differ."""
    if isinstance(a.dtype, pd.CategoricalDtype) and isinstance(b.dtype, pd.CategoricalDtype):
        levels = _levels(a.cat.categories, b.cat.categories, ordered=a.cat.ordered)
        a, b = (part.cat.set_categories(levels, ordered=a.cat.ordered) for part in (a, b))
    elif not len(a) or not len(b):
        return (a if len(a) else b).reset_index(drop=True)
    elif a.dtype != b.dtype and (a.isna().all() or b.isna().all()):  # missing values have no type
        a, b = a.astype(object), b.astype(object)
    return pd.concat([a, b], ignore_index=True)


def _levels(a: pd.Index, b: pd.Index, *, ordered: bool) -> pd.Index:
    """The levels of two parts. If one has all, its order holds; else unordered ones are sorted."""
    both = a.append(b.difference(a, sort=False)) if len(a) else b
    if a.equals(b) or (len(both) == max(len(a), len(b)) and len(a) != len(b)):
        return max(a, b, key=len)
    return both if ordered else pd.Categorical(both).categories
