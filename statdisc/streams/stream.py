"""Passes over a source, each of which must meet the same rows as the others."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeVar

import pandas as pd

from statdisc.base.errors import StatdiscError, listing, raise_if_interrupted
from statdisc.base.extras import extra
from statdisc.formula.withheld import not_in_pickle
from statdisc.frames.frame import Frame
from statdisc.frames.reading import lazy_engine, read_frame
from statdisc.frames.text import tidy
from statdisc.streams.batch import IN_JOB, Batch, Receipt, with_receipt
from statdisc.streams.rounding import Rounding, find_roundings
from statdisc.streams.source import Pass, Reader, unlabelled
from statdisc.streams.unreadable import unreadable

T = TypeVar("T")
#: About how many numbers a batch holds, and the bounds on its rows.
_CELLS, _FEWEST, _MOST = 3_000_000, 512, 262_144


class Stream:
    """A Dask frame, a polars LazyFrame, a DuckDB relation or a pyarrow dataset."""

    def __init__(self, data: Any) -> None:
        self.source, self.engine = _open(data), lazy_engine(data)
        self.header = read_frame(self.source.header)
        self.passes = 0
        #: Columns of text that batches have as categories, which is much quicker.
        self.coded: list[str] = []
        #: Columns that serve as labels, in which even the last bit counts.
        self.exact: set[str] = set()
        self._roundings: dict[str, Rounding] = {}
        self._varying: set[str] = set()
        self._rows: int | None = None
        self._checksums: dict[str, int] = {}
        self._orders: dict[tuple[str, ...], int] = {}
        self._last: dict[tuple[str, ...], tuple[list[int], Receipt]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"header": Frame(unlabelled(self.header.table))}

    def __deepcopy__(self, memo: Any) -> "Stream":
        return self  # copies of a fit are to meet the same rows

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

        The job holds `width` numbers for each row. Rows can be `numbered` only after a first pass.
        """
        names = self._names(columns)
        lengths, before = self._last.get(names, ([], None))
        self._find_roundings(names, progress)
        request = self._request(job, names, width, numbered)._replace(lengths=lengths)
        now, (receipt, total) = self._make_pass(request, label, progress)
        self._compare(sum(now), receipt, before)
        if numbered and (receipt.order - self._orders.setdefault(names, receipt.order)) % 2**64:
            raise StatdiscError(
                "The rows came in another order than in the last pass. Many of them are alike, so "
                "their folds go by their places. Sort the source, or give folds in a column."
            )
        self._last[names] = now, receipt
        return total

    def readable(self) -> Reader:
        """The source, unless a pickle has left its data out."""
        if self.source.data is None:
            raise not_in_pickle("A further pass", "a DuckDB relation or a source in memory")
        return self.source

    def on_first_piece(self, job: Callable[[Batch], T], columns: Iterable[str]) -> T:
        """`total` over the first piece alone, which counts as no pass."""
        request = self._request(job, self._names(columns), 0, False)._replace(pieces=1)
        _, (_, total) = self._add_up(request)
        return total

    def code_text(self, names: Iterable[str]) -> None:
        """Read the text columns among these as categories from now on."""
        names = names if all(tidy(name) == name for name in self.header.names) else ()
        self.coded = [name for name in names if isinstance(self.header[name].dtype, pd.StringDtype)]

    def cut_at(self, names: Iterable[str], cuts: list[float]) -> None:
        """Keep columns whose last bits vary between passes from straying across these cuts."""
        for name in self._varying.intersection(map(self.header.header, names), self._roundings):
            if self.header[name].dtype.itemsize == 8:  # single precision must keep its type
                grid = self._roundings[name]
                self._roundings[name] = grid._replace(cuts=tuple(sorted({*grid.cuts, *cuts})))

    def as_text(self, table: pd.DataFrame) -> Frame:
        """Rows of batches, with the coded columns as they were."""
        coded = [label for label in table if str(label) in self.coded]
        return Frame(table.astype(dict.fromkeys(coded, object)))

    def receipt(self, columns: Iterable[str]) -> Receipt:
        """The receipt of the last pass over these columns."""
        return self._last[self._names(columns)][1]

    def labels(self, names: Iterable[str]) -> list[Any]:
        """The columns under the source's own labels, which may not be text."""
        return [self.header[name].name for name in names]

    def _find_roundings(self, names: tuple[str, ...], progress: bool | None) -> None:
        """Find a rounding for the hashes of each new column whose last bits may vary."""
        known = self._checksums.keys() | self.exact
        new = tuple(n for n in names if n not in known and self.header[n].dtype.kind == "f")
        first: dict[str, int] = {}

        def total(job: Callable[[Frame], T]) -> T:
            request = self._request(lambda batch: job(batch.frame), new, 0, False)
            receipt, found = self._make_pass(request, "last bits", progress)[1]
            for name, checksum in receipt.columns.items():
                if (checksum - first.setdefault(name, checksum)) % 2**64:
                    self._varying.add(name)
            return found

        if new and self.readable().aggregates:
            self._roundings |= find_roundings(total)

    def _make_pass(self, request: Pass, label: str, progress: bool | None) -> tuple[list[int], Any]:
        self.passes += 1
        return self._add_up(
            request._replace(label=f"Pass {self.passes}: {label}", progress=progress)
        )

    def _request(self, job: Any, names: tuple[str, ...], width: int, numbered: bool) -> Pass:
        coded = self.labels(name for name in names if name in self.coded)
        rows = min(max(_CELLS // max(width, len(names)), _FEWEST), _MOST)
        each = partial(with_receipt, job, self.engine, coded, self._roundings, numbered)
        return Pass(each, self.labels(names), (), coded, rows, "", False)

    def _add_up(self, request: Pass) -> tuple[list[int], Any]:
        source = self.readable()
        try:
            lengths, found = source.add_up(request) or ([], None)
        except (StatdiscError, MemoryError):
            raise
        except Exception as error:  # each engine has errors of its own
            raise_if_interrupted(error)
            if IN_JOB in getattr(error, "__notes__", ()):
                raise
            raise unreadable(self.source, request.columns, error) from error
        if found is None:
            raise (
                _changed("it is empty now")
                if self._rows
                else StatdiscError("The data has no rows.")
            )
        return lengths, found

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
            raise _changed(f"{listing(other)} now has other values", self.source.aggregates)
        if before and (before.rows - receipt.rows) % 2**64:
            raise _changed("its values now belong to other rows")
        self._rows = rows
        self._checksums |= now


def _open(data: Any) -> Reader:
    engine = lazy_engine(data)
    if engine == "dask":
        from statdisc.streams.dask import DaskSource

        return DaskSource(data)
    extra("pyarrow", engine or "")
    from statdisc.streams import arrow

    kinds = {"polars": arrow.PolarsSource, "duckdb": arrow.DuckDBSource}
    return kinds.get(engine or "", arrow.DatasetSource)(data)


def _changed(how: str, aggregates: bool = False) -> StatdiscError:
    return StatdiscError(
        f"The source has changed between two passes: {how}. Fit again to data that stays as it "
        "is. If the query draws at random, give it a seed or write its result to files first."
        + " If it sums numbers in single precision, cast them to double."
        * aggregates
    )
