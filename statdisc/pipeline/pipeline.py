"""The one way from rows to answers: the same in a fit, in each of its splits and in its file."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Any, Generic, TypeVar, cast

import numpy as np
import pandas as pd

from statdisc.base.checks import check_by_class
from statdisc.base.errors import StatdiscError, UndefinedRows
from statdisc.base.threads import blocks
from statdisc.base.types import Data, Floats, Ints
from statdisc.formula.encoder import Encoded, Encoder
from statdisc.formula.imputer import FillingEncoder
from statdisc.frames.frame import Frame
from statdisc.frames.reading import read_frame
from statdisc.learn.decision import Decision, Scores, reaches, unsqueezed
from statdisc.learn.method import (
    Method,
    PriorRule,
    Rule,
    drop_absent_classes,
    is_built_in,
    restore_classes,
    scores_of,
)
from statdisc.learn.sample import BaseSample, Column, Sample
from statdisc.learn.step import Kept, Transform, applied, columns_after
from statdisc.pipeline.calibration import Calibration
from statdisc.pipeline.records import Cutoff, NewCohort, Preparation, Record, Selection

R = TypeVar("R", bound=Rule)
Found = TypeVar("Found", bound=Record)
#: Posteriors that are held at a time on the way to decisions.
_CELLS = 2_000_000


@dataclass(frozen=True, eq=False)
class Pipeline(Rule, Generic[R]):
    """An encoder, transforms, a rule, any calibration, and a decision.

    It holds no learning row that the rule does not need. A `Wrapper` learns the pipeline of the
    method inside it, and adds its own link.
    """

    method: Method  # that of the rule, with the settings that any searches chose
    inputs: Sequence[Column]  # the columns of the design matrix that it takes
    rule: R
    priors: Floats
    priors_given: bool  # False if they are the classes' shares
    costs: Floats | None
    transforms: tuple[Transform, ...] = ()
    #: What the steps and searches found, from the outside in. Any calibration and cut-off are here.
    records: tuple[Record, ...] = ()
    warnings: tuple[str, ...] = ()  # those of the searches
    #: The classes that the rule knows, if a split lacked some.
    present: Ints | None = None
    #: None in a split, whose rows come encoded.
    own_encoder: Encoder | None = None

    @classmethod
    def learn(cls, method: Method, sample: BaseSample, *, trivial: bool = False) -> Pipeline[Any]:
        """Fit any method. A `trivial` sample gives the rule that knows only the priors."""
        # Only a method that has `first_sums` meets a sample that is not a `Sample`.
        given = cast(Sample, sample if is_built_in(method) else sample.unshared())
        rule = PriorRule(sample.priors) if trivial else method.fit(given)
        if isinstance(rule, Pipeline):
            return rule
        if not isinstance(rule, Rule):
            raise StatdiscError(f"{type(method).__name__}.fit must return a statdisc.Rule.")
        priors = sample.priors, sample.given_priors is not None
        return Pipeline(method.base, sample.columns, rule, *priors, sample.costs)

    def noting(self, record: Record, warnings: Sequence[str] = ()) -> Pipeline[R]:
        """The pipeline with what a step or a search around it has found."""
        return replace(self, records=(record, *self.records), warnings=(*warnings, *self.warnings))

    def without(self, *kinds: type[Record]) -> Pipeline[R]:
        """The pipeline without its records of some kinds, and so without any such link."""
        return replace(self, records=tuple(r for r in self.records if not isinstance(r, kinds)))

    def narrowed(self) -> tuple[Ints, Pipeline[Any]] | None:
        """Leading selections, and then the rule's own, come down to reading fewer columns."""
        transforms, rule, read = list(self.transforms), self.rule, None
        if own := rule.narrowed():
            transforms, rule = [*transforms, Kept(own[0])], own[1]  # type: ignore[assignment]
        while transforms and isinstance(first := transforms[0], Kept):
            read = first.places if read is None else read[first.places]
            del transforms[0]
        if read is None and not own:
            return None
        read = np.arange(len(self.inputs)) if read is None else read
        inputs = tuple(self.inputs[j] for j in read)
        return read, replace(self, inputs=inputs, transforms=tuple(transforms), rule=rule)

    # What it consists of.

    @property
    def encoder(self) -> Encoder:
        """The way from a frame to the `inputs`."""
        assert self.own_encoder is not None
        return self.own_encoder

    @property
    def columns(self) -> Sequence[Column]:
        """The columns that the rule reads."""
        return self.stages[-1]

    @cached_property
    def stages(self) -> list[Sequence[Column]]:
        """The columns before each transform, and after the last."""
        return [*accumulate(self.transforms, lambda c, t: columns_after(t, c), initial=self.inputs)]

    def found(self, kind: type[Found]) -> Found | None:
        """The innermost record of a kind."""
        return next((each for each in reversed(self.records) if isinstance(each, kind)), None)

    @property
    def cohorts(self) -> list[NewCohort]:
        """That of the latest update, and then that of an earlier calibration if it is another."""
        return [each for each in self.records if isinstance(each, NewCohort)]

    @property
    def takes_missing(self) -> bool:
        """Whether the rule or a step takes a row with NaN."""
        return self.method.takes_missing or any(each.fills_gaps for each in self.transforms)

    @property
    def answers_all(self) -> bool:
        """Whether an incomplete row gets an answer."""
        return self.takes_missing or isinstance(self.encoder, FillingEncoder)

    @property
    def searched(self) -> bool:
        """Whether a search chose any settings, terms, calibration or cut-off."""
        return not all(isinstance(each, Preparation) for each in self.records)

    @property
    def chose_terms(self) -> bool:
        """Whether the classes had a say in the rule's columns, which makes tests of those false."""
        return any(
            isinstance(each, Selection) or (isinstance(each, Preparation) and each.uses_classes)
            for each in self.records
        )

    @cached_property
    def calibration(self) -> Calibration | None:
        """What rescales the rule's posteriors."""
        return self.found(Calibration)

    @cached_property
    def decision(self) -> Decision:
        """How posteriors become a class."""
        cut = None if (cutoff := self.found(Cutoff)) is None else cutoff.cut
        if cut and self.present is not None:
            cut = cut._replace(positive=int(self.present[cut.positive]))
        return Decision(self.costs, cut)

    @property
    def given_priors(self) -> Floats | None:
        """The priors, or None if they are the classes' shares."""
        return self.priors if self.priors_given else None

    @property
    def states_priors(self) -> bool:
        """Whether the user gave the priors. `fisher` has equal ones without being asked."""
        return self.priors_given and not self.method.equal_by_default(self.priors)

    @property
    def ordered(self) -> bool:
        """Whether the classes have an order."""
        return self.encoder.response.ordered or self.method.is_ordinal

    @property
    def labels(self) -> pd.Index:
        """The classes, in the order of their codes. The caller may rename the index."""
        return self._labels.view()

    @cached_property
    def _labels(self) -> pd.Index:
        return label_index(self.encoder.classes)

    # A row's way through it.

    def encode(self, new: Data | Frame, *, strict: bool = True) -> Encoded:
        """New rows as the rule's matrix. `strict` is that of `Encoder.encode`."""
        rows = self.encoder.encode_row(new) if isinstance(new, dict) else None
        if rows is None:
            gaps = self.takes_missing
            rows = self.encoder.encode(read_frame(new), keep_missing=gaps, strict=strict)
        while self.transforms:
            try:
                return rows._replace(X=self.prepared(rows.X))
            except UndefinedRows as error:
                if strict:
                    raise
                defined = ~error.args[1]
                rows = Encoded(rows.X[defined], rows.index, rows.spread(defined, False))
        return rows

    def prepared(self, X: Floats, stage: int | None = None) -> Floats:
        """Rows of the design matrix as the rule's matrix, or in an earlier of the `stages`."""
        for k, transform in enumerate(self.transforms[:stage]):
            X = applied(transform, X, *self.stages[k : k + 2])
        return X

    def pulled_back(self, constants: Floats, slopes: Floats) -> tuple[int, Floats, Floats]:
        """Linear functions of the rule's columns, in the earliest possible of the `stages`.

        It gives that stage's number, the constants, and the slopes as columns by functions.
        """
        stage, own = len(self.transforms), slopes
        while stage and self.transforms[stage - 1].is_linear:
            stage -= 1
            slopes = self.transforms[stage].pulled_back(slopes, len(self.stages[stage]))
        origin = np.zeros((1, len(slopes)))
        for transform in self.transforms[stage:]:
            origin = transform.apply(origin)
        return stage, constants + origin[0] @ own, slopes

    def score_prepared(self, X: Floats) -> Scores:
        """The posteriors of rows of the rule's matrix."""
        check_by_class(len(X), classes := len(self.priors))
        if not len(X):
            return Scores(np.empty((0, classes)))
        known = classes if self.present is None else len(self.present)
        return self.finished(scores_of(self.rule, X, known))

    def finished(self, scores: Scores) -> Scores:
        """The rule's own scores after any calibration, with the decisions of any cut-off."""
        if self.calibration:
            scores = scores._replace(proba=self.calibration(scores.proba))
        if self.present is not None:
            scores = restore_classes(scores, self.present, len(self.priors))
        return self.decision.marked(scores)

    def score(self, X: Floats) -> Scores:
        return self.score_prepared(self.prepared(X))

    def proba(self, X: Floats) -> Floats:
        return self.score(X).proba

    def projected(self, X: Floats) -> Floats | None:
        return self.rule.projected(self.prepared(X))

    def parts(self, X: Floats) -> list[slice]:
        """The rows in blocks whose posteriors take little memory. There is at least one."""
        return blocks(max(len(X), 1), _CELLS // len(self.priors))

    def decide(self, rows: Encoded, unscorable: int = -1, least: float | None = None) -> Ints:
        """The code of the class decided on for every row; -1 if its posterior is below `least`."""
        codes = []
        for part in self.parts(rows.X):
            codes.append(decision := self.decision(scores := self.score_prepared(rows.X[part])))
            if least is not None:
                decision[~reaches(scores.proba[np.arange(len(decision)), decision], least)] = -1
        return rows.spread(np.concatenate(codes), unscorable)

    def predict(self, rows: Encoded, least: float | None = None) -> pd.Series:
        """The label of the class decided on, for every row."""
        labels = as_labels(self.decide(rows, least=least), self._labels)
        return pd.Series(labels, rows.index, name=self.encoder.response.name, copy=False)

    def predict_proba(self, rows: Encoded) -> pd.DataFrame:
        """The posteriors of every row, with a column for each class."""
        check_by_class(len(rows.index), len(self.priors))
        proba = rows.spread(unsqueezed(self.score_prepared(rows.X).proba), np.nan)
        return pd.DataFrame(proba, rows.index, self.labels, copy=False)


def refit(method: Method, sample: BaseSample) -> Pipeline[Any]:
    """The pipeline of a resampled `sample`, which may lack classes or columns."""
    reduced, present = drop_absent_classes(sample)
    pipeline = Pipeline.learn(method, reduced, trivial=len(present) == 1 or not sample.columns)
    if reduced is sample:
        return pipeline
    return replace(pipeline, priors=sample.priors, costs=sample.costs, present=present)


def refit_scores(method: Method, sample: Sample, X: Floats) -> Scores:
    """The scores of `X` under the `refit`."""
    return refit(method, sample).score(X)


def label_index(classes: Sequence[Hashable]) -> pd.Index:
    """The labels as a flat index, even if they are tuples."""
    return pd.Index(list(classes), tupleize_cols=False)


def as_labels(codes: Ints, labels: pd.Index) -> Any:
    """The label of each code, missing for -1. Integers and booleans stay what they are."""
    if codes.min(initial=0) >= 0:
        return labels.array.take(codes)
    nullable = pd.array(labels.to_numpy()) if labels.dtype.kind in "iub" else labels.array
    return nullable.take(codes, allow_fill=True)
