"""Growing a CART tree a depth at a time, with the columns shared among threads."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from statdisc.core.threads import map_threads
from statdisc.core.types import Floats, Ints
from statdisc.families.trees.binary import BinaryTree, Splits
from statdisc.families.trees.cuts import halfway, xlogx_table
from statdisc.families.trees.frontier import (
    LEFT,
    NEITHER,
    RIGHT,
    Found,
    Frontier,
    Sides,
    mimic_cuts,
    partition,
    search_cuts,
    send,
)
from statdisc.families.trees.presort import CASE_MASK, CASE_SHIFT, TIE, Presorted, column_blocks
from statdisc.families.trees.records import GrowthLimits, Weighting
from statdisc.families.trees.subsets import mimic_subsets, search_subsets


class Grower:
    """Grows one tree, and uses up the order of `data.entries` in doing so."""

    def __init__(self, limits: GrowthLimits, data: Presorted, weighting: Weighting) -> None:
        self.limits, self.data, self.weighting = limits, data, weighting
        self.widths = np.where(data.levels, data.levels, 2)
        self.slots = np.cumsum(self.widths) - self.widths
        self.side = np.empty(data.values.shape[1], dtype=np.uint8)

    def grow(self, counts: Floats, least_risk: float) -> BinaryTree:
        """Split every node that can be split and has more than `least_risk`."""
        limits = self.limits
        self.table = xlogx_table(counts.sum()) if limits.criterion == "entropy" else None
        level = Frontier(np.array([0]), np.array([len(self.side)]), np.array([counts]))
        parents = level.keep(np.arange(0))
        all_counts, all_splits, inner, fallbacks = [], [], [], []
        done = 0
        for depth in range(limits.max_depth + 1):
            all_counts.append(level.counts)
            is_open = (
                (level.counts.sum(axis=1) >= limits.min_split * (1 - TIE))
                & (self.weighting.risk(level.counts) > least_risk)
                & (depth < limits.max_depth)
            )
            opened = np.flatnonzero(is_open)
            if depth:
                self._partition(parents.keep(np.unique(opened // 2)))
            found = self._search(level.keep(opened))
            slack = TIE * (level.counts[opened] @ self.weighting.split_weights)
            top = found.score.max(axis=0)
            column = (found.score >= top - slack).argmax(axis=0)
            gaining = np.flatnonzero(top > slack)
            parents, numbers = level.keep(opened[gaining]), done + opened[gaining]
            done += len(level.start)
            own = self._collect(found, gaining, column[gaining])
            splits, fallback, level = self._divide(parents, own)
            all_splits.append(splits._replace(node=numbers[splits.node]))
            inner.append(numbers)
            fallbacks.append(fallback)
            if not len(numbers):
                break
        child, fallback = np.zeros(done, dtype=np.intp), np.full(done, NEITHER, dtype=np.uint8)
        numbers, counts = np.concatenate(inner), np.concatenate(all_counts)
        child[numbers] = 1 + 2 * np.arange(len(numbers))
        fallback[numbers] = np.concatenate(fallbacks)
        splits = _joined(all_splits)
        risk = self.weighting.risk(counts)
        return BinaryTree(counts, risk, child, fallback, splits, self.data.source)

    def _search(self, nodes: Frontier) -> Found:
        """The best split on every column."""
        data, split_weights = self.data, self.weighting.split_weights
        found = self._nothing_found(nodes)
        shared = (data.weights, nodes, split_weights, float(self.limits.leaf_size))

        def cuts(columns: Ints) -> None:
            work = np.empty((3, len(split_weights)))
            search_cuts(data.entries, columns, *shared, self.table, work, found)

        def subsets(columns: Ints) -> None:
            most = data.levels[columns].max()
            room = np.empty((most + 2, len(split_weights) + 1)), np.empty((5, most), dtype=np.intp)
            search_subsets(data.entries, columns, *shared, self.table is not None, *room, found)

        self._each_column(nodes, cuts, subsets)
        return found

    def _divide(self, nodes: Frontier, own: Splits) -> tuple[Splits, Sides, Frontier]:
        """Add the surrogates to the nodes' `own` splits; the fallbacks; and the children."""
        lengths, counts = self._send(nodes, own, np.full(len(own.node), NEITHER, dtype=np.uint8))
        sent = counts.sum(axis=2)
        lead = (sent[:, LEFT] - sent[:, RIGHT]) / sent.sum(axis=1)
        fallback = np.where(abs(lead) > TIE, lead < 0, NEITHER).astype(np.uint8)
        splits = own
        if self.limits.surrogates:  # without them, a case that lacks the value goes no further
            splits = self._with_surrogates(nodes, own, sent)
            if lengths[:, NEITHER].any():
                lengths, counts = self._send(nodes, splits, fallback)
        stop = nodes.start[:, None] + np.cumsum(lengths[:, :NEITHER], axis=1)
        start = stop - lengths[:, :NEITHER]
        counts = counts[:, :NEITHER].reshape(-1, counts.shape[2])
        return splits, fallback, Frontier(start.ravel(), stop.ravel(), counts)

    def _with_surrogates(self, nodes: Frontier, own: Splits, sent: Floats) -> Splits:
        """`own`, and the splits that mimic each better than following the majority does."""
        found = self._nothing_found(nodes)
        entries, shared = self.data.entries, (self.data.weights, nodes, self.side, sent, found)
        self._each_column(
            nodes,
            lambda columns: mimic_cuts(entries, columns, *shared),
            lambda columns: mimic_subsets(entries, columns, *shared),
        )
        known, majority = sent[:, :NEITHER].sum(axis=1), sent[:, :NEITHER].max(axis=1)
        found.score[own.column, own.node] = 0
        adjusted = (found.score - majority) / (known - majority)
        ranking = np.argsort(-adjusted.round(10), axis=0, kind="stable")[: self.limits.surrogates]
        node, rank = np.nonzero(adjusted[ranking, own.node].T > 10 * TIE)
        column = ranking[rank, node]
        others = self._collect(found, node, column)._replace(
            node=node,
            credit=own.credit[node] * adjusted[column, node],
            agreement=found.score[column, node] / known[node],
        )
        both = _joined([own, others])
        order = np.argsort(both.node, kind="stable")
        sides = both.sides[np.argsort(np.repeat(both.node, both.width), kind="stable")]
        return Splits._make([*(field[order] for field in both[:-1]), sides])

    def _collect(self, found: Found, node: Ints, column: Ints) -> Splits:
        """The splits found for pairs of a node and a column, numbered in turn."""
        data, place, width = self.data, found.place[column, node], self.widths[column]
        cases = data.entries[column, np.array([place - 1, place])] >> CASE_SHIFT & CASE_MASK
        low, high = np.where(data.levels[column], np.nan, data.values[column, cases])
        shift = self.slots[column] - (np.cumsum(width) - width)
        slots = np.arange(width.sum()) + np.repeat(shift, width)
        return Splits(
            node=np.arange(len(node)),
            column=column,
            cut=halfway(low, high),
            gap=high / 2 - low / 2,
            credit=found.score[column, node],
            agreement=np.ones(len(node)),
            width=width,
            sides=found.sides[slots, np.repeat(node, width)],
        )

    def _send(self, nodes: Frontier, splits: Splits, fallback: Sides) -> tuple[Ints, Floats]:
        """Set `side`, and give the entries and the class counts by node and side."""
        data, (size, classes) = self.data, nodes.counts.shape
        tallies = np.zeros((size, 3), dtype=np.intp), np.zeros((size, 3, classes))
        routes = splits.routes(fallback)
        send(data.values, data.entries, data.weights, nodes, routes, self.side, *tallies)
        return tallies

    def _partition(self, nodes: Frontier) -> None:
        longest = (nodes.stop - nodes.start).max(initial=0)

        def move(block: slice) -> None:
            partition(self.data.entries[block], nodes, self.side, np.empty(longest, dtype=np.intp))

        map_threads(move, self._blocks(nodes))

    def _each_column(
        self, nodes: Frontier, cuts: Callable[[Ints], None], subsets: Callable[[Ints], None]
    ) -> None:
        """Give the unordered factors to `subsets` and the other columns to `cuts`."""

        def run(block: slice) -> None:
            columns, is_factor = np.arange(block.start, block.stop), self.data.levels[block] > 0
            for search, own in ((cuts, columns[~is_factor]), (subsets, columns[is_factor])):
                if len(own):
                    search(own)

        map_threads(run, self._blocks(nodes))

    def _blocks(self, nodes: Frontier) -> list[slice]:
        cases = int((nodes.stop - nodes.start).sum())
        return column_blocks(len(self.widths), cases) if cases else []

    def _nothing_found(self, nodes: Frontier) -> Found:
        shape = (len(self.widths), len(nodes.start))
        sides = np.full((self.widths.sum(), len(nodes.start)), NEITHER, dtype=np.uint8)
        return Found(np.zeros(shape), np.zeros(shape, dtype=np.intp), sides, self.slots)


def _joined(parts: list[Splits]) -> Splits:
    return Splits._make(np.concatenate(field) for field in zip(*parts, strict=True))
