"""The cross-validation by which a method or a step chooses a setting, such as its penalty.

Each fold learns the sample's learned columns again: terms such as ``ns(x, 3)``, steps and
selections. So a fold's columns may differ from the sample's, in number too, and it may have none.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice, repeat
from threading import Lock
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from statdisc.base.errors import StatdiscError
from statdisc.base.threads import check_stop, map_products
from statdisc.base.types import Floats, Ints
from statdisc.learn.copies import distinct_rows
from statdisc.learn.decision import reweight
from statdisc.learn.folds import as_they_appear, deal, deal_in_turn
from statdisc.learn.sample import Sample, Split

#: Takes a learning sample and test rows, and yields posteriors as candidates by rows by classes,
#: any number of candidates at a time. If it ends early, its last candidate stands for the rest.
Posteriors: TypeAlias = Callable[[Sample, Floats], Iterable[Floats]]
#: Takes such posteriors and the true classes, and returns the losses as candidates by rows.
RowLoss: TypeAlias = Callable[[Floats, Ints], Floats]

#: As in glmnet, a held-out probability counts as at least this, so that no one case decides.
_LEAST = 1e-5
#: If more than this share of the cases are distinct, equal ones stay in one fold.
_DISTINCT = 0.95


def brier(proba: Floats, y: Ints) -> Floats:
    """The Brier score."""
    return ((proba - np.eye(proba.shape[2])[y]) ** 2).sum(axis=2)


def log_loss(proba: Floats, y: Ints) -> Floats:
    """Minus the log of the true class's probability."""
    return -np.log(np.maximum(proba[:, np.arange(len(y)), y], _LEAST))


class InnerFold(NamedTuple):
    """A learning sample with no priors, costs or groups; and the test rows, classes and weights."""

    train: Sample
    X: Floats
    y: Ints
    w: Floats


class InnerLosses(NamedTuple):
    """Each candidate's mean loss, its standard error, and the losses as folds by candidates."""

    mean: Floats
    se: Floats
    by_fold: Floats


@dataclass(frozen=True, eq=False)
class InnerFolds:
    """A `sample`, and for each fold the rows that are `tested`, with the weight that is held out.

    A row of a table may be tested in several folds, each with a part of its weight.
    """

    sample: Sample
    tested: list[tuple[Ints, Floats]]
    _one_at_a_time: Any = field(default_factory=Lock)  # a user's step need not be thread-safe

    @classmethod
    def balanced(cls, Z: Floats, sample: Sample, folds: int) -> InnerFolds:
        """Up to so many folds of the sample, in the standardised columns `Z`.

        Each class is sorted by distance from its mean and dealt out in turn. So the folds are
        alike, and owe nothing to a seed or to the order of rows, columns or classes. Groups, and
        the cases of a table, are put in such an order and dealt with a fixed seed.

        Equal rows become one, unless the columns are learned again and so may tell them apart.
        """
        first, row = distinct_rows(Z, sample.y)
        distinct, y, w = Z[first], sample.y[first], np.bincount(row, sample.w)
        order, sample = _from_the_mean(distinct, y, w, y, sample), sample.settled()
        place = np.argsort(order)[row]
        if sample.copied or (sample.units is None and len(y) > _DISTINCT * sample.cases.sum()):
            cases, rows, fold = sample, np.arange(len(Z)), deal_in_turn(y, order, folds)[row]
        else:
            overall = np.argsort(_from_the_mean(distinct, y, w, 0 * y, sample))[row]
            cases, rows, fold = _deal_cases(sample, overall, folds, 0)
        if sample.relearn:
            kept = np.argsort(place, kind="stable")
            dealt, place = replace(sample, X=Z).take(kept), np.argsort(kept)
        else:
            dealt = replace(replace(sample, X=Z).take(first[order]), weights=w[order])
        held = (np.bincount(place[rows], cases.w * (fold == k)) for k in np.unique(fold))
        return cls(dealt, [(np.flatnonzero(w), w[w > 0]) for w in held])

    @classmethod
    def at_random(cls, sample: Sample, folds: int, seed: int) -> InnerFolds:
        """Up to so many stratified folds.

        They do not change with the order of the rows, or under a rising function of a column.
        """
        cases, _, fold = _deal_cases(sample, _ranks_of_rows(sample), folds, seed)
        return cls.given(cases, fold)

    @classmethod
    def given(cls, sample: Sample, fold: Ints) -> InnerFolds:
        """The folds that each row's number says."""
        members = (np.flatnonzero(fold == k) for k in np.unique(fold))
        return cls(sample, [(rows, sample.w[rows]) for rows in members])

    def __len__(self) -> int:
        return len(self.tested)

    def with_every_class(self) -> InnerFolds:
        """The folds, none of which tests a class that it then cannot learn. None may be left."""
        y, tested = self.sample.y, []
        for number, (rows, w) in enumerate(self.tested):
            if (learned := np.bincount(y, self._left(number))[y[rows]] > 0).any():
                tested.append((rows[learned], w[learned]))
        return replace(self, tested=tested)

    def fold(self, number: int) -> InnerFold:
        """One fold. If its rows are too few to learn the columns again, it keeps the sample's."""
        (rows, w), left = self.tested[number], self._left(number)
        sample = self.sample if self.sample.weights is None else replace(self.sample, weights=left)
        split, found = Split(np.flatnonzero(left), rows), None
        if sample.relearn and np.count_nonzero(np.bincount(sample.y, left)) > 1:
            with self._one_at_a_time, suppress(StatdiscError):
                found = sample.split(split)
        train, X = found or (sample.take(split.train), sample.X[rows])
        train = Sample(train.X, train.y, train.classes, train.columns, train.weights)
        return InnerFold(train, X, sample.y[rows], w)

    def cross_validate(
        self,
        posteriors: Posteriors,
        loss: RowLoss,
        candidates: int,
        *,
        patience: int | None = None,
        threads: bool = False,
    ) -> InnerLosses:
        """Each candidate's held-out loss under `Sample.altered_priors`; 0 if nothing is tested.

        With `patience`, all folds advance together by so many candidates at a time. They stop once
        they are more than that past the least loss, and more than its standard error above it.
        """
        if not (folds := self.with_every_class()):
            zeros = np.zeros(candidates)
            return InnerLosses(zeros, zeros, np.empty((0, candidates)))
        factors, y = self.sample.altered_priors / self.sample.shares, self.sample.y
        stride, by_fold = patience or candidates, np.empty((len(folds), 0))

        def losses_in(number: int) -> Generator[float, None, None]:
            train, X, y, w = folds.fold(number)
            w, by_priors = w * factors[y], np.tile(train.priors, (1, len(y), 1))
            for proba in posteriors(train, X) if X.size else [by_priors]:
                check_stop()
                altered = reweight(proba.reshape(-1, len(factors)), factors).reshape(proba.shape)
                yield from (losses := loss(altered, y) @ (w / w.sum()))
            yield from repeat(losses[-1])

        def advance(run: Generator[float, None, None]) -> list[float]:
            losses = list(islice(run, min(stride, wanted := candidates - by_fold.shape[1])))
            if wanted <= stride:
                run.close()  # which frees its arrays before the next fold makes its own
            return losses

        runs = [losses_in(number) for number in range(len(folds))]
        sizes = [w @ factors[y[rows]] for rows, w in folds.tested]
        while True:
            more = map_products(advance, runs) if threads else list(map(advance, runs))
            by_fold = np.hstack([by_fold, more])
            mean = np.average(by_fold, axis=0, weights=sizes)
            variance = np.average((by_fold - mean) ** 2, axis=0, weights=sizes)
            se, best = np.sqrt(variance / max(len(sizes) - 1, 1)), mean.argmin()
            risen = len(mean) > best + stride and mean[-1] > mean[best] + se[best]
            if risen or len(mean) == candidates:
                return InnerLosses(mean, se, by_fold)

    def _left(self, number: int) -> Floats:
        """The weight of each row that a fold learns from."""
        left = self.sample.w - np.bincount(*self.tested[number], self.sample.n_rows)
        return np.where(left > 1e-12 * self.sample.w, left, 0)


def _deal_cases(sample: Sample, place: Ints, folds: int, seed: int) -> tuple[Sample, Ints, Ints]:
    """`Sample.as_cases`, the row that each came from, and its fold.

    The folds depend on the rows only through their `place` in some order, which equal rows share.
    So a row of weight 3 is dealt as three equal rows would be.
    """
    sample = sample.settled()
    if (units := sample.units) is None:
        rows = np.lexsort((sample.w, place))
    else:
        mean_place = np.bincount(units, sample.w * place) / (sizes := np.bincount(units, sample.w))
        rows = np.lexsort((sizes[units].astype("f4"), mean_place[units].astype("f4"), place))
    ordered = sample.take(rows)
    is_table = units is None and (sample.weights is None or sample.counted)
    # Rows that are equal after a step may have differed before it.
    if is_table and place.max() + 1 < len(rows) and not sample.relearn:
        first = np.unique(place[rows], return_index=True)[1]
        ordered = replace(ordered.take(first), weights=np.bincount(place, sample.w))
        rows = rows[first]
    cases, parts = ordered.as_cases()
    whole = None if cases.units is None else as_they_appear(cases.units)
    folds = min(folds, cases.n_rows if whole is None else int(whole.max()) + 1)
    fold = deal(cases, as_they_appear(cases.y), whole, folds, np.random.default_rng(seed))
    return cases, rows[parts], fold


def _ranks_of_rows(sample: Sample) -> Ints:
    """Each row's rank among the distinct rows, sorted by one column after another."""
    first, row = distinct_rows(sample.X, sample.y)
    leading = sample.X[first, int(np.argmin(sample.names))]
    order = np.argsort(leading)
    if not (np.diff(leading[order]) > 0).all():
        w = np.bincount(row, sample.w)
        order = np.lexsort(_by_values(sample.X[first], sample.y[first], w, sample))
    return np.argsort(order)[row]


def _by_values(X: Floats, y: Ints, w: Floats, sample: Sample) -> list[np.ndarray]:
    """Keys that sort distinct rows, with the columns in the order of their names."""
    columns = X.T[np.argsort(sample.names)[::-1]]
    return [y, sample.counts[y].astype("f4"), w.astype("f4"), *columns]


def _from_the_mean(Z: Floats, y: Ints, w: Floats, strata: Ints, sample: Sample) -> Ints:
    """The order of distinct rows by stratum, and then by distance from the stratum's mean.

    Ties go by the rows' sums of squares and of fourth powers, and only then by their values.
    """
    members = (strata == r for r in range(strata.max() + 1))
    means = np.array([np.average(Z[rows], axis=0, weights=w[rows]) for rows in members])
    measures = ((Z**2) ** 2).sum(axis=1), (Z**2).sum(axis=1), ((Z - means[strata]) ** 2).sum(axis=1)
    keys = np.array([*(np.round(np.log(measure + 1e-9), 5) for measure in measures), strata])
    order = np.lexsort(keys)
    tied = not np.diff(keys[:, order]).any(axis=0).all()
    return np.lexsort([*_by_values(Z, y, w, sample), *keys]) if tied else order
