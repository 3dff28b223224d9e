"""Cross-validation in passes: the sums of each fold give its refit, and one more pass judges."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from statdisc.core.cells import Cells
from statdisc.core.decision import Decision, Scores
from statdisc.core.errors import StatdiscError, count
from statdisc.core.method import Method, Rule, refit, restore_classes, scores_of
from statdisc.core.sample import take_rows
from statdisc.core.search import quiet
from statdisc.core.sums import Summand, Summed, sharing_passes, total_of
from statdisc.core.types import Floats, Ints
from statdisc.resampling.estimates import APPARENT, with_doubts
from statdisc.resampling.plan import GIVEN_FOLDS, TRUE_ERROR, WHOLE_GROUPS
from statdisc.resampling.runs import RefitsFailed
from statdisc.resampling.scale import Scale
from statdisc.resampling.summed.estimate import SummedEstimate, score_sums
from statdisc.resampling.summed.folds import Folds
from statdisc.resampling.summed.trial import Judged, Trial
from statdisc.streams.design import StreamedDesign
from statdisc.streams.reading import Reading, Rows
from statdisc.streams.stream import Batch

#: A fold's rule and the classes that it knows, or why there is none.
Refit = tuple[Rule, Ints] | str
_HASHED = "The folds come from a seeded hash of the rows, so they are not stratified by class."
_LEARNED_ONCE = "Terms such as scale() learned from all rows, and not anew in each fold."
_WHOLE_ROWS = (
    "The weights stand for {}, but a row that is read in batches is held out whole. That may "
    "overstate the error. So few rows can be fitted in memory, where their cases can part."
)


class FoldSums(NamedTuple):
    """Cases and rows, folds by classes; the method's sums, with a class for each such pair; and
    the pairs of a group and a given fold."""

    cases: Floats
    rows: Ints
    sums: Any
    pairs: Cells | None


@dataclass(frozen=True, eq=False)
class OwnRows:
    """Judges the learning rows by the full rule, which reads the design's columns at `positions`."""

    reading: Reading
    score: Callable[[Floats], Scores]
    decision: Decision
    positions: Ints

    def __call__(self, batch: Batch) -> Judged | None:
        rows = self.reading(batch)
        return self.judge(rows) if rows.are_sound else None

    def judge(self, rows: Rows) -> Judged:
        sample = rows.sample
        scores = self.score(_columns(sample.X, self.positions))
        return Judged(sample.y, sample.w, sample.groups, scores.proba, self.decision(scores))


@dataclass(frozen=True, eq=False)
class _HeldOut:
    """Judges each row by the refit of its fold, which reads the columns at `positions`."""

    own: OwnRows
    folds: Folds
    refits: dict[int, tuple[Rule, Ints]]
    positions: Ints

    def __call__(self, batch: Batch) -> Judged | None:
        return None if (both := self.both(batch)) is None or not len(both[1].y) else both[1]

    def both(self, batch: Batch) -> tuple[Judged, Judged] | None:
        """The full rule's predictions, and the held-out ones."""
        if not (rows := self.own.reading(batch)).are_sound:
            return None
        full, (fold, groups) = self.own.judge(rows), self.folds(rows)
        X, g = _columns(rows.sample.X, self.positions), full.proba.shape[1]
        proba, decision = np.empty(full.proba.shape, order="F"), np.full(len(fold), -1)
        for k, (rule, present) in self.refits.items():
            if len(tested := np.flatnonzero(fold == k)):
                scores = restore_classes(
                    scores_of(rule, take_rows(X, tested), len(present)), present, g
                )
                proba[tested], decision[tested] = scores.proba, self.own.decision(scores)
        held = Judged(full.y, full.w, groups, proba, decision, full)
        return full, held if decision.min() >= 0 else held.take(np.flatnonzero(decision >= 0))

    def sums(self, batch: Batch) -> Any:
        return None if (both := self.both(batch)) is None else tuple(map(score_sums, both))


def apparent(
    design: StreamedDesign, own: OwnRows, scale: Scale, progress: bool | None, sums: Any = None
) -> SummedEstimate:
    """The error on the learning rows. It takes a pass, unless another has given the `sums`."""
    trial = Trial(design.stream, design.reading.columns, own, design.reading.width, progress)
    sums = sums or trial.total(score_sums, "apparent error")
    return SummedEstimate.of(sums, trial, scale, "Apparent", APPARENT)


def cross_validate(
    design: StreamedDesign,
    method: Method,
    hint: Any,
    folds: Folds,
    own: OwnRows,
    scale: Scale,
    progress: bool | None,
) -> tuple[SummedEstimate, SummedEstimate]:
    """The apparent error and the cross-validated one."""
    refits, cases = refit_folds(design, method, hint, folds, progress)
    name, rules = (
        folds.name(len(refits)),
        {k: r for k, r in refits.items() if not isinstance(r, str)},
    )
    failures = Counter(why for why in refits.values() if isinstance(why, str))
    failed, cautions = f"{name}: {failures.total():,} of {len(refits):,} refits failed", []
    why = failures.most_common(1)[0][0] if failures else ""
    if 2 * failures.total() > len(refits):
        raise RefitsFailed(f"{failed}. {why}")
    if failures:
        cautions.append(f"{failed} and are left out. {why}")
    # Holding rows out whole adds a bias of the order of columns over rows, which counts only where
    # it is not far below the standard error.
    few = design.sample.size < 4 * len(design.sample.columns) * np.sqrt(cases.sum())
    if design.weighted and design.counted and few and not folds.column:
        cautions.append(_WHOLE_ROWS.format(count(cases.sum(), "case")))

    judge = _HeldOut(own, folds, rules, design.sample.positions)
    columns = [*design.reading.columns, *filter(None, [folds.column])]
    width = design.reading.width
    full, held = design.stream.total(
        judge.sums, columns, name, progress, width=width, numbered=folds.numbered
    )
    trial = Trial(design.stream, columns, judge, width, progress, folds.numbered)
    in_company = cases[np.count_nonzero(cases, axis=1) > 1].sum(axis=0)
    facts = {"refits": len(refits), "failed": failures.total(), "why": why, "cautions": cautions}
    facts["mixed"] = bool((2 * in_company > cases.sum(axis=0)).any())
    estimate = SummedEstimate.of(held, trial, scale, name, TRUE_ERROR, **facts)
    note = GIVEN_FOLDS if folds.given and not design.reading.groups else WHOLE_GROUPS
    notes = [note.format(len(np.unique(held.cells.groups))) if folds.column else _HASHED]
    notes += [_LEARNED_ONCE] if design.learned else []
    notes += with_doubts(estimate.by_cells, estimate.by_cells.tally).notes
    return apparent(design, own, scale, progress, full), replace(estimate, notes=notes)


def refit_folds(
    design: StreamedDesign, method: Method, hint: Any, folds: Folds, progress: bool | None
) -> tuple[dict[int, Refit], Floats]:
    """The refit without each fold that has rows, and the cases by fold and class."""
    sample, g = design.sample, len(design.sample.classes)
    total = partial(
        design.total,
        also=[*filter(None, [folds.column])],
        progress=progress,
        numbered=folds.numbered,
    )
    found: FoldSums = total(partial(_fold_sums, folds, method.first_sums()), "sums by fold")
    if found.pairs is not None and len(found.pairs) > (sample.n_groups or 0):
        raise StatdiscError(
            "These folds would put rows of one group on both sides of a split. Give each group one fold."
        )
    filled, every = (
        np.flatnonzero(found.rows.sum(axis=1)).tolist(),
        np.arange(len(design.encoder.columns)),
    )
    if len(filled) < 2:
        raise StatdiscError("Resampling needs at least two folds.")
    parts = {k: found.sums.cut(k * g + np.arange(g), every) for k in filled}

    def without(k: int) -> Callable[[Any], Refit]:
        rest = [other for other in filled if other != k]
        sizes = {"all_counts": found.cases[rest].sum(axis=0), "size": int(found.rows[rest].sum())}
        train = replace(sample, origin=sample.y, hint=hint, group_count=None, **sizes)
        return partial(_refit, quiet(method), replace(train, sums=total_of(map(parts.get, rest))))

    def shared_pass(wanted: dict[int, Summand]) -> dict[int, Any]:
        return total(partial(_without_folds, folds, filled, wanted), "refits")

    refits = sharing_passes([without(k) for k in filled], shared_pass)
    return dict(zip(filled, refits, strict=True)), found.cases


def _refit(method: Method, train: Summed, ask: Callable[[Summand], Any]) -> Refit:
    try:
        return refit(method, replace(train, make_pass=ask))
    except StatdiscError as error:
        return str(error)


def _fold_sums(folds: Folds, summand: Summand, rows: Rows) -> FoldSums:
    sample, (fold, _) = rows.sample, folds(rows)
    g = len(sample.classes)
    cells = replace(
        sample, y=fold * g + sample.y, classes=tuple(range(folds.number * g)), groups=None
    )
    sizes = np.bincount(cells.y, minlength=len(cells.classes)).reshape(-1, g)
    pairs = Cells.of(sample.groups, fold) if folds.given and sample.groups is not None else None
    return FoldSums(cells.counts.reshape(-1, g), sizes, summand(cells), pairs)


def _without_folds(folds: Folds, filled: list[int], wanted: dict[int, Summand], rows: Rows) -> Any:
    sample, (fold, _) = rows.sample, folds(rows)
    return {
        task: summand(replace(sample, weights=sample.w * (fold != filled[task]), groups=None))
        for task, summand in wanted.items()
    }


def _columns(X: Floats, positions: Ints) -> Floats:
    return X if len(positions) == X.shape[1] else X[:, positions]
