"""A fast path for a dot over a wide frame, whose numeric columns are copied as one matrix.

A run is a stretch of adjacent columns of finite numbers. Only its first column goes through the
formula and the design. The rest are then inserted after it, and their terms and variables are not
made until something asks for them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from statdisc.base import limits
from statdisc.base.deferred import Deferred, Named, Numbered
from statdisc.base.types import Coding, Floats, Ints
from statdisc.formula.algebra import Formula, Product, only_adds_dot, parse
from statdisc.formula.coding import plan_columns
from statdisc.formula.encoder import Encoder, PlainColumns
from statdisc.formula.expression import Expression
from statdisc.formula.names import Names, dot_columns, resolve
from statdisc.formula.tokens import Token
from statdisc.formula.variable import Variable
from statdisc.frames.columns import all_finite
from statdisc.frames.frame import Frame, as_slice
from statdisc.learn.sample import Column, Relearn, Sample


class Runs(NamedTuple):
    """The columns of all runs, except for the first of each."""

    names: list[str]
    X: Floats  # their values
    followers: dict[str, slice]  # by the first column of a run, where the rest are in `names`

    @classmethod
    def among(cls, names: list[str], frame: Frame, apart: set[str]) -> tuple[list[str], "Runs"]:
        """Divide a dot's columns into those that must go through the formula, and the runs.

        The columns set `apart`, which the formula also mentions, belong to no run.
        """
        places = frame.numeric_places(names)
        plain = places >= 0
        if others := apart.intersection(names):
            plain &= [name not in others for name in names]
        X = frame.numbers(places[plain])
        if not all_finite(X):
            finite = np.abs(X).max(axis=0) < limits.MAGNITUDE
            plain[plain], X = finite, X[:, finite]
        follows = plain & np.r_[False, plain[:-1]]
        firsts = np.flatnonzero(~follows & np.r_[follows[1:], False])
        starts = [*follows.cumsum()[firsts].tolist(), int(follows.sum())]
        followers = {names[j]: slice(*starts[k : k + 2]) for k, j in enumerate(firsts)}
        every, X = np.array(names, dtype=object), X[:, as_slice(np.flatnonzero(follows[plain]))]
        return every[~follows].tolist(), cls(every[follows].tolist(), X, followers)

    def formula(self, narrow: Formula) -> Formula:
        """The `narrow` formula with a term for each column of the runs."""
        after = [self._after(term[0]) for term in narrow.terms]  # so that `X` is not kept alive

        def terms() -> list[Product]:
            found: list[Product] = []
            for term, names in zip(narrow.terms, after, strict=True):
                found += [term, *((Expression.column(name),) for name in names)]
            return found

        length, from_dot = len(narrow.terms) + len(self.names), narrow.from_dot.union(self.names)
        return narrow._replace(terms=Deferred(length, terms), from_dot=from_dot)

    def joined(
        self, formula: Formula, narrow: Encoder, sample: Sample, coding: Coding
    ) -> tuple[Encoder, Sample]:
        """The `narrow` encoder and its sample, with the columns of the runs inserted."""
        firsts = (narrow.variables[recipe.parts[0].variable] for recipe in narrow.recipes)
        sizes = np.array([1 + len(self._after(first.expression)) for first in firsts])
        X, own = np.empty((sample.n_rows, sizes.sum()), order="F"), sizes.cumsum() - sizes
        places = np.delete(np.arange(X.shape[1]), own)
        X[:, own], X[:, as_slice(places)] = sample.X, self.X

        known = {v.expression: v for v in narrow.variables.values()}
        intercept, (n, p) = sample.intercept, X.shape
        variables = Deferred(
            len(known) + len(places),
            lambda: [known.get(each) or Variable(each, (), None) for each in formula.variables()],
        )
        plan = cache(lambda: plan_columns(formula.numbered(), [*variables], coding, intercept, n))
        if p > limits.COLUMNS or X.size > limits.CELLS:
            plan()  # refuses a design that is too large
        names = np.empty(p, dtype=object)
        names[own], names[places] = sample.names, self.names
        columns, recipes = Named(names.tolist(), lambda: plan()[0]), Deferred(p, lambda: plan()[1])
        plain = PlainColumns(self.names, places, narrow.variables, narrow.recipes, own)
        relearn = sample.relearn and _RelearnNarrow(sample.relearn, X, own, columns)
        encoder = Encoder(narrow.response, Numbered(variables), columns, recipes, plain)
        return encoder, replace(sample, X=X, columns=columns, relearn=relearn)

    def _after(self, variable: Expression) -> Sequence[str]:
        starts_run = variable.tree is None and variable.inputs[0] in self.followers
        return self.names[self.followers[variable.inputs[0]]] if starts_run else ()


def resolve_in_runs(
    formula: str, frame: Frame, scope: Mapping[str, Any], not_in_dot: Sequence[Any]
) -> tuple[Formula, Frame, Runs | None]:
    """As `resolve`, but the formula lacks the columns of any runs, which come third."""
    if not only_adds_dot(formula):
        return *resolve(formula, frame, scope, not_in_dot), None
    names, written = Names(formula, frame, scope), set[str]()

    def noted(tokens: Sequence[Token]) -> Expression:
        written.update((variable := names.variable(tokens)).inputs)
        return variable

    response = parse(formula, noted, lambda _: []).response
    apart, runs = Runs.among(dot_columns(response, names, not_in_dot), frame, written)
    parsed = parse(formula, names.variable, lambda _: [*map(Expression.column, apart)])
    return parsed, frame.borrowing(names.captured), runs if runs.names else None


@dataclass(frozen=True, eq=False)
class _RelearnNarrow:
    """Learns the narrow design again in one split. Its columns are at these `places` of `X`."""

    narrow: Relearn
    X: Floats
    places: Ints
    columns: Sequence[Column]

    def __call__(self, train: Sample, rows: Ints) -> tuple[Floats, Sequence[Column]]:
        X = np.asfortranarray(self.X[rows])
        X[:, self.places] = self.narrow(train, rows)[0]
        return X, self.columns
