"""A formula's functions of numbers, as lines. Each is missing where it has no value."""

import inspect
import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from statdisc.base.errors import StatdiscError
from statdisc.export.terms.arithmetic import GREATEST_LOG, Arithmetic
from statdisc.learn.calculation import INFINITY, Apply, Expr, IsMissing, Joined, Line, capped

_SIGNS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_OPPOSITE = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}


class Unwritable(StatdiscError):
    """A term has no form in lines. The message says which part of it."""


class Functions(Arithmetic):
    """The functions, by the names that terms have for them."""

    def function(self, name: str) -> Callable[..., Expr] | None:
        """The function that a term's tree knows by this name, if it has a form here."""
        bare = name.removeprefix("np.").removeprefix("pd.").strip(".()").replace(".", "_")
        if name in _SIGNS:
            return partial(self.r_compare, _SIGNS[name])
        if (sign := _SIGNS.get(bare, name)) in _SIGNS.values():
            return partial(self.python_compare, sign)
        if bare in ("sin", "cos", "tan"):
            return partial(self.periodic, bare)
        if bare in ("atan", "arctan", "abs"):
            return lambda x: Apply(bare.replace("arc", "a"), (x,))
        method = _METHODS.get(name) or _METHODS.get(bare)
        return None if method is None else partial(method, self)

    def periodic(self, function: str, x: Expr) -> Expr:
        x = self.held(x) if self.may_be_infinite(x) else x
        value = Apply(function, (x,))
        return self.with_ends(x, value) if isinstance(x, Line) else value

    def floor_divide(self, a: Expr, b: Expr) -> Expr:
        """As numpy has it: 1 // 0.1 is 9, though 1 / 0.1 rounds to 10."""
        if not isinstance(b, float) or (b * 1024) % 1 or not 0 < abs(b) < INFINITY:
            raise Unwritable("%/% or %% by anything but a whole number or a simple half")
        a = self.held(a)
        return self.with_ends(a, self.floor(Apply("/", (a, b))))

    def modulo(self, a: Expr, b: Expr) -> Expr:
        a = self.work.named(a)
        return self.subtract(a, self.multiply(b, self.floor_divide(a, b)))

    def exact_log(self, x: Expr, base: Expr = math.e) -> Expr:
        """R's logarithm, which at the powers of 2 and of 10 is a whole number."""
        if base not in (2.0, 10.0):
            return self.log(x, base)
        value = self.work.named(self.log(x, base))
        whole = self.work.named(self.floor(self.add(value, 0.5)))
        gap = Apply("abs", (self.subtract(value, whole),))
        return self.work.case([(self.holds(gap, "<", 1e-14), whole)], value)

    def arc(self, x: Expr, function: str) -> Expr:
        x = self.work.named(x)
        return self.work.case([(self.holds(Apply("abs", (x,)), "<=", 1), Apply(function, (x,)))])

    def ceiling(self, x: Expr) -> Expr:
        return self.subtract(0.0, self.floor(self.subtract(0.0, x)))

    def trunc(self, x: Expr) -> Expr:
        x = self.work.named(x)
        return self.work.case([(self.holds(x, "<", 0), self.ceiling(x))], self.floor(x))

    def round(self, x: Expr, digits: Expr = 0.0) -> Expr:
        """To the nearer whole number, and at a tie to the even one."""
        if digits != 0.0:
            raise Unwritable("round() to decimals, whose ties each program settles in its own way")
        x = self.work.named(x)
        up = self.work.named(self.floor(self.add(x, 0.5)))
        tie = self.holds(self.subtract(up, x), "==", 0.5), self.holds(self.modulo(up, 2.0), "==", 1)
        return self.work.case([(Joined("and", tie), self.subtract(up, 1.0))], up)

    def tanh(self, x: Expr) -> Expr:
        doubled = Apply("*", (2.0, self.clip(x, -20.0, 20.0)))
        return self.subtract(1.0, Apply("/", (2.0, self.add(Apply("exp", (doubled,)), 1.0))))

    def plogis(self, q: Expr, location: Expr = 0.0, scale: Expr = 1.0) -> Expr:
        z = self.work.named(self.divide(self.subtract(location, q), scale))
        share = Apply("/", (1.0, self.add(1.0, Apply("exp", (z,)))))
        value = self.work.case([(self.holds(z, ">", GREATEST_LOG), 0.0)], share)
        return value if scale == 1.0 else self.work.case([(self.holds(scale, ">", 0), value)])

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
        far = INFINITY if lambda_ >= -1e-6 else 0.0
        return self.with_ends(U, self.work.case([(self.holds(U, ">", 0), value)]), far)

    def box_cox(self, U: Expr, lambda_: Any) -> Expr:
        power = self.basic_power(U, lambda_)
        return power if abs(lambda_) <= 1e-6 else self.divide(self.subtract(power, 1.0), lambda_)

    def yeo_johnson(self, U: Expr, lambda_: Any) -> Expr:
        U = self.work.named(U)
        size = self.work.named(self.add(Apply("abs", (U,)), 1.0))
        below = self.subtract(0.0, self.box_cox(size, 2 - lambda_))
        return self.work.case([(self.holds(U, ">=", 0), self.box_cox(size, lambda_))], below)

    def across(self, sign: str, values: Any, na_rm: Any = False) -> Expr:
        """The least or the greatest of some values."""

        def of_two(a: Expr, b: Expr) -> Expr:
            a, b = self.held(a), self.held(b)
            branches = [(self.holds(a, sign, b), a), (self.holds(a, _OPPOSITE[sign], b), b)]
            gaps = [(IsMissing(x), y) for x, y in ((a, b), (b, a)) if isinstance(x, Line) and na_rm]
            return self.work.case(branches + gaps)

        return reduce(of_two, values)

    def clip(self, x: Expr, lower: Expr | None = None, upper: Expr | None = None) -> Expr:
        x = x if lower is None else self.across(">=", [x, lower])
        return x if upper is None else self.across("<=", [x, upper])

    def r_compare(self, sign: str, a: Expr, b: Expr) -> Expr:
        a, b = self.held(a), self.held(b)
        if sign in _OPPOSITE:
            yes, no = self.holds(a, sign, b), self.holds(a, _OPPOSITE[sign], b)
        else:
            yes, no = (self.holds(a, "==", b), self.differs(a, b))[:: 1 if sign == "==" else -1]
        return self.work.case([(yes, 1.0), (no, 0.0)])

    def python_compare(self, sign: str, a: Expr, b: Expr) -> Expr:
        holds = float(sign != "!=")
        return self.work.case([(self.holds(a, sign.replace("!", "="), b), holds)], 1 - holds)

    def between(self, x: Expr, left: Expr, right: Expr) -> Expr:
        x = self.work.named(x)
        inside = Joined("and", (self.holds(x, ">=", left), self.holds(x, "<=", right)))
        return self.work.case([(inside, 1.0)], 0.0)

    def logic(self, settles: float, operands: Any) -> Expr:
        """R's "or" if one true operand `settles` it, and its "and" if one false operand does."""
        lines = [self.work.named(x) for x in operands]
        decisive = [self.differs(x, 0.0) if settles else self.holds(x, "==", 0) for x in lines]
        unknown = self.work.any_of([IsMissing(x) for x in lines])
        branches = [(self.work.any_of(decisive), settles), (unknown, math.nan)]
        return self.work.case(branches, 1 - settles)

    def negate(self, x: Expr) -> Expr:
        return self.r_compare("==", x, 0.0)

    def ifelse(self, test: Expr, yes: Expr, no: Expr) -> Expr:
        test = self.work.named(test)
        return self.work.case([(self.holds(test, "==", 0), no), (self.differs(test, 0.0), yes)])

    def where(self, test: Expr, yes: Expr, no: Expr) -> Expr:
        return self.work.case([(self.holds(test, "==", 0), no)], yes)

    def replace(self, x: Expr, list: Expr, values: Expr) -> Expr:
        return self.work.case([(self.holds(list, "==", 1), values)], x)

    def if_missing(self, x: Expr, value: Expr, otherwise: Expr | None = None) -> Expr:
        x = self.work.named(x)
        return self.work.case([(IsMissing(x), value)], x if otherwise is None else otherwise)

    def is_element(self, el: Expr, table: Any) -> Expr:
        el, values = self.work.named(el), np.ravel(np.array(table, dtype=float))
        found = self.work.lookup(
            el, dict.fromkeys(map(capped, values[~np.isnan(values)]), 1.0), 0.0
        )
        return self.if_missing(el, 1.0, found) if np.isnan(values).any() else found

    def find_interval(self, x: Expr, vec: Any, *, left_open: Any = False) -> Expr:
        """How many of the rising bounds lie below x, or at it."""
        x, bounds = self.work.named(x), np.ravel(vec).astype(float).tolist()
        below = "<=" if left_open else "<"
        branches = [(self.holds(x, below, bound), float(k)) for k, bound in enumerate(bounds)]
        last = self.holds(x, _OPPOSITE[below], bounds[-1]), float(len(bounds))
        return self.work.case([*branches, last])


def takes(function: Callable[..., Any], args: list[Any], named: dict[str, Any]) -> bool:
    """Whether the form here has all the arguments that the term passes."""
    try:
        inspect.signature(function).bind(*args, **named)
    except TypeError:
        return False
    return True


_A = Functions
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
    "sign": lambda self, x: self.sign(x),
    "floor": _A.floor,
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
