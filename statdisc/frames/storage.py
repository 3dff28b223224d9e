"""Decimals and intervals, as the floats and durations that terms can work with."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from statdisc.base.errors import StatdiscError, quote
from statdisc.base.types import Floats

#: A float holds every whole number below the first, and every power of ten up to the second.
_WHOLE, _POWER = 2**53, 22
_INTERVAL = np.dtype([("months", "i4"), ("days", "i4"), ("nanoseconds", "i8")])


def ordinary(values: pd.Series) -> pd.Series:
    """The column, converted if it holds decimals, intervals or half-precision floats."""
    found = None
    if isinstance(values.dtype, pd.ArrowDtype):
        import pyarrow as pa

        if is_converted(values.dtype.pyarrow_dtype):
            found = from_arrow(pa.chunked_array(pa.array(values.array)).combine_chunks())
    elif values.dtype == np.float16:  # which pandas cannot hash
        found = values.to_numpy(float)
    elif values.dtype == object and len(cells := values.to_numpy()):
        first = cells[pd.notna(cells).argmax() if pd.isna(cells[:1])[0] else 0]
        if isinstance(first, pd.DateOffset):
            raise StatdiscError(
                f"{quote(values.name)} holds intervals of time. Leave it out, or turn it into a "
                "number, such as the days."
            )
        if isinstance(first, Decimal) and infer_dtype(values.dropna()) == "decimal":
            found = _told_apart(values.to_numpy(float, na_value=np.nan), lambda: cells)
    return values if found is None else pd.Series(found, values.index, found.dtype, values.name)


def is_converted(kind: Any) -> bool:
    """Whether an Arrow type is one for `from_arrow`."""
    return str(kind).startswith(("decimal", "month_day_nano"))


def from_arrow(values: Any) -> np.ndarray:
    """An Arrow array of decimals as the nearest floats, or one of intervals as durations."""
    kind, gaps = values.type, values.is_null().to_numpy(zero_copy_only=False)
    width = kind.bit_width // 8
    cells = np.frombuffer(values.buffers()[1] or b"", np.uint8)[values.offset * width :]
    cells = cells[: len(values) * width]
    if not hasattr(kind, "scale"):
        parts = cells.view(_INTERVAL)
        days = 30 * parts["months"].astype(np.int64) + parts["days"]  # as SQL engines count a month
        durations = days.astype("m8[D]") + (parts["nanoseconds"] // 1000).astype("m8[us]")
        return np.where(gaps, np.timedelta64("NaT"), durations)
    # Arrow's own cast is not correctly rounded. The quotient of two exact floats is.
    words = cells.view(f"i{min(width, 8)}").reshape(len(values), max(width // 8, 1))
    x = words[:, 0].astype(float)
    fits = (np.abs(x) < _WHOLE) & (words[:, 1:] == words[:, :1] >> 63).all(axis=1)
    if not (0 <= kind.scale <= _POWER and (fits | gaps).all()):
        return from_digits(values.cast("string"))
    x[gaps] = np.nan
    return x / float(10**kind.scale)


def from_digits(values: Any) -> np.ndarray:
    """An Arrow array of numbers that are written out, as the nearest floats."""
    x = values.cast("float64").to_numpy(zero_copy_only=False)
    return _told_apart(x, lambda: [text and Decimal(text) for text in values.to_pylist()])


def _told_apart(x: Floats, exact: Callable[[], Any]) -> np.ndarray:
    """The floats; but long numbers without decimal places may be identifiers, and stay exact."""
    if not (large := np.flatnonzero((np.abs(x) >= _WHOLE) & np.isfinite(x))).size:
        return x
    cells, given = x.astype(object), exact()
    if any(given[k].as_tuple().exponent < 0 for k in large):
        return x
    cells[large] = [int(given[k]) for k in large]
    return cells
