"""The user's data, whatever it came as, as named columns over one index."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from statdisc.core.errors import StatdiscError, count, listing, nearest, quote
from statdisc.core.types import Data, Ints

#: One variable: a Series, or a frame if it is a matrix.
Values: TypeAlias = pd.Series | pd.DataFrame

_VECTORS = (pd.Series, pd.DataFrame, pd.Index, ExtensionArray, list, tuple, range)
_COPIES_ON_WRITE = int(pd.__version__.split(".")[0]) >= 3


@dataclass(frozen=True, eq=False)
class Frame:
    """A table, and further variables with the same rows: matrices, and vectors from a scope."""

    table: pd.DataFrame
    extra: Mapping[str, Values] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.table)

    def __contains__(self, name: str) -> bool:
        return name in self._labels or name in self.extra

    def __getitem__(self, name: str) -> Values:
        if name in self.extra:
            return self.extra[name]
        if name not in self._labels:
            raise self.no_column(name)
        if name in self._repeated:
            raise StatdiscError(f"The data has several columns named {quote(name)}. Rename them.")
        return self.table[self._labels[name]]

    @property
    def index(self) -> pd.Index:
        return self.table.index

    @property
    def names(self) -> list[str]:
        return [*self._labels, *self.extra]

    @cached_property
    def _labels(self) -> dict[str, Any]:
        return {str(label): label for label in self.table.columns.tolist()}

    @cached_property
    def _repeated(self) -> set[str]:
        if len(self._labels) == self.table.shape[1]:
            return set()
        return {name for name, times in Counter(map(str, self.table.columns)).items() if times > 1}

    def with_columns(self, columns: Mapping[str, Values]) -> Frame:
        return Frame(self.table, {**self.extra, **columns}) if columns else self

    def take(self, rows: Ints | None, names: Iterable[str] | None = None) -> Frame:
        """Some rows (None for all), of all columns or of those that exist among `names`."""
        if rows is None:
            return self
        frame = self if names is None else self.only(names)
        return Frame(frame.table.take(rows), {n: v.take(rows) for n, v in frame.extra.items()})

    def only(self, names: Iterable[str]) -> Frame:
        """The columns that exist among `names`."""
        wanted = set(names)
        table = self.table.loc[:, [str(label) in wanted for label in self.table.columns]]
        return Frame(table, {name: v for name, v in self.extra.items() if name in wanted})

    def numbered(self) -> Frame:
        """The same columns with numbers for an index, whose labels may name people."""
        extra = {name: values.reset_index(drop=True) for name, values in self.extra.items()}
        return Frame(self.table.reset_index(drop=True), extra)

    def require(self, names: Iterable[str], what: str) -> None:
        """Refuse a frame that lacks one of the columns. `what` is its name in the message."""
        for name in names:
            if name not in self:
                raise self.no_column(name, what)

    def no_column(self, name: str, what: str = "The data") -> StatdiscError:
        """The error for a missing column, with the likely cause."""
        found = self.names
        if not found:
            return StatdiscError(f"There is no variable {quote(name)}, and no data with columns.")
        hint = nearest(name, found)
        marks = [mark for mark in ";\t|," if mark in found[0]]
        if marks and len(found) <= 2:
            hint = f" Was the file read with the wrong separator? Try sep={marks[0]!r}."
        elif sum(label.startswith("Unnamed: ") for label in found) * 2 >= len(found) or (
            len(found) == 1 and not isinstance(self.index, pd.RangeIndex)
        ):
            hint = " Is there a title above the header? Read the file with skiprows=."
        elif name in self.index.names:
            hint = " It is the index; call reset_index() first."
        elif len(found) == 1:
            hint += " If the file has more, check sep= and skiprows=."
        if any(label != label.strip() for label in found):
            hint += " Some names have outer spaces: try data.rename(columns=str.strip)."
        return StatdiscError(
            f"{what} has no column {quote(name)}. It has {listing(found, 12)}.{hint}"
        )


def read_frame(data: Data | Frame) -> Frame:
    """A snapshot of a frame of any library, a dict of columns, or one row."""
    if isinstance(data, Frame):
        return data
    if isinstance(data, pd.DataFrame):
        return Frame(data.copy(deep=not _COPIES_ON_WRITE))
    if hasattr(foreign := _foreign(data), "iter_columns"):
        data = {column.name: column.to_native() for column in foreign.iter_columns()}
    elif isinstance(data, pd.Series):
        return Frame(pd.DataFrame([data.to_dict()], index=[data.name]))
    if not isinstance(data, Mapping):
        raise StatdiscError(
            "The data must be a pandas or polars frame, an Arrow table, or a dict of columns, "
            f"not {type(data).__name__}."
        )
    index = common_index(data.values())
    if index is None:
        return Frame(pd.DataFrame([data]))
    columns = {str(name): aligned(str(name), value, index) for name, value in data.items()}
    matrices = {name: v for name, v in columns.items() if v.ndim == 2}
    vectors = {name: v.array for name, v in columns.items() if v.ndim == 1}
    return Frame(pd.DataFrame(vectors, index=index), matrices)


def is_vector(value: object) -> bool:
    """Whether a value could hold one entry, or one row, per observation."""
    if isinstance(value, np.ndarray):
        return value.ndim in (1, 2)
    return isinstance(value, _VECTORS) or _foreign(value) is not None


def common_index(values: Iterable[Any]) -> pd.Index | None:
    """The index for loose columns: the first one's length, and a pandas member's labels."""
    vectors = [value for value in values if is_vector(value)]
    if not vectors:
        return None
    for vector in vectors:
        if isinstance(vector, pd.Series | pd.DataFrame) and len(vector) == len(vectors[0]):
            return vector.index
    return pd.RangeIndex(len(vectors[0]))


def aligned(name: str, value: Any, index: pd.Index) -> Values:
    """A copy of a loose column on `index`. One with labels of its own is matched by them."""
    if not is_vector(value):
        if not pd.api.types.is_scalar(value):
            raise StatdiscError(f"{quote(name)} is a {type(value).__name__}, not a column.")
        return pd.Series(value, index=index)
    if len(value) != len(index):
        raise StatdiscError(
            f"{quote(name)} has {count(len(value), 'value')}, "
            f"but the data has {count(len(index), 'row')}."
        )
    if isinstance(value, pd.Series | pd.DataFrame):
        if value.index.equals(index):
            return value.copy()
        if not (value.index.is_unique and index.is_unique and index.isin(value.index).all()):
            raise StatdiscError(
                f"The index of {quote(name)} differs from the data's. "
                "Pass its .to_numpy() to match rows by position."
            )
        return value.reindex(index)
    if (foreign := _foreign(value)) is not None:
        value = _from_foreign(foreign)
    if isinstance(value, np.ndarray) and value.ndim == 2:
        return pd.DataFrame(value, index=index, copy=True)
    return pd.Series(value, index=index, copy=True)


def _foreign(value: object) -> Any:
    """narwhals' view of a frame or column from a library other than pandas; else None."""
    if not hasattr(value, "__len__") or isinstance(value, (*_VECTORS, np.ndarray, Mapping, str)):
        return None
    import narwhals.stable.v2 as nw

    found = nw.from_native(value, eager_only=True, allow_series=True, pass_through=True)
    return found if isinstance(found, nw.DataFrame | nw.Series) else None


def _from_foreign(values: Any) -> Any:
    import narwhals.stable.v2 as nw

    dtype = getattr(values, "dtype", None)
    if isinstance(dtype, nw.Enum | nw.Categorical):
        return pd.Categorical(values.to_list(), categories=getattr(dtype, "categories", None))
    return values.to_numpy()
