"""What the three notations for steps share: arithmetic with its brackets."""

import math
from abc import ABC, abstractmethod
from typing import Any

from statdisc.export.lines import Written
from statdisc.learn.calculation import (
    Among,
    Apply,
    Case,
    Compare,
    Expr,
    Input,
    Joined,
    Label,
    Line,
    Lookup,
    Missing,
    Sum,
    Test,
)


class Notation(ABC):
    """Writes values and tests. A subclass supplies what differs between languages."""

    #: The functions that go by another name, and how a missing value is written.
    functions: dict[str, str]
    missing: str

    def __init__(self, written: Written) -> None:
        self.written, self._is_exact = written, False

    def defined(self, step: Line) -> str:
        """A step's value. If a comparison hangs on it, its numbers are written `exactly`."""
        self._is_exact = step in self.written.compared
        return (
            self.read(step, step.value) if isinstance(step.value, Input) else self.value(step.value)
        )

    def value(self, node: Expr) -> str:
        """A value, with no brackets around it."""
        match node:
            case Line():
                return self.step(node)
            case Sum():
                return " ".join(self.terms(node))
            case Apply("*" | "/" as sign, (first, *others)):
                return f" {sign} ".join(
                    [self.factor(first, sign == "/"), *map(self.factor, others)]
                )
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
            size = (
                self.value(abs(coefficient)) if term == 1.0 else self.term(abs(coefficient), term)
            )
            signs = ("- ", "+ ") if written else ("-", "")
            written.append(signs[not coefficient < 0] + size)
        return written

    def term(self, size: float, node: Expr) -> str:
        """A value times a positive coefficient."""
        return self.factor(node, True) if size == 1 else self.value(Apply("*", (size, node)))

    def factor(self, node: Expr, leads: bool = False) -> str:
        """A value in brackets, unless it needs none in a product that it `leads` or follows."""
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
            case Compare(left, sign, right):
                return self.compare(left, sign, right)
            case Among():
                return self.among(node)
            case Missing(key):
                return self.is_missing(key)
        return self.joined(node)

    def compare(self, left: Line | float, sign: str, right: Line | float) -> str:
        return f"{self.exactly(left)} {sign.replace('==', '=')} {self.exactly(right)}"

    def joined(self, node: Joined) -> str:
        parts = (f"({self.test(t)})" if isinstance(t, Joined) else self.test(t) for t in node.tests)
        return f" {self.functions.get(node.word, node.word)} ".join(dict.fromkeys(parts))

    def exactly(self, value: Any) -> str:
        """A side of a comparison or a key, which must not be rounded."""
        if isinstance(value, Line):
            return self.step(value)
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
    def read(self, step: Line, read: Input) -> str: ...

    @abstractmethod
    def step(self, node: Line) -> str: ...

    @abstractmethod
    def case(self, node: Case) -> str: ...

    @abstractmethod
    def lookup(self, node: Lookup) -> str: ...

    @abstractmethod
    def among(self, node: Among) -> str: ...

    @abstractmethod
    def is_missing(self, key: Line) -> str: ...
