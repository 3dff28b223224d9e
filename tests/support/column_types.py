"""The column types of each engine, built from Python values by the engine itself."""

import datetime as dt
from decimal import Decimal
from typing import Any, NamedTuple
from uuid import UUID

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds

from tests.support.sources import partitioned


class Values(NamedTuple):
    """Four values of a column, and their type in a plain pandas frame."""

    kind: str
    cells: list
    dtype: Any = object

    def plain(self, cells):
        if self.dtype is float:
            cells = [np.nan if cell is None else float(cell) for cell in cells]
        # From a list, pandas would take large integers through floats.
        return pd.Series(
            np.array(cells, object) if self.dtype == "UInt64" else cells, dtype=self.dtype
        )


def whole(low, high):
    """The two greatest differ by 1, which a float would not show."""
    dtype = "Int64" if high < 2**63 else "UInt64" if high < 2**64 else object
    return Values("number", [low, high // 2, high - 1, high], dtype)


def signed(bits):
    return whole(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)


def unsigned(bits):
    return whole(0, 2**bits - 1)


def floats(dtype):
    cut = dtype(0.35)
    cells = [-1, np.nextafter(cut, dtype(0)), cut, np.nextafter(cut, dtype(1))]
    return Values("number", [float(cell) for cell in cells], dtype)


def decimals(*texts):
    return Values("number", [*map(Decimal, texts)], float)


CENTS = decimals("-0.70", "0.34", "0.35", "0.57")
LONG = decimals("-0.7", "0.1234567890123456", "0.35", "91.2345678901234567")
TINY = decimals("-7e-24", "3e-23", "35e-25", "57e-24")
HUNDREDS = decimals("-7e2", "0", "35e2", "57e2")
FLAGS = Values("flag", [False, True, False, True], "boolean")
LABELS = ["mid\t", "e\N{COMBINING ACUTE ACCENT}lan", "low\r", "high\N{NO-BREAK SPACE}"]
TEXT = Values("label", LABELS)
FACTOR = Values("label", LABELS, pd.CategoricalDtype(sorted(LABELS)))
LEVELS = [LABELS[0], "unused", *LABELS[1:]]
ORDERED = Values("label", LABELS, pd.CategoricalDtype(LEVELS, ordered=True))
WORDS = Values("label", ["b", "a10", "a9", "C c"])
YEARS = Values("number", [9, 10, 2020, 2023], "Int64")
BYTES = Values("label", [b"a", b"\xff", b"cc", b"d\x00"])
UUIDS = Values("label", [UUID(int=k * 2**125 + k) for k in range(4)])
UUID_TEXT = Values("label", [*map(str, UUIDS.cells)])
DAYS = Values("time", [dt.date(2020, 1, day) for day in (1, 2, 9, 30)])
DATES = DAYS._replace(dtype="M8[s]")
TIMES = Values("time", [dt.time(hour) for hour in (1, 2, 9, 20)])
STAMPS = Values("time", [dt.datetime(2020, 1, day, 5) for day in (1, 2, 9, 30)], "M8[us]")
ZONED = Values(
    "time", [x.replace(tzinfo=dt.UTC) for x in STAMPS.cells], "datetime64[us, Asia/Tokyo]"
)
SPANS = Values("time", [dt.timedelta(days, 60) for days in (-1, 2, 9, 45)], "m8[us]")
LISTS = Values("nested", [[1, 2], [3, 4], [5, 6], [7, 8]])
STRUCTS = Values("nested", [{"a": k} for k in range(4)])
NULLS = Values("number", [None] * 4, float)
BITS = (8, 16, 32, 64)
INTEGERS = {f"int{b}": signed(b) for b in BITS} | {f"uint{b}": unsigned(b) for b in BITS}


def _dictionary(levels, ordered):
    def build(cells):
        codes = pa.array([None if x is None else levels.index(x) for x in cells], pa.int8())
        return pa.DictionaryArray.from_arrays(codes, levels, ordered=ordered)

    return build


def _intervals(cells):
    parts = [x and (x.days // 30, x.days % 30, x.seconds * 10**9) for x in cells]
    return pa.array(parts, pa.month_day_nano_interval())


def _halves(cells):
    return pa.array(np.array(cells, float).astype(np.float16), from_pandas=True)


def _if_known(library, name, *arguments):
    """A type, or None in a version that lacks it."""
    return getattr(library, name)(*arguments) if hasattr(library, name) else None


#: For each type: its values, and the engine's type or a function that builds the column.
ARROW = {
    **{name: (values, pa.type_for_alias(name)) for name, values in INTEGERS.items()},
    "float16": (floats(np.float16), _halves),
    "float32": (floats(np.float32), pa.float32()),
    "float64": (floats(np.float64), pa.float64()),
    "decimal32": (CENTS, _if_known(pa, "decimal32", 4, 2)),
    "decimal64": (LONG, _if_known(pa, "decimal64", 18, 16)),
    "decimal128": (CENTS, pa.decimal128(4, 2)),
    "tiny decimal": (TINY, pa.decimal128(38, 30)),
    "negative scale": (HUNDREDS, pa.decimal128(4, -2)),
    "whole decimal": (whole(0, 10**19), pa.decimal128(20, 0)),
    "decimal256": (CENTS, pa.decimal256(60, 2)),
    "long decimal256": (LONG, pa.decimal256(60, 40)),
    "bool": (FLAGS, pa.bool_()),
    "string": (TEXT, pa.string()),
    "large_string": (TEXT, pa.large_string()),
    "string_view": (TEXT, pa.string_view()),
    "dictionary": (FACTOR, _dictionary(LABELS, False)),
    "ordered": (ORDERED, _dictionary(LEVELS, True)),
    "binary": (BYTES, pa.binary()),
    "uuid": (UUIDS, _if_known(pa, "uuid")),
    "date32": (DATES, pa.date32()),
    "date64": (DATES, pa.date64()),
    "time": (TIMES, pa.time64("us")),
    "timestamp": (STAMPS, pa.timestamp("s")),
    "zoned": (ZONED, pa.timestamp("ns", "Asia/Tokyo")),
    "duration": (SPANS, pa.duration("ms")),
    "interval": (SPANS, _intervals),
    "list": (LISTS, pa.list_(pa.int8())),
    "struct": (STRUCTS, pa.struct({"a": pa.int8()})),
    "null": (NULLS, pa.null()),
}
POLARS = {
    **{f"Int{b}": (signed(b), getattr(pl, f"Int{b}")) for b in (*BITS, 128)},
    **{f"UInt{b}": (unsigned(b), getattr(pl, f"UInt{b}")) for b in (*BITS, 128)},
    "Float16": (floats(np.float16), pl.Float16),
    "Float32": (floats(np.float32), pl.Float32),
    "Float64": (floats(np.float64), pl.Float64),
    "Decimal": (CENTS, pl.Decimal(4, 2)),
    "long Decimal": (LONG, pl.Decimal(38, 20)),
    "whole Decimal": (whole(0, 10**19), pl.Decimal(20, 0)),
    "Boolean": (FLAGS, pl.Boolean),
    "String": (TEXT, pl.String),
    "Categorical": (FACTOR, pl.Categorical),
    "Enum": (ORDERED, pl.Enum(LEVELS)),
    "Binary": (BYTES, pl.Binary),
    "Date": (DATES, pl.Date),
    "Time": (TIMES, pl.Time),
    "Datetime": (STAMPS, pl.Datetime("ms")),
    "zoned": (ZONED, pl.Datetime("ns", "Asia/Tokyo")),
    "Duration": (SPANS, pl.Duration("us")),
    "List": (LISTS, pl.List(pl.Int8)),
    "Struct": (STRUCTS, pl.Struct({"a": pl.Int8})),
    "Null": (NULLS, pl.Null),
}
_SIZES = dict(
    zip(("tinyint", "smallint", "integer", "bigint", "hugeint"), (*BITS, 128), strict=True)
)
DUCKDB = {
    **{name: (signed(bits), name) for name, bits in _SIZES.items()},
    **{f"u{name}": (unsigned(bits), f"u{name}") for name, bits in _SIZES.items()},
    "varint": (signed(200), "varint"),
    "real": (floats(np.float32), "real"),
    "double": (floats(np.float64), "double"),
    "decimal": (CENTS, "decimal(4, 2)"),
    "long decimal": (LONG, "decimal(18, 16)"),
    "tiny decimal": (TINY, "decimal(38, 30)"),
    "whole decimal": (whole(0, 10**19), "decimal(20, 0)"),
    "boolean": (FLAGS, "boolean"),
    "varchar": (TEXT, "varchar"),
    "enum": (ORDERED, "enum({})".format(", ".join(f"'{level}'" for level in LEVELS))),
    "blob": (BYTES, "blob"),
    "uuid": (UUID_TEXT, "uuid"),
    "date": (DATES, "date"),
    "time": (TIMES, "time"),
    "timestamp": (STAMPS, "timestamp"),
    "timestamptz": (ZONED, "timestamptz"),
    "interval": (SPANS, "interval"),
    "list": (LISTS, "int[]"),
    "struct": (STRUCTS, "struct(a int)"),
    "null": (NULLS, '"null"'),
}
DASK = {
    **{name: (values, name.title().replace("Ui", "UI")) for name, values in INTEGERS.items()},
    **{t.__name__: (floats(t), t) for t in (np.float16, np.float32, np.float64)},
    "Decimal objects": (CENTS, object),
    "UUID objects": (UUIDS, object),
    "date objects": (DAYS, object),
    "boolean": (FLAGS, "boolean"),
    "string": (TEXT, "string"),
    "category": (FACTOR, FACTOR.dtype),
    "ordered": (ORDERED, ORDERED.dtype),
    "datetime": (STAMPS, STAMPS.dtype),
    "timedelta": (SPANS, SPANS.dtype),
    **{
        f"arrow {name}": (values, kind and pd.ArrowDtype(kind))
        for name, (values, kind) in ARROW.items()
        if name in ("int8", "uint64", "float32", "bool", "string", "binary", "null")
        or "decimal" in name
    },
}
HIVE = {"hive of integers": (YEARS, "hive"), "hive of text": (WORDS, "hive")}


def _pyarrow(others, cells, kind):
    column = kind(cells) if callable(kind) else pa.array(cells, kind)
    table = pa.table({**others, "v": column})
    return ds.dataset([table[:7], table[7:]]), table


def _polars(others, cells, kind):
    cells = [x if x is None or kind != pl.Decimal else Decimal(x) for x in cells]
    frame = pl.DataFrame(others).with_columns(v=pl.Series(cells, dtype=kind))
    return pl.concat([frame[:7].lazy(), frame[7:].lazy()]), frame


_CONNECTION = duckdb.connect()
_CONNECTION.sql("set timezone = 'Asia/Tokyo'")


def _duckdb(others, cells, kind):
    def literal(cell):
        if isinstance(cell, bytes):
            cell = "".join(f"\\x{byte:02x}" for byte in cell)
        if isinstance(cell, dt.timedelta):
            cell = f"{cell.days // 30} months {cell.days % 30} days {cell.seconds} seconds"
        cell = f"{cell:f}" if isinstance(cell, Decimal) else cell
        return "null" if cell is None else repr(cell) if isinstance(cell, dict) else f"'{cell}'"

    each = zip(others["y"], others["x"], map(literal, cells), strict=True)
    rows = ", ".join(f"('{y}', {x:.17e}, {v})" for y, x, v in each)
    return _CONNECTION.sql(f"select y, x, v::{kind} as v from (values {rows}) as t(y, x, v)"), None


def _dask(others, cells, kind):
    frame = pd.DataFrame(others).assign(v=pd.Series(cells, dtype=kind))
    return partitioned(frame, [7]), frame


def _hive(engine, others, cells, folder):
    options = {"format": "parquet", "partitioning": ["v"], "partitioning_flavor": "hive"}
    ds.write_dataset(pa.table({**others, "v": cells}), folder, **options)
    return {
        "pyarrow": lambda: ds.dataset(folder, partitioning="hive"),
        "polars": lambda: pl.scan_parquet(folder, hive_partitioning=True),
        "duckdb": lambda: duckdb.read_parquet(f"{folder}/*/*.parquet", hive_partitioning=True),
        "dask": lambda: dd.read_parquet(str(folder)),
    }[engine]()


TYPES = {"pyarrow": ARROW, "polars": POLARS, "duckdb": DUCKDB, "dask": DASK}
TYPES = {engine: types | HIVE for engine, types in TYPES.items()}


def build(engine, kind, others, cells, folder):
    """A source with the column "v", and the same in the engine's own memory, if it has such."""
    if isinstance(kind, str) and kind == "hive":
        return _hive(engine, others, cells, folder), None
    builders = {"pyarrow": _pyarrow, "polars": _polars, "duckdb": _duckdb, "dask": _dask}
    return builders[engine](others, cells, kind)
