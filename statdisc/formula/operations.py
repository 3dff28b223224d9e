"""The operations that a term's tree knows by name. A saved fit may use these and no others."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from statdisc.formula.functions import ROW_BY_ROW, SEQUENCES, SUMMARIES
from statdisc.formula.r import logic
from statdisc.formula.r.factors import colon
from statdisc.formula.r.maths import arithmetic
from statdisc.formula.r.strings import bracketed
from statdisc.formula.r.vectors import pick
from statdisc.formula.transforms import products

_ARITHMETIC = {"+": "add", "-": "sub", "*": "mul", "/": "truediv", "//": "floordiv"}
_ARITHMETIC |= {"%": "mod", "**": "pow", "@": "matmul"}
#: By Python's sign, the name of R's comparison, which is missing where a side is.
COMPARISONS = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
_BITS = {"&": "and_", "|": "or_", "~": "invert", "negative": "neg", "positive": "pos"}
_NUMPYS = """abs sign sqrt cbrt square reciprocal exp exp2 expm1 log log2 log10 log1p floor ceil
rint trunc round sin cos tan arcsin arccos arctan arctan2 sinh cosh tanh arcsinh arccosh arctanh
hypot deg2rad rad2deg add subtract multiply divide power mod negative fmin fmax isnan isfinite
logical_and logical_or logical_not logical_xor where clip isin digitize interp nan_to_num
minimum maximum"""
_METHODS = """abs round clip between isin isna isnull notna notnull fillna replace map where mask
astype to_numpy add sub mul div pow eq ne lt le gt ge str.lower str.upper str.strip str.len
str.slice str.startswith str.endswith str.contains"""
_ATTRIBUTES = "values cat.codes dt.year dt.quarter dt.month dt.day dt.dayofyear dt.weekday dt.hour"

R_OPERATORS: dict[str, Callable[..., Any]] = {
    **{sign: partial(arithmetic, getattr(operator, name)) for sign, name in _ARITHMETIC.items()},
    **{name: partial(logic.compare, getattr(operator, name)) for name in COMPARISONS.values()},
}
PYTHON_OPERATORS = {sign: getattr(operator, name) for sign, name in (COMPARISONS | _BITS).items()}
#: What R writes with signs of its own, and the operations that `syntax` adds to a term.
CALLED_OPERATORS: dict[str, Callable[..., Any]] = {
    "and": logic.both,
    "or": logic.either,
    "not": logic.negate,
    ":": colon,
    "[": pick,
    "bracketed": bracketed,
    "polym": products,
}
R_FUNCTIONS = {**ROW_BY_ROW, **SUMMARIES, **SEQUENCES, **CALLED_OPERATORS}
NAMED_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **R_FUNCTIONS,
    **{f"np.{name}": getattr(np, name) for name in _NUMPYS.split()},
    **{f"pd.{name}": getattr(pd, name) for name in ("cut", "notna", "to_numeric", "to_datetime")},
    "pd.isna": pd.isna,
}
_BY_NAME = R_OPERATORS | PYTHON_OPERATORS | NAMED_FUNCTIONS
KNOWN = {*_BY_NAME, *(f".{name}" for name in _ATTRIBUTES.split())}
KNOWN |= {f".{name}()" for name in _METHODS.split()}


def operation(name: str) -> Callable[..., Any]:
    """An operator, a function, a method such as ``.abs()``, or an attribute such as ``.values``."""
    if not name.startswith("."):
        return _BY_NAME[name]
    member = operator.attrgetter(name.strip(".()"))
    return (lambda x, /, *args, **named: member(x)(*args, **named)) if is_call(name) else member


def is_call(name: str) -> bool:
    """Whether the operation is written with brackets."""
    return name == "call" or name in NAMED_FUNCTIONS or name.endswith("()")
