"""All that a fit knows: its predictor and, unless it was loaded, what that was learned from."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, Generic, NamedTuple

import numpy as np

from statdisc.core.decision import Decision
from statdisc.core.errors import StatdiscError
from statdisc.core.method import Method, PriorRule, Rule
from statdisc.core.sample import Sample
from statdisc.core.search import (
    Record,
    Selection,
    Unwrapped,
    calibration_among,
    cut_among,
    for_rows,
)
from statdisc.core.sums import Summed
from statdisc.core.types import Data, Floats
from statdisc.formula.design import Design
from statdisc.formula.encoder import Encoded
from statdisc.formula.frame import Frame
from statdisc.formula.reading import read_frame
from statdisc.model.assessor import Assessor
from statdisc.model.call import Call, Training
from statdisc.model.family import Family
from statdisc.model.predictor import Predictor, R

if TYPE_CHECKING:
    from statdisc.streams.design import StreamedDesign


class Overview(NamedTuple):
    """What every summary says of the learning sample.

    `counts` has the cases of each class, and `weighted_rows` and `n_groups` are None without
    weights and groups. `n_terms` counts the terms before any selection. `cautions` are those of
    the design and of any search. The `source` is "rows", "moments", or "parameters" for moments
    without counts, which are taken as exact.
    """

    formula: str
    counts: Annotated[Floats, "classes"]
    weighted_rows: int | None
    n_groups: int | None
    n_dropped: int
    n_terms: int
    cautions: list[str]
    source: str = "rows"


@dataclass(frozen=True, eq=False)
class Model(Generic[R]):
    """The inside of a `Fit`. After any `searches`, `method` is the one that they chose."""

    family: Family | None
    method: Method
    predictor: Predictor[R]
    overview: Overview
    searches: list[Record]
    assessor: Assessor
    saved_statistics: Any = None
    saved_held_out: Any = None
    #: Stabilities and importances found so far, which a plot then need not wait for.
    found: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def learn(cls, call: Call, design: Design | StreamedDesign) -> Model[Any]:
        """Fit the call's method to the design."""
        whole = for_rows(call.method, design)  # type: ignore[arg-type]
        if not isinstance(rule := whole.fit(design.sample), Rule):
            raise StatdiscError(f"{type(call.method).__name__}.fit must return a statdisc.Rule.")
        rule, columns, choices = found = Unwrapped.of(rule)
        sample = design.sample if columns is None else design.sample.keep_columns(columns)
        method, searches = (choices[-1].method if choices else whole).base, found.records
        cautions = [*design.cautions, *(text for choice in choices for text in choice.cautions)]
        priors = sample.priors, sample.given_priors is not None
        answers = Decision(sample.costs, cut_among(searches)), method.takes_missing
        encoder = design.encoder.keep(sample.columns)
        predictor = Predictor(encoder, rule, *priors, *answers, calibration_among(searches))
        overview = Overview(
            formula=call.formula,
            counts=sample.counts,
            weighted_rows=sample.n_rows if design.weighted else None,
            n_groups=sample.n_groups,
            n_dropped=design.n_dropped,
            n_terms=len(design.sample.terms if design.left_out else design.formula.terms),
            cautions=cautions,
        )
        weights = call.weights if isinstance(call.weights, str) else None
        groups = call.groups if call.groups is None or isinstance(call.groups, str) else ""
        if isinstance(design, Design):
            training = Training(call, whole, design, sample)
            assessor = Assessor(predictor, weights, groups, training, prepared=call.prepared)
        else:
            from statdisc.model.streamed import StreamedAssessor

            parts: Any = {"call": call, "method": whole, "design": design, "summed": sample}
            assessor = StreamedAssessor(predictor, weights, groups, None, **parts)
        model = Model(call.family, method, predictor, overview, searches, assessor)
        if model.streamed and not isinstance(rule, PriorRule):
            _ = model.statistics  # by the time that they are wanted, the source may have changed
        return model

    @property
    def loaded(self) -> bool:
        """Whether it came from a file or from moments, and so has no learning rows."""
        return self.assessor.sample is None

    @property
    def ordered(self) -> bool:
        """Whether the classes have an order."""
        return self.predictor.encoder.response.ordered or self.method.is_ordinal

    @property
    def states_priors(self) -> bool:
        """Whether the user gave the priors. `fisher` has equal ones without being asked."""
        unasked = self.method.equal_by_default(self.predictor.priors)
        return self.predictor.priors_given and not unasked

    @property
    def chose_terms(self) -> bool:
        """Whether its terms were selected on its own rows, which makes their tests false."""
        return any(isinstance(search, Selection) for search in self.searches)

    def training(self, purpose: str) -> Training:
        """What it was learned from. A loaded fit says that `purpose` needs it."""
        if self.assessor.training is None:
            raise self.assessor.rows_needed(purpose)
        return self.assessor.training

    def sample(self, purpose: str) -> Sample:
        """The learning sample, which for a source is `Summed`."""
        if (sample := self.assessor.sample) is None:
            raise self.assessor.rows_needed(purpose)
        return sample

    def origin(self, purpose: str) -> tuple[Call, Any]:
        """The call and its design, of rows or of a source, from which it can be learned again."""
        found: Any = self.assessor if self.streamed else self.training(purpose)
        return found.call, found.design

    @property
    def streamed(self) -> bool:
        """Whether its rows stay in a source."""
        return isinstance(self.assessor.sample, Summed)

    def without_rows(self) -> Model[R]:
        """The same rule, light enough to be sent to workers."""
        return replace(self, assessor=Assessor(self.predictor, None, None, None), found={})

    @cached_property
    def statistics(self) -> Any:
        """The family's statistics of the learning rows, which are computed when first needed."""
        return self._from_rows(self.family and self.family.statistics, self.saved_statistics)

    @cached_property
    def held_out(self) -> Any:
        """The family's statistics that take refits."""
        return self._from_rows(self.family and self.family.held_out, self.saved_held_out)

    def _from_rows(self, compute: Any, saved: Any) -> Any:
        if (sample := self.assessor.sample) is None or not compute:
            return saved
        return compute(self.method, self.predictor.rule, sample)

    def frame(self, new: Data | Frame | None) -> Frame:
        """New rows. None stands for those that were given to learn from, the dropped ones too."""
        if new is not None:
            return read_frame(new)
        encoder = self.predictor.encoder
        names = [*encoder.inputs, *encoder.response.expression.inputs]
        return self.training("A call without new data").design.offered(list(dict.fromkeys(names)))

    def encode(self, new: Data | Frame | None) -> Encoded:
        """New rows as the rule's matrix. None stands for the fit's own, dropped rows included."""
        if new is not None:
            return self.predictor.encode(new)
        _, _, design, sample = self.training("A call without new data")
        if design.rows is None:
            return Encoded(sample.X, design.index, np.ones(len(sample.y), dtype=bool))
        return self.predictor.encode(design.offered(self.predictor.encoder.inputs), strict=False)
