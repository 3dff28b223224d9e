"""The user's data, whatever it came as, as named columns over one index."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from itertools import filterfalse, repeat
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from statdisc.base.errors import StatdiscError, count, listing, nearest, quote
from statdisc.base.types import Floats, Ints
from statdisc.frames.advice import option
from statdisc.frames.columns import Values, is_converted, ordinary
from statdisc.frames.text import tidy

_VECTORS = (pd.Series, pd.DataFrame, pd.Index, ExtensionArray, list, tuple, range)


@dataclass(frozen=True, eq=False)
class Frame:
    """A table, and further variables with the same rows: matrices, and vectors from a scope."""

    table: pd.DataFrame
    extra: Mapping[str, Values] = field(default_factory=dict)
    borrowed: frozenset[str] = frozenset()  # those of `extra` that come from a scope
    withheld: frozenset[str] = frozenset()  # columns that a pickle has left out

    def __len__(self) -> int:
        return len(self.table)

    def __contains__(self, name: str) -> bool:
        return (name := self.header(name)) in self._places or name in self.extra

    def __getitem__(self, name: str) -> Values:
        name = self.header(name)
        if name in self.extra:
            return self._ordinary(name, self.extra[name])
        if name not in self._places:
            raise self.no_column(name)
        if name in self._repeated:
            raise StatdiscError(f"The data has several columns named {quote(name)}. Rename them.")
        return self._ordinary(name, self.table[self._labels[self._places[name]]])

    def _ordinary(self, name: str, values: Values) -> Values:
        """Decimals are converted once, and only if they are read."""
        if name in self._converted or values.ndim > 1:
            return self._converted.get(name, values)
        if (found := ordinary(values)) is not values:
            self._converted[name] = found
        return found

    @cached_property
    def _converted(self) -> dict[str, pd.Series]:
        return {}

    @property
    def index(self) -> pd.Index:
        return self.table.index.view()  # whose name a result's owner may change

    @property
    def names(self) -> list[str]:
        return [*self._places, *self.extra]

    @property
    def own_names(self) -> list[str]:
        """The names of the data's columns, without the vectors from a scope."""
        return [*filterfalse(self.borrowed.__contains__, self.names)]

    def header(self, name: str) -> str:
        """The name as the data spells it, if just one differs only in spaces or composition."""
        if name in self._places or name in self.extra:
            return name
        alike = self._spellings.get(tidy(name), ())
        return alike[0] if len(alike) == 1 else name

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in self._places:
            found.setdefault(tidy(name), []).append(name)
        return found

    @cached_property
    def _labels(self) -> list[Any]:
        return self.table.columns.tolist()

    @cached_property
    def _places(self) -> dict[str, int]:
        return dict(zip(map(str, self._labels), range(len(self._labels)), strict=True))

    @cached_property
    def _repeated(self) -> set[str]:
        if len(self._places) == self.table.shape[1]:
            return set()
        return {name for name, times in Counter(map(str, self.table.columns)).items() if times > 1}

    def numeric_places(self, names: Sequence[str]) -> Ints:
        """Each column's place in the table, or -1 unless it is unique and of numpy's numbers."""
        dtypes = self.table.dtypes.tolist()
        # They are told apart by identity, since a category's hash looks at all its levels.
        kinds = dict(zip(map(id, dtypes), dtypes, strict=True))
        numeric = {
            key for key, kind in kinds.items() if isinstance(kind, np.dtype) and kind.kind in "fiu"
        }
        usable = np.fromiter(map(numeric.__contains__, map(id, dtypes)), bool, len(dtypes))
        usable[
            [self._places[name] for name in (*self._repeated, *self.extra) if name in self._places]
        ] = False
        places = np.fromiter(map(self._places.get, names, repeat(-1)), np.intp, len(names))
        return np.where(np.append(usable, False)[places], places, -1)

    def numbers(self, places: Ints) -> Floats:
        """The columns at some `numeric_places` as a matrix, which may be the user's own memory."""
        return self.table.iloc[:, as_slice(places)].to_numpy(dtype=float)

    def with_columns(self, columns: Mapping[str, Values]) -> Frame:
        return replace(self, extra={**self.extra, **columns}) if columns else self

    def borrowing(self, columns: Mapping[str, Values]) -> Frame:
        """The frame with these vectors from a scope."""
        borrowed = self.borrowed | columns.keys()
        return replace(self.with_columns(columns), borrowed=borrowed) if columns else self

    def snapshot(self, copied: Mapping[str, Floats] | None = None) -> Frame:
        """A copy of the frame. The columns that are `copied` already are not copied again."""
        if not copied:
            return replace(self, table=self.table.copy())
        columns = {
            place: copied[str(label)] if str(label) in copied else values.array.copy()
            for place, (label, values) in enumerate(self.table.items())
        }
        table = pd.DataFrame(columns, self.index, copy=False)
        table.columns = self.table.columns
        return replace(self, table=table)

    def take(self, rows: Ints | None, names: Iterable[str] | None = None) -> Frame:
        """Some rows (None for all), of all columns or of those that exist among `names`."""
        if rows is None:
            return self
        frame = self if names is None else self.only(names)
        extra = {name: values.take(rows) for name, values in frame.extra.items()}
        return replace(frame, table=frame.table.take(rows), extra=extra)

    def only(self, names: Iterable[str]) -> Frame:
        """The columns that exist among `names`."""
        wanted = set(map(self.header, names))
        if self._repeated:
            places = [place for place, label in enumerate(self._labels) if str(label) in wanted]
        else:
            places = sorted(self._places[name] for name in wanted if name in self._places)
        return Frame(
            self.table.iloc[:, places],
            {name: v for name, v in self.extra.items() if name in wanted},
            self.borrowed & wanted,
        )

    def numbered(self) -> Frame:
        """The frame with row numbers in place of its index, whose labels may name people."""
        extra = {name: values.reset_index(drop=True) for name, values in self.extra.items()}
        return Frame(self.table.reset_index(drop=True), extra, self.borrowed)

    def require(self, names: Collection[str], what: str) -> None:
        """Refuse a frame that lacks one of the columns. `what` is its name in the message."""
        for name in names:
            if name not in self:
                raise self.no_column(name, what, names)

    def no_column(
        self, name: str, what: str = "The data", needed: Collection[str] = ()
    ) -> StatdiscError:
        """The error for a missing column, with the likely cause. It suggests no `needed` name."""
        found = self.names
        if name in self.withheld:
            return StatdiscError(
                f"The fit did not use the column {quote(name)}, so its pickle left that out. "
                "Pass the data again, as in update(data=...)."
            )
        if not found:
            return StatdiscError(f"There is no variable {quote(name)}, and no data with columns.")
        hint = nearest(name, set(found).difference(needed))
        marks = [mark for mark in ";\t|," if mark in found[0]]
        if marks and len(found) <= 2:
            hint = " Was the file read with the wrong separator? "
            hint += f"Try {option('separator', repr(marks[0]))}."
        elif sum(label.startswith("Unnamed: ") for label in found) * 2 >= len(found) or (
            len(found) == 1 and not isinstance(self.index, pd.RangeIndex)
        ):
            hint = f" Is there a title above the header? Read the file with {option('skip')}."
        elif name in self.index.names:
            hint = " It is the index; call reset_index() first."
        elif isinstance(self.table.columns, pd.MultiIndex):
            hint = (
                " Its header has several rows. Join them: data.columns = "
                "['_'.join(filter(None, map(str, parts))) for parts in data.columns]."
            )
        elif len(alike := self._spellings.get(tidy(name), ())) > 1:
            hint = f" It could be any of {listing(alike)}. Rename them."
        elif any(label.strip() == f'"{name}"' for label in found) and option("padded"):
            hint = f" Read the file with {option('padded')}."
        elif len(found) == 1:
            hint += f" If the file has more, check {option('separator')} and {option('skip')}."
        elif not hint and not any(isinstance(label, str) for label in self.table.columns):
            hint = " Write a number that names a column in backticks, as in 'y ~ `0` + `1`'."
        elif not hint and 2 * pd.notna(pd.to_numeric(found, errors="coerce")).sum() > len(found):
            hint = f" If the file has no header, read it with {option('no header')}."
        return StatdiscError(
            f"{what} has no column {quote(name)}. It has {listing(found, 12)}.{hint}"
        )


def pruned(index: pd.Index) -> pd.Index:
    """An index without the labels of other rows, which some kinds keep."""
    if isinstance(index, pd.MultiIndex):
        levels = [pruned(index.get_level_values(k)) for k in range(index.nlevels)]
        return pd.MultiIndex.from_arrays(levels, names=index.names).remove_unused_levels()
    return index.remove_unused_categories() if isinstance(index, pd.CategoricalIndex) else index


def as_slice(places: Ints) -> Ints | slice:
    """The places as a slice, which needs no copy, if they are consecutive."""
    consecutive = len(places) > 0 and (np.diff(places) == 1).all()
    return slice(places[0], places[-1] + 1) if consecutive else places


def is_vector(value: object) -> bool:
    """Whether a value could hold one entry, or one row, per observation."""
    if isinstance(value, np.ndarray):
        return value.ndim in (1, 2)
    return isinstance(value, _VECTORS) or foreign(value) is not None


def common_index(values: Iterable[Any]) -> pd.Index | None:
    """The index for separate vectors: as long as the first, with a pandas one's labels if any."""
    vectors = [value for value in values if is_vector(value)]
    if not vectors:
        return None
    for vector in vectors:
        if isinstance(vector, pd.Series | pd.DataFrame) and len(vector) == len(vectors[0]):
            return vector.index
    return pd.RangeIndex(len(vectors[0]))


def aligned(name: str, value: Any, index: pd.Index) -> Values:
    """A copy of a separate vector on `index`. One with labels of its own is matched by them."""
    if not is_vector(value):
        if not pd.api.types.is_scalar(value):
            raise StatdiscError(f"{quote(name)} is a {type(value).__name__}, not a column.")
        return pd.Series(value, index=index)
    if len(value) != len(index):
        cure = "" if len(index) else " If it is read in batches, make that a column of the source."
        raise StatdiscError(
            f"{quote(name)} has {count(len(value), 'value')}, "
            f"but the data has {count(len(index), 'row')}.{cure}"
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
    if (other := foreign(value)) is not None:
        value = _from_foreign(other)
    if isinstance(value, np.ndarray) and value.ndim > 1:
        cells = int(np.prod(value.shape[1:]))
        return pd.DataFrame(value.reshape(len(value), cells), index=index, copy=True)
    return pd.Series(value, index=index, copy=True)


def foreign(value: object) -> Any:
    """narwhals' view of a frame or column from a library other than pandas; else None."""
    if not hasattr(value, "__len__") or isinstance(value, (*_VECTORS, np.ndarray, Mapping, str)):
        return None
    import narwhals.stable.v2 as nw

    found = nw.from_native(value, eager_only=True, allow_series=True, pass_through=True)
    return found if isinstance(found, nw.DataFrame | nw.Series) else None


def _from_foreign(values: Any) -> Any:
    import narwhals.stable.v2 as nw

    if isinstance(values, nw.DataFrame):
        return values.to_numpy()
    if is_converted(kind := getattr(native := values.to_native(), "type", None)):  # of Arrow
        return pd.arrays.ArrowExtensionArray(native)
    if isinstance(dtype := values.dtype, nw.Enum | nw.Categorical):
        levels = getattr(dtype, "categories", None)
        if getattr(kind, "ordered", False):
            levels = native.unify_dictionaries().combine_chunks().dictionary.to_pylist()
        return pd.Categorical(values.to_list(), levels, ordered=levels is not None)
    if isinstance(dtype, nw.Int128 | nw.UInt128):
        return np.array([x if x is None else Decimal(x) for x in values.to_list()], dtype=object)
    if (dtype.is_integer() or dtype == nw.Boolean) and values.null_count():
        whole = "UInt64" if dtype == nw.UInt64 else "Int64"
        return pd.array(values.to_list(), whole if dtype.is_integer() else "boolean")
    if zone := getattr(dtype, "time_zone", None):
        return pd.DatetimeIndex(values.to_numpy(), tz="UTC").tz_convert(zone).array
    if (dtype.is_nested() and not isinstance(dtype, nw.Array)) or str(kind).endswith(".uuid>"):
        return pd.Series(values.to_list(), dtype=object).array
    return values.to_numpy()
