"""A subsample of bounded size, chosen by the hashes of the rows.

Without groups, a frame and a source that hold the same rows give the same subsample.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from statdisc.base.types import Floats, Ints
from statdisc.learn.copies import distinct_rows
from statdisc.learn.sample import BaseSample, Sample

#: A choice is made on about so many rows, shared out among the classes, but on so many of each.
_MOST_ROWS, _FEWEST_EACH = 12_000, 50


def excerpt(sample: BaseSample, needed: int = 0) -> Sample:
    """Some distinct rows of each class, in memory, with the priors of the whole sample.

    A class keeps as many as are `needed`, if it has them. A sample that is in memory and small
    enough is its own excerpt. The splits of an excerpt in memory learn the columns again, if those
    of the sample do.
    """
    most = max(_MOST_ROWS // len(sample.classes), needed, _FEWEST_EACH)
    if isinstance(sample, Sample) and np.bincount(sample.y).max() <= most:
        return sample
    rows = sample.total(partial(_Lowest.of, most))
    groups = None if sample.n_groups is None else np.unique(rows.groups, return_inverse=True)[1]
    part = Sample(rows.X, rows.y, sample.classes, sample.columns, rows.w, sample.priors)
    if isinstance(sample, Sample) and sample.relearn:  # which needs the rows' places
        equal = distinct_rows(np.r_[part.X, sample.X], np.r_[part.y, sample.y])[1]
        found = np.flatnonzero(np.isin(equal[part.n_rows :], equal[: part.n_rows]))
        return replace(sample.take(found), given_priors=sample.priors)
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
