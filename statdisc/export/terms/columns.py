"""The columns of an encoder's matrix as lines, and the rows for which it has none."""

import math
from typing import Any

import numpy as np

from statdisc.base import limits
from statdisc.base.errors import StatdiscError, quote
from statdisc.base.types import Floats
from statdisc.export.terms.filling import write_filling
from statdisc.export.terms.numbers import Unwritable
from statdisc.export.terms.tables import Tabled
from statdisc.export.terms.terms import Matrix, TermWriter, input_steps, labels_in
from statdisc.formula.coding import Part
from statdisc.formula.encoder import Encoder
from statdisc.formula.imputer import FillingEncoder
from statdisc.formula.variable import Variable
from statdisc.frames.columns import match_levels
from statdisc.learn.calculation import Apply, Calculation, DataColumn, Expr, IsMissing, Line


def written_columns(work: Calculation, encoder: Encoder, takes_missing: bool) -> list[Expr]:
    """A line for each column. The rows that `Encoder.encode` refuses or drops become refusals."""
    if isinstance(encoder, FillingEncoder):
        write_filling(work, encoder)
    variables = {v: _Written(work, each, takes_missing) for v, each in encoder.variables.items()}
    columns: list[Expr] = []
    for column, (parts, joint) in zip(encoder.columns, encoder.recipes, strict=True):
        values = [variables[part.variable].part(part) for part in parts]
        value = values[0] if len(values) == 1 else Apply("*", tuple(values))
        if joint and len(values) > 1:
            strides = [math.prod(joint[k + 1 :]) for k in range(len(joint))]
            value = work.sum(zip(strides, values, strict=True))
        columns.append(work.named(value, column.name))
    return columns


class _Written:
    """One variable: its `columns` of numbers; or its `table` of labels, and their `codes`."""

    def __init__(self, work: Calculation, variable: Variable, takes_missing: bool) -> None:
        self.work, self.variable, self.takes_missing = work, variable, takes_missing
        try:
            inputs = self._plain() if variable.tree is None else self._computed()
        except Unwritable as part:
            raise StatdiscError(
                f"The term {quote(variable.name)} cannot be written out, because of {part}. "
                "Make the term a column of the data, and fit again."
            ) from None
        #: Those of the levels of its one input, if that is a filled factor.
        self.chances = work.chances.get(inputs[0], {}) if len(inputs) == 1 else {}
        if not takes_missing and not variable.expression.sees_missing:
            work.refusals += map(IsMissing, inputs)
            return
        for line in inputs:
            work.refuse_unreadable(line)

    def part(self, part: Part) -> Expr:
        """One multiplicand of a column."""
        if self.variable.levels is None:
            return self.columns[part.pick or 0]
        by_level: Floats = np.arange(len(self.variable.levels)) * 1.0
        if part.pick is not None:
            by_level = (by_level == part.pick) * 1.0 if np.ndim(part.pick) == 0 else part.pick  # type: ignore[assignment]
        # Unless the rule takes missing values, a row without a level is refused in any case.
        numbers = np.append(by_level, np.nan if self.takes_missing else 0.0)[self.codes]
        if part.pick is not None and self.chances:
            place = {key: k for k, key in enumerate(self.table.keys)}
            own = np.nan_to_num(numbers[[place.get(value, -2) for value in self.chances]])
            return self.work.sum(zip(own, self.chances.values(), strict=True))
        return self._unless_incomplete(self.table.as_expr(self.work, numbers))

    def _plain(self) -> list[Line]:
        variable, self.gaps = self.variable, list[Line]()
        if variable.suffixes is not None:
            raise Unwritable("a matrix among the data")
        name = variable.expression.inputs[0]
        if variable.levels is None:
            self.columns: list[Expr] = [line := self.work.read(name, "number")]
            return [line]
        self.table: Tabled = labels_in(self.work, name, list(variable.levels))
        self.codes = np.r_[np.arange(len(variable.levels)), -1, -1]
        return [self.table.key]

    def _computed(self) -> list[Line]:
        variable, work = self.variable, self.work
        assert variable.tree is not None
        writer = TermWriter(work, variable)
        value, inputs = writer.value(variable.tree), input_steps(writer)
        self.gaps = inputs if self.takes_missing and not variable.expression.sees_missing else []
        if variable.levels is not None:
            self._as_factor(writer.tabled(value))
            writer.refuse_misread(self.table.as_expr(work, np.where(self.codes < 0, np.nan, 1)))
            return inputs
        found: Any = value if isinstance(value, Matrix) else writer.number(value)
        columns = found.columns if isinstance(found, Matrix) else [found.expr]
        names = [variable.name + suffix for suffix in variable.suffixes or [""]]
        lines = [
            work.named(self._unless_incomplete(c), n) for c, n in zip(columns, names, strict=True)
        ]
        writer.refuse_misread(lines[0])
        finite = lines if getattr(found, "logical", False) else list(map(work.finite, lines))
        self.columns = [*finite]
        for line, column in zip(lines, finite, strict=True):
            if not self.takes_missing:
                work.refusals.append(IsMissing(column))
            elif column is not line:
                work.refusals.append(work.compare(line, ">=", limits.MAGNITUDE))
                work.refusals.append(work.compare(line, "<=", -limits.MAGNITUDE))
        return inputs

    def _as_factor(self, table: Tabled) -> None:
        variable, work = self.variable, self.work
        self.table = table
        self.codes = match_levels(variable.name, table.values, variable.levels or (), strict=False)
        if lost := sorted(set(range(len(variable.levels or ()))) - set(self.codes.tolist())):
            level = quote((variable.levels or ())[lost[0]])
            raise Unwritable(f"its level {level}, which would not be found in another program")
        unseen = (self.codes < 0) & (table.values.notna().to_numpy() | (not self.takes_missing))
        table.refuse(work, unseen)
        work.refusals += [IsMissing(table.key)] if unseen[-1] and not self.gaps else []
        if isinstance(source := table.key.value, DataColumn) and unseen[-2]:
            known = [key for key, wrong in zip(table.keys, unseen, strict=False) if not wrong]
            work.levels[source.column] = known, True

    def _unless_incomplete(self, value: Expr) -> Expr:
        if not self.gaps:
            return value
        return self.work.case([(self.work.any_of([*map(IsMissing, self.gaps)]), math.nan)], value)
