"""Arguments with a value for each row: weights, a subset, groups and folds."""

from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from statdisc.base import limits
from statdisc.base.errors import StatdiscError, count, quote
from statdisc.base.types import Bools, Floats, Ints, Subset, Weights
from statdisc.frames.columns import as_numbers, kind_of
from statdisc.frames.frame import Frame, aligned, is_vector


def read_weights(weights: Weights, frame: Frame) -> Floats | None:
    """A weight for each row of the frame, NaN where it is missing."""
    if weights is None:
        return None
    if not (isinstance(weights, str) or (is_vector(weights) and np.ndim(weights) == 1)):
        raise StatdiscError(
            f"weights must be a column's name or one number for each row, not {quote(weights)}."
        )
    name = weights if isinstance(weights, str) else "weights"
    column = frame[name] if isinstance(weights, str) else aligned(name, weights, frame.index)
    numbers = _as_counts(as_numbers(name, column), single=column.dtype == np.float32)
    wrong = numbers[(numbers < 0) | np.isinf(numbers)]
    if len(wrong):
        raise StatdiscError(f"weights must be finite and not negative, but one is {wrong[0]:g}.")
    check_cases(np.nansum(numbers))
    return numbers


def _as_counts(weights: Floats, *, single: bool) -> Floats:
    """A copy, which is rounded if only floating-point error keeps it from being counts."""
    with np.errstate(invalid="ignore"):
        counts = np.rint(weights) + 0.0
        # A count of 0 may be a difference of large ones, and have their error.
        slack = (1e-6 if single else 1e-10) * counts + 1e-15 * np.nanmax(counts, initial=0)
        return weights.copy() if (np.abs(weights - counts) > slack).any() else counts


def check_cases(total: float) -> None:
    """Refuse weights whose `total` passes the limit."""
    if total > limits.CASES:
        raise StatdiscError(
            f"weights count cases, and these sum to {total:.3g}; the limit is {limits.CASES:g}."
        )


def read_subset(subset: Subset, frame: Frame) -> Bools | None:
    """Whether each row of the frame is wanted. As in R, a missing answer means no."""
    if subset is None:
        return None
    mask = aligned("subset", subset, frame.index) if is_vector(subset) else None
    if mask is None or kind_of(mask) != "boolean":
        raise StatdiscError(
            "subset must be True or False for each row, as in subset=data['year'] > 2007."
        )
    return mask.astype("boolean").to_numpy(dtype=bool, na_value=False)


def read_labels(name: str, value: Any, frame: Frame, used: Ints | None) -> Ints:
    """Groups or folds, as a code for each row of the frame that is `used` (None for all)."""
    if isinstance(value, pd.MultiIndex):
        value = value.to_flat_index()
    if not (isinstance(value, str) or (is_vector(value) and np.ndim(value) == 1)):
        raise StatdiscError(f"{name} must be a column's name or one value for each row.")
    rows = slice(None) if used is None else used
    index = frame.index[rows]
    if isinstance(value, str):
        column = frame[value].iloc[rows]
    elif len(value) == len(index):
        column = aligned(name, value, index)
    else:
        column = aligned(name, value, frame.index).iloc[rows]
    try:
        codes = label_codes(column)
    except (TypeError, NotImplementedError):
        raise StatdiscError(f"{quote(name)} holds lists or the like, not labels.") from None
    if (codes < 0).any():
        raise StatdiscError(
            f"{name} has missing values in {count((codes < 0).sum(), 'row')} to be used. "
            "Give each a label, or leave those rows out."
        )
    return codes


def take_vector(value: Any, index: pd.Index, rows: Ints) -> np.ndarray:
    """The entries of a vector for some rows, which have this `index` and these places."""
    if isinstance(value, pd.Series) and value.index.is_unique and index.isin(value.index).all():
        return value.reindex(index).to_numpy()
    value = value.to_flat_index() if isinstance(value, pd.MultiIndex) else value
    value = value.array if isinstance(value, pd.Series) else value
    return aligned("it", value, pd.RangeIndex(len(value))).to_numpy()[rows]


def label_codes(column: Any) -> Ints:
    """Labels numbered as they first appear, or -1 if blank. A stray space makes no new one."""
    codes, labels = pd.factorize(column)
    if labels.dtype.kind != "O":
        return codes
    cleaned = [normalize("NFC", str(label)).strip() or None for label in labels]
    return np.append(pd.factorize(np.array(cleaned, dtype=object))[0], -1)[codes]
