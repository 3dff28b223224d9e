"""Refitting methods on splits, by shortcuts where they offer any."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from typing import Any, TypeAlias

import numpy as np

from statdisc.core.decision import Scores
from statdisc.core.errors import StatdiscError, raise_if_interrupted
from statdisc.core.jobs import Workers, map_jobs, uses_workers, with_progress
from statdisc.core.method import (
    Method,
    Shortcut,
    drop_absent_classes,
    refit_scores,
    restore_classes,
)
from statdisc.core.sample import Sample, Split
from statdisc.core.search import quiet
from statdisc.core.threads import check_stop, map_products
from statdisc.core.types import Floats
from statdisc.resampling.plan import Plan

#: A split's held-out scores, or why there are none.
Outcome: TypeAlias = Scores | str
#: Threads get so many tasks at a time, each of as many splits as make up about so many cells.
_TASKS, _TASK_CELLS = 10, 500_000


def run_plan(
    methods: Sequence[Method], sample: Sample, plan: Plan, workers: Workers
) -> Iterable[tuple[Split, list[Outcome]]]:
    """Each split, in order, with its outcome under each method."""
    outcomes: Iterator[tuple[Split, list[Outcome]]]
    refitter = _Refitter([quiet(method) for method in methods], sample)
    threaded = all(sample.X.size >= method.threaded_from for method in methods)
    if threaded and not uses_workers(workers.n_jobs) and all(refitter.shortcuts):
        outcomes = _on_threads(refitter, plan)
    else:
        outcomes = map_jobs(refitter, plan.splits, workers.n_jobs)
    return with_progress(outcomes, plan.total, plan.name, workers.progress)


def _on_threads(refitter: "_Refitter", plan: Plan) -> Iterator[tuple[Split, list[Outcome]]]:
    size = max(min(_TASK_CELLS // refitter.sample.X.size, plan.total // _TASKS), 1)
    tasks = iter(lambda: list(islice(plan.splits, size)), [])
    while some := list(islice(tasks, _TASKS)):
        yield from chain.from_iterable(map_products(lambda task: [*map(refitter, task)], some))


def closed_form(method: Method, sample: Sample) -> Scores | None:
    """Leave-one-out without refits, where the method has it; NaN in rows that still need one."""
    if sample.relearn is not None or not sample.columns or not sample.counts.all():
        return None
    return method.leave_one_out(sample)


@dataclass(frozen=True, eq=False)
class _Refitter:
    methods: Sequence[Method]
    sample: Sample

    def __call__(self, split: Split) -> tuple[Split, list[Outcome]]:
        check_stop()
        if not len(split.test):
            return split, [Scores(np.empty((0, len(self.sample.classes))))] * len(self.methods)
        found: list[Any] = list(self._by_shortcut(split))
        needed = [m for m, scores in enumerate(found) if scores is None]
        if needed:
            literal = self._literally([self.methods[m] for m in needed], split)
            for m, outcome in zip(needed, literal, strict=True):
                found[m] = outcome
        return split, found

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.methods, self.sample)  # a worker makes its own shortcuts

    @cached_property
    def shortcuts(self) -> list[Shortcut | None]:
        sample = self.sample
        if sample.relearn or not sample.columns or not sample.counts.all() or self._has_path:
            return [None] * len(self.methods)
        return [method.shortcut(sample) for method in self.methods]

    @cached_property
    def _has_path(self) -> bool:
        kind, *others = {type(method) for method in self.methods}
        shares_work = next(c for c in kind.__mro__ if "path" in vars(c)) is not Method
        return shares_work and not others and len(self.methods) > 1

    def _by_shortcut(self, split: Split) -> Iterator[Scores | None]:
        complete = any(self.shortcuts) and self._has_every_class(split)
        for shortcut in self.shortcuts:
            try:
                yield shortcut(split) if shortcut and complete else None
            except StatdiscError:
                yield None  # the literal refit has the last word

    def _has_every_class(self, split: Split) -> bool:
        y, classes = self.sample.y, len(self.sample.classes)
        glance = split.train[:: 1 + len(split.train) // 500]
        return any(np.bincount(y[rows], minlength=classes).all() for rows in (glance, split.train))

    def _literally(self, methods: Sequence[Method], split: Split) -> Sequence[Outcome]:
        try:
            train, X = self.sample.split(split)
        except StatdiscError as error:
            return [str(error)] * len(methods)
        shared = _by_path(methods, train, X) if self._has_path else None
        return shared or [_attempt(method, train, X) for method in methods]


def _by_path(methods: Sequence[Method], train: Sample, X: Floats) -> list[Scores] | None:
    reduced, present = drop_absent_classes(train)
    try:
        path = type(methods[0]).path(methods, reduced, X) if len(present) > 1 else None
    except StatdiscError:
        return None  # one setting may be at fault, so each is tried alone
    return path and [restore_classes(scores, present, len(train.classes)) for scores in path]


def _attempt(method: Method, train: Sample, X: Floats) -> Outcome:
    try:
        scores = refit_scores(method, train, X)
    except Exception as error:  # a user's method may raise anything; failures are reported
        return reason_for(error)
    return scores if np.isfinite(scores.proba).all() else "Some probabilities were not finite."


def reason_for(error: Exception) -> str:
    """Why a refit failed. Ctrl-C and a lack of memory are no failures, and are raised."""
    raise_if_interrupted(error)
    if isinstance(error, MemoryError):
        raise error
    return str(error) if isinstance(error, StatdiscError) else f"{type(error).__name__}: {error}"
