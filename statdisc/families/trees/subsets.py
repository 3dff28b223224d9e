"""CART's splits on unordered factors: which levels go left."""

import math

from statdisc.core.compiled import kernel
from statdisc.core.types import Floats, Ints
from statdisc.families.trees.frontier import LEFT, NEITHER, RIGHT, Found, Frontier, Sides
from statdisc.families.trees.presort import MISSING, RANK_SHIFT, TIE, case_of, class_of, weight_of

#: With more than two classes, every subset is tried up to this many levels in a node.
EXHAUSTIVE_LEVELS = 14


@kernel()
def search_subsets(
    entries: Ints,
    columns: Ints,
    weights: Floats,
    nodes: Frontier,
    split_weights: Floats,
    min_leaf: float,
    entropy: bool,
    counts: Floats,
    work: Ints,
    found: Found,
) -> None:
    """The best subset of levels for each column and node.

    `counts` is room for a row per level and two more, with the mass of each class and then
    the weight. `work` is room for five whole numbers per level.
    """
    seen, best, trial, order, spare = work[0], work[1], work[2], work[3], work[4]
    classes = len(split_weights)
    for j in columns:
        for node in range(len(nodes.start)):
            present = 0
            _clear(counts[-1])
            for entry in entries[j, nodes.start[node] : nodes.stop[node]]:
                level = entry >> RANK_SHIFT
                if level == MISSING:
                    break
                if present == 0 or level != seen[present - 1]:
                    seen[present] = level
                    _clear(counts[present])
                    present += 1
                k, weight = class_of(entry), weight_of(entry, weights)
                for row in (present - 1, -1):
                    counts[row, k] += weight * split_weights[k]
                    counts[row, classes] += weight
            if present < 2:
                continue
            gain = _best_subset(
                counts[:present],
                counts[-2],
                counts[-1],
                min_leaf,
                entropy,
                best,
                trial,
                order,
                spare,
            )
            found.score[j, node] = gain
            for i in range(present):
                found.sides[found.slots[j] + seen[i], node] = best[i]


@kernel()
def _best_subset(
    levels: Floats,
    moved: Floats,
    total: Floats,
    min_leaf: float,
    entropy: bool,
    best: Ints,
    trial: Ints,
    order: Ints,
    spare: Ints,
) -> float:
    """The largest gain, with each level's side in `best`.

    Each walk starts with all levels on the left and moves one at a time. For few levels a
    Gray code visits every subset. Otherwise there is a walk for each class, in the order of
    its share, which is exact for two classes; for more, a last walk from the best subset
    keeps each move that gains, until none does.
    """
    size, classes = len(levels), len(total) - 1
    exhaustive = size == 2 or (classes > 2 and size <= EXHAUSTIVE_LEVELS)
    top = slack = 0.0
    for k in range(classes):
        slack += TIE * total[k]
    for walk in range(1 if exhaustive else classes):
        if not exhaustive:
            if total[walk] == 0:
                continue
            _order_by_share(levels, walk, order, spare)
        _clear(moved)
        for i in range(size):
            trial[i] = LEFT
        for step in range(1, 1 << (size - 1) if exhaustive else size):
            level = 0 if exhaustive else order[step - 1]
            while exhaustive and not step >> level & 1:
                level += 1
            _move(levels, level, trial, moved)
            gain = _gain(moved, total, min_leaf, entropy)
            if gain > top + slack or (top > 0 and gain > top - slack and _first(trial, best, size)):
                top = gain
                for i in range(size):
                    best[i] = trial[i]
    improving = top > 0 and classes > 2 and not exhaustive
    if improving:
        _clear(moved)
        for i in range(size):
            if best[i] == RIGHT:
                best[i] = LEFT
                _move(levels, i, best, moved)
    while improving:
        improving = False
        for i in range(size):
            _move(levels, i, best, moved)
            gain = _gain(moved, total, min_leaf, entropy)
            if gain > top + slack:
                top, improving = gain, True
            else:
                _move(levels, i, best, moved)
    return top


@kernel()
def _clear(row: Floats) -> None:
    for k in range(len(row)):
        row[k] = 0.0


@kernel(inline="always")
def _move(levels: Floats, level: int, sides: Ints, moved: Floats) -> None:
    """Send a level to the other side. `moved` is the sum of those on the right."""
    sides[level] = 1 - sides[level]
    for k in range(len(moved)):
        moved[k] += levels[level, k] * (2 * sides[level] - 1)


@kernel()
def _gain(moved: Floats, total: Floats, min_leaf: float, entropy: bool) -> float:
    """The fall in impurity times mass; 0 if a side is too small."""
    least = min_leaf - TIE * total[-1]
    if moved[-1] < least or total[-1] - moved[-1] < least:
        return 0.0
    right = whole = gain = 0.0
    for k in range(len(total) - 1):
        right += moved[k]
        whole += total[k]
    left = whole - right
    if not (left > TIE * whole and right > TIE * whole):
        return 0.0
    for k in range(len(total) - 1):
        for mass, side in ((moved[k], right), (total[k] - moved[k], left)):
            if not entropy:
                gain += mass * (mass / side - total[k] / whole)
            elif mass > 0 and total[k] > 0:
                gain += mass * math.log(mass / side * whole / total[k])
    return gain


@kernel()
def _first(one: Ints, other: Ints, size: int) -> bool:
    """Of two splits that tie, whether `one` is first to keep a level with the first level."""
    for i in range(size):
        if one[i] ^ one[0] != other[i] ^ other[0]:
            return one[i] == one[0]
    return False


@kernel()
def _order_by_share(levels: Floats, k: int, order: Ints, keys: Ints) -> None:
    """Sort the levels by the share of class `k`. A Shell sort compiles far faster than numba's."""
    size = len(levels)
    for i in range(size):
        mass = 1e-300
        for other in range(levels.shape[1] - 1):
            mass += levels[i, other]
        keys[i] = int(levels[i, k] / mass * 2.0**40 + 0.5) << 20 | i
    gap = size
    while gap > 1:
        gap = gap // 3 + 1
        for i in range(gap, size):
            key, at = keys[i], i
            while at >= gap and keys[at - gap] > key:
                keys[at] = keys[at - gap]
                at -= gap
            keys[at] = key
    for i in range(size):
        order[i] = keys[i] & (1 << 20) - 1


@kernel()
def mimic_subsets(
    entries: Ints,
    columns: Ints,
    weights: Floats,
    nodes: Frontier,
    side: Sides,
    sent: Floats,
    found: Found,
) -> None:
    """Send each level where most of it goes by `side`, or, if it is torn, with the majority.

    A factor that sends fewer than two cases the wrong way is passed over, as in rpart.
    """
    for j in columns:
        for node in range(len(nodes.start)):
            own = entries[j, nodes.start[node] : nodes.stop[node]]
            slack = TIE * (sent[node, LEFT] + sent[node, RIGHT])
            lead = sent[node, LEFT] - sent[node, RIGHT]
            agreed = wrong = left = right = 0.0
            for i in range(len(own)):
                level = own[i] >> RANK_SHIFT
                if level == MISSING:
                    break
                to, weight = side[case_of(own[i])], weight_of(own[i], weights)
                left += weight * (to == LEFT)
                right += weight * (to == RIGHT)
                if i + 1 == len(own) or own[i + 1] >> RANK_SHIFT != level:
                    ahead = left - right if abs(left - right) > slack else lead
                    way = LEFT if ahead > slack else RIGHT if ahead < -slack else NEITHER
                    found.sides[found.slots[j] + level, node] = way if left + right else NEITHER
                    agreed += left if left > right else right
                    wrong += right if left > right else left
                    left = right = 0.0
            found.score[j, node] = agreed if wrong >= 2 - slack else 0.0
