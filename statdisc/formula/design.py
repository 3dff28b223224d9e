"""The design: clean training rows as a `Sample`, and the means to encode new ones."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statdisc.core.errors import StatdiscError, quote
from statdisc.core.sample import Column, Sample, Term
from statdisc.core.types import Bools, Coding, Data, Floats, Ints, Subset, Weights
from statdisc.formula import screening
from statdisc.formula.algebra import Formula
from statdisc.formula.coding import Recipe, fill_matrix, plan_columns
from statdisc.formula.columns import refuse_unusable
from statdisc.formula.expression import Expression
from statdisc.formula.frame import Frame, read_frame
from statdisc.formula.names import callers_scope, resolve
from statdisc.formula.rows import RowLabels, read_subset, read_weights
from statdisc.formula.screening import Handling
from statdisc.formula.variable import Variable, is_missing, learn_variable


class Encoded(NamedTuple):
    """New data as a matrix of the rows that can be scored, and the index of all its rows."""

    X: Floats
    index: pd.Index
    scorable: Bools


@dataclass(frozen=True, eq=False)
class Design:
    """A formula applied to data.

    Attributes
    ----------
    frame : Frame
        A snapshot of all the data, with the vectors taken from the scope.
    weights, subset : ndarray or None
        For every row of the frame.
    rows : ndarray or None
        The rows of the frame that are in the sample; None for all.
    left_out : tuple of str
        The columns that the sample lacks because they never vary.
    """

    formula: Formula
    frame: Frame
    weights: Floats | None
    subset: Bools | None
    rows: Ints | None
    n_dropped: int
    response: Variable
    variables: tuple[Variable, ...]
    recipes: tuple[Recipe, ...]
    sample: Sample
    left_out: tuple[str, ...] = ()

    @property
    def index(self) -> pd.Index:
        """The index of the sample's rows."""
        return self.frame.index if self.rows is None else self.frame.index[self.rows]

    @property
    def constants(self) -> dict[str, Any]:
        """The functions and values that the formula took from the scope."""
        every = (self.response, *self.variables)
        return {name: c for v in every for name, c in v.expression.constants.items()}

    def inputs(self, columns: Sequence[Column]) -> list[str]:
        """The data's columns from which `columns` are made."""
        return _inputs(self.variables[v].expression for v in self._needed(columns))

    def encode(
        self, new: Data, columns: Sequence[Column], *, keep_missing: bool, strict: bool = True
    ) -> Encoded:
        """New data as `columns`. None stands for the fit's own input, dropped rows included.

        Unless `strict`, unseen levels and undefined terms count as missing without a word.
        """
        strict = strict and new is not None
        if new is None:
            frame = self.frame.take(_positions(self.subset), self.inputs(columns))
        else:
            frame = read_frame(new)
        for name in self.inputs(columns):
            if name not in frame:
                raise frame.no_column(name, "The new data")
        values = {}
        for v in self._needed(columns):
            values[v] = self.variables[v].read(frame, strict=strict)
            if strict:
                screening.warn_if_lost(self.variables[v], values[v], frame)
        X = fill_matrix([self.recipes[column.position] for column in columns], values, len(frame))
        scorable = np.ones(len(frame), dtype=bool)
        for found in () if keep_missing else values.values():
            scorable &= ~is_missing(found)
        return Encoded(X if scorable.all() else X[scorable], frame.index, scorable)

    def truth(self, frame: Frame) -> Ints:
        """The class codes of test data, with -1 for missing."""
        for name in self.response.expression.inputs:
            if name not in frame:
                raise frame.no_column(name, "The test data")
        return self.response.read(frame)

    def recoded(self, coding: Coding, terms: Sequence[Term]) -> Sample:
        """Some terms on the sample's rows, with their factors coded another way."""
        number = {variable.expression: v for v, variable in enumerate(self.variables)}
        wanted = {term.variables for term in terms}
        products = [p for p in self.formula.terms if frozenset(v.name for v in p) in wanted]
        if not products:
            raise StatdiscError("The fit has no terms.")
        numbers = [[number[variable] for variable in product] for product in products]
        rows = len(self.sample.y)
        columns, recipes = plan_columns(numbers, self.variables, coding, True, rows)
        clean = self.frame.take(self.rows, _inputs(v.expression for v in self.variables))
        values = {v: self.variables[v].read(clean, strict=False) for term in numbers for v in term}
        X = fill_matrix(recipes, values, rows)
        return replace(self.sample, X=X, columns=columns, intercept=True, relearn=None)

    def _needed(self, columns: Sequence[Column]) -> list[int]:
        parts = (part for column in columns for part in self.recipes[column.position].parts)
        return sorted({part.variable for part in parts})


def build_design(
    formula: str,
    data: Data,
    *,
    coding: Coding,
    missing: Handling = "drop",
    weights: Weights = None,
    subset: Subset = None,
    scope: Mapping[str, Any] | None = None,
) -> Design:
    """Apply a formula to data. Names that the data lacks come from the caller's `scope`."""
    parsed, frame = resolve(
        formula,
        None if data is None else read_frame(data),
        callers_scope() if scope is None else scope,
        not_in_dot=weights if isinstance(weights, str) else None,
    )
    all_weights, wanted = read_weights(weights, frame), read_subset(subset, frame)
    expressions = list(dict.fromkeys(variable for term in parsed.terms for variable in term))
    required = [parsed.response, *([] if missing == "keep" else expressions)]
    offered = np.ones(len(frame), dtype=bool) if wanted is None else wanted.copy()
    if all_weights is not None:
        offered &= all_weights != 0
    used = screening.complete_rows(required, frame, offered, all_weights, missing)

    while True:  # again without the rows on which a term is undefined, as log(-1) is
        rows = _positions(used)
        clean = frame.take(rows, _inputs([parsed.response, *expressions]))
        w = all_weights if all_weights is None or rows is None else all_weights[rows]
        learned = [learn_variable(parsed.response, clean, w, as_labels=True)]
        learned += [_learn_predictor(expression, clean, w, frame) for expression in expressions]
        undefined = screening.undefined_rows(learned, len(required), clean, missing)
        if not undefined.any():
            break
        used[np.flatnonzero(used)[undefined]] = False

    (response, y), *predictors = learned
    variables = tuple(variable for variable, _ in predictors)
    values = {v: found for v, (_, found) in enumerate(predictors)}
    screening.question(parsed, response, predictors, len(y) if w is None else max(w.sum(), len(y)))
    number = {expression: v for v, expression in enumerate(expressions)}
    terms = [[number[variable] for variable in term] for term in parsed.terms]
    intercept = parsed.intercept or coding != "regression"
    columns, recipes = plan_columns(terms, variables, coding, intercept, len(y))
    learns = any(variable.state for variable in variables)
    sample = Sample(
        X=fill_matrix(recipes, values, len(y)),
        y=y.astype(np.intp, copy=False),
        classes=response.levels or (),
        columns=columns,
        weights=None if w is None or (w == 1).all() else w,
        intercept=intercept,
        relearn=_Relearn(clean, variables, values, recipes) if learns else None,
        labels_of=RowLabels(frame, rows),
    )
    dropped = int(offered.sum()) - len(y)
    if dropped:
        screening.warn_of_lost_classes(
            response, frame.take(np.flatnonzero(offered & ~used), _inputs([parsed.response]))
        )
    return Design(
        parsed, frame, all_weights, wanted, rows, dropped, response, variables, recipes, sample
    )


def without_constant_columns(design: Design) -> Design:
    """The design less the columns that never vary."""
    sample = design.sample
    if not sample.intercept:
        return design
    head = sample.X[:32]
    suspects = np.flatnonzero(~(np.fmax.reduce(head) > np.fmin.reduce(head)))
    constant = [
        j for j in suspects if not np.fmax.reduce(sample.X[:, j]) > np.fmin.reduce(sample.X[:, j])
    ]
    if not constant:
        return design
    kept = sample.keep_columns(np.setdiff1d(np.arange(len(sample.columns)), constant))
    return replace(design, sample=kept, left_out=tuple(sample.columns[j].name for j in constant))


@dataclass(frozen=True, eq=False)
class _Relearn:
    """Rebuilds the design for one split. Variables that learn nothing are only sliced."""

    frame: Frame
    variables: tuple[Variable, ...]
    values: dict[int, np.ndarray]
    recipes: tuple[Recipe, ...]

    def __call__(self, train: Ints, weights: Floats | None, rows: Ints) -> Floats:
        values = {v: found[rows] for v, found in self.values.items()}
        for v, variable in enumerate(self.variables):
            if variable.state:
                inputs = variable.expression.inputs
                fresh = variable.relearned(self.frame.take(train, inputs), weights)
                was_missing, values[v] = (
                    is_missing(values[v]),
                    fresh.read(self.frame.take(rows, inputs)),
                )
                if (is_missing(values[v]) & ~was_missing).any():
                    raise StatdiscError(f"{quote(variable.name)} is undefined in held-out rows.")
        return fill_matrix(self.recipes, values, len(rows))


def _learn_predictor(
    expression: Expression, clean: Frame, weights: Floats | None, whole: Frame
) -> tuple[Variable, np.ndarray]:
    try:
        return learn_variable(expression, clean, weights)
    except StatdiscError:
        if not expression.code:  # the cell that made text of a column may be in a dropped row
            refuse_unusable(expression.name, whole[expression.name])
        raise


def _inputs(expressions: Iterable[Expression]) -> list[str]:
    return list(dict.fromkeys(name for expression in expressions for name in expression.inputs))


def _positions(mask: Bools | None) -> Ints | None:
    return None if mask is None or mask.all() else np.flatnonzero(mask)
