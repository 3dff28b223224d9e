"""Arithmetic as lines, with the infinite and the missing values that numpy's would give."""

import math
from dataclasses import dataclass, field
from functools import reduce

from statdisc.learn.calculation import (
    INFINITY,
    Apply,
    Calculation,
    Case,
    Compare,
    DataColumn,
    Expr,
    Joined,
    Line,
    Lookup,
    Sum,
    Test,
    is_long,
    lines_in,
    needed_for,
    nodes_in,
)

#: The logarithms past which a power counts as 0, and as infinite.
_LEAST_LOG, GREATEST_LOG = -745.0, 690.0
#: How far, relatively, another program's value of a term may lie from ours.
_ROUNDING = 1e-13

Branches = list[tuple[Test, Expr]]


@dataclass(eq=False)
class Arithmetic:
    """Sums, products, powers and comparisons, from which the other functions are built."""

    work: Calculation
    _unbounded: dict[Line, bool] = field(default_factory=dict)

    def add(self, *terms: Expr) -> Expr:
        return self._total([(1, x) for x in terms])

    def subtract(self, first: Expr, *others: Expr) -> Expr:
        return self._total([(1, first), *((-1, x) for x in others)])

    def multiply(self, a: Expr, b: Expr, *later: Expr) -> Expr:
        if later:
            return self.multiply(self.work.named(self.multiply(a, b)), *later)
        if not (self.may_be_infinite(a) or self.may_be_infinite(b)):
            return Apply("*", (a, b))
        a, b = self.held(a), self.held(b)
        infinite = self.work.any_of([*self.infinite(a), *self.infinite(b)])
        return self.work.case([(infinite, self._signed(a, b))], Apply("*", (a, b)))

    def divide(self, a: Expr, b: Expr, *later: Expr) -> Expr:
        if later:
            return reduce(lambda x, y: self.work.named(self.divide(x, y)), (b, *later), a)
        if isinstance(b, float) and 0 < abs(b) < INFINITY and not self.may_be_infinite(a):
            return Apply("/", (a, b))
        a, b, case = self.held(a), self.work.named(b), self.work.case
        branches: Branches = [(self.holds(b, "==", 0), self._signed(a, 1.0))]
        if tests := self.infinite(b):
            is_finite = self.holds(Apply("abs", (a,)), "<", INFINITY)
            branches.append((self.work.any_of(tests), case([(is_finite, 0.0)])))
        if tests := self.infinite(a):
            branches.append((self.work.any_of(tests), self._signed(a, b)))
        return case([*branches, (self.differs(b, 0.0), Apply("/", (a, b)))])

    def power(self, a: Expr, b: Expr) -> Expr:
        if isinstance(b, float):
            return self._fixed_power(a, b) if b else 1.0
        b = self.work.named(b)
        if isinstance(a, float) and a > 0:
            return self._exponential(b, math.log(a), Apply("**", (a, b))) if a != 1 else 1.0
        a, case = self.work.named(a), self.work.case
        rising, falling = self.holds(b, ">", 0), self.holds(b, "<", 0)
        whole = Joined("and", (self.holds(a, "<", 0), self.holds(b, "==", self.floor(b))))
        branches: Branches = [
            (Joined("or", (self.holds(b, "==", 0), self.holds(a, "==", 1))), 1.0),
            (self.holds(a, "==", 0), case([(rising, 0.0), (falling, INFINITY)])),
            *((test, case([(rising, INFINITY), (falling, 0.0)])) for test in self.infinite(a)[:1]),
        ]
        return case(
            [*branches, (Joined("or", (self.holds(a, ">", 0), whole)), Apply("**", (a, b)))]
        )

    def exp(self, x: Expr) -> Expr:
        x = self.work.named(x)
        return self._exponential(x, 1.0, Apply("exp", (x,)))

    def log(self, x: Expr, base: Expr = math.e) -> Expr:
        if not isinstance(base, float) or base <= 1:
            return self.divide(self.log(x), self.log(base))
        x = self.work.named(x)
        value = Apply("log", (x,))
        value = value if base == math.e else Apply("/", (value, math.log(base)))
        branches: Branches = [(self.holds(x, ">", 0), value), (self.holds(x, "==", 0), -INFINITY)]
        return self.with_ends(x, self.work.case(branches), INFINITY)

    def sqrt(self, x: Expr) -> Expr:
        x = self.work.named(x)
        value = self.work.case([(self.holds(x, ">=", 0), Apply("sqrt", (x,)))])
        return self.with_ends(x, value, INFINITY)

    def floor(self, x: Expr) -> Expr:
        x = self.work.named(x)
        return self.with_ends(x, Apply("floor", (x,)), INFINITY, -INFINITY)

    def sign(self, x: Expr, size: float = 1.0, at_zero: float = 0.0) -> Expr:
        if isinstance(x, float):
            return size if x > 0 else -size if x < 0 else at_zero if x == 0 else x
        x, signs = self.work.named(x), {">": size, "<": -size, "==": at_zero}
        return self.work.case((self.holds(x, s, 0), v) for s, v in signs.items() if v == v)

    def holds(self, a: Expr, sign: str, b: Expr) -> Test:
        """A comparison, which allows for the last bit of a logarithm or the like.

        A bound with many digits may be a median, and so exactly numpy's value in some row. A value
        within rounding error of such a bound counts as equal to it.
        """
        test = self.work.compare(a, sign, b)
        assert isinstance(test, Compare)
        x, bound = test.left, test.right
        if isinstance(x, float) and isinstance(bound, Line):
            return self.holds(bound, sign.translate(str.maketrans("<>", "><")), x)
        if not (isinstance(bound, float) and is_long(bound) and _is_rounded(x)):
            return test
        low, high = (bound + side * _ROUNDING * abs(bound) for side in (-1, 1))
        if sign == "==":
            return Joined("and", (Compare(x, ">=", low), Compare(x, "<=", high)))
        return Compare(x, sign, low if sign in ("<", ">=") else high)

    def differs(self, a: Expr, b: Expr) -> Test:
        """The test that two values are unequal, and neither is missing."""
        a, b = self.held(a), self.held(b)
        return Joined("or", (self.holds(a, "<", b), self.holds(a, ">", b)))

    def held(self, x: Expr) -> Line | float:
        """The value in a form that can be used several times."""
        return x if isinstance(x, float) else self.work.named(x)

    def infinite(self, x: Line | float) -> list[Test]:
        """The tests for plus and for minus infinity; none if the value is never infinite."""
        if not self.may_be_infinite(x):
            return []
        return [self.holds(x, ">=", INFINITY), self.holds(x, "<=", -INFINITY)]

    def with_ends(
        self, x: Line | float, value: Expr, highest: float = math.nan, lowest: float = math.nan
    ) -> Expr:
        """The `value` of a function of x, with the values that it has at the infinities."""
        return self.work.case(zip(self.infinite(x), (highest, lowest), strict=False), value)

    def may_be_infinite(self, x: Expr | DataColumn) -> bool:
        """Whether `INFINITY` can reach the value. Other functions are guarded against it."""
        parts: list[Expr] = []
        match x:
            case float():
                return abs(x) >= INFINITY
            case Line():
                for line in () if x in self._unbounded else needed_for([x]):
                    if line not in self._unbounded:
                        self._unbounded[line] = self.may_be_infinite(line.value)
                return self._unbounded[x]
            case Case():
                parts = [*(value for _, value in x.branches), x.otherwise]
            case Lookup():
                parts = [*x.table.values(), x.otherwise]
            case Sum():
                parts = [part for term in x.terms for part in term]
            case Apply("abs"):
                parts = [*x.arguments]
        return any(map(self.may_be_infinite, parts))

    def _total(self, terms: list[tuple[int, Expr]]) -> Expr:
        if clash := sum(self.may_be_infinite(x) for _, x in terms) > 1:
            terms = [(k, self.held(x)) for k, x in terms]
        total = self.work.sum((k * x, 1.0) if isinstance(x, float) else (k, x) for k, x in terms)
        if not clash:
            return total
        ends = (self.infinite(self.held(x))[::k] for k, x in terms)
        high, low = map(self.work.any_of, zip(*filter(None, ends), strict=True))
        total = self.work.named(total)
        value = self.with_ends(total, total, INFINITY, -INFINITY)
        return self.work.case([(Joined("and", (high, low)), math.nan)], value)

    def _signed(self, a: Expr, b: Expr) -> Expr:
        """Infinity with the sign of a product; missing if that is 0."""
        if isinstance(a, float):
            a, b = b, a
        if isinstance(b, float):
            return self.sign(a, math.copysign(INFINITY, b), math.nan) if abs(b) > 0 else math.nan
        return self.sign(Apply("*", (self.sign(a), self.sign(b))), INFINITY, math.nan)

    def _fixed_power(self, a: Expr, b: float) -> Expr:
        if b > 0 and b.is_integer() and not self.may_be_infinite(a):
            return Apply("**", (a, b))
        a, far = self.work.named(a), INFINITY if b > 0 else 0.0
        defined = self.differs(a, 0.0) if b.is_integer() else self.holds(a, ">", 0)
        branches: Branches = [
            (defined, Apply("**", (a, b))),
            (self.holds(a, "==", 0), INFINITY - far),
        ]
        below = -far if b % 2 == 1 else math.nan if b == 0.5 else far
        return self.with_ends(a, self.work.case(branches), far, below)

    def _exponential(self, x: Line, rate: float, value: Expr) -> Expr:
        """The `value` of exp(rate * x)."""
        past, within = (">", "<=") if rate > 0 else ("<", ">=")
        bound = GREATEST_LOG / rate
        branches: Branches = [
            (self.holds(x, past, bound), INFINITY),
            (self.holds(x, within, bound), value),
        ]
        if isinstance(value, Apply) and value.function == "**":  # whose underflow may be an error
            branches.insert(0, (self.holds(x, within, _LEAST_LOG / rate), 0.0))
        return self.work.case(branches)


def _is_rounded(x: Line | float) -> bool:
    """Whether a value rests on a function whose last bit differs between programs."""
    nodes = (node for line in needed_for(lines_in(x)) for node in nodes_in(line.value))
    exact = ("*", "/", "sqrt", "abs", "floor", "finite")
    return any(isinstance(node, Apply) and node.function not in exact for node in nodes)
