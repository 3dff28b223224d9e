"""The variance estimate of nested cross-validation (Bates, Hastie and Tibshirani, 2024)."""

from collections import defaultdict
from itertools import combinations

import numpy as np

from statdisc.assess.tally import Truth
from statdisc.base.types import Floats, Ints


class NestedErrors:
    """Collects, for each repeat and fold, the fold's error and that of the CV inside the rest."""

    def __init__(self, truth: Truth, folds: int) -> None:
        self._w, self._cases, self._groups, self._folds = truth.w, truth.cases, truth.groups, folds
        self._pairs = list(combinations(range(folds), 2))
        self._fold = np.full(len(truth.y), -1)
        self._repeat = 0
        self._outer: dict[tuple[int, int], tuple[float, float]] = {}  # rate, and its variance
        self._inner: dict[tuple[int, int], Floats] = defaultdict(lambda: np.zeros(2))

    def add(self, repeat: int, place: int, rows: Ints, wrong: np.ndarray) -> None:
        """Take one split of `NestedCV`: the single folds of a repeat come before its pairs."""
        if repeat != self._repeat:
            self._repeat, self._fold[:] = repeat, -1
        w = self._w[rows]
        if place < self._folds:
            self._fold[rows] = place
            rate = w @ wrong / w.sum()
            self._outer[repeat, place] = rate, self._variance(rows, wrong, rate)
            return
        for fold in self._pairs[place - self._folds]:
            other = self._fold[rows] != fold
            self._inner[repeat, fold] += w[other] @ wrong[other], w[other].sum()

    def _variance(self, rows: Ints, wrong: np.ndarray, rate: float) -> float:
        """The variance of one fold's rate, from its cases or its groups."""
        if self._groups is None:
            return rate * (1 - rate) / max(self._cases[rows].sum() - 1, 1)
        w, groups = self._w[rows], self._groups[rows]
        totals, number = np.bincount(groups, w * (wrong - rate)) / w.sum(), len(np.unique(groups))
        return totals @ totals * number / (number - 1)

    def inflation(self, rate: float, size: float) -> float:
        """The mean squared error of CV over the variance of `size` cases, from 1 to the folds."""
        excess = [
            (self._inner[key][0] / self._inner[key][1] - outer) ** 2 - variance
            for key, (outer, variance) in self._outer.items()
            if key in self._inner
        ]
        if not excess or not 0 < rate < 1:
            return 1.0
        squared_error = np.mean(excess) * (self._folds - 1) / self._folds
        return float(np.clip(squared_error / (rate * (1 - rate) / size), 1, self._folds))
