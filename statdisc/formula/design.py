"""The design: an `Encoder`, and the clean rows that it was learned from as a `Sample`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from statdisc.base.errors import StatdiscError, quote, silently
from statdisc.base.types import Bools, Coding, Data, Floats, Groups, Ints, Subset, Weights
from statdisc.formula import screening
from statdisc.formula.algebra import Formula
from statdisc.formula.coding import Recipe, fill_matrix, plan_columns
from statdisc.formula.dot import empty_columns, resolve_in_runs
from statdisc.formula.encoder import Encoder, inputs_of
from statdisc.formula.expression import Expression
from statdisc.formula.identifiers import find_identifiers, unnamed_columns
from statdisc.formula.names import callers_scope
from statdisc.formula.screening import Handling
from statdisc.formula.variable import Variable, is_missing, learn_variable, noting_unused, settled
from statdisc.formula.withheld import Withheld, bare_formula, bare_frame, masked, not_in_pickle
from statdisc.frames.columns import refuse_unusable
from statdisc.frames.frame import Frame, is_vector, pruned
from statdisc.frames.plain import screened
from statdisc.frames.reading import read_frame
from statdisc.frames.rows import read_labels, read_subset, read_weights, take_vector
from statdisc.learn.sample import Column, Sample, Term

#: A larger frame is not copied whole, if the sample already has most of it.
_TALL = 10_000
#: How often rows are dropped for a term that learns, and may then be undefined in others.
MOST_PASSES = 20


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
    withheld: Withheld | None = None  # if it comes from a pickle

    @property
    def index(self) -> pd.Index:
        """The index of the sample's rows."""
        return pruned(self.frame.index if self.rows is None else self.frame.index[self.rows])

    @property
    def used(self) -> Bools:
        """For each row of the frame, whether it is in the sample."""
        every = np.arange(len(self.frame))
        return np.isin(every, every if self.rows is None else self.rows)

    @property
    def learned(self) -> Bools:
        """The same for the rows that were `offered`."""
        self._require_offered()
        return self.used if self.subset is None else self.used[self.subset]

    @property
    def source(self) -> Frame:
        """What a fit with other arguments is given as its data."""
        return self.frame

    @property
    def weighted(self) -> bool:
        """Whether any row has a weight other than 1."""
        return self.sample.weights is not None

    @property
    def cautions(self) -> list[str]:
        """Which columns were left out, and why."""
        return self.formula.cautions(self.left_out)

    @property
    def constants(self) -> dict[str, Any]:
        """The functions and values that the formula took from the scope."""
        return self.formula.constants()

    def offered(self, names: Sequence[str]) -> Frame:
        """Some columns of the rows that were given to learn from, the incomplete ones too."""
        self._require_offered()
        return self.frame.take(_positions(self.subset), names)

    def _require_offered(self) -> None:
        if self.withheld and self.withheld.dropped:
            raise not_in_pickle("A call without new data", "the rows that the fit dropped")

    def bare(self, columns: Iterable[str]) -> Design:
        """The design for a pickle: the sample's rows, in the formula's columns and these."""
        names = [*inputs_of([self.formula.response, *self.formula.variables()]), *columns]
        variables = [self.encoder.response, *self.encoder.variables.values()]
        dtypes = {  # a term may go by the codes of its input
            name: masked(dtype, variable.unused)
            for variable in variables
            for name, dtype in zip(variable.expression.inputs, variable.types, strict=False)
            if isinstance(dtype, pd.CategoricalDtype)
        }
        frame = bare_frame(self.frame.only(names).take(self.rows), dtypes)
        others = self.frame.withheld.union(self.frame.own_names).difference(frame.names)
        n_rows, rows, dropped, gone = self.withheld or Withheld(len(self.frame), None, False, ())
        formula, constants = bare_formula(self.formula, n_rows)
        if self.rows is not None:
            rows = self.rows if rows is None else rows[self.rows]
            dropped = dropped or not self.learned.all()
        return replace(
            self,
            formula=formula,
            frame=replace(frame, withheld=others),
            subset=None,
            rows=np.arange(len(frame)) if dropped else None,  # None would say that it has all
            withheld=Withheld(n_rows, rows, dropped, gone + constants),
        )

    def read_labels(self, name: str, value: Any) -> Ints:
        """The user's groups or folds, as a code for each row of the sample."""
        return read_labels(name, self.for_frame(value), self.frame, self.rows)

    def for_frame(self, value: Any) -> Any:
        """A vector for the data's rows, less those that a pickle has left out."""
        n_rows, rows, *_ = self.withheld or (0, None)
        if rows is None or not is_vector(value) or len(value) != n_rows:
            return value
        return take_vector(value, self.frame.index, rows)

    def as_codes(self, terms: Sequence[Term]) -> Sample:
        """Some terms on the sample's rows, with their factors as codes."""
        variables, rows = self.encoder.variables, len(self.sample.y)
        numbers = term_numbers(self.formula, terms)
        columns, recipes = plan_columns(numbers, list(variables.values()), "codes", True, rows)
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
    not_in_dot: Sequence[str] = (),
    compact: bool = False,
) -> Design:
    """Apply a formula to data. Names that the data lacks come from the caller's `scope`.

    A `compact` design of factors alone may hold their codes as bytes, and is not for a method.
    """
    given, spared = None if data is None else read_frame(data), [weights, groups, *not_in_dot]
    resolve = partial(resolve_in_runs, formula, given, callers_scope() if scope is None else scope)
    parsed, whole, runs = resolve(not_in_dot=spared)
    all_weights, wanted = read_weights(weights, whole), read_subset(subset, whole)
    offered = np.ones(len(whole), dtype=bool) if wanted is None else wanted.copy()
    if all_weights is not None:
        offered &= all_weights != 0
    swept = [*unnamed_columns(parsed), *(runs.names if runs else ())]
    if found := find_identifiers(swept, parsed.response, whole, offered, groups is not None):
        with silently():  # the formula has had its say
            parsed, whole, runs = resolve(not_in_dot=[*spared, *found])
        parsed = parsed._replace(identifiers=tuple(found))
    frame = whole.only(inputs_of([parsed.response, *parsed.variables()])) if runs else whole
    if empty := empty_columns(parsed, frame, offered):
        parsed = parsed.without(empty)._replace(empty=tuple(empty))
    expressions = parsed.variables()
    every = [parsed.response, *expressions]
    required = every[:1] if missing == "keep" else every
    screening.refuse_counts(parsed.response)
    bare = offered.all() and all(len(t) == 1 and t[0].tree is None for t in parsed.terms)
    frame, X = screened(frame, inputs_of(every), inputs_of(expressions) if bare else ())
    used = screening.complete_rows(required, frame, offered, all_weights, missing)
    X = X if used.all() else None
    # What terms give may be the memory of their inputs, which the user could change later.
    copy_later = len(frame) > _TALL and all(e.tree is None for e in every) and used.all()
    frame = frame if copy_later or isinstance(data, Frame) else frame.snapshot()

    for passes in range(MOST_PASSES + 1):  # again without rows on which a term is undefined
        rows = _positions(used)
        clean = frame.take(rows, inputs_of(every))
        w = all_weights if all_weights is None or rows is None else all_weights[rows]
        every = every if passes else [settled(each, clean, w, frame) for each in every]
        learned = [learn_variable(every[0], clean, w, as_labels=True)]
        learned += [_learn_predictor(expression, clean, w, frame) for expression in every[1:]]
        last = passes == MOST_PASSES
        undefined = screening.undefined_rows(learned, len(required), clean, missing, last=last)
        if not undefined.any():
            break
        used[np.flatnonzero(used)[undefined]], X = False, None

    written = zip(learned, [parsed.response, *expressions], strict=True)
    (response, y), *predictors = [(noting_unused(v, e, clean, frame), x) for (v, x), e in written]
    screening.refuse_proportions(response, screening.trials_of(response, y, w), len(y))
    variables = tuple(variable for variable, _ in predictors)
    values = {v: found for v, (_, found) in enumerate(predictors)}
    cases = len(y) if w is None else max(w.sum(), len(y))
    screening.check_variables(response, variables, cases)
    if coding == "codes":  # which alone tells a method of an order
        screening.warn_of_lost_order(variables)
    intercept = parsed.intercept or coding != "regression"
    columns, recipes = plan_columns(parsed.numbered(), variables, coding, intercept, len(y))
    encoder = Encoder(response, dict(enumerate(variables)), columns, recipes)
    learners = {v: variable for v, variable in enumerate(variables) if variable.learns}
    read = clean.only(inputs_of(v.expression for v in learners.values())) if learners else None
    small = compact and not runs and all(0 < len(c.levels or ()) < 256 for c in columns)
    sample = Sample(
        X=fill_matrix(recipes, values, len(y), small=small) if X is None else X,
        y=y.astype(np.intp, copy=response.kind == "category"),
        classes=response.levels or (),
        columns=columns,
        weights=None if w is None or (w == 1).all() else w,
        intercept=intercept,
        relearn=None
        if read is None
        else _Relearn(bare_frame(read.numbered(), {}), learners, values, recipes, columns),
        groups=None if groups is None else read_labels("groups", groups, whole, rows),
    )
    dropped = int(offered.sum()) - len(y)
    if dropped:
        lost = frame.take(np.flatnonzero(offered & ~used), parsed.response.inputs)
        screening.warn_of_lost_classes(response, lost)
    if runs:
        parsed, frame = runs.formula(parsed), whole if isinstance(data, Frame) else whole.snapshot()
        runs = runs if rows is None else runs._replace(X=runs.X[rows])
        encoder, sample = runs.joined(parsed, encoder, sample, coding)
    elif copy_later and not isinstance(data, Frame):
        frame = frame.snapshot(_plain_columns(encoder, sample.X, frame))
    return Design(parsed, frame, wanted, rows, dropped, encoder, sample)


def term_numbers(formula: Formula, terms: Sequence[Term]) -> list[list[int]]:
    """For some of a formula's terms, the numbers of their variables."""
    wanted, each = (
        {term.variables for term in terms},
        zip(formula.terms, formula.numbered(), strict=True),
    )
    if not (found := [own for term, own in each if frozenset(v.name for v in term) in wanted]):
        raise StatdiscError("The fit has no terms.")
    return found


def without_constant_columns(design: Design) -> Design:
    """The design less the columns that never vary."""
    sample = design.sample
    if not sample.intercept:
        return design
    suspects = np.arange(len(sample.columns))
    for head in (sample.X[:2], sample.X[:32]):  # a glance clears most
        some = np.ascontiguousarray(head[:, suspects])
        suspects = suspects[~(np.fmax.reduce(some) > np.fmin.reduce(some))]
    X = sample.X
    constant = [
        j for j in suspects.tolist() if not np.fmax.reduce(X[:, j]) > np.fmin.reduce(X[:, j])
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
    columns: Sequence[Column]

    def __call__(self, train: Sample, rows: Ints) -> tuple[Floats, Sequence[Column]]:
        values = {v: found[rows] for v, found in self.values.items()}
        learning, every = self.frame.take(train.rows), self.frame.take(rows)
        for v, variable in self.learners.items():
            fresh = variable.relearned(learning, train.weights).read(every)
            if (is_missing(fresh) & ~is_missing(values[v])).any():
                raise StatdiscError(f"{quote(variable.name)} is undefined in held-out rows.")
            values[v] = fresh
        return fill_matrix(self.recipes, values, len(rows)), self.columns


def _plain_columns(encoder: Encoder, X: Floats, frame: Frame) -> dict[str, Floats]:
    """The data's columns of floats that stand in `X` as they are."""
    found = {}
    for j, (parts, joint) in enumerate(encoder.recipes):
        name = encoder.variables[parts[0].variable].expression.inputs[0]
        alone = len(parts) == 1 and parts[0].pick is None and not joint
        if alone and frame[name].dtype == np.float64:
            found[name] = X[:, j]
    return found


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
