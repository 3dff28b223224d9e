"""A rule as one query. Steps that do not depend on each other share a stage."""

import math
import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from statdisc.core import limits
from statdisc.core.calculation import Among, Case, Expr, Input, Lookup, Step, is_text, steps_in
from statdisc.core.checks import check_choice
from statdisc.core.errors import StatdiscError, listing, quote
from statdisc.model.export.notation import Notation
from statdisc.model.export.steps import Written, write_out
from statdisc.model.model import Model

#: The values that one stage may have, and the bytes of a name.
_COLUMNS = {"duckdb": math.inf, "postgres": 1600, "sqlite": 2000}
_NAME_BYTES = 63
_ARGUMENTS = 100  # of one function in SQLite
_DOUBLE, _ROW = "DOUBLE PRECISION", "statdisc_row"
_TRUTHS = "WHEN 'true' THEN 1 WHEN 'false' THEN 0 WHEN '1' THEN 1 WHEN '0' THEN 0"
_TRUTHS += " WHEN '1.0' THEN 1 WHEN '0.0' THEN 0"


def as_query(model: Model[Any], table: Any, dialect: str) -> str:
    """The work of `Fit.as_sql`."""
    dialect = "postgres" if dialect == "postgresql" else dialect
    check_choice("dialect", dialect, _COLUMNS)
    parts = table if isinstance(table, tuple) else (table,)
    if not parts or not all(isinstance(part, str) and part for part in parts):
        raise StatdiscError(
            f"table must be a name, or a tuple such as ('schema', 'name'), not {quote(table)}."
        )
    written, encoder = write_out(model, "all"), model.predictor.encoder
    results = ["decision", *(step.name for step in written.proba)]
    # Under the name of a result, a database would give the table's own column, such as the truth.
    taken = {name.lower() for name in (*encoder.inputs, *encoder.response.expression.inputs)}
    while taken & set(map(str.lower, results)):
        results = [f"rule_{name}" for name in results]
    _check_names(results, list(written.inputs), dialect)
    query = _Query(written, ".".join(map(_name, parts)), dialect, results)
    return "\n".join(getattr(query, dialect)(encoder.classes))


class _Query(Notation):
    missing = f"CAST(NULL AS {_DOUBLE})"

    def __init__(self, written: Written, table: str, dialect: str, results: list[str]) -> None:
        self.written, self.dialect, self.results = written, dialect, results
        self.rows = f"FROM {table} AS {_ROW}"
        self.functions = {"log": "ln", "**": "power", "and": "AND", "or": "OR"}
        self.functions |= {} if dialect == "sqlite" else {"max": "greatest", "min": "least"}
        self.names = {step: _own_name(k + 1, step) for k, step in enumerate(written.steps)}
        self.stage = dict[Step, int]()
        self.stages: list[list[Step]] = []
        for step in written.steps:
            self.stage[step] = stage = max(
                (self.stage[s] + 1 for s in steps_in(step.value)), default=0
            )
            self.stages += [[]] if stage == len(self.stages) else []
            self.stages[stage].append(step)
        self.last = f"statdisc_stage{len(self.stages) - 1}"

    def duckdb(self, classes: Sequence[Hashable]) -> Iterator[str]:
        """Each stage adds its columns to all before, and the end leaves them out again."""
        yield from self._stages(["*"], self.rows, lambda alive: ["*"], "")
        yield f"SELECT * EXCLUDE ({', '.join(self.names.values())}),"
        yield from (self._results(classes, self._answers()), f"FROM {self.last}")

    def postgres(self, classes: Sequence[Hashable]) -> Iterator[str]:
        """The row travels as one value."""
        yield from self._stages([_ROW], self.rows, lambda alive: [_ROW, *alive], " OFFSET 0")
        yield f"SELECT ({_ROW}).*,"
        yield from (self._results(classes, self._answers()), f"FROM {self.last}")

    def sqlite(self, classes: Sequence[Hashable]) -> Iterator[str]:
        """Each row runs the stages alone, and `json_each` hands their results back to it.

        A join would do without JSON, but some versions give it no index and take n squared steps.
        """
        names = self._answers()
        places = (f"'$[{k // _ARGUMENTS}][{k % _ARGUMENTS}]'" for k in range(len(names)))
        read = [f"json_extract(statdisc_result.value, {place})" for place in places]
        yield from (f"SELECT {_ROW}.*,", self._results(classes, read))
        yield f"{self.rows}, json_each(("
        yield from self._stages([], "", lambda alive: alive, " LIMIT -1 OFFSET 0")
        runs = (", ".join(names[k : k + _ARGUMENTS]) for k in range(0, len(names), _ARGUMENTS))
        arrays = ", ".join(f"json_array({run})" for run in runs)
        yield f"SELECT json_array(json_array({arrays})) FROM {self.last})) AS statdisc_result"

    def _answers(self) -> list[str]:
        return [self.step(step) for step in (self.written.decision, *self.written.proba)]

    def _stages(
        self, carried: list[str], source: str, carry: Callable[[list[str]], list[str]], fence: str
    ) -> Iterator[str]:
        """The WITH clause. `carry` gives what a stage passes on, from the steps still needed.

        The `fence` keeps a stage from being pasted into the next, once for each use of a step.
        """
        needed = dict.fromkeys([*self.written.proba, self.written.decision], len(self.stages))
        for k, steps in reversed(list(enumerate(self.stages))):
            needed = {used: k for step in steps for used in steps_in(step.value)} | needed
        alive = list[Step]()
        for k, steps in enumerate(self.stages):
            yield f"{'' if k else 'WITH '}statdisc_stage{k} AS ("
            yield self._select(carried, steps)
            yield f"  {source}{fence}){',' if steps is not self.stages[-1] else ''}"
            alive = [step for step in (*alive, *steps) if needed[step] > k + 1]
            carried, source = carry(list(map(self.step, alive))), f"FROM statdisc_stage{k}"

    def _select(self, carried: list[str], steps: list[Step]) -> str:
        if (width := len(carried) + len(steps)) > _COLUMNS[self.dialect]:
            raise StatdiscError(
                f"The query would need {width:,} columns at once, and {self.dialect} takes "
                f"{_COLUMNS[self.dialect]:,}. Use fewer terms, a smaller tree, or dialect='duckdb'."
            )
        columns = [", ".join(carried)] if carried else []
        for step in steps:
            value = (
                self._read(step.value) if isinstance(step.value, Input) else self.value(step.value)
            )
            value = value if is_text(step) else f"CAST({value} AS {_DOUBLE})"
            columns.append(f"{value} AS {self.names[step]}")
        return "  SELECT " + ",\n    ".join(columns)

    def _results(self, classes: Sequence[Hashable], answers: list[str]) -> str:
        cases = (f"WHEN {r} THEN {label}" for r, label in enumerate(self._labels(classes)))
        decision = f"CASE {answers[0]} {' '.join(cases)} END"
        named = zip([decision, *answers[1:]], self.results, strict=True)
        return "  " + ",\n  ".join(f"{value} AS {_name(name)}" for value, name in named)

    def _labels(self, classes: Sequence[Any]) -> list[str]:
        """The classes, which stay numbers or booleans if all are."""
        if all(isinstance(label, bool | np.bool_) for label in classes):
            return [str(label).upper() for label in classes]
        if all(isinstance(label, Integral) for label in classes):
            return [str(int(label)) for label in classes]
        if all(isinstance(label, float | Integral) for label in classes):
            return [f"CAST({self.number(label)} AS {_DOUBLE})" for label in classes]
        return [self.text(str(label)) for label in classes]

    def _read(self, read: Input) -> str:
        """A column's value, or NULL for one that is no number where a number is needed."""
        column = f"{_ROW}.{_name(read.column)}"  # SQLite takes a bare unknown name for text
        text, number = f"TRIM(CAST({column} AS TEXT))", f"CAST({column} AS {_DOUBLE})"
        if read.kind == "text":
            return text
        if read.kind == "boolean":
            return f"CASE LOWER({text}) {_TRUTHS} END"
        if read.kind == "given":
            return f"CASE WHEN LOWER({text}) NOT IN ('', 'nan', '-nan') THEN 1 ELSE 0 END"
        # SQLite makes 0 of any text that it cannot read as a number.
        is_number = f"{column} = CAST({column} AS NUMERIC) AND " if self.dialect == "sqlite" else ""
        return f"CASE WHEN {is_number}abs({number}) < {limits.MAGNITUDE:g} THEN {number} END"

    def call(self, function: str, arguments: tuple[Expr, ...]) -> str:
        if function == "exp" and self.dialect == "postgres":  # where an underflow is an error
            x = self.value(arguments[0])
            return f"CASE WHEN {x} < -340 THEN 0 ELSE exp({x}) END"
        return super().call(function, arguments)

    def number(self, value: float) -> str:
        """With an exponent, without which DuckDB would read a decimal and SQLite an integer."""
        written = super().number(value)
        return written if "e" in written else f"{written}e0"

    def exactly(self, value: Any) -> str:
        if (
            self.dialect == "sqlite"
            and isinstance(value, float)
            and float(f"{value:.15g}") != value
        ):
            fraction, power = math.frexp(value)  # its parser may miss the last of 17 digits
            return f"({int(fraction * 2**53)} * power(2.0, {power - 53}))"
        return super().exactly(value)

    def text(self, value: str) -> str:
        _check_text(value)
        quoted = "'" + value.replace("'", "''") + "'"
        # An escaped string means the same under any setting of standard_conforming_strings.
        escaped = self.dialect == "postgres" and "\\" in value
        return "E" + quoted.replace("\\", "\\\\") if escaped else quoted

    def step(self, node: Step) -> str:
        return self.names[node]

    def case(self, node: Case) -> str:
        branches = (f"WHEN {self.test(t)} THEN {self.value(value)}" for t, value in node.branches)
        return f"CASE {' '.join(branches)}{self._otherwise(node.otherwise)}"

    def lookup(self, node: Lookup) -> str:
        entries = (f"WHEN {self.exactly(k)} THEN {self.value(v)}" for k, v in node.table.items())
        return f"CASE {self.step(node.key)} {' '.join(entries)}{self._otherwise(node.otherwise)}"

    def among(self, node: Among) -> str:
        if not node.values:
            return f"{self.step(node.key)} IS NOT NULL"
        listed = ", ".join(map(self.exactly, node.values))
        return f"{self.step(node.key)} {'NOT IN' if node.negated else 'IN'} ({listed})"

    def is_missing(self, key: Step) -> str:
        return f"{self.step(key)} IS NULL"

    def _otherwise(self, value: Expr) -> str:
        return " END" if (written := self.value(value)) == self.missing else f" ELSE {written} END"


def _own_name(number: int, step: Step) -> str:
    """A name that needs no quotes, that the table is unlikely to have, and that tells the step."""
    return "_".join([f"sd{number}", *re.findall("[a-z0-9]+", step.name.lower())])[:30] + "_"


def _name(name: str) -> str:
    _check_text(name)
    return '"' + name.replace('"', '""') + '"'


def _check_text(text: str) -> None:
    if "\0" in text:
        raise StatdiscError(
            f"{quote(text)} has a null character, which SQL cannot hold. Rename it."
        )


def _check_names(results: list[str], inputs: list[str], dialect: str) -> None:
    """Refuse names that the database would cut short, or take for one another."""
    if dialect == "postgres":
        if long := [name for name in (*results, *inputs) if len(name.encode()) > _NAME_BYTES]:
            raise StatdiscError(
                f"PostgreSQL cuts names at {_NAME_BYTES} bytes, so would cut {listing(long, 3)}. "
                "Give those classes or columns shorter names."
            )
        return
    folded = [name.encode().lower() for name in inputs]
    if len(set(folded)) < len(folded):
        alike = [name for name, key in zip(inputs, folded, strict=True) if folded.count(key) > 1]
        raise StatdiscError(
            f"The columns {listing(alike)} differ only in case, which {dialect} ignores."
        )
