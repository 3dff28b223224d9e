"""What a benchmark is, and the data and timers that the cases share."""

import io
import shutil
import subprocess
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd


class Row(NamedTuple):
    """One line of the table. A further peer for the same work has a line without `work`."""

    work: str
    ours: str
    peer: str = ""
    ratio: str = ""
    answers: str = ""


class Timed(NamedTuple):
    seconds: float
    answer: Any


class Skipped(Exception):
    """A peer is not installed. An ImportError says the same."""


@dataclass(frozen=True)
class Peer:
    """A rival. `agree` takes our answer and the peer's, and says if and how well they match."""

    name: str
    run: Callable[[], Timed]
    agree: Callable[[Any, Any], tuple[bool, str]]


@dataclass(frozen=True)
class Race:
    """Our call, from a frame and a formula, and any peers. `answer` reads the result, untimed."""

    ours: Callable[[], Any]
    peers: Sequence[Peer] = ()
    answer: Callable[[Any], Any] = lambda result: result


@dataclass(frozen=True)
class Case:
    """One piece of work. `prepare` makes its data, untimed."""

    key: str
    work: str
    prepare: Callable[[], Race]


def best_of(call: Callable[[], Any], budget: float = 4.0, most: int = 7) -> Timed:
    """The fastest of up to `most` runs within about `budget` seconds."""
    times: list[float] = []
    while not times or (len(times) < most and sum(times) < budget):
        result = None  # free the last result before the clock starts
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return Timed(min(times), result)


def peak_megabytes(call: Callable[[], Any]) -> float:
    """The most memory that Python, numpy and numba hold during a call, beyond what they held."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def ratio(ours: float, theirs: float) -> str:
    """The peer's time over ours, which is above 1 if we are faster."""
    return f"{theirs / ours:.{1 if theirs >= ours else 2}f}x"


def agreement(agrees: bool, how: str) -> str:
    """How well two answers match, with a mark if that is not well enough."""
    return how if agrees else f"DISAGREE: {how}"


def normal_classes(
    rows: int, columns: int = 20, classes: int = 5
) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """Correlated normal classes that overlap: a frame (y, x1, ...), and the same as arrays."""
    rng = np.random.default_rng(0)
    lags = np.abs(np.subtract.outer(np.arange(columns), np.arange(columns)))
    mixing = np.linalg.cholesky(0.5**lags)
    means = rng.normal(scale=1.5 / np.sqrt(columns), size=(classes, columns))
    y = rng.integers(classes, size=rows)
    X = (rng.normal(size=(rows, columns)) + means[y]) @ mixing.T
    frame = pd.DataFrame(X.copy(), columns=[f"x{j + 1}" for j in range(columns)])
    frame.insert(0, "y", y)
    return frame, X, y


def time_in_r(frame: pd.DataFrame, package: str, call: str, answer: str) -> Timed:
    """Time ``result <- call`` in R on the frame ``d``, whose ``y`` is a factor.

    `answer` is R code for a numeric vector, evaluated afterwards.
    """
    if not shutil.which("Rscript"):
        raise Skipped("R")
    names = ", ".join(f'"{name}"' for name in frame.columns)
    script = f"""
        if (!suppressMessages(require({package}))) quit(status = 9)
        d <- as.data.frame(matrix(readBin("d", "double", {frame.size}), {len(frame)}))
        names(d) <- c({names}); d$y <- factor(d$y); set.seed(0)
        seconds <- system.time(result <- {call})[["elapsed"]]
        writeBin(c(seconds, as.numeric({answer})), "out")"""
    with tempfile.TemporaryDirectory() as folder:
        frame.to_numpy(dtype=float).T.tofile(Path(folder) / "d")
        (Path(folder) / "run.R").write_text(script)  # too long for -e, if the frame is wide
        done = subprocess.run(["Rscript", "run.R"], cwd=folder, capture_output=True, text=True)
        if done.returncode == 9:
            raise Skipped(package)
        if done.returncode:
            raise RuntimeError(done.stderr)
        out = np.fromfile(Path(folder) / "out")
    return Timed(float(out[0]), out[1:])


def data_from_r(package: str, name: str, response: str) -> pd.DataFrame:
    """A data set of numbers from an R package, with its class as ``y``, in codes from 1."""
    script = f"data({name}, package = '{package}'); write.csv(data.matrix({name}), row.names = F)"
    if not shutil.which("Rscript"):
        raise Skipped("R")
    done = subprocess.run(["Rscript", "-e", script], capture_output=True, text=True)
    if done.returncode:
        raise Skipped(package)
    return pd.read_csv(io.StringIO(done.stdout)).rename(columns={response: "y"})


def within(tolerance: float, what: str) -> Callable[[Any, Any], tuple[bool, str]]:
    """Agreement as the largest absolute difference."""

    def agree(ours: Any, theirs: Any) -> tuple[bool, str]:
        gap = float(np.max(np.abs(np.ravel(ours) - np.ravel(theirs))))
        return gap <= tolerance, f"{what} within {gap:.1g}"

    return agree


def same_share(least: float, what: str) -> Callable[[Any, Any], tuple[bool, str]]:
    """Agreement as the share of equal entries."""

    def agree(ours: Any, theirs: Any) -> tuple[bool, str]:
        share = float(np.mean(np.ravel(ours) == np.ravel(theirs)))
        return share >= least, f"{share:.2%} of {what} equal"

    return agree
