"""What a design is, and the stages by which a formula and data become one.

The stages are the same for a frame in memory and for a source that is read in batches. Each kind
of data has a `Builder`, which answers the stages' questions in its own way.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Generic, NamedTuple, Self, TypeVar

import numpy as np

from statdisc.base.errors import AllRowsNeeded, StatdiscError, quote, silently
from statdisc.base.types import Bools, Coding, Groups, Ints, Subset, Weights
from statdisc.formula import screening
from statdisc.formula.algebra import Formula, Product, has_dot
from statdisc.formula.coding import plan_columns
from statdisc.formula.encoder import Encoder, inputs_of
from statdisc.formula.expression import Expression
from statdisc.formula.identifiers import Crosstab, identifiers_among
from statdisc.formula.names import callers_scope, resolve
from statdisc.formula.screening import Handling, RowCounts
from statdisc.formula.variable import Variable
from statdisc.formula.withheld import Withheld
from statdisc.frames.frame import Frame, is_vector
from statdisc.frames.reading import take_vector
from statdisc.learn.method import Method
from statdisc.learn.sample import Column, Term

#: The most times that the terms are learned. Each time may drop rows in which one is undefined.
_MOST_ROUNDS = 21


@dataclass(frozen=True, eq=False, kw_only=True)
class Design(ABC):
    """A formula applied to data: an encoder, and the sample that it was learned from."""

    formula: Formula
    encoder: Encoder
    sample: Any  # each kind of design has its own kind of `BaseSample`
    n_dropped: int
    gaps: Mapping[str, int]  # by variable, or by column if they were filled, the rows that lack it
    weighted: bool  # whether any row has a weight other than 1
    left_out: tuple[str, ...] = ()  # the columns that the sample lacks because they never vary
    n_filled: int = 0  # the rows in which any gap was filled
    withheld: Withheld | None = None  # if it comes from a pickle that left rows or data out

    @property
    @abstractmethod
    def frame(self) -> Frame:
        """The data's columns: with all their rows in memory, and with none for a source."""

    @property
    @abstractmethod
    def source(self) -> Any:
        """What a fit with other arguments is given as its data."""

    @abstractmethod
    def constant_columns(self) -> Sequence[int]:
        """The places of the sample's columns that never vary."""

    @abstractmethod
    def serves(self, method: Method) -> bool:
        """Whether another method with the same coding can learn from this sample."""

    @property
    def used(self) -> Bools:
        """For each row of the frame, whether it is in the sample."""
        raise AllRowsNeeded("This call")

    def read_labels(self, name: str, value: Any) -> Ints:
        """The user's groups or folds, as a code for each row of the sample."""
        raise AllRowsNeeded(f"Giving {name} to a search")

    @property
    def cautions(self) -> list[str]:
        """Which columns were left out, and why."""
        return self.formula.cautions(self.left_out)

    @property
    def constants(self) -> dict[str, Any]:
        """The functions and values that the formula took from the scope."""
        return self.formula.constants()

    def without_constant_columns(self) -> Self:
        """The design less the columns that never vary, if it has an intercept."""
        sample = self.sample
        if not (sample.intercept and (constant := self.constant_columns())):
            return self
        kept = sample.keep_columns(np.setdiff1d(np.arange(len(sample.columns)), constant))
        return replace(self, sample=kept, left_out=tuple(sample.columns[j].name for j in constant))

    def coded_encoder(self, terms: Sequence[Term], rows: int) -> Encoder:
        """The encoder of some terms, with each factor as one column of codes."""
        wanted = {term.variables for term in terms}
        each = zip(self.formula.terms, self.formula.numbered(), strict=True)
        numbers = [own for term, own in each if frozenset(v.name for v in term) in wanted]
        if not numbers:
            raise StatdiscError("The fit has no terms.")
        variables = self.encoder.variables
        columns, recipes = plan_columns(numbers, list(variables.values()), "codes", True, rows)
        return Encoder(self.encoder.response, variables, columns, recipes)

    def for_frame(self, value: Any) -> Any:
        """A vector for the data's rows, less those that a pickle has left out."""
        n_rows, rows, *_ = self.withheld or (0, None)
        if rows is None or not is_vector(value) or len(value) != n_rows:
            return value
        return take_vector(value, self.frame.index, rows)

    def built_from(self, old: Design) -> Self:
        """This design, noting any rows that were gone from the pickled `old` one that it refits."""
        return self


@dataclass(frozen=True, eq=False, kw_only=True)
class DesignOptions:
    """What a design depends on besides the formula and the data."""

    coding: Coding
    missing: Handling = "drop"
    weights: Weights = None
    groups: Groups = None
    subset: Subset = None
    #: Where to seek the names that the data lacks; None for the variables that the caller sees.
    scope: Mapping[str, Any] | None = None
    #: Columns that a dot leaves out besides the response, the weights and the groups.
    not_in_dot: Sequence[str] = ()
    #: The `further_terms` of steps.
    covariates: Sequence[str] = ()


class UsedRows(NamedTuple):
    """What the last checks need to know about the rows that a design keeps."""

    n_rows: int
    weight: float  # their total weight
    trials: tuple[int, int] | None  # from `screening.trials_of`
    dropped: Frame | None  # the response's inputs in the other rows, or one row for each label


class _EmptyColumns(Exception):
    """A dot took in these columns, which have no value."""


D = TypeVar("D", bound=Design)


class Builder(ABC, Generic[D]):
    """Builds one design. `build` has the stages, and the abstract methods follow their order.

    Lists of expressions or variables have the response first.
    """

    #: The data's columns, with any vectors that the formula took from the scope.
    frame: Frame
    formula: Formula
    #: Ends the error for data that offers no row.
    why_no_rows: str

    def __init__(self, text: str, options: DesignOptions) -> None:
        self.text, self.options = text, options
        self.scope = callers_scope() if options.scope is None else options.scope
        #: The terms that were undefined in some rows when they were last computed.
        self.undefined: list[str] = []

    def build(self) -> D:
        """Find what the dot stands for, and then learn the design."""
        options = self.options
        not_in_dot = [options.weights, options.groups, *options.not_in_dot]
        self.formula = self.parse(not_in_dot)
        screening.refuse_counts(self.formula.response)
        if covariates := tuple((text, self._covariates(text)) for text in options.covariates):
            read = (each.inputs for _, terms in covariates for term in terms for each in term)
            not_in_dot += chain.from_iterable(read)
            with silently():
                self.formula = self.parse(not_in_dot)
        names = self.unnamed_columns()
        tables = self.suspect_columns(names) if names else {}
        if found := identifiers_among(tables, len(names), grouped=options.groups is not None):
            with silently():  # the first parse has given any warnings
                self.formula = self.parse([*not_in_dot, *found])._replace(identifiers=tuple(found))
        self.formula = self.formula._replace(covariates=covariates)
        while True:
            try:
                return self._learn_design()
            except _EmptyColumns as more:
                empty = sorted(self.formula.empty + more.args, key=self.frame.names.index)
                self.formula = self.formula.without(empty)._replace(empty=tuple(empty))

    def _covariates(self, text: str) -> Sequence[Product]:
        """The terms of a step, which must be made of the data's columns."""
        if list(self.options.covariates).count(text) > 1:
            raise StatdiscError(
                f"Two steps adjust for {quote(text)}. Give one of them all the columns=, as a list."
            )
        whole = f"{self.formula.response.source} ~ {text}"
        try:
            formula = resolve(whole, self.frame, self.scope)[0]
        except StatdiscError as error:
            raise StatdiscError(f"adjust() cannot use {quote(text)}. {error}") from None
        if has_dot(whole) or not formula.terms:
            raise StatdiscError(f"The covariates {quote(text)} must be named, as in 'size + sex'.")
        self.frame.require(inputs_of(formula.variables()), "The data")
        return formula.terms

    def _learn_design(self) -> D:
        self.written = [self.formula.response, *self.formula.variables()]
        spared = self.options.missing in ("keep", "impute")
        #: The variables that a row must have in order to be used, and the others.
        self.required = self.written[:1] if spared else self.written
        self.optional = self.written[len(self.required) :]
        self.drop_incomplete_rows()
        terms = self.fix_levels()
        for _ in range(_MOST_ROUNDS):
            variables = self.learn_variables(terms)
            if used := self.confirm_rows(variables):
                self._check(variables, used)
                return self.finish(variables)
        raise screening.never_defined(self.undefined)

    def _check(self, variables: Sequence[Variable], used: UsedRows) -> None:
        response, *predictors = variables
        screening.refuse_proportions(response, used.trials, used.n_rows)
        screening.check_variables(response, predictors, max(used.weight, used.n_rows))
        if self.options.coding == "codes":  # no other coding tells a method of an order
            screening.warn_of_lost_order(predictors)
        if used.dropped is not None:
            screening.warn_of_lost_classes(response, used.dropped)

    @abstractmethod
    def parse(self, not_in_dot: Sequence[Any]) -> Formula:
        """Read the formula against the data's columns, and set `frame`."""

    def unnamed_columns(self) -> list[str]:
        """The columns that are among the terms only because a dot stood for them."""
        from_dot = (
            filter(self.formula.is_from_dot, self.formula.variables())
            if self.formula.from_dot
            else ()
        )
        return [v.inputs[0] for v in from_dot if v.inputs[0] not in self.formula.named]

    @abstractmethod
    def suspect_columns(self, names: Sequence[str]) -> Mapping[str, Crosstab | None]:
        """For each of these columns that may be an identifier, the classes at its values."""

    @abstractmethod
    def drop_incomplete_rows(self) -> None:
        """Leave out the rows that lack a `required` variable, and call `check_counts`."""

    @abstractmethod
    def fix_levels(self) -> list[Expression]:
        """The `written` variables with the levels and breaks of their functions as constants."""

    @abstractmethod
    def learn_variables(self, terms: Sequence[Expression]) -> list[Variable]:
        """Learn each term's constants, such as a mean or knots, and each factor's levels."""

    @abstractmethod
    def confirm_rows(self, variables: Sequence[Variable]) -> UsedRows | None:
        """Drop the rows in which a term is undefined. None asks to learn the variables again."""

    @abstractmethod
    def finish(self, variables: Sequence[Variable]) -> D:
        """The design, with its sample."""

    def check_counts(self, counts: RowCounts) -> None:
        """Refuse the loss of rows where that is an error. An empty column restarts the build."""
        if not counts.offered:
            raise StatdiscError(f"There are no rows to fit{self.why_no_rows}.")
        if empty := {name for name, rows in counts.gaps.items() if rows == counts.offered}:
            from_dot = (
                v.inputs[0] for v in self.written if v.name in empty and self.formula.is_from_dot(v)
            )
            names = [name for name in from_dot if self.frame[name].ndim == 1]
            if self.options.missing == "impute":  # but a spreadsheet's blank columns mean nothing
                names = [name for name in names if name.startswith("Unnamed: ")]
            if names:
                raise _EmptyColumns(*names)
        screening.check_row_counts(counts, self.required, self.options.missing)

    def gaps_of_predictors(self, counts: RowCounts) -> dict[str, int]:
        """For each variable that lost rows to its gaps, their number."""
        return {v.name: counts.gaps[v.name] for v in self.required[1:] if counts.gaps.get(v.name)}

    @property
    def intercept(self) -> bool:
        """Whether the design has one. Only a regression can do without."""
        return self.formula.intercept or self.options.coding != "regression"

    def encoder(self, variables: Sequence[Variable], rows: int) -> Encoder:
        """Plan the columns. `rows` is how many rows of the matrix will be in memory at once."""
        response, *predictors = variables
        terms, coding = self.formula.numbered(), self.options.coding
        columns, recipes = plan_columns(terms, predictors, coding, self.intercept, rows)
        number = (
            {each: v for v, each in enumerate(self.formula.variables())}
            if self.formula.covariates
            else {}
        )
        for k, (text, own) in enumerate(self.formula.covariates):
            terms = [[number[each] for each in term] for term in own]
            more, made = plan_columns(terms, predictors, "contrasts", True, rows)
            mark = f" (covariate {k + 1})" if k else " (covariate)"
            columns += tuple(
                Column(c.name + mark, Term(c.term.name + mark, c.term.variables), j, covariate=text)
                for j, c in enumerate(more, len(columns))
            )
            recipes += made
        return Encoder(response, dict(enumerate(predictors)), columns, recipes)
