"""A rule as a calculation in named lines, which equations, SQL and a spreadsheet can all express.

NaN stands for a missing value. Arithmetic on one is missing, and every test of one but `IsMissing`
is false. No line may call a function outside its domain, so whoever adds one guards it with a
`Case`. A spreadsheet has no infinity, so `INFINITY` stands for it, and needs such guards too.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal, TypeAlias

import numpy as np

from statdisc.base import limits
from statdisc.base.errors import StatdiscError
from statdisc.base.types import Floats

#: The most terms of a sum, and branches of a case, in one line: a spreadsheet's cell must hold it.
_TERMS, _BRANCHES = 100, 25
#: A column whose mean is over so many standard deviations from 0 is centred, or digits cancel.
_FAR = 100

INFINITY = 1e300
#: Odds stay below `INFINITY`.
_MOST_LOG_ODDS = 690.0

ReadAs: TypeAlias = Literal["number", "decimal", "text", "lower", "boolean", "given"]


@dataclass(frozen=True, eq=False)
class DataColumn:
    """A column of the data, and the way to read it.

    A "decimal" is a number that is read as it was typed, if it is stored in single precision.
    "text" is trimmed and has its accents composed, and "lower" is also in lower case. A "boolean"
    is 0 or 1, and "given" is 1 wherever the column holds anything.
    """

    column: str
    kind: ReadAs


@dataclass(frozen=True, eq=False)
class Line:
    """A named value, to which later lines refer. `number` rises in the order they were made."""

    name: str
    value: Expr | DataColumn
    number: int


@dataclass(frozen=True, eq=False)
class Apply:
    """One of ``* / **``, or of ``exp log sqrt abs floor sin cos tan asin acos atan max min``.

    The arguments of ``max`` and ``min`` must be missing together, or not at all. ``finite`` of a
    line is missing where that is too large to be data, and is otherwise the line.
    """

    function: str
    arguments: tuple[Expr, ...]


@dataclass(frozen=True, eq=False)
class Sum:
    """Pairs of a coefficient and a term. A constant is the coefficient of the term 1.0."""

    terms: tuple[tuple[float, Expr], ...]


@dataclass(frozen=True, eq=False)
class Case:
    """The value beside the first test that holds."""

    branches: tuple[tuple[Test, Expr], ...]
    otherwise: Expr


@dataclass(frozen=True, eq=False)
class Lookup:
    """The number that a table has for a key; `otherwise` for any other key, or none."""

    key: Line
    table: Mapping[Any, float]
    otherwise: float


@dataclass(frozen=True, eq=False)
class Label:
    """A class as the decision. Equations show its `label`, and the other notations its `code`."""

    code: int
    label: Hashable


@dataclass(frozen=True, eq=False)
class Compare:
    """One of ``< <= > >= ==`` between numbers. A tiny `slack` on the right only settles ties."""

    left: Line | float
    sign: str
    right: Line | float
    slack: float = 0.0


@dataclass(frozen=True, eq=False)
class Among:
    """Whether a key is one of some values or, if `negated`, is neither missing nor one of them."""

    key: Line
    values: tuple[Any, ...]
    negated: bool = False


@dataclass(frozen=True, eq=False)
class IsMissing:
    """Whether a value is missing."""

    key: Line


@dataclass(frozen=True, eq=False)
class Joined:
    """Several tests, with "and" or "or" between them."""

    word: str
    tests: tuple[Test, ...]


Expr: TypeAlias = float | Line | Apply | Sum | Case | Lookup | Label
Test: TypeAlias = Compare | Among | IsMissing | Joined


@dataclass(eq=False)
class Calculation:
    """Builds the lines of one rule. Those that no result needs are never written out."""

    classes: Sequence[Hashable]
    inputs: dict[Any, Line] = field(default_factory=dict)
    #: By column: the labels that it is known to take, and whether it may take no others.
    levels: dict[str, tuple[list[Any], bool]] = field(default_factory=dict)
    #: By column whose gaps are filled: its line then and, if that has codes of text, their labels.
    filled: dict[str, tuple[Line, list[Any] | None]] = field(default_factory=dict)
    #: By the line of a filled factor: for each of its values, the line of that level's chance.
    chances: dict[Line, dict[float, Expr]] = field(default_factory=dict)
    #: Where any of these holds, the rule has no answer.
    refusals: list[Test] = field(default_factory=list)
    size: int = 0  # the numbers to be written, so far
    #: Each class's log score less the largest, if the latest posteriors came from `softmax`.
    gaps: list[Expr] | None = None
    #: The log odds of the second of two classes, if the latest posteriors came from `logistic`.
    score: Line | None = None

    def read(self, column: str, kind: ReadAs) -> Line:
        """The line that reads a column, or that fills it."""
        if column in self.filled:
            return self.filled[column][0]
        if (column, kind) not in self.inputs:
            name = f"{column} {kind}" if kind in ("given", "lower") else column
            self.inputs[column, kind] = self.let(name, DataColumn(column, kind))
        return self.inputs[column, kind]

    def refuse_unreadable(self, line: Line) -> None:
        """Refuse a value that a line cannot read from its column, since that is no gap."""
        if isinstance(line.value, DataColumn):  # and not filled
            given = self.compare(self.read(line.value.column, "given"), "==", 1)
            self.refusals.append(Joined("and", (given, IsMissing(line))))

    def let(self, name: str, value: Expr | DataColumn) -> Line:
        """The value as a line of this name."""
        self.spend(1)
        return Line(name, value, self.size)

    def named(self, value: Expr, name: str = "step") -> Line:
        """The value itself if it is a line, and else a new line for it."""
        return value if isinstance(value, Line) else self.let(name, value)

    def finite(self, line: Line) -> Line:
        """The line, but missing where it is too large to be data, as an input is already."""
        is_read = isinstance(line.value, DataColumn)
        return line if is_read else self.let(line.name, Apply("finite", (line,)))

    def compare(self, left: Expr, sign: str, right: Expr) -> Test:
        """A comparison, in which an infinite bound is a number beyond all data."""
        a, b = (capped(x) if isinstance(x, float | int) else self.named(x) for x in (left, right))
        return Compare(a, sign, b)

    def sum(self, terms: Iterable[tuple[float, Expr]], name: str = "step") -> Expr:
        """A weighted sum. A long one is made of partial sums, which take its `name`."""
        kept = [(float(coefficient), term) for coefficient, term in terms if coefficient]
        self.spend(len(kept))
        if len(kept) > _TERMS:
            parts = (self.let(f"{name} part", Sum(part)) for part in _runs(kept, _TERMS))
            return self.sum(((1, part) for part in parts), name)
        return Sum(tuple(kept)) if kept else 0.0

    def extreme(self, function: str, values: Sequence[Expr]) -> Expr:
        """The "max" or the "min" of values that are missing together."""
        if len(values) > _TERMS:
            values = [self.named(self.extreme(function, run)) for run in _runs(values, _TERMS)]
        return Apply(function, tuple(values)) if len(values) > 1 else values[0]

    def case(self, branches: Iterable[tuple[Test, Expr]], otherwise: Expr = math.nan) -> Expr:
        """A `Case`. The later branches of a long one move to lines of their own."""
        first, *later = _runs(list(branches), _BRANCHES) or [()]
        for run in reversed(later):
            otherwise = self.let("further cases", Case(run, otherwise))
        return Case(first, otherwise) if first else otherwise

    def any_of(self, tests: Sequence[Test]) -> Test:
        """The test that one of many holds."""
        if len(tests) > _BRANCHES:
            flags = [self.case([(self.any_of(run), 1.0)], 0.0) for run in _runs(tests, _BRANCHES)]
            return self.compare(self.sum((1, self.named(flag)) for flag in flags), ">", 0)
        return tests[0] if len(tests) == 1 else Joined("or", tuple(tests))

    def among(self, key: Expr, values: Iterable[Any]) -> Test:
        """An `Among`. If `key` holds a factor's codes, the test is made on its labels."""
        key, wanted = self.named(key), set(values)
        if isinstance(inner := key.value, Lookup) and inner.otherwise not in wanted:
            labels = tuple(label for label, code in inner.table.items() if code in wanted)
            if labels:
                return Among(inner.key, labels)
        return Among(key, tuple(sorted(wanted)))

    def lookup(self, key: Expr, table: Mapping[Any, float], otherwise: float) -> Expr:
        """A `Lookup`. If `key` holds a factor's codes, its labels are looked up directly."""
        key = self.named(key)
        if isinstance(inner := key.value, Lookup):
            labelled = {label: table.get(code, otherwise) for label, code in inner.table.items()}
            return self.lookup(inner.key, labelled, table.get(inner.otherwise, otherwise))
        own = {k: float(value) for k, value in table.items() if not same(value, otherwise)}
        self.spend(len(own))
        return Lookup(key, own, float(otherwise)) if own else float(otherwise)

    def all_centred(
        self, columns: Sequence[Expr], centres: Floats, spreads: Floats
    ) -> tuple[list[Expr], Floats]:
        """The columns and their `centres`, less a round number wherever they lie far from 0."""
        moved, shifts = list(columns), np.zeros(len(columns))
        for j in np.flatnonzero(np.abs(centres) > _FAR * spreads).tolist():
            shifts[j] = round(float(centres[j]), -math.floor(math.log10(spreads[j])))
            name = f"{self.named(columns[j]).name} centred"
            moved[j] = self.let(name, self.sum([(1, columns[j]), (-shifts[j], 1.0)]))
        return moved, centres - shifts

    def linear(self, name: str, constant: float, slopes: Any, columns: Sequence[Expr]) -> Line:
        """The line ``constant + slopes . columns``."""
        return self.let(name, self.sum([(constant, 1.0), *zip(slopes, columns, strict=True)], name))

    def softmax(self, scores: Sequence[Expr]) -> list[Expr]:
        """The posteriors, from a log score for each class."""
        if len(scores) == 2:
            return self.logistic(self.let("score", self.sum([(1, scores[1]), (-1, scores[0])])))
        largest = self.let("largest", self.extreme("max", scores))
        gaps = [self.sum([(1, score), (-1, largest)]) for score in scores]
        posteriors = self.shares("odds", [Apply("exp", (gap,)) for gap in gaps])
        self.gaps = gaps
        return posteriors

    def logistic(self, score: Line) -> list[Expr]:
        """The posteriors of two classes, from the log odds of the second."""
        far, against = self.compare(score, "<", -_MOST_LOG_ODDS), self.sum([(-1, score)])
        power = self.case([(far, _MOST_LOG_ODDS)], against)
        odds = self.let(f"odds {self.classes[0]}", Apply("exp", (power,)))
        total, positive = self.sum([(1, 1.0), (1, odds)]), self.compare(score, ">", 0)
        self.gaps = [self.case([(positive, against)], 0.0), self.case([(positive, 0.0)], score)]
        self.score = score
        return [Apply("/", (odds, total)), Apply("/", (1.0, total))]

    def log_total(self, name: str, logs: Sequence[Expr]) -> Expr:
        """``log(sum(exp(logs)))``, without overflow."""
        if len(logs) == 1:
            return logs[0]
        most = self.let(f"largest of {name}", self.extreme("max", logs))
        terms = (Apply("exp", (self.sum([(1, each), (-1, most)]),)) for each in logs)
        total = self.let(f"total of {name}", self.sum((1, self.named(term)) for term in terms))
        return self.sum([(1, most), (1, Apply("log", (total,)))])

    def shares(self, name: str, masses: Sequence[Expr]) -> list[Expr]:
        """Each class's mass as a share of their total, which must be above 0."""
        self.gaps = self.score = None
        own = [self.let(f"{name} {r}", mass) for r, mass in zip(self.classes, masses, strict=True)]
        total = self.let("total", self.sum(((1, mass) for mass in own), "total"))
        return [Apply("/", (mass, total)) for mass in own]

    def spend(self, numbers: int) -> None:
        """Count numbers that are to be written, and refuse too many."""
        self.size += numbers
        if self.size > limits.WRITTEN_NUMBERS:
            raise StatdiscError(
                f"Written out, this rule has over {limits.WRITTEN_NUMBERS:,} numbers, which is the "
                "limit. Use fewer columns, or hand it over with save()."
            )


def same(a: float, b: float) -> bool:
    """Whether two numbers are equal, or both missing."""
    return a == b or (math.isnan(a) and math.isnan(b))


def capped(number: float) -> float:
    """The number, with `INFINITY` for an infinite one."""
    return min(max(float(number), -INFINITY), INFINITY)


def is_long(number: float) -> bool:
    """Whether a number has 13 to 15 significant digits once rounded, and so was hardly typed."""
    return float(f"{number:.15g}") != float(f"{number:.12g}")


def is_text(line: Line) -> bool:
    """Whether a line's value is text, as only an input's can be."""
    return isinstance(line.value, DataColumn) and line.value.kind in ("text", "lower")


def nodes_in(node: Any) -> Iterator[Expr | Test]:
    """The parts of a value or a test, down to the lines that it refers to."""
    if isinstance(node, Line):
        yield node
    elif isinstance(node, tuple):
        for part in node:
            yield from nodes_in(part)
    elif isinstance(node, Apply | Sum | Case | Lookup | Compare | Among | IsMissing | Joined):
        yield node
        yield from nodes_in(tuple(getattr(node, each.name) for each in fields(node)))


def lines_in(node: Any) -> Iterator[Line]:
    """The lines that a value or a test refers to directly."""
    return (part for part in nodes_in(node) if isinstance(part, Line))


def needed_for(results: Iterable[Line]) -> list[Line]:
    """The results and all lines that they depend on, each after those that it refers to."""
    found, waiting = set[Line](), list(results)
    while waiting:
        if (line := waiting.pop()) not in found:
            found.add(line)
            waiting += lines_in(line.value)
    return sorted(found, key=lambda line: line.number)


def _runs(items: Sequence[Any], size: int) -> list[tuple[Any, ...]]:
    return [tuple(items[start : start + size]) for start in range(0, len(items), size)]
