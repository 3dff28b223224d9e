"""The origin of a fit whose rows stay in their source."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NoReturn, Self

import numpy as np

from statdisc.assess.estimates import Estimate
from statdisc.assess.plan import Scheme
from statdisc.assess.runs import RefitsFailed
from statdisc.assess.summed.cross_validation import OwnRows, apparent, cross_validate
from statdisc.assess.summed.folds import Folds
from statdisc.base.errors import AllRowsNeeded, StatdiscError, warn
from statdisc.base.jobs import Workers
from statdisc.base.types import Data, Ints
from statdisc.calls.call import Call
from statdisc.formula.building import Design
from statdisc.formula.profile import Profile
from statdisc.frames.frame import Frame
from statdisc.learn.sample import Sample, Term
from statdisc.learn.sums import Summed
from statdisc.measures.binning import Bins
from statdisc.origin.origin import Learned
from statdisc.pipeline.pipeline import Pipeline, R
from statdisc.pipeline.prepared import through
from statdisc.pipeline.records import Preparation
from statdisc.streams.design import StreamedDesign
from statdisc.streams.reading import CleanBatch

_ONLY_CV = (
    "Leave-one-out, subsampling and the bootstrap are left out, as they need all rows at once."
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Source(Learned[R]):
    """Learning rows that are read in passes, and may have changed by the next one."""

    design: StreamedDesign
    sample: Summed
    _apparent: list[tuple[Estimate, Profile]] = field(default_factory=list, init=False)

    @classmethod
    def of(cls, call: Call, design: Design) -> Self:
        _ = (source := super().of(call, design)).statistics
        return source

    @staticmethod
    def _prepared(sample: Any, pipeline: Pipeline[R]) -> Any:
        if not pipeline.found(Preparation):
            return sample
        return through(sample, pipeline.transforms, pipeline.method)

    def rows(self, purpose: str) -> NoReturn:
        raise AllRowsNeeded(purpose)

    def total(self, summand: Callable[[Sample, Frame], Any], label: str) -> Any:
        return self.design.total(partial(_with_frame, summand, self._positions), label)

    def as_codes(self, terms: Sequence[Term], bins: Bins) -> Sample:
        from statdisc.measures.merged import recoded_sample

        return recoded_sample(self.design, terms, bins)

    def batches(self, new: Data | None) -> Any:
        return self.design.source if new is None else super().batches(new)

    def after_summary(self) -> None:
        _ = self.held_out

    def before_saving(self, find: Callable[[], Any], what: str) -> Any:
        try:
            return find()
        except StatdiscError as error:
            warn(f"The rule is saved without its {what}, which needs the learning rows. {error}")
            return None

    def usual(self, workers: Workers) -> tuple[list[Estimate], list[str]]:
        try:
            held, notes = [self.error("cv", workers)], [_ONLY_CV]
        except RefitsFailed as reason:
            held, notes = [], [_ONLY_CV, f"An estimate is left out. {reason}"]
        return [self.own_error(workers), *held], notes

    def own_error(self, workers: Workers) -> Estimate:
        if not self._apparent:
            given = self.design, self._own, self.priors_costs, workers.progress
            self._apparent.append(apparent(*given))
        return self._apparent[0][0]

    @property
    def profile(self) -> Profile:
        _ = self.apparent
        return self._apparent[0][1]

    def resampled(self, scheme: Scheme, workers: Workers, most_refits: float) -> Estimate:
        folds = Folds.of(scheme, self.design, workers.progress)
        method = self.method.starting_from(self.pipeline.rule, self.pipeline.columns)
        given = method, folds, self._own, self.priors_costs, workers.progress
        full, held = cross_validate(self.design, *given)
        self._apparent.append(full)
        return replace(held, notes=[*held.notes, *self.repeated])

    @property
    def _positions(self) -> Ints:
        return np.array([column.position for column in self.pipeline.inputs], dtype=np.intp)

    @property
    def _own(self) -> OwnRows:
        return OwnRows(self.design.reading, self.pipeline, self._positions)


def _with_frame(summand: Callable[[Sample, Frame], Any], positions: Ints, rows: CleanBatch) -> Any:
    return summand(rows.sample.keep_columns(positions), rows.filtered.rows_of(rows.batch.frame))
