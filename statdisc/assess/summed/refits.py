"""The refit without each fold, from the sums of the others."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from statdisc.assess.summed.folds import Folds
from statdisc.base.errors import StatdiscError
from statdisc.base.types import Floats
from statdisc.learn.method import Method
from statdisc.learn.sums import FoldSums, Summand, Summed, sharing_passes
from statdisc.moments.cells import Cells
from statdisc.pipeline.pipeline import Pipeline, refit
from statdisc.pipeline.wrappers import quiet
from statdisc.streams.design import StreamedDesign
from statdisc.streams.reading import CleanBatch

#: A fold's pipeline, or why there is none.
Attempt = Pipeline[Any] | str


def refit_folds(
    design: StreamedDesign, method: Method, folds: Folds, progress: bool | None
) -> tuple[dict[int, Attempt], Floats]:
    """The refit without each fold that has rows, and the cases by fold and class."""
    sample = design.sample
    total = partial(
        design.total,
        also=[*filter(None, [folds.column])],
        progress=progress,
        numbered=folds.numbered,
    )
    found, pairs = total(partial(_fold_sums, folds, method.first_sums()), "sums by fold")
    if pairs is not None and len(pairs) > (sample.n_groups or 0):
        raise StatdiscError(
            "These folds would put rows of one group on both sides of a split. Give each group "
            "one fold."
        )
    trains = found.without_each(sample, len(design.encoder.columns))
    if not (filled := list(trains)):
        raise StatdiscError("Resampling needs at least two folds.")

    def shared_pass(wanted: dict[int, Summand]) -> dict[int, Any]:
        return total(partial(_without_folds, folds, filled, wanted), "refits")

    refits = sharing_passes(
        [partial(_refit, quiet(method), trains[k]) for k in filled], shared_pass
    )
    return dict(zip(filled, refits, strict=True)), found.cases


def _refit(method: Method, train: Summed, ask: Callable[[Summand], Any]) -> Attempt:
    try:
        return refit(method, replace(train, make_pass=ask))
    except StatdiscError as error:
        return str(error)


def _fold_sums(folds: Folds, summand: Summand, rows: CleanBatch) -> tuple[FoldSums, Cells | None]:
    """The sums by fold and, if folds and groups were both given, the pairs of those that occur."""
    rows, fold, _ = folds(rows)
    groups = rows.sample.groups
    pairs = Cells.of(groups, fold) if folds.given and groups is not None else None
    return FoldSums.of(summand, rows.sample, fold, folds.number), pairs


def _without_folds(
    folds: Folds, filled: list[int], wanted: dict[int, Summand], rows: CleanBatch
) -> Any:
    rows, fold, _ = folds(rows)
    sample = rows.sample
    return {
        task: summand(replace(sample, weights=sample.w * (fold != filled[task]), groups=None))
        for task, summand in wanted.items()
    }
