"""Columns sorted once, so that a node finds its best cut in one pass.

An entry of a sorted column packs three numbers into 64 bits: the rank of the value, the
case, and its class. A pass then reads one stream of memory and never looks at the values.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from statdisc.core.compiled import kernel
from statdisc.core.errors import StatdiscError
from statdisc.core.parallel import blocks, map_threads
from statdisc.core.sample import Sample
from statdisc.core.types import Floats, Ints

CASE_SHIFT = 10
RANK_SHIFT = 37
CLASS_MASK = (1 << CASE_SHIFT) - 1
CASE_MASK = (1 << (RANK_SHIFT - CASE_SHIFT)) - 1
#: The rank of a missing value, which sorts last.
MISSING = (1 << (63 - RANK_SHIFT)) - 1

#: Sums this close, relative to their size, differ only by rounding.
TIE = 1e-10

_BLOCK = 200_000  # entries that are worth a thread's while


class Presorted(NamedTuple):
    """A sample, with its columns as rows and in the order of their names.

    Attributes
    ----------
    values, entries : ndarray, columns by cases
        The values in the sample's order, and the entries in the order of the values.
    levels : ndarray
        For an unordered factor the number of its levels, whose codes are its ranks; else 0.
    weights : ndarray
        Empty if all are 1.
    source : ndarray
        Each column's place in the sample.
    """

    values: Floats
    entries: Ints
    levels: Ints
    weights: Floats
    source: Ints


def presort(sample: Sample) -> Presorted:
    """Sort every column. Ties between columns go to the first, hence the order by name."""
    if len(sample.y) >= MISSING:
        raise StatdiscError(f"A tree takes fewer than {MISSING:,} rows. Use weights or a subset.")
    source = _by_name(sample.names)
    columns = [sample.columns[j] for j in source]
    levels = np.array([0 if c.ordered else len(c.levels or ()) for c in columns], dtype=np.intp)
    values = by_column(sample.X, source)
    entries = np.empty(values.shape, dtype=np.intp)
    y = np.array(sample.y, dtype=np.intp)

    def sort(block: slice) -> None:
        order = np.argsort(np.fmin(values[block], np.inf))  # NaN would slow numpy's sort
        _pack(values[block], order, y, levels[block], entries[block])

    map_threads(sort, column_blocks(*values.shape))
    weights = np.array(() if sample.weights is None else sample.weights, dtype=float)
    return Presorted(values, entries, levels, weights, source)


def by_column(X: Floats, source: Ints) -> Floats:
    """Columns of `X` as rows, in the one layout that the kernels are compiled for."""
    return np.ascontiguousarray(X.T[source], dtype=float)


def column_blocks(columns: int, cases: int) -> list[slice]:
    """The columns in pieces for threads."""
    return blocks(columns, -(-_BLOCK // max(cases, 1)))


def _by_name(names: Sequence[str]) -> Ints:
    """The order of the names, with x2 before x10."""
    keys = [(re.sub("[0-9]+", lambda m: m[0].zfill(20), name), name) for name in names]
    return np.array(sorted(range(len(keys)), key=keys.__getitem__), dtype=np.intp)


@kernel()
def _pack(values: Floats, order: Ints, y: Ints, levels: Ints, entries: Ints) -> None:
    for j in range(len(values)):
        rank, last = 0, np.nan
        for i in range(len(y)):
            case = order[j, i]
            value = values[j, case]
            if value != value:
                rank = MISSING
            elif levels[j]:
                rank = int(value)
            else:
                rank += value > last
            last = value
            entries[j, i] = rank << RANK_SHIFT | case << CASE_SHIFT | y[case]


@kernel(inline="always")
def case_of(entry: int) -> int:
    """The case of an entry; unsigned, which spares an index the check for a negative."""
    return np.uintp(entry >> CASE_SHIFT & CASE_MASK)  # type: ignore[return-value]


@kernel(inline="always")
def class_of(entry: int) -> int:
    """The class of an entry."""
    return np.uintp(entry & CLASS_MASK)  # type: ignore[return-value]


@kernel(inline="always")
def weight_of(entry: int, weights: Floats) -> float:
    """The weight of an entry."""
    return weights[case_of(entry)] if len(weights) else 1.0
