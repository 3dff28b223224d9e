"""Predictions summed case by case, so that memory does not grow with the replicates."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from statdisc.core.auc import one_vs_rest_auc
from statdisc.core.decision import decide
from statdisc.core.method import Scores
from statdisc.core.types import Floats, Ints

#: In the log loss, no probability counts as less than this.
LEAST_PROBABILITY = 1e-15
#: Probabilities kept unranked, in case the AUC is never asked for.
_UNRANKED = 8_000_000


class Truth(NamedTuple):
    """The cases that predictions are judged on."""

    y: Ints
    w: Floats
    n_classes: int
    costs: Floats | None


class Tally:
    """The predictions for each case.

    Parameters
    ----------
    per_case : bool
        Whether each case counts once, however often it was predicted. Otherwise all
        predictions are pooled.
    """

    def __init__(self, truth: Truth, *, per_case: bool = False) -> None:
        self.truth, self.per_case = truth, per_case
        shape = len(truth.y), truth.n_classes
        self.times = np.zeros(shape[0])
        self.decided = np.zeros(shape)
        self._waiting: list[tuple[Ints, Floats, Floats | None] | None] = []
        self._size = 0
        self._proba_sum = np.zeros(shape)
        self._loss_sums = np.zeros((2, shape[0]))
        self._areas: list[float] = []

    @classmethod
    def of(cls, truth: Truth, scores: Scores) -> Tally:
        """One prediction for every case."""
        tally = cls(truth)
        tally.add(np.arange(len(truth.y)), scores)
        tally.end_round()
        return tally

    def add(self, rows: Ints, scores: Scores, copies: Floats | None = None) -> np.ndarray:
        """Count the predictions for distinct `rows`, and say which of them are wrong."""
        decision = decide(scores, self.truth.costs)
        times = 1.0 if copies is None else copies
        np.add.at(self.times, rows, times)
        np.add.at(self.decided.reshape(-1), rows * self.truth.n_classes + decision, times)
        self._waiting.append((rows, scores.proba, copies))
        self._size += scores.proba.size
        return decision != self.truth.y[rows]

    def end_round(self) -> None:
        """Close a set of predictions that are ranked together: one split, or one set of folds."""
        self._waiting.append(None)
        if self._size > _UNRANKED and len(self._waiting) > 2:
            self._settle()

    @cached_property
    def shares(self) -> Floats:
        """The share of the whole that one prediction of each case has."""
        w = self.truth.w / np.maximum(self.times, 1) if self.per_case else self.truth.w
        return w / (w @ self.times)

    @cached_property
    def confusion(self) -> Floats:
        """Shares by truth and decision, which sum to 1."""
        y, _, classes, _ = self.truth
        return np.array([np.bincount(y, self.shares * d, classes) for d in self.decided.T]).T

    @property
    def rate(self) -> float:
        return off_diagonal(self.confusion)

    @property
    def wrong(self) -> Floats:
        """How often each case was misclassified."""
        return self.times - self.decided[np.arange(len(self.times)), self.truth.y]

    @property
    def proba_sum(self) -> Floats:
        self._settle()
        return self._proba_sum

    @property
    def brier(self) -> float:
        self._settle()
        return float(self._loss_sums[0] @ self.shares)

    @property
    def log_loss(self) -> float:
        self._settle()
        return float(self._loss_sums[1] @ self.shares)

    @property
    def log_loss_variance(self) -> float:
        """That of each case's mean log loss."""
        mean = self.log_loss
        by_case = self._loss_sums[1] / np.maximum(self.times, 1)
        return float((by_case - mean) ** 2 @ (self.shares * self.times))

    @property
    def auc(self) -> float:
        """The mean over rounds. Averaging the probabilities first would score a bagged rule."""
        self._settle()
        areas = [area for area in self._areas if not np.isnan(area)]
        return float(np.mean(areas)) if areas else np.nan

    def _settle(self) -> None:
        """Fold the waiting probabilities into the sums."""
        if not self._waiting:
            return
        truth, sums, losses = self.truth, self._proba_sum.copy(), self._loss_sums.copy()
        areas, ranked = list(self._areas), []
        for entry in self._waiting:
            if entry is not None:
                rows, proba, copies = entry
                times = np.ones(len(rows)) if copies is None else copies
                sums[rows] += proba * times[:, None]
                losses[:, rows] += times * [
                    brier(truth.y[rows], proba),
                    log_loss(truth.y[rows], proba),
                ]
                ranked.append((truth.y[rows], proba, truth.w[rows] * times))
            elif ranked:
                areas.append(one_vs_rest_auc(*map(np.concatenate, zip(*ranked, strict=True))))
                ranked = []
        # All at once, so that an interrupt cannot leave a prediction counted twice.
        vars(self).update(_proba_sum=sums, _loss_sums=losses, _areas=areas, _waiting=[], _size=0)


class NoInformation:
    """What a rule's predictions would score if they were paired with the classes at random."""

    auc = 0.5

    def __init__(self, apparent: Tally) -> None:
        self._apparent = apparent
        self._classes = apparent.confusion.sum(axis=1)
        self.confusion = np.outer(self._classes, apparent.confusion.sum(axis=0))
        self.rate = off_diagonal(self.confusion)

    @property
    def brier(self) -> float:
        proba = self._apparent.proba_sum
        return float(
            self._apparent.shares @ ((proba**2).sum(axis=1) - 2 * proba @ self._classes + 1)
        )

    @property
    def log_loss(self) -> float:
        surprise = -np.log(np.maximum(self._apparent.proba_sum, LEAST_PROBABILITY))
        return float(self._apparent.shares @ surprise @ self._classes)


def off_diagonal(confusion: Floats) -> float:
    """The errors of a confusion table."""
    return float(confusion.sum(where=~np.eye(len(confusion), dtype=bool)))


def brier(y: Ints, proba: Floats) -> Floats:
    """Each row's squared distance from its class's indicator, summed over the classes."""
    return np.einsum("ij,ij->i", proba, proba) - 2 * proba[np.arange(len(y)), y] + 1


def log_loss(y: Ints, proba: Floats) -> Floats:
    """Minus the log of the probability that each row gave its own class."""
    return -np.log(np.maximum(proba[np.arange(len(y)), y], LEAST_PROBABILITY))
