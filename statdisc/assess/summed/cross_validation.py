"""Cross-validation in passes: the sums of each fold give its refit, and one more pass judges."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from statdisc.assess.estimates import APPARENT, with_bias_note
from statdisc.assess.plan import GIVEN_FOLDS, TRUE_ERROR, WHOLE_GROUPS
from statdisc.assess.priors_costs import PriorsCosts
from statdisc.assess.runs import BY_PRIORS, failure_cautions, unlearned_caution
from statdisc.assess.summed.estimate import SummedEstimate, score_sums
from statdisc.assess.summed.folds import Folds
from statdisc.assess.summed.predictions import BatchPredictions, PredictionPasses
from statdisc.assess.summed.refits import refit_folds
from statdisc.base.types import Floats, Ints
from statdisc.formula.profile import Glimpse, Profile
from statdisc.learn.method import Method
from statdisc.learn.sample import take_rows
from statdisc.pipeline.pipeline import Pipeline
from statdisc.streams.batch import Batch
from statdisc.streams.design import StreamedDesign
from statdisc.streams.reading import CleanBatch, Reading

_HASHED = "The folds come from a seeded hash of the rows, so they are not stratified by class."
_LEARNED_ONCE = "Terms such as scale() learned from all rows, and not anew in each fold."


@dataclass(frozen=True, eq=False)
class OwnRows:
    """Predicts the learning rows by the full rule, which reads the columns at `positions`."""

    reading: Reading
    pipeline: Pipeline[Any]
    positions: Ints

    def __call__(self, batch: Batch) -> BatchPredictions | None:
        rows = self.reading(batch)
        return self.predict(rows) if rows.is_usable else None

    def predict(self, rows: CleanBatch) -> BatchPredictions:
        sample = rows.sample
        scores = self.pipeline.score(_columns(sample.X, self.positions))
        return BatchPredictions(
            sample.y, sample.w, sample.groups, scores.proba, self.pipeline.decision(scores)
        )

    def sums(self, rows: CleanBatch, predicted: BatchPredictions | None = None) -> Any:
        """The sums of the apparent error, and a `Glimpse` of the rows, which so takes no pass."""
        if not rows.is_usable:
            return None
        frame = rows.filtered.rows_of(rows.batch.frame)
        glimpse = Glimpse.of(self.pipeline.encoder, frame, rows.sample.w)
        return score_sums(predicted or self.predict(rows)), glimpse


@dataclass(frozen=True, eq=False)
class _HeldOut:
    """Predicts each row by the refit of its fold, which reads the columns at `positions`."""

    own: OwnRows
    folds: Folds
    refits: dict[int, Pipeline[Any]]
    positions: Ints

    def __call__(self, batch: Batch) -> BatchPredictions | None:
        rows = self.own.reading(batch)
        return held if rows.is_usable and len((held := self.both(rows)[1]).y) else None

    def both(self, rows: CleanBatch) -> tuple[BatchPredictions, BatchPredictions]:
        """The full rule's predictions, and the held-out ones."""
        rows, fold, groups = self.folds(rows)
        full = self.own.predict(rows)
        X = _columns(rows.sample.X, self.positions)
        proba, decision = np.empty(full.proba.shape, order="F"), np.full(len(fold), -1)
        for k, refit in self.refits.items():
            if len(tested := np.flatnonzero(fold == k)):
                scores = refit.score(take_rows(X, tested))
                proba[tested], decision[tested] = scores.proba, refit.decision(scores)
        held = BatchPredictions(full.y, full.w, groups, proba, decision, full)
        held = held._replace(fold=fold, folds=self.folds.number) if self.folds.alike else held
        return full, held

    def sums(self, batch: Batch) -> Any:
        if not (rows := self.own.reading(batch)).is_usable:
            return None
        full, held = self.both(rows)
        return self.own.sums(rows, full), score_sums(held)


def apparent(
    design: StreamedDesign,
    own: OwnRows,
    priors_costs: PriorsCosts,
    progress: bool | None,
    sums: Any = None,
) -> tuple[SummedEstimate, Profile]:
    """The learning rows' error and profile. It takes a pass, unless it is given the `sums`."""
    passes = PredictionPasses(
        design.stream, design.reading.columns, own, design.reading.width, progress
    )
    sums, glimpse = sums or design.total(own.sums, "apparent error", progress=progress)
    estimate = SummedEstimate.of(sums, passes, priors_costs, "Apparent", APPARENT)
    return estimate, glimpse.profile(own.pipeline.encoder)


def cross_validate(
    design: StreamedDesign,
    method: Method,
    folds: Folds,
    own: OwnRows,
    priors_costs: PriorsCosts,
    progress: bool | None,
) -> tuple[tuple[SummedEstimate, Profile], SummedEstimate]:
    """What `apparent` gives, and the cross-validated error."""
    refits, cases = refit_folds(design, method, folds, progress)
    name = folds.name(len(refits))
    by_priors = Pipeline.learn(method, design.sample, trivial=True)
    rules = {k: by_priors if isinstance(refit, str) else refit for k, refit in refits.items()}
    failures = Counter(why for why in refits.values() if isinstance(why, str))
    why = failures.most_common(1)[0][0] if failures else ""
    cautions = failure_cautions(name, failures, len(refits), fate=BY_PRIORS)
    sizes = cases.sum(axis=0)
    cautions += unlearned_caution(
        name, design.sample.classes, sizes * (cases >= sizes).any(axis=0), sizes
    )

    predict = _HeldOut(own, folds, rules, design.sample.positions)
    columns = [*design.reading.columns, *filter(None, [folds.column])]
    width = 2 * design.reading.width  # for two sets of predictions
    full, held = design.stream.total(
        predict.sums, columns, name, progress, width=width, numbered=folds.numbered
    )
    held = held._replace(fractions=0) if folds.case else held  # its weights count cases
    passes = PredictionPasses(design.stream, columns, predict, width, progress, folds.numbered)
    in_company = cases[np.count_nonzero(cases, axis=1) > 1].sum(axis=0)
    facts = {"refits": len(refits), "failed": failures.total(), "why": why, "cautions": cautions}
    facts["mixed"] = bool((2 * in_company > sizes).any())
    estimate = SummedEstimate.of(held, passes, priors_costs, name, TRUE_ERROR, **facts)
    note = GIVEN_FOLDS if folds.given and not design.reading.groups else WHOLE_GROUPS
    notes = [note.format(len(np.unique(held.cells.groups))) if folds.column else _HASHED]
    notes += [_LEARNED_ONCE] if design.has_learned_terms else []
    notes += with_bias_note(
        replace(estimate.by_cells, cautions=cautions), estimate.by_cells.tally
    ).notes
    return apparent(design, own, priors_costs, progress, full), replace(
        estimate, notes=[*notes, *estimate.notes]
    )


def _columns(X: Floats, positions: Ints) -> Floats:
    return X if len(positions) == X.shape[1] else X[:, positions]
