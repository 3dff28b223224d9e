"""From whatever the user passes as data to a `Frame`."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from statdisc.base.errors import AllRowsNeeded, StatdiscError
from statdisc.base.types import Data
from statdisc.frames.frame import Frame, aligned, common_index, foreign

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
    """The frame, without what its file's format has done to it."""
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
    """Under a header with outer spaces, those of the cells are the separator's too."""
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
    """Numbers again, if pandas made categories of them for SPSS value labels that none has."""
    categories = getattr(values.dtype, "categories", None)
    return values.astype(float) if categories is not None and categories.dtype == float else values
