"""The refit without each fold, from the sums of the others."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from statdisc.assess.summed.folds import Folds
from statdisc.base.errors import StatdiscError
from statdisc.base.types import Floats, Ints
from statdisc.learn.method import Method
from statdisc.learn.sums import Summand, Summed, sharing_passes, total_of
from statdisc.moments.cells import Cells
from statdisc.pipeline.pipeline import Pipeline, refit
from statdisc.pipeline.wrappers import quiet
from statdisc.streams.design import StreamedDesign
from statdisc.streams.reading import CleanBatch

#: A fold's pipeline, or why there is none.
Attempt = Pipeline[Any] | str


class FoldSums(NamedTuple):
    """What the pass by fold adds up."""

    cases: Floats  # folds by classes
    rows: Ints  # likewise
    sums: Any  # the method's, with a class for each pair of a fold and a class
    pairs: Cells | None  # of a group and a given fold


def refit_folds(
    design: StreamedDesign, method: Method, hint: Any, folds: Folds, progress: bool | None
) -> tuple[dict[int, Attempt], Floats]:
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
            "These folds would put rows of one group on both sides of a split. Give each group "
            "one fold."
        )
    filled, every = (
        np.flatnonzero(found.rows.sum(axis=1)).tolist(),
        np.arange(len(design.encoder.columns)),
    )
    if len(filled) < 2:
        raise StatdiscError("Resampling needs at least two folds.")
    parts = {k: found.sums.cut(k * g + np.arange(g), every) for k in filled}

    def without(k: int) -> Callable[[Any], Attempt]:
        rest = [other for other in filled if other != k]
        sizes = {"all_counts": found.cases[rest].sum(axis=0), "size": int(found.rows[rest].sum())}
        train = replace(sample, resampled=True, hint=hint, group_count=None, **sizes)
        return partial(_refit, quiet(method), replace(train, sums=total_of(map(parts.get, rest))))

    def shared_pass(wanted: dict[int, Summand]) -> dict[int, Any]:
        return total(partial(_without_folds, folds, filled, wanted), "refits")

    refits = sharing_passes([without(k) for k in filled], shared_pass)
    return dict(zip(filled, refits, strict=True)), found.cases


def _refit(method: Method, train: Summed, ask: Callable[[Summand], Any]) -> Attempt:
    try:
        return refit(method, replace(train, make_pass=ask))
    except StatdiscError as error:
        return str(error)


def _fold_sums(folds: Folds, summand: Summand, rows: CleanBatch) -> FoldSums:
    rows, fold, _ = folds(rows)
    sample, g = rows.sample, len(rows.sample.classes)
    cells = replace(
        sample, y=fold * g + sample.y, classes=tuple(range(folds.number * g)), groups=None
    )
    sizes = np.bincount(cells.y, minlength=len(cells.classes)).reshape(-1, g)
    pairs = Cells.of(sample.groups, fold) if folds.given and sample.groups is not None else None
    return FoldSums(cells.counts.reshape(-1, g), sizes, summand(cells), pairs)


def _without_folds(
    folds: Folds, filled: list[int], wanted: dict[int, Summand], rows: CleanBatch
) -> Any:
    rows, fold, _ = folds(rows)
    sample = rows.sample
    return {
        task: summand(replace(sample, weights=sample.w * (fold != filled[task]), groups=None))
        for task, summand in wanted.items()
    }
