"""A formula applied to a source: its encoder, and the sums that stand for its rows.

Levels are first sought in the columns of labels alone, which is quick. The first full pass then
shows whether gaps in the other columns have made a difference, and only then is it repeated.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from statdisc.core import limits
from statdisc.core.errors import StatdiscError, quote, silently
from statdisc.core.sample import Term
from statdisc.core.sums import Summand, Summed
from statdisc.core.types import Coding
from statdisc.formula import screening
from statdisc.formula.algebra import Formula
from statdisc.formula.coding import plan_columns
from statdisc.formula.design import left_out_cautions, term_numbers
from statdisc.formula.dot import resolve
from statdisc.formula.encoder import Encoder, inputs_of
from statdisc.formula.expression import Expression
from statdisc.formula.frame import Frame
from statdisc.formula.screening import Handling
from statdisc.formula.variable import Variable, learn_variable
from statdisc.streams.examples import Examples
from statdisc.streams.reading import Counts, Reading, Rows, first_pass, on_rows, on_sample
from statdisc.streams.screen import Losses, Screen, check_losses, empty_columns
from statdisc.streams.stream import Batch, Stream
from statdisc.streams.terms import TermLearner, learns_numbers, needs_rows

T = TypeVar("T")
_MOST_TRIES = 20


@dataclass(frozen=True, eq=False)
class StreamedDesign:
    """The counterpart of `Design`. Weights are `counted` if all are whole numbers."""

    formula: Formula
    stream: Stream
    reading: Reading
    sample: Summed
    n_dropped: int
    weighted: bool
    counted: bool
    learned: bool  # whether a term took more than its levels from the rows
    summand: Summand  # of the sample's sums
    left_out: tuple[str, ...] = ()

    @property
    def source(self) -> Any:
        """The user's data."""
        return self.stream.source.data

    @property
    def frame(self) -> Frame:
        """Its columns, without rows."""
        return self.stream.header

    @property
    def constants(self) -> dict[str, Any]:
        """The functions and values that the formula took from the scope."""
        return self.formula.constants()

    def has_sums(self, summand: Summand) -> bool:
        """Whether the sample's sums are those of this summand."""
        return summand == self.summand

    @property
    def encoder(self) -> Encoder:
        return self.reading.encoder

    @property
    def cautions(self) -> list[str]:
        """Which columns were left out, and why."""
        return left_out_cautions(self.formula.empty, self.left_out)

    def total(
        self, job: Callable[[Rows], T], label: str, also: Iterable[str] = (), **options: Any
    ) -> T:
        """The sum of a job over the clean rows, as in `Stream.total`. It may read more columns."""
        each, columns = partial(on_rows, self.reading, job), [*self.reading.columns, *also]
        return self.stream.total(each, columns, label, width=self.reading.width, **options)

    def recoded(
        self, coding: Coding, terms: Sequence[Term], summand: Callable[[Encoder], Summand]
    ) -> StreamedDesign:
        """Some terms on the same rows, coded another way and with other sums. It takes a pass."""
        numbers, variables = (
            term_numbers(self.formula, terms),
            list(self.encoder.variables.values()),
        )
        columns, recipes = plan_columns(numbers, variables, coding, True, 0)
        encoder = replace(self.encoder, columns=columns, recipes=recipes)
        reading = replace(self.reading, encoder=encoder)
        sums = _method_pass(self.stream, reading, summand(encoder))
        return replace(
            self, reading=reading, sample=replace(self.sample, columns=columns, sums=sums)
        )

    def without_constant_columns(self) -> StreamedDesign:
        """The design less the columns that never vary."""
        sample, varies = self.sample, self.sample.sums.varies
        if not sample.intercept or varies.all():
            return self
        names = tuple(sample.columns[j].name for j in np.flatnonzero(~varies))
        return replace(self, sample=sample.keep_columns(np.flatnonzero(varies)), left_out=names)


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
    _check_arguments(request, stream := Stream(data))
    spared = [request.weights, request.groups, *not_in_dot]
    parsed, _ = resolve(formula, stream.header, scope, not_in_dot=spared)
    screening.refuse_counts(parsed.response)
    while True:
        try:
            return _Survey(parsed, stream, request).design()
        except _Empty as found:
            empty = sorted(parsed.empty + found.args, key=stream.header.names.index)
            parsed = parsed.without(empty)._replace(empty=tuple(empty))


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
        stream.code_text(name for name in inputs_of(self.every) if name not in computed)

    def design(self) -> StreamedDesign:
        fixed = [e for e in self.screen.required if e.tree and not needs_rows(e)]
        outdated: list[Expression] = []  # terms as they were learned from rows since dropped
        for tries in range(_MOST_TRIES):
            screen = replace(self.screen, defined=fixed + outdated)
            learner = TermLearner(self.stream, screen, self._review)
            terms = learner.learn(self.every)
            each = zip(terms[: self.needed], self.every, strict=False)
            fresh = [term for term, old in each if term is not old]
            screen = replace(screen, defined=fixed + outdated + fresh)
            variables, dropped = self._variables(terms, screen, skim=not tries)
            reading = self._reading(variables, replace(self.screen, defined=list(outdated)))
            job = partial(first_pass, reading, summand := self.request.summand(reading.encoder))
            losses, counts, sums = self.stream.total(
                job, reading.columns, "sums", width=reading.width
            )
            self._review(losses)
            assert counts is not None
            every_level = all(rows.all() for rows in (counts.classes, *counts.levels.values()))
            if every_level and learner.rows in (None, losses.used):
                self._check(reading.encoder, counts, losses, dropped)
                return self._finished(reading, losses, counts, sums, summand)
            outdated += [] if learner.rows in (None, losses.used) else fresh
        raise StatdiscError(
            f"{quote(outdated[-1].name)}: undefined in further rows each time that it is learned "
            "without those in which it was. Give it fixed numbers."
        )

    def _review(self, losses: Losses) -> None:
        if empty := empty_columns(self.parsed, losses):
            raise _Empty(*empty)
        check_losses(self.screen, losses, self.request.missing)

    def _variables(
        self, terms: list[Expression], screen: Screen, *, skim: bool
    ) -> tuple[list[Variable], Examples | None]:
        """The variables with their levels, and the response in the rows that were dropped."""
        header, response = self.stream.header, terms[0]
        plain = {e for e in terms[1:] if not e.tree and header[e.inputs[0]].dtype.kind in "fiu"}
        sought = [response, *(term for term in terms[1:] if term not in plain)]
        # The count in the message of missing="raise" must be that of all columns.
        if skim and self.request.missing != "raise":
            required = [e for e in screen.required if e is screen.required[0] or e not in plain]
            screen = replace(
                screen, required=required, others=[e for e in screen.others if e not in plain]
            )
        job = partial(_examples, screen, sought)
        losses, examples, dropped = self.stream.total(job, screen.columns, "levels")
        self._review(losses)
        learned = [
            learn_variable(
                replace(term, row_by_row=True),
                self.stream.as_text(each.table),
                None,
                as_labels=not k,
            )[0]
            for k, (term, each) in enumerate(zip(sought, examples, strict=True))
        ]
        with silently():  # what is refused is refused before the long pass
            self._check_variables(learned, losses.used if screen.weights is None else limits.CASES)
        known = dict(zip(sought[1:], learned[1:], strict=True))
        return [learned[0], *(known.get(e) or Variable(e, (), None) for e in terms[1:])], dropped

    def _reading(self, variables: list[Variable], screen: Screen) -> Reading:
        (response, *predictors), coding = variables, self.request.coding
        number = {expression: v for v, expression in enumerate(self.every[1:])}
        terms = [[number[variable] for variable in term] for term in self.parsed.terms]
        intercept = self.parsed.intercept or coding != "regression"
        columns, recipes = plan_columns(terms, predictors, coding, intercept, 0)
        encoder = Encoder(response, dict(enumerate(predictors)), columns, recipes)
        return Reading(screen, encoder, self.request.groups, intercept)

    def _check_variables(self, variables: Sequence[Variable], cases: float) -> None:
        predictors = [(variable, np.empty(0)) for variable in variables[1:]]
        screening.check_variables(self.parsed, variables[0], predictors, cases)

    def _check(
        self, encoder: Encoder, counts: Counts, losses: Losses, dropped: Examples | None
    ) -> None:
        """The refusals and warnings of a design in memory."""
        if (total := counts.classes.sum()) > limits.CASES:
            raise StatdiscError(
                f"weights count cases, and these sum to {total:.3g}; the limit is {limits.CASES:g}."
            )
        for name, rows in losses.unexplained.items():
            screening.warn_of_undefined(name, rows)
        screening.refuse_proportions(encoder.response, counts.trials, losses.used)
        variables = [encoder.response, *encoder.variables.values()]
        self._check_variables(variables, max(total, losses.used))
        for column in (v.expression for v in variables[1:] if v.expression in self.parsed.swept):
            if (
                screening.is_id_name(column.name)
                and self.stream.header[column.name].dtype.kind in "iu"
            ):
                screening.warn_of_identifier(column)
        if dropped and dropped.keys:
            screening.warn_of_lost_classes(encoder.response, self.stream.as_text(dropped.table))

    def _finished(
        self, reading: Reading, losses: Losses, counts: Counts, sums: Any, summand: Summand
    ) -> StreamedDesign:
        encoder = reading.encoder
        sample = Summed(
            np.empty((0, len(encoder.columns))),
            np.empty(0, dtype=np.intp),
            labels := encoder.response.levels or (),
            encoder.columns,
            intercept=reading.intercept,
            all_classes=labels,
            all_counts=counts.classes,
            size=losses.used,
            least_weight=float(counts.weights.low),
            sums=sums,
            make_pass=partial(_method_pass, self.stream, reading),
            group_count=None if counts.groups is None else len(counts.groups),
        )
        weighted = not counts.weights.low == counts.weights.high == 1
        learned = any(map(learns_numbers, self.every))
        facts = losses.offered - losses.used, weighted, not counts.fractions, learned
        return StreamedDesign(self.parsed, self.stream, reading, sample, *facts, summand)


def _examples(
    screen: Screen, sought: list[Expression], batch: Batch
) -> tuple[Losses, tuple[Examples, ...], Examples | None]:
    found = screen(batch)
    used, lost = found.rows_of(batch.frame), np.flatnonzero(found.offered & ~found.used)
    examples = tuple(Examples.of(e, used, as_labels=not k) for k, e in enumerate(sought))
    if not len(lost):
        return found.losses, examples, None
    return found.losses, examples, Examples.of(sought[0], batch.frame.take(lost), as_labels=True)


def _method_pass(stream: Stream, reading: Reading, summand: Summand) -> Any:
    job = partial(on_rows, reading, partial(on_sample, summand))
    return stream.total(job, reading.columns, "sums", width=reading.width)
