"""The best cut of one sorted column in one node.

The searches take the node's entries that have a value, and `right`, the mass of each class
among them, which they use up. A case's mass is its weight times the `split_weights` of its class.
They return the fall in impurity times mass, and the number of entries below the cut. Of
equal cuts the lowest wins.
"""

import math

import numpy as np

from statdisc.core.compiled import kernel
from statdisc.core.types import Floats, Ints
from statdisc.families.trees.presort import MISSING, RANK_SHIFT, TIE, class_of, weight_of


def xlogx_table(total: float) -> Floats:
    """x log x for the whole numbers up to `total`, or as many as stay in the cache."""
    x = np.arange(min(int(total), 1 << 17) + 1.0)
    return x * np.log(np.maximum(x, 1))


@kernel()
def xlogx(x: float, table: Floats) -> float:
    """x log x, looked up where it can be."""
    whole = int(x)
    if whole == x and 0 <= whole < len(table):
        return table[np.uintp(whole)]
    return x * math.log(x) if x > 0 else 0.0


@kernel()
def count_known(entries: Ints, weights: Floats, counts: Floats, known: Floats) -> int:
    """How many entries have a value. Their share of the class `counts` is put in `known`."""
    for k in range(len(counts)):
        known[k] = counts[k]
    length = len(entries)
    while length and entries[length - 1] >> RANK_SHIFT == MISSING:
        length -= 1
        known[class_of(entries[length])] -= weight_of(entries[length], weights)
    return length


@kernel()
def gini_cut(
    entries: Ints, weights: Floats, split_weights: Floats, left: Floats, right: Floats, sizes: tuple
) -> tuple[float, int]:
    """Maximise the sum, over both sides, of the squared class masses over the side's mass.

    `sizes` holds the least and the most weight that may lie below the cut.
    """
    least, most = sizes
    total = squares_right = squares_left = mass_left = size = 0.0
    for k in range(len(right)):
        left[k] = 0.0
        total += right[k]
        squares_right += right[k] * right[k]
    unsplit, slack = squares_right / total, TIE * total
    best, bar, place = unsplit, unsplit + slack, 0
    for i in range(len(entries) - 1):
        entry = entries[i]
        k, weight = class_of(entry), weight_of(entry, weights)
        mass = weight * split_weights[k]
        twice = 2 * left[k] + mass
        left[k] += mass
        squares_left += mass * twice
        squares_right += mass * (twice - 2 * right[k])
        mass_left += mass
        size += weight
        mass_right = total - mass_left
        # Multiplied out, as a division would cost more than all the rest.
        score = squares_left * mass_right + squares_right * mass_left
        if (
            score > bar * mass_left * mass_right
            and (entry ^ entries[i + 1]) >> RANK_SHIFT
            and least <= size <= most
            and mass_right > 1e3 * slack
        ):
            best, place = score / (mass_left * mass_right), i + 1
            bar = best + slack
    return best - unsplit, place


@kernel()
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
    total = within = mass_left = size = below = 0.0
    for k in range(len(right)):
        left[k] = 0.0
        total += right[k]
        terms[k] = xlogx(right[k], table)
        within += terms[k]
    unsplit = best = within - xlogx(total, table)
    place = tried = 0
    for i in range(len(entries) - 1):
        entry = entries[i]
        k, weight = class_of(entry), weight_of(entry, weights)
        mass = weight if split_weights is None else weight * split_weights[k]
        left[k] += mass
        term = xlogx(left[k], table) + xlogx(right[k] - left[k], table)
        within += term - terms[k]
        terms[k] = term
        mass_left += mass
        size += weight
        if (entry ^ entries[i + 1]) >> RANK_SHIFT and least <= size <= most:
            tried += 1
            score = within - xlogx(mass_left, table) - xlogx(total - mass_left, table)
            if score > best + TIE * total:
                best, place, below = score, i + 1, size
    return best - unsplit, place, below, tried


def halfway(low: Floats, high: Floats) -> Floats:
    """The midpoints, less a hair, so that a value on one lies above it in any units."""
    gap = high / 2 - low / 2
    hair = np.maximum(1e-9 * gap, 4 * np.spacing(np.maximum(np.abs(low), np.abs(high))))
    return np.maximum(low + gap - np.minimum(hair, gap / 2), np.nextafter(low, np.inf))
