"""What equations, SQL and spreadsheets share in writing a line: arithmetic and its brackets."""

import math
from abc import ABC, abstractmethod
from typing import Any

from statdisc.export.lines import WrittenRule
from statdisc.learn.calculation import (
    Among,
    Apply,
    Case,
    Compare,
    DataColumn,
    Expr,
    IsMissing,
    Joined,
    Label,
    Line,
    Lookup,
    Sum,
    Test,
)


class Notation(ABC):
    """Writes values and tests. A subclass supplies what differs between languages."""

    #: The functions that go by another name, and how a missing value is written.
    functions: dict[str, str]
    missing: str

    def __init__(self, written: WrittenRule) -> None:
        self.written, self._is_exact = written, False
        self.names: dict[Line, str] = {}  # which a subclass fills

    def reference(self, line: Line) -> str:
        """The name, or the cell, by which later lines refer to this one."""
        return self.names[line]

    def defined(self, line: Line) -> str:
        """A line's value. If a comparison depends on it, its numbers are not rounded."""
        self._is_exact = line in self.written.compared
        value = line.value
        return self.read(line, value) if isinstance(value, DataColumn) else self.value(value)

    def value(self, node: Expr) -> str:
        """A value, with no brackets around it."""
        match node:
            case Line():
                return self.reference(node)
            case Sum():
                return " ".join(self.terms(node))
            case Apply("*" | "/" as sign, (first, *others)):
                factors = [self.factor(first, sign == "/"), *map(self.factor, others)]
                return f" {sign} ".join(factors)
            case Apply(function, arguments):
                return self.call(function, arguments)
            case Case():
                return self.case(node)
            case Lookup():
                return self.lookup(node)
            case Label():
                return self.label(node)
        if math.isnan(node):
            return self.missing
        return self.exact_number(node) if self._is_exact else self.number(node)

    def terms(self, node: Sum) -> list[str]:
        """The terms of a sum, each after its sign."""
        written: list[str] = []
        for coefficient, term in node.terms:
            size = abs(coefficient)
            text = self.value(size) if term == 1.0 else self.term(size, term)
            signs = ("- ", "+ ") if written else ("-", "")
            written.append(signs[not coefficient < 0] + text)
        return written

    def term(self, size: float, node: Expr) -> str:
        """A value times a positive coefficient."""
        return self.factor(node, True) if size == 1 else self.value(Apply("*", (size, node)))

    def factor(self, node: Expr, leads: bool = False) -> str:
        """A factor of a product, in brackets if needed. If it `leads`, it may be a product."""
        if isinstance(node, Apply):
            bare = leads or node.function not in ("*", "/")
        else:
            bare = isinstance(node, Line) or (isinstance(node, float) and not node < 0)
        return self.value(node) if bare else f"({self.value(node)})"

    def call(self, function: str, arguments: tuple[Expr, ...]) -> str:
        """A function of its arguments."""
        return f"{self.functions.get(function, function)}({', '.join(map(self.value, arguments))})"

    def test(self, node: Test) -> str:
        """A test, which is not true of a missing value unless it asks for one."""
        match node:
            case Compare(left, sign, float(right), slack) if slack:
                return self.beyond_tie(left, sign, right, slack)
            case Compare(left, sign, right):
                return self.compare(left, sign, right)
            case Among():
                return self.among(node)
            case IsMissing(key):
                return self.is_missing(key)
        return self.joined(node)

    def compare(self, left: Line | float, sign: str, right: Line | float) -> str:
        return f"{self.exactly(left)} {sign.replace('==', '=')} {self.exactly(right)}"

    def beyond_tie(self, left: Line | float, sign: str, right: float, slack: float) -> str:
        """A comparison with a cut-off, in which values within the `slack` count as equal."""
        return self.compare(left, sign, right + slack)

    def joined(self, node: Joined) -> str:
        parts = (f"({self.test(t)})" if isinstance(t, Joined) else self.test(t) for t in node.tests)
        return f" {self.functions.get(node.word, node.word)} ".join(dict.fromkeys(parts))

    def exactly(self, value: Any) -> str:
        """A side of a comparison or a key, which must not be rounded."""
        if isinstance(value, Line):
            return self.reference(value)
        if isinstance(value, str):
            return self.text(value)
        return self.missing if math.isnan(value) else self.exact_number(value)

    def label(self, node: Label) -> str:
        return self.number(float(node.code))

    def number(self, value: float) -> str:
        return repr(float(value) + 0.0).removesuffix(".0")

    def exact_number(self, value: float) -> str:
        return self.number(value)

    def text(self, value: str) -> str:
        return repr(value)

    @abstractmethod
    def read(self, line: Line, read: DataColumn) -> str: ...

    @abstractmethod
    def case(self, node: Case) -> str: ...

    @abstractmethod
    def lookup(self, node: Lookup) -> str: ...

    @abstractmethod
    def among(self, node: Among) -> str: ...

    @abstractmethod
    def is_missing(self, key: Line) -> str: ...
