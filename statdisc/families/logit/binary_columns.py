"""Columns with just two values, whose effect is the change from the one to the other."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from statdisc.base.types import Floats, Ints
from statdisc.learn.sample import Sample

#: So many rows show of most columns that they have more than two values.
_GLANCE = 50


@dataclass(frozen=True)
class Distinct:
    """A column's values in order, or any three of them. Those of two batches add."""

    values: tuple[float, ...]

    @classmethod
    def of(cls, x: Floats) -> Distinct:
        if len(found := np.unique(x[:_GLANCE])) < 3:
            rest = x[~np.isin(x, found)]
            found = np.unique([*found, rest.min(), rest.max()]) if len(rest) else found
        return cls(tuple(found[:3].tolist()))

    def __add__(self, other: Distinct) -> Distinct:
        return Distinct(tuple(sorted({*self.values, *other.values})[:3]))

    @property
    def is_pair(self) -> bool:
        return len(self.values) == 2


def steps(kept: Ints, sample: Sample) -> Floats:
    """The distance between the two values of each column `kept`; NaN for one with more."""
    found = sample.total(_of_columns)
    return np.array([np.ptp(found[j].values) if found[j].is_pair else np.nan for j in kept])


def _of_columns(batch: Sample) -> tuple[Distinct, ...]:
    return tuple(map(Distinct.of, batch.X.T))
