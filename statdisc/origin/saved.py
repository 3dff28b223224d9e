"""The origin of a fit that has no learning rows: one from a file, or from published moments."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NoReturn

from statdisc.assess.estimates import Estimate
from statdisc.assess.how import as_scheme
from statdisc.assess.plan import Scheme, scheme_key
from statdisc.base.errors import CohortNeeded, OnlyMoments, RowsNeeded
from statdisc.base.jobs import Workers
from statdisc.formula.profile import Profile
from statdisc.origin.origin import USUAL, Origin
from statdisc.pipeline.pipeline import R

_NOT_SAVED = "An error estimate that was not made before saving"
_NOT_RECOGNISED = "Any saved estimate from a splitter or an array is in errors(). Making a new one"


@dataclass(frozen=True, eq=False, kw_only=True)
class Saved(Origin[R]):
    """What was found from the rows, in their place."""

    statistics: Any = None
    held_out: Any = None
    profile: Profile | None = None
    #: The apparent error and the no-information rate, or neither.
    own: tuple[Estimate, ...] = ()

    def rows(self, purpose: str) -> NoReturn:
        raise RowsNeeded(purpose) if self.overview.source == "rows" else OnlyMoments(purpose)

    def learned(self, purpose: str) -> NoReturn:
        self.rows(purpose)

    @property
    def has_apparent(self) -> bool:
        return bool(self.own)

    def own_error(self, workers: Workers) -> Estimate:
        return self.own[0] if self.own else self.rows("The apparent error")

    @property
    def no_information(self) -> Estimate:
        return self.own[1] if self.own else self.rows("The apparent error")

    def usual(self, workers: Workers) -> tuple[list[Estimate], list[str]]:
        keys = [scheme_key(as_scheme(how)) for how in USUAL] + list(self.estimates)
        saved = [self.estimates[key] for key in sorted(self.estimates, key=keys.index)]
        return [self.apparent, *saved], []

    def resampled(self, scheme: Scheme, workers: Workers, most_refits: float) -> Estimate:
        if self.pipeline.cohorts:
            raise CohortNeeded(_NOT_SAVED)
        if self.overview.source != "rows":
            raise OnlyMoments("Resampling")
        raise RowsNeeded(_NOT_SAVED if scheme_key(scheme) else _NOT_RECOGNISED)
