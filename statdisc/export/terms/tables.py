"""Values that take few forms, such as labels. The formula's own functions are run on each form."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statdisc.base import limits
from statdisc.base.errors import raise_if_interrupted
from statdisc.base.types import Floats
from statdisc.export.terms.numbers import Unwritable
from statdisc.formula.batches import one_per_row
from statdisc.learn.calculation import Among, Calculation, Expr, IsMissing, Line, same

#: These stand for every label, and every number, that a term does not name.
OTHER_TEXT, OTHER_NUMBER = "\N{REPLACEMENT CHARACTER}any other", 987654321.125


class Tabled(NamedTuple):
    """A value for each of the `keys`, then one for any other key, and one for a missing key."""

    key: Line
    keys: list[Any]
    values: pd.Series

    @property
    def is_open(self) -> bool:
        """Whether it passes on labels that are not known in advance."""
        written = " ".join(map(str, self.values.unique()))
        return OTHER_TEXT in written or str(OTHER_NUMBER) in written

    def as_expr(self, work: Calculation, numbers: Floats) -> Expr:
        """The expression that gives one of these `numbers` in place of each value."""
        *own, other, missing = numbers.tolist()
        found = work.lookup(self.key, dict(zip(self.keys, own, strict=True)), other)
        return found if same(other, missing) else work.case([(IsMissing(self.key), missing)], found)

    def refuse(self, work: Calculation, wrong: np.ndarray) -> None:
        """Give no answer for the keys whose values are `wrong`."""
        listed = [key for key, own in zip(self.keys, wrong, strict=False) if own != wrong[-2]]
        if listed or wrong[-2]:
            work.refusals.append(Among(self.key, tuple(listed), negated=bool(wrong[-2])))


def closed(key: Line, keys: Sequence[Any], values: Any) -> Tabled:
    """The table in which any other key has no value."""
    return Tabled(key, list(keys), pd.Series(values).reindex(range(len(keys) + 2)))


def run_on(work: Calculation, call: Callable[..., Any], tables: Sequence[Tabled]) -> Tabled:
    """The table of `call`, which takes a Series for each of the `tables`."""
    first, *others = _on_one_key(work, tables)
    columns = [table.values for table in (first, *others)]

    def attempt(rows: Any) -> pd.Series | None:
        try:
            with np.errstate(all="ignore"):
                result = call(*(column.iloc[rows].reset_index(drop=True) for column in columns))
        except Exception as error:  # as predict would, on such a row
            raise_if_interrupted(error)
            return None
        values = one_per_row(result, len(rows))
        return values if isinstance(values, pd.Series) else None

    every = sound = np.arange(len(first.values))
    if (values := attempt(every)) is None:
        sound = np.flatnonzero([attempt([row]) is not None for row in every])
        if not len(sound) or (values := attempt(sound)) is None:
            raise Unwritable("an operation on labels")
        first.refuse(work, ~np.isin(every, sound))
    values = values.astype("boolean") if values.dtype == bool else values
    return first._replace(values=values.set_axis(sound).reindex(every))


def _on_one_key(work: Calculation, tables: Sequence[Tabled]) -> Sequence[Tabled]:
    """The tables under a key that numbers the combinations of their own."""
    first, sizes = tables[0], [len(table.values) for table in tables]
    if all(table.key is first.key and table.keys == first.keys for table in tables):
        return tables
    if math.prod(sizes) > 2 * limits.LEVELS:
        raise Unwritable(f"{math.prod(sizes):,} combinations of labels")
    places = [work.named(t.as_expr(work, np.arange(len(t.values)) * 1.0)) for t in tables]
    strides = [math.prod(sizes[k + 1 :]) for k in range(len(sizes))]
    key = work.let("combination", work.sum(zip(strides, places, strict=True)))
    grid = np.indices(sizes).reshape(len(sizes), -1)
    keys = np.arange(grid.shape[1], dtype=float).tolist()
    picked = (
        t.values.iloc[rows].reset_index(drop=True) for t, rows in zip(tables, grid, strict=True)
    )
    return [closed(key, keys, values) for values in picked]
