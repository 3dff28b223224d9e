"""The linear rule's posteriors in many splits, each from one matrix of products and one solve."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from statdisc.base.threads import blocks, check_stop
from statdisc.base.types import Floats, Ints
from statdisc.families.gaussian.moments import BLOCK, FEW_CLASSES, LEAST_LEFT, Moments, row_blocks
from statdisc.families.gaussian.rule import priors_of
from statdisc.learn.decision import Scores, softmax
from statdisc.learn.method import Shortcut
from statdisc.learn.sample import Sample, Split, one_row_each
from statdisc.moments.aliasing import exceeds, is_constant

#: No variance may be inflated by more than this, nor any class's squared distance exceed it.
_TAME = 1e6
_MOST_COLUMNS = 500


@dataclass(frozen=True, eq=False)
class LinearRefits:
    """A shortcut for splits that are far from singular, which leaves the others to `otherwise`.

    A row of `V` has a case's deviation from one centre, and then the indicators of its class. So
    V'V holds all its moments. Scores come from the deviation alone: if equal rows rounded
    differently by class, the AUC would rank them by the truth.
    """

    sample: Sample
    V: Floats
    whole: Floats  # V'V of all rows
    floor: Floats  # the least scatter that a split may be left with
    otherwise: Shortcut

    @classmethod
    def before(cls, otherwise: Shortcut, sample: Sample) -> Shortcut:
        """The shortcut, or just the other one if the whole sample is near singular."""
        X, y, (n, p), g = sample.X, sample.y, sample.X.shape, len(sample.classes)
        if g > FEW_CLASSES or p > min(_MOST_COLUMNS, n - g):
            return otherwise
        centre, V = X[one_row_each(y, g)].mean(axis=0), np.empty((n, p + g))
        for rows in row_blocks(X):
            V[rows, :p], V[rows, p:] = X[rows] - centre, y[rows, None] == np.arange(g)
        whole = _products((V[rows] for rows in row_blocks(V)), sample.weights)
        moments, cases = _moments(whole, g), sample.counts.sum()
        means, W = moments.means, moments.within
        levels = np.abs(means + centre).max(axis=0)
        varies = ~is_constant(np.sqrt(np.abs(W.diagonal()) / cases / _TAME), levels)
        if not (varies.all() and exceeds(W, np.diag(whole.diagonal()[:p]) / _TAME)):
            return otherwise
        if np.vdot(means.T, np.linalg.solve(W, means.T)) * cases > _TAME:
            return otherwise
        return cls(sample, V, whole, LEAST_LEFT * W, otherwise)

    def __call__(self, split: Split) -> Scores | None:
        tested: Iterable[Floats] = _gathered(self.V, split.test)
        left, (train, test, copies) = None, split
        if copies is None and len(self.V) - len(train) == len(test) < len(train):
            left = self._without(tested := list(tested), test)
        moments = _moments(self._learned(split) if left is None else left, len(self.sample.classes))
        counts, means, W = moments.counts, moments.means, moments.within
        if (freedom := counts.sum() - len(counts)) < 1 or not exceeds(W, self.floor):
            return self.otherwise(split)
        slopes = np.linalg.solve(W, means.T).T * freedom
        constants = np.log(priors_of(self.sample, counts)) - (slopes * means).sum(axis=1) / 2
        scores = np.hstack([slopes @ part[:, : len(W)].T for part in tested])
        scores += constants[:, None]
        return Scores(softmax(scores.T))

    def _without(self, tested: Iterable[Floats], rows: Ints) -> Floats | None:
        """V'V less that of the `tested` rows; None if they are nearly all of some class."""
        w = self.sample.weights
        left = self.whole - _products(tested, None if w is None else w[rows])
        counts = left.diagonal()[-len(self.sample.classes) :]
        return left if (counts >= LEAST_LEFT * self.sample.counts).all() else None

    def _learned(self, split: Split) -> Floats:
        """V'V of the learning rows."""
        w, (train, _, copies) = self.sample.weights, split
        if w is not None:
            copies = w[train] * (1 if copies is None else copies)
        return _products(_gathered(self.V, train), copies)


def _gathered(V: Floats, rows: Ints) -> Iterator[Floats]:
    """Some rows, a block at a time."""
    for some in blocks(len(rows), max(2 * BLOCK // V.shape[1], 1024)):
        yield V.take(rows[some], axis=0)


def _products(parts: Iterable[Floats], w: Floats | None) -> Floats:
    """V'V over blocks of rows, which one after another have the weights `w`."""
    total: Any = 0
    done = 0
    for part in parts:
        check_stop()
        scaled = part if w is None else part * np.sqrt(w[done : done + len(part), None])
        total += np.dot(scaled.T, scaled)
        done += len(part)
    return total


def _moments(products: Floats, classes: int) -> Moments:
    p = len(products) - classes
    anchors = np.zeros((classes, p))
    return Moments(anchors, products.diagonal()[p:], products[p:, :p], products[:p, :p])
