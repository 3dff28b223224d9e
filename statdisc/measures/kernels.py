"""The compiled loops behind pattern counting and MDL binning.

A partition is `rows`, listed pattern by pattern and by class within a pattern, their classes
`y`, and the `bounds` between patterns. Empty `weights` stand for ones.
"""

import math
from typing import Any

import numpy as np

from statdisc.base.compiled import kernel
from statdisc.base.types import Bools, Floats, Ints


@kernel()
def split_patterns(rows: Any, y: Any, bounds: Any, codes: Any, levels: int) -> tuple[Any, Any, Any]:
    """Split every pattern by `codes`, and keep the parts that have more than one class.

    The counting sort is stable, so classes stay together.
    """
    new_rows, new_y = np.empty(len(rows), np.int32), np.empty(len(rows), np.int32)
    new_bounds = np.zeros(len(rows) + 1, np.int32)
    code = np.empty(len(rows), np.int32)
    for i in range(len(rows)):
        code[i] = codes[rows[i]]
    slot = np.zeros(levels, np.int32)  # first a level's rows, then the place of its next row
    seen = np.empty(levels + 1, np.int32)
    patterns = 0
    for k in range(len(bounds) - 1):
        found = 0
        for i in range(bounds[k], bounds[k + 1]):
            seen[found] = code[i]
            found += slot[code[i]] == 0
            slot[code[i]] += 1
        for s in range(found):
            start = new_bounds[patterns]
            patterns += 1
            new_bounds[patterns] = start + slot[seen[s]]
            slot[seen[s]] = start
        for i in range(bounds[k], bounds[k + 1]):
            place = slot[code[i]]
            slot[code[i]] = place + 1
            new_rows[place], new_y[place] = rows[i], y[i]
        for s in range(found):
            slot[seen[s]] = 0

    mixed, kept, start = 0, 0, 0
    for k in range(patterns):
        stop = new_bounds[k + 1]
        if new_y[start] != new_y[stop - 1]:
            for i in range(start, stop):
                new_rows[kept], new_y[kept] = new_rows[i], new_y[i]
                kept += 1
            mixed += 1
            new_bounds[mixed] = kept
        start = stop
    return new_rows[:kept], new_y[:kept], new_bounds[: mixed + 1]


@kernel()
def count_keys(keys: Any, bits: int, weights: Any) -> tuple[Floats, Floats]:
    """`count_outvoted` for sorted keys whose lowest `bits` hold the class.

    The processor cannot predict where small cells and patterns end, so products replace branches.
    """
    cells, sizes = np.empty(len(keys)), np.empty(len(keys))
    filled = patterns = largest = cell = size = 0
    for i in range(len(keys)):
        cell += weights[i] if len(weights) else 1
        change = keys[i] ^ (keys[i + 1] if i + 1 < len(keys) else -1)
        closed, goes_on = cell * (change != 0), change >> bits == 0
        cells[filled] = lesser = min(closed, largest)
        sizes[patterns] = size + closed
        filled, patterns, cell = filled + (lesser > 0), patterns + (not goes_on), cell - closed
        largest, size = max(closed, largest) * goes_on, (size + closed) * goes_on
    return cells[:filled], sizes[:patterns]


@kernel()
def count_outvoted(y: Any, bounds: Any, weights: Floats) -> tuple[Floats, Floats]:
    """Every cell but the largest of its pattern, and the cases in each pattern."""
    cells, sizes = np.empty(len(y)), np.empty(len(bounds) - 1)
    filled = 0
    for k in range(len(sizes)):
        stop = bounds[k + 1]
        largest = cell = size = 0.0
        for i in range(bounds[k], stop):
            cell += weights[i] if len(weights) else 1.0
            if i + 1 == stop or y[i + 1] != y[i]:
                cells[filled] = min(cell, largest)
                filled += largest > 0
                largest = max(cell, largest)
                size += cell
                cell = 0.0
        sizes[k] = size
    return cells[:filled], sizes


@kernel()
def _x_log_x(x: float) -> float:
    return x * math.log2(x) if x > 0 else 0.0


@kernel()
def _running_information(
    y: Ints, w: Floats, classes: int, rows: tuple[int, int, int], bits: Floats, present: Ints
) -> float:
    """Fill `bits` with the cases so far times their entropy, and `present` with their classes.

    The rows are visited in the order of ``range(*rows)``. The result is their total weight.
    """
    counts, terms = np.zeros(classes), np.zeros(classes)
    total, summed, met = 0.0, 0.0, 0
    for i in range(rows[0], rows[1], rows[2]):
        r = y[i]
        met += counts[r] == 0
        counts[r] += w[i]
        total += w[i]
        term = _x_log_x(counts[r])
        summed += term - terms[r]
        terms[r] = term
        bits[i] = _x_log_x(total) - summed if met > 1 else 0.0
        present[i] = met
    return total


@kernel()
def mdl_boundaries(x: Floats, y: Ints, w: Floats, classes: int) -> Bools:
    """For sorted `x`, whether Fayyad and Irani's rule cuts after each row."""
    n = len(x)
    cut = np.zeros(n, np.bool_)
    left, right = np.empty(n), np.empty(n)
    left_classes, right_classes = np.empty(n, np.intp), np.empty(n, np.intp)
    start = 0
    while start < n:
        stop = start + 1
        while stop < n and not cut[stop - 1]:
            stop += 1
        total = _running_information(y, w, classes, (start, stop, 1), left, left_classes)
        _running_information(y, w, classes, (stop - 1, start - 1, -1), right, right_classes)
        whole, k = left[stop - 1], left_classes[stop - 1]

        best, least, below, passed = -1, whole, 0.0, 0.0
        tie = 1e-11 * total  # rounding must not choose among equal cuts: the lowest wins
        for i in range(start, stop - 1):
            passed += w[i]
            if x[i] < x[i + 1] and left[i] + right[i + 1] < least - tie:
                best, least, below = i, left[i] + right[i + 1], passed

        if best >= 0 and total >= 2:
            cost = math.log2(total - 1) + k * math.log2(3.0) + math.log2(1 - 2 * 3.0 ** -float(k))
            cost += left_classes[best] * left[best] / below - k * whole / total
            cost += right_classes[best + 1] * right[best + 1] / max(total - below, tie)
            if whole - least > cost:
                cut[best] = True
                continue  # with the lower part
        start = stop
    return cut
