"""Counting the held-out errors of our methods and of R's, on the same splits."""

import subprocess
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import statdisc as sd


def dealt(frame: pd.DataFrame, response: str, scheme: sd.CV | sd.Subsample) -> pd.DataFrame:
    """The frame with its class as ``y``, and the ``fold`` in which each row is tested."""
    frame, fold = frame.rename(columns={response: "y"}).copy(), np.full(len(frame), -1)
    for number, (_, test) in enumerate(scheme.split(frame, frame["y"])):
        fold[test] = number
    return frame.assign(fold=fold)


def our_errors(method: Callable[..., sd.Fit], frame: pd.DataFrame) -> str:
    wrong = 0
    for fold in set(frame["fold"]) - {-1}:
        held = frame["fold"] == fold
        try:
            fit = method("y ~ . - fold", frame[~held])
        except sd.StatdiscError:
            return "-"
        wrong += (fit.predict(frame[held]) != frame["y"][held].to_numpy()).sum()
    return str(wrong)


class Table(NamedTuple):
    """The command that runs the `peers` on a file, our methods, the heads, and named `data`."""

    peers: list[str]
    ours: Mapping[str, Callable[..., sd.Fit]]
    columns: list[str]
    data: Iterable[tuple[str, pd.DataFrame]]

    def show(self, folder: Path) -> None:
        """Print it in Markdown."""
        print("| Data | Rows x columns | Tested |", " | ".join(self.columns), "|")
        print("|---" * (3 + len(self.columns)) + "|")
        for name, frame in self.data:
            frame.to_csv(path := folder / "data.csv", index=False)
            with subprocess.Popen([*self.peers, path], stdout=subprocess.PIPE, text=True) as peers:
                found = {label: our_errors(method, frame) for label, method in self.ours.items()}
                found |= dict(line.replace("NA", "-").rsplit(maxsplit=1) for line in peers.stdout)
            sizes = f"{len(frame):,} x {frame.shape[1] - 2:,}", f"{(frame['fold'] >= 0).sum():,}"
            print("|", " | ".join([name, *sizes, *map(found.get, self.columns)]), "|", flush=True)
        print()
