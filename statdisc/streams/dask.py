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

from statdisc.core.jobs import shows_progress, with_progress
from statdisc.core.sums import added
from statdisc.core.threads import blocks, single_threaded_blas, stopping
from statdisc.streams.source import Pass, Source, add_up_piece

#: Sums that one task merges.
_FAN = 8


@dataclass(frozen=True, eq=False, repr=False)
class _Sealed:
    """A function that Dask neither takes apart nor hashes, and that keeps to its task's thread."""

    function: Callable[..., Any]
    token: str = field(default_factory=lambda: uuid4().hex)

    def __call__(self, *args: Any) -> Any:
        with stopping() as in_thread:
            return in_thread(lambda given: self.function(*given), args)

    def __dask_tokenize__(self) -> str:
        return self.token


class DaskSource(Source):
    """Each partition is a task, and further tasks merge their sums."""

    def __init__(self, frame: Any) -> None:
        self.data = frame
        self.header = frame._meta.copy()  # noqa: SLF001 (Dask documents it)

    def places(self) -> Iterable[str]:
        for step in self.data.expr.walk():
            given = step.operands[0] if "Parquet" in type(step).__name__ else ()
            yield from map(str, given if isinstance(given, list | tuple) else [given])

    def only_refers(self) -> bool:
        leaves = (step for step in self.data.expr.walk() if not step.dependencies())
        return all(re.search("Read|FromMap", type(step).__name__) for step in leaves)

    def add_up(self, reading: Pass) -> tuple[list[int], Any]:
        job = dask.delayed(_Sealed(reading.job), traverse=False)
        every = self.data[reading.columns].to_delayed()
        partitions = zip(every[: reading.pieces], reading.starts(), strict=False)
        task = dask.delayed(_add_up_partition)
        layer = leaves = [task(job, part, start, reading.batch_rows) for part, start in partitions]
        while len(layer) > 1:
            layer = [dask.delayed(_merged)(*layer[some]) for some in blocks(len(layer), _FAN)]
        return _computed(layer[0], leaves, reading)

    def mapped(self, function: Callable[[pd.DataFrame], Any], columns: list[Any], meta: Any) -> Any:
        """A function of some columns, lazily for each partition. `meta` is its empty result."""
        meta = meta.set_axis(self.header.index)
        return self.data[columns].map_partitions(_Sealed(function), meta=meta)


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


def _computed(total: Any, leaves: list[Any], reading: Pass) -> Any:
    """The total, by whichever scheduler Dask is set to, with a bar over the partitions."""
    client: Any = getattr(dask.base.get_scheduler(), "__self__", None)
    shown = shows_progress(reading.progress)
    if not hasattr(client, "submit"):
        from tqdm import tqdm
        from tqdm.dask import TqdmCallback

        bar = TqdmCallback(tqdm_class=tqdm, desc=reading.label, delay=1, leave=False)
        with single_threaded_blas(), bar if shown else nullcontext():
            return total.compute()
    if not shown:
        return total.compute()
    from distributed import as_completed

    result, *marks = client.compute([total, *map(dask.delayed(bool), leaves)])
    for _ in with_progress(as_completed(marks, client.loop), len(marks), reading.label, True):
        pass
    return result.result()
