"""A method after a step of ``prepare=``."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from statdisc.base.errors import AllRowsNeeded, StatdiscError, quote
from statdisc.base.types import Floats
from statdisc.learn.decision import Scores
from statdisc.learn.method import Method, Rule
from statdisc.learn.sample import Column, Sample
from statdisc.learn.step import (
    Step,
    Transform,
    applied,
    check_row_by_row,
    columns_after,
    transformed,
)
from statdisc.learn.sums import Summand, Summed
from statdisc.moments.class_sums import class_sums
from statdisc.pipeline.pipeline import Pipeline, refit_scores
from statdisc.pipeline.records import Preparation
from statdisc.pipeline.wrappers import Link, StepFirst, Wrapper, wrappers


@dataclass(frozen=True)
class Prepared(StepFirst):
    """A method after a `step`, whose keywords begin with its `name`."""

    step: Step
    name: str
    #: Whether held-out cases chose the step's settings.
    chose: bool = field(default=False, kw_only=True)

    is_search: ClassVar[bool] = False

    @property
    def takes_missing(self) -> bool:  # type: ignore[override]
        return self.step.fills_gaps or self.method.takes_missing

    def fit(self, sample: Sample) -> Pipeline[Any]:
        return StepFirst.fit(self._chosen(sample), sample)

    def _chosen(self, sample: Sample) -> Self:
        """With any settings that the step chooses, which the method's inner folds then keep."""
        if not self.step.chooses:
            return self
        return replace(self, step=self.step.chosen(sample, self.method), chose=True)

    def link(self, sample: Sample) -> Link:
        step = self.step
        transform = step.fit(sample if step.reads_sources else sample.unshared())
        if not isinstance(transform, Transform):
            raise StatdiscError(f"{type(step).__name__}.fit must return a statdisc.Transform.")
        if not sample.resampled and not transform.trusted:
            check_row_by_row(transform, sample)
        description = step.description + (", by an inner CV" if self.chose else "")
        record = Preparation(description, step.uses_classes or self.chose)
        return Link(transform, record, () if sample.resampled else step.cautions(sample))

    def after(self, sample: Sample, transform: Transform) -> Sample:
        if isinstance(sample, Summed):
            return through(sample, [transform], self.method)
        after = super().after(sample, transform)
        filled = self.step.fills_gaps and not self.method.takes_missing
        if filled and (gaps := np.isnan(after.X).any(axis=0)).any():
            raise StatdiscError(
                f"{self.step.description} leaves gaps in {quote(after.names[gaps.argmax()])}. "
                "Fill every column, or pass missing='drop' or missing='impute'."
            )
        return after

    @classmethod
    def path(cls, methods: Sequence[Self], sample: Sample, X: Floats) -> list[Scores] | None:
        """Candidates with the same step share it, and those with one kind of step its work."""
        if len({type(method.step) for method in methods}) > 1:
            return None
        chosen = [method._chosen(sample) for method in methods]  # noqa: SLF001
        scores: dict[int, Scores] = {}
        alike = _alike(chosen, lambda method: [method.step])
        steps = [chosen[members[0]].step for members in alike]
        given = sample if steps[0].reads_sources else sample.unshared()
        for members, transform in zip(alike, type(steps[0]).fit_each(steps, given), strict=True):
            train = chosen[members[0]].after(sample, transform)
            tested = applied(transform, X, sample.columns, train.columns)
            inner = [chosen[m].method for m in members]
            found = type(inner[0]).path(inner, train, tested) if len(inner) > 1 else None
            found = found or [refit_scores(method, train, tested) for method in inner]
            scores.update(zip(members, found, strict=True))
        return [scores[m] for m in range(len(methods))]

    def starting_from(self, rule: Rule, columns: Sequence[Column]) -> Method:
        return self

    def first_sums(self) -> Summand:
        if not self.step.reads_sources:
            raise AllRowsNeeded(f"The step {self.step.description}", "Those of sd.prep do not.")
        self.method.first_sums()  # which refuses a method that needs its rows
        return class_sums

    def flexibility(self) -> tuple[float, ...]:
        return *self.step.flexibility(), *self.method.flexibility()

    def own_settings(self) -> dict[str, Any]:
        return {f"{self.name}__{name}": value for name, value in self.step.settings().items()}

    def with_own_settings(self, changes: dict[str, Any]) -> Self:
        own = {name.removeprefix(f"{self.name}__"): value for name, value in changes.items()}
        return replace(self, step=self.step.with_settings(**own)) if own else self


def steps_of(method: Method) -> list[Step]:
    """The method's steps of ``prepare=``, in order."""
    return [each.step for each in wrappers(method) if isinstance(each, Prepared)]


def through(sample: Summed, transforms: Sequence[Transform], method: Method) -> Any:
    """A source in the columns after the transforms, with the sums that the `method` needs."""
    columns = sample.columns
    for transform in transforms:
        columns = columns_after(transform, columns)
    return sample.changed(partial(_each, transforms), columns, method.first_sums())


def _each(transforms: Sequence[Transform], batch: Sample) -> Sample:
    for transform in transforms:
        batch = transformed(batch, transform)
    return batch


def run_once(
    methods: Sequence[Method], sample: Sample
) -> list[tuple[list[int], list[Method], Sample]]:
    """Apply the leading steps that learn nothing to all rows, so that no split has to.

    Each entry has the places of some methods that begin alike, what is left of them, and their
    sample. Where the columns themselves are learned in each split, the steps must follow there.
    """
    parted = [([], method) if sample.relearn else _fixed_steps(method) for method in methods]
    found = []
    for members in _alike(parted, lambda each: each[0]):
        try:
            after = sample
            for step in parted[members[0]][0]:
                after = transformed(after, step.fit(replace(after.unshared(), resampled=True)))
            found.append((members, [parted[m][1] for m in members], after))
        except StatdiscError:  # each split then says why it failed
            found.append((members, [methods[m] for m in members], sample))
    return found


def _fixed_steps(method: Method) -> tuple[list[Step], Method]:
    """The leading steps that learn nothing and are not being tuned, and the method without them."""
    if isinstance(method, Prepared) and not method.step.learns and not method.step.fills_gaps:
        steps, rest = _fixed_steps(method.method)
        return [method.step, *steps], rest
    if isinstance(method, Wrapper) and not isinstance(method, StepFirst):
        steps, rest = _fixed_steps(method.method)
        if steps and rest.settings().keys() >= set(getattr(method, "grid", ())):
            return steps, replace(method, method=rest)
    return [], method


def _alike(items: Sequence[Any], steps: Callable[[Any], list[Step]]) -> list[list[int]]:
    """The places of the items, in sets whose steps have the very same values as settings."""
    sets: dict[Any, list[int]] = {}
    for place, item in enumerate(items):
        key = tuple((type(step), *map(id, vars(step).values())) for step in steps(item))
        sets.setdefault(key, []).append(place)
    return list(sets.values())
