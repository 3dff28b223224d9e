"""A C4.5 tree, and how cases flow through it: one that lacks a value goes down every branch."""

from typing import NamedTuple

import numpy as np

from statdisc.base.compiled import helper, kernel
from statdisc.base.types import Floats, Ints
from statdisc.families.trees.records import MultiwayTree


@helper()
def branch_of(value: float, cut: float) -> int:
    """The branch of a value; -1 if it is missing."""
    if value != value:
        return -1
    return int(value) if cut != cut else int(value > cut)


class Branches(NamedTuple):
    """How the rows of a node are spread over its branches, end to end."""

    bounds: Ints  # where each branch starts, and the last one ends
    share: Floats  # each branch's share of a row without a value

    @classmethod
    def room(cls, widest: int) -> "Branches":
        """Arrays that are long enough for a cut, or for a factor of so many levels."""
        return cls(np.empty(max(widest, 2) + 2, dtype=np.intp), np.empty(max(widest, 2)))


@helper()
def count_rows(
    values: Floats, cut: float, width: int, rows: Ints, weights: Floats, branches: Branches
) -> int:
    """The number of rows in all branches together. It prepares `branches` for `send_rows`.

    A row without a value is shared out as the other rows' weight is.
    """
    bounds, share = branches
    for place in range(width + 2):
        bounds[place] = 0
    for i in range(len(rows)):
        bounds[np.uintp(branch_of(values[np.uintp(rows[i])], cut) + 2)] += 1
    missing, bounds[1], known = bounds[1], 0, 0.0
    for branch in range(width):
        share[branch] = 0.0
    for i in range(len(rows) if missing else 0):
        branch = branch_of(values[rows[i]], cut)
        if branch >= 0:
            known += weights[i]
            share[branch] += weights[i]
    for branch in range(width):
        share[branch] = share[branch] / known if known else 1 / width
        bounds[branch + 2] += bounds[branch + 1] + missing * (share[branch] > 0)
    return bounds[width + 1]


@helper()
def send_rows(
    values: Floats,
    cut: float,
    width: int,
    rows: Ints,
    weights: Floats,
    branches: Branches,
    new_rows: Ints,
    new_weights: Floats,
) -> None:
    """Fill in the rows and weights of the `branches`, after `count_rows`."""
    # Branch b starts at bounds[b + 1]. Filling the branch moves that to its end.
    bounds, share = branches
    for i in range(len(rows)):
        only = branch_of(values[np.uintp(rows[i])], cut)
        if only >= 0:
            at = bounds[only + 1]
            new_rows[np.uintp(at)], new_weights[np.uintp(at)] = rows[i], weights[i]
            bounds[only + 1] = at + 1
            continue
        for branch in range(width):
            if share[branch] > 0:
                at = bounds[branch + 1]
                new_rows[at], new_weights[at] = rows[i], weights[i] * share[branch]
                bounds[branch + 1] = at + 1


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
