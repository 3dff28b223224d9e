"""A Dask frame as a source. Its scheduler runs each pass, and only the total comes back."""

import re
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import reduce
from typing import Any
from uuid import uuid4

import dask
import numpy as np
import pandas as pd
from dask.dataframe.utils import make_meta

from statdisc.base.jobs import shows_progress, with_progress
from statdisc.base.threads import blocks, single_threaded_blas, stopping
from statdisc.learn.sums import added
from statdisc.streams.source import Pass, Reader, add_up_piece

#: Sums that one task merges.
_FAN = 8


@dataclass(frozen=True, eq=False, repr=False)
class _Sealed:
    """Wraps a function so that Dask neither inspects nor hashes it. It starts no threads."""

    function: Callable[..., Any]
    token: str = field(default_factory=lambda: uuid4().hex)

    def __call__(self, *args: Any) -> Any:
        with stopping() as in_thread:
            return in_thread(lambda given: self.function(*given), args)

    def __dask_tokenize__(self) -> str:
        return self.token


class DaskSource(Reader):
    """Each partition is a task, and further tasks merge their sums."""

    def __init__(self, frame: Any) -> None:
        self.data = frame
        self._numbers = _numbered_partitions(frame)
        self.header = make_meta(frame).astype(self._numbers)

    def places(self) -> Iterable[str]:
        for step in self.data.expr.walk():
            given = step.operands[0] if "Parquet" in type(step).__name__ else ()
            yield from map(str, given if isinstance(given, list | tuple) else [given])

    def only_refers(self) -> bool:
        leaves = (step for step in self.data.expr.walk() if not step.dependencies())
        return all(re.search("Read|FromMap", type(step).__name__) for step in leaves)

    def plan(self) -> str:
        return " ".join(f"{type(step).__name__}()" for step in self.data.expr.walk())

    def add_up(self, request: Pass) -> tuple[list[int], Any]:
        job = dask.delayed(_Sealed(request.job), traverse=False)
        every = self._only(request.columns).to_delayed()
        partitions = zip(every[: request.pieces], request.starts(), strict=False)
        task = dask.delayed(_add_up_partition)
        layer = leaves = [task(job, part, start, request.batch_rows) for part, start in partitions]
        while len(layer) > 1:
            layer = [dask.delayed(_merged)(*layer[some]) for some in blocks(len(layer), _FAN)]
        return _computed(layer[0], leaves, request)

    def mapped(self, function: Callable[[pd.DataFrame], Any], columns: list[Any], meta: Any) -> Any:
        """A function of some columns, lazily for each partition. `meta` is its empty result."""
        meta = meta.set_axis(self.header.index)
        return self._only(columns).map_partitions(_Sealed(function), meta=meta)

    def _only(self, columns: list[Any]) -> Any:
        numbers = {label: kind for label, kind in self._numbers.items() if label in columns}
        return self.data[columns].astype(numbers) if numbers else self.data[columns]


def _numbered_partitions(frame: Any) -> dict[Any, Any]:
    """The type of each hive partition of integers, which Dask reads as categories unasked."""
    dtypes = make_meta(frame).dtypes.items()
    coded = {n: t for n, t in dtypes if isinstance(t, pd.CategoricalDtype)}
    if not (coded := {n: t for n, t in coded.items() if t.categories.dtype.kind == "i"}):
        return {}
    steps = [(type(step).__name__, step) for step in frame.expr.walk()]
    read = [t for name, step in steps if "Parquet" in name for t in step.dtypes]
    casts = [step.operands[1] for name, step in steps if name == "AsType"]
    asked = {label for cast in casts if isinstance(cast, dict) for label in cast}
    return {n: t.categories.dtype for n, t in coded.items() if n not in asked and t in read}


def _add_up_partition(job: _Sealed, partition: pd.DataFrame, start: int, rows: int) -> Any:
    arrays = {
        label: x.to_numpy() if isinstance(x.dtype, np.dtype) else x.array
        for label, x in partition.items()
    }
    batches = (
        {label: x[block] for label, x in arrays.items()} for block in blocks(len(partition), rows)
    )
    return add_up_piece(job, batches, start)


def _merged(*parts: Any) -> Any:
    return reduce(added, parts)


def _computed(total: Any, leaves: list[Any], request: Pass) -> Any:
    """The total, by whichever scheduler Dask is set to, with a bar over the partitions."""
    client: Any = getattr(dask.base.get_scheduler(), "__self__", None)
    shown = shows_progress(request.progress)
    if not hasattr(client, "submit"):
        from tqdm import tqdm
        from tqdm.dask import TqdmCallback

        bar = TqdmCallback(tqdm_class=tqdm, desc=request.label, delay=1, leave=False)
        with single_threaded_blas(), bar if shown else nullcontext():
            return total.compute()
    if not shown:
        return total.compute()
    from distributed import as_completed

    result, *marks = client.compute([total, *map(dask.delayed(bool), leaves)])
    for _ in with_progress(as_completed(marks, client.loop), len(marks), request.label, True):
        pass
    return result.result()
