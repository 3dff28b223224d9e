"""Finding out by trial whether a term's value in one row depends on the other rows."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from statdisc.base.errors import StatdiscError
from statdisc.base.types import Ints
from statdisc.formula.r.vectors import plain
from statdisc.frames.columns import Values, as_numbers, kind_of, missing_rows
from statdisc.frames.frame import Frame, is_vector

#: Gives the value of every node of a term on a frame.
NodeValues: TypeAlias = Callable[[Frame], Mapping[Any, Any]]
_MOST_ROWS = 1_000


def depends_on_batch(node_values: NodeValues, frame: Frame, *, sees_missing: bool) -> bool:
    """Whether any node gives some rows other values when they come without the rest.

    Each node is tested, since a later one can hide the dependence, as ``fillna`` does where
    nothing is missing. A term that `sees_missing` values is also tested with values blanked out.
    """
    if _differs(node_values, frame):
        return True
    few = frame.take(np.arange(min(len(frame), _MOST_ROWS)))
    for name in few.names if sees_missing else ():
        holed = few[name].copy()
        holed = holed.astype("boolean") if kind_of(holed) == "boolean" else holed
        holed = holed.where(_by_row(np.arange(len(few)) % 3 != 1, holed))
        try:
            if _differs(node_values, few.with_columns({name: holed})):
                return True
        except StatdiscError:
            continue  # such rows are refused in any batch
    return False


def one_per_row(value: Any, rows: int) -> Values | None:
    """A value as a column or a matrix, if it has an entry for each row."""
    value = plain(value)
    if not is_vector(value) or len(value) != rows:
        return None
    if isinstance(value, pd.Series | pd.DataFrame):
        return value.reset_index(drop=True)
    return pd.DataFrame(value) if getattr(value, "ndim", 1) == 2 else pd.Series(value)


def _by_row(mask: np.ndarray, values: Values) -> np.ndarray:
    return np.broadcast_to(mask, values.shape[::-1]).T


def _differs(node_values: NodeValues, frame: Frame) -> bool:
    found = {node: one_per_row(value, len(frame)) for node, value in node_values(frame).items()}
    whole = {node: values for node, values in found.items() if values is not None}
    for rows in _batches(frame):
        try:
            part = node_values(frame.take(rows))
        except StatdiscError:
            return True
        for node in whole.keys() & part.keys():
            if not _same(one_per_row(part[node], len(rows)), whole[node].take(rows)):
                return True
    return False


def _batches(frame: Frame) -> Iterator[Ints]:
    """Trial batches: every other row in reverse, and then ordinary, extreme and incomplete rows.

    The latter come one at a time.
    """
    yield np.arange(len(frame))[::-2][:_MOST_ROWS]
    alone = set(np.linspace(0, len(frame) - 1, 4).astype(int))
    for values in map(frame.__getitem__, frame.names):
        if (missing := missing_rows(values)) is not None:
            alone |= set(np.flatnonzero(missing)[[0, -1]])
        if values.ndim == 1 and kind_of(values) == "number" and values.count():
            numbers = as_numbers("", values)
            alone |= {np.nanargmin(numbers), np.nanargmax(numbers)}
    yield from (np.array([row]) for row in alone)


def _same(part: Values | None, whole: Values) -> bool:
    if part is None or part.shape != whole.shape:
        return False
    if whole.ndim == 2 and not all(dtype.kind in "fiub" for dtype in whole.dtypes):
        return all(_same(part.iloc[:, j], whole.iloc[:, j]) for j in range(whole.shape[1]))
    if kind_of(whole) == kind_of(part) == "number":
        a, b = as_numbers("", part), as_numbers("", whole)
        size = np.abs(b[np.isfinite(b)]).max(initial=0)
        return np.allclose(a, b, rtol=0, atol=1e-9 * size, equal_nan=True)
    if not np.array_equal(part.isna(), whole.isna()):
        return False
    return all(map(np.array_equal, part.dropna(), whole.dropna()))
