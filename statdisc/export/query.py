"""A calculation as SQL: what the dialects share, and those of DuckDB and SQLite.

A query is a chain of WITH clauses, called stages. Lines that do not depend on each other share one.
"""

import math
import re
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from numbers import Integral
from typing import Any, ClassVar

import numpy as np

from statdisc.base import limits
from statdisc.base.errors import StatdiscError
from statdisc.base.sql import sql_name, sql_text
from statdisc.export.labels import SPACES, respellings
from statdisc.export.lines import WrittenRule
from statdisc.export.notation import Notation
from statdisc.learn.calculation import (
    INFINITY,
    Among,
    Case,
    DataColumn,
    Expr,
    Line,
    Lookup,
    is_text,
    lines_in,
)

DOUBLE, ROW = "DOUBLE PRECISION", "statdisc_row"
_ARGUMENTS = 100  # of one function in SQLite
_CLASH = '/* "Ambiguous" here means that the table has such a column. Use as_sql(prefix=...). */'
_SPACE_CODES = ", ".join(str(ord(space)) for space in SPACES)


class Query(Notation):
    """What the dialects share."""

    #: The database's name, its limit on a stage's columns, and whether `trimmed` composes accents.
    title: ClassVar[str]
    most_columns: ClassVar[float]
    composes: ClassVar[bool] = True
    #: The collation under which labels are equal only if their bytes are.
    bytewise: ClassVar[str] = '"C"'

    missing = f"CAST(NULL AS {DOUBLE})"
    functions = {"log": "ln", "**": "power", "and": "AND", "or": "OR"}  # noqa: RUF012
    functions |= {"max": "greatest", "min": "least"}

    def __init__(
        self, written: WrittenRule, table: Sequence[str], results: list[str], classes: Sequence[Any]
    ) -> None:
        super().__init__(written)
        self.results, self.classes = results, classes
        self._proba = set(written.proba)
        self.rows = f"FROM {'.'.join(map(sql_name, table))} AS {ROW}"
        self.names = {line: _own_name(k + 1, line) for k, line in enumerate(written.lines)}
        depth = dict[Line, int]()
        for line in written.lines:
            depth[line] = max((depth[used] + 1 for used in lines_in(line.value)), default=0)
        self.stages: list[list[Line]] = [[] for _ in range(max(depth.values()) + 1)]
        for line, stage in depth.items():
            self.stages[stage].append(line)
        self.last = f"statdisc_stage{len(self.stages) - 1}"

    @abstractmethod
    def pieces(self) -> Iterator[str]:
        """The query, in pieces that line breaks will join."""

    @abstractmethod
    def trimmed(self, text: str) -> str:
        """Text without its outer spaces."""

    @abstractmethod
    def as_number(self, column: str, *, typed: bool) -> str:
        """A column of any type as numbers, with NULL for what is no number or is too large.

        If `typed`, a single-precision value is read as the decimal that was typed.
        """

    def unless_taken(self, names: Sequence[str]) -> str:
        """The clause that makes the query fail if the table has a column of one of these names.

        Otherwise the database would silently use the table's column in place of ours.
        """
        quoted = list(map(sql_name, names))
        ours = ", ".join(f"0 AS {name}" for name in quoted)
        both = f"{self.rows}, (SELECT {ours}) AS statdisc_names"
        return f"WHERE NOT EXISTS (SELECT {', '.join(quoted)} {_CLASH}\n  {both} WHERE 0 = 1)"

    def answers(self) -> list[str]:
        """The names of the lines that hold the results."""
        return [self.reference(line) for line in (self.written.decision, *self.written.proba)]

    def with_clause(
        self, carried: list[str], source: str, carry: Callable[[list[str]], list[str]], fence: str
    ) -> Iterator[str]:
        """The WITH clause. `carry` gives what a stage passes on, from the lines still needed.

        The `fence` keeps the optimizer from inlining a stage into the next, once for each use of a
        line.
        """
        needed = dict.fromkeys([*self.written.proba, self.written.decision], len(self.stages))
        for k, lines in reversed(list(enumerate(self.stages))):
            needed = {used: k for line in lines for used in lines_in(line.value)} | needed
        alive = list[Line]()
        for k, lines in enumerate(self.stages):
            yield f"{'' if k else 'WITH '}statdisc_stage{k} AS ("
            yield self._select(carried, lines)
            yield f"  {source}{fence}){',' if lines is not self.stages[-1] else ''}"
            alive = [line for line in (*alive, *lines) if needed[line] > k + 1]
            carried, source = carry(list(map(self.reference, alive))), f"FROM statdisc_stage{k}"

    def results_from(self, answers: list[str]) -> str:
        """The columns that the query adds to the table: the decision and the posteriors."""
        cases = (f"WHEN {r} THEN {label}" for r, label in enumerate(self._labels()))
        decision = f"CASE {answers[0]} {' '.join(cases)} END"
        named = zip([decision, *answers[1:]], self.results, strict=True)
        return "  " + ",\n  ".join(f"{value} AS {sql_name(name)}" for value, name in named)

    def definition(self, line: Line) -> str:
        """What a line's column holds."""
        value = self.defined(line) if is_text(line) else f"CAST({self.defined(line)} AS {DOUBLE})"
        # Scores that have overflowed leave NaN, which a database takes for the largest number.
        return f"NULLIF({value}, 'NaN')" if line in self._proba else value

    def read(self, line: Line, read: DataColumn) -> str:
        column = f"{ROW}.{sql_name(read.column)}"  # SQLite takes a bare unknown name for text
        text = f"CAST({column} AS TEXT)"
        if is_text(line):
            return self._tidy(text, self.written.keys.get(line, []), read.kind == "lower")
        if read.kind == "boolean":
            words = "WHEN 'true' THEN 1 WHEN 'false' THEN 0"
            number = self.as_number(column, typed=False)
            return f"CASE LOWER(TRIM({text})) {words} ELSE {number} END"
        if read.kind == "given":
            return f"CASE WHEN LOWER(TRIM({text})) NOT IN ('', 'nan', '-nan') THEN 1 ELSE 0 END"
        return self.as_number(column, typed=read.kind == "decimal")

    def _tidy(self, text: str, labels: list[str], lower: bool) -> str:
        """Text as a label. Most already equals one of the `labels`, and is spared the trimming."""
        raw = f"({text} COLLATE {self.bytewise})"
        tidy = f"LOWER({self.trimmed(raw)})" if lower else self.trimmed(raw)
        if others := {} if self.composes and not lower else respellings(labels, lower=lower):
            cases = (f"WHEN {self.text(a)} THEN {self.text(b)}" for a, b in others.items())
            tidy = f"CASE {tidy} {' '.join(cases)} ELSE {tidy} END"
        known = ", ".join(map(self.text, labels))
        return f"CASE WHEN {raw} IN ({known}) THEN {raw} ELSE {tidy} END" if labels else tidy

    def _select(self, carried: list[str], lines: list[Line]) -> str:
        if (width := len(carried) + len(lines)) > self.most_columns:
            raise StatdiscError(
                f"The query would need {width:,} columns at once, and {self.title} takes "
                f"{self.most_columns:,}. Use fewer terms, a smaller tree, or dialect='duckdb'."
            )
        columns = [f"{self.definition(line)} AS {self.names[line]}" for line in lines]
        return "  SELECT " + ",\n    ".join(filter(None, [", ".join(carried), *columns]))

    def _labels(self) -> list[str]:
        """The classes, which stay numbers or booleans if all are."""
        classes = self.classes
        if all(isinstance(label, bool | np.bool_) for label in classes):
            return [str(label).upper() for label in classes]
        if all(isinstance(label, Integral) for label in classes):
            return [str(int(label)) for label in classes]
        if all(isinstance(label, float | Integral) for label in classes):
            return [f"CAST({self.number(label)} AS {DOUBLE})" for label in classes]
        return [self.text(str(label)) for label in classes]

    def call(self, function: str, arguments: tuple[Expr, ...]) -> str:
        if function == "finite":
            return self.if_below(x := self.value(arguments[0]), limits.MAGNITUDE, x)
        value = super().call(function, arguments)
        if function in ("sin", "cos", "tan"):  # for which a value that has overflowed is an error
            return self.if_below(self.value(arguments[0]), INFINITY, value)
        return value

    def if_below(self, x: str, size: float, value: str) -> str:
        """The value, or NULL unless x is smaller than the size."""
        return f"CASE WHEN abs({x}) < {size:g} THEN {value} END"

    def number(self, value: float) -> str:
        """With an exponent, without which DuckDB would read a decimal and SQLite an integer."""
        written = super().number(value)
        return written if "e" in written else f"{written}e0"

    def text(self, value: str) -> str:
        return sql_text(value)

    def case(self, node: Case) -> str:
        branches = (f"WHEN {self.test(t)} THEN {self.value(value)}" for t, value in node.branches)
        return f"CASE {' '.join(branches)}{self._otherwise(node.otherwise)}"

    def lookup(self, node: Lookup) -> str:
        entries = (f"WHEN {self.exactly(k)} THEN {self.value(v)}" for k, v in node.table.items())
        key = self.reference(node.key)
        return f"CASE {key} {' '.join(entries)}{self._otherwise(node.otherwise)}"

    def among(self, node: Among) -> str:
        if not node.values:
            return f"{self.reference(node.key)} IS NOT NULL"
        listed = ", ".join(map(self.exactly, node.values))
        return f"{self.reference(node.key)} {'NOT IN' if node.negated else 'IN'} ({listed})"

    def is_missing(self, key: Line) -> str:
        return f"{self.reference(key)} IS NULL"

    def _otherwise(self, value: Expr) -> str:
        return " END" if (written := self.value(value)) == self.missing else f" ELSE {written} END"


class DuckDB(Query):
    """Each stage adds its columns to all earlier ones, and the final SELECT excludes them."""

    title, most_columns = "duckdb", math.inf

    def pieces(self) -> Iterator[str]:
        source = f"{self.rows} {self.unless_taken([*self.results, *self.names.values()])}"
        yield from self.with_clause(["*"], source, lambda alive: ["*"], "")
        yield f"SELECT * EXCLUDE ({', '.join(self.names.values())}),"
        yield from (self.results_from(self.answers()), f"FROM {self.last}")

    def trimmed(self, text: str) -> str:
        spaces = f"array_to_string([chr(code) FOR code IN [{_SPACE_CODES}]], '')"
        return f"nfc_normalize(trim({text}, {spaces}))"

    def as_number(self, column: str, *, typed: bool) -> str:
        number = f"TRY_CAST({column} AS DOUBLE)"
        if typed:  # by way of its digits, which also rounds a long decimal rightly
            digits = f"TRY_CAST(CAST({column} AS TEXT) AS DOUBLE)"
            is_rounded = f"typeof({column}) ~ 'FLOAT|DECIMAL.*'"
            number = f"CASE WHEN {is_rounded} THEN {digits} ELSE {number} END"
        return self.if_below(number, limits.MAGNITUDE, number)


class SQLite(Query):
    """The stages are a subquery for each row, whose results `json_each` joins back to it.

    A join would do without JSON, but some versions give it no index and take quadratic time.
    """

    title, most_columns, composes, bytewise = "sqlite", 2000, False, "BINARY"
    functions = Query.functions | {"max": "max", "min": "min"}

    def pieces(self) -> Iterator[str]:
        names = self.answers()
        places = (f"'$[{k // _ARGUMENTS}][{k % _ARGUMENTS}]'" for k in range(len(names)))
        read = [f"json_extract(statdisc_result.value, {place})" for place in places]
        yield from (f"SELECT {ROW}.*,", self.results_from(read))
        yield f"{self.rows}, json_each(("
        yield from self.with_clause([], "", lambda alive: alive, " LIMIT -1 OFFSET 0")
        runs = (", ".join(names[k : k + _ARGUMENTS]) for k in range(0, len(names), _ARGUMENTS))
        arrays = ", ".join(f"json_array({run})" for run in runs)
        yield f"SELECT json_array(json_array({arrays})) FROM {self.last})) AS statdisc_result"
        yield self.unless_taken(self.results)

    def trimmed(self, text: str) -> str:
        return f"TRIM({text}, char({_SPACE_CODES}))"

    def as_number(self, column: str, *, typed: bool) -> str:
        """SQLite makes 0 of any text that it cannot read as a number."""
        number = f"CAST({column} AS {DOUBLE})"
        finite = self.if_below(number, limits.MAGNITUDE, number)
        return f"CASE WHEN {column} = CAST({column} AS NUMERIC) THEN {finite} END"

    def exact_number(self, value: float) -> str:
        """As an integer times a power of 2, since SQLite may misread the last of 17 digits."""
        if float(f"{value:.15g}") != value:
            fraction, power = math.frexp(value)
            return f"({int(fraction * 2**53)} * power(2.0, {power - 53}))"
        return self.number(value)


def _own_name(number: int, line: Line) -> str:
    """A name for a line's column, which needs no quotes and which the table is unlikely to have."""
    return "_".join([f"sd{number}", *re.findall("[a-z0-9]+", line.name.lower())])[:30] + "_"
