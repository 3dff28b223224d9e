"""A cell of the simulation: many samples from one setting, and what became of each statement."""

import warnings
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

import statdisc as sd
from benchmarks.coverage.settings import Setting


class Outcome(NamedTuple):
    """One statement on one sample. `wrong` is 1 for a miss or a rejection, NaN if withheld."""

    name: tuple[str, ...]
    wrong: float


class Level(NamedTuple):
    """The shares of samples in which a statement was made, and was wrong."""

    made: float
    wrong: float  # among those made


#: From a setting, a method's name and random numbers to the outcomes on one sample.
Trial = Callable[[Setting, str, np.random.Generator], Iterator[Outcome]]


def run_cell(
    trial: Trial, setting: Setting, method: str, reps: int, seed: int = 1
) -> dict[tuple[str, ...], Level]:
    """The level of each statement. A sample that the method refuses makes none.

    A "width" that comes with the estimate's "distance" from the truth is divided by an oracle's.
    """
    found, cell = defaultdict(list), zlib.crc32(f"{setting} {method}".encode())
    with warnings.catch_warnings(action="ignore", category=sd.StatdiscWarning):
        for number in range(reps):
            rng = np.random.default_rng([cell, number, seed])
            for name, wrong in trial(setting, method, rng):
                found[name].append(wrong)
    for name in [name for name in found if name[-1] == "distance"]:
        # An oracle knows how far the estimate lies from the truth in 95% of the samples.
        oracle, width = 2 * np.quantile(found.pop(name), 0.95), (*name[:-1], "width")
        found[width] = [each / oracle for each in found[width]]
    return {name: _level(np.array(rows, dtype=float), reps) for name, rows in found.items()}


def missed(interval: tuple[float, float], truth: float) -> float:
    """Whether an interval misses the truth; NaN if it is withheld."""
    lower, upper = interval
    return np.nan if np.isnan(lower) else not lower <= truth <= upper


def rejected(p: float) -> float:
    """Whether a test rejects at 5%; NaN if it is withheld."""
    return np.nan if np.isnan(p) else p <= 0.05


def _level(outcomes: np.ndarray, reps: int) -> Level:
    wrong = outcomes[~np.isnan(outcomes)]
    return Level(len(wrong) / reps, wrong.mean() if len(wrong) else np.nan)
