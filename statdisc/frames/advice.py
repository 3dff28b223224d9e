"""How to read a file again, in the keywords of the engine that read it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_ENGINES = ("pandas", "polars", "duckdb", "pyarrow")
#: Each option in those engines. Dask's are pandas'.
_OPTIONS = {
    "missing": ("na_values={}", "null_values={}", "nullstr={}", "ConvertOptions(null_values={})"),
    "comma": (
        "decimal=','",
        "decimal_comma=True",
        "decimal_separator=','",
        "ConvertOptions(decimal_point=',')",
    ),
    "separator": ("sep={}", "separator={}", "delim={}", "ParseOptions(delimiter={})"),
    "skip": ("skiprows=", "skip_rows=", "skip=", "ReadOptions(skip_rows=)"),
    "no header": (
        "header=None and names=",
        "has_header=False and new_columns=",
        "header=False and names=",
        "ReadOptions(column_names=)",
    ),
    "thousands": ("thousands=", "", "", ""),
    "padded": ("skipinitialspace=True", "", "", ""),
}
_engine = ContextVar("engine", default=0)


def option(name: str, value: str = "") -> str:
    """The reader's keyword, with any value; empty if it has none."""
    return _OPTIONS[name][_engine.get()].format(value)


@contextmanager
def advising(engine: str | None) -> Iterator[None]:
    """Let `option` speak of this engine, in this thread."""
    token = _engine.set(_ENGINES.index(engine) if engine in _ENGINES else 0)
    try:
        yield
    finally:
        _engine.reset(token)
