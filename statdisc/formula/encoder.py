"""Turning a frame into a design matrix. An encoder keeps none of its learning rows."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import compress
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from statdisc.base import limits
from statdisc.base.threads import blocks
from statdisc.base.types import Bools, Floats, Ints, Labels
from statdisc.formula.coding import Part, Recipe, fill_matrix
from statdisc.formula.expression import Expression
from statdisc.formula.screening import warn_if_lost
from statdisc.formula.variable import Variable, is_missing
from statdisc.frames.columns import all_finite
from statdisc.frames.frame import Frame, as_slice
from statdisc.learn.sample import Column, Term

#: The most numbers of a frame that are copied at a time.
_CELLS = 2_000_000


class Encoded(NamedTuple):
    """New data as a matrix of the rows that can be scored, and the index of all its rows."""

    X: Floats
    index: pd.Index
    scorable: Bools

    def spread(self, values: np.ndarray, fill: Any) -> np.ndarray:
        """From `values` for the rows of `X` to values for all rows, with `fill` in the others."""
        if len(self.X) == len(self.scorable):
            return values
        spread = np.full((len(self.scorable), *values.shape[1:]), fill, dtype=values.dtype)
        spread[self.scorable] = values
        return spread


class PlainColumns(NamedTuple):
    """The numeric columns that are copied unchanged: their `names`, and `places` in the matrix.

    The `recipes` make the columns at the `other_places` from the `variables`.
    """

    names: Sequence[str]
    places: Ints
    variables: Mapping[int, Variable]
    recipes: Sequence[Recipe]
    other_places: Ints


@dataclass(frozen=True, eq=False)
class Encoder:
    """A formula's variables by number, with what they learned, and the recipe of each column."""

    response: Variable
    variables: Mapping[int, Variable]
    columns: Sequence[Column]
    recipes: Sequence[Recipe]
    known_plain: PlainColumns | None = None

    @cached_property
    def inputs(self) -> list[str]:
        """The names of the data's columns from which the matrix is made."""
        return inputs_of(variable.expression for variable in self.variables.values())

    @cached_property
    def readers(self) -> dict[str, list[int]]:
        """`readers_of` its variables."""
        return readers_of(self.variables)

    def numeric_readers(self, name: str) -> list[int]:
        """Those of a column's `readers` that give numbers."""
        return [v for v in self.readers[name] if self.variables[v].levels is None]

    def made_from(self, j: int) -> list[str]:
        """The data's columns that column j of the design is made from."""
        return inputs_of(self.variables[part.variable].expression for part in self.recipes[j].parts)

    @property
    def unfilled(self) -> Encoder:
        """The same encoder without any imputer."""
        return self

    @property
    def in_terms(self) -> list[str]:
        """The `inputs` without any that only an imputer reads."""
        return self.unfilled.inputs

    @property
    def classes(self) -> Labels:
        """The response's labels, in the order of their codes."""
        return self.response.levels or ()

    @property
    def width(self) -> int:
        """About how many numbers are held for a row while it is scored."""
        return max(len(self.columns), 4 * len(self.classes))

    def keep(self, columns: Sequence[Column]) -> Encoder:
        """The encoder of some of the columns, without the variables that those do not need."""
        if columns is self.columns:
            return self
        by_position = {c.position: r for c, r in zip(self.columns, self.recipes, strict=True)}
        recipes = tuple(by_position[column.position] for column in columns)
        needed = sorted({part.variable for recipe in recipes for part in recipe.parts})
        variables = {v: self.variables[v] for v in needed}
        return Encoder(self.response, variables, tuple(columns), recipes)

    def encode(self, frame: Frame, *, keep_missing: bool, strict: bool = True) -> Encoded:
        """The matrix. Unless `strict`, unseen levels and undefined terms are silently missing."""
        X, complete = self.matrix(self.filled(frame, strict), frame, strict=strict)
        scorable = complete | keep_missing
        return Encoded(X if scorable.all() else X[scorable], frame.index, scorable)

    def filled(self, frame: Frame, strict: bool) -> Frame:
        """The frame from which the terms are computed."""
        return frame

    def matrix(self, filled: Frame, raw: Frame, *, strict: bool) -> tuple[Floats, Bools]:
        """The matrix and its complete rows, from a frame as it was `filled` and as it came."""
        read = partial(_read, frame=filled, raw=raw, strict=strict, chances=self.chances(filled))
        return self._in_bulk(filled, read) or read(self.variables, self.recipes)

    def chances(self, filled: Frame) -> dict[int, Floats]:
        """For each factor whose gaps were filled, the chances of its levels in every row."""
        return {}

    def relearned(self, frame: Frame, w: Floats | None) -> Self:
        """The encoder as it would learn from other rows. Its levels and columns stay."""
        if not (learners := {v: each for v, each in self.plain.variables.items() if each.learns}):
            return self
        filled = self.filled(frame, False)
        for v, each in learners.items():
            learners[v] = each.relearned(frame if each.asks_for_gaps else filled, w)
        plain = self.plain._replace(variables={**self.plain.variables, **learners})
        return replace(self, variables={**self.variables, **learners}, known_plain=plain)

    def encode_row(self, row: dict[Any, Any]) -> Encoded | None:
        """Encode a dict of single values without making a frame. None if it needs `encode`."""
        if self._cells is None or not all(map(np.isscalar, row.values())):
            return None
        cells = {v: _read_cell(row.get(name), codes) for v, name, codes in self._cells}
        if None in cells.values():
            return None
        values = {v: np.array([cell]) for v, cell in cells.items()}
        return Encoded(fill_matrix(self.recipes, values, 1), pd.RangeIndex(1), np.array([True]))

    @cached_property
    def _cells(self) -> list[tuple[int, str, dict[Hashable, int] | None]] | None:
        """If no variable is computed, each one's number, its name, and the codes of any levels."""
        if not all(map(_as_it_is, self.variables.values())):
            return None
        return [
            (
                v,
                each.name,
                None if each.levels is None else {a: k for k, a in enumerate(each.levels)},
            )
            for v, each in self.variables.items()
        ]

    def _in_bulk(self, frame: Frame, read: Callable[..., Any]) -> tuple[Floats, Bools] | None:
        """`_read`, but copying many numeric columns at once, which is far quicker on wide data.

        None if one of them is absent, has another type or has too large a value. `_read` then
        converts it or explains the fault.
        """
        names, places, variables, recipes, other_places = self.plain
        if not names or ((sources := frame.numeric_places(names)) < 0).any():
            return None
        X = np.empty((len(frame), len(self.recipes)), order="F")
        complete = np.ones(len(frame), dtype=bool)
        for part in blocks(len(names), 1 + _CELLS // (1 + len(frame))):
            X[:, as_slice(places[part])] = numbers = frame.numbers(sources[part])
            if not all_finite(numbers):
                if (np.abs(numbers) >= limits.MAGNITUDE).any():
                    return None
                complete &= ~np.isnan(numbers).any(axis=1)
        X[:, other_places], others_complete = read(variables, recipes)
        return X, complete & others_complete

    @cached_property
    def plain(self) -> PlainColumns:
        """Which columns of the matrix are copies of the data's, and how the others are made."""
        if self.known_plain:
            return self.known_plain
        numbers = {
            v for v, each in self.variables.items() if each.levels is None and _as_it_is(each)
        }
        plain = np.array(
            [len(r.parts) == 1 and r.parts[0].variable in numbers for r in self.recipes]
        )
        names = [self.variables[r.parts[0].variable].name for r in compress(self.recipes, plain)]
        places = np.flatnonzero(plain)
        other_places = np.delete(np.arange(len(plain)), places)
        rest = Encoder.keep(self, [self.columns[j] for j in other_places.tolist()])
        return PlainColumns(names, places, rest.variables, rest.recipes, other_places)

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
        frame = with_terms_by_name(frame, [self.response])
        frame.require(self.response.expression.inputs, "The test data")
        return self.response.read_new(frame)


def _read(
    variables: Mapping[int, Variable],
    recipes: Sequence[Recipe],
    frame: Frame,
    raw: Frame,
    strict: bool,
    chances: Mapping[int, Floats],
) -> tuple[Floats, Bools]:
    """The matrix that the recipes make, and the rows in which no variable is missing."""
    filled, frame = frame is not raw, with_terms_by_name(frame, variables.values())
    frame.require(inputs_of(v.expression for v in variables.values()), "The new data")
    values, complete = {}, np.ones(len(frame), dtype=bool)
    for v, variable in variables.items():
        own = raw if filled and variable.asks_for_gaps else frame
        values[v] = variable.read_new(own) if strict else variable.read(own, strict=False)
        values[v] = values[v] if own is frame else variable.or_filled(values[v], frame)
        complete &= ~is_missing(values[v])
        if strict:
            warn_if_lost(variable, values[v], frame)
    return fill_matrix(recipes, values, len(frame), chances=chances), complete


def _read_cell(value: Any, codes: Mapping[Hashable, int] | None) -> float | None:
    """A number as a float, or a level as its code; None for anything else."""
    if codes is not None:
        return codes.get(value) if isinstance(value, str | int | np.integer) else None
    is_number = isinstance(value, float | int) and abs(value) < 2**63
    return float(value) if is_number else None


def _as_it_is(variable: Variable) -> bool:
    """Whether the variable is one column of the data, under that column's own name."""
    single = variable.tree is None and variable.suffixes is None
    return single and variable.name == variable.expression.inputs[0]


def plain_encoder(response: str, classes: Labels, names: Sequence[str]) -> Encoder:
    """The encoder of numeric columns as they are, for a rule that was learned from no frame."""
    truth = Variable(Expression.column(response), (), None, "category", classes)
    variables = {j: Variable(Expression.column(name), (), None) for j, name in enumerate(names)}
    columns = (Column(name, Term(name, frozenset([name])), j) for j, name in enumerate(names))
    return Encoder(truth, variables, tuple(columns), tuple(Recipe((Part(j),)) for j in variables))


def with_terms_by_name(frame: Frame, variables: Iterable[Variable]) -> Frame:
    """If the formula wrote the column x as ``d.x``, new data may also call it "d.x"."""
    written = ((v.name, v.expression.inputs[0]) for v in variables if v.tree is None)
    return frame.with_columns({c: frame[n] for n, c in written if n != c and n in frame})


def inputs_of(expressions: Iterable[Expression]) -> list[str]:
    """The names of the columns that the expressions read, each once."""
    return list(dict.fromkeys(name for expression in expressions for name in expression.inputs))


def readers_of(variables: Mapping[int, Variable]) -> dict[str, list[int]]:
    """For each column of the data, the numbers of the variables that are made from it."""
    readers: dict[str, list[int]] = {}
    for v, variable in variables.items():
        for name in variable.expression.inputs:
            readers.setdefault(name, []).append(v)
    return readers
