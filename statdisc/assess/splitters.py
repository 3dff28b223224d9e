"""scikit-learn's splitters as schemes. They split the user's rows, whatever their weights."""

import inspect
from collections.abc import Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import numpy as np

from statdisc.assess.plan import GIVEN_FOLDS, Plan, Scheme, check_whole, declared, plan_of
from statdisc.base.errors import StatdiscError, count
from statdisc.base.types import Ints
from statdisc.learn.sample import Sample, Split, UserRows, renumbered

_FOR_GROUPS = "Use sd.CV(), or a splitter that takes groups, such as GroupKFold."


@dataclass(frozen=True, eq=False)
class Splitter(Scheme):
    """A scikit-learn splitter, which is called anew for each sample."""

    splitter: Any

    def _for_rows(self, rows: UserRows) -> Scheme:
        sample, name = rows.sample, type(self.splitter).__name__
        if not self._is_fixed(sample):
            return self
        used, size = rows.used, len(sample.y)
        pairs = self._try(sample, size) or self._try(sample, len(used))
        if not pairs:
            return self  # asked again, it will say what is wrong
        named = np.unique(np.concatenate([part for pair in pairs for part in pair]))
        if len(named) == size == named[-1] + 1:  # it numbers only the rows in use
            used = np.ones(size, dtype=bool)
        given = len(getattr(self.splitter, "test_fold", used))
        if named[-1] >= len(used) or given != len(used):
            numbered = count(max(named[-1] + 1, 0) if given == len(used) else given, "row")
            raise StatdiscError(f"{name} numbers {numbered}, but the data has {len(rows.used):,}.")
        places = np.cumsum(used) - 1
        return FixedSplits(name, [[places[part[used[part]]] for part in pair] for pair in pairs])

    def _is_fixed(self, sample: Sample) -> bool:
        """Whether the splits are row numbers written down beforehand, which no data changes."""
        every = np.arange(len(sample.y))
        try:
            twins = zip_longest(*(self._ask(sample, rows) for rows in (every, np.r_[every, 0])))
            return all(a and b and all(map(np.array_equal, a, b)) for a, b in twins)
        except (ValueError, IndexError):  # it insists on some number of rows
            return True

    def _try(self, sample: Sample, size: int) -> list[list[Ints]]:
        try:
            pairs = self._ask(sample, np.arange(size) % len(sample.y))
            return [[_positions(part) for part in pair] for pair in pairs]
        except (ValueError, IndexError):
            return []

    def _ask(self, sample: Sample, rows: Ints, *, trial: bool = True) -> Iterable[Any]:
        """The splitter's splits of some rows. A `trial` leaves its random state as it was."""
        splitter = deepcopy(self.splitter) if trial else self.splitter
        own = declared(sample)
        groups = [own[rows]] if own is not None and self._takes_groups else []
        return splitter.split(sample.X[rows], sample.y[rows], *groups)

    @property
    def _takes_groups(self) -> bool:
        """scikit-learn's own say whether they do, and warn if given groups that they ignore."""
        routing = getattr(self.splitter, "get_metadata_routing", None)
        if routing and type(self.splitter).__module__.startswith("sklearn"):
            return bool(routing().split.requests.get("groups"))
        return len(inspect.signature(self.splitter.split).parameters) > 2

    def _plan(self, sample: Sample) -> Plan:
        name, (rows, first) = type(self.splitter).__name__, np.unique(sample.rows, True)
        try:
            pairs = [
                [rows[part] for part in pair] for pair in self._ask(sample, first, trial=False)
            ]
        except (ValueError, IndexError) as error:
            needs = "Group" in name and declared(sample) is None
            cure = " Pass groups= to the fitting function." if needs else ""
            raise StatdiscError(f"{name} could not split the rows: {error}{cure}") from error
        return _plan_of_pairs(name, pairs, sample)


@dataclass(frozen=True, eq=False)
class FixedSplits(Scheme):
    """Splits that were written down beforehand, as pairs of the design's rows."""

    name: str
    pairs: Sequence[Sequence[Ints]]

    def _plan(self, sample: Sample) -> Plan:
        plan = _plan_of_pairs(self.name, self.pairs, sample)
        if declared(sample) is not None or not 1 < plan.total == plan.per_round:
            return plan
        splits, fold = list(plan.splits), np.zeros(len(sample.y), dtype=np.intp)
        for number, split in enumerate(splits):
            fold[split.test] = number
        return plan._replace(splits=iter(splits), groups=renumbered(fold), note=GIVEN_FOLDS)


@dataclass(frozen=True, eq=False)
class _Recorded(Scheme):
    """The splits that a splitter gave for one sample."""

    plan: Plan
    splits: list[Split]

    def _plan(self, sample: Sample) -> Plan:
        return self.plan._replace(splits=iter(self.splits))


def repeatable(scheme: Scheme, sample: Sample) -> Scheme:
    """A scheme that splits this sample alike each time. A foreign splitter may shuffle anew."""
    if not isinstance(scheme, Splitter):
        return scheme
    plan = plan_of(scheme, sample.as_cases()[0])
    return _Recorded(plan, list(plan.splits))


def _plan_of_pairs(name: str, pairs: Sequence[Sequence[Ints]], sample: Sample) -> Plan:
    """The plan in which each case goes where its row of the design does."""
    rows, splits = sample.rows, []
    for train, test in pairs:
        times = np.bincount(train, minlength=rows.max() + 1)[rows]
        learned, tested = np.flatnonzero(times), np.flatnonzero(np.isin(rows, test))
        copies = times[learned].astype(float) if (times > 1).any() else None
        if times[tested].any():
            raise StatdiscError(f"{name} must give splits whose test rows are not learned from.")
        if len(learned) and len(tested):
            splits.append(Split(learned, tested, copies))
            check_whole(splits[-1], declared(sample), name, _FOR_GROUPS)
    if not splits:
        raise StatdiscError(f"{name} gave no split with rows to learn from and rows to test.")
    so_far = np.cumsum([len(split.test) for split in splits])
    per_round = min(int(np.searchsorted(so_far, len(rows))) + 1, len(splits))
    first = np.concatenate([split.test for split in splits[:per_round]])
    partition = np.bincount(first).max() <= 1
    return Plan(name, iter(splits), len(splits), per_round if partition else 1, declared(sample))


def _positions(part: Any) -> Ints:
    part = np.asarray(part)
    return np.flatnonzero(part) if part.dtype == bool else part.astype(np.intp)
