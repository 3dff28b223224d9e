"""C4.5's pruning, by an upper confidence limit on each leaf's errors."""

import math
from functools import partial
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from statdisc.base.compiled import for_size, helper, kernel
from statdisc.base.threads import stoppable
from statdisc.base.types import Bools, Floats, Ints
from statdisc.families.trees.gain_ratio import LARGE, SMALL
from statdisc.families.trees.multiway import Branches, count_classes, count_rows, send_rows
from statdisc.families.trees.records import MultiwayTree

#: The simpler tree is taken unless it is expected to make this many more errors.
_EXTRA_ERRORS = 0.1 + SMALL
#: The rows of the nodes on the stack get room for so many times the sample, and more as needed.
_ROOM = 8


class _Pile(NamedTuple):
    """The rows of the nodes on the stack, end to end."""

    rows: Ints
    weights: Floats
    branches: Branches


def prune(
    tree: MultiwayTree, values: Floats, y: Ints, rows: Ints, weights: Floats, confidence: float
) -> None:
    """Prune `tree` in place, and fill in the counts of the nodes that the root still leads to."""
    limit, (nodes, classes) = (confidence, -NormalDist().inv_cdf(confidence)), tree.counts.shape
    stack, pending = np.empty((nodes + 1, 4), dtype=np.intp), 1
    stack[0] = 0, 0, len(rows), len(rows)
    room, cells = (np.empty((2, nodes)), np.empty(classes)), len(values) * len(rows)
    size = _ROOM * len(rows)
    while pending:
        pile = _Pile(np.empty(size, dtype=np.intp), np.empty(size), Branches.room(tree.width.max()))
        pile.rows[: len(rows)], pile.weights[: len(rows)] = rows, weights
        given = tree, values, y, limit, pile, stack, pending
        pending = stoppable(
            partial(for_size(_prune, cells), *given, *room), worthwhile=cells > LARGE
        )
        rows, weights, size = pile.rows, pile.weights, 2 * size


@helper()
def pessimistic_errors(size: float, errors: float, limit: tuple[float, float]) -> float:
    """The upper limit for a leaf's errors; `limit` is the confidence and its normal quantile.

    It is binomial for no errors, Wilson's with a continuity correction from one error on,
    and linear in between.
    """
    confidence, z = limit
    if size < SMALL:
        return 0.0
    whole = errors if errors > 1 else 1.0
    if whole + 0.5 >= size:
        upper = size if size > whole else whole
    else:
        rate = (whole + 0.5) / size
        root = math.sqrt(size * rate * (1 - rate) + z * z / 4)
        upper = size * (whole + 0.5 + z * z / 2 + z * root) / (size + z * z)
    if errors >= 1:
        return upper
    return errors * upper + (1 - errors) * size * (1 - confidence ** (1 / size))


@kernel(_nrt=False)
def _prune(
    tree: MultiwayTree,
    values: Floats,
    y: Ints,
    limit: tuple[float, float],
    pile: _Pile,
    stack: Ints,
    pending: int,
    by_node: Floats,
    counts: Floats,
    stop_flag: Bools,
) -> int:
    """From the leaves up, a node becomes a leaf, or its largest branch, if that is no worse.

    A row of the `stack` has a node, where its rows start and stop in the `pile`, and from where
    the pile is free. The node is first entered, and then, as ``~node``, judged. If the pile is too
    short, this gives the number of nodes that are still `pending`.
    """
    expected, sizes = by_node[0], by_node[1]
    while pending and not stop_flag[0]:
        top = stack[pending - 1]
        node = top[0]
        if node >= 0:
            sizes[node], expected[node] = _as_leaf(top, y, limit, pile, tree.counts[node])
            if not tree.width[node]:
                pending -= 1
            elif _push_children(top, stack[pending:], tree, values, pile):
                top[0], pending = ~node, pending + tree.width[node]
            else:
                return pending
            continue
        node = ~node
        largest, as_tree = tree.child[node], 0.0
        for child in range(largest, largest + tree.width[node]):
            as_tree += expected[child]
            if sizes[child] > sizes[largest] - SMALL:
                largest = child
        # The node's rows go down its largest branch, until that is known to be worse.
        as_leaf, as_branch, trial, tried = expected[node], 0.0, stack[pending:], 1
        trial[0, 0], trial[0, 1], trial[0, 2], trial[0, 3] = largest, top[1], top[2], top[3]
        while tried and as_branch < as_tree + _EXTRA_ERRORS and not stop_flag[0]:
            tried -= 1
            width = tree.width[trial[tried, 0]]
            if not width:
                as_branch += _as_leaf(trial[tried], y, limit, pile, counts)[1]
            elif not _push_children(trial[tried], trial[tried:], tree, values, pile):
                return pending
            tried += width
        if as_leaf < as_tree + _EXTRA_ERRORS and as_leaf < as_branch + _EXTRA_ERRORS:
            tree.width[node], pending = 0, pending - 1
        elif as_branch < as_tree + _EXTRA_ERRORS:
            tree.column[node], tree.cut[node] = tree.column[largest], tree.cut[largest]
            tree.child[node], tree.width[node] = tree.child[largest], tree.width[largest]
            top[0] = node
        else:
            expected[node], pending = as_tree, pending - 1
    return 0


@helper()
def _as_leaf(
    item: Ints, y: Ints, limit: tuple[float, float], pile: _Pile, counts: Floats
) -> tuple[float, float]:
    """The weight and the pessimistic errors of an item of the stack. It fills in `counts`."""
    start, stop = item[1], item[2]
    size, errors = count_classes(y, pile.rows[start:stop], pile.weights[start:stop], counts)
    return size, pessimistic_errors(size, errors, limit)


@helper()
def _push_children(item: Ints, onto: Ints, tree: MultiwayTree, values: Floats, pile: _Pile) -> bool:
    """Put the children of an item `onto` the stack, and say whether the pile had room for that."""
    node, start, stop, free = item[0], item[1], item[2], item[3]
    column, cut, width = values[tree.column[node]], tree.cut[node], tree.width[node]
    rows, weights, branches = pile.rows[start:stop], pile.weights[start:stop], pile.branches
    end = free + count_rows(column, cut, width, rows, weights, branches)
    if end > len(pile.rows):
        return False
    send_rows(column, cut, width, rows, weights, branches, pile.rows[free:], pile.weights[free:])
    for b in range(width):
        onto[b, 0], onto[b, 3] = tree.child[node] + b, end
        onto[b, 1], onto[b, 2] = free + branches.bounds[b], free + branches.bounds[b + 1]
    return True
