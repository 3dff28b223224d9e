"""Large real data sets as populations. R exports them, as populations.R says."""

import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.coverage.settings import Setting

FOLDER = Path(__file__).parents[2] / "build" / "populations"
_NAMES = "Satellite", "Letter", "Shuttle", "Spam", "DNA", "Income", "Serum", "Wilms", "Breast"
_UNSEEN = "Diamonds", "Housing", "Growth", "School", "Liver", "Caravan"


def export() -> None:
    """Write the populations, unless they are there."""
    if not all((FOLDER / f"{name}.csv").exists() for name in _NAMES + _UNSEEN):
        FOLDER.mkdir(parents=True, exist_ok=True)
        subprocess.run(["Rscript", Path(__file__).with_name("populations.R"), FOLDER], check=True)


@cache
def _population(name: str) -> pd.DataFrame:
    frame = pd.read_csv(FOLDER / f"{name}.csv")
    return pd.DataFrame(frame.to_numpy(float)[:, :-1]).add_prefix("x").assign(y=frame["y"])


@dataclass(frozen=True)
class Real(Setting):
    """Samples from a data set, whose other rows stand for the truth. On noise, y is a coin."""

    columns: int = 0
    name: str = ""

    def __str__(self) -> str:
        return super().__str__().replace(f"{self.rows} x 0", f"{self.name}, {self.rows}")

    @property
    def true_shares(self) -> np.ndarray:
        y = _population(self.name)["y"]
        return np.bincount(y) / len(y) if self.gap else np.array(self.shares)

    def draw(self, rng: np.random.Generator) -> pd.DataFrame:
        while True:
            data = _population(self.name).sample(self.rows, random_state=rng)
            data = data if self.gap else data.assign(y=rng.integers(2, size=self.rows))
            if np.bincount(data["y"], minlength=2).min() >= 3:
                return data

    def truth_for(self, data: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        rest = _population(self.name).drop(data.index).sample(frac=1, random_state=rng)
        if not self.gap:
            return pd.concat([rest[:1000].assign(y=y) for y in (0, 1)], ignore_index=True)
        sides = (rest[rest["y"] == y] for y in (0, 1))
        return pd.concat([s.iloc[np.arange(3000) % len(s)] for s in sides], ignore_index=True)

    def twin(self, data: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        every, rows = _population(self.name), np.empty(len(data), dtype=int)
        for y in (0, 1):
            alike = np.flatnonzero((every["y"] == y) | (not self.gap))
            rows[data["y"] == y] = rng.choice(alike, (data["y"] == y).sum(), replace=False)
        return every.iloc[rows].set_axis(data.index).assign(y=data["y"])
