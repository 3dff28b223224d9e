"""What every resampling scheme is: a way from a sample to its splits."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import fields, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statdisc.base.checks import with_short_help
from statdisc.base.errors import StatdiscError, count
from statdisc.base.types import Ints
from statdisc.learn.sample import Sample, Split, UserRows

TRUE_ERROR = "the true error of this fitted rule"

WHOLE_GROUPS = "Every split keeps the {:,} groups whole, and the intervals allow for them."
WHOLE_COPIES = (
    "Rows repeat, or have weights, beyond what chance explains, as after oversampling. So every "
    "split keeps the copies of each of the {:,} distinct rows together, and the error's intervals "
    "allow for them. Tests of the terms count every case, unless groups= names the copies."
)
GIVEN_FOLDS = (
    "The {:,} given folds may be sites or years, so the interval treats them as groups. If they "
    "are merely random, sd.CV(folds) with a number gives a narrower one."
)


class Plan(NamedTuple):
    """A scheme's splits of one sample."""

    name: str
    splits: Iterator[Split]
    total: int
    per_round: int = 1  # consecutive splits that between them test no case twice
    groups: Ints | None = None  # the group of each case, if cases are not independent
    target: str = TRUE_ERROR  # what an interval from these splits is for
    note: str = WHOLE_GROUPS  # on any groups, with a place for their number
    #: Whether each case is predicted by many refits that each lack a quarter of the rows or more.
    averaged: bool = False


@with_short_help
class Scheme(ABC):
    """A resampling scheme, which also serves as a scikit-learn splitter."""

    @abstractmethod
    def _plan(self, sample: Sample) -> Plan:
        """The splits, made as they are needed. No split divides one of the sample's groups."""

    def _for_rows(self, rows: UserRows) -> "Scheme":
        """The scheme with any groups or folds read from the user's data, as codes."""
        return self

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Ints, Ints]]:
        """Yield the positions of the training rows and of the test rows of each split.

        With this method, a scheme serves as ``cv=`` in scikit-learn.

        Parameters
        ----------
        X : array or DataFrame
            The rows to split.
        y : array, optional
            The class labels, by which the splits are stratified if the scheme does that.
        groups : array, optional
            The group of each row. No split divides a group.
        """
        for train, test, copies in self._plan_arrays(X, y, groups).splits:
            yield train if copies is None else np.repeat(train, copies.astype(np.intp)), test

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of splits that ``split`` yields.

        Parameters
        ----------
        X, y, groups : optional
            As for ``split``. Leave-one-out needs ``X`` or ``groups``.
        """
        if X is None:
            X = range(1000) if groups is None else groups
        return self._plan_arrays(X, y, groups).total

    def get_metadata_routing(self) -> Any:
        """Ask scikit-learn's metadata routing for the groups."""
        from sklearn.model_selection import GroupKFold

        return GroupKFold().get_metadata_routing()

    def _plan_arrays(self, X: Any, y: Any, groups: Any) -> Plan:
        rows = _Arrays(X, y, groups)
        return self._for_rows(rows)._plan(rows.sample)  # noqa: SLF001


class _Arrays:
    """The arguments of a splitter, as `UserRows`."""

    def __init__(self, X: Any, y: Any, groups: Any) -> None:
        size = X.shape[0] if hasattr(X, "shape") else len(X)
        self._X, self.used = X, np.ones(size, dtype=bool)
        codes = np.zeros(size, dtype=np.intp) if y is None else self.read_labels("y", y)
        whole = None if groups is None else self.read_labels("groups", groups)
        self.sample = replace(Sample.from_arrays(np.empty((size, 0)), codes), groups=whole)

    def read_labels(self, name: str, value: Any) -> Ints:
        rows = len(self.used)
        if isinstance(value, str) and value in getattr(self._X, "columns", ()):
            value = self._X[value]
        if np.ndim(value) != 1 or len(value) != rows:
            raise StatdiscError(f"{name} needs one value for each of {count(rows, 'row')}.")
        return pd.factorize(np.asarray(value), use_na_sentinel=False)[0]


def plan_of(scheme: Scheme, sample: Sample) -> Plan:
    """The scheme's splits of a sample. A scheme from the user needs `for_rows` first."""
    plan = scheme._plan(sample)  # noqa: SLF001 (users of a scheme are not to see it)
    whole = sample.copied and plan.groups is sample.groups
    return plan._replace(note=WHOLE_COPIES) if whole else plan


def declared(sample: Sample) -> Ints | None:
    """The groups that the user declared, as opposed to sets of copies that were found."""
    return None if sample.copied else sample.groups


def for_rows(scheme: Scheme, rows: UserRows) -> Scheme:
    """The scheme with its groups, folds or row numbers read, so that it needs no frame."""
    return scheme._for_rows(rows)  # noqa: SLF001


def scheme_key(scheme: Any) -> str | None:
    """The call that makes the scheme, less its defaults; None if it holds arrays or objects."""
    given = [(f.name, getattr(scheme, f.name), f.default) for f in fields(scheme)]
    if not all(value is None or np.isscalar(value) for _, value, _ in given):
        return None
    changed = (
        f"{name}={np.array(value).item()!r}" for name, value, usual in given if value != usual
    )
    return f"{type(scheme).__name__}({', '.join(changed)})"


def check_whole(split: Split, groups: Ints | None, what: str, cure: str) -> None:
    """Refuse a split of the user's that has a group on both sides."""
    if groups is not None and np.isin(groups[split.test], groups[split.train]).any():
        raise StatdiscError(f"{what} would put rows of one group on both sides of a split. {cure}")
