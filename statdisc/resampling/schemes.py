"""Ways to split a sample into rows to learn from and rows to predict."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statdisc.core.checks import check_choice, check_flag, check_integer, check_number
from statdisc.core.errors import StatdiscError, count
from statdisc.core.folds import deal_folds, deal_groups, hold_out
from statdisc.core.sample import Sample, Split
from statdisc.core.types import Ints, LabelReader

ESTIMATORS = (".632+", ".632", "oob", "optimism")
TRUE_ERROR = "the true error of this fitted rule"


class Plan(NamedTuple):
    """A scheme's splits of one sample."""

    name: str
    splits: Iterator[Split]
    total: int
    per_round: int = 1  # consecutive splits that between them test no case twice
    groups: Ints | None = None  # the group of each case, if cases are not independent
    target: str = TRUE_ERROR  # what an interval from these splits is for


class Scheme(ABC):
    """A resampling scheme, which also serves as a scikit-learn splitter."""

    @abstractmethod
    def _plan(self, sample: Sample) -> Plan:
        """The splits, made as they are needed."""

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Ints, Ints]]:
        """The positions of the training and the test rows of each split."""
        for train, test, copies in self._plan_arrays(X, y, groups).splits:
            yield train if copies is None else np.repeat(train, copies.astype(np.intp)), test

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of splits. Only leave-one-out needs `X` to know it."""
        return self._plan_arrays(range(1000) if X is None else X, y, groups).total

    def _plan_arrays(self, X: Any, y: Any, groups: Any) -> Plan:
        rows = X.shape[0] if hasattr(X, "shape") else len(X)

        def labels_of(name: str, value: Any) -> Ints:
            if isinstance(value, str) and value in getattr(X, "columns", ()):
                value = X[value]
            if np.ndim(value) != 1 or len(value) != rows:
                raise StatdiscError(f"{name} needs one value for each of {count(rows, 'row')}.")
            return pd.factorize(np.asarray(value), use_na_sentinel=False)[0]

        codes = np.zeros(rows, dtype=np.intp) if y is None else labels_of("y", y)
        scheme: Scheme = self
        if isinstance(self, CV) and groups is not None:
            scheme = replace(self, groups=groups)
        sample = Sample.from_arrays(np.empty((rows, 0)), codes)
        return plan_of(with_codes(scheme, labels_of), sample)


@dataclass(frozen=True)
class CV(Scheme):
    """K-fold cross-validation. The rate pools all held-out predictions.

    Parameters
    ----------
    folds : int, array or str
        A count; or the fold of each row, as an array or a column's name. The default falls
        to the number of rows or groups if there are fewer than 10.
    repeats : int
        Repeats average out the luck of the folds. They do not narrow the interval.
    stratify : bool
        Whether each class is spread evenly over the folds.
    groups : array or str, optional
        Rows of one group, such as a patient, stay in one fold.
    seed : int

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
        check_integer("repeats", self.repeats)
        check_flag("stratify", self.stratify)
        check_integer("seed", self.seed, 0)
        if not _by_row(self.folds):
            check_integer("folds", self.folds, 2)
        elif self.repeats > 1 or self.groups is not None:
            raise StatdiscError("Folds that are given row by row take no repeats and no groups.")

    def _plan(self, sample: Sample) -> Plan:
        if _by_row(self.folds):
            fold = _own_codes(self.folds, sample)
            folds = _at_least_two(fold.max() + 1, "folds")
            splits = (hold_out(fold, number) for number in range(folds))
            return Plan(f"{folds}-fold CV, given folds", splits, folds, folds)

        groups = None if self.groups is None else _own_codes(self.groups, sample)
        unit = "rows" if groups is None else "groups"
        units = _at_least_two(len(sample.y) if groups is None else groups.max() + 1, unit)
        if self.folds > max(units, CV.folds) and sample.origin is None:
            raise StatdiscError(f"folds={self.folds} is more than the {units:,} {unit}.")
        folds = min(self.folds, units)
        name = f"{self.repeats} x {folds}-fold CV".removeprefix("1 x ")
        name += "" if groups is None else ", grouped"
        splits = self._splits(_strata(sample, self.stratify), groups, folds)
        return Plan(name, splits, folds * self.repeats, folds, groups)

    def _splits(self, strata: Ints, groups: Ints | None, folds: int) -> Any:
        rng = np.random.default_rng(self.seed)
        for _ in range(self.repeats):
            if groups is None:
                fold = deal_folds(strata, folds, rng)
            else:
                fold = deal_groups(strata, groups, folds, rng)
            yield from (hold_out(fold, number) for number in range(folds))


@dataclass(frozen=True)
class LOO(Scheme):
    """Leave-one-out cross-validation, in closed form where the method has one.

    Examples
    --------
    >>> import statdisc as sd
    >>> round(sd.qda("species ~ .", sd.datasets.load("iris")).error(sd.LOO()).rate, 4)
    0.0267
    """

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        if X is None:
            raise StatdiscError("Leave-one-out has a split for each row, so pass X.")
        return super().get_n_splits(X)

    def _plan(self, sample: Sample) -> Plan:
        rows = np.arange(_at_least_two(len(sample.y), "rows"))
        return Plan("Leave-one-out", (hold_out(rows, row) for row in rows), len(rows), len(rows))


@dataclass(frozen=True)
class Subsample(Scheme):
    """Repeated random splits, each class divided in the same proportion.

    Parameters
    ----------
    reps : int
    train : float
        The share of the rows to learn from.
    seed : int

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
        check_integer("reps", self.reps)
        check_number("train", self.train, 0, 1, strict=True)
        check_integer("seed", self.seed, 0)

    def _plan(self, sample: Sample) -> Plan:
        rows = _at_least_two(len(sample.y), "rows")
        tested = rows - min(max(round(self.train * rows), 1), rows - 1)
        strata, rng = _strata(sample, True), np.random.default_rng(self.seed)

        def draw() -> Split:
            # Evenly spaced picks from the rows in class order take the same share of each class.
            place = deal_folds(strata, rows, rng).astype(np.intp)
            return hold_out((place * tested + rng.integers(rows)) % rows < tested, True)

        splits = (draw() for _ in range(self.reps))
        target = f"the mean error of rules learned from {self.train:.0%} of the rows"
        return Plan(f"{self.reps} subsamples of {self.train:.0%}", splits, self.reps, target=target)


@dataclass(frozen=True)
class Bootstrap(Scheme):
    r"""Bootstrap estimates of the error, after Efron and Tibshirani (1997).

    Let :math:`e` be the apparent error, :math:`E_1` the out-of-bag error averaged per case,
    :math:`\gamma` the no-information rate and :math:`E_1' = \min(E_1, \gamma)`. With
    :math:`R = (E_1' - e) / (\gamma - e)`, or 0 unless both exceed :math:`e`, .632+ is

    .. math:: .368 e + .632 E_1 + (E_1' - e) \frac{.368 \cdot .632 R}{1 - .368 R}.

    Parameters
    ----------
    reps : int
    estimator : {".632+", ".632", "oob", "optimism"}
        ".632" is the first two terms above, and "oob" is :math:`E_1`. "optimism" adds to
        :math:`e` the mean amount by which a bootstrap sample flatters its own rule.
    seed : int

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
        check_integer("reps", self.reps)
        check_choice("estimator", self.estimator, ESTIMATORS)
        check_integer("seed", self.seed, 0)

    def _plan(self, sample: Sample) -> Plan:
        rows, rng = _at_least_two(len(sample.y), "rows"), np.random.default_rng(self.seed)

        def draw() -> Split:
            copies = np.bincount(rng.integers(rows, size=rows), minlength=rows)
            train = np.flatnonzero(copies)
            return Split(train, np.flatnonzero(copies == 0), copies[train].astype(float))

        splits = (draw() for _ in range(self.reps))
        if self.estimator != "oob":
            return Plan(f"Bootstrap {self.estimator}", splits, self.reps)
        target = "the mean error of rules learned from bootstrap samples"
        return Plan("Bootstrap out-of-bag", splits, self.reps, target=target)


@dataclass(frozen=True)
class NestedCV(Scheme):
    """Cross-validation with the interval of Bates, Hastie and Tibshirani (2024).

    A cross-validation inside each fold's learning rows, set against that fold, measures how far
    such estimates fall from the error of the rule that they describe. It takes
    ``repeats * folds * (folds + 1) / 2`` refits, and is meant for small samples.

    Parameters
    ----------
    folds, repeats, seed : int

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
        check_integer("repeats", self.repeats)
        check_integer("seed", self.seed, 0)

    def _plan(self, sample: Sample) -> Plan:
        if len(sample.y) < 2 * self.folds:
            raise StatdiscError("Nested cross-validation needs two rows a fold: use fewer folds.")
        per_round = self.folds * (self.folds + 1) // 2
        name = f"Nested {self.folds}-fold CV"
        return Plan(name, self._splits(sample), per_round * self.repeats, per_round)

    def _splits(self, sample: Sample) -> Iterator[Split]:
        """In each repeat, every fold held out alone, and then every pair of folds."""
        rng = np.random.default_rng(self.seed)
        for _ in range(self.repeats):
            fold = deal_folds(_strata(sample, False), self.folds, rng)
            yield from (hold_out(fold, number) for number in range(self.folds))
            for a, b in combinations(range(self.folds), 2):
                yield hold_out((fold == a) | (fold == b), True)


@dataclass(frozen=True, eq=False)
class Splitter(Scheme):
    """A scikit-learn splitter, or the splits that one has made."""

    splitter: Any
    made: Sequence[Split] | None = None

    def _plan(self, sample: Sample) -> Plan:
        name = type(self.splitter).__name__
        splits = self._make(sample, name) if self.made is None else self.made
        tested = np.cumsum([len(split.test) for split in splits])
        per_round = int(np.searchsorted(tested, len(sample.y))) + 1
        first = np.concatenate([split.test for split in splits[:per_round]])
        partition = np.bincount(first).max(initial=0) <= 1 and per_round <= len(splits)
        return Plan(name, iter(splits), len(splits), per_round if partition else 1)

    def _make(self, sample: Sample, name: str) -> list[Split]:
        try:
            pairs = list(self.splitter.split(sample.X, sample.y))
        except ValueError as error:
            cure = " For groups, use sd.CV(groups=...)." if "Group" in name else ""
            raise StatdiscError(f"{name} could not split the rows: {error}{cure}") from error
        rows, splits = np.arange(len(sample.y)), []
        for train, test in pairs:
            drawn, copies = np.unique(rows[train], return_counts=True)
            repeated = copies.astype(float) if (copies > 1).any() else None
            splits.append(Split(drawn, np.unique(rows[test]), repeated))
        if not splits or any(np.isin(split.test, split.train).any() for split in splits):
            raise StatdiscError(f"{name} must give splits whose test rows are not learned from.")
        return splits


def plan_of(scheme: Scheme, sample: Sample) -> Plan:
    """The scheme's splits of a sample. A scheme that names groups or folds needs `with_codes`."""
    return scheme._plan(sample)  # noqa: SLF001 (users of a scheme are not to see it)


def with_codes(scheme: Scheme, read: LabelReader) -> Scheme:
    """The scheme with its groups or folds as a code for each row, so that it needs no frame."""
    if isinstance(scheme, CV) and _by_row(scheme.folds):
        return replace(scheme, folds=read("folds", scheme.folds))
    if isinstance(scheme, CV) and scheme.groups is not None:
        return replace(scheme, groups=read("groups", scheme.groups))
    return scheme


def scheme_key(scheme: Any) -> str | None:
    """The call that makes the scheme, less its defaults; None if it holds arrays or objects."""
    given = [(f.name, getattr(scheme, f.name), f.default) for f in fields(scheme)]
    if not all(value is None or np.isscalar(value) for _, value, _ in given):
        return None
    changed = (
        f"{name}={np.array(value).item()!r}" for name, value, usual in given if value != usual
    )
    return f"{type(scheme).__name__}({', '.join(changed)})"


def _by_row(folds: Any) -> bool:
    return isinstance(folds, str) or np.ndim(folds) > 0


def _own_codes(codes: Ints, sample: Sample) -> Ints:
    """The codes of the sample's rows, renumbered from 0."""
    return np.unique(codes[sample.rows], return_inverse=True)[1]


def _strata(sample: Sample, stratify: bool) -> Ints:
    """Classes numbered as they first appear, so that folds do not depend on their names."""
    return pd.factorize(sample.y)[0] if stratify else np.zeros_like(sample.y)


def _at_least_two(number: int, what: str) -> int:
    if number < 2:
        raise StatdiscError(f"Resampling needs at least two {what}.")
    return int(number)
