"""From a formula and a source to a design, by the steps that `build_design` takes in memory.

The levels are guessed as cheaply as they can be: from the first piece, or from the columns of
labels alone. The first full pass shows whether the guess was right, and is repeated only if not.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from statdisc.base import limits
from statdisc.base.errors import StatdiscError, silently
from statdisc.base.types import Coding
from statdisc.formula import screening
from statdisc.formula.algebra import Formula
from statdisc.formula.coding import plan_columns
from statdisc.formula.design import MOST_PASSES
from statdisc.formula.dot import resolve
from statdisc.formula.encoder import Encoder, inputs_of
from statdisc.formula.expression import Expression
from statdisc.formula.screening import Handling
from statdisc.formula.tree import Input, Operation, walk
from statdisc.formula.variable import Variable, learn_variable
from statdisc.frames.advice import advising
from statdisc.frames.columns import distinct
from statdisc.frames.frame import Frame
from statdisc.frames.rows import check_cases
from statdisc.learn.sums import Summand, Summed
from statdisc.streams.batch import Batch
from statdisc.streams.design import StreamedDesign, method_pass
from statdisc.streams.examples import Examples
from statdisc.streams.identifiers import find_identifiers
from statdisc.streams.order import FACTORS, refuse_lost_order
from statdisc.streams.reading import Counts, Reading, first_pass
from statdisc.streams.screen import RowCounts, Screen, check_row_counts, empty_columns, values_of
from statdisc.streams.stream import Stream
from statdisc.streams.terms import TermLearner, learns_numbers


class Request(NamedTuple):
    """What a design is wanted for. `summand` gives the first sums for an encoder."""

    coding: Coding
    missing: Handling
    weights: Any
    groups: Any
    subset: Any
    summand: Callable[[Encoder], Summand]


class _Empty(Exception):
    """A dot took in columns that have no value."""


def stream_design(
    formula: str, data: Any, request: Request, scope: Mapping[str, Any], not_in_dot: Sequence[Any]
) -> StreamedDesign:
    """Apply a formula to a source, and add up the method's first sums."""
    stream = Stream(data)
    with advising(stream.engine):
        return _design(formula, stream, request, scope, not_in_dot)


def _design(
    formula: str,
    stream: Stream,
    request: Request,
    scope: Mapping[str, Any],
    not_in_dot: Sequence[Any],
) -> StreamedDesign:
    _check_arguments(request, stream)
    spared = [request.weights, request.groups, *not_in_dot]
    parsed, _ = resolve(formula, stream.header, scope, not_in_dot=spared)
    screening.refuse_counts(parsed.response)
    for term in (parsed.response, *parsed.variables()):
        refuse_lost_order(term, stream)
    stream.exact |= {stream.header.header(name) for name in _labels(parsed, request.groups)}
    if found := find_identifiers(parsed, stream, request.weights, request.groups is not None):
        parsed = parsed.without(found)
        parsed = parsed._replace(swept=parsed.swept.difference(found), identifiers=tuple(found))
    while True:
        try:
            return _Survey(parsed, stream, request).design()
        except _Empty as found:
            empty = sorted(parsed.empty + found.args, key=stream.header.names.index)
            parsed = parsed.without(empty)._replace(empty=tuple(empty))


def _labels(formula: Formula, groups: str | None) -> Iterator[str]:
    """The columns whose values are labels, even if they are numbers."""
    yield from filter(None, [groups, not formula.response.tree and formula.response.inputs[0]])
    for term in (formula.response, *formula.variables()):
        for node in walk(term.tree) if term.tree else ():
            if isinstance(node, Operation) and node.name in FACTORS:
                yield from (term.inputs[x.number] for x in node.arguments if isinstance(x, Input))


def _check_arguments(request: Request, stream: Stream) -> None:
    if request.subset is not None:
        raise StatdiscError(
            "subset= takes a value for each row, which data that is read in batches cannot be "
            "matched with. Filter the source instead, as in data[data['year'] > 2007] in Dask, "
            "or with its filter() in the others."
        )
    for name, given in (("weights", request.weights), ("groups", request.groups)):
        if not (given is None or isinstance(given, str)):
            raise StatdiscError(
                f"For data that is read in batches, {name} must be the name of one of its columns."
            )
        stream.header.require([] if given is None else [given], "The data")


class _Survey:
    """Finds the rows, the terms' constants and the levels, until they agree with each other."""

    def __init__(self, parsed: Formula, stream: Stream, request: Request) -> None:
        self.parsed, self.stream, self.request = parsed, stream, request
        self.every = [parsed.response, *parsed.variables()]
        self.needed = 1 if request.missing == "keep" else len(self.every)
        required, others = self.every[: self.needed], self.every[self.needed :]
        self.screen = Screen(required, others, (), request.weights)
        computed = inputs_of(expression for expression in self.every if expression.tree)
        stream.code_text([name for name in inputs_of(self.every) if name not in computed])

    def design(self) -> StreamedDesign:
        return self._at_a_glance() or self._thoroughly()

    def _at_a_glance(self) -> StreamedDesign | None:
        """For numbers alone, the design in one pass, if the first piece has every class."""
        response, *predictors = self.every
        if response.tree or not all(map(self._is_number, predictors)):
            return None
        screen = Screen([response], (), (), None)
        try:
            _, (examples,), _ = self.stream.glance(
                partial(_examples, screen, [response]), screen.columns
            )
            classes = self._variable(response, examples, True)
            with silently():
                self._check_variables([classes], limits.CASES)
        except StatdiscError:  # all rows may tell otherwise
            return None
        reading = self._reading(
            [classes, *(Variable(e, (), None) for e in predictors)], self.screen
        )
        if classes.merged or _other_labels(classes, self.stream.as_text(examples.table)):
            return None
        summand = self.request.summand(reading.encoder)
        job = partial(_with_other_labels, classes, partial(first_pass, reading, summand))
        others, (row_counts, counts, sums) = self._sums(job, reading)
        if others:
            return None
        self._review(row_counts)
        if not counts.classes.all():
            return None
        self._check(reading.encoder, counts, row_counts, None)
        return self._finished(reading, row_counts, counts, sums, summand)

    def _thoroughly(self) -> StreamedDesign:
        screen, learner = self.screen, TermLearner(self.stream, self._review)
        settled = learner.settled(self.every, screen)
        for tries in range(MOST_PASSES):
            terms = learner.learned(settled, screen)
            stricter = screen.defining(terms[: self.needed])
            variables, dropped = self._variables(terms, stricter, skim=not tries)
            reading = self._reading(variables, screen)
            summand = self.request.summand(reading.encoder)
            row_counts, counts, sums = self._sums(partial(first_pass, reading, summand), reading)
            self._review(row_counts)
            if learner.rows not in (None, row_counts.used):  # they learned from dropped rows
                screen = stricter
            elif all(rows.all() for rows in (counts.classes, *counts.levels.values())):
                self._check(reading.encoder, counts, row_counts, dropped)
                return self._finished(reading, row_counts, counts, sums, summand)
        raise screening.never_defined(row_counts.undefined)

    def _review(self, row_counts: RowCounts) -> None:
        if empty := empty_columns(self.parsed, row_counts):
            raise _Empty(*empty)
        check_row_counts(self.screen, row_counts, self.request.missing)

    def _is_number(self, variable: Expression) -> bool:
        """Whether it is a plain column of numbers, which has nothing to learn."""
        return not variable.tree and self.stream.header[variable.inputs[0]].dtype.kind in "fiu"

    def _sums(self, job: Callable[[Batch], Any], reading: Reading) -> Any:
        return self.stream.total(job, reading.columns, "sums", width=reading.width)

    def _variables(
        self, terms: list[Expression], screen: Screen, *, skim: bool
    ) -> tuple[list[Variable], Examples | None]:
        """The variables with their levels, and the response in the rows that were dropped."""
        response, *predictors = terms
        numbers = set(filter(self._is_number, predictors))
        sought = [response, *(term for term in predictors if term not in numbers)]
        if skim and self.request.missing != "raise":  # whose message counts gaps in all columns
            screen = screen.ignoring(numbers - {response})
        job = partial(_examples, screen, sought)
        row_counts, examples, dropped = self.stream.total(job, screen.columns, "levels")
        self._review(row_counts)
        learned = list(map(self._variable, sought, examples, (not k for k in range(len(sought)))))
        with silently():  # what is refused is refused before the long pass
            self._check_variables(
                learned, row_counts.used if screen.weights is None else limits.CASES
            )
        known = dict(zip(sought[1:], learned[1:], strict=True))
        return [learned[0], *(known.get(e) or Variable(e, (), None) for e in predictors)], dropped

    def _variable(self, term: Expression, examples: Examples, is_response: bool) -> Variable:
        frame = self.stream.as_text(examples.table)
        values_of(term, frame)  # which tries the term on rows from different batches
        return learn_variable(replace(term, row_by_row=True), frame, None, as_labels=is_response)[0]

    def _reading(self, variables: list[Variable], screen: Screen) -> Reading:
        (response, *predictors), coding = variables, self.request.coding
        number = {expression: v for v, expression in enumerate(self.every[1:])}
        terms = [[number[variable] for variable in term] for term in self.parsed.terms]
        intercept = self.parsed.intercept or coding != "regression"
        columns, recipes = plan_columns(terms, predictors, coding, intercept, 0)
        encoder = Encoder(response, dict(enumerate(predictors)), columns, recipes)
        return Reading(screen, encoder, self.request.groups, intercept)

    def _check_variables(self, variables: Sequence[Variable], cases: float) -> None:
        screening.check_variables(variables[0], variables[1:], cases)

    def _check(
        self, encoder: Encoder, counts: Counts, row_counts: RowCounts, dropped: Examples | None
    ) -> None:
        """The refusals and warnings of a design in memory."""
        total, used = counts.classes.sum(), row_counts.used
        check_cases(total)
        for name, rows in row_counts.unexplained.items():
            screening.warn_of_undefined(name, rows)
        screening.refuse_proportions(encoder.response, counts.trials, used)
        variables = [encoder.response, *encoder.variables.values()]
        self._check_variables(variables, max(total, used))
        if dropped and dropped.keys:
            screening.warn_of_lost_classes(encoder.response, self.stream.as_text(dropped.table))

    def _finished(
        self, reading: Reading, row_counts: RowCounts, counts: Counts, sums: Any, summand: Summand
    ) -> StreamedDesign:
        encoder, labels = reading.encoder, reading.encoder.classes
        sample = Summed(
            labels,
            encoder.columns,
            intercept=reading.intercept,
            all_classes=labels,
            all_counts=counts.classes,
            size=row_counts.used,
            lightest=float(counts.weights.low),
            sums=sums,
            make_pass=partial(method_pass, self.stream, reading),
            group_count=None if counts.groups is None else len(counts.groups),
        )
        weighted = not counts.weights.low == counts.weights.high == 1
        learned = any(map(learns_numbers, self.every))
        facts = row_counts.offered - row_counts.used, weighted, not counts.fractions, learned
        return StreamedDesign(self.parsed, self.stream, reading, sample, *facts, summand)


def _other_labels(response: Variable, frame: Frame) -> int:
    """How many labels of a plain response, used or not, are not exactly its classes."""
    labels = distinct(response.name, frame[response.expression.inputs[0]])[1]
    return len(set(labels) - set(response.levels or ()))


def _with_other_labels(response: Variable, job: Callable[[Batch], Any], batch: Batch) -> Any:
    return _other_labels(response, batch.frame), job(batch)


def _examples(
    screen: Screen, sought: list[Expression], batch: Batch
) -> tuple[RowCounts, tuple[Examples, ...], Examples | None]:
    found = screen(batch)
    used, lost = found.rows_of(batch.frame), np.flatnonzero(found.offered & ~found.used)
    examples = tuple(Examples.of(e, used, as_labels=not k) for k, e in enumerate(sought))
    if not len(lost):
        return found.row_counts, examples, None
    dropped = Examples.of(sought[0], batch.frame.take(lost), as_labels=True)
    return found.row_counts, examples, dropped
