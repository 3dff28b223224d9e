"""Columns sorted once, so that a node finds its best cut in one pass.

An entry of a sorted column packs three numbers into 64 bits: the rank of the value, the
case, and its class. A pass then reads one stream of memory and never looks at the values.
Unordered factors need no sorting, as a node counts their levels from its cases in any order.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from statdisc.base.compiled import for_size, helper, kernel
from statdisc.base.errors import StatdiscError
from statdisc.base.threads import blocks, map_threads
from statdisc.base.types import Bools, Floats, Ints
from statdisc.learn.decision import Scores
from statdisc.learn.method import Rule, Shortcut
from statdisc.learn.sample import Sample, Split

_CASE_BITS = 27
CASE_SHIFT = 10
RANK_SHIFT = CASE_SHIFT + _CASE_BITS
CLASS_MASK = (1 << CASE_SHIFT) - 1
CASE_MASK = (1 << _CASE_BITS) - 1
#: The rank of a missing value, which sorts last.
MISSING = (1 << (63 - RANK_SHIFT)) - 1

#: Sums this close, relative to their size, differ only by rounding.
TIE = 1e-10

_DIGIT = 12  # bits for one pass of the radix sort
_FEW = 2_000  # cases, up to which numpy's sort is as fast as the radix sort
_BLOCK = 200_000  # entries that are worth a thread's while


class Presorted(NamedTuple):
    """A sample, with its columns as rows and in the order of their names.

    Only the cases in `entries` belong to it. Growing a CART tree reorders them.
    """

    values: Floats  # columns by cases, in the sample's order
    #: A row for each column with an order, by value and then by class. Any unordered factors share
    #: a last row, in the sample's order.
    entries: Ints
    row: Ints  # each column's in `entries`
    #: For an unordered factor the number of its levels; else 0.
    levels: Ints
    weights: Floats  # empty if all are 1
    source: Ints  # each column's place in the sample

    def learning(self, split: Split) -> Presorted:
        """The learning cases of a split, still sorted. They keep their numbers."""
        wanted = np.zeros(self.values.shape[1], dtype=bool)
        wanted[split.train] = True
        room = np.empty(len(self.entries) * len(split.train) + 1, dtype=np.intp)
        for_size(_keep, self.entries.size)(self.entries, wanted, room)
        weights = self.weights
        if split.copies is not None:
            weights = weights.copy() if len(weights) else np.ones(len(wanted))
            weights[split.train] *= split.copies
        return self._replace(entries=room[:-1].reshape(len(self.entries), -1), weights=weights)


def presorted_refits(sample: Sample, learn: Callable[[Presorted, Sample], Rule]) -> Shortcut:
    """Refits that share one sort. `learn` gets a split's learning rows, sorted and as a sample.

    That sample has no columns, and its `rows` are the cases' numbers.
    """
    data = presort(sample)
    bare = replace(sample.keep_columns(np.arange(0)), relearn=None, places=None)

    def refit(split: Split) -> Scores | None:
        if not (split.train[1:] > split.train[:-1]).all():  # the sort has each row once, in order
            return None
        return learn(data.learning(split), bare.split(split)[0]).score(sample.X[split.test])

    return refit


def presort(sample: Sample) -> Presorted:
    """Sort every column. Ties between columns go to the first, hence the order by name."""
    if len(sample.y) >= MISSING:
        raise StatdiscError(f"A tree takes fewer than {MISSING:,} rows. Use weights or a subset.")
    source = _by_name(sample.names)
    columns = [sample.columns[j] for j in source]
    levels = np.array([0 if c.ordered else len(c.levels or ()) for c in columns], dtype=np.intp)
    values = by_column(sample.X, source)
    ordered, y = np.flatnonzero(levels == 0), np.array(sample.y, dtype=np.intp)
    row = np.where(levels, len(ordered), np.cumsum(levels == 0) - 1)
    entries = np.empty((row.max() + 1, len(y)), dtype=np.intp)
    if levels.any():
        entries[-1] = np.arange(len(y)) << CASE_SHIFT | y

    by_class = np.argsort(y.astype(np.int16), kind="stable")

    def sort(block: slice) -> None:
        own = values[ordered[block]]
        order = _rough_order(own, by_class)
        if not for_size(_pack, own.size)(own, order, y, entries[block]):
            mended = np.argsort(np.take_along_axis(own, order, 1), kind="stable")
            _pack(own, np.take_along_axis(order, mended, 1), y, entries[block])

    map_threads(sort, blocks(len(ordered), -(-_BLOCK // max(len(y), 1))))
    weights = np.array(() if sample.weights is None else sample.weights, dtype=float)
    return Presorted(values, entries, row, levels, weights, source)


def by_column(X: Floats, source: Ints) -> Floats:
    """Columns of `X` as rows, in the one layout that the kernels are compiled for."""
    return np.ascontiguousarray(X.T[source], dtype=float)


def _by_name(names: Sequence[str]) -> Ints:
    """The order of the names, with x2 before x10."""
    keys = [(re.sub("[0-9]+", lambda m: m[0].zfill(20), name), name) for name in names]
    return np.array(sorted(range(len(keys)), key=keys.__getitem__), dtype=np.intp)


def _rough_order(values: Floats, cases: Ints) -> Ints:
    """The `cases` sorted stably by each row of `values`. Very close values may be out of order."""
    if len(cases) <= _FEW:
        return cases[np.argsort(values[:, cases], kind="stable")]
    order = np.empty(values.shape, dtype=np.intp)
    low, high = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
    room = np.empty(values.shape[1], dtype=np.intp), np.empty(1 << _DIGIT, dtype=np.intp)
    _radix_sort(values, cases, low, high, order, *room)
    return order


@kernel()
def _radix_sort(
    values: Floats, cases: Ints, low: Floats, high: Floats, order: Ints, spare: Ints, starts: Ints
) -> None:
    """Order each row, NaN last, by a radix sort of the values rounded to three `_DIGIT`s.

    This is several times faster than an argsort, and seldom leaves any value out of order.
    """
    last, digits = (1 << 3 * _DIGIT) - 1, (1 << _DIGIT) - 1
    for j in range(len(values)):
        keys, moved = spare, order[j]
        scale = (last - 1) / (high[j] - low[j]) if high[j] > low[j] else 0.0
        for i in range(len(keys)):
            rounded = (values[j, np.uintp(cases[i])] - low[j]) * scale
            keys[i] = (int(rounded) if rounded < last else last) << _CASE_BITS | cases[i]
        for shift in range(_CASE_BITS, _CASE_BITS + 3 * _DIGIT, _DIGIT):
            for digit in range(len(starts)):
                starts[digit] = 0
            for key in keys:
                starts[np.uintp(key >> shift & digits)] += 1
            total = 0
            for digit in range(len(starts)):
                starts[digit], total = total, total + starts[digit]
            for key in keys:
                at = np.uintp(key >> shift & digits)
                moved[np.uintp(starts[at])] = key
                starts[at] += 1
            keys, moved = moved, keys
        for i in range(len(keys)):
            keys[i] &= CASE_MASK


@kernel()
def _pack(values: Floats, order: Ints, y: Ints, entries: Ints) -> bool:
    """Fill in the `entries`, and say whether `order` did sort the values."""
    ascending = True
    for j in range(len(values)):
        rank, last = 0, -np.inf
        for i in range(len(y)):
            case = np.uintp(order[j, i])
            value = values[j, case]
            if value != value:
                rank = MISSING
            else:
                ascending &= value >= last
                rank += value > last
            last = value
            entries[j, i] = rank << RANK_SHIFT | order[j, i] << CASE_SHIFT | y[case]
    return ascending


@kernel()
def _keep(entries: Ints, wanted: Bools, kept: Ints) -> None:
    """Put the entries of the `wanted` cases end to end in `kept`, which has one place to spare."""
    at = np.uintp(0)
    for j in range(len(entries)):
        for i in range(entries.shape[1]):
            kept[at] = entries[j, i]
            at += np.uintp(wanted[case_of(entries[j, i])])


@helper()
def case_of(entry: int) -> int:
    """The case of an entry; unsigned, which spares an index the check for a negative."""
    return np.uintp(entry >> CASE_SHIFT & CASE_MASK)  # type: ignore[return-value]


@helper()
def class_of(entry: int) -> int:
    """The class of an entry."""
    return np.uintp(entry & CLASS_MASK)  # type: ignore[return-value]


@helper()
def alike(entry: int, other: int) -> bool:
    """Whether two entries have the same value and class."""
    return (entry ^ other) & ~(CASE_MASK << CASE_SHIFT) == 0


@helper()
def weight_of(entry: int, weights: Floats) -> float:
    """The weight of an entry."""
    return weights[case_of(entry)] if len(weights) else 1.0
