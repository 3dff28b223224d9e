"""Learning from rows that are never held at once: sums that merge, and the sample behind them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property, partial, reduce
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from statdisc.base import limits
from statdisc.base.types import Floats, Ints, Labels
from statdisc.learn.sample import BaseSample, Column, Sample

T = TypeVar("T")
#: What one batch adds to a total. A batch may lack classes, and its `groups` are hashes.
Summand: TypeAlias = Callable[[Sample], Any]


def added(a: Any, b: Any) -> Any:
    """Two sums as one. Tuples add field by field and dicts key by key. None adds nothing."""
    if a is None or b is None:
        return b if a is None else a
    if isinstance(a, tuple):
        return getattr(type(a), "_make", tuple)(map(added, a, b))
    if isinstance(a, dict):
        return {key: added(a.get(key), b.get(key)) for key in a | b}
    return a + b


def total_of(parts: Iterable[Any]) -> Any:
    """The sum of the parts, added pairwise, which keeps rounding error and merging time low."""
    subtotals: list[Any] = []
    for number, part in enumerate(parts, start=1):
        subtotals.append(part)
        for _ in range((number & -number).bit_length() - 1):
            subtotals[-2:] = [added(*subtotals[-2:])]
    return reduce(added, subtotals, None)


@dataclass(frozen=True, eq=False)
class Extremes:
    """The least and the greatest values so far. NaN stands for none."""

    low: Any
    high: Any

    def __add__(self, other: Extremes) -> Extremes:
        return Extremes(np.fmin(self.low, other.low), np.fmax(self.high, other.high))


@dataclass(frozen=True, eq=False)
class Summed(BaseSample):
    """A sample whose rows stay in their source.

    `sums` is the total of the method's `first_sums`. Like `all_counts`, it is of every class and
    column of the design, whatever was left out since.
    """

    classes: Labels
    columns: Sequence[Column]
    _: KW_ONLY
    given_priors: Floats | None = None
    costs: Floats | None = None
    intercept: bool = True
    resampled: bool = False
    all_classes: Labels
    all_counts: Floats
    size: int
    lightest: float
    sums: Any
    make_pass: Callable[[Summand], Any]
    group_count: int | None = None

    splittable = False
    slow_passes = True

    @cached_property
    def counts(self) -> Floats:
        return self.all_counts[self.codes]

    @property
    def n_rows(self) -> int:
        return self.size

    @property
    def least_weight(self) -> float:
        return self.lightest

    @property
    def n_groups(self) -> int | None:
        return self.group_count

    @cached_property
    def codes(self) -> Ints:
        """The place of each class among `all_classes`."""
        return np.array([self.all_classes.index(label) for label in self.classes])

    @property
    def positions(self) -> Ints:
        """The place of each column in the design."""
        return np.array([column.position for column in self.columns], dtype=np.intp)

    @property
    def own_sums(self) -> Any:
        """`sums`, cut to this sample's classes and columns."""
        return self.sums.cut(self.codes, self.positions)

    @property
    def largest_total(self) -> int:
        return limits.SUMS

    def first_total(self, summand: Summand) -> Any:
        return self.own_sums

    def total(self, summand: Summand) -> Any:
        """The total over all batches, which takes a pass. Rows that are held out weigh 0."""
        return self.make_pass(partial(_on_part, summand, self.codes, self.positions))

    def changed(
        self, change: Callable[[Sample], Sample], columns: Sequence[Column], first_sums: Summand
    ) -> Summed:
        """The sample whose batches a `change` gives other `columns`. Its sums take a pass."""
        make_pass = partial(_pass_after, self.total, change)
        return replace(
            self,
            columns=tuple(column._replace(position=j) for j, column in enumerate(columns)),
            all_classes=self.classes,
            all_counts=self.counts,
            sums=make_pass(first_sums),
            make_pass=make_pass,
        )


def _pass_after(total: Callable[[Summand], Any], change: Any, summand: Summand) -> Any:
    return total(partial(_after, change, summand))


def _after(change: Callable[[Sample], Sample], summand: Summand, batch: Sample) -> Any:
    return summand(change(batch))


def _on_part(summand: Summand, codes: Ints, positions: Ints, batch: Sample) -> Any:
    if not np.array_equal(positions, np.arange(len(batch.columns))):
        batch = batch.keep_columns(positions)
    if len(codes) < len(batch.classes):  # any rows of the others are held out
        batch = batch.keep_classes(codes)
    return summand(batch)


class FoldSums(NamedTuple):
    """A method's first sums in each fold, so that one pass serves the refits without each."""

    cases: Floats  # folds by classes
    rows: Ints  # likewise
    sums: Any  # with a class for each pair of a fold and a class

    @classmethod
    def of(cls, summand: Summand, batch: Sample, fold: Ints, folds: int) -> FoldSums:
        """What one batch adds."""
        g = len(batch.classes)
        pairs = replace(batch, y=fold * g + batch.y, classes=tuple(range(folds * g)), groups=None)
        rows = np.bincount(pairs.y, minlength=folds * g)
        return cls(pairs.counts.reshape(-1, g), rows.reshape(-1, g), summand(pairs))

    def without_each(self, sample: Summed, width: int) -> dict[int, Summed]:
        """For each fold that has rows, the `sample` of the others. The sums are `width` wide."""
        g, filled = len(sample.classes), np.flatnonzero(self.rows.sum(axis=1)).tolist()
        parts = {k: self.sums.cut(k * g + np.arange(g), np.arange(width)) for k in filled}
        return {
            k: replace(
                sample,
                resampled=True,
                group_count=None,
                all_counts=self.cases[rest].sum(axis=0),
                size=int(self.rows[rest].sum()),
                sums=total_of(parts[other] for other in rest),
            )
            for k in filled
            if (rest := [other for other in filled if other != k])
        }


class _PassWanted(BaseException):
    """Unwinds a task that has come to a total which is not known yet."""


def sharing_passes(
    tasks: Sequence[Callable[[Callable[[Summand], Any]], T]],
    make_pass: Callable[[dict[int, Summand]], dict[int, Any]],
) -> list[T]:
    """Run tasks that each take passes, so that one pass serves them all.

    A task is given a function by which it asks for totals. It is stopped at the first total that is
    not known. After the shared pass it runs again from its start, and gets the known ones at once.
    """
    totals: list[list[Any]] = [[] for _ in tasks]
    results: dict[int, T] = {}
    while True:
        wanted = {}
        for k in sorted(set(range(len(tasks))) - results.keys()):
            try:
                results[k] = tasks[k](partial(_replay, totals[k][::-1]))
            except _PassWanted as request:
                wanted[k] = request.args[0]
        if not wanted:
            return [results[k] for k in range(len(tasks))]
        for k, total in make_pass(wanted).items():
            totals[k].append(total)


def _replay(known: list[Any], summand: Summand) -> Any:
    if not known:
        raise _PassWanted(summand)
    return known.pop()


def side_by_side(tasks: Sequence[Callable[[Any], T]], sample: BaseSample) -> list[T]:
    """Run tasks on one sample. On a source, one pass serves them all, as in `sharing_passes`."""
    if not isinstance(sample, Summed):
        return [task(sample) for task in tasks]

    def run(task: Callable[[Summed], T], ask: Callable[[Summand], Any]) -> T:
        return task(replace(sample, make_pass=ask))

    each = [partial(run, task) for task in tasks]
    return sharing_passes(each, lambda wanted: sample.make_pass(partial(_each, wanted)))


def _each(summands: dict[int, Summand], batch: Sample) -> dict[int, Any]:
    return {k: summand(batch) for k, summand in summands.items()}
