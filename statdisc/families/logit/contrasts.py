"""The rows of a table of odds ratios, as contrasts of a logit's columns.

A variable that is *moved* has one row in place of its columns, for a chosen change. So has its
product with each other column. If it bends, the rows of those others hold at its median. Where a
variable cannot be told apart from others in that way, its change is made in a typical case.
"""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from statdisc.base.checks import check_choice, check_number
from statdisc.base.errors import StatdiscError, quote
from statdisc.base.types import Floats
from statdisc.families.logit.curves import Curves
from statdisc.formula.profile import Profile
from statdisc.pipeline.pipeline import Pipeline


class Change(NamedTuple):
    """A step of a variable. It has a `start` unless every start gives the same odds ratio."""

    step: float = math.nan
    start: float = math.nan

    @property
    def ends(self) -> Floats:
        return np.nan_to_num(self.start) + np.array([0, self.step])

    def of(self, name: str) -> str:
        """A name with the change, as ``age[per 10]`` or ``age[42 - 27]``."""
        if math.isnan(self.start):
            return f"{name}[per {short_number(self.step)}]"
        low, high = (short_number(end, self.step) for end in self.ends)
        return f"{name}[{high} - {low}]"


def short_number(value: float, step: float = math.inf) -> str:
    """A number to four digits, or to as many more as its whole part or a small `step` takes."""
    size = math.floor(math.log10(abs(value) or 1))
    fine = 2 + size - math.floor(math.log10(min(abs(step), 10.0**size)))
    return f"{value:,.{min(max(4, size + 1, fine), 15)}g}"


class Contrast(NamedTuple):
    """The `weights` of the rule's columns, the row's name as it is `shown`, and any one change."""

    weights: dict[int, float]
    shown: str
    change: Change = Change()


@dataclass(frozen=True, eq=False)
class Contrasts:
    """The rows of a pipeline's odds ratios, `per` the steps that the user gave."""

    pipeline: Pipeline[Any]
    curves: Curves
    per: Mapping[str, Any]
    find_profile: Callable[[], Profile]  # which says why, if there is none

    @cached_property
    def rows(self) -> dict[str, Contrast]:
        """By name, in the order of the columns."""
        found: dict[str, Contrast] = {}
        waiting = dict(self.in_typical_case)
        for place, column in enumerate(self.pipeline.columns):
            if (j := self._in_design.get(column.name)) is None:
                found[column.name] = Contrast({place: 1.0}, column.name)
                continue
            for name, shown, weight, change in [] if self._gives_way(j) else self._through(j):
                found.setdefault(name, Contrast(defaultdict(float), shown, change))
                found[name].weights[place] += weight
            found |= {
                name: waiting.pop(name) for name in [*waiting] if name in self.curves.inputs[j]
            }
        found |= waiting
        steps = [*self.curves.readers, *(name for name in found if name not in self._dummies)]
        for name in (name for name in self.per if name not in self._changes):  # such as log(x)
            check_choice("Each key of per", name, dict.fromkeys(steps))
            change = Change(_step(name, self.per[name]))
            weights = {j: change.step * x for j, x in found[name].weights.items()}
            found[name] = Contrast(weights, change.of(found[name].shown), change)
        return found

    @cached_property
    def medians(self) -> dict[str, float]:
        """Of the moved variables that bend."""
        return {name: self._median(name) for name in self._moved if name in self.curves.bent}

    @cached_property
    def in_typical_case(self) -> dict[str, Contrast]:
        """The rows of the other changes. One that nobody asked for is left out if it fails."""
        found = {}
        for name, change in self._changes.items():
            with suppress(*[StatdiscError] * (name not in self.per)):
                if name not in self._moved:
                    found[name] = Contrast(
                        self._typical_move(name, change), change.of(name), change
                    )
        return found

    def _gives_way(self, j: int) -> bool:
        """Whether column j is a piece of a curve, for which rows in a typical case stand."""
        (part, *others), inputs = self.pipeline.encoder.recipes[j].parts, self.curves.inputs[j]
        if others or not inputs <= self.in_typical_case.keys():
            return False
        is_basis = bool(self.pipeline.encoder.variables[part.variable].suffixes)
        return is_basis or (len(inputs) == 1 and self.curves.width(*inputs) > 1)

    def _through(self, j: int) -> list[tuple[str, str, float, Change]]:
        """For each row that column j enters: its two names, the column's weight, and the change."""
        options: list[list[tuple[str, str, float, Change | None]]] = []
        seen = set[str]()
        for part, text in self.curves.named_parts(j):
            name = next((n for n, own in self._moved.items() if part.variable in own), None)
            if name is None:
                options.append([(text, text, 1.0, None)])
            elif name not in seen:
                seen.add(name)
                change = self._changes[name]
                at = np.r_[change.ends, [self.medians[name]] if name in self.medians else []]
                low, high, *held = self.curves.factor_of(j, name, self._moved[name], at)
                if np.isnan([low, high]).any():
                    raise StatdiscError(
                        f"A term of {quote(name)} is undefined from {at[0]:g} to {at[1]:g}."
                    )
                moved = name, change.of(name), high - low, change
                options.append([moved, *(("", "", x, None) for x in held)])
        rows = []
        for choice in itertools.product(*options):
            *texts, weights, changes = zip(*choice, strict=True)
            name, shown = (":".join(filter(None, each)) for each in texts)
            own = [change for change in changes if change]
            rows.append((name, shown, math.prod(weights), own[0] if len(own) == 1 else Change()))
        return [row for row in rows if row[0]]

    def _typical_move(self, name: str, change: Change) -> dict[int, float]:
        pipeline, encoder = self.pipeline, self.pipeline.encoder
        own = [j for j, inputs in enumerate(self.curves.inputs) if name in inputs]
        if not pipeline.transforms:  # the other variables need no typical value
            encoder = encoder.unfilled.keep([encoder.columns[j] for j in own])
        ends = [self.find_profile().typical_row(encoder, {name: x}) for x in change.ends]
        (move,) = np.diff(pipeline.prepared(np.vstack(ends)), axis=0)
        return {
            j: x
            for j, x in (enumerate(move) if pipeline.transforms else zip(own, move, strict=True))
            if x
        }

    @cached_property
    def _in_design(self) -> dict[str, int]:
        return {column.name: j for j, column in enumerate(self.pipeline.inputs)}

    @cached_property
    def _dummies(self) -> set[str]:
        return {column.name for column in self.pipeline.columns if column.dummy}

    @cached_property
    def _changes(self) -> dict[str, Change]:
        """For each variable that the user named, and each that bends in the rule's own columns."""
        curves, design = self.curves, self._in_design
        read = (curves.inputs[design[c.name]] for c in self.pipeline.columns if c.name in design)
        shown = set[str]().union(*read)
        found = {name: self._quartiles(name) for name in curves.bent if name in shown}
        return found | {n: self._given(n, x) for n, x in self.per.items() if n in curves.readers}

    def _given(self, name: str, given: Any) -> Change:
        profile = self.curves.profile
        if not self.curves.encoder.numeric_readers(name) or (
            profile and name not in profile.numbers
        ):
            raise StatdiscError(
                f"per is for numbers, and {quote(name)} enters as a factor. relevel() in the "
                "formula chooses its reference."
            )
        if isinstance(given, tuple | list) and len(given) == 2:
            for end in given:
                check_number(f"Each end of per[{quote(name)}]", end, -1e150, 1e150)
            return Change(_step(name, given[1] - given[0]), float(given[0]))
        return Change(_step(name, given), math.nan if self._is_line(name) else self._median(name))

    def _is_line(self, name: str) -> bool:
        curves = self.curves
        plain = not any(
            curves.encoder.variables[v].tree for v in curves.encoder.numeric_readers(name)
        )
        straight = plain or (curves.profile is not None and name not in curves.bent)
        return straight and curves.stands_alone(name) and not self.pipeline.transforms

    @cached_property
    def _moved(self) -> dict[str, list[int]]:
        """The variables whose columns give way to their changes, with the readers that do so."""
        curves, found = self.curves, {}
        for name in () if self.pipeline.transforms else self._changes:
            if self._is_line(name):
                found[name] = curves.encoder.numeric_readers(name)
            elif name in curves.bent and curves.stands_alone(name) and curves.width(name) > 1:
                found[name] = curves.readers[name]
        return found

    def _median(self, name: str) -> float:
        return self.find_profile().of_number(name).median

    def _quartiles(self, name: str) -> Change:
        """From the one to the other; if they are equal, from there to the farther end."""
        low, start, _, end, high = self.find_profile().of_number(name)
        if start == end:
            start, end = (start, high) if high - end >= start - low else (low, end)
        return Change(end - start, start)


def _step(name: str, given: Any) -> float:
    check_number(f"per[{quote(name)}], unless it is a pair,", given, -1e150, 1e150)
    if not given:
        raise StatdiscError(f"per[{quote(name)}] is a step of 0.")
    return float(given)
