"""A CART or C4.5 tree in the one form from which it is printed and drawn."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from statdisc.base.types import Bools, Floats, Ints
from statdisc.families.trees.result.conditions import Condition, merged
from statdisc.learn.decision import Decision, Scores
from statdisc.report.names import Names

#: A node's children in the order shown, each with the condition that leads to it.
Children = Sequence[tuple[int, Condition]]


@dataclass(frozen=True, eq=False)
class Outline:
    """Nodes in depth-first order, which is the order of reading."""

    node: Ints  # each one's place in the tree's own arrays
    children: list[list[int]]
    conditions: list[Condition | None]  # what leads to each node from its parent; None for the root
    counts: Floats  # nodes by classes
    proba: Floats  # nodes by classes
    decision: Ints

    @classmethod
    def of(
        cls, branches: Callable[[int], Children], counts: Floats, proba: Floats, decide: Decision
    ) -> Outline:
        """Walk a tree from node 0."""
        order: list[int] = []
        children: list[list[int]] = []
        conditions: list[Condition | None] = []
        stack: list[tuple[list[int], int, Condition | None]] = [([], 0, None)]
        while stack:
            siblings, node, condition = stack.pop()
            siblings.append(len(order))
            order.append(node)
            children.append([])
            conditions.append(condition)
            stack += [(children[-1], *branch) for branch in reversed(branches(node))]
        decision = decide(Scores(proba[order]))
        return cls(np.array(order), children, conditions, counts[order], proba[order], decision)

    @cached_property
    def is_leaf(self) -> Bools:
        """Which nodes have no children."""
        return np.array([not children for children in self.children])

    @cached_property
    def sizes(self) -> Floats:
        """The cases in each node."""
        return self.counts.sum(axis=1)

    @cached_property
    def errors(self) -> Floats:
        """The cases in each node that its decision gets wrong."""
        return self.sizes - self.counts[np.arange(len(self.node)), self.decision]

    @cached_property
    def parent(self) -> Ints:
        """Each node's parent; the root is its own."""
        parent = np.zeros(len(self.node), dtype=np.intp)
        for i, children in enumerate(self.children):
            parent[children] = i
        return parent

    @cached_property
    def depth(self) -> Ints:
        """The number of splits above each node."""
        depth = np.zeros(len(self.node), dtype=np.intp)
        for i in range(1, len(depth)):
            depth[i] = depth[self.parent[i]] + 1
        return depth

    @cached_property
    def leaves(self) -> Ints:
        """The number of leaves in each node's branch."""
        leaves = self.is_leaf.astype(np.intp)
        for i in range(len(leaves) - 1, 0, -1):
            leaves[self.parent[i]] += leaves[i]
        return leaves

    def relabelled(self, names: Names) -> Outline:
        """The tree with the user's labels in its conditions."""

        def labelled(condition: Condition) -> Condition:
            name, levels = condition.column.name, condition.column.levels
            levels = levels and tuple(names.level(name, level) for level in levels)
            column = condition.column._replace(name=names.term(name), levels=levels)
            return replace(condition, column=column)

        return replace(self, conditions=[each and labelled(each) for each in self.conditions])

    def path(self, i: int) -> list[int]:
        """The nodes from the root down to node `i`."""
        nodes = [i]
        while nodes[-1]:
            nodes.append(int(self.parent[nodes[-1]]))
        return nodes[::-1]

    def rule(self, i: int) -> list[Condition]:
        """All that a case in node `i` meets, as one condition for each column."""
        return merged(filter(None, (self.conditions[k] for k in self.path(i))))

    def top(self, most: int) -> dict[int, list[int]]:
        """The nodes to show, with their children. Larger ones open first, up to `most` tips."""
        largest = sorted(self.children[0], key=lambda child: -self.sizes[child])
        shown = {0: sorted(largest[:most])}
        tips = len(shown[0])
        waiting = [(-self.sizes[child], child) for child in largest[:most]]
        while waiting:
            _, i = heapq.heappop(waiting)
            more = max(len(self.children[i]) - 1, 0)
            shown[i] = self.children[i] if tips + more <= most else []
            tips += more if shown[i] else 0
            for child in shown[i]:
                heapq.heappush(waiting, (-self.sizes[child], child))
        return dict(sorted(shown.items()))
