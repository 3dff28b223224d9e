"""The way from a frame to a matrix, which holds none of the rows that it was learned from."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statdisc.core.sample import Column, Term
from statdisc.core.types import Bools, Floats, Ints, Labels
from statdisc.formula.coding import Part, Recipe, fill_matrix
from statdisc.formula.expression import Expression
from statdisc.formula.frame import Frame
from statdisc.formula.screening import warn_if_lost
from statdisc.formula.variable import Variable, is_missing


class Encoded(NamedTuple):
    """New data as a matrix of the rows that can be scored, and the index of all its rows."""

    X: Floats
    index: pd.Index
    scorable: Bools

    def spread(self, values: np.ndarray, fill: Any) -> np.ndarray:
        """The `values` of the rows of `X` among all rows, with `fill` in the others."""
        if self.scorable.all():
            return values
        spread = np.full((len(self.scorable), *values.shape[1:]), fill, dtype=values.dtype)
        spread[self.scorable] = values
        return spread


@dataclass(frozen=True, eq=False)
class Encoder:
    """A formula's variables by number, with what they learned, and the recipe of each column."""

    response: Variable
    variables: Mapping[int, Variable]
    columns: tuple[Column, ...]
    recipes: tuple[Recipe, ...]

    @cached_property
    def inputs(self) -> list[str]:
        """The names of the data's columns from which the matrix is made."""
        return inputs_of(variable.expression for variable in self.variables.values())

    @property
    def width(self) -> int:
        """About how many numbers a row takes on the way to its probabilities."""
        return max(len(self.columns), 4 * len(self.response.levels or ()))

    def keep(self, columns: Sequence[Column]) -> Encoder:
        """The encoder of some of the columns, without the variables that those do not need."""
        by_position = {c.position: r for c, r in zip(self.columns, self.recipes, strict=True)}
        recipes = tuple(by_position[column.position] for column in columns)
        needed = sorted({part.variable for recipe in recipes for part in recipe.parts})
        variables = {v: self.variables[v] for v in needed}
        return Encoder(self.response, variables, tuple(columns), recipes)

    def encode(self, frame: Frame, *, keep_missing: bool, strict: bool = True) -> Encoded:
        """The matrix. Unless `strict`, unseen levels and undefined terms are silently missing."""
        frame = _with_terms_by_name(frame, self.variables.values())
        frame.require(self.inputs, "The new data")
        values = {}
        for v, variable in self.variables.items():
            values[v] = variable.read(frame, strict=strict)
            if strict:
                warn_if_lost(variable, values[v], frame)
        X = fill_matrix(self.recipes, values, len(frame))
        scorable = np.ones(len(frame), dtype=bool)
        for found in () if keep_missing else values.values():
            scorable &= ~is_missing(found)
        return Encoded(X if scorable.all() else X[scorable], frame.index, scorable)

    def columns_read(self, header: Frame, *, truth: bool = False) -> list[str]:
        """The columns that `encode`, and perhaps `truth`, would take from a frame like this."""
        variables = [*self.variables.values(), *([self.response] if truth else [])]
        own = {
            v.expression.inputs[0]: v.name for v in variables if v.tree is None and v.name in header
        }
        names = [own.get(name, name) for name in inputs_of(v.expression for v in variables)]
        header.require(names, "The test data" if truth else "The new data")
        return names

    def truth(self, frame: Frame) -> Ints:
        """The class codes of test data, with -1 for missing."""
        frame = _with_terms_by_name(frame, [self.response])
        frame.require(self.response.expression.inputs, "The test data")
        return self.response.read(frame)


def plain_encoder(response: str, classes: Labels, names: Sequence[str]) -> Encoder:
    """The encoder of numeric columns as they are, for a rule that was learned from no frame."""
    truth = Variable(Expression.column(response), (), None, "category", classes)
    variables = {j: Variable(Expression.column(name), (), None) for j, name in enumerate(names)}
    columns = (Column(name, Term(name, frozenset([name])), j) for j, name in enumerate(names))
    return Encoder(truth, variables, tuple(columns), tuple(Recipe((Part(j),)) for j in variables))


def _with_terms_by_name(frame: Frame, variables: Iterable[Variable]) -> Frame:
    """A column that the formula wrote as ``d.x`` may come under that name too."""
    written = ((v.name, v.expression.inputs[0]) for v in variables if v.tree is None)
    return frame.with_columns({c: frame[n] for n, c in written if n != c and n in frame})


def inputs_of(expressions: Iterable[Expression]) -> list[str]:
    """The names of the columns that the expressions read, each once."""
    return list(dict.fromkeys(name for expression in expressions for name in expression.inputs))
