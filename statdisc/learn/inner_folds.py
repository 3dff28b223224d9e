"""The folds in which a method holds rows out for a choice of its own, such as of a penalty."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from statdisc.base.types import Bools, Floats, Ints
from statdisc.learn.copies import distinct_rows
from statdisc.learn.decision import reweight
from statdisc.learn.folds import as_they_appear, deal
from statdisc.learn.sample import Sample

#: As in glmnet, a held-out probability counts as at least this, so that no one case decides.
_LEAST = 1e-5
#: If more than this share of the cases are distinct, equal ones stay in one fold.
_DISTINCT = 0.95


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
    alike, and owe nothing to a seed or to the order of rows, columns or classes. Groups, and
    the cases of a table, are dealt by `deal_cases` in such an order.
    """
    first, row = distinct_rows(Z, sample.y)
    Z, y, w = Z[first], sample.y[first], np.bincount(row, sample.w)
    order, sample = _from_the_mean(Z, y, w, y, sample), sample.settled()
    if sample.copied or (sample.units is None and len(y) > _DISTINCT * sample.cases.sum()):
        turn = np.arange(len(y)) - np.searchsorted(y[order], y[order])
        return Z[order], y[order], w[order], (turn % folds == np.arange(folds)[:, None]) * 1.0
    place = np.argsort(_from_the_mean(Z, y, w, 0 * y, sample))[row]
    cases, rows, fold = deal_cases(sample, place, folds, 0)
    held = np.bincount(row[rows] * folds + fold, cases.w, len(y) * folds).reshape(-1, folds).T
    return Z[order], y[order], w[order], (held / held.sum(axis=0))[:, order]


def deal_cases(sample: Sample, place: Ints, folds: int, seed: int) -> tuple[Sample, Ints, Ints]:
    """`Sample.as_cases` and their folds, which depend on the rows only through their `place`.

    Rows share a place if they are equal. So weights give the folds of repeated rows.
    """
    sample = sample.settled()
    if (units := sample.units) is None:
        rows = np.lexsort((sample.w, place))
    else:
        mean_place = np.bincount(units, sample.w * place) / (sizes := np.bincount(units, sample.w))
        rows = np.lexsort((sizes[units].astype("f4"), mean_place[units].astype("f4"), place))
    ordered = sample.take(rows)
    if units is None and (sample.weights is None or sample.counted) and place.max() + 1 < len(rows):
        first = np.unique(place[rows], return_index=True)[1]
        ordered, rows = (
            replace(ordered.take(first), weights=np.bincount(place, sample.w)),
            rows[first],
        )
    cases, parts = ordered.as_cases()
    whole = None if cases.units is None else as_they_appear(cases.units)
    folds = min(folds, cases.n_rows if whole is None else int(whole.max()) + 1)
    fold = deal(cases, as_they_appear(cases.y), whole, folds, np.random.default_rng(seed))
    return cases, rows[parts], fold.astype(np.intp)


def places(sample: Sample) -> Ints:
    """Each row's rank among the distinct rows, by their values."""
    first, row = distinct_rows(sample.X, sample.y)
    leading = sample.X[first, int(np.argmin(sample.names))]
    order = np.argsort(leading)
    if not (np.diff(leading[order]) > 0).all():
        order = np.lexsort(
            _by_values(sample.X[first], sample.y[first], np.bincount(row, sample.w), sample)
        )
    return np.argsort(order)[row]


def _by_values(X: Floats, y: Ints, w: Floats, sample: Sample) -> list[np.ndarray]:
    """Keys that sort distinct rows, with the columns in the order of their names."""
    columns = X.T[np.argsort(sample.names)[::-1]]
    return [y, sample.counts[y].astype("f4"), w.astype("f4"), *columns]


def _from_the_mean(Z: Floats, y: Ints, w: Floats, strata: Ints, sample: Sample) -> Ints:
    """The order of distinct rows by stratum, and then by distance from its mean."""
    members = (strata == r for r in range(strata.max() + 1))
    means = np.array([np.average(Z[rows], axis=0, weights=w[rows]) for rows in members])
    measures = ((Z**2) ** 2).sum(axis=1), (Z**2).sum(axis=1), ((Z - means[strata]) ** 2).sum(axis=1)
    keys = np.array([*(np.round(np.log(measure + 1e-9), 5) for measure in measures), strata])
    order = np.lexsort(keys)
    tied = not np.diff(keys[:, order]).any(axis=0).all()
    return np.lexsort([*_by_values(Z, y, w, sample), *keys]) if tied else order
