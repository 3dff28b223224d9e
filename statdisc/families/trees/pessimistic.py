"""C4.5's pruning, by an upper confidence limit on each leaf's errors."""

import math
from functools import partial
from statistics import NormalDist

import numpy as np

from statdisc.core.compiled import for_size, helper, kernel
from statdisc.core.threads import stoppable
from statdisc.core.types import Bools, Floats, Ints
from statdisc.families.trees.gain_ratio import LARGE, SMALL
from statdisc.families.trees.multiway import count_classes, spread
from statdisc.families.trees.records import MultiwayTree

#: The simpler tree is taken unless it is expected to make this many more errors.
_INDULGENCE = 0.1 + SMALL


def prune(
    tree: MultiwayTree, values: Floats, y: Ints, rows: Ints, weights: Floats, confidence: float
) -> MultiwayTree:
    """Prune `tree` in place, and give the nodes that are left, with their counts."""
    limit = (confidence, -NormalDist().inv_cdf(confidence))
    kept = np.zeros(len(tree.width), dtype=np.intp)
    room = np.empty((2, len(kept))), np.empty(tree.counts.shape[1]), kept
    cells = len(values) * len(rows)
    pruning = partial(for_size(_prune, cells), tree, values, y, rows, weights, limit, *room)
    kept = kept[: stoppable(pruning, worthwhile=cells > LARGE)]
    width = tree.width[kept]
    child = 1 + width.cumsum() - width
    return MultiwayTree(tree.column[kept], tree.cut[kept], child, width, tree.counts[kept])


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


@kernel()
def _prune(
    tree: MultiwayTree,
    values: Floats,
    y: Ints,
    rows: Ints,
    weights: Floats,
    limit: tuple[float, float],
    by_node: Floats,
    counts: Floats,
    kept: Ints,
    stop_flag: Bools,
) -> int:
    """From the leaves up, a node becomes a leaf, or its largest branch, if that is no worse.

    A node is on the stack twice: to be entered, and as ``~node`` to be judged. The nodes that
    are left are put in `kept`, and their number is given.
    """
    expected, sizes = by_node[0], by_node[1]
    stack = [(0, rows, weights)]
    while stack and not stop_flag[0]:
        node, rows, weights = stack.pop()
        if node >= 0:
            sizes[node], errors = count_classes(y, rows, weights, tree.counts[node])
            expected[node] = pessimistic_errors(sizes[node], errors, limit)
            if tree.width[node]:
                stack.append((~node, rows, weights))
                _push_children(stack, tree, values, node, rows, weights)
            continue
        node = ~node
        largest, as_tree = tree.child[node], 0.0
        for child in range(largest, largest + tree.width[node]):
            as_tree += expected[child]
            if sizes[child] > sizes[largest] - SMALL:
                largest = child
        as_leaf, as_branch = expected[node], 0.0
        trial = [(largest, rows, weights)]
        while trial and as_branch < as_tree + _INDULGENCE and not stop_flag[0]:
            below, some_rows, their_weights = trial.pop()
            if tree.width[below]:
                _push_children(trial, tree, values, below, some_rows, their_weights)
            else:
                size, errors = count_classes(y, some_rows, their_weights, counts)
                as_branch += pessimistic_errors(size, errors, limit)
        if as_leaf < as_tree + _INDULGENCE and as_leaf < as_branch + _INDULGENCE:
            tree.width[node] = 0
        elif as_branch < as_tree + _INDULGENCE:
            tree.column[node], tree.cut[node] = tree.column[largest], tree.cut[largest]
            tree.child[node], tree.width[node] = tree.child[largest], tree.width[largest]
            stack.append((node, rows, weights))
        else:
            expected[node] = as_tree
    return _by_depth(tree.child, tree.width, kept)


@helper()
def _by_depth(child: Ints, width: Ints, order: Ints) -> int:
    """How many nodes the root leads to. They follow it in `order`, by depth."""
    done, size = 0, 1
    while done < size:
        for branch in range(width[order[done]]):
            order[size] = child[order[done]] + branch
            size += 1
        done += 1
    return size


@helper(allocates=True)
def _push_children(
    stack: list[tuple[int, Ints, Floats]],
    tree: MultiwayTree,
    values: Floats,
    node: int,
    rows: Ints,
    weights: Floats,
) -> None:
    width = tree.width[node]
    bounds, rows, weights = spread(values[tree.column[node]], tree.cut[node], width, rows, weights)
    for branch in range(width):
        start, stop = bounds[branch], bounds[branch + 1]
        stack.append((tree.child[node] + branch, rows[start:stop], weights[start:stop]))
