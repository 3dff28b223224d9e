"""The operations that a term's tree knows by name. A saved fit may use these and no others."""

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd

from statdisc.formula.functions import FUNCTIONS

_ARITHMETIC = {"+": "add", "-": "sub", "*": "mul", "/": "truediv", "//": "floordiv"}
_ARITHMETIC |= {"%": "mod", "**": "pow"}
_LOGIC = {"&": "and_", "|": "or_", "~": "invert", "negative": "neg", "positive": "pos"}
_LOGIC |= {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
_OURS = "I C factor relevel log ifelse c is.na pmin pmax"
_NUMPYS = """abs sign sqrt cbrt square reciprocal exp exp2 expm1 log log2 log10 log1p floor ceil
rint trunc round sin cos tan arcsin arccos arctan arctan2 sinh cosh tanh arcsinh arccosh arctanh
hypot deg2rad rad2deg add subtract multiply divide power mod negative fmin fmax isnan isfinite
logical_and logical_or logical_not logical_xor where clip isin digitize interp nan_to_num"""
_METHODS = """abs round clip between isin isna isnull notna notnull fillna replace map where mask
astype to_numpy add sub mul div pow eq ne lt le gt ge str.lower str.upper str.strip str.len
str.slice str.startswith str.endswith str.contains"""
_ATTRIBUTES = "values cat.codes dt.year dt.quarter dt.month dt.day dt.dayofyear dt.weekday dt.hour"


def _arithmetic(function: Callable[[Any, Any], Any], *operands: Any) -> Any:
    """The operands from left to right, with booleans as 0 and 1, so that they add up as in R."""
    kinds = (getattr(getattr(x, "dtype", None), "kind", "") for x in operands)
    numbers = [x * 1.0 if kind == "b" else x for x, kind in zip(operands, kinds, strict=True)]
    return reduce(function, numbers)


OPERATORS: dict[str, Callable[..., Any]] = {
    **{sign: partial(_arithmetic, getattr(operator, name)) for sign, name in _ARITHMETIC.items()},
    **{sign: getattr(operator, name) for sign, name in _LOGIC.items()},
}
NAMED_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: FUNCTIONS[name] for name in _OURS.split()},
    **{f"np.{name}": getattr(np, name) for name in _NUMPYS.split()},
    **{f"pd.{name}": getattr(pd, name) for name in ("cut", "notna", "to_numeric", "to_datetime")},
    "round": round,
}
KNOWN = {*OPERATORS, *NAMED_FUNCTIONS, *(f".{name}" for name in _ATTRIBUTES.split())}
KNOWN |= {f".{name}()" for name in _METHODS.split()}


def operation(name: str) -> Callable[..., Any]:
    """An operator, a function, a method such as ``.abs()``, or an attribute such as ``.values``."""
    if not name.startswith("."):
        return OPERATORS.get(name) or NAMED_FUNCTIONS[name]
    member = operator.attrgetter(name.strip(".()"))
    return (lambda x, /, *args, **named: member(x)(*args, **named)) if is_call(name) else member


def is_call(name: str) -> bool:
    """Whether the operation is written with brackets."""
    return name == "call" or name in NAMED_FUNCTIONS or name.endswith("()")
