"""Reading what the user passes: the data, and its rows' weights, subset, groups and folds."""

import sys
from collections.abc import Mapping
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from statdisc.base import limits
from statdisc.base.errors import AllRowsNeeded, StatdiscError, count, quote
from statdisc.base.types import Bools, Data, Floats, Ints, Subset, Weights
from statdisc.frames.columns import as_numbers, kind_of
from statdisc.frames.frame import Frame, aligned, common_index, foreign, is_vector

#: What pandas would have read as missing, but for the space before it.
_MISSING = ["", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A"]
_LAZY = {
    "dask.dataframe": "DataFrame",
    "polars": "LazyFrame",
    "duckdb": "DuckDBPyRelation",
    "pyarrow.dataset": "Dataset",
}


def read_frame(data: Data | Frame) -> Frame:
    """A frame of any library, a dict of columns, records, or one row. It may share their memory."""
    if isinstance(data, Frame):
        return data
    if lazy_engine(data):
        raise AllRowsNeeded("This call")
    if isinstance(data, pd.Series):
        return _from_pandas(pd.DataFrame([data.to_dict()], index=[data.name]))
    if isinstance(data, pd.DataFrame):
        return _from_pandas(data)
    if is_records(data):
        return _from_pandas(pd.DataFrame(data))
    if hasattr(table := foreign(data), "iter_columns"):
        data = {column.name: column.to_native() for column in table.iter_columns()}
    if not isinstance(data, Mapping):
        cure = " Call its collect() first." if hasattr(data, "collect") else ""
        if isinstance(data, str):
            cure = " The formula comes first." if "~" in data else " Read the file with pandas."
        raise StatdiscError(
            "The data must be a pandas or polars frame, an Arrow table, a dict of columns or a "
            f"list of records, not {type(data).__name__}.{cure}"
        )
    index = common_index(data.values())
    if index is None:
        return _from_pandas(pd.DataFrame([data]))
    columns = {str(name): aligned(str(name), value, index) for name, value in data.items()}
    vectors = {name: v.array for name, v in columns.items() if v.ndim == 1}
    frame = _from_pandas(pd.DataFrame(vectors, index=index))
    return frame.with_columns({name: v for name, v in columns.items() if v.ndim == 2})


def lazy_engine(data: Any) -> str | None:
    """The library whose unread table this is; None for anything else."""
    for module, kind in _LAZY.items():  # nobody has such a table without having imported it
        if isinstance(data, getattr(sys.modules.get(module), kind, ())):
            return module.partition(".")[0]
    return None


def is_records(data: Any) -> bool:
    """Whether the data is a list of dicts, or an array with named fields."""
    if isinstance(data, np.ndarray):
        return data.dtype.names is not None and data.ndim == 1
    rows = data if isinstance(data, list | tuple) else ()
    return bool(rows) and all(isinstance(row, Mapping) for row in rows)


def _from_pandas(data: pd.DataFrame) -> Frame:
    """The frame, without the padding of a CSV file or the needless categories of an SPSS one."""
    table = pd.DataFrame(data, copy=False).copy(deep=False)
    value_labels = data.attrs.get("variable_value_labels")
    labelled = value_labels if isinstance(value_labels, Mapping) else ()
    names = [*map(str, labels := table.columns.tolist())]
    if labelled or names != [*map(str.strip, names)]:
        for place, name in enumerate(labels):
            if isinstance(name, str) and name != name.strip():
                table.isetitem(place, _unpadded(table.iloc[:, place]))
            elif name in labelled:
                table.isetitem(place, _unlabelled(table.iloc[:, place]))
    return Frame(table)


def _unpadded(values: pd.Series) -> pd.Series:
    """Strip a column's cells. Its header has outer spaces, so the separator was padded."""
    if isinstance(values.dtype, pd.CategoricalDtype) or not pd.api.types.is_string_dtype(
        values.dropna()
    ):
        return values
    bare = values.str.strip()
    if bare.equals(values):
        return values
    bare = bare.mask(bare.isin(_MISSING))
    if bare.dropna().isin(["True", "False"]).all() and bare.count():
        return bare.map({"True": True, "False": False})
    numbers = pd.to_numeric(bare, errors="coerce")
    return numbers if numbers.count() == bare.count() else bare


def _unlabelled(values: pd.Series) -> pd.Series:
    """Undo the categories that pandas makes of SPSS numbers even when no value has a label."""
    categories = getattr(values.dtype, "categories", None)
    return values.astype(float) if categories is not None and categories.dtype == float else values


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
    """A copy of the weights, rounded if all are whole numbers but for floating-point error."""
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
