"""Labels, settings and constants as JSON. A type that JSON lacks is stored with its name."""

import datetime
import decimal
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from statdisc.base.errors import StatdiscError, quote

_TYPES = {kind.__name__: kind for kind in (bool, int, float, str)}

#: By name: the classes, how a value becomes simpler ones, and how those become the value again.
_KINDS: dict[str, tuple[Any, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "float": (float, lambda number: str(write_float(number)), float),
    "int": (int, str, int),
    "tuple": (tuple, list, tuple),
    "set": ((set, frozenset), lambda items: sorted(items, key=repr), set),
    "dict": (dict, lambda items: [*map(list, items.items())], dict),
    "array": (np.ndarray, list, np.array),
    "index": (pd.Index, list, lambda items: pd.Index(items, tupleize_cols=False)),
    "series": (pd.Series, lambda s: [s.index, list(s)], lambda s: pd.Series(s[1], s[0])),
    "interval": (pd.Interval, lambda i: [i.left, i.right, i.closed], lambda i: pd.Interval(*i)),
    "timestamp": (datetime.datetime, lambda time: time.isoformat(), pd.Timestamp),
    "date": (datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    "duration": (datetime.timedelta, lambda time: pd.Timedelta(time).value, pd.Timedelta),
    "decimal": (decimal.Decimal, str, decimal.Decimal),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "type": (type, lambda kind: kind.__name__, _TYPES.__getitem__),
}


def write_float(number: float) -> float | str:
    """A number as JSON. Those that are not finite are the words that R's jsonlite reads."""
    if math.isfinite(number):
        return number
    return "NaN" if math.isnan(number) else "Inf" if number > 0 else "-Inf"


def write_value(value: Any) -> Any:
    """A value as JSON, or an error if it is of no known kind."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = pd.array([value])[0]
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or type(value) in (bool, str):
        return value
    if type(value) in (int, float) and abs(value) <= 2**53:  # JSON tools respell larger ones
        return value
    if isinstance(value, list | range) or (isinstance(value, np.ndarray) and value.dtype == object):
        return [write_value(item) for item in value]
    unknown_type = isinstance(value, type) and value not in _TYPES.values()
    unknown_type |= isinstance(value, int) and type(value) is not int  # as in an IntEnum
    for name, (classes, simplify, _) in _KINDS.items():
        if isinstance(value, classes) and not unknown_type:
            return {"type": name, "value": write_value(simplify(value))}
    raise StatdiscError(f"{quote(value)} is a {type(value).__name__}, which a file cannot hold.")


def read_value(stored: Any) -> Any:
    """The value that `write_value` stored."""
    if isinstance(stored, list):
        return [read_value(item) for item in stored]
    if isinstance(stored, dict):
        return _KINDS[stored["type"]][2](read_value(stored["value"]))
    return stored
