"""The folds in which a method holds rows out for a choice of its own, such as of a penalty."""

from typing import NamedTuple

import numpy as np

from statdisc.core.aliasing import distinct_rows
from statdisc.core.copies import repeats_by_chance
from statdisc.core.decision import reweight
from statdisc.core.folds import as_they_appear, deal_groups
from statdisc.core.sample import Sample
from statdisc.core.types import Bools, Floats, Ints

#: As in glmnet, a held-out probability counts as at least this, so that no one case decides.
_LEAST = 1e-5


class InnerFolds(NamedTuple):
    """Distinct rows `X`, their classes and weights, and the weight of each that each fold tests.

    Every class has a row in every fold's learning sample. Losses are those under the
    `Sample.altered_priors`, which are the class shares times the `lifts`.
    """

    X: Floats
    y: Ints
    w: Floats
    tested: Floats
    lifts: Floats

    @classmethod
    def of(cls, Z: Floats, sample: Sample, folds: int) -> "InnerFolds":
        """The folds of the sample, whose columns in standard units are `Z`. There may be none."""
        Z, y, w, held = deal_rows(Z, sample, folds)
        for shares in held:
            shares *= (np.bincount(y, 1 - shares) > 1e-9)[y]
        return cls(Z, y, w, (w * held)[held.any(axis=1)], sample.altered_priors / sample.shares)

    def learned(self, fold: int) -> tuple[Floats, Ints, Floats]:
        """The rows, classes and weights that a fold learns from."""
        return self._weighted(self.w - self.tested[fold])

    def held_out(self, fold: int) -> tuple[Floats, Ints, Floats]:
        """The rows, classes and weights that a fold tests."""
        return self._weighted(self.tested[fold])

    def brier(self, fold: int, proba: Floats) -> Floats:
        """Each candidate's mean Brier score in a fold.

        `proba` is candidates by `held_out` rows by classes, under the `learned` class shares.
        """
        proba, y, shares = self._altered(fold, proba)
        return ((proba - np.eye(len(self.lifts))[y]) ** 2).sum(axis=2) @ shares

    def log_loss(self, fold: int, proba: Floats) -> Floats:
        """Each candidate's mean log loss in a fold, as for `brier`."""
        proba, y, shares = self._altered(fold, proba)
        return -np.log(np.maximum(proba[:, np.arange(len(y)), y], _LEAST)) @ shares

    def mean_and_se(self, losses: Floats) -> tuple[Floats, Floats]:
        """The mean of losses that are folds by candidates, and its standard error over folds."""
        sizes = self.tested @ self.lifts[self.y]
        mean = np.average(losses, axis=0, weights=sizes)
        variance = np.average((losses - mean) ** 2, axis=0, weights=sizes)
        return mean, np.sqrt(variance / max(len(sizes) - 1, 1))

    def _altered(self, fold: int, proba: Floats) -> tuple[Floats, Ints, Floats]:
        """The posteriors, classes and shares of a fold's test rows, under the altered priors."""
        rows = self._present(self.tested[fold])
        w = self.tested[fold, rows] * self.lifts[y := self.y[rows]]
        altered = reweight(proba.reshape(-1, len(self.lifts)), self.lifts)
        return altered.reshape(proba.shape), y, w / w.sum()

    def _present(self, w: Floats) -> Bools:
        return w > 1e-12 * self.w

    def _weighted(self, w: Floats) -> tuple[Floats, Ints, Floats]:
        rows = self._present(w)
        return self.X[rows], self.y[rows], w[rows]


def deal_rows(Z: Floats, sample: Sample, folds: int) -> tuple[Floats, Ints, Floats, Floats]:
    """The distinct rows, their classes and weights, and the share of each that each fold holds.

    Each class is sorted by distance from its mean and dealt out in turn. So the folds are
    alike, and owe nothing to a seed or to the order of rows, columns or classes. A group stays
    in one fold, and so do a row's copies, unless they are a table's counts.
    """
    first, row = distinct_rows(Z, sample.y)
    Z, y, w = Z[first], sample.y[first], np.bincount(row, sample.w)
    order = _from_the_mean(Z, y, w)
    if sample.groups is not None:
        fold = _deal_whole_groups(sample.y, sample.groups, _places(Z, w)[row], folds)
        held = np.array([np.bincount(row, sample.w * (fold == number)) for number in range(folds)])
        return Z[order], y[order], w[order], (held / w)[:, order]

    cases: Floats = np.bincount(row) if sample.bootstrapped or (sample.w % 1).any() else w
    if cases.max() > 1 and not repeats_by_chance(sample):
        cases = np.ones(len(w))
    Z, y, w, cases = Z[order], y[order], w[order], cases[order]
    start = np.cumsum(cases) - cases
    start -= start[np.searchsorted(y, y)]
    fold = np.arange(folds)[:, None]
    held = (start + cases - fold - 1) // folds - (start - fold - 1) // folds
    return Z, y, w, held / cases


def _deal_whole_groups(y: Ints, groups: Ints, place: Ints, folds: int) -> Ints:
    """Each row's fold. Groups and classes are numbered by the rows' `place`, not by their order."""
    mean_place = np.bincount(groups, place)[groups] / np.bincount(groups)[groups]
    order, fold = np.lexsort((mean_place, place)), np.empty(len(y), dtype=np.intp)
    strata, groups = as_they_appear(y[order]), as_they_appear(groups[order])
    fold[order] = deal_groups(strata, groups, folds, np.random.default_rng(0))
    return fold


def _places(Z: Floats, w: Floats) -> Ints:
    """Each row's rank by distance from the mean of all rows."""
    return np.argsort(_from_the_mean(Z, np.zeros(len(Z), dtype=np.intp), w))


def _from_the_mean(Z: Floats, y: Ints, w: Floats) -> Ints:
    """The order of the rows by class, and then by distance from its mean."""
    means = np.array([np.average(Z[y == r], axis=0, weights=w[y == r]) for r in np.unique(y)])
    measures = [((Z**2) ** 2).sum(axis=1), (Z**2).sum(axis=1), ((Z - means[y]) ** 2).sum(axis=1)]
    keys = np.array([*(np.round(np.log(measure + 1e-9), 5) for measure in measures), y])
    order = np.lexsort(keys)
    tied = not np.diff(keys[:, order]).any(axis=0).all()
    return np.lexsort([*Z.T, *keys]) if tied else order
