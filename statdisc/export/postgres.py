"""A calculation as PostgreSQL's SQL, in which an overflow or an underflow aborts the query.

So we work out how small and how large each value can be, and guard the operations that could fail.
"""

import math
from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

from statdisc.base import limits
from statdisc.export.labels import SPACES
from statdisc.export.query import DOUBLE, ROW, Query
from statdisc.learn.calculation import INFINITY, Apply, Case, DataColumn, Expr, Line, Lookup, Sum

_LEAST = 5e-324
#: The log magnitudes below which a result is made 0, and above which it is made infinite.
_LOW, _HIGH = -743, 690.5
#: Adding and subtracting this flushes far smaller values to 0, and leaves far larger ones alone.
_FLUSH = 1e-270
_OVERFLOW = f"CAST('Infinity' AS {DOUBLE})"
_NUMBERS = "CAST('{int2,int4,int8,float4,float8}' AS regtype[])"
_NUMERAL = "'^ *[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]{1,4})? *$'"


class LogRange(NamedTuple):
    """The logarithms of the least non-zero magnitude that a value can have, and of the greatest."""

    least: float = math.log(_LEAST)
    most: float = math.log(INFINITY)

    @property
    def is_safe(self) -> bool:
        """Whether a result in this range neither underflows nor comes near to overflowing."""
        return self.least >= _ANY.least and self.most <= _ANY.most

    def times(self, other: "LogRange") -> "LogRange":
        """The range of a product."""
        return LogRange(self.least + other.least, self.most + other.most)

    def to_the(self, power: float) -> "LogRange":
        """The range of a power."""
        return LogRange(*(power * size for size in self[:: 1 if power > 0 else -1]))

    def guarded(self) -> "LogRange":
        """The range once a guard has removed what would underflow or overflow."""
        return LogRange(max(self.least, _ANY.least), min(self.most, _ANY.most))


_ANY, _NONE, _UNSAFE = LogRange(), LogRange(1e4, -1e4), LogRange(-1e4, 1e4)
_DATA = LogRange(most=math.log(limits.MAGNITUDE))
_DIGITS = math.log(2.0**-54)  # the least share of a term that cancellation leaves


class Postgres(Query):
    """The row travels through the stages as one value."""

    title, most_columns = "postgres", 1600

    def pieces(self) -> Iterator[str]:
        self._known: dict[Line, LogRange] = {}
        for line in self.written.lines:
            least, most = self._range(line.value)
            flushed = math.log(_FLUSH) + _DIGITS if self._is_flushed(line) else least
            self._known[line] = LogRange(max(least, flushed), most)
        source = f"{self.rows} {self.unless_taken([*self.results, ROW])}"
        yield from self.with_clause([ROW], source, lambda alive: [ROW, *alive], " OFFSET 0")
        yield f"SELECT ({ROW}).*,"
        yield from (self.results_from(self.answers()), f"FROM {self.last}")

    def trimmed(self, text: str) -> str:
        """The spaces are given as bytes, since a database in another encoding lacks some."""
        spaces = f"convert_from(decode('{SPACES.encode().hex()}', 'hex'), 'UTF8')"
        tidy, plain = f"normalize(btrim({text}, {spaces}))", f"btrim({text}, E' \\t\\n\\r')"
        return f"CASE getdatabaseencoding() WHEN 'UTF8' THEN {tidy} ELSE {plain} END"

    def as_number(self, column: str, *, typed: bool) -> str:
        """Casts through text, which works for any type and gives a `real` the client's digits."""
        text, most = f'CAST({column} AS TEXT) COLLATE "C"', f"{limits.MAGNITUDE:g}"
        exact = f"round(least(greatest(CAST({text} AS NUMERIC), -{most}), {most}), 323)"
        number = (
            f"CASE WHEN pg_typeof({column}) = ANY({_NUMBERS}) THEN CAST({text} AS {DOUBLE})"
            f" WHEN length({text}) < 5000 AND {text} ~ {_NUMERAL} THEN CAST({exact} AS {DOUBLE})"
            f" WHEN {text} = 'true' THEN 1 WHEN {text} = 'false' THEN 0 END"
        )
        return f"NULLIF(NULLIF(least(greatest({number}, -{most}), {most}), -{most}), {most})"

    def definition(self, line: Line) -> str:
        value = super().definition(line)
        return f"{value} + {_FLUSH} - {_FLUSH}" if self._is_flushed(line) else value

    def text(self, value: str) -> str:
        """An escaped string means the same under any setting of standard_conforming_strings."""
        quoted = super().text(value)
        return "E" + quoted.replace("\\", "\\\\") if "\\" in value else quoted

    def value(self, node: Expr) -> str:
        if not isinstance(node, Apply) or self._unguarded(node).is_safe:
            return super().value(node)
        *first, last = node.arguments
        if node.function == "exp":
            return _by_size(x := self.value(last), "0", f"exp({x})", f"({x}) * {_OVERFLOW}")
        a = self.factor(Apply("*", tuple(first)) if len(first) > 1 else first[0])
        b = self.factor(last)
        if node.function == "**":
            size = f"({b} + {_FLUSH} - {_FLUSH}) * {_log(a)}"
            return _by_size(size, "0", f"power({a}, {b})", f"power(sign({a}), {b}) * {_OVERFLOW}")
        size = f"{_log(a)} {'+' if node.function == '*' else '-'} {_log(b)}"
        return f"{a} * {_by_size(size, '0', '1', _OVERFLOW)} {node.function} {b}"

    def term(self, size: float, node: Expr) -> str:
        if size == 1 and not self._range(node).is_safe:  # lest the sum overflow
            return self.value(Apply("*", (1.0, node)))
        return super().term(size, node)

    def _is_flushed(self, line: Line) -> bool:
        """Whether tiny values become 0, which spares a guard for each of a column's slopes."""
        match line.value:
            case DataColumn(_, "number") | Apply("finite"):
                return line not in self.written.compared
        return False

    def _range(self, node: Expr | DataColumn) -> LogRange:
        match node:
            case Line():
                return self._known[node]
            case DataColumn():
                return _DATA
            case Apply():
                return self._unguarded(node).guarded()
            case Sum():
                terms = (self._range(Apply("*", term)) for term in node.terms)
                least, most = _either(terms)
                return LogRange(max(least + _DIGITS, _ANY.least), most + math.log(len(node.terms)))
            case Case():
                return _either(map(self._range, [*(v for _, v in node.branches), node.otherwise]))
            case Lookup():
                return _either(map(self._range, [*node.table.values(), node.otherwise]))
            case float() if abs(node) > 0:
                return LogRange(math.log(abs(node)), math.log(abs(node)))
        return _NONE

    def _unguarded(self, node: Apply) -> LogRange:
        ranges = list(map(self._range, node.arguments))
        match node.function, node.arguments[-1]:
            case "*", _:  # each partial product must be safe too
                first = ranges[0].guarded()
                return reduce(lambda a, b: a.times(b) if a.is_safe else _UNSAFE, ranges[1:], first)
            case "/", _:
                return ranges[0].times(ranges[1].to_the(-1))
            case "**", float(power):
                return ranges[0].to_the(power)
            case "**" | "exp", _:
                return _UNSAFE
            case "finite", _:
                return LogRange(ranges[0].least, min(ranges[0].most, _DATA.most))
            case "log", _:
                return LogRange(_DIGITS, math.log(745))
        return LogRange(most=min(max(_either(ranges).most, -_DIGITS), _ANY.most))


def _either(ranges: Iterator[LogRange] | list[LogRange]) -> LogRange:
    least, most = zip(*ranges, strict=True)
    return LogRange(min(least), max(most))


def _log(x: str) -> str:
    return f"ln(abs({x}) + {_LEAST})"


def _by_size(log: str, small: str, safe: str, large: str) -> str:
    """One of three values, by the logarithm of a result's size."""
    band = f"width_bucket(CAST({log} AS {DOUBLE}), CAST('{{{_LOW},{_HIGH}}}' AS {DOUBLE}[]))"
    return f"CASE {band} WHEN 0 THEN {small} WHEN 2 THEN {large} ELSE {safe} END"
