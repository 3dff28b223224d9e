"""A formula applied to a source: its encoder, and the sums that stand for its rows."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from statdisc.formula.algebra import Formula
from statdisc.formula.coding import plan_columns
from statdisc.formula.design import term_numbers
from statdisc.formula.encoder import Encoder
from statdisc.frames.frame import Frame
from statdisc.learn.sample import Term
from statdisc.learn.sums import Summand, Summed
from statdisc.streams.reading import CleanBatch, Reading, on_rows, on_sample
from statdisc.streams.stream import Stream

T = TypeVar("T")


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
        return self.stream.readable().data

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
        return self.formula.cautions(self.left_out)

    def total(
        self, job: Callable[[CleanBatch], T], label: str, also: Iterable[str] = (), **options: Any
    ) -> T:
        """The sum of a job over the clean rows, as in `Stream.total`. It may read more columns."""
        each, columns = partial(on_rows, self.reading, job), [*self.reading.columns, *also]
        return self.stream.total(each, columns, label, width=self.reading.width, **options)

    def as_codes(
        self, terms: Sequence[Term], summand: Callable[[Encoder], Summand]
    ) -> StreamedDesign:
        """Some terms on the same rows, with factors as codes and other sums. It takes a pass."""
        numbers, variables = (
            term_numbers(self.formula, terms),
            list(self.encoder.variables.values()),
        )
        columns, recipes = plan_columns(numbers, variables, "codes", True, 0)
        encoder = replace(self.encoder, columns=columns, recipes=recipes)
        reading = replace(self.reading, encoder=encoder)
        sums = method_pass(self.stream, reading, summand(encoder))
        return replace(
            self, reading=reading, sample=replace(self.sample, columns=columns, sums=sums)
        )

    def without_constant_columns(self) -> StreamedDesign:
        """The design less the columns that never vary."""
        sample, varies = self.sample, self.sample.sums.varies
        if not sample.intercept or varies.all():
            return self
        names = tuple(sample.columns[j].name for j in np.flatnonzero(~varies).tolist())
        return replace(self, sample=sample.keep_columns(np.flatnonzero(varies)), left_out=names)


def method_pass(stream: Stream, reading: Reading, summand: Summand) -> Any:
    """The total of a method's summand."""
    job = partial(on_rows, reading, partial(on_sample, summand))
    return stream.total(job, reading.columns, "sums", width=reading.width)
