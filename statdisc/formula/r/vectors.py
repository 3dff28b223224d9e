"""R's three kinds of vector, from whatever a term holds: numbers, logicals and text."""

from dataclasses import dataclass
from numbers import Real
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from statdisc.base import limits
from statdisc.base.errors import StatdiscError, quote
from statdisc.base.types import Floats
from statdisc.frames.columns import as_numbers, kind_of
from statdisc.frames.text import tidy


@dataclass(frozen=True, eq=False)
class Declared:
    """Values that the formula declares to be a factor, with the contrast it asks for."""

    values: pd.Series
    contrast: Any = None


def plain(x: Any) -> Any:
    """A value without its declaration as a factor."""
    return x.values if isinstance(x, Declared) else x


def as_series(x: Any) -> pd.Series:
    """Any vector, or a single value, as a Series."""
    x = x.reshape(1) if isinstance(x, np.ndarray) and not x.ndim else plain(x)
    return x if isinstance(x, pd.Series) else pd.Series(list(x) if isinstance(x, set) else x)


def kind(x: Any) -> str:
    """`kind_of` for any value of a term."""
    if isinstance(x, Declared):
        return "category"
    if isinstance(x, bool | np.bool_):
        return "boolean"
    if isinstance(x, Real) or np.ndim(x) == 2:
        return "number"
    return kind_of(as_series(x))


def is_numeric(x: Any) -> bool:
    """Whether arithmetic applies. Booleans count as 0 and 1."""
    return kind(x) in ("number", "boolean")


def numbers(x: Any) -> Floats:
    """Floats of the same shape, with NaN for missing."""
    if not is_numeric(x):
        if (present := as_series(x).dropna()).empty:
            return np.full(np.shape(plain(x)), np.nan)
        raise StatdiscError(f"it needs numbers, and got the label {quote(present.iloc[0])}.")
    if isinstance(x, pd.Series | pd.DataFrame):
        return as_numbers("", x)
    return np.asarray(x, dtype=float)


def truths(x: Any) -> Floats:
    """Logicals as 1, 0 and NaN. Every number but 0 is true."""
    return np.abs(np.sign(numbers(x)))


def text_of(label: Any, *, spaces: bool = False) -> str:
    """One label as R writes it. Its outer `spaces` count only in functions of text."""
    if isinstance(label, bool | np.bool_):
        return "TRUE" if label else "FALSE"
    if isinstance(label, float | np.floating):
        return f"{label + 0.0:.15g}"
    return normalize("NFC", str(label)) if spaces else tidy(str(label))


def texts(x: Any, *, spaces: bool = False) -> np.ndarray:
    """The labels as text, with None for missing."""
    codes, labels = as_series(x).factorize()
    written = np.array([*(text_of(label, spaces=spaces) for label in labels), None], dtype=object)
    return written[codes].reshape(np.shape(plain(x)) if not isinstance(x, set) else -1)


def like(values: Any, *operands: Any) -> Any:
    """A result in the form of its operands: a Series if one is, and a scalar if all are."""
    if np.ndim(values) == 0:
        return values.item() if isinstance(values, np.ndarray | np.generic) else values
    for x in map(plain, operands):
        if isinstance(x, pd.Series) and x.shape == values.shape:
            return pd.Series(values, x.index, name=x.name)
        if isinstance(x, pd.DataFrame) and x.shape == values.shape:
            return pd.DataFrame(values, x.index, x.columns)
    return values


def logical(values: Any, missing: Any, *operands: Any) -> Any:
    """Booleans, of which some may be `missing`, in the form of the operands."""
    values, missing = np.broadcast_arrays(np.asarray(values, dtype=bool), missing)
    if not missing.any():
        return like(values.copy(), *operands)
    if values.ndim != 1:
        return like(np.where(missing, np.nan, values), *operands)
    return as_series(like(pd.arrays.BooleanArray(values, missing, copy=True), *operands))


def whole(value: Any) -> Any:
    """A count as an int, since R does not tell 3 from 3.0. Anything else stays as it is."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def combine(*values: Any, **named: Any) -> np.ndarray:
    """R's ``c``: one flat vector. Numbers among text become text."""
    parts = [value for value in (*values, *named.values()) if value is not None]
    if any(kind(part) in ("text", "category") for part in parts):
        return np.concatenate([np.ravel(texts(part, spaces=True)) for part in parts])
    return np.concatenate([np.ravel(part, "F") for part in parts] or [np.empty(0)])


def cbind(*columns: Any, **named: Any) -> Floats:
    """R's ``cbind``."""
    parts = [numbers(column) for column in (*columns, *named.values())]
    rows = max(len(np.atleast_1d(part)) for part in parts)
    return np.column_stack([part if part.ndim else np.full(rows, part) for part in parts])


def seq(
    from_: float | None = None,
    to: float | None = None,
    by: float | None = None,
    length_out: int | None = None,
) -> np.ndarray:
    """R's ``seq``."""
    if from_ is None and to is not None and length_out is not None:
        return to - (1 if by is None else by) * np.arange(_length(length_out))[::-1]
    from_ = 1 if from_ is None else from_
    if to is None and length_out is None:
        from_, to = 1, from_
    if length_out is not None and to is not None:
        return np.linspace(from_, to, _length(length_out))
    if to is None:
        return from_ + (1 if by is None else by) * np.arange(_length(length_out))
    by = (1 if to >= from_ else -1) if by is None else by
    steps = from_ + by * np.arange(_length(np.floor((to - from_) / by + 1e-10) + 1))
    return np.minimum(steps, to) if by > 0 else np.maximum(steps, to)


def rep(x: Any, times: Any = 1, length_out: int | None = None, each: int = 1) -> np.ndarray:
    """R's ``rep``."""
    x, counts = combine(x), np.asarray(times, dtype=int)
    _length(each * (counts.sum() if counts.ndim else len(x) * float(counts)))
    x = np.repeat(x, each)
    if length_out is not None:
        return np.resize(x, _length(length_out // 1))
    return np.repeat(x, counts) if counts.ndim else np.tile(x, counts)


def rev(x: Any) -> np.ndarray:
    """R's ``rev``."""
    return np.asarray(x)[::-1]


def sort(x: Any, decreasing: bool = False) -> np.ndarray:
    """R's ``sort``."""
    return as_series(x).dropna().sort_values(ascending=not decreasing).to_numpy()


def unique(x: Any) -> np.ndarray:
    """R's ``unique``, without missing values."""
    return np.asarray(as_series(x).dropna().unique())


def pick(x: Any, places: Any, columns: bool = False) -> Any:
    """R's ``x[places]``, or with `columns` its ``x[, places]``: from 1, or all but those."""
    x = x if isinstance(x, pd.DataFrame) else np.asarray(x)
    x = x[:, None] if columns and x.ndim == 1 else x  # in R, scale(x) is a matrix
    if kind(places) == "category":
        raise StatdiscError("a factor is no index. For its labels, use as.character().")
    if kind(places) == "text":
        return x[places if np.ndim(places) == 0 else list(places)]
    every, wanted = np.arange(x.shape[-1]), np.asarray(places)
    if kind(places) == "boolean":
        chosen = every[wanted]
    elif (wanted < 0).all():
        chosen = np.delete(every, -wanted.astype(int) - 1)
    elif ((wanted >= 1) & (wanted < len(every) + 1)).all():
        chosen = every[wanted.astype(int) - 1]
    else:
        raise StatdiscError(f"as in R, this index counts from 1 to {len(every):,}.")
    chosen = chosen[0] if x.ndim == 2 and chosen.shape == (1,) else chosen
    return x.iloc[:, chosen] if isinstance(x, pd.DataFrame) else like(x[..., chosen])


def _length(length: Any) -> int:
    if not 0 <= length <= limits.SEQUENCE:
        raise StatdiscError(
            f"a sequence would have {length:,.0f} values; the limit is {limits.SEQUENCE:,}."
        )
    return int(np.ceil(length))
