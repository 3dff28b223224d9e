"""The origin of a finished rule that was calibrated, or got its cut-off, on a new cohort.

The rule itself is never fitted again. So the cohort's sample has just the numbers of its rows, by
which a `Finished` method looks up their scores, and resampling repeats only the wrappers around it.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NoReturn, Self

import numpy as np

from statdisc.assess.estimates import Estimate
from statdisc.assess.new_rows import Labelled
from statdisc.assess.plan import Scheme, for_rows
from statdisc.assess.runs import Resampler
from statdisc.base.errors import AllRowsNeeded, OnlyCohort, StatdiscError, count, listing, quote
from statdisc.base.jobs import Workers
from statdisc.base.types import Bools, Data, Floats, Ints, Labels
from statdisc.formula.withheld import bare_frame
from statdisc.frames.columns import Values
from statdisc.frames.frame import Frame
from statdisc.frames.reading import lazy_engine, read_frame, read_labels
from statdisc.learn.decision import Scores
from statdisc.learn.method import Method, Rule
from statdisc.learn.sample import Sample
from statdisc.origin.origin import Origin, Rows
from statdisc.origin.saved import Saved
from statdisc.pipeline.pipeline import R

_ON_COHORT = (
    "The errors are those on the new cohort, and any tables of the model are of its learning rows."
)
_REPEATED = "The rule stayed as it was learned, and its update was repeated inside every split."


@dataclass(frozen=True, eq=False)
class _LookUp(Rule):
    scores: Scores

    def proba(self, X: Floats) -> Floats:
        return self.score(X).proba

    def score(self, X: Floats) -> Scores:
        return self.scores.take(X[:, 0].astype(np.intp))


@dataclass(frozen=True, eq=False)
class Finished(Method):
    """A rule that learns nothing more, by its `scores` for a cohort. All of them are held out."""

    scores: Scores
    classes: Labels

    def fit(self, sample: Sample) -> Rule:
        if len(sample.classes) == len(self.classes):
            return _LookUp(self.scores)
        proba = self.scores.proba[:, [self.classes.index(each) for each in sample.classes]] + 1e-300
        return _LookUp(Scores(proba / proba.sum(axis=1, keepdims=True)))


@dataclass(frozen=True, eq=False)
class Cohort:
    """New labelled rows: the user's `frame`, its `usable` rows, and those as a `sample`.

    `learning` is the origin that the rule had before any update, by which its rows are known.
    """

    learning: Origin[Any] | None
    frame: Frame
    usable: Labelled
    sample: Sample
    notes: list[str]

    @classmethod
    def read(cls, origin: Origin[Any], data: Data) -> Self:
        """The cohort for a rule, which must not have learned from it."""
        if lazy_engine(data):
            raise AllRowsNeeded("Updating a rule on a new cohort")
        pipeline, frame = origin.pipeline, read_frame(data).snapshot()
        test, groups = origin.test_rows(frame)
        if shared := origin.learned_from(frame, test):
            raise StatdiscError(
                f"The rule learned from {count(shared, 'row')} of this cohort, and is too sure of "
                "those. Pass other rows, or leave how= out to use cross-validation."
            )
        absent = np.bincount(test.y, minlength=len(pipeline.labels)) == 0
        if absent.any():
            raise StatdiscError(
                f"The cohort has no usable case of {listing(pipeline.labels[absent])}. Updating a "
                "rule needs cases of every class."
            )
        numbers = np.arange(len(test.y), dtype=float)[:, None]
        sample = replace(
            Sample.from_arrays(numbers, test.y, None if (test.w == 1).all() else test.w),
            classes=pipeline.encoder.classes,
            given_priors=pipeline.given_priors,
            costs=pipeline.costs,
            groups=groups if groups is not None and groups.any() else None,
        )
        lost = test.offered - len(test.rows)
        notes = [_ON_COHORT]
        notes += [f"Left out of the cohort as incomplete: {count(lost, 'row')}."] * (lost > 0)
        notes += origin.ungrouped if groups is None else []
        learning = origin.cohort.learning if isinstance(origin, Updated) else origin
        if isinstance(learning, Rows):
            notes += learning.seen_before(frame, test, groups)
        return cls(learning, frame, test, sample, notes)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the usable rows as the rule's matrix, and none of the frame's columns."""
        frame, rows = bare_frame(self.frame.only([]).take(self.usable.rows), {}), self.sample.rows
        usable = self.usable._replace(rows=rows)
        return vars(self) | {"learning": None, "frame": frame, "usable": usable}

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self  # it never changes

    def with_column(self, name: Any) -> Frame:
        """The frame, unless a column of it is named and a pickle has left those out."""
        if isinstance(name, str) and not self.frame.names:
            raise StatdiscError(
                f"A pickle leaves out the cohort's columns, such as {quote(name)}. Update the rule "
                "on the cohort again."
            )
        return self.frame

    @property
    def used(self) -> Bools:
        return np.isin(np.arange(len(self.frame)), self.usable.rows)

    def read_labels(self, name: str, value: Any) -> Ints:
        return read_labels(name, value, self.with_column(value), self.usable.rows)


@dataclass(frozen=True, eq=False, kw_only=True)
class Updated(Saved[R]):
    """It has the tables of the learning rows, and the error on the `cohort`.

    `method` repeats the update.
    """

    cohort: Cohort
    method: Method

    def rows(self, purpose: str) -> NoReturn:
        raise OnlyCohort(purpose)

    def column(self, name: str) -> Values:
        return self.cohort.with_column(name)[name].iloc[self.cohort.usable.rows]

    def learned_from(self, frame: Frame, test: Labelled) -> int:
        return self.cohort.learning.learned_from(frame, test) if self.cohort.learning else 0

    def updated_on(self, frame: Frame, test: Labelled) -> bool:
        shared = test.shared_with(frame, self.apparent.index, self.cohort.usable.X)
        return shared > 0 or super().updated_on(frame, test)

    def usual(self, workers: Workers) -> tuple[list[Estimate], list[str]]:
        return self.by_usual_schemes(workers, costly=True)

    def resampled(self, scheme: Scheme, workers: Workers, most_refits: float) -> Estimate:
        found = self._resampler.estimate(for_rows(scheme, self.cohort), workers, most_refits)
        return replace(
            found,
            name=f"{found.name}, new cohort",
            index=self.apparent.index,
            notes=[*found.notes, *self.cohort.notes, _REPEATED],
        )

    @cached_property
    def _resampler(self) -> Resampler:
        return Resampler(self.method, self.cohort.sample, self.apparent.tally)
