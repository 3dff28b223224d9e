"""Wide frames under a dot, whose runs of plain numbers are read as blocks.

Only the first column of a run, its leader, goes through the formula and the design. The others
then join it as one matrix, and their terms and variables are made when something asks for them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from statdisc.base import limits
from statdisc.base.deferred import Deferred, Named, Numbered
from statdisc.base.types import Coding, Floats, Ints
from statdisc.formula.algebra import Formula, Product
from statdisc.formula.coding import plan_columns
from statdisc.formula.encoder import Encoder, Layout
from statdisc.formula.expression import Expression
from statdisc.formula.variable import Variable
from statdisc.frames.frame import Frame, as_slice
from statdisc.frames.plain import is_tame
from statdisc.learn.sample import Column, Relearn, Sample

#: Runs pay from so many columns, and up to so many rows.
_WIDE, _MOST_ROWS = 100, 10_000


class Runs(NamedTuple):
    """The columns that follow a leader: their `names`, and their values `X`."""

    names: list[str]
    X: Floats
    followers: dict[str, slice]  # for each leader, its own among those

    @staticmethod
    def suit(frame: Frame) -> bool:
        """Whether a frame is wide enough, and short enough, for runs to be worth seeking."""
        return _WIDE <= frame.table.shape[1] <= limits.COLUMNS and 0 < len(frame) <= _MOST_ROWS

    @classmethod
    def among(cls, names: list[str], frame: Frame, apart: set[str]) -> tuple[list[str], "Runs"]:
        """The `names` that follow no leader, and the runs, which have no column set `apart`."""
        places = frame.numeric_places(names)
        plain = places >= 0
        if others := apart.intersection(names):
            plain &= [name not in others for name in names]
        X = frame.numbers(places[plain])
        if not is_tame(X):
            finite = np.abs(X).max(axis=0) < limits.MAGNITUDE
            plain[plain], X = finite, X[:, finite]
        follows = plain & np.r_[False, plain[:-1]]
        leaders = np.flatnonzero(~follows & np.r_[follows[1:], False])
        starts = [*follows.cumsum()[leaders].tolist(), int(follows.sum())]
        followers = {names[j]: slice(*starts[k : k + 2]) for k, j in enumerate(leaders)}
        every, X = np.array(names, dtype=object), X[:, as_slice(np.flatnonzero(follows[plain]))]
        return every[~follows].tolist(), cls(every[follows].tolist(), X, followers)

    def formula(self, narrow: Formula) -> Formula:
        """The formula with a term for each follower."""

        after = [self._after(term[0]) for term in narrow.terms]  # so that `X` is not kept alive

        def terms() -> list[Product]:
            found: list[Product] = []
            for term, names in zip(narrow.terms, after, strict=True):
                found += [term, *((Expression.column(name),) for name in names)]
            return found

        length, swept = len(narrow.terms) + len(self.names), narrow.swept.union(self.names)
        return narrow._replace(terms=Deferred(length, terms), swept=swept)

    def joined(
        self, formula: Formula, narrow: Encoder, sample: Sample, coding: Coding
    ) -> tuple[Encoder, Sample]:
        """The leaders' encoder and their sample of these rows, widened to the whole `formula`."""
        leaders = (narrow.variables[recipe.parts[0].variable] for recipe in narrow.recipes)
        sizes = np.array([1 + len(self._after(leader.expression)) for leader in leaders])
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
            plan()  # which may refuse
        names = np.empty(p, dtype=object)
        names[own], names[places] = sample.names, self.names
        columns, recipes = Named(names.tolist(), lambda: plan()[0]), Deferred(p, lambda: plan()[1])
        layout = Layout(self.names, places, narrow.variables, narrow.recipes, own)
        relearn = sample.relearn and _RelearnLeaders(sample.relearn, X, own, columns)
        encoder = Encoder(narrow.response, Numbered(variables), columns, recipes, layout)
        return encoder, replace(sample, X=X, columns=columns, relearn=relearn)

    def _after(self, variable: Expression) -> Sequence[str]:
        leads = variable.tree is None and variable.inputs[0] in self.followers
        return self.names[self.followers[variable.inputs[0]]] if leads else ()


@dataclass(frozen=True, eq=False)
class _RelearnLeaders:
    """Rebuilds the columns at some `places` of `X` for one split."""

    narrow: Relearn
    X: Floats
    places: Ints
    columns: Sequence[Column]

    def __call__(self, train: Sample, rows: Ints) -> tuple[Floats, Sequence[Column]]:
        X = np.asfortranarray(self.X[rows])
        X[:, self.places] = self.narrow(train, rows)[0]
        return X, self.columns
