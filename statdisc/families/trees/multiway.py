"""A C4.5 tree, and how cases flow through it: one that lacks a value goes down every branch."""

import numpy as np

from statdisc.core.compiled import helper, kernel
from statdisc.core.types import Floats, Ints
from statdisc.families.trees.records import MultiwayTree


@helper()
def branch_of(value: float, cut: float) -> int:
    """The branch of a value; -1 if it is missing."""
    if value != value:
        return -1
    return int(value) if cut != cut else int(value > cut)


@helper(allocates=True)
def spread(
    values: Floats, cut: float, width: int, rows: Ints, weights: Floats
) -> tuple[Ints, Ints, Floats]:
    """Where each branch starts and ends, and the rows and weights of all, end to end.

    A row without a value is shared out as the other rows' weight is.
    """
    share, bounds = np.empty(width), np.empty(width + 2, np.intp)
    bounds[0] = bounds[1] = 0
    for branch in range(width):
        share[branch] = bounds[branch + 2] = 0
    known, missing = 0.0, 0
    for i in range(len(rows)):
        branch = branch_of(values[rows[i]], cut)
        if branch < 0:
            missing += 1
        else:
            known += weights[i]
            share[branch] += weights[i]
            bounds[branch + 2] += 1
    for branch in range(width):
        share[branch] = share[branch] / known if known else 1 / width
        bounds[branch + 2] += bounds[branch + 1] + missing * (share[branch] > 0)
    # bounds[b + 1] is now where branch b starts. Filling the branch moves it to the end.
    new_rows, new_weights = np.empty(bounds[-1], np.intp), np.empty(bounds[-1])
    for i in range(len(rows)):
        only = branch_of(values[rows[i]], cut)
        if only >= 0:
            at = bounds[only + 1]
            new_rows[at], new_weights[at], bounds[only + 1] = rows[i], weights[i], at + 1
            continue
        for branch in range(width):
            if share[branch] > 0:
                at = bounds[branch + 1]
                new_rows[at], new_weights[at] = rows[i], weights[i] * share[branch]
                bounds[branch + 1] = at + 1
    return bounds, new_rows, new_weights


@helper()
def count_classes(y: Ints, rows: Ints, weights: Floats, counts: Floats) -> tuple[float, float]:
    """Fill in the class `counts`; gives their sum and the weight outside the largest."""
    total = largest = 0.0
    for k in range(len(counts)):
        counts[k] = 0.0
    for i in range(len(rows)):
        counts[y[rows[i]]] += weights[i]
    for count in counts:
        total += count
        largest = count if count > largest else largest
    return total, total - largest


@kernel()
def mix_leaves(
    values: Floats, tree: MultiwayTree, sizes: Floats, nodes: Ints, parts: Floats, shares: Floats
) -> None:
    """Add each row's class shares to `shares`. `nodes` and `parts` are room for a stack."""
    for row in range(len(shares)):
        nodes[0], parts[0], pending = 0, 1.0, 1
        while pending:
            pending -= 1
            node, part = nodes[pending], parts[pending]
            branch = 0
            while tree.width[node]:
                branch = branch_of(values[tree.column[node], row], tree.cut[node])
                if branch < 0 or sizes[tree.child[node] + branch] == 0:
                    break
                node = tree.child[node] + branch
            if branch >= 0:
                for k in range(shares.shape[1]):
                    shares[row, k] += part * tree.counts[node, k] / sizes[node]
                continue
            for child in range(tree.child[node], tree.child[node] + tree.width[node]):
                if sizes[child]:
                    nodes[pending], parts[pending] = child, part * sizes[child] / sizes[node]
                    pending += 1
