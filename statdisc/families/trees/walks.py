"""Passes over a grown CART tree: down with the cases, and up with the risks."""

from statdisc.base.compiled import helper, kernel
from statdisc.base.types import Floats, Ints
from statdisc.families.trees.records import NEITHER, Routes


@helper(inline=True)
def side_of(values: Floats, case: int, routes: Routes, node: int) -> int:
    """Where a node sends a case: by its first split that can tell, or else by its fallback."""
    for split in range(routes.first[node], routes.first[node + 1]):
        value, cut = values[routes.column[split], case], routes.cut[split]
        if value == value:
            to = routes.sides[
                routes.slot[split] + (int(value) if cut != cut else int(value >= cut))
            ]
            if to != NEITHER:
                return to
    return routes.fallback[node]


@kernel()
def descend(values: Floats, routes: Routes, child: Ints, ends: Ints) -> None:
    """Take each case from the node in `ends` as far down as it goes. A leaf's `child` is 0."""
    for case in range(len(ends)):
        node = ends[case]
        while child[node]:
            to = side_of(values, case, routes, node)
            if to == NEITHER:
                break
            node = child[node] + to
        ends[case] = node


@kernel()
def weakest_links(
    risk: Floats, child: Ints, rounding: float, rate: Floats, saved: Floats, splits: Floats
) -> None:
    """Fill in `rate` with `BinaryTree.complexity`. It, `saved` and `splits` start as zeros."""
    for node in range(len(child) - 1, -1, -1):
        if not child[node]:
            continue
        weak, strong = child[node], child[node] + 1
        if rate[weak] > rate[strong]:
            weak, strong = strong, weak
        gain = risk[node] - risk[weak] - risk[strong] + saved[weak] + saved[strong]
        size = 1 + splits[weak] + splits[strong]
        for branch in (weak, strong):
            if gain / size > rate[branch] + rounding:
                gain, size = gain - saved[branch], size - splits[branch]
        rate[node], saved[node], splits[node] = gain / size, gain, size
    for node in range(len(child)):
        for branch in (child[node], child[node] + 1):
            if child[node] and child[branch] and rate[branch] > rate[node]:
                rate[branch] = rate[node]
