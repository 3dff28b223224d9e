"""Fits to 20,000,000 x 20 Parquet rows, which need 4 GB in the temporary folder."""

import os
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np

import statdisc as sd
from benchmarks.harness import Row, agreement, best_of, normal_classes, ratio, within

_FILES, _ROWS, _GROUP = 20, 1_000_000, 125_000
_ENGINES = ("pyarrow", "polars", "DuckDB", "Dask")
_COLUMNS = [f"x{j + 1}" for j in range(20)]


def run() -> list[Row]:
    """The rows of each engine, of Dask's workers and of the logit."""
    with tempfile.TemporaryDirectory() as folder:
        files = _alone(_write, Path(folder))
        rows = [row for engine in _ENGINES for row in _alone(_beside_a_scan, engine, files)]
        rows += [_memory(engine, files) for engine in _ENGINES]
        return [*rows, _workers(files), *_alone(_logit, files)]


def _alone(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _write(folder: Path) -> list[str]:
    frame, files = normal_classes(_FILES * _ROWS)[0], []
    for number in range(_FILES):
        files.append(str(folder / f"{number:02}.parquet"))
        part = frame[number * _ROWS : (number + 1) * _ROWS]
        part.to_parquet(files[-1], index=False, row_group_size=_GROUP)
    os.sync()
    return files


def _open(engine: str, files: list[str]) -> tuple[Any, Callable[[], int]]:
    """The source, and the engine's own way to read every value and do nothing with it."""
    if engine == "pyarrow":
        import pyarrow.dataset as ds

        return (source := ds.dataset(files)), lambda: sum(map(len, source.to_batches()))
    if engine == "polars":
        import polars as pl

        return (source := pl.scan_parquet(files)), lambda: sum(map(len, source.collect_batches()))
    if engine == "DuckDB":
        import duckdb

        duckdb.execute("set enable_progress_bar = false")
        return (source := duckdb.read_parquet(files)), lambda: sum(
            map(len, source.to_arrow_reader())
        )
    import dask.dataframe as dd

    source = dd.read_parquet(files, split_row_groups=True)
    return source, lambda: source.map_partitions(lambda part: part.size).compute().sum()


def _from_disk(call: Callable[[], Any], files: list[str]) -> float:
    """The best time of three, each with the files out of the system's cache."""
    times = []
    for _ in range(3):
        for file in files:
            with open(file, "rb") as opened:
                os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        times.append(best_of(call, most=1).seconds)
    return min(times)


def _beside_a_scan(engine: str, files: list[str]) -> list[Row]:
    source, scan = _open(engine, files)
    calls, rows = (partial(sd.lda, "y ~ .", source), scan), []
    times = {"cached": [best_of(call, 15, 3).seconds for call in calls]}
    if hasattr(os, "posix_fadvise"):
        times["from disk"] = [_from_disk(call, files) for call in calls]
    for where, (ours, bare) in times.items():
        rows.append(Row(f"`lda`, {engine}, {where}", f"{ours:.1f} s", "a scan", ratio(ours, bare)))
    return rows


def _peak(engine: str, files: list[str]) -> tuple[float, float]:
    """The seconds of a first summary, and the megabytes of the whole process, as Linux counts."""
    source = _open(engine, files)[0]
    seconds = best_of(lambda: repr(sd.lda("y ~ .", source).summary()), most=1).seconds
    status = Path("/proc/self/status").read_text(encoding="ascii")
    return seconds, int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def _memory(engine: str, files: list[str]) -> Row:
    (seconds, peak), (_, tenth) = (_alone(_peak, engine, some) for some in (files, files[:2]))
    measured = f"{seconds:.0f} s, {peak:,.0f} MB, {peak / tenth:.2f}x that on a tenth"
    return Row(f"`lda(...).summary()`, {engine}", measured)


def _on_cluster(workers: int, files: list[str]) -> tuple[float, int]:
    """The seconds of a fit, and all the bytes that left the workers during one."""
    import dask.dataframe as dd
    from distributed import Client, LocalCluster

    def sent() -> int:
        return sum(
            client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values()
        )

    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    # Arrow would otherwise read on every core in each worker, and one would not be one.
    with LocalCluster(n_workers=workers, **options) as cluster, Client(cluster) as client:
        client.run(_one_arrow_thread)
        fit = partial(sd.lda, "y ~ .", dd.read_parquet(files))
        seconds, before = best_of(fit, 30, 3).seconds, sent()
        fit()
        return seconds, sent() - before


def _one_arrow_thread() -> None:
    import pyarrow as pa

    pa.set_cpu_count(1)


def _workers(files: list[str]) -> Row:
    (one, _), (two, sent) = (_alone(_on_cluster, workers, files) for workers in (1, 2))
    measured = f"{two:.1f} s, {sent / 1e3:,.0f} kB sent back"
    return Row("`lda`, two Dask worker processes", measured, "one worker", ratio(two, one))


def _logit(files: list[str]) -> list[Row]:
    import dask.dataframe as dd
    from dask_ml.linear_model import LogisticRegression

    frame, rows = dd.read_parquet(files), []
    frame = frame.assign(y=frame["y"] > 2)

    def theirs(solver: str) -> np.ndarray:
        held = frame.persist()  # as its solvers would, so it reads the files only once
        arrays = (held[columns].to_dask_array(lengths=True) for columns in (_COLUMNS, "y"))
        fit = LogisticRegression(solver=solver, C=1e12, tol=1e-6).fit(*arrays)
        return np.r_[fit.intercept_, np.ravel(fit.coef_)]

    ours = best_of(partial(sd.multilogit, "y ~ .", frame), most=1)
    for solver in ("newton", "lbfgs"):
        peer = best_of(partial(theirs, solver), most=1)
        answers = agreement(*within(1e-4, "coefficients")(ours.answer.params, peer.answer))
        lead = ("", "") if rows else ("`multilogit`, Dask, 2 classes", f"{ours.seconds:.0f} s")
        rows.append(Row(*lead, f"dask-ml's {solver}", ratio(ours.seconds, peer.seconds), answers))
    return rows
