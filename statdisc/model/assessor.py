"""Answering ``how``: a fit's error on its own rows, on test data, or by resampling."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from statdisc.core.errors import OnlyMoments, RowsNeeded, StatdiscError, count, warn
from statdisc.core.jobs import Workers
from statdisc.core.sample import Sample
from statdisc.core.search import Search
from statdisc.core.types import Bools, Floats, Ints
from statdisc.formula.encoder import Encoded
from statdisc.formula.frame import Frame
from statdisc.formula.reading import lazy_engine, read_frame
from statdisc.formula.rows import read_labels, read_weights
from statdisc.model.call import Training
from statdisc.model.predictor import Predictor
from statdisc.resampling.estimates import (
    Estimate,
    direct_estimate,
    in_one_group,
    no_information,
    truth_of,
)
from statdisc.resampling.plan import Scheme, for_rows, scheme_key
from statdisc.resampling.resolve import How, as_scheme, is_apparent, is_test_data
from statdisc.resampling.runs import RefitsFailed, Resampler, TooManyRefits
from statdisc.resampling.scale import Scale
from statdisc.resampling.schemes import CV
from statdisc.resampling.tally import Truth, check_size

_USUAL: tuple[How, ...] = ("loo", "cv", "subsample", ".632+")
#: Unasked, `Fit.errors` refits this often at most for leave-one-out. A search counts as ten.
_MOST_REFITS = 1_000
SEARCH_REPEATED = "The search was repeated inside every split."
_NOT_SAVED = "An error estimate that was not made before saving"
_NOT_RECOGNISED = "Any saved estimate from a splitter or an array is in errors(). Making a new one"
_UNGROUPED = (
    "The fit has groups, but the test data has no column for them, so its rows count as "
    "independent. {} if they are not."
)
_PREPARED = (
    "The splits cannot repeat any step that came before this classifier. If one learned from the "
    "classes, this estimate is too low: cross-validate the whole pipeline instead."
)
_COPIES = (
    "Copies of a row, from weights or repeated rows, fall on both sides of the splits that you "
    "gave. That flatters this rule: how='cv' keeps copies together, and finds an error of {:.4f}."
)


@dataclass(frozen=True, eq=False)
class Assessor:
    """Estimates the error of a predictor."""

    predictor: Predictor[Any]
    weights: str | None  # the column of weights, which test data may have too
    groups: str | None  # likewise; empty if the groups came as a vector
    training: Training | None
    #: The finished estimates, by `scheme_key`; by name, the latest of those that have no key.
    resampled: dict[str, Estimate] = field(default_factory=dict)
    #: Without `training`: the apparent error and the no-information rate. There may be neither.
    saved: Sequence[Estimate] = ()
    #: Whether steps that no split repeats, as in a scikit-learn pipeline, may have seen the rows.
    prepared: bool = False
    of_moments: bool = False

    @property
    def sample(self) -> Sample | None:
        """The learning sample, or its sums, on the columns that the rule reads."""
        return self.training and self.training.sample

    @property
    def saw_rows(self) -> bool:
        """Whether the rule has been or can be judged on its rows, and so has an apparent error."""
        return self.sample is not None or bool(self.saved)

    def rows_needed(self, purpose: str) -> RowsNeeded:
        """The error for what cannot be done without the learning rows."""
        return OnlyMoments(purpose) if self.of_moments else RowsNeeded(purpose)

    def error(self, how: Any, workers: Workers, most_refits: float = np.inf) -> Estimate:
        """The estimate that `how` names."""
        if is_apparent(how):
            return self._on_own_rows(workers)
        if lazy_engine(how):
            return self._on_test_stream(how, workers)
        if is_test_data(how):
            return self.on_test_data(read_frame(how))
        key = scheme_key(scheme := as_scheme(how))
        if (estimate := self.resampled.get(key or "")) is None:
            if self.of_moments:
                raise OnlyMoments("Resampling")
            if self.sample is None:
                raise RowsNeeded(_NOT_SAVED if key else _NOT_RECOGNISED)
            estimate = self._resampled(scheme, workers, most_refits)
            self.resampled[key or estimate.name] = estimate
        for caution in estimate.cautions:
            warn(caution)
        return estimate

    def usual(self, workers: Workers) -> tuple[list[Estimate], list[str]]:
        """The usual estimates, or a loaded fit's saved ones; and why any is left out."""
        estimates, notes = [self.apparent], list[str]()
        if self.training is None:
            keys = [scheme_key(as_scheme(how)) for how in _USUAL] + list(self.resampled)
            saved = [self.resampled[key] for key in sorted(self.resampled, key=keys.index)]
            return estimates + saved, notes
        most = _MOST_REFITS / (10 if isinstance(self.training.method, Search) else 1)
        for how in _USUAL:
            try:
                estimates.append(self.error(how, workers, most))
            except TooManyRefits as reason:
                notes.append(f"Leave-one-out is left out, as {reason}. Ask with errors('loo').")
            except RefitsFailed as reason:
                notes.append(f"An estimate is left out. {reason}")
                warn(notes[-1])
        return estimates, notes

    @property
    def scale(self) -> Scale:
        """The fit's own priors and costs."""
        predictor = self.predictor
        return Scale(predictor.priors, predictor.priors_given, predictor.decision.costs)

    @cached_property
    def apparent(self) -> Estimate:
        """The error on the learning rows."""
        if not self.saw_rows:
            raise self.rows_needed("The apparent error")
        if self.training is None:
            return self.saved[0]
        _, _, design, sample = self.training
        check_size(len(sample.y), len(sample.classes))
        scores = self.predictor.score(sample.X)._replace(cut=self.predictor.decision.cut)
        estimate = direct_estimate(truth_of(sample), scores, self.scale, apparent=True)
        return replace(estimate, index=design.index)

    @property
    def no_information(self) -> Estimate:
        """The error if the decisions had nothing to do with the classes."""
        return self.saved[1] if self.saved else no_information(self.apparent)

    def usable(self, frame: Frame) -> Bools:
        """The rows of test data that have a class and a weight, and can be scored."""
        return self._read(frame)[-1]

    def on_test_data(self, frame: Frame, among: Bools | None = None) -> Estimate:
        """The error on test data, or on those of its rows that are `among`."""
        (X, index, scorable), y, w, usable = self._read(frame)
        rows = np.flatnonzero(usable if among is None else usable & among)
        if not len(rows):
            raise StatdiscError("The test data has no complete row.")
        check_size(len(rows), len(self.predictor.labels))
        scores = self.predictor.score(X := X[np.searchsorted(np.flatnonzero(scorable), rows)])
        groups, notes = self._test_groups(frame, rows)
        notes += self._learned_from(index[rows], X)
        if alone := groups is not None and not np.ptp(groups):
            groups = None
        truth = Truth(y[rows], w[rows], len(self.predictor.labels), self.predictor.decision, groups)
        lost = len(frame) - len(rows) - int((w == 0).sum())
        notes += [f"Left out as incomplete: {count(lost, 'test row')}."] if lost > 0 else []
        estimate = direct_estimate(
            truth, scores, self.scale._replace(on_test_data=True), apparent=False
        )
        estimate = replace(estimate, rows=rows, index=index, notes=notes)
        return in_one_group(estimate) if alone else estimate

    def _on_own_rows(self, workers: Workers) -> Estimate:
        return self.apparent

    def _on_test_stream(self, data: Any, workers: Workers) -> Estimate:
        from statdisc.model.streamed_trial import on_test_stream
        from statdisc.streams.stream import Stream

        stream, scale = Stream(data), self.scale._replace(on_test_data=True)
        weights, groups = (
            c if c and c in stream.header else None for c in (self.weights, self.groups)
        )
        estimate = on_test_stream(self.predictor, stream, scale, weights, groups, workers.progress)
        return replace(estimate, notes=[*([] if groups else self._ungrouped), *estimate.notes])

    @property
    def _ungrouped(self) -> list[str]:
        """What is to be said of test data that has no groups."""
        cure = "Give it that column" if self.groups else "Give groups= as a column's name"
        return [] if self.groups is None else [_UNGROUPED.format(cure)]

    def _learned_from(self, labels: pd.Index, X: Floats) -> list[str]:
        """What is to be said of test rows that are learning rows, by their labels and values."""
        if self.training is None:
            return []
        own = self.training.design.index
        if not own.is_unique or own.dtype != labels.dtype or own.nlevels + labels.nlevels > 2:
            return []
        shared = np.flatnonzero((places := own.get_indexer(labels)) >= 0)
        some = shared[:: 1 + len(shared) // 100]
        if len(some) < 2 or not np.allclose(
            X[some], self.training.sample.X[places[some]], atol=0, equal_nan=True
        ):
            return []
        return [f"The rule learned from {count(len(shared), 'test row')}, which flatters it."]

    def _test_groups(self, frame: Frame, rows: Ints) -> tuple[Ints | None, list[str]]:
        """The groups of some test rows, and what is to be said about them."""
        if not self.groups or self.groups not in frame:
            return None, self._ungrouped
        notes, codes = [], read_labels("groups", self.groups, frame, rows)
        if self.training is not None:
            design = self.training.design
            seen = frame[self.groups].iloc[rows].isin(design.frame[self.groups][design.used])
            if seen.any():
                number = count(len(np.unique(codes[seen.to_numpy()])), "test group")
                notes.append(f"The rule learned from {number} too, so new groups may fare worse.")
        return codes, notes

    def _resampled(self, scheme: Scheme, workers: Workers, most_refits: float) -> Estimate:
        assert self.training is not None
        scheme = for_rows(scheme, self.training.design)
        estimate = self._resampler.estimate(scheme, workers, most_refits)
        notes, cautions = list(estimate.notes), list(estimate.cautions)
        if isinstance(self.training.method, Search):
            notes.append(SEARCH_REPEATED)
        if self.prepared:
            notes.append(_PREPARED)
        if estimate.tally.truth.groups is None:
            whole = self._with_copies_together
            if whole and estimate.figure("rate") < whole.figure("rate") - 2 * whole.se:
                cautions.append(_COPIES.format(whole.figure("rate")))
        return replace(estimate, index=self.apparent.index, notes=notes, cautions=cautions)

    @cached_property
    def _with_copies_together(self) -> Estimate | None:
        """If many rows have copies, a cross-validation that keeps those in one fold."""
        if not self._resampler.sample.settled().copied:
            return None
        try:
            return self._resampler.estimate(CV(), Workers())
        except StatdiscError:
            return None

    def _read(self, frame: Frame) -> tuple[Encoded, Ints, Floats, Bools]:
        encoded, y = self.predictor.encode(frame), self.predictor.encoder.truth(frame)
        weighted = self.weights is not None and self.weights in frame
        given = read_weights(self.weights if weighted else None, frame)
        w = np.ones(len(frame)) if given is None else given
        return encoded, y, w, encoded.scorable & (y >= 0) & (w > 0)

    @cached_property
    def _resampler(self) -> Resampler:
        assert self.training is not None
        return Resampler(self.training.method, self.training.design.sample, self.apparent.tally)
