"""How each variable of the data enters a logit's columns: as a line, a curve, or a product."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from statdisc.base.types import Floats, Ints
from statdisc.families.logit.inference import Restriction
from statdisc.formula.coding import Part, Recipe, fill_matrix
from statdisc.formula.encoder import Encoder
from statdisc.formula.profile import Profile
from statdisc.frames.frame import Frame

#: A column is a straight line in a variable if it leaves under this share of its spread.
_EXACT = 1e-7
_POINTS = 401


@dataclass(frozen=True, eq=False)
class Curves:
    """The columns of an `encoder` by variable. Without a `profile`, none is known to bend."""

    encoder: Encoder
    profile: Profile | None
    intercept: bool

    @property
    def readers(self) -> dict[str, list[int]]:
        return self.encoder.readers

    @cached_property
    def inputs(self) -> list[set[str]]:
        """The data's columns that each column of the design is made from."""
        return [{*self.encoder.made_from(j)} for j in range(len(self.encoder.recipes))]

    def width(self, name: str) -> int:
        """The number of numeric columns that are made from it, before any products."""
        return sum(
            len(self.encoder.variables[v].suffixes or " ")
            for v in self.encoder.numeric_readers(name)
        )

    def stands_alone(self, name: str) -> bool:
        """Whether no variable of the formula is made from it and from another column."""
        return all(
            len(self.encoder.variables[v].expression.inputs) == 1 for v in self.readers[name]
        )

    @cached_property
    def bent(self) -> list[str]:
        """The numbers in which some column is no straight line, as in a spline or a logarithm."""
        computed = [each for each in self.encoder.plain.variables.values() if each.tree]
        names = dict.fromkeys(name for each in computed for name in each.expression.inputs)
        numbers = set(self.profile.numbers if self.profile and names else ())
        return [name for name in names if name in numbers and self._bends(name)]

    def _bends(self, name: str) -> bool:
        variables, x = self.encoder.variables, self._points(name)
        own = [
            v
            for v in self.encoder.numeric_readers(name)
            if len(variables[v].expression.inputs) == 1
        ]
        if any(variables[v].suffixes for v in self.encoder.numeric_readers(name) if v not in own):
            return True
        values = [self._read(name, x, v).reshape(len(x), -1) for v in own]
        return any(combination(x[:, None], column) is None for each in values for column in each.T)

    def _points(self, name: str) -> Floats:
        assert self.profile
        low, *quartiles, high = self.profile.of_number(name)
        ends = [low, *quartiles, high]  # a skewed variable's knots lie close together
        points = np.interp(np.linspace(0, 4, _POINTS), range(5), ends)
        return np.array(self.profile.levels.get(name) or points, dtype=float)

    def _read(self, name: str, x: Floats, v: int) -> np.ndarray:
        with np.errstate(all="ignore"):
            return self.encoder.variables[v].read(Frame(pd.DataFrame({name: x})), strict=False)

    def factor_of(self, j: int, name: str, readers: Sequence[int], x: Floats) -> Floats:
        """The product of those parts of column j that the `readers` give, where a variable is x."""
        parts = tuple(part for part in self.encoder.recipes[j].parts if part.variable in readers)
        values = {part.variable: self._read(name, x, part.variable) for part in parts}
        return fill_matrix([Recipe(parts)], values, len(x))[:, 0]

    def named_parts(self, j: int) -> list[tuple[Part, str]]:
        """Each part of a column with its share of the column's name."""
        parts, name = self.encoder.recipes[j].parts, self.encoder.columns[j].name
        own = [self.encoder.variables[part.variable].name for part in parts]
        starts = [0]
        for this, following in pairwise(own):
            starts.append(name.index(f":{following}", starts[-1] + len(this)) + 1)
        ends = [start - 1 for start in starts[1:]] + [len(name)]
        return [(part, name[a:b]) for part, a, b in zip(parts, starts, ends, strict=True)]

    def restrictions(self, places: Mapping[int, int], *, bends: bool) -> Iterator[tuple[Any, Any]]:
        """By variable, the tests of all its terms, of its interactions, and of whether it `bends`.

        `places` has the place among the rule's columns of each column of the design that it uses.
        """
        by_name, every = defaultdict[str, list[int]](list), np.arange(len(places))

        def without(columns: Sequence[int], combined: Floats | None = None) -> Restriction:
            tested: Ints = np.array([places[j] for j in columns], dtype=np.intp)
            return Restriction(np.delete(every, tested), tested, combined)

        for j in places:
            for name in self.inputs[j]:
                by_name[name].append(j)
        for name in filter(by_name.__contains__, self.readers):
            own = by_name[name]
            yield (name, "all terms"), without(own)
            if 0 < len(joint := [j for j in own if len(self.inputs[j]) > 1]) < len(own):
                yield (name, "interactions"), without(joint)
            if bends and name in self.bent and self.stands_alone(name):
                lines = self._lines(name, own)[[*places]]
                if 0 < lines.shape[1] < len(own):
                    yield (name, "non-linearity"), without(own, lines)

    def _lines(self, name: str, columns: Sequence[int]) -> Floats:
        """The combinations of columns that give the variable itself, times each of its partners."""
        readers, x, lines = self.readers[name], self._points(name), []
        by_partner = defaultdict[tuple[str, ...], list[int]](list)
        for j in columns:
            others = (text for part, text in self.named_parts(j) if part.variable not in readers)
            by_partner[tuple(others)].append(j)
        for own in by_partner.values():
            basis = np.column_stack([self.factor_of(j, name, readers, x) for j in own])
            if (weights := combination(basis, x, constant=self.intercept)) is not None:
                lines.append(np.zeros(len(self.encoder.columns)))
                lines[-1][own] = weights
        return np.reshape(lines, (len(lines), len(self.encoder.columns))).T


def combination(basis: Floats, target: Floats, *, constant: bool = True) -> Floats | None:
    """The weights by which a `basis` gives the `target`, perhaps up to a `constant`; or None."""
    known = np.isfinite(np.c_[basis, target]).all(axis=1)
    if not known.any():
        return None
    X, y = (each[known] - constant * each[known].mean(axis=0) for each in (basis, target))
    scales = np.linalg.norm(X, axis=0).clip(1e-300)
    weights = np.linalg.lstsq(X / scales, y, rcond=1e-10)[0].T / scales
    left, size = (np.linalg.norm(each, axis=0) for each in (y - X @ weights.T, y))
    rounding = 1e-14 * math.sqrt(len(y)) * np.abs(target[known]).max(axis=0)
    return weights.T if (left <= _EXACT * size + rounding).all() else None
