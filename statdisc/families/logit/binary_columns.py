"""Columns with just two values, whose effect is the change from the one to the other."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from statdisc.base.types import Floats, Ints
from statdisc.learn.sample import BaseSample, Sample


@dataclass(frozen=True)
class Distinct:
    """A column's distinct values in order, or any three if it has more. Batches can be added."""

    values: tuple[float, ...]

    @classmethod
    def of(cls, x: Floats) -> Distinct:
        low, high = float(x.min()), float(x.max())
        between = float(x[((low < x) & (x < high)).argmax()])  # or else one of those two
        return cls(tuple(sorted({low, between, high})))

    def __add__(self, other: Distinct) -> Distinct:
        return Distinct(tuple(sorted({*self.values, *other.values})[:3]))

    @property
    def is_pair(self) -> bool:
        return len(self.values) == 2


def steps(kept: Ints, sample: BaseSample) -> Floats:
    """The distance between the two values of each column `kept`; NaN for one with more."""
    found = sample.total(_of_columns)
    return np.array([np.ptp(found[j].values) if found[j].is_pair else np.nan for j in kept])


def _of_columns(batch: Sample) -> tuple[Distinct, ...]:
    return tuple(map(Distinct.of, batch.X.T))
