"""Passes over a source, each of which must meet the same rows as the others."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from glob import glob
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from statdisc.core.errors import StatdiscError, listing, raise_if_interrupted, silently
from statdisc.core.extras import extra
from statdisc.core.types import Floats, Ints
from statdisc.formula.columns import distinct
from statdisc.formula.frame import Frame
from statdisc.formula.reading import lazy_engine, read_frame
from statdisc.formula.text import tidy
from statdisc.streams.hashing import fingerprint
from statdisc.streams.source import Arrays, Pass, Source

T = TypeVar("T")
_BUCKETS = 1024
_IN_JOB = "This happened after a batch had been read, and so is no fault of the source's files."
#: The numbers in a batch, and the bounds on its rows.
_CELLS, _FEWEST, _MOST = 3_000_000, 512, 262_144


class Batch(NamedTuple):
    """Some rows of a source, with a hash of each and the number of the first.

    `sound` has the columns of numbers in which nothing is missing or too large.
    """

    frame: Frame
    hashes: np.ndarray
    start: int
    sound: dict[str, Floats]


class Receipt(NamedTuple):
    """Checksums of what a pass has read, and how many rows' hashes fell into each bucket."""

    columns: dict[str, int]
    rows: int
    order: int
    buckets: Ints

    @property
    def copies(self) -> float:
        """An estimate of how often the average row occurs (Alon, Matias and Szegedy, 1999)."""
        return float(self.buckets.var() / self.buckets.mean())


class Stream:
    """A Dask frame, a polars LazyFrame, a DuckDB relation or a pyarrow dataset."""

    def __init__(self, data: Any) -> None:
        self.source = _open(data)
        self.header = read_frame(self.source.header)
        self.passes = 0
        #: Columns of text that batches have as categories, which is much quicker.
        self.coded: list[str] = []
        self._rows: int | None = None
        self._checksums: dict[str, int] = {}
        self._orders: dict[tuple[str, ...], int] = {}
        self._last: dict[tuple[str, ...], tuple[list[int], Receipt]] = {}

    def total(
        self,
        job: Callable[[Batch], T],
        columns: Iterable[str],
        label: str,
        progress: bool | None = None,
        *,
        width: int = 0,
        numbered: bool = False,
    ) -> T:
        """The sum of a job over all batches.

        It holds `width` numbers for each row. One that needs the rows `numbered` is not the first.
        """
        names = self._names(columns)
        lengths, before = self._last.get(names, ([], None))
        self.passes += 1
        title = f"Pass {self.passes}: {label}"
        coded = self.labels(name for name in names if name in self.coded)
        each = partial(_with_receipt, job, coded, numbered)
        rows = min(max(_CELLS // max(width, len(names)), _FEWEST), _MOST)
        reading = Pass(each, self.labels(names), lengths, coded, rows, title, progress)
        try:
            now, found = self.source.add_up(reading) or ([], None)
        except (StatdiscError, MemoryError):
            raise
        except Exception as error:  # each engine has errors of its own
            raise_if_interrupted(error)
            if _IN_JOB in getattr(error, "__notes__", ()):
                raise
            raise _unreadable(self.source, reading.columns, error) from error
        if found is None:
            raise (
                _changed("it has no rows now")
                if self._rows
                else StatdiscError("The data has no rows.")
            )
        self._compare(sum(now), receipt := found[0], before)
        if numbered and (receipt.order - self._orders.setdefault(names, receipt.order)) % 2**64:
            raise StatdiscError(
                "The rows came in another order than in the last pass. Many of them are alike, so "
                "their folds go by their places. Sort the source, or give folds in a column."
            )
        self._last[names] = now, receipt
        return found[1]

    def code_text(self, names: Iterable[str]) -> None:
        """Let batches have those of the columns that are text as categories."""
        names = names if all(tidy(name) == name for name in self.header.names) else ()
        self.coded = [name for name in names if _is_text(self.header[name])]

    def as_text(self, table: pd.DataFrame) -> Frame:
        """Rows of batches, with the coded columns as they were."""
        coded = [label for label in table if str(label) in self.coded]
        return Frame(table.astype(dict.fromkeys(coded, object)))

    def receipt(self, columns: Iterable[str]) -> Receipt:
        """That of the last pass over these columns."""
        return self._last[self._names(columns)][1]

    def labels(self, names: Iterable[str]) -> list[Any]:
        """The columns under the source's own labels, which may not be text."""
        return [self.header[name].name for name in names]

    def _names(self, columns: Iterable[str]) -> tuple[str, ...]:
        """In the source's own order, since in another polars takes far more memory."""
        wanted = set(map(self.header.header, columns))
        self.header.require(wanted, "The data")
        return tuple(name for name in self.header.names if name in wanted)

    def _compare(self, rows: int, receipt: Receipt, before: Receipt | None) -> None:
        if self._rows not in (None, rows):
            raise _changed(f"it had {self._rows:,} rows, and now has {rows:,}")
        now = {name: checksum % 2**64 for name, checksum in receipt.columns.items()}
        if other := [name for name in now if self._checksums.get(name, now[name]) != now[name]]:
            raise _changed(f"{listing(other)} now has other values")
        if before and (before.rows - receipt.rows) % 2**64:
            raise _changed("its values now belong to other rows")
        self._rows = rows
        self._checksums |= now


def _is_text(column: Any) -> bool:
    return isinstance(column.dtype, pd.StringDtype) or column.dtype == object


def _open(data: Any) -> Source:
    engine = lazy_engine(data)
    if engine == "dask":
        from statdisc.streams.dask import DaskSource

        return DaskSource(data)
    extra("pyarrow", engine or "")
    from statdisc.streams import arrow

    kinds = {"polars": arrow.PolarsSource, "duckdb": arrow.DuckDBSource}
    return kinds.get(engine or "", arrow.DatasetSource)(data)


def _as_frame(arrays: Arrays, coded: list[Any]) -> Frame:
    if any(tidy(label) != label for label in arrays):
        return read_frame(pd.DataFrame(arrays))
    index, columns = pd.RangeIndex(len(next(iter(arrays.values())))), {}
    for label, values in arrays.items():
        column = pd.Series(values, index, name=label, copy=False)
        if label in coded and not isinstance(values, pd.Categorical):
            codes, labels = distinct(str(label), column)
            column = pd.Series(
                pd.Categorical.from_codes(codes, pd.Index(labels, dtype=object)), name=label
            )
        columns[str(label)] = column
    return Frame(pd.DataFrame(index=index), columns)


def _with_receipt(
    job: Callable[[Batch], T], coded: list[Any], numbered: bool, arrays: Arrays, start: int
) -> tuple[Receipt, T]:
    with silently():  # what deserves a warning is counted, and said once
        frame = _as_frame(arrays, coded)
        hashes, checksums, sound = fingerprint(frame)
        places = np.arange(start, start + len(frame) if numbered else start, dtype=np.uint64)
        buckets = np.bincount(hashes.view(np.intp) & (_BUCKETS - 1), minlength=_BUCKETS)
        receipt = Receipt(
            checksums, int(hashes.sum()), int(hashes[: len(places)] @ places), buckets
        )
        try:
            return receipt, job(Batch(frame, hashes, start, sound))
        except StatdiscError:
            raise
        except Exception as error:
            error.add_note(_IN_JOB)
            raise


def _changed(how: str) -> StatdiscError:
    return StatdiscError(
        f"The source has changed between two passes: {how}. Fit again to data that stays as it "
        "is. If the query draws at random, give it a seed or write its result to files first."
    )


def _unreadable(source: Source, columns: list[Any], error: Exception) -> StatdiscError:
    """Most engines do not say which file they failed on, so the local ones are tried in turn."""
    bad = next((file for file in _parquet_files(source) if not _is_whole(file, columns)), None)
    what = "The source" if bad is None else f"The file {str(bad)!r}"
    cure = "" if bad is None else " Mend it, or leave it out."
    return StatdiscError(f"{what} cannot be read.{cure} The engine says: {str(error).strip()}")


def _parquet_files(source: Source) -> Iterator[Path]:
    for place in source.places():
        for path in map(Path, sorted(glob(place, recursive=True))):
            files = sorted(path.rglob("*")) if path.is_dir() else [path]
            yield from (file for file in files if file.suffix in (".parquet", ".parq", ".pq"))


def _is_whole(file: Path, columns: list[Any]) -> bool:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(file, buffer_size=2**16) as opened:
            stored = [name for name in opened.schema_arrow.names if name in columns]
            for _ in opened.iter_batches(columns=stored or None):
                pass
    except (OSError, pa.ArrowException):
        return False
    return True
