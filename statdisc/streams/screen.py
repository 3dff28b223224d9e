"""Which rows of a batch a design can use, and the count of those that it cannot."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from statdisc.base.errors import AllRowsNeeded, StatdiscError, quote
from statdisc.base.types import Bools, Floats
from statdisc.formula import screening
from statdisc.formula.algebra import Formula
from statdisc.formula.encoder import inputs_of
from statdisc.formula.expression import Expression
from statdisc.formula.r.vectors import Declared
from statdisc.formula.variable import missing_inputs, refuse_if_batch_matters, untrained
from statdisc.frames.columns import missing_rows
from statdisc.frames.frame import Frame, Values
from statdisc.frames.rows import read_weights
from statdisc.streams.batch import Batch


class RowCounts(NamedTuple):
    """Counts of rows. `gaps` and `undefined` are by variable, and `unexplained` of the latter."""

    offered: int
    complete: int
    used: int
    gaps: dict[str, int]
    undefined: dict[str, int]
    unexplained: dict[str, int]


class Screened(NamedTuple):
    """The rows of a batch that were `offered` and that are `used`, and every row's weight."""

    offered: Bools
    used: Bools
    weights: Floats | None
    row_counts: RowCounts

    def rows_of(self, frame: Frame) -> Frame:
        """The rows used."""
        return frame if self.used.all() else frame.take(np.flatnonzero(self.used))

    def without(self, expression: Expression, lost: Bools, frame: Frame, drop: bool) -> "Screened":
        """The same after a term came out missing in the `lost` rows of those in `frame`."""
        name, row_counts = expression.name, self.row_counts
        unexplained = row_counts.unexplained | {name: screening.count_lost(expression, lost, frame)}
        if not drop:
            return self._replace(row_counts=row_counts._replace(unexplained=unexplained))
        used = self.used.copy()
        used[np.flatnonzero(used)[lost]] = False
        undefined = row_counts.undefined | {name: int(lost.sum())}
        row_counts = row_counts._replace(
            used=int(used.sum()), undefined=undefined, unexplained=unexplained
        )
        return self._replace(used=used, row_counts=row_counts)


@dataclass(frozen=True, eq=False)
class Screen:
    """A row needs a weight, the inputs of the `required` variables, and the terms `defined`.

    The gaps of the `others` are only counted.
    """

    required: Sequence[Expression]
    others: Sequence[Expression]
    defined: Sequence[Expression]
    weights: str | None

    @property
    def columns(self) -> list[str]:
        """The columns that it reads."""
        return [*inputs_of([*self.required, *self.others]), *filter(None, [self.weights])]

    def defining(self, variables: Sequence[Expression]) -> "Screen":
        """The screen that also asks for the terms among these to be defined."""
        return replace(self, defined=[*self.defined, *(each for each in variables if each.tree)])

    def ignoring(self, variables: Collection[Expression]) -> "Screen":
        """The screen that neither reads nor requires these."""
        required = [each for each in self.required if each not in variables]
        return replace(
            self, required=required, others=[e for e in self.others if e not in variables]
        )

    def __call__(self, batch: Batch) -> Screened:
        frame = batch.frame
        w = read_weights(self.weights, frame)
        offered = np.ones(len(frame), dtype=bool) if w is None else w != 0
        used, gaps = offered.copy(), {}
        for expression in (*self.required, *self.others):
            sound = all(name in batch.sound for name in expression.inputs)
            if not sound and (gap := missing_inputs(expression, frame)) is not None:
                gaps[expression.name] = int((gap & offered).sum())
                used &= ~gap if expression in self.required else True
        if w is not None:
            gaps["the weights"] = int(np.isnan(w).sum())
            used &= ~np.isnan(w)
        complete = int(np.count_nonzero(used))
        row_counts = RowCounts(int(np.count_nonzero(offered)), complete, complete, gaps, {}, {})
        found = Screened(offered, used, w, row_counts)
        for term in self.defined:
            rows = found.rows_of(frame.only(term.inputs))
            if (lost := missing_rows(values_of(term, rows))) is not None:
                found = found.without(term, lost, rows, drop=True)
        return found


def values_of(expression: Expression, frame: Frame) -> Values:
    """A variable on some rows."""
    return evaluated(expression, frame)[0]


def evaluated(expression: Expression, frame: Frame) -> tuple[Values, Declared | None]:
    """`Variable.evaluate`. A term that has more to learn from the rows is refused."""
    variable = untrained(expression, frame)
    if not expression.row_by_row and len(frame):
        if variable.relearned(frame, None).learns:
            raise needs_all_rows(expression)
        refuse_if_batch_matters(variable, frame)
    return variable.evaluate(frame)


def needs_all_rows(term: Expression) -> AllRowsNeeded:
    """The error for a term that cannot be learned from batches."""
    cure = "Give it fixed numbers, or use scale(), mean(), sd(), median(), poly() or ns()."
    return AllRowsNeeded(f"The term {quote(term.name)}", cure)


def empty_columns(formula: Formula, row_counts: RowCounts) -> list[str]:
    """The columns that a dot took in, and that have no value."""
    taken = (v.name for v in formula.variables() if formula.sweeps(v))
    return [name for name in taken if row_counts.gaps.get(name) == row_counts.offered > 0]


def check_row_counts(screen: Screen, row_counts: RowCounts, missing: screening.Handling) -> None:
    """Refuse lost rows if none may be lost, or if no row is left."""
    if not row_counts.offered:
        raise StatdiscError("There are no rows to fit: the weights leave none.")
    needed = {"the weights", *(expression.name for expression in screen.required)}
    lost = {name: rows for name, rows in row_counts.gaps.items() if rows and name in needed}
    screening.check_gaps(
        screen.required[0].name, lost, row_counts.offered, row_counts.complete, missing
    )
    if row_counts.undefined and (missing == "raise" or not row_counts.used):
        dropped = row_counts.complete - row_counts.used
        raise screening.undefined_in(row_counts.undefined, dropped, row_counts.complete)
