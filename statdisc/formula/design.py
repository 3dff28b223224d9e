"""The design: an `Encoder`, and the clean rows that it was learned from as a `Sample`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from statdisc.core.errors import StatdiscError, quote
from statdisc.core.sample import Sample, Term
from statdisc.core.types import Bools, Coding, Data, Floats, Groups, Ints, Subset, Weights
from statdisc.formula import screening
from statdisc.formula.algebra import Formula
from statdisc.formula.coding import Recipe, fill_matrix, plan_columns
from statdisc.formula.columns import refuse_unusable
from statdisc.formula.encoder import Encoder, inputs_of
from statdisc.formula.expression import Expression
from statdisc.formula.frame import Frame, read_frame
from statdisc.formula.names import callers_scope, resolve
from statdisc.formula.rows import read_labels, read_subset, read_weights
from statdisc.formula.screening import Handling
from statdisc.formula.variable import Variable, is_missing, learn_variable


@dataclass(frozen=True, eq=False)
class Design:
    """A formula applied to data."""

    formula: Formula
    frame: Frame  # a snapshot of all the data, with the vectors taken from the scope
    subset: Bools | None  # for every row of the frame
    rows: Ints | None  # the rows of the frame that are in the sample; None for all
    n_dropped: int
    encoder: Encoder
    sample: Sample
    left_out: tuple[str, ...] = ()  # the columns that the sample lacks because they never vary

    @property
    def index(self) -> pd.Index:
        """The index of the sample's rows."""
        return self.frame.index if self.rows is None else self.frame.index[self.rows]

    @property
    def used(self) -> Bools:
        """For each row of the frame, whether it is in the sample."""
        every = np.arange(len(self.frame))
        return np.isin(every, every if self.rows is None else self.rows)

    @property
    def constants(self) -> dict[str, Any]:
        """The functions and values that the formula took from the scope."""
        every = (self.formula.response, *(v for term in self.formula.terms for v in term))
        return {name: value for v in every for name, value in v.constants.items()}

    def offered(self, names: Sequence[str]) -> Frame:
        """Some columns of the rows that were given to learn from, the incomplete ones too."""
        return self.frame.take(_positions(self.subset), names)

    def read_labels(self, name: str, value: Any) -> Ints:
        """The user's groups or folds, as a code for each row of the sample."""
        return read_labels(name, value, self.frame, self.rows)

    def recoded(self, coding: Coding, terms: Sequence[Term]) -> Sample:
        """Some terms on the sample's rows, with their factors coded another way."""
        variables = list(self.encoder.variables.values())
        number = {variable.expression: v for v, variable in enumerate(variables)}
        wanted = {term.variables for term in terms}
        products = [p for p in self.formula.terms if frozenset(v.name for v in p) in wanted]
        if not products:
            raise StatdiscError("The fit has no terms.")
        numbers = [[number[variable] for variable in product] for product in products]
        rows = len(self.sample.y)
        columns, recipes = plan_columns(numbers, variables, coding, True, rows)
        clean = self.frame.take(self.rows, self.encoder.inputs)
        values = {v: variables[v].read(clean, strict=False) for term in numbers for v in term}
        X = fill_matrix(recipes, values, rows)
        return replace(self.sample, X=X, columns=columns, intercept=True, relearn=None)


def build_design(
    formula: str,
    data: Data | Frame | None,
    *,
    coding: Coding,
    missing: Handling = "drop",
    weights: Weights = None,
    groups: Groups = None,
    subset: Subset = None,
    scope: Mapping[str, Any] | None = None,
) -> Design:
    """Apply a formula to data. Names that the data lacks come from the caller's `scope`."""
    parsed, frame = resolve(
        formula,
        None if data is None else read_frame(data),
        callers_scope() if scope is None else scope,
        not_in_dot=[name for name in (weights, groups) if isinstance(name, str)],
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
        clean = frame.take(rows, inputs_of([parsed.response, *expressions]))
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
    cases = len(y) if w is None else max(w.sum(), len(y))
    screening.check_variables(parsed, response, predictors, cases)
    number = {expression: v for v, expression in enumerate(expressions)}
    terms = [[number[variable] for variable in term] for term in parsed.terms]
    intercept = parsed.intercept or coding != "regression"
    columns, recipes = plan_columns(terms, variables, coding, intercept, len(y))
    encoder = Encoder(response, dict(enumerate(variables)), columns, recipes)
    learners = {v: variable for v, variable in enumerate(variables) if variable.learns}
    read = clean.only(inputs_of(v.expression for v in learners.values())) if learners else None
    sample = Sample(
        X=fill_matrix(recipes, values, len(y)),
        y=y.astype(np.intp, copy=False),
        classes=response.levels or (),
        columns=columns,
        weights=None if w is None or (w == 1).all() else w,
        intercept=intercept,
        relearn=None if read is None else _Relearn(read.numbered(), learners, values, recipes),
        groups=None if groups is None else read_labels("groups", groups, frame, rows),
    )
    dropped = int(offered.sum()) - len(y)
    if dropped:
        lost = frame.take(np.flatnonzero(offered & ~used), parsed.response.inputs)
        screening.warn_of_lost_classes(response, lost)
    return Design(parsed, frame, wanted, rows, dropped, encoder, sample)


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
    """Rebuilds the design for one split. `frame` has only the columns that the `learners` read."""

    frame: Frame
    learners: dict[int, Variable]
    values: dict[int, np.ndarray]
    recipes: tuple[Recipe, ...]

    def __call__(self, train: Ints, weights: Floats | None, rows: Ints) -> Floats:
        values = {v: found[rows] for v, found in self.values.items()}
        learning, every = self.frame.take(train), self.frame.take(rows)
        for v, variable in self.learners.items():
            fresh = variable.relearned(learning, weights).read(every)
            if (is_missing(fresh) & ~is_missing(values[v])).any():
                raise StatdiscError(f"{quote(variable.name)} is undefined in held-out rows.")
            values[v] = fresh
        return fill_matrix(self.recipes, values, len(rows))


def _learn_predictor(
    expression: Expression, clean: Frame, weights: Floats | None, whole: Frame
) -> tuple[Variable, np.ndarray]:
    try:
        return learn_variable(expression, clean, weights)
    except StatdiscError:
        if expression.tree is None:  # the cell that made text of a column may be in a dropped row
            refuse_unusable(expression.name, whole[expression.name])
        raise


def _positions(mask: Bools | None) -> Ints | None:
    return None if mask is None or mask.all() else np.flatnonzero(mask)
