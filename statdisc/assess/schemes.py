"""Ways to split a sample into rows to learn from and rows to predict."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from statdisc.assess.plan import GIVEN_FOLDS, Plan, Scheme, check_whole, declared
from statdisc.base import limits
from statdisc.base.checks import (
    check_choice,
    check_flag,
    check_integer,
    check_number,
    with_keyword_hints,
)
from statdisc.base.errors import StatdiscError
from statdisc.base.types import Ints
from statdisc.learn.folds import (
    as_they_appear,
    deal,
    deal_folds,
    group_strata,
    hold_out,
    joined_groups,
)
from statdisc.learn.sample import Sample, Split, UserRows, renumbered

ESTIMATORS = (".632+", ".632", "oob", "optimism")


@with_keyword_hints
@dataclass(frozen=True)
class CV(Scheme):
    """K-fold cross-validation, in which the error rate pools all held-out predictions.

    On data that is read in batches, the folds come from a seeded hash and are not stratified.

    Parameters
    ----------
    folds : int, array or str
        The number of folds; or the fold of each row, as an array or a column's name. With fewer
        than 10 rows or groups, the default is reduced to their number. Folds that are given by row
        may be sites or years, so confidence intervals treat them as groups.
    repeats : int
        The number of random divisions into folds. Repeats average out the luck of one division, but
        do not narrow the confidence interval.
    stratify : bool
        Whether each class is spread evenly over the folds.
    groups : array or str, optional
        The group of each row, such as its hospital. The rows of a group stay in one fold. Any
        groups that the fit itself has are always kept whole.
    seed : int
        The random seed of the folds.

    Examples
    --------
    >>> import statdisc as sd
    >>> fit = sd.lda("species ~ .", sd.datasets.load("iris"))
    >>> round(fit.error(sd.CV(folds=5, repeats=4)).rate, 2)
    0.02
    """

    folds: Any = 10
    repeats: int = 1
    stratify: bool = True
    groups: Any = None
    seed: int = 0

    def __post_init__(self) -> None:
        check_integer("repeats", self.repeats, 1, limits.SPLITS)
        check_flag("stratify", self.stratify)
        check_integer("seed", self.seed, 0)
        if not _is_given(self.folds):
            check_integer("folds", self.folds, 2)
        elif self.repeats > 1 or self.groups is not None:
            raise StatdiscError("Folds that are given row by row take no repeats and no groups.")

    def _for_rows(self, rows: UserRows) -> Scheme:
        if _is_given(self.folds):
            return replace(self, folds=rows.read_labels("folds", self.folds))
        if self.groups is not None:
            return replace(self, groups=rows.read_labels("groups", self.groups))
        return self

    def _plan(self, sample: Sample) -> Plan:
        if _is_given(self.folds):
            return _given_folds(renumbered(self.folds[sample.rows]), declared(sample))
        own = None if self.groups is None else renumbered(self.groups[sample.rows])
        groups = joined_groups(own, sample.groups)
        whole = sample.blocks if groups is None else groups
        units = _count_units(sample, whole)
        if self.folds > max(units, CV.folds) and not sample.resampled and not sample.copied:
            raise StatdiscError(f"folds={self.folds} is more than the {units:,} {_unit(groups)}.")
        folds = min(self.folds, units)
        _check_splits(folds * self.repeats if self.repeats > 1 else 0)
        name = f"{self.repeats} x {folds}-fold CV".removeprefix("1 x ")
        name += "" if own is None and declared(sample) is None else ", grouped"
        splits = self._splits(sample, whole, folds)
        return Plan(name, splits, folds * self.repeats, folds, groups)

    def _splits(self, sample: Sample, whole: Ints | None, folds: int) -> Iterator[Split]:
        rng, strata = np.random.default_rng(self.seed), _strata(sample, self.stratify)
        for _ in range(self.repeats):
            fold = deal(sample, strata, whole, folds, rng)
            yield from (hold_out(fold, number) for number in range(folds))


@with_keyword_hints
@dataclass(frozen=True)
class LOO(Scheme):
    """Leave-one-out cross-validation, in closed form where the method has one.

    With groups, it leaves out one group at a time.

    Examples
    --------
    >>> import statdisc as sd
    >>> round(sd.qda("species ~ .", sd.datasets.load("iris")).error(sd.LOO()).rate, 4)
    0.0267
    """

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        if X is None and groups is None:
            raise StatdiscError("Leave-one-out has a split for each row, so pass X.")
        return super().get_n_splits(X, None, groups)

    def _plan(self, sample: Sample) -> Plan:
        groups, units = sample.groups, _count_units(sample, sample.units)
        unit = _by_rows(np.arange(units), sample.units)
        name = "Leave-one-out" if declared(sample) is None else "Leave-one-group-out"
        return Plan(name, (hold_out(unit, number) for number in range(units)), units, units, groups)


@with_keyword_hints
@dataclass(frozen=True)
class Subsample(Scheme):
    """Repeated random splits into learning and test rows, stratified by class.

    Parameters
    ----------
    reps : int
        The number of splits.
    train : float
        The share of the rows, or of the groups, to learn from. The default is 2/3.
    seed : int
        The random seed of the splits.

    Examples
    --------
    >>> import statdisc as sd
    >>> fit = sd.lda("species ~ .", sd.datasets.load("iris"))
    >>> fit.error(sd.Subsample(reps=50, train=0.8)).rate < 0.05
    True
    """

    reps: int = 100
    train: float = 2 / 3
    seed: int = 0

    def __post_init__(self) -> None:
        check_integer("reps", self.reps, 1, limits.SPLITS)
        check_number("train", self.train, 0, 1, strict=True)
        check_integer("seed", self.seed, 0)

    def _plan(self, sample: Sample) -> Plan:
        groups, whole, rng = sample.groups, sample.units, np.random.default_rng(self.seed)
        units = _count_units(sample, whole)
        strata = group_strata(_strata(sample, True), whole, sample.weights)
        tested = units - min(max(round(self.train * units), 1), units - 1)

        def draw() -> Split:
            # Evenly spaced picks from the units in class order take the same share of each class.
            place = deal_folds(strata, units, rng).astype(np.intp)
            picked = (place * tested + rng.integers(units)) % units < tested
            return hold_out(_by_rows(picked, whole), True)

        name = f"{self.reps} subsamples of {self.train:.0%}"
        unit = _unit(declared(sample))
        target = f"the mean error of rules learned from {self.train:.0%} of the {unit}"
        splits = (draw() for _ in range(self.reps))
        return Plan(name, splits, self.reps, 1, groups, target, averaged=self.train <= 0.75)


@with_keyword_hints
@dataclass(frozen=True)
class Bootstrap(Scheme):
    r"""Bootstrap estimates of the error, after Efron and Tibshirani (1997).

    Let :math:`e` be the apparent error, :math:`E_1` the out-of-bag error averaged per case,
    :math:`\gamma` the no-information rate and :math:`E_1' = \min(E_1, \gamma)`. The relative
    overfitting is :math:`R = (E_1' - e) / (\gamma - e)`, or 0 unless both :math:`E_1'` and
    :math:`\gamma` exceed :math:`e`. The .632+ estimate is

    .. math:: .368 e + .632 E_1 + (E_1' - e) \frac{.368 \cdot .632 R}{1 - .368 R}.

    With the shares :math:`p_r` of the classes and :math:`q_r` of the decisions,
    :math:`\gamma = \sum_r p_r (1 - q_r)`. The other figures, such as the cost and the confusion
    matrix, are blended in the same proportions as the rate.

    Parameters
    ----------
    reps : int
        The number of bootstrap samples. With groups, whole groups are drawn.
    estimator : {".632+", ".632", "oob", "optimism"}
        ".632" is the first two terms above, and "oob" is :math:`E_1`. "optimism" adds to :math:`e`
        the mean amount by which a bootstrap rule's error on the original rows exceeds its error on
        its own bootstrap sample.
    seed : int
        The random seed of the samples.

    Examples
    --------
    >>> import statdisc as sd
    >>> fit = sd.lda("species ~ .", sd.datasets.load("iris"))
    >>> round(fit.error(sd.Bootstrap(estimator=".632")).rate, 2)
    0.02
    """

    reps: int = 200
    estimator: str = ".632+"
    seed: int = 0

    def __post_init__(self) -> None:
        check_integer("reps", self.reps, 1, limits.SPLITS)
        check_choice("estimator", self.estimator, ESTIMATORS)
        check_integer("seed", self.seed, 0)

    def _plan(self, sample: Sample) -> Plan:
        groups, whole, rng = sample.groups, sample.units, np.random.default_rng(self.seed)
        units = _count_units(sample, whole)

        def draw() -> Split:
            copies = _by_rows(np.bincount(rng.integers(units, size=units), minlength=units), whole)
            train = np.flatnonzero(copies)
            return Split(train, np.flatnonzero(copies == 0), copies[train].astype(float))

        splits = (draw() for _ in range(self.reps))
        if self.estimator != "oob":
            return Plan(f"Bootstrap {self.estimator}", splits, self.reps, 1, groups, averaged=True)
        target = "the mean error of rules learned from bootstrap samples"
        return Plan("Bootstrap out-of-bag", splits, self.reps, 1, groups, target, averaged=True)


@with_keyword_hints
@dataclass(frozen=True)
class NestedCV(Scheme):
    """Nested cross-validation, with the interval of Bates, Hastie and Tibshirani (2024).

    For each fold, a cross-validation within the other folds is compared with the error on that
    fold. This measures how far a cross-validated estimate tends to lie from the error of the fitted
    rule. The scheme takes ``repeats * folds * (folds + 1) / 2`` refits, and is meant for small
    samples. It is not needed to allow for tuning, which every scheme repeats in each split.

    Parameters
    ----------
    folds : int
        The number of folds, at least 3. With groups, it is reduced to at most half their number.
    repeats : int
        The number of random divisions into folds.
    seed : int
        The random seed of the folds.

    Examples
    --------
    >>> import statdisc as sd
    >>> fit = sd.lda("species ~ sepal_length + sepal_width", sd.datasets.load("iris"))
    >>> low, high = fit.error(sd.NestedCV(folds=5, repeats=10)).conf_int()
    >>> low < 0.2 < high
    True
    """

    folds: int = 10
    repeats: int = 50
    seed: int = 0

    def __post_init__(self) -> None:
        check_integer("folds", self.folds, 3)
        check_integer("repeats", self.repeats, 1, limits.SPLITS)
        check_integer("seed", self.seed, 0)

    def _plan(self, sample: Sample) -> Plan:
        groups, units = sample.groups, _count_units(sample, sample.units)
        folds = self.folds if sample.units is None else min(self.folds, units // 2)
        if units < 2 * max(folds, 3):
            cure = "Use fewer folds." if units >= 6 else "Use 'cv'."
            raise StatdiscError(
                f"Nested cross-validation needs two {_unit(groups)} a fold, and three folds. {cure}"
            )
        per_round = folds * (folds + 1) // 2
        _check_splits(per_round * self.repeats)
        name, splits = f"Nested {folds}-fold CV", self._splits(sample, folds)
        return Plan(name, splits, per_round * self.repeats, per_round, groups)

    def _splits(self, sample: Sample, folds: int) -> Iterator[Split]:
        """In each repeat, every fold held out alone, and then every pair of folds."""
        rng = np.random.default_rng(self.seed)
        strata = group_strata(_strata(sample, False), sample.units)
        for _ in range(self.repeats):
            fold = _by_rows(deal_folds(strata, folds, rng), sample.units)
            yield from (hold_out(fold, number) for number in range(folds))
            for a, b in combinations(range(folds), 2):
                yield hold_out((fold == a) | (fold == b), True)


def _given_folds(fold: Ints, groups: Ints | None) -> Plan:
    folds = int(fold.max()) + 1
    if folds < 2:
        raise StatdiscError("Resampling needs at least two folds.")
    for number in range(0 if groups is None else folds):
        check_whole(hold_out(fold, number), groups, "These folds", "Give each group one fold.")
    splits = (hold_out(fold, number) for number in range(folds))
    plan = Plan(f"{folds}-fold CV, given folds", splits, folds, folds, groups)
    return plan._replace(groups=fold, note=GIVEN_FOLDS) if groups is None else plan


def _check_splits(splits: int) -> None:
    if splits > limits.SPLITS:
        raise StatdiscError(
            f"This would take {splits:,} refits; the limit is {limits.SPLITS:,}. "
            "Use fewer folds or repeats."
        )


def _is_given(folds: Any) -> bool:
    return isinstance(folds, str) or np.ndim(folds) > 0


def _strata(sample: Sample, stratify: bool) -> Ints:
    return as_they_appear(sample.y) if stratify else np.zeros_like(sample.y)


# A unit is what a split keeps whole: a group, a block of a table's cases, or else a row.


def _count_units(sample: Sample, groups: Ints | None) -> int:
    units = len(sample.y) if groups is None else int(groups.max()) + 1
    if units < 2:
        raise StatdiscError(f"Resampling needs at least two {_unit(groups)}.")
    return units


def _by_rows(by_unit: np.ndarray, groups: Ints | None) -> np.ndarray:
    return by_unit if groups is None else by_unit[groups]


def _unit(groups: Ints | None) -> str:
    return "rows" if groups is None else "groups"
