"""The error of a fit whose rows stay in their source."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from statdisc.core.errors import AllRowsNeeded, RowsNeeded
from statdisc.core.jobs import Workers
from statdisc.core.method import Method
from statdisc.core.search import Search
from statdisc.core.sums import Summed
from statdisc.model.assessor import SEARCH_REPEATED, Assessor
from statdisc.model.call import Call
from statdisc.resampling.estimates import Estimate
from statdisc.resampling.plan import Scheme
from statdisc.resampling.runs import RefitsFailed
from statdisc.resampling.summed.cross_validation import OwnRows, apparent, cross_validate
from statdisc.resampling.summed.folds import Folds
from statdisc.streams.design import StreamedDesign

_ONLY_CV = (
    "Leave-one-out, subsampling and the bootstrap are left out, as they need all rows at once."
)


@dataclass(frozen=True, eq=False, kw_only=True)
class StreamedAssessor(Assessor):
    """It has a `design` in place of the training rows. The other fields are those of `Training`."""

    call: Call
    method: Method
    design: StreamedDesign
    summed: Summed
    _apparent: list[Estimate] = field(default_factory=list)

    @property
    def sample(self) -> Summed:
        return self.summed

    def rows_needed(self, purpose: str) -> RowsNeeded:
        return AllRowsNeeded(purpose)

    def usual(self, workers: Workers) -> tuple[list[Estimate], list[str]]:
        try:
            held, notes = [self.error("cv", workers)], [_ONLY_CV]
        except RefitsFailed as reason:
            held, notes = [], [_ONLY_CV, f"An estimate is left out. {reason}"]
        return [self.error("apparent", workers), *held], notes

    @property
    def apparent(self) -> Estimate:
        return self._on_own_rows(Workers(None, None))

    def _on_own_rows(self, workers: Workers) -> Estimate:
        if not self._apparent:
            self._apparent.append(apparent(self.design, self._own, self.scale, workers.progress))
        return self._apparent[0]

    def _resampled(self, scheme: Scheme, workers: Workers, most_refits: float) -> Estimate:
        folds = Folds.of(scheme, self.design, workers.progress)
        hint = self.predictor.rule, self.summed.positions
        given = self.method, hint, folds, self._own, self.scale, workers.progress
        full, held = cross_validate(self.design, *given)
        self._apparent.append(full)
        searched = [SEARCH_REPEATED] if isinstance(self.method, Search) else []
        return replace(held, notes=[*held.notes, *searched])

    @property
    def _own(self) -> OwnRows:
        predictor = self.predictor
        return OwnRows(
            self.design.reading, predictor.score, predictor.decision, self.summed.positions
        )
