"""CART's passes over the nodes of one depth. Each node owns a stretch of every sorted column."""

from typing import NamedTuple, TypeAlias

import numpy as np

from statdisc.core.compiled import kernel
from statdisc.core.types import Bytes, Floats, Ints
from statdisc.families.trees.cuts import count_known, entropy_cut, gini_cut
from statdisc.families.trees.presort import MISSING, RANK_SHIFT, TIE, case_of, class_of, weight_of
from statdisc.families.trees.records import Routes

Sides: TypeAlias = Bytes
LEFT, RIGHT, NEITHER = 0, 1, 2
_SIGN = np.array([1.0, -1.0, 0.0])  # of each side


class Frontier(NamedTuple):
    """Nodes: where their entries start and stop, and their cases per class."""

    start: Ints
    stop: Ints
    counts: Floats

    def keep(self, nodes: Ints) -> "Frontier":
        """Some of the nodes."""
        return Frontier(self.start[nodes], self.stop[nodes], self.counts[nodes])


class Found(NamedTuple):
    """The best split on each column (a row) in each node (a column)."""

    score: Floats  # 0 if there is none
    place: Ints  # the first entry above a cut
    #: From row ``slots[j]`` on, where column j sends values below and above its cut, or each of its
    #: levels.
    sides: Sides
    slots: Ints


@kernel()
def _known_mass(
    entries: Ints, weights: Floats, counts: Floats, split_weights: Floats, mass: Floats
) -> tuple[int, float]:
    """The number and weight of the entries with a value; `mass` gets their mass by class."""
    length, size = count_known(entries, weights, counts, mass), 0.0
    for k in range(len(mass)):
        size += mass[k]
        mass[k] *= split_weights[k]
    return length, size


@kernel()
def search_cuts(
    entries: Ints,
    columns: Ints,
    weights: Floats,
    nodes: Frontier,
    split_weights: Floats,
    min_leaf: float,
    table: Floats | None,
    work: Floats,
    found: Found,
) -> None:
    """The best cuts by entropy or, with no `table` of logarithms, by Gini's index."""
    left, right, terms = work[0], work[1], work[2]
    for j in columns:
        for node in range(len(nodes.start)):
            start = nodes.start[node]
            own = entries[j, start : nodes.stop[node]]
            length, size = _known_mass(own, weights, nodes.counts[node], split_weights, right)
            sizes = (min_leaf - TIE * size, size - min_leaf + TIE * size)
            own = own[:length]
            if table is None:
                gain, place = gini_cut(own, weights, split_weights, left, right, sizes)
            else:
                gain, place, _, _ = entropy_cut(
                    own, weights, split_weights, left, right, sizes, terms, table
                )
            found.score[j, node], found.place[j, node] = gain, start + place
            found.sides[found.slots[j], node] = LEFT
            found.sides[found.slots[j] + 1, node] = RIGHT


@kernel()
def mimic_cuts(
    entries: Ints,
    columns: Ints,
    weights: Floats,
    nodes: Frontier,
    side: Sides,
    sent: Floats,
    found: Found,
) -> None:
    """The cuts that send most weight the way of `side`, with two cases or more on each side.

    `sent` is each node's weight by side. A case without a value counts as sent wrongly.
    """
    for j in columns:
        for node in range(len(nodes.start)):
            own = entries[j, nodes.start[node] : nodes.stop[node]]
            length, left, right = len(own), sent[node, LEFT], sent[node, RIGHT]
            slack = TIE * (left + right)
            while length and own[length - 1] >> RANK_SHIFT == MISSING:
                length -= 1
                to, weight = side[case_of(own[length])], weight_of(own[length], weights)
                left -= weight * (to == LEFT)
                right -= weight * (to == RIGHT)
            # Below the cut, `lead` more weight goes left than right.
            lead = size = best = 0.0
            place, low = 0, LEFT
            for i in range(length - 1):
                to, weight = side[case_of(own[i])], weight_of(own[i], weights)
                lead += weight * _SIGN[to]
                size += weight * _SIGN[to] * _SIGN[to]
                agreed = max(right + lead, left - lead)
                if (
                    agreed > best + slack
                    and (own[i] ^ own[i + 1]) >> RANK_SHIFT
                    and 2 - slack <= size <= left + right - 2 + slack
                ):
                    best, place = agreed, i + 1
                    low = LEFT if right + lead >= left - lead else RIGHT
            found.score[j, node], found.place[j, node] = best, nodes.start[node] + place
            found.sides[found.slots[j], node] = low
            found.sides[found.slots[j] + 1, node] = 1 - low


@kernel()
def partition(entries: Ints, nodes: Frontier, side: Sides, spare: Ints) -> None:
    """Put each node's left entries before its right ones, both still sorted."""
    for j in range(len(entries)):
        for node in range(len(nodes.start)):
            own = entries[j, nodes.start[node] : nodes.stop[node]]
            left = right = np.uintp(0)
            for i in range(len(own)):
                # Writing to both places is faster than a branch that cannot be predicted.
                entry = own[i]
                to = side[case_of(entry)]
                own[left] = spare[right] = entry
                left += np.uintp(to == LEFT)
                right += np.uintp(to == RIGHT)
            for moved in range(right):
                own[left + moved] = spare[moved]


@kernel(inline="always")
def _slot_of(value: float, cut: float) -> int:
    return int(value) if cut != cut else int(value >= cut)


@kernel()
def send(
    values: Floats,
    entries: Ints,
    weights: Floats,
    nodes: Frontier,
    routes: Routes,
    side: Sides,
    lengths: Ints,
    counts: Floats,
) -> None:
    """Note each case's `side`, and add up the entries and the classes by node and side."""
    first, fallback, column, cut, slot, sides = routes
    for node in range(len(nodes.start)):
        for entry in entries[column[first[node]], nodes.start[node] : nodes.stop[node]]:
            to, split = NEITHER, first[node]
            while to == NEITHER and split < first[node + 1]:
                value = values[column[split], case_of(entry)]
                if value == value:
                    to = sides[slot[split] + _slot_of(value, cut[split])]
                split += 1
            to = side[case_of(entry)] = fallback[node] if to == NEITHER else to
            lengths[node, to] += 1
            counts[node, to, class_of(entry)] += weight_of(entry, weights)


@kernel()
def descend(values: Floats, routes: Routes, child: Ints, ends: Ints) -> None:
    """Take each case from the node in `ends` as far down as it goes. A leaf's `child` is 0."""
    first, fallback, column, cut, slot, sides = routes
    for case in range(len(ends)):
        node = ends[case]
        while child[node]:
            to, split = NEITHER, first[node]
            while to == NEITHER and split < first[node + 1]:
                value = values[column[split], case]
                if value == value:
                    to = sides[slot[split] + _slot_of(value, cut[split])]
                split += 1
            to = fallback[node] if to == NEITHER else to
            if to == NEITHER:
                break
            node = child[node] + to
        ends[case] = node
