"""A bounded part of a sample, the same from a frame and a source if there are no groups."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from statdisc.base.types import Floats, Ints
from statdisc.learn.sample import Sample
from statdisc.learn.sums import Summed


def excerpt(sample: Sample, most: int) -> Sample:
    """At `most` so many distinct rows of each class, under the priors of the whole sample."""
    if isinstance(sample, Summed):
        rows = sample.total(partial(_Lowest.of, most))
    elif np.bincount(sample.y).max() > most:
        rows = _Lowest.of(most, sample)
    else:
        return sample
    groups = None if sample.n_groups is None else np.unique(rows.groups, return_inverse=True)[1]
    part = Sample(rows.X, rows.y, sample.classes, sample.columns, rows.w, sample.priors)
    return replace(part, costs=sample.costs, bootstrapped=sample.bootstrapped, groups=groups)


@dataclass(frozen=True, eq=False)
class _Lowest:
    """The rows of each class whose `hashes` are among the `most` lowest. Copies are one row."""

    most: int
    hashes: np.ndarray
    X: Floats
    y: Ints
    w: Floats
    groups: Ints

    @classmethod
    def of(cls, most: int, batch: Sample) -> _Lowest:
        groups = np.zeros(len(batch.y), np.intp) if batch.groups is None else batch.groups
        hashes = pd.util.hash_array(groups)
        salts = pd.util.hash_array(np.array(batch.names, dtype=object))
        for salt, column in zip(salts, batch.X.T, strict=True):
            hashes += pd.util.hash_array((column + 0.0).view(np.uint64) ^ salt)
        return cls(most, hashes, batch.X, batch.y, batch.w, groups).cut()

    def __add__(self, other: _Lowest) -> _Lowest:
        names = "hashes", "X", "y", "w", "groups"
        both = (np.concatenate([getattr(self, name), getattr(other, name)]) for name in names)
        return _Lowest(self.most, *both).cut()

    def cut(self) -> _Lowest:
        order = np.lexsort((self.hashes, self.y))
        order = order[self.w[order] > 0]  # a source's held-out rows weigh 0
        new = np.ones(len(order), dtype=bool)
        new[1:] = (np.diff(self.hashes[order]) != 0) | (np.diff(self.y[order]) != 0)
        rows, w = order[new], np.bincount(new.cumsum() - 1, self.w[order])
        kept = np.arange(len(rows)) - np.searchsorted(self.y[rows], self.y[rows]) < self.most
        rows = rows[kept]
        parts = self.hashes[rows], self.X[rows], self.y[rows], w[kept], self.groups[rows]
        return _Lowest(self.most, *parts)
