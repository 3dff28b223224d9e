"""Growing a C4.5 tree, depth first, by the gain ratio."""

import math
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from statdisc.base.compiled import for_size, helper, kernel
from statdisc.base.threads import stoppable
from statdisc.base.types import Bools, Floats, Ints
from statdisc.families.trees.cuts import clearance, count_known, entropy_cut, xlogx, xlogx_table
from statdisc.families.trees.multiway import (
    Branches,
    branch_of,
    count_classes,
    count_rows,
    send_rows,
)
from statdisc.families.trees.presort import RANK_SHIFT, Presorted, case_of
from statdisc.families.trees.records import MultiwayTree, check_nodes

#: Weights, and gains in bits, that are this close count as equal.
SMALL = 1e-6
#: With more cells than this, growing or pruning may take long enough to be interrupted.
LARGE = 50_000
_BIT = math.log(2)
_NO_GAIN = np.float64(np.nan)  # of a column that cannot split; numpy's, which may be divided by 0

Nodes: TypeAlias = NDArray[np.void]
_NODE = np.dtype(
    [
        ("rows", np.intp),
        ("column", np.intp),
        ("child", np.intp),
        ("width", np.intp),
        ("low", float),  # the node's values on either side of the cut
        ("high", float),
        ("cut", float),
        ("errors", float),  # in training, as a leaf
        ("branch_errors", float),
        ("kept_width", np.intp),  # the width, or 0 if the branch errs as often as a leaf
    ]
)


class Unpruned(NamedTuple):
    """A tree as it was grown, the root first. Nodes that the root does not lead to are unused."""

    nodes: Nodes
    typical: Bools  # the columns that count in the average gain

    def collapsed(self, classes: int) -> MultiwayTree:
        """The tree without the branches that save no training error. Its counts are not yet set."""
        check_nodes(len(self.nodes), classes)
        fields = [self.nodes[field].copy() for field in ("column", "cut", "child", "kept_width")]
        return MultiwayTree._make([*fields, np.zeros((len(self.nodes), classes))])


def grow(
    data: Presorted,
    y: Ints,
    rows: Ints,
    weights: Floats,
    classes: int,
    min_leaf: float,
    whole: Unpruned | None,
) -> Unpruned:
    """The tree of some rows. Branches that lose no row are copied from the `whole` sample's."""
    total = weights.sum()
    # A factor with very many levels has a large gain by chance, which must not raise the average.
    typical = data.levels < 0.3 * total
    typical |= not typical.any()
    reused = whole.nodes if whole and (whole.typical == typical).all() else np.empty(0, _NODE)
    room = np.empty((4, classes)), np.empty((3, len(typical))), np.empty((2, len(y)))
    by_level = np.zeros((data.levels.max(), classes))
    given = data, y, rows, weights, typical, min_leaf, xlogx_table(total), reused
    cells = len(data.levels) * len(rows)
    growing = partial(for_size(_grow, cells), *given, *room, by_level, Branches.room(len(by_level)))
    return Unpruned(stoppable(growing, worthwhile=cells > LARGE), typical)


@kernel()
def _grow(
    data: Presorted,
    y: Ints,
    rows: Ints,
    weights: Floats,
    typical: Bools,
    min_leaf: float,
    table: Floats,
    reused: Nodes,
    by_class: Floats,
    by_column: Floats,
    by_row: Floats,
    by_level: Floats,
    by_branch: Branches,
    stop_flag: Bools,
) -> Nodes:
    """The nodes of the whole sample's tree, if any are `reused`, and then the new ones.

    The new root replaces node 0. As long as both trees split alike, a node has a twin in the whole
    tree, which holds all its rows. If the twin holds no other row, its branch is taken over.
    """
    counts, weight, branch = by_class[0], by_row[0], by_row[1].view(np.intp)
    gains, ratios, places = by_column[0], by_column[1], by_column[2]
    entries = data.entries[: len(data.entries) - (len(by_level) > 0)]  # but for the factors' row
    stack = [(0, 0 if len(reused) else -1, entries, 0, len(rows), rows, weights)]
    nodes, numbered = _with_room(reused, len(reused) + 1), max(len(reused), 1)
    while stack and not stop_flag[0]:
        number, twin, entries, start, stop, rows, weights = stack.pop()
        if twin >= 0 and reused[twin]["rows"] == stop - start:
            nodes[number] = reused[twin]
            continue
        rows, weights = rows[start:stop], weights[start:stop]
        total, errors = count_classes(y, rows, weights, counts)
        column, width, low, high = -1, 0, np.nan, np.nan
        if total > 2 * min_leaf - SMALL and errors > SMALL:
            for i in range(len(rows)):
                weight[rows[i]] = weights[i]
            for j in range(len(gains)):
                if data.levels[j]:
                    room = by_level[: data.levels[j]]
                    gain, branches, known = _gain_of_levels(
                        data.values[j], y, rows, weights, min_leaf, table, room, by_class[1]
                    )
                else:
                    own = entries[data.row[j], start:stop]
                    gain, branches, known, places[j] = _gain_of_cut(
                        own, weight, total, min_leaf, table, by_class
                    )
                information = xlogx(total, table) - branches - xlogx(total - known, table)
                gains[j], ratios[j] = gain / total / _BIT, gain / information
            column = _choose(gains, ratios, typical)
        if column >= 0:
            values, width = data.values[column], data.levels[column]
            if width == 0:
                own, above = entries[data.row[column]], start + int(places[column])
                low, high, width = values[case_of(own[above - 1])], values[case_of(own[above])], 2
            size = count_rows(values, low, width, rows, weights, by_branch)
            new_rows, new_weights = np.empty(size, np.intp), np.empty(size)
            send_rows(values, low, width, rows, weights, by_branch, new_rows, new_weights)
            bounds = by_branch.bounds[: width + 1]
            dealt = _deal(entries, start, stop, values, low, rows, bounds, branch)
            # Cases that are shared among the branches weigh otherwise there than in the twin's.
            same = twin >= 0 and size == len(rows) and _splits_so(reused[twin], column, low, high)
            for b in range(width):
                below = reused[twin]["child"] + b if same else -1
                start, stop = bounds[b], bounds[b + 1]
                stack.append((numbered + b, below, dealt, start, stop, new_rows, new_weights))
        if numbered + width > len(nodes):
            nodes = _with_room(nodes, numbered + width)
        node = nodes[number]
        node["rows"], node["errors"], node["low"], node["high"] = len(rows), errors, low, high
        node["column"], node["child"], node["width"] = column, numbered, width
        numbered += width
    nodes = nodes[: 0 if stack else numbered]
    _finish(nodes, data.values, data.entries, data.row)
    return nodes


@helper(allocates=True)
def _with_room(nodes: Nodes, least: int) -> Nodes:
    larger = np.empty(2 * least, _NODE)
    for i in range(len(nodes)):
        larger[i] = nodes[i]
    return larger


@helper()
def _splits_so(node: np.void, column: int, low: float, high: float) -> bool:
    """Whether a node is split on this column, and at any cut between these values."""
    return node["column"] == column and (
        low != low or (node["low"] == low and node["high"] == high)
    )


@helper()
def _finish(nodes: Nodes, values: Floats, entries: Ints, row: Ints) -> None:
    """Fill in each node's cut, and the training errors of its branch."""
    for number in range(len(nodes) - 1, -1, -1):
        node = nodes[number]
        column, low, high = node["column"], node["low"], node["high"]
        node["cut"] = (
            _cut(values[column], entries[row[column]], low, high) if low == low else np.nan
        )
        errors = 0.0 if node["width"] else node["errors"]
        for child in range(node["child"], node["child"] + node["width"]):
            errors += nodes[child]["branch_errors"]
        node["branch_errors"] = errors
        node["kept_width"] = node["width"] if errors < node["errors"] - 1e-3 else 0


@helper()
def _gain_of_cut(
    entries: Ints, weight: Floats, total: float, min_leaf: float, table: Floats, by_class: Floats
) -> tuple[float, float, float, int]:
    """As `_gain_of_levels`, for the best cut of a sorted column; and the place of that cut."""
    if (entries[0] ^ entries[-1]) >> RANK_SHIFT == 0:
        return _NO_GAIN, 0.0, 0.0, 0
    left, right = by_class[1], by_class[2]
    length, known = count_known(entries, weight, by_class[0], right), 0.0
    for k in range(len(right)):
        known += right[k]
    least = max(min_leaf, min(0.1 * known / len(left), 25.0)) - SMALL
    gain, place, below, tried = entropy_cut(
        entries[:length], weight, None, left, right, (least, known - least), by_class[3], table
    )
    gain -= math.log(max(tried, 1))  # the price of naming one cut among those tried
    branches = xlogx(below, table) + xlogx(known - below, table)
    return gain if gain > SMALL * _BIT * total else _NO_GAIN, branches, known, place


@helper()
def _gain_of_levels(
    codes: Floats,
    y: Ints,
    rows: Ints,
    weights: Floats,
    min_leaf: float,
    table: Floats,
    by_level: Floats,
    by_class: Floats,
) -> tuple[float, float, float]:
    """The gain times weight, the sum of x log x over the branches, and the weight in them.

    `by_level` is room for each level's class counts, and holds zeros before and after.
    """
    for i in range(len(rows)):
        row = np.uintp(rows[i])
        if codes[row] == codes[row]:
            by_level[np.uintp(int(codes[row])), np.uintp(y[row])] += weights[i]
    gain = known = branches = 0.0
    large = 0
    for k in range(len(by_class)):
        by_class[k] = 0.0
    # If levels outnumber the rows, the rows say which to visit. A second visit adds nothing.
    for i in range(min(len(by_level), len(rows))):
        code = float(i) if len(by_level) <= len(rows) else codes[rows[i]]
        if code != code:
            continue
        counts, size = by_level[int(code)], 0.0
        for k in range(len(counts)):
            size += counts[k]
            by_class[k] += counts[k]
            gain += xlogx(counts[k], table)
            counts[k] = 0.0
        branches += xlogx(size, table)
        large += size > min_leaf - SMALL
    for k in range(len(by_class)):
        known += by_class[k]
        gain -= xlogx(by_class[k], table)
    return gain + xlogx(known, table) - branches if large >= 2 else _NO_GAIN, branches, known


@helper()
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


@helper()
def _cut(values: Floats, entries: Ints, low: float, high: float) -> float:
    """As in C4.5, the sample's largest value up to the midpoint; plus the `clearance`."""
    half, size = high / 2 - low / 2, max(abs(low), abs(high))
    margin = min(max(1e-9 * half, 1e-15 * size), half / 2)
    if size < 1e38 and float(np.float32(low)) == low and float(np.float32(high)) == high:
        margin = clearance(low, high)  # the data may have come in single precision
    middle = low + half + margin
    below, above = 0, len(entries)
    while above - below > 1:
        trial = (below + above) // 2
        value = values[case_of(entries[trial])]
        if value <= middle and value < high:
            below = trial
        else:
            above = trial
    value, following = values[case_of(entries[below])], values[case_of(entries[above])]
    return value + clearance(value, following)


@helper(allocates=True)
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
    """A node's sorted entries, dealt to its branches as `send_rows` dealt its rows."""
    width = len(bounds) - 1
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
