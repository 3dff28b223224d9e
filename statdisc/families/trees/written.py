"""The two kinds of tree as named lines. No line nests another, so any depth can be written."""

from collections.abc import Sequence

import numpy as np

from statdisc.base.types import Bools, Floats, Ints
from statdisc.families.trees.binary import BinaryTree
from statdisc.families.trees.records import NEITHER, MultiwayTree
from statdisc.learn.calculation import Apply, Calculation, Expr, IsMissing, Test


def binary_steps(
    work: Calculation, columns: Sequence[Expr], tree: BinaryTree, is_split: Bools, proba: Floats
) -> list[Expr]:
    """From the bottom up, each split gives the number of the leaf that a row at it would reach."""
    routes, inner, ends = tree.routes, np.flatnonzero(is_split).tolist(), list[int]()
    reached: dict[int, Expr] = {}

    def leaf(node: int) -> Expr:
        ends.append(node)
        return float(len(ends))

    for number, node in reversed(list(enumerate(inner, start=1))):
        children = [reached.get(child) or leaf(child) for child in tree.child[node] + np.arange(2)]
        branches: list[tuple[Test, Expr]] = []
        for split in range(routes.first[node], routes.first[node + 1]):  # its own, then surrogates
            x, cut = columns[tree.source[routes.column[split]]], float(routes.cut[split])
            sides = routes.sides[routes.slot[split] :][: tree.splits.width[split]]
            for side in np.unique(sides[sides != NEITHER]):
                places = np.flatnonzero(sides == side).astype(float).tolist()
                signs = [work.compare(x, ">=" if place else "<", cut) for place in places[:2]]
                branches.append(
                    (work.among(x, places) if np.isnan(cut) else work.any_of(signs), children[side])
                )
        otherwise = leaf(node) if tree.fallback[node] == NEITHER else children[tree.fallback[node]]
        reached[node] = work.let(
            f"split {number}" if node else "leaf", work.case(branches, otherwise)
        )
    if not inner:
        return proba[0].tolist()
    numbers = np.arange(1.0, len(ends) + 1).tolist()
    return [work.lookup(reached[0], dict(zip(numbers, p, strict=True)), 0.0) for p in proba[ends].T]


def multiway_steps(
    work: Calculation, columns: Sequence[Expr], tree: MultiwayTree, source: Ints, factors: Floats
) -> list[Expr]:
    """From the top down, each node gives the part of a row that reaches it."""
    sizes, parts = tree.counts.sum(axis=1), dict[int, Expr]({0: 1.0})
    mix = tree.counts / np.where(sizes > 0, sizes, 1)[:, None]
    for node in np.flatnonzero(tree.width).tolist():
        x, cut = work.named(columns[source[tree.column[node]]]), float(tree.cut[node])
        part = parts.pop(node)
        for branch in range(tree.width[node]):
            child = int(tree.child[node]) + branch
            sign = ">" if branch else "<="
            test = work.among(x, [float(branch)]) if np.isnan(cut) else work.compare(x, sign, cut)
            share = float(sizes[child] / sizes[node])
            shared = Apply("*", (share, part)) if node else share
            parts[child] = work.let(
                f"node {child}", work.case([(test, part), (IsMissing(x), shared)], 0.0)
            )
            mix[child] = mix[child] if sizes[child] else mix[node]
    leaves = list(parts.values())
    masses = (mix[list(parts)] * factors).T
    return work.shares(
        "mass", [work.sum(zip(mass, leaves, strict=True), "mass") for mass in masses]
    )
