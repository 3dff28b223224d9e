"""CART's splits on unordered factors: which levels go left."""

import math
from typing import TypeAlias

import numpy as np

from statdisc.base.compiled import helper
from statdisc.base.types import Bytes, Floats, Ints
from statdisc.families.trees.presort import TIE, case_of, class_of, weight_of
from statdisc.families.trees.records import LEFT, NEITHER, RIGHT

#: With more than two classes, every subset is tried up to this many levels in a node.
EXHAUSTIVE_LEVELS = 14
#: Work space. The floats have a row per level and two more, with the mass of each class and then
#: the weight. The integers are five for each level.
LevelRoom: TypeAlias = tuple[Floats, Ints]


@helper()
def best_subset(
    entries: Ints,
    codes: Floats,
    weights: Floats,
    split_weights: Floats,
    min_leaf: float,
    entropy: bool,
    room: LevelRoom,
    sides: Bytes,
) -> float:
    """The gain of the best subset of a node's levels. It fills in the `sides` of all levels."""
    by_level, work = room
    for level in range(len(sides)):
        _clear(by_level[level])
    for i in range(len(entries)):
        code = codes[case_of(entries[i])]
        if code == code:
            by_level[np.uintp(int(code)), class_of(entries[i])] += weight_of(entries[i], weights)
    # The rows of the levels that are present move to the top.
    seen, best, moved, total = work[0], work[1], by_level[-2], by_level[-1]
    present, classes = 0, len(split_weights)
    _clear(total)
    for level in range(len(sides)):
        size = 0.0
        for k in range(classes):
            size += by_level[level, k]
            by_level[present, k] = by_level[level, k] * split_weights[k]
            total[k] += by_level[present, k]
        sides[level], seen[present], by_level[present, classes] = NEITHER, level, size
        total[classes] += size
        present += size > 0
    if present < 2:
        return 0.0
    gain = _search(
        by_level[:present], moved, total, min_leaf, entropy, best, work[2], work[3], work[4]
    )
    for i in range(present if gain else 0):
        sides[seen[i]] = best[i]
    return gain


@helper()
def _search(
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
    top, slack, tied = 0.0, 0.0, True
    for k in range(classes):
        slack += TIE * total[k]
    for walk in range(1 if exhaustive else classes):
        if not exhaustive:
            if total[walk] == 0:
                continue
            tied = _order_by_share(levels, walk, order, spare)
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
        if classes == 2 and not tied:  # the other class gives the same subsets
            break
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


@helper()
def _clear(row: Floats) -> None:
    for k in range(len(row)):
        row[k] = 0.0


@helper()
def _move(levels: Floats, level: int, sides: Ints, moved: Floats) -> None:
    """Send a level to the other side. `moved` is the sum of those on the right."""
    sides[level] = 1 - sides[level]
    for k in range(len(moved)):
        moved[k] += levels[level, k] * (2 * sides[level] - 1)


@helper()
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
    if not entropy:
        for k in range(len(total) - 1):
            excess = moved[k] * whole - total[k] * right
            gain += excess * excess
        return gain / (left * right * whole)
    for k in range(len(total) - 1):
        for mass, side in ((moved[k], right), (total[k] - moved[k], left)):
            if mass > 0 and total[k] > 0:
                gain += mass * math.log(mass / side * whole / total[k])
    return gain


@helper()
def _first(one: Ints, other: Ints, size: int) -> bool:
    """Break a tie: whether, at the first level where they differ, `one` puts it with level 0."""
    for i in range(size):
        if one[i] ^ one[0] != other[i] ^ other[0]:
            return one[i] == one[0]
    return False


@helper()
def _order_by_share(levels: Floats, k: int, order: Ints, keys: Ints) -> bool:
    """Sort the levels by the share of class `k`, and say whether any two are equal in that.

    A Shell sort compiles far faster than numba's.
    """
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
    tied = False
    for i in range(size):
        order[i] = keys[i] & (1 << 20) - 1
        tied |= i > 0 and keys[i] >> 20 == keys[i - 1] >> 20
    return tied


@helper()
def surrogate_subset(
    entries: Ints,
    codes: Floats,
    weights: Floats,
    side: Bytes,
    all_left: float,
    all_right: float,
    by_level: Floats,
    sides: Bytes,
) -> float:
    """Send each level to the `side` of most of its cases, or on a tie with the node's majority.

    It gives the weight that agrees, and fills in the levels' `sides`. A factor that sends fewer
    than two cases the wrong way is passed over, as in rpart.
    """
    for level in range(len(sides)):
        _clear(by_level[level])
    for i in range(len(entries)):
        case = case_of(entries[i])
        if codes[case] == codes[case]:
            by_level[int(codes[case]), side[case]] += weight_of(entries[i], weights)
    slack, lead = TIE * (all_left + all_right), all_left - all_right
    agreed = wrong = 0.0
    for level in range(len(sides)):
        left, right = by_level[level, LEFT], by_level[level, RIGHT]
        ahead = left - right if abs(left - right) > slack else lead
        way = LEFT if ahead > slack else RIGHT if ahead < -slack else NEITHER
        sides[level] = way if left + right else NEITHER
        agreed += left if left > right else right
        wrong += right if left > right else left
    return agreed if wrong >= 2 - slack else 0.0
