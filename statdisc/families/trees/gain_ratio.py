"""Growing a C4.5 tree, depth first, by the gain ratio."""

import math
from functools import partial

import numpy as np

from statdisc.core.compiled import kernel
from statdisc.core.threads import stoppable
from statdisc.core.types import Bools, Floats, Ints
from statdisc.families.trees.cuts import count_known, entropy_cut, xlogx, xlogx_table
from statdisc.families.trees.multiway import branch_of, count_classes, spread
from statdisc.families.trees.presort import RANK_SHIFT, Presorted, case_of, class_of
from statdisc.families.trees.records import MultiwayTree

#: Weights, and gains in bits, that are this close count as equal.
SMALL = 1e-6
#: With more cells than this, growing or pruning may take long enough to be interrupted.
LARGE = 50_000
_BIT = math.log(2)


def grow(data: Presorted, y: Ints, weights: Floats, classes: int, min_leaf: float) -> MultiwayTree:
    """The tree without the branches that mend no training error. Its counts are not yet set."""
    total = weights.sum()
    # A factor with very many levels has a large gain by chance, which must not raise the bar.
    typical = data.levels < 0.3 * total
    typical |= not typical.any()
    room = np.ones((4, classes)), np.empty((3, len(typical))), np.empty((2, len(y)))
    cases = np.arange(len(y)), weights
    growing = partial(_grow, data, y, *cases, typical, min_leaf, xlogx_table(total), *room)
    nodes = np.array(stoppable(growing, worthwhile=data.entries.size > LARGE))
    nodes = nodes[np.argsort(nodes[:, 0])].T
    column, child, width = np.ascontiguousarray(nodes[1:4], dtype=np.intp)
    errors, left = nodes[5], nodes[5].tolist()
    for node in np.flatnonzero(width)[::-1].tolist():
        left[node] = sum(left[child[node] : child[node] + width[node]])
    width[left >= errors - 1e-3] = 0
    return MultiwayTree(column, nodes[4].copy(), child, width, np.zeros((len(width), classes)))


@kernel()
def _grow(
    data: Presorted,
    y: Ints,
    rows: Ints,
    weights: Floats,
    typical: Bools,
    min_leaf: float,
    table: Floats,
    by_class: Floats,
    by_column: Floats,
    by_row: Floats,
    stop_flag: Bools,
) -> list[tuple[float, ...]]:
    """For each node: its number, column, first child, width, cut and training errors."""
    counts, weight = by_class[0], by_row[0]
    gains, ratios, places = by_column[0], by_column[1], by_column[2]
    stack = [(0, data.entries, 0, len(rows), rows, weights)]
    nodes, numbered = [], 1
    while stack and not stop_flag[0]:
        node, entries, start, stop, rows, weights = stack.pop()
        rows, weights = rows[start:stop], weights[start:stop]
        total, errors = count_classes(y, rows, weights, counts)
        column, width, cut = -1, 0, np.nan
        if total > 2 * min_leaf - SMALL and errors > SMALL:
            for i in range(len(rows)):
                weight[rows[i]] = weights[i]
            for j in range(len(entries)):
                gains[j], ratios[j], places[j] = _assess(
                    entries[j, start:stop], data.levels[j], weight, total, min_leaf, table, by_class
                )
            column = _choose(gains, ratios, typical)
        if column >= 0:
            values, width = data.values[column], data.levels[column]
            if width == 0:
                above = start + int(places[column])
                low, high = case_of(entries[column, above - 1]), case_of(entries[column, above])
                cut, width = _cut(values, data.entries[column], values[low], values[high]), 2
            bounds, new_rows, new_weights = spread(values, cut, width, rows, weights)
            dealt = _deal(entries, start, stop, values, cut, rows, bounds, by_row[1].view(np.intp))
            for b in range(width):
                stack.append((numbered + b, dealt, bounds[b], bounds[b + 1], new_rows, new_weights))
        nodes.append((float(node), float(column), float(numbered), float(width), cut, errors))
        numbered += width
    return nodes  # type: ignore[return-value]


@kernel()
def _assess(
    entries: Ints,
    levels: int,
    weight: Floats,
    total: float,
    min_leaf: float,
    table: Floats,
    by_class: Floats,
) -> tuple[float, float, int]:
    """A column's gain in bits per case (NaN if it cannot split), gain ratio and place of cut."""
    if (entries[0] ^ entries[-1]) >> RANK_SHIFT == 0:
        return np.nan, 0.0, 0
    left, right = by_class[1], by_class[2]
    length, known = count_known(entries, weight, by_class[0], right), 0.0
    for count in right:
        known += count
    if levels:
        gain, branches, large = _gain_of_levels(
            entries[:length], weight, left, right, min_leaf, table
        )
        place, valid = 0, large >= 2
    else:
        least = max(min_leaf, min(0.1 * known / len(left), 25.0)) - SMALL
        gain, place, below, tried = entropy_cut(
            entries[:length], weight, None, left, right, (least, known - least), by_class[3], table
        )
        gain -= math.log(max(tried, 1))  # the price of naming one cut among those tried
        branches = xlogx(below, table) + xlogx(known - below, table)
        valid = gain > SMALL * _BIT * total
    if not valid:
        return np.nan, 0.0, 0
    information = xlogx(total, table) - branches - xlogx(total - known, table)
    return gain / total / _BIT, gain / information, place


@kernel()
def _gain_of_levels(
    entries: Ints, weight: Floats, level: Floats, known: Floats, min_leaf: float, table: Floats
) -> tuple[float, float, int]:
    """The gain times weight, the sum of x log x over the branches, and how many are large."""
    gain = total = size = branches = 0.0
    large = 0
    for k in range(len(known)):
        level[k] = 0.0
        total += known[k]
        gain -= xlogx(known[k], table)
    for i in range(len(entries)):
        level[class_of(entries[i])] += weight[case_of(entries[i])]
        if i + 1 == len(entries) or (entries[i] ^ entries[i + 1]) >> RANK_SHIFT:
            size = 0.0
            for k in range(len(level)):
                size += level[k]
                gain += xlogx(level[k], table)
                level[k] = 0.0
            branches += xlogx(size, table)
            large += size > min_leaf - SMALL
    return gain + xlogx(total, table) - branches, branches, large


@kernel()
def _choose(gains: Floats, ratios: Floats, typical: Bools) -> int:
    """The column of best gain ratio among those of at least average gain; -1 if none gains."""
    total, count = 0.0, 0
    for j in range(len(gains)):
        if typical[j] and gains[j] == gains[j]:
            total += gains[j]
            count += 1
    best, top = -1, 0.0
    for j in range(len(gains)):
        if count and gains[j] >= total / count - 1e-3 and ratios[j] > top + SMALL:
            best, top = j, ratios[j]
    return best


@kernel()
def _cut(values: Floats, entries: Ints, low: float, high: float) -> float:
    """The largest value in the whole sample that is not above the midpoint, in any units."""
    half = high / 2 - low / 2
    hair = max(1e-9 * half, 1e-15 * max(abs(low), abs(high)))
    middle = low + half + min(hair, half / 2)
    below, above = 0, len(entries)
    while above - below > 1:
        trial = (below + above) // 2
        value = values[case_of(entries[trial])]
        if value <= middle and value < high:
            below = trial
        else:
            above = trial
    return values[case_of(entries[below])]


@kernel()
def _deal(
    entries: Ints,
    start: int,
    stop: int,
    values: Floats,
    cut: float,
    rows: Ints,
    bounds: Ints,
    branch: Ints,
) -> Ints:
    """A node's sorted entries, dealt to its branches as `spread` dealt its rows."""
    width = len(bounds) - 2
    for row in rows:
        branch[row] = branch_of(values[row], cut)
    dealt, cursor = np.empty((len(entries), bounds[width]), np.intp), np.empty(width, np.intp)
    for j in range(len(entries)):
        for b in range(width):
            cursor[b] = bounds[b]
        for entry in entries[j, start:stop]:
            only = branch[case_of(entry)]
            if only >= 0:
                dealt[j, np.uintp(cursor[only])] = entry
                cursor[only] += 1
                continue
            for b in range(width):
                if bounds[b + 1] > bounds[b]:
                    dealt[j, cursor[b]] = entry
                    cursor[b] += 1
    return dealt
