"""The rows of a table of odds ratios, as contrasts of a logit's columns.

A variable that is *moved* has one row in place of its columns, for a chosen change. So has its
product with each other column. If it bends, the rows of those others hold at its median.
"""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Mapping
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

_PRODUCTS = (
    "An interaction's row is a ratio of odds ratios. The rows of its variables hold where the "
    "others are 0 or at their reference."
)


class Change(NamedTuple):
    """A step of a variable. It has a `start` unless every start gives the same odds ratio."""

    step: float = math.nan
    start: float = math.nan

    @property
    def ends(self) -> Floats:
        return np.nan_to_num(self.start) + np.array([0, self.step])


class Contrast(NamedTuple):
    """The `weights` of the rule's columns, and the `change` that they stand for."""

    weights: dict[int, float]
    change: Change = Change()


@dataclass(frozen=True, eq=False)
class Contrasts:
    """The rows of a pipeline's odds ratios, `per` the steps that the user gave."""

    pipeline: Pipeline[Any]
    curves: Curves
    per: Mapping[str, Any]
    profile: Any  # a function that gives the `Profile`, or says why there is none

    @property
    def are_the_columns(self) -> bool:
        """Whether each row is just one of the rule's columns."""
        return not self.per and not self.curves.bent

    @property
    def note(self) -> str:
        """What the rows of variables that interact hold for."""
        recipes = self.pipeline.encoder.plain.recipes
        said = [_PRODUCTS] * any(len(recipe.parts) > 1 for recipe in recipes)
        if self.are_the_columns:
            return " ".join(said)
        inputs = self.curves.inputs
        for name in (name for name in self._moved if name in self.curves.bent):
            if any(name in each and len(each) > 1 for each in inputs):
                said.append(f"{quote(name)} is at its median, {self._median(name):.6g}, instead.")
        joint = any(name in each and len(each) > 1 for name in self._at_typical for each in inputs)
        if joint or (self._at_typical and self.pipeline.transforms):
            said.append("A row that has a start holds for a case that is otherwise typical.")
        return " ".join(said)

    def rows(self) -> dict[str, Contrast]:
        """By name, in the order of the columns."""
        found: dict[str, Contrast] = {}
        waiting = dict(self._at_typical)
        for place, column in enumerate(self.pipeline.columns):
            if (j := self._in_design.get(column.name)) is None:
                found[column.name] = Contrast({place: 1.0})
                continue
            inputs = self.curves.inputs[j]
            if not any(self.curves.width(name) > 1 for name in inputs & self._at_typical.keys()):
                for name, weight, change in self._through(j):
                    found.setdefault(name, Contrast(defaultdict(float), change))
                    found[name].weights[place] += weight
            for name in [name for name in waiting if name in inputs]:
                found[name] = self._for_typical_case(name, waiting.pop(name))
        found |= {name: self._for_typical_case(name, change) for name, change in waiting.items()}
        for name in self.per.keys() - self._changes.keys():  # a term's column, such as log(x)
            step = _step(name, self.per[name])
            found[name] = Contrast(
                {j: step * x for j, x in found[name].weights.items()}, Change(step)
            )
        return found

    def _through(self, j: int) -> list[tuple[str, float, Change]]:
        """The rows that column j enters, with its weight in each."""
        options: list[list[tuple[str, float, Change | None]]] = []
        seen = set[str]()
        for part, text in self.curves.named_parts(j):
            name = next((n for n, own in self._moved.items() if part.variable in own), None)
            if name is None:
                options.append([(text, 1.0, None)])
            elif name not in seen:
                seen.add(name)
                change, bent = self._changes[name], name in self.curves.bent
                at = np.r_[change.ends, [self._median(name)] if bent else []]
                low, high, *held = self.curves.factor_of(j, name, self._moved[name], at)
                if np.isnan([low, high]).any():
                    raise StatdiscError(
                        f"A term of {quote(name)} is undefined from {at[0]:g} to {at[1]:g}."
                    )
                options.append([(name, high - low, change), *(("", x, None) for x in held)])
        rows = []
        for choice in itertools.product(*options):
            texts, weights, changes = zip(*choice, strict=True)
            own = [change for change in changes if change]
            if name := ":".join(filter(None, texts)):
                rows.append((name, math.prod(weights), own[0] if len(own) == 1 else Change()))
        return rows

    def _for_typical_case(self, name: str, change: Change) -> Contrast:
        each = (self.profile().typical_row(self.pipeline.encoder, {name: x}) for x in change.ends)
        low, high = self.pipeline.prepared(np.vstack(list(each)))
        return Contrast({j: x for j, x in enumerate(high - low) if x}, change)

    @cached_property
    def _in_design(self) -> dict[str, int]:
        return {column.name: j for j, column in enumerate(self.pipeline.inputs)}

    @cached_property
    def _changes(self) -> dict[str, Change]:
        """For each variable that the user named, and each that bends in the rule's own columns."""
        columns = [column.name for column in self.pipeline.columns]
        read = (self.curves.inputs[self._in_design[n]] for n in columns if n in self._in_design)
        shown = set[str]().union(*read)
        found = {name: self._quartiles(name) for name in self.curves.bent if name in shown}
        curves, allowed = self.curves, list(self.curves.readers)
        for name in columns:  # a column that stays has a row of its own, which may have a step
            inputs = curves.inputs[self._in_design[name]] if name in self._in_design else set()
            is_dummy = name in self._in_design and self.pipeline.inputs[self._in_design[name]].dummy
            stays = not any(n in self.per or (n in found and curves.width(n) > 1) for n in inputs)
            allowed += [name] * (stays and not is_dummy)
        for name, given in self.per.items():
            check_choice("Each key of per", name, dict.fromkeys(allowed))
            if name in curves.readers:
                found[name] = self._given(name, given)
        return found

    def _given(self, name: str, given: Any) -> Change:
        profile = self.curves.profile
        if not self.curves.numeric(name) or (profile and name not in profile.numbers):
            raise StatdiscError(
                f"per is for numbers, and {quote(name)} enters as a factor. relevel() in the "
                "formula chooses its reference."
            )
        if isinstance(given, tuple | list) and len(given) == 2:
            for end in given:
                check_number(f"Each end of per[{quote(name)}]", end, -1e150, 1e150)
            return Change(_step(name, given[1] - given[0]), float(given[0]))
        start = math.nan if self._is_line(name) else self._median(name)
        return Change(_step(name, given), start)

    def _is_line(self, name: str) -> bool:
        curves = self.curves
        plain = not any(curves.encoder.variables[v].tree for v in curves.numeric(name))
        straight = plain or (curves.profile is not None and name not in curves.bent)
        return straight and curves.stands_alone(name) and not self.pipeline.transforms

    @cached_property
    def _moved(self) -> dict[str, list[int]]:
        """The variables whose columns give way to their changes, with the readers that do so."""
        curves, found = self.curves, {}
        for name in () if self.pipeline.transforms else self._changes:
            if self._is_line(name):
                found[name] = curves.numeric(name)
            elif name in curves.bent and curves.stands_alone(name) and curves.width(name) > 1:
                found[name] = curves.readers[name]
        return found

    @cached_property
    def _at_typical(self) -> dict[str, Change]:
        """The other changes, which are made in a typical case."""
        return {name: each for name, each in self._changes.items() if name not in self._moved}

    def _median(self, name: str) -> float:
        profile: Profile = self.profile()
        return profile.of_number(name).median

    def _quartiles(self, name: str) -> Change:
        """From the one to the other; if they are equal, from there to the farther end."""
        low, start, _, end, high = self.profile().of_number(name)
        if start == end:
            start, end = (start, high) if high - end >= start - low else (low, end)
        return Change(end - start, start)


def _step(name: str, given: Any) -> float:
    check_number(f"per[{quote(name)}], unless it is a pair,", given, -1e150, 1e150)
    if not given:
        raise StatdiscError(f"per[{quote(name)}] is a step of 0.")
    return float(given)
