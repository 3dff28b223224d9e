"""The best cut of one sorted column in one node.

The searches take the node's entries that have a value, and `right`, the mass of each class among
them. A case's mass is its weight times the `split_weights` of its class. They return the fall in
impurity times mass, and the number of entries below the cut.

Of equal cuts the lowest wins. Entries that are `alike` cross the cut together.
"""

import math
from functools import cache

import numpy as np

from statdisc.base.compiled import helper
from statdisc.base.types import Bytes, Floats, Ints
from statdisc.families.trees.presort import (
    MISSING,
    RANK_SHIFT,
    TIE,
    alike,
    case_of,
    class_of,
    weight_of,
)
from statdisc.families.trees.records import LEFT, RIGHT

_SIGN = np.array([1.0, -1.0, 0.0])  # of each side
_SINGLE = 2.0**-23  # the relative spacing of single precision


def xlogx_table(total: float) -> Floats:
    """x log x for the whole numbers up to `total`, or as many as fit the processor's cache."""
    return _table(min(int(total).bit_length(), 17))


@cache
def _table(bits: int) -> Floats:
    x = np.arange((1 << bits) + 1.0)
    return x * np.log(np.maximum(x, 1))


@helper()
def xlogx(x: float, table: Floats) -> float:
    """x log x, looked up where it can be."""
    whole = int(x)
    if whole == x and 0 <= whole < len(table):
        return table[np.uintp(whole)]
    return x * math.log(x) if x > 0 else 0.0


@helper()
def count_known(entries: Ints, weights: Floats, counts: Floats, known: Floats) -> int:
    """How many entries have a value. Their class counts are put in `known`."""
    for k in range(len(counts)):
        known[k] = counts[k]
    length = len(entries)
    while length and entries[length - 1] >> RANK_SHIFT == MISSING:
        length -= 1
        known[class_of(entries[length])] -= weight_of(entries[length], weights)
    return length


@helper()
def gini_cut(
    entries: Ints, weights: Floats, split_weights: Floats, left: Floats, right: Floats, sizes: tuple
) -> tuple[float, int]:
    """Maximise the sum, over both sides, of the squared class masses over the side's mass.

    `sizes` holds the least and the most weight that may lie below the cut.
    """
    least, most = sizes
    total = squares_right = squares_left = mass_left = size = weight = 0.0
    for k in range(len(right)):
        left[k] = 0.0
        total += right[k]
        squares_right += right[k] * right[k]
    if total <= 0:
        return 0.0, 0
    unsplit, slack = squares_right / total, TIE * total
    best, bar, place = unsplit, unsplit + slack, 0
    for i in range(len(entries) - 1):
        entry = entries[i]
        weight += weight_of(entry, weights)
        if alike(entry, entries[i + 1]):
            continue
        k = class_of(entry)
        mass = weight * split_weights[k]
        twice = 2 * left[k] + mass
        left[k] += mass
        squares_left += mass * twice
        squares_right += mass * (twice - 2 * right[k])
        mass_left += mass
        size, weight = size + weight, 0.0
        if (entry ^ entries[i + 1]) >> RANK_SHIFT == 0:
            continue
        mass_right = total - mass_left
        # Multiplied out, as a division would cost more than all the rest.
        score = squares_left * mass_right + squares_right * mass_left
        if (
            score > bar * mass_left * mass_right
            and least <= size <= most
            and mass_right > 1e3 * slack
        ):
            best, place = score / (mass_left * mass_right), i + 1
            bar = best + slack
    return best - unsplit, place


@helper()
def entropy_cut(
    entries: Ints,
    weights: Floats,
    split_weights: Floats | None,
    left: Floats,
    right: Floats,
    sizes: tuple,
    terms: Floats,
    table: Floats,
) -> tuple[float, int, float, int]:
    """Maximise the information gain; also gives the weight below the cut and the cuts tried.

    `terms` is room for each class's x log x on both sides together.
    """
    least, most = sizes
    total = within = mass_left = size = below = weight = 0.0
    for k in range(len(right)):
        left[k] = 0.0
        total += right[k]
        terms[k] = xlogx(right[k], table)
        within += terms[k]
    unsplit = best = within - xlogx(total, table)
    place = tried = 0
    for i in range(len(entries) - 1):
        entry = entries[i]
        weight += weight_of(entry, weights)
        if alike(entry, entries[i + 1]):
            continue
        k = class_of(entry)
        mass = weight if split_weights is None else weight * split_weights[k]
        left[k] += mass
        term = xlogx(left[k], table) + xlogx(right[k] - left[k], table)
        within += term - terms[k]
        terms[k] = term
        mass_left += mass
        size, weight = size + weight, 0.0
        if (entry ^ entries[i + 1]) >> RANK_SHIFT and least <= size <= most:
            tried += 1
            score = within - xlogx(mass_left, table) - xlogx(total - mass_left, table)
            if score > best + TIE * total:
                best, place, below = score, i + 1, size
    return best - unsplit, place, below, tried


@helper()
def best_cut(
    entries: Ints,
    weights: Floats,
    counts: Floats,
    split_weights: Floats,
    min_leaf: float,
    table: Floats | None,
    by_class: Floats,
) -> tuple[float, int]:
    """CART's cut of all of a node's entries: by entropy or, with no `table`, by Gini's index."""
    left, right = by_class[0], by_class[1]
    known, size = entries[: count_known(entries, weights, counts, right)], 0.0
    for k in range(len(right)):
        size += right[k]
        right[k] *= split_weights[k]
    sizes = (min_leaf - TIE * size, size - min_leaf + TIE * size)
    if table is None:
        return gini_cut(known, weights, split_weights, left, right, sizes)
    gain, place, _, _ = entropy_cut(
        known, weights, split_weights, left, right, sizes, by_class[2], table
    )
    return gain, place


@helper()
def surrogate_cut(
    entries: Ints, weights: Floats, side: Bytes, left: float, right: float, sides: Bytes
) -> tuple[float, int]:
    """The cut that agrees best with each case's `side`, and has two cases or more on each side.

    It gives the weight that agrees and the cut's place, and fills in its `sides`. `left` and
    `right` are the node's weight by side. A case without a value counts as sent wrongly.
    """
    length, slack = len(entries), TIE * (left + right)
    while length and entries[length - 1] >> RANK_SHIFT == MISSING:
        length -= 1
        to, weight = side[case_of(entries[length])], weight_of(entries[length], weights)
        left -= weight * (to == LEFT)
        right -= weight * (to == RIGHT)
    # Below the cut, `lead` more weight goes left than right.
    lead = size = best = 0.0
    place, low = 0, LEFT
    for i in range(length - 1):
        to, weight = side[case_of(entries[i])], weight_of(entries[i], weights)
        lead += weight * _SIGN[to]
        size += weight * _SIGN[to] * _SIGN[to]
        if (entries[i] ^ entries[i + 1]) >> RANK_SHIFT == 0:
            continue
        agreed = right + lead if right + lead >= left - lead else left - lead
        if agreed > best + slack and 2 - slack <= size <= left + right - 2 + slack:
            best, place = agreed, i + 1
            low = LEFT if right + lead >= left - lead else RIGHT
    sides[0], sides[1] = low, 1 - low
    return best, place


@helper()
def clearance(low: float, high: float) -> float:
    """A small shift of a cut between two values, so that rounding moves no value across it.

    It covers the rounding of a term in another program, and storage in single precision if that
    can tell the two values apart. It never reaches the next whole number, such as the next day.
    """
    gap, size = high / 2 - low / 2, max(abs(low), abs(high))
    stored = _SINGLE * size if _SINGLE * size < gap / 2 else 0.0
    return min(max(min(1e-7 * gap + stored, 0.25), 4 * np.spacing(size)), gap / 2)


@helper()
def halfway(low: float, high: float) -> float:
    """The midpoint less the `clearance`, so that a value on it lies above the cut in any units."""
    return max(low + (high / 2 - low / 2) - clearance(low, high), np.nextafter(low, np.inf))
