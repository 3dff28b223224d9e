"""Growing a branch of a CART tree in one compiled call, a node at a time.

Each node owns a stretch of every row of entries, which its split divides between its children.
"""

from typing import NamedTuple

import numpy as np

from statdisc.base.compiled import helper, kernel
from statdisc.base.types import Bools, Bytes, Floats, Ints
from statdisc.families.trees.cuts import best_cut, halfway, surrogate_cut
from statdisc.families.trees.presort import TIE, Presorted, case_of, class_of, weight_of
from statdisc.families.trees.records import LEFT, NEITHER, RIGHT, GrowthLimits, Routes
from statdisc.families.trees.subsets import LevelRoom, best_subset, surrogate_subset
from statdisc.families.trees.walks import side_of


class Found(NamedTuple):
    """The best split of one node on each column."""

    score: Floats  # 0 if there is none
    place: Ints  # the first entry above a cut
    #: From ``slots[j]`` up to ``slots[j + 1]``, where column j sends values below and above its
    #: cut, or each of its levels.
    sides: Bytes
    slots: Ints


class Grown(NamedTuple):
    """The arrays into which the nodes of a branch and their splits are written."""

    spans: Ints  # for each node, where its entries start and stop, and its depth
    counts: Floats  # nodes by classes
    routes: Routes
    figures: Floats  # for each split, its gap, credit and agreement


@kernel(_nrt=False)
def grow_branch(
    data: Presorted,
    limits: GrowthLimits,
    loss: Floats,
    split_weights: Floats,
    table: Floats | None,
    side: Bytes,
    grown: Grown,
    found: Found,
    by_class: Floats,
    by_level: LevelRoom | None,
    spare: Ints,
    stop_flag: Bools,
) -> tuple[int, int]:
    """Split the first node, and then its descendants breadth first, until `grown` is full.

    It returns how many nodes are finished, and how many there are in all. The search by entropy is
    compiled only with a `table`, and that of factors only with `by_level`.
    """
    spans, counts, routes, figures = grown
    first, fallback = routes.first, routes.fallback
    node, size = -1, 1
    while node + 1 < size < len(spans) and not stop_flag[0]:
        node += 1
        start, stop, depth = spans[node, 0], spans[node, 1], spans[node, 2]
        split = first[node + 1] = first[node]
        fallback[node] = NEITHER
        if not _may_split(counts[node], depth, limits, loss):
            continue
        column = _search(
            data,
            start,
            stop,
            counts[node],
            split_weights,
            limits.leaf_size,
            table,
            by_class,
            by_level,
            found,
            stop_flag,
        )
        if column < 0:
            continue
        _add_split(data, found, column, routes, node, figures[split], found.score[column], 1.0)
        own, children = data.entries[data.row[column], start:stop], counts[size : size + 2]
        sending = own, data.values, data.weights, routes, node, side, children
        lefts, rights, left, right, lead = _send(*sending)
        fallback[node] = LEFT if lead > TIE else RIGHT if lead < -TIE else NEITHER
        if limits.surrogates:  # without them, a case that lacks the value goes no further
            _search_surrogates(data, start, stop, side, left, right, by_level, found, stop_flag)
            for surrogate in range(split + 1, split + 1 + limits.surrogates):
                found.score[column] = 0.0
                column, adjusted = _best_surrogate(found.score, left, right)
                if column < 0:
                    break
                credit = figures[split, 1] * adjusted
                agreement = found.score[column] / (left + right)
                _add_split(data, found, column, routes, node, figures[surrogate], credit, agreement)
            if lefts + rights < len(own):
                lefts, rights, _, _, _ = _send(*sending)
        spans[size, 0], spans[size + 1, 1] = start, start + lefts + rights
        spans[size, 1] = spans[size + 1, 0] = start + lefts
        spans[size, 2] = spans[size + 1, 2] = depth + 1
        size += 2
        for to in (LEFT, RIGHT):
            if _may_split(children[to], depth + 1, limits, loss):
                _partition(data.entries, start, stop, side, spare)
                break
    return node + 1, size


@helper()
def _may_split(counts: Floats, depth: int, limits: GrowthLimits, loss: Floats) -> bool:
    """Whether a node's risk, size and depth allow a split."""
    cases = 0.0
    for decision in range(len(counts)):
        cases += counts[decision]
        risk = 0.0
        for k in range(len(counts)):
            risk += counts[k] * loss[k, decision]
        if risk <= limits.least_risk:
            return False
    return cases >= limits.min_split * (1 - TIE) and depth < limits.max_depth


@helper()
def _search(
    data: Presorted,
    start: int,
    stop: int,
    counts: Floats,
    split_weights: Floats,
    min_leaf: float,
    table: Floats | None,
    by_class: Floats,
    by_level: LevelRoom | None,
    found: Found,
    stop_flag: Bools,
) -> int:
    """Find each column's best split, and give the first column that gains most; -1 if none does."""
    values, entries, row, levels, weights, _ = data
    top = slack = 0.0
    for j in range(len(levels)):
        if stop_flag[0]:
            return -1
        own, sides = entries[row[j], start:stop], found.sides[found.slots[j] : found.slots[j + 1]]
        if by_level is not None and levels[j]:
            entropy = table is not None
            gain = best_subset(
                own, values[j], weights, split_weights, min_leaf, entropy, by_level, sides
            )
        else:
            gain, place = best_cut(own, weights, counts, split_weights, min_leaf, table, by_class)
            found.place[j], sides[0], sides[1] = start + place, LEFT, RIGHT
        found.score[j], top = gain, gain if gain > top else top
    for k in range(len(counts)):
        slack += TIE * counts[k] * split_weights[k]
    for j in range(len(levels)):
        if top > slack and found.score[j] >= top - slack:
            return j
    return -1


@helper()
def _add_split(
    data: Presorted,
    found: Found,
    column: int,
    routes: Routes,
    node: int,
    figures: Floats,
    credit: float,
    agreement: float,
) -> None:
    """Add a column's best split to the splits of the node."""
    split, cut, gap = routes.first[node + 1], np.nan, np.nan
    if not data.levels[column]:
        row, above = data.row[column], found.place[column]
        low = data.values[column, case_of(data.entries[row, above - 1])]
        high = data.values[column, case_of(data.entries[row, above])]
        cut, gap = halfway(low, high), high / 2 - low / 2
    routes.column[split], routes.cut[split] = column, cut
    figures[0], figures[1], figures[2] = gap, credit, agreement
    slot = routes.slot[split]
    for own in range(found.slots[column], found.slots[column + 1]):
        routes.sides[slot] = found.sides[own]
        slot += 1
    routes.first[node + 1], routes.slot[split + 1] = split + 1, slot


@helper()
def _send(
    entries: Ints,
    values: Floats,
    weights: Floats,
    routes: Routes,
    node: int,
    side: Bytes,
    counts: Floats,
) -> tuple[int, int, float, float, float]:
    """Note each case's `side`, and fill in the children's class `counts`.

    It gives the entries that go left and right, their weights, and by what share the left leads.
    """
    for k in range(counts.shape[1]):
        counts[LEFT, k] = counts[RIGHT, k] = 0.0
    lefts = rights = 0
    left = right = neither = 0.0
    for i in range(len(entries)):
        case, weight = case_of(entries[i]), weight_of(entries[i], weights)
        to = side[case] = side_of(values, case, routes, node)
        if to == NEITHER:
            neither += weight
        else:
            counts[to, class_of(entries[i])] += weight
            lefts, rights = lefts + (to == LEFT), rights + (to == RIGHT)
    for k in range(counts.shape[1]):
        left, right = left + counts[LEFT, k], right + counts[RIGHT, k]
    return lefts, rights, left, right, (left - right) / (left + right + neither)


@helper()
def _search_surrogates(
    data: Presorted,
    start: int,
    stop: int,
    side: Bytes,
    left: float,
    right: float,
    by_level: LevelRoom | None,
    found: Found,
    stop_flag: Bools,
) -> None:
    """Find each column's split that agrees best with each case's `side`."""
    values, entries, row, levels, weights, _ = data
    for j in range(len(levels)):
        own, sides = entries[row[j], start:stop], found.sides[found.slots[j] : found.slots[j + 1]]
        if stop_flag[0]:
            found.score[j] = 0.0
        elif by_level is not None and levels[j]:
            found.score[j] = surrogate_subset(
                own, values[j], weights, side, left, right, by_level[0], sides
            )
        else:
            found.score[j], place = surrogate_cut(own, weights, side, left, right, sides)
            found.place[j] = start + place


@helper()
def _best_surrogate(agreed: Floats, left: float, right: float) -> tuple[int, float]:
    """The first column that beats the majority rule by most, or -1; and its adjusted agreement."""
    best, top, majority = -1, 0.0, left if left > right else right
    for j in range(len(agreed)):
        adjusted = (agreed[j] - majority) / (left + right - majority)
        if adjusted > 10 * TIE and np.rint(adjusted * 1e10) > np.rint(top * 1e10):
            best, top = j, adjusted
    return best, top


@helper()
def _partition(entries: Ints, start: int, stop: int, side: Bytes, spare: Ints) -> None:
    """Put a node's left entries before its right ones, both still sorted."""
    for j in range(len(entries)):
        own = entries[j, start:stop]
        left = right = np.uintp(0)
        for i in range(len(own)):
            # Writing to both places is faster than a branch that cannot be predicted.
            entry = own[i]
            to = side[case_of(entry)]
            own[left] = spare[right] = entry
            left += np.uintp(to == LEFT)
            right += np.uintp(to == RIGHT)
        for moved in range(right):
            own[left + np.uintp(moved)] = spare[moved]
