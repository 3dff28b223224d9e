"""A formula's functions of numbers, as steps. Each is missing where it has no finite value."""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import Any

import numpy as np

from statdisc.core.calculation import Apply, Calculation, Expr, Joined, Missing, Step, Test
from statdisc.core.errors import StatdiscError

_SIGNS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_OPPOSITE = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}
#: Past this, an exponential or a power counts as infinite.
_LARGEST_EXPONENT = 345.0


class Unwritable(StatdiscError):
    """A term has no form in steps. The message says which part of it."""


@dataclass(eq=False)
class Arithmetic:
    """The functions. `infinite` collects the tests for where one of them was infinite."""

    work: Calculation
    infinite: list[Test] = field(default_factory=list)

    def function(self, name: str) -> Callable[..., Expr] | None:
        """The function that a term's tree knows by this name, if it has a form here."""
        bare = name.removeprefix("np.").removeprefix("pd.").strip(".()").replace(".", "_")
        if name in _SIGNS:
            return partial(self.r_compare, _SIGNS[name])
        if (sign := _SIGNS.get(bare, name)) in _SIGNS.values():
            return partial(self.python_compare, sign)
        if bare in ("sin", "cos", "tan", "atan", "arctan", "abs", "floor"):
            return lambda x: Apply(bare.replace("arc", "a"), (x,))
        method = _METHODS.get(name) or _METHODS.get(bare)
        return None if method is None else partial(method, self)

    def add(self, *terms: Expr) -> Expr:
        return self.work.sum((x, 1.0) if isinstance(x, float) else (1, x) for x in terms)

    def subtract(self, first: Expr, *others: Expr) -> Expr:
        signed = [(1, first), *((-1, x) for x in others)]
        return self.work.sum((k * x, 1.0) if isinstance(x, float) else (k, x) for k, x in signed)

    def multiply(self, *factors: Expr) -> Expr:
        return Apply("*", factors)

    def divide(self, a: Expr, b: Expr, *later: Expr) -> Expr:
        if later:
            return reduce(lambda x, y: self.work.named(self.divide(x, y)), (b, *later), a)
        if isinstance(b, float) and b:
            return Apply("/", (a, b))
        b = self.work.named(b)
        self.infinite.append(Joined("and", (self._is(b, "==", 0), self._differs(a, 0.0))))
        return self.work.case([(self._differs(b, 0.0), Apply("/", (a, b)))])

    def floor_divide(self, a: Expr, b: Expr) -> Expr:
        """As numpy has it: 1 // 0.1 is 9, though 1 / 0.1 rounds to 10."""
        if not isinstance(b, float) or (b * 1024) % 1:
            raise Unwritable("%/% or %% by anything but a whole number or a simple half")
        return Apply("floor", (self.divide(a, b),))

    def modulo(self, a: Expr, b: Expr) -> Expr:
        a = self.work.named(a)
        return self.subtract(a, self.multiply(b, self.floor_divide(a, b)))

    def power(self, a: Expr, b: Expr) -> Expr:
        if isinstance(b, float) and b >= 0 and b.is_integer():
            return Apply("**", (a, b)) if b else 1.0
        if isinstance(a, float) and a > 0:
            return self.exp(self.multiply(math.log(a), b)) if a != 1 else 1.0
        a, case = self.work.named(a), self.work.case
        if isinstance(b, float):
            self.infinite += [self._is(a, "==", 0)] if b < 0 else []
            sign = ">" if b < 0 else ">="
            defined = self._differs(a, 0.0) if b.is_integer() else self._is(a, sign, 0)
            return case([(defined, Apply("**", (a, b)))])
        b = self.work.named(b)
        self.infinite.append(Joined("and", (self._is(a, "==", 0), self._is(b, "<", 0))))
        whole = Joined("and", (self._is(a, "<", 0), self._is(b, "==", Apply("floor", (b,)))))
        rises = Joined("and", (self._is(a, "==", 0), self._is(b, ">", 0)))
        one = Joined("or", (self._is(b, "==", 0), self._is(a, "==", 1)))
        defined = Joined("or", (self._is(a, ">", 0), whole, rises))
        return case([(one, 1.0), (defined, Apply("**", (a, b)))])

    def exp(self, x: Expr) -> Expr:
        x = self.work.named(x)
        self.infinite.append(self._is(x, ">", _LARGEST_EXPONENT))
        return self.work.case([(self._is(x, "<=", _LARGEST_EXPONENT), Apply("exp", (x,)))])

    def log(self, x: Expr, base: Expr = math.e) -> Expr:
        x = self.work.named(x)
        self.infinite.append(self._is(x, "==", 0))
        natural = self.work.case([(self._is(x, ">", 0), Apply("log", (x,)))])
        if isinstance(base, float):
            return natural if base == math.e else self.divide(natural, math.log(base))
        return self.divide(natural, self.log(base))

    def exact_log(self, x: Expr, base: Expr = math.e) -> Expr:
        """R's logarithm, which at the powers of 2 and of 10 is a whole number."""
        if base not in (2.0, 10.0):
            return self.log(x, base)
        value = self.work.named(self.log(x, base))
        whole = self.work.named(Apply("floor", (self.add(value, 0.5),)))
        gap = Apply("abs", (self.subtract(value, whole),))
        return self.work.case([(self._is(gap, "<", 1e-14), whole)], value)

    def sqrt(self, x: Expr) -> Expr:
        x = self.work.named(x)
        return self.work.case([(self._is(x, ">=", 0), Apply("sqrt", (x,)))])

    def arc(self, x: Expr, function: str) -> Expr:
        x = self.work.named(x)
        return self.work.case([(self._is(Apply("abs", (x,)), "<=", 1), Apply(function, (x,)))])

    def sign(self, x: Expr) -> Expr:
        x = self.work.named(x)
        return self.work.case(
            (self._is(x, s, 0), v) for s, v in {">": 1.0, "<": -1.0, "==": 0.0}.items()
        )

    def ceiling(self, x: Expr) -> Expr:
        return self.subtract(0.0, Apply("floor", (self.subtract(0.0, x),)))

    def trunc(self, x: Expr) -> Expr:
        x = self.work.named(x)
        return self.work.case([(self._is(x, "<", 0), self.ceiling(x))], Apply("floor", (x,)))

    def round(self, x: Expr, digits: Expr = 0.0) -> Expr:
        """To the nearer whole number, and at a tie to the even one."""
        if digits != 0.0:
            raise Unwritable("round() to decimals, whose ties each program settles in its own way")
        x = self.work.named(x)
        up = self.work.named(Apply("floor", (self.add(x, 0.5),)))
        tie = self._is(self.subtract(up, x), "==", 0.5), self._is(self.modulo(up, 2.0), "==", 1)
        return self.work.case([(Joined("and", tie), self.subtract(up, 1.0))], up)

    def tanh(self, x: Expr) -> Expr:
        inside = self.clip(x, -20.0, 20.0)
        return self.subtract(
            1.0, Apply("/", (2.0, self.add(self.exp(self.multiply(2.0, inside)), 1.0)))
        )

    def plogis(self, q: Expr, location: Expr = 0.0, scale: Expr = 1.0) -> Expr:
        z = self.clip(self.divide(self.subtract(location, q), scale), -300.0, 300.0)
        return Apply("/", (1.0, self.add(1.0, Apply("exp", (z,)))))

    def qlogis(self, p: Expr, location: Expr = 0.0, scale: Expr = 1.0) -> Expr:
        p = self.work.named(p)
        odds = self.divide(p, self.subtract(1.0, p))
        return self.add(location, self.multiply(scale, self.log(odds)))

    def logit(self, p: Expr, percents: Expr = 0.0, adjust: Any = 0.0) -> Expr:
        share = self.divide(p, 100.0) if percents else p
        drawn_in = self.add(0.5, self.multiply(1 - 2 * adjust, self.subtract(share, 0.5)))
        return self.qlogis(drawn_in if adjust else share)

    def basic_power(self, U: Expr, lambda_: Any) -> Expr:
        U = self.work.named(U)
        value = Apply("log", (U,)) if abs(lambda_) <= 1e-6 else Apply("**", (U, lambda_))
        return self.work.case([(self._is(U, ">", 0), value)])

    def box_cox(self, U: Expr, lambda_: Any) -> Expr:
        power = self.basic_power(U, lambda_)
        return power if abs(lambda_) <= 1e-6 else self.divide(self.subtract(power, 1.0), lambda_)

    def yeo_johnson(self, U: Expr, lambda_: Any) -> Expr:
        U = self.work.named(U)
        size = self.work.named(self.add(Apply("abs", (U,)), 1.0))
        below = self.subtract(0.0, self.box_cox(size, 2 - lambda_))
        return self.work.case([(self._is(U, ">=", 0), self.box_cox(size, lambda_))], below)

    def across(self, sign: str, values: Any, na_rm: Any = False) -> Expr:
        """The least or the greatest of some values."""

        def of_two(a: Expr, b: Expr) -> Expr:
            a, b = (x if isinstance(x, float) else self.work.named(x) for x in (a, b))
            branches = [(self._is(a, sign, b), a), (self._is(a, _OPPOSITE[sign], b), b)]
            gaps = [(Missing(x), y) for x, y in ((a, b), (b, a)) if isinstance(x, Step) and na_rm]
            return self.work.case(branches + gaps)

        return reduce(of_two, values)

    def clip(self, x: Expr, lower: Expr | None = None, upper: Expr | None = None) -> Expr:
        x = x if lower is None else self.across(">=", [x, lower])
        return x if upper is None else self.across("<=", [x, upper])

    def r_compare(self, sign: str, a: Expr, b: Expr) -> Expr:
        a, b = (x if isinstance(x, float) else self.work.named(x) for x in (a, b))
        if sign in _OPPOSITE:
            yes, no = self._is(a, sign, b), self._is(a, _OPPOSITE[sign], b)
        else:
            yes, no = (self._is(a, "==", b), self._differs(a, b))[:: 1 if sign == "==" else -1]
        return self.work.case([(yes, 1.0), (no, 0.0)])

    def python_compare(self, sign: str, a: Expr, b: Expr) -> Expr:
        holds = float(sign != "!=")
        return self.work.case([(self._is(a, sign.replace("!", "="), b), holds)], 1 - holds)

    def between(self, x: Expr, left: Expr, right: Expr) -> Expr:
        x = self.work.named(x)
        inside = Joined("and", (self._is(x, ">=", left), self._is(x, "<=", right)))
        return self.work.case([(inside, 1.0)], 0.0)

    def logic(self, settles: float, operands: Any) -> Expr:
        """R's "or" if one true operand `settles` it, and its "and" if one false operand does."""
        steps = [self.work.named(x) for x in operands]
        decisive = [self._differs(x, 0.0) if settles else self._is(x, "==", 0) for x in steps]
        unknown = self.work.any_of([Missing(x) for x in steps])
        branches = [(self.work.any_of(decisive), settles), (unknown, math.nan)]
        return self.work.case(branches, 1 - settles)

    def negate(self, x: Expr) -> Expr:
        return self.r_compare("==", x, 0.0)

    def ifelse(self, test: Expr, yes: Expr, no: Expr) -> Expr:
        test = self.work.named(test)
        return self.work.case([(self._is(test, "==", 0), no), (self._differs(test, 0.0), yes)])

    def where(self, test: Expr, yes: Expr, no: Expr) -> Expr:
        return self.work.case([(self._is(test, "==", 0), no)], yes)

    def replace(self, x: Expr, list: Expr, values: Expr) -> Expr:
        return self.work.case([(self._is(list, "==", 1), values)], x)

    def if_missing(self, x: Expr, value: Expr, otherwise: Expr | None = None) -> Expr:
        x = self.work.named(x)
        return self.work.case([(Missing(x), value)], x if otherwise is None else otherwise)

    def is_element(self, el: Expr, table: Any) -> Expr:
        el, values = self.work.named(el), np.ravel(np.array(table, dtype=float))
        found = self.work.lookup(el, dict.fromkeys(values[np.isfinite(values)].tolist(), 1.0), 0.0)
        return self.if_missing(el, 1.0, found) if np.isnan(values).any() else found

    def find_interval(self, x: Expr, vec: Any, *, left_open: Any = False) -> Expr:
        """How many of the rising bounds lie below x, or at it."""
        x, bounds = self.work.named(x), np.ravel(vec).astype(float).tolist()
        below = "<=" if left_open else "<"
        branches = [(self._is(x, below, bound), float(k)) for k, bound in enumerate(bounds)]
        last = self._is(x, _OPPOSITE[below], bounds[-1]), float(len(bounds))
        return self.work.case([*branches, last])

    def _is(self, a: Expr, sign: str, b: Expr) -> Test:
        return self.work.compare(a, sign, b)

    def _differs(self, a: Expr, b: Expr) -> Test:
        a, b = (x if isinstance(x, float) else self.work.named(x) for x in (a, b))
        return Joined("or", (self._is(a, "<", b), self._is(a, ">", b)))


def takes(function: Callable[..., Any], args: list[Any], named: dict[str, Any]) -> bool:
    """Whether the form here has all the arguments that the term passes."""
    try:
        inspect.signature(function).bind(*args, **named)
    except TypeError:
        return False
    return True


_A = Arithmetic
_BY_NAMES: dict[str, Callable[..., Expr]] = {
    "I as_numeric positive values to_numpy": lambda self, x: x,
    "+ add": _A.add,
    "- subtract sub": _A.subtract,
    "* multiply mul": _A.multiply,
    "/ divide div": _A.divide,
    "//": _A.floor_divide,
    "% mod": _A.modulo,
    "** power pow": _A.power,
    "negative": lambda self, x: self.subtract(0.0, x),
    "square": lambda self, x: self.power(x, 2.0),
    "reciprocal": lambda self, x: self.divide(1.0, x),
    "sqrt": _A.sqrt,
    "exp": _A.exp,
    "expm1": lambda self, x: self.subtract(self.exp(x), 1.0),
    "log": _A.exact_log,
    "log2": lambda self, x: self.exact_log(x, 2.0),
    "log10": lambda self, x: self.exact_log(x, 10.0),
    "log1p": lambda self, x: self.log(self.add(1.0, x)),
    "asin arcsin": lambda self, x: self.arc(x, "asin"),
    "acos arccos": lambda self, x: self.arc(x, "acos"),
    "deg2rad": lambda self, x: self.multiply(math.pi / 180, x),
    "tanh": _A.tanh,
    "sign": _A.sign,
    "ceiling ceil": _A.ceiling,
    "trunc as_integer": _A.trunc,
    "round rint": _A.round,
    "plogis": _A.plogis,
    "qlogis": _A.qlogis,
    "logit": _A.logit,
    "basicPower": _A.basic_power,
    "bcPower": _A.box_cox,
    "yjPower": _A.yeo_johnson,
    "pmin minimum": lambda self, *values, na_rm=False: self.across("<=", values, na_rm),
    "pmax maximum": lambda self, *values, na_rm=False: self.across(">=", values, na_rm),
    "fmin": lambda self, *values: self.across("<=", values, True),
    "fmax": lambda self, *values: self.across(">=", values, True),
    "clip": _A.clip,
    "between": _A.between,
    "and & logical_and": lambda self, *operands: self.logic(0.0, operands),
    "or | logical_or": lambda self, *operands: self.logic(1.0, operands),
    "not ~ logical_not": _A.negate,
    "xor": lambda self, x, y: self.r_compare("!=", self.negate(x), self.negate(y)),
    "as_logical": lambda self, x: self.r_compare("!=", x, 0.0),
    "ifelse": _A.ifelse,
    "np.where": _A.where,
    "is_na isna isnull isnan": lambda self, x: self.if_missing(x, 1.0, 0.0),
    "notna notnull": lambda self, x: self.if_missing(x, 0.0, 1.0),
    "fillna": lambda self, x, value: self.if_missing(x, value),
    "is_element isin": _A.is_element,
    "findInterval": _A.find_interval,
}
_METHODS = {name: method for names, method in _BY_NAMES.items() for name in names.split()}
#: The operations above whose value is true or false.
LOGICAL = {*_SIGNS, *_SIGNS.values(), *(f".{name}()" for name in _SIGNS), "and", "or", "not", "xor"}
LOGICAL |= {"&", "|", "~", "np.logical_and", "np.logical_or", "np.logical_not", "as.logical"}
LOGICAL |= {"is.na", "pd.isna", "pd.notna", "np.isnan", "is.element", "np.isin", ".between()"}
LOGICAL |= {".isna()", ".isnull()", ".notna()", ".notnull()", ".isin()"}
