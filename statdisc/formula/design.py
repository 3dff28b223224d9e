"""The design: clean training rows as a `Sample`, and the means to encode new ones."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from statdisc.core.errors import StatdiscError, count, listing, quote, warn
from statdisc.core.sample import Column, Sample, Term
from statdisc.core.types import Bools, Coding, Data, Floats, Ints, Subset, Weights
from statdisc.formula.algebra import Formula
from statdisc.formula.coding import Recipe, fill_matrix, plan_columns
from statdisc.formula.expression import Expression
from statdisc.formula.frame import Frame, read_frame
from statdisc.formula.names import callers_scope, resolve
from statdisc.formula.rows import RowLabels, read_subset, read_weights
from statdisc.formula.text import question_identifier, question_levels, question_response
from statdisc.formula.variable import Variable, is_missing, learn_variable, missing_inputs

Handling = Literal["keep", "drop", "raise"]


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
                _warn_if_lost(self.variables[v], values[v], frame)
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
    used = _complete_rows(required, frame, offered, all_weights, missing)

    while True:  # again without the rows on which a term is undefined, as log(-1) is
        rows = _positions(used)
        clean = frame.take(rows, _inputs([parsed.response, *expressions]))
        w = all_weights if all_weights is None or rows is None else all_weights[rows]
        learned = [learn_variable(parsed.response, clean, w, as_labels=True)]
        learned += [learn_variable(expression, clean, w) for expression in expressions]
        undefined = _undefined_rows(learned, len(required), clean, missing)
        if not undefined.any():
            break
        used[np.flatnonzero(used)[undefined]] = False

    (response, y), *predictors = learned
    variables = tuple(variable for variable, _ in predictors)
    values = {v: found for v, (_, found) in enumerate(predictors)}
    _question(parsed, response, predictors, len(y) if w is None else max(w.sum(), len(y)))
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


def _inputs(expressions: Iterable[Expression]) -> list[str]:
    return list(dict.fromkeys(name for expression in expressions for name in expression.inputs))


def _positions(mask: Bools | None) -> Ints | None:
    return None if mask is None or mask.all() else np.flatnonzero(mask)


def _complete_rows(
    required: Sequence[Expression],
    frame: Frame,
    offered: Bools,
    weights: Floats | None,
    missing: Handling,
) -> Bools:
    """The offered rows in which no required input is missing."""
    if not offered.any():
        why = ": the subset or the weights leave none" if len(frame) else ""
        raise StatdiscError(f"There are no rows to fit{why}.")
    gaps = {expression.name: missing_inputs(expression, frame) for expression in required}
    gaps["the weights"] = None if weights is None else np.isnan(weights)
    complete, lost = offered.copy(), {}
    for name, gap in gaps.items():
        if gap is not None and (gap & offered).any():
            lost[name] = int((gap & offered).sum())
            complete &= ~gap
    worst = sorted(lost, key=lambda name: -lost[name])
    where = ", ".join(f"{quote(name)} in {count(lost[name], 'row')}" for name in worst[:5])
    if lost and missing == "raise":
        raise StatdiscError(f"Values are missing: {where}. Fill them, or pass missing='drop'.")
    if not complete.any():
        raise StatdiscError(f"No row is complete. Missing are {where}. Leave such columns out.")
    return complete


def _undefined_rows(
    learned: Sequence[tuple[Variable, np.ndarray]], required: int, frame: Frame, missing: Handling
) -> Bools:
    """The rows in which one of the first `required` variables came out missing."""
    undefined = np.zeros(len(frame), dtype=bool)
    culprits = []
    for place, (variable, values) in enumerate(learned):
        if variable.expression.code:
            _warn_if_lost(variable, values, frame)
            if place < required and is_missing(values).any():
                undefined |= is_missing(values)
                culprits.append(variable.name)
    if undefined.all() or (culprits and missing == "raise"):
        where = f"{undefined.sum():,} of {count(len(frame), 'row')}"
        raise StatdiscError(f"{listing(culprits)}: undefined in {where}.")
    return undefined


def _warn_if_lost(variable: Variable, values: np.ndarray, frame: Frame) -> None:
    if not variable.expression.code or variable.expression.sees_missing:
        return
    known = missing_inputs(variable.expression, frame)
    lost = int(is_missing(values).sum()) - (0 if known is None else int(known.sum()))
    if lost > 0:
        warn(
            f"The term {quote(variable.name)} is undefined in {count(lost, 'row')}, "
            "where it counts as missing."
        )


def _question(
    parsed: Formula,
    response: Variable,
    predictors: Sequence[tuple[Variable, np.ndarray]],
    cases: float,
) -> None:
    """Refuse or warn of variables that are probably not what the user thinks."""
    question_response(response.name, response.levels or (), cases, response.kind)
    question_levels(response.name, response.levels or ())
    for variable, values in predictors:
        if variable.levels is not None:
            question_identifier(
                variable.name, len(variable.levels), cases, declared=variable.declared
            )
            question_levels(variable.name, variable.levels)
        elif variable.expression in parsed.swept and _numbers_rows(variable.name, values):
            warn(
                f"The dot took in {quote(variable.name)}, which looks like an identifier or a "
                f"row number. If it is one, write '. - {variable.expression.source}'."
            )


def _numbers_rows(name: str, values: Floats) -> bool:
    """Whether distinct whole numbers count the rows, give or take a few, or go by an id's name."""
    if values.ndim != 1 or len(values) < 20 or (values[:20] % 1).any():
        return False
    words = name.casefold().replace("_", " ").replace(".", " ").split()
    named = bool(words) and (words[-1] == "id" or words[0] == "unnamed:")
    dense = np.ptp(values) < 1.2 * len(values)
    return bool((named or dense) and len(set(values[:20])) == 20 and pd.Index(values).is_unique)
