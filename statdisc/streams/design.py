"""The design of a source: its encoder, and the sums that stand for its rows."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self, TypeVar

import numpy as np

from statdisc.base import limits
from statdisc.base.errors import StatdiscError, silently
from statdisc.formula import screening
from statdisc.formula.algebra import Formula
from statdisc.formula.building import Builder, Design, DesignOptions, UsedRows
from statdisc.formula.encoder import Encoder, inputs_of
from statdisc.formula.expression import Expression
from statdisc.formula.identifiers import Crosstab, suspects
from statdisc.formula.names import resolve
from statdisc.formula.screening import RowCounts
from statdisc.formula.variable import Variable, learn_variable
from statdisc.frames.advice import advising
from statdisc.frames.columns import distinct
from statdisc.frames.frame import Frame
from statdisc.frames.reading import check_cases
from statdisc.learn.method import Method
from statdisc.learn.sample import Term
from statdisc.learn.sums import Summand, Summed
from statdisc.streams.batch import Batch
from statdisc.streams.examples import Examples
from statdisc.streams.factors import label_inputs, refuse_lost_order
from statdisc.streams.reading import CleanBatch, Reading, RowFilter, first_pass, on_rows, values_of
from statdisc.streams.stream import Stream
from statdisc.streams.terms import TermLearner, learns_numbers

T = TypeVar("T")
#: From the design's encoder to the function of a batch whose total a method needs first.
FirstSums = Callable[[Encoder], Summand]


@dataclass(frozen=True, eq=False, kw_only=True)
class StreamedDesign(Design):
    """A design whose rows stay in their source."""

    sample: Summed
    stream: Stream
    reading: Reading
    summand: Summand  # whose total is `sample.sums`
    counted: bool  # whether all weights are whole numbers
    has_learned_terms: bool  # whether a term learned more from the rows than its levels

    @property
    def frame(self) -> Frame:
        return self.stream.header

    @property
    def source(self) -> Any:
        return self.stream.readable().data

    def constant_columns(self) -> list[int]:
        return np.flatnonzero(~self.sample.sums.varies).tolist()

    def serves(self, method: Method) -> bool:
        return method.first_sums() == self.summand

    def total(
        self, job: Callable[[CleanBatch], T], label: str, also: Iterable[str] = (), **options: Any
    ) -> T:
        """The sum of a job over the clean rows, as in `Stream.total`. It may read more columns."""
        each, columns = partial(on_rows, self.reading, job), [*self.reading.columns, *also]
        return self.stream.total(each, columns, label, width=self.reading.width, **options)

    def as_codes(self, terms: Sequence[Term], first_sums: FirstSums) -> Self:
        """Some terms on the same rows, with factors as codes and other sums. It takes a pass."""
        encoder = self.coded_encoder(terms, 0)
        reading = replace(self.reading, encoder=encoder)
        sums = _total(self.stream, reading, first_sums(encoder))
        sample = replace(self.sample, columns=encoder.columns, sums=sums)
        return replace(self, encoder=encoder, reading=reading, sample=sample)


def stream_design(formula: str, data: Any, first_sums: FirstSums, **options: Any) -> StreamedDesign:
    """Apply a formula to a source with the `DesignOptions`, and add up a method's first sums."""
    stream = Stream(data)
    with advising(stream.engine):
        return _StreamBuilder(formula, DesignOptions(**options), stream, first_sums).build()


class _StreamBuilder(Builder[StreamedDesign]):
    """Builds the design of a source in as few passes as it can.

    It guesses the levels from the first piece, or from the columns of labels alone. The pass that
    adds up the method's sums shows whether the guess was right, and is repeated only if not.
    """

    why_no_rows = ": the weights leave none"

    def __init__(
        self, text: str, options: DesignOptions, stream: Stream, first_sums: FirstSums
    ) -> None:
        super().__init__(text, options)
        if options.subset is not None:
            raise StatdiscError(
                "subset= takes a value for each row, which data that is read in batches cannot be "
                "matched with. Filter the source instead, as in data[data['year'] > 2007] in Dask, "
                "or with its filter() in the others."
            )
        self.stream, self.frame, self.first_sums = stream, stream.header, first_sums
        self.weights = self._column("weights", options.weights)
        self.groups = self._column("groups", options.groups)

    def _column(self, argument: str, given: Any) -> str | None:
        if not (given is None or isinstance(given, str)):
            raise StatdiscError(
                f"For data that is read in batches, {argument} must be the name of one of its "
                "columns."
            )
        self.frame.require([] if given is None else [given], "The data")
        return given

    def parse(self, not_in_dot: Sequence[Any]) -> Formula:
        formula, _ = resolve(self.text, self.frame, self.scope, not_in_dot)
        labels = [self.groups, None if formula.response.tree else formula.response.inputs[0]]
        for term in (formula.response, *formula.variables()):
            refuse_lost_order(term, self.stream)
            labels += label_inputs(term)
        self.stream.exact |= {self.frame.header(name) for name in labels if name}
        return formula

    def suspect_columns(self, names: Sequence[str]) -> Mapping[str, Crosstab | None]:
        """This takes a pass only if the first piece has a suspect."""
        rows = RowFilter([self.formula.response], (), (), self.weights)
        try:
            cleared = self.stream.on_first_piece(
                partial(_cleared, rows, names), [*rows.columns, *names]
            )
        except StatdiscError:  # the first piece may be empty
            cleared = {}
        if not (doubtful := [name for name in names if name not in cleared]):
            return {}
        learner = TermLearner(self.stream)
        (response,) = learner.learned(learner.with_fixed_levels(rows.required, rows), rows)
        job = partial(_crosstabs, rows, response, doubtful)
        return self.stream.total(job, [*rows.columns, *doubtful], "identifiers")

    def drop_incomplete_rows(self) -> None:
        """Every later pass drops them, and checks their counts at its end."""
        self.row_filter = self.stricter = RowFilter(self.required, self.optional, (), self.weights)
        self.learner = TermLearner(self.stream)
        computed = inputs_of(each for each in self.written if each.tree)
        self.stream.code_text([name for name in inputs_of(self.written) if name not in computed])
        #: The ways of finding the levels that are still to be tried, from the cheapest.
        self.ways = iter(["first piece", "labels alone"])

    def fix_levels(self) -> list[Expression]:
        return self.learner.with_fixed_levels(self.written, self.row_filter, self.check_counts)

    def learn_variables(self, terms: Sequence[Expression]) -> list[Variable]:
        self.way, self.dropped = next(self.ways, "all columns"), None
        if self.way == "first piece":
            return self._from_first_piece(terms) or self.learn_variables(terms)
        response, *predictors = terms = self.learner.learned(
            terms, self.row_filter, self.check_counts
        )
        rows = self.stricter = self.row_filter.defining(terms[: len(self.required)])
        numbers = set(filter(self._is_number, predictors))
        # The error for missing="raise" counts the gaps in all columns.
        if self.way == "labels alone" and self.options.missing != "raise":
            rows = rows.ignoring(numbers - {response})
        sought = [response, *(term for term in predictors if term not in numbers)]
        job = partial(_examples, rows, sought)
        counts, examples, self.dropped = self.stream.total(job, rows.columns, "levels")
        self.check_counts(counts)
        cases = counts.used if self.weights is None else limits.CASES
        classes, *factors = self._from_examples(sought, examples, cases)
        known = dict(zip(sought[1:], factors, strict=True))
        return [classes, *(known.get(e) or Variable(e, (), None) for e in predictors)]

    def _from_first_piece(self, terms: Sequence[Expression]) -> list[Variable] | None:
        """If all predictors are plain numbers, a guess at the classes, which takes no pass."""
        response, *predictors = terms
        if response.tree or not all(map(self._is_number, predictors)):
            return None
        rows = RowFilter([response], (), (), None)
        try:
            _, examples, _ = self.stream.on_first_piece(
                partial(_examples, rows, [response]), rows.columns
            )
            (classes,) = self._from_examples([response], examples, limits.CASES)
        except StatdiscError:  # the other pieces may mend the fault, such as a single class
            return None
        if classes.merged or _other_labels(classes, self.stream.as_text(examples[0].table)):
            return None
        return [classes, *(Variable(e, (), None) for e in predictors)]

    def _from_examples(
        self, terms: Sequence[Expression], examples: Sequence[Examples], cases: float
    ) -> list[Variable]:
        """The variables with their levels. They are checked now, ahead of the long pass."""
        variables: list[Variable] = []
        for term, own in zip(terms, examples, strict=True):
            frame = self.stream.as_text(own.table)
            values_of(term, frame)  # refuses a term whose value depends on the batch
            term = replace(term, row_by_row=True)
            variables.append(learn_variable(term, frame, None, as_labels=not variables)[0])
        with silently():
            screening.check_variables(variables[0], variables[1:], cases)
        return variables

    def _is_number(self, variable: Expression) -> bool:
        """Whether it is a plain column of numbers, which has nothing to learn."""
        return not variable.tree and self.frame[variable.inputs[0]].dtype.kind in "fiu"

    def confirm_rows(self, variables: Sequence[Variable]) -> UsedRows | None:
        """The pass over all columns, which also adds up the method's sums."""
        encoder = self.encoder(variables, 0)
        self.reading = reading = Reading(self.row_filter, encoder, self.groups, self.intercept)
        self.summand = self.first_sums(encoder)
        job = partial(_checked_pass, reading, self.summand, self.way == "first piece")
        new_labels, *found = self.stream.total(job, reading.columns, "sums", width=reading.width)
        self.row_counts, self.counts, self.sums = found
        rows, counts = self.row_counts, self.counts
        if new_labels:
            return None
        self.check_counts(rows)
        self.undefined = list(rows.undefined)
        if self.learner.rows not in (None, rows.used):  # terms learned from rows now dropped
            self.row_filter = self.stricter
            return None
        if not all(each.all() for each in (counts.classes, *counts.levels.values())):
            return None  # a level occurs only in dropped rows
        check_cases(weight := counts.classes.sum())
        for name, lost in rows.unexplained.items():
            screening.warn_of_undefined(name, lost)
        dropped = self.dropped if self.dropped and self.dropped.keys else None
        labels = None if dropped is None else self.stream.as_text(dropped.table)
        return UsedRows(rows.used, weight, counts.trials, labels)

    def finish(self, variables: Sequence[Variable]) -> StreamedDesign:
        encoder, counts = self.reading.encoder, self.counts
        sample = Summed(
            encoder.classes,
            encoder.columns,
            intercept=self.intercept,
            all_classes=encoder.classes,
            all_counts=counts.classes,
            size=self.row_counts.used,
            lightest=float(counts.weights.low),
            sums=self.sums,
            make_pass=partial(_total, self.stream, self.reading),
            group_count=None if counts.groups is None else len(counts.groups),
        )
        return StreamedDesign(
            formula=self.formula,
            encoder=encoder,
            sample=sample,
            n_dropped=self.row_counts.offered - self.row_counts.used,
            gaps=self.gaps_of_predictors(self.row_counts),
            stream=self.stream,
            reading=self.reading,
            summand=self.summand,
            weighted=not counts.weights.low == counts.weights.high == 1,
            counted=not counts.fractions,
            has_learned_terms=any(map(learns_numbers, self.written)),
        )


def _total(stream: Stream, reading: Reading, summand: Summand) -> Any:
    """The total of a method's summand, from one pass."""
    job = partial(on_rows, reading, partial(_on_sample, summand))
    return stream.total(job, reading.columns, "sums", width=reading.width)


# The jobs on one batch. They are no closures, since an engine may have to pickle them.


def _on_sample(summand: Summand, rows: CleanBatch) -> Any:
    return summand(rows.sample)


def _cleared(rows: RowFilter, names: Sequence[str], batch: Batch) -> dict[str, int]:
    """The columns that this batch shows to be no identifiers."""
    used = np.flatnonzero(rows(batch).used)
    if not len(used):
        return {}
    found = set(suspects(names, rows.required[0], batch.frame, used, is_batch=True))
    return {name: 1 for name in names if name not in found}


def _crosstabs(
    rows: RowFilter, response: Expression, names: Sequence[str], batch: Batch
) -> dict[str, Crosstab | None]:
    if not len(frame := rows(batch).rows_of(batch.frame)):
        return {}
    classes = values_of(response, frame)
    classes = classes.iloc[:, 0] if classes.ndim > 1 else classes
    return {name: Crosstab.of(name, frame[name], classes) for name in names}


def _examples(
    rows: RowFilter, terms: Sequence[Expression], batch: Batch
) -> tuple[RowCounts, tuple[Examples, ...], Examples | None]:
    """The counts, examples of each term's labels, and those of the response in dropped rows."""
    found = rows(batch)
    used, lost = found.rows_of(batch.frame), np.flatnonzero(found.offered & ~found.used)
    examples = tuple(Examples.of(e, used, as_labels=not k) for k, e in enumerate(terms))
    dropped = Examples.of(terms[0], batch.frame.take(lost), as_labels=True) if len(lost) else None
    return found.row_counts, examples, dropped


def _checked_pass(reading: Reading, summand: Summand, guessed: bool, batch: Batch) -> Any:
    """How many of the batch's labels the `guessed` classes lack, and then its `first_pass`."""
    lacking = _other_labels(reading.encoder.response, batch.frame) if guessed else 0
    return lacking, *first_pass(reading, summand, batch)


def _other_labels(response: Variable, frame: Frame) -> int:
    """How many labels of a plain response, used or not, are not exactly its classes."""
    labels = distinct(response.name, frame[response.expression.inputs[0]])[1]
    return len(set(labels) - set(response.levels or ()))
