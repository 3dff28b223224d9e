"""Dataclasses and named tuples as JSON, by the annotations of their fields.

The annotations say what is built, so a file never names a class or a function. An array or list
gives its shape in words: ``Annotated[Ints, "nodes classes-1 < columns"]`` has a row for each node,
a column for each class but one, and values from 0 to below the number of columns. A word stands
for one size throughout a record and the records inside it.
"""

import dataclasses
import re
import typing
from functools import cache
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

import numpy as np
import pandas as pd

from statdisc.base.types import Bools, Bytes, Floats, Ints
from statdisc.store.values import read_value, write_float, write_value

#: Marks a field that already holds JSON.
Json: typing.TypeAlias = Annotated[Any, "json"]
Sizes = dict[str, int]

_DTYPES: dict[Any, Any] = {Floats: float, Ints: np.intp, Bools: bool, Bytes: np.uint8}


class _Frame(typing.NamedTuple):
    """A stored data frame, whose index is 0, 1, ... and so needs only its name."""

    rows_name: str | None
    columns: list[str]
    values: list[list[Any]]


class _Array(typing.NamedTuple):
    """A stored array whose annotation gives no type or shape, as in a user's transform."""

    type: str
    shape: list[int]
    values: Floats


def write(value: Any, hint: Any) -> Any:
    """A value of the type `hint` as JSON."""
    kind, _ = _unwrapped(hint)
    if value is None or hint is Json:
        return value
    if members := _members(kind):
        member = next(m for m in members if _is_instance(value, _unwrapped(m)[0]))
        stored, several = write(value, member), sum(map(_is_record, members)) > 1
        return {"type": member.__name__, **stored} if several else stored
    if kind in _DTYPES:
        array = np.asarray(value, dtype=_DTYPES[kind])
        return _write_floats(array) if array.dtype == float else array.tolist()
    if get_origin(kind) is list:
        return [write(item, get_args(kind)[0]) for item in value]
    if get_origin(kind) is dict:
        return {name: write(item, get_args(kind)[1]) for name, item in value.items()}
    if kind is pd.DataFrame:
        values = [column.tolist() for _, column in value.items()]
        return write(_Frame(value.index.name, list(value.columns), values), _Frame)
    if kind is np.ndarray:
        array = np.asarray(value)
        if array.dtype.kind not in "fiub":
            raise TypeError(f"it has an array of {array.dtype}, and not of numbers")
        return write(_Array(array.dtype.name, list(array.shape), array.ravel()), _Array)
    if _is_record(kind):
        return {name: write(getattr(value, name), own) for name, own in fields_of(kind).items()}
    if kind is Any:
        return write_value(value)
    if kind not in (float, int, bool, str):
        raise TypeError(f"{getattr(kind, '__name__', kind)} is not a type that a file can hold")
    return write_float(float(value)) if kind is float else kind(value)


def read(stored: Any, hint: Any, sizes: Sizes, where: str) -> Any:
    """The value of the type `hint` that `write` stored.

    `sizes` has the size of each word of a shape that is known so far. Unsound content raises a
    ValueError, which names the field by its path `where`.
    """
    kind, shape = _unwrapped(hint)
    if hint is Json or kind is Any:
        return stored if hint is Json else read_value(stored)
    if members := _members(kind):
        if sum(map(_is_record, members)) > 1 and isinstance(stored, dict):
            members = [member for member in members if member.__name__ == stored.get("type")]
            stored = {name: item for name, item in stored.items() if name != "type"}
        for member in members:
            if _may_be(stored, _unwrapped(member)[0]):
                return read(stored, member, sizes, where)
    if _members(kind) or not _may_be(stored, kind):
        raise ValueError(f"{where} is of the wrong kind")
    if kind in _DTYPES:
        return _read_array(stored, _DTYPES[kind], shape, sizes, where)
    if get_origin(kind) is list:
        _check_shape([len(stored)] if shape else [], shape.split(), sizes, where)
        return [read(item, get_args(kind)[0], dict(sizes), where) for item in stored]
    if get_origin(kind) is dict:
        return {name: read(item, get_args(kind)[1], sizes, where) for name, item in stored.items()}
    if kind is pd.DataFrame:
        name, columns, values = read(stored, _Frame, sizes, where)
        series = [pd.Series(v, dtype=object if any(x is None for x in v) else None) for v in values]
        return pd.DataFrame(dict(zip(columns, series, strict=True))).rename_axis(name)
    if kind is np.ndarray:
        dtype, lengths, numbers = read(stored, _Array, sizes, where)
        return numbers.reshape(lengths).astype(dtype)
    if _is_record(kind):
        own, hints = dict(sizes), fields_of(kind)
        if odd := sorted(stored.keys() ^ hints.keys()):
            raise ValueError(
                f"{where} {'lacks' if odd[0] in hints else 'has an unknown'} {odd[0]!r}"
            )
        return kind(**{n: read(stored[n], h, own, f"{where}.{n}") for n, h in hints.items()})
    return float(stored) if kind is float else stored


@cache
def fields_of(record: type) -> dict[str, Any]:
    """The annotation of each field."""
    hints = typing.get_type_hints(record, include_extras=True)
    return {name: hint for name, hint in hints.items() if get_origin(hint) is not typing.ClassVar}


def _write_floats(array: Floats) -> Any:
    """Nested lists. Counts and zeros are many, so they are written without their ``.0``."""
    cells, odd = array.astype(object), ~np.isfinite(array)
    whole = (array == np.floor(array)) & ~np.signbit(array) & (array <= 2**53)
    cells[whole] = array[whole].astype(np.int64)
    cells[odd] = [write_float(number) for number in cells[odd]]
    return cells.tolist()


def _read_array(stored: Any, dtype: Any, shape: str, sizes: Sizes, where: str) -> np.ndarray:
    try:
        numbers = np.array(stored, dtype=float)
    except (TypeError, ValueError, OverflowError):
        raise ValueError(f"{where} is not an array of numbers") from None
    words, _, bound = shape.partition(" < ")
    if shape:
        later = words.split()[numbers.ndim :] if not numbers.size else []  # [] has no inner axes
        numbers = numbers.reshape(*numbers.shape, *(_size(word, sizes) or 0 for word in later))
        _check_shape(numbers.shape, words.split(), sizes, where)
    if dtype is not float:
        low, high = (0, _size(bound, sizes) or 0) if bound else (-(2**53), 2**53)
        if not ((numbers >= low) & (numbers < high) & (numbers == numbers.round())).all():
            raise ValueError(f"{where} has a number that is out of its range")
    return numbers.astype(dtype, copy=False)


def _check_shape(shape: Any, words: list[str], sizes: Sizes, where: str) -> None:
    for word, size in zip(words, shape, strict=False):
        name, offset = _parts(word)
        sizes.setdefault(name, size - offset)
    if list(shape) != [_size(word, sizes) for word in words]:
        raise ValueError(f"{where} has the wrong shape")


def _size(word: str, sizes: Sizes) -> int | None:
    name, offset = _parts(word)
    return int(word) if word.isdigit() else sizes[name] + offset if name in sizes else None


def _parts(word: str) -> tuple[str, int]:
    """A word such as ``classes-1``, as its name and its offset."""
    name = re.split("[+-]", word)[0]
    return name, int(word[len(name) :] or 0)


def _unwrapped(hint: Any) -> tuple[Any, str]:
    """The type and the shape of an annotation."""
    kind, *shape = get_args(hint) if get_origin(hint) is Annotated else (hint, "")
    return kind, shape[0]


def _members(kind: Any) -> list[Any]:
    return list(get_args(kind)) if get_origin(kind) in (Union, UnionType) else []


def _is_record(kind: Any) -> bool:
    return isinstance(kind, type) and (dataclasses.is_dataclass(kind) or hasattr(kind, "_fields"))


def _is_instance(value: Any, kind: Any) -> bool:
    return isinstance(value, np.ndarray if kind in _DTYPES else get_origin(kind) or kind)


def _may_be(stored: Any, kind: Any) -> bool:
    """Whether a value of this type is stored as this kind of JSON."""
    if kind in _DTYPES:
        return isinstance(stored, list)
    if kind is float:
        return type(stored) in (int, float) or stored in ("NaN", "Inf", "-Inf")
    is_object = _is_record(kind) or kind in (pd.DataFrame, np.ndarray)
    return type(stored) is (dict if is_object else get_origin(kind) or kind)
