"""R's arithmetic, and its functions of numbers that work row by row."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, reduce
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from statdisc.base.errors import StatdiscError
from statdisc.formula.r.vectors import kind, like, numbers, plain

#: Whole numbers stay whole up to here, so that ``df=2 + 1`` is a count.
_EXACT = 2**53


def _power(a: Any, b: Any) -> Any:
    """By the C library, as in R and in databases. numpy's own may miss 27 ^ (1 / 3) by a bit."""
    if isinstance(b, int | float) and b in (0.5, 2):
        return (a * 1.0 if _dtype_kind(a) in ("i", "u") else a) ** b
    return np.float_power(a, b)


def arithmetic(function: Callable[[Any, Any], Any], *operands: Any) -> Any:
    """The operands from left to right, with booleans as 0 and 1 and no error for 1 / 0."""

    def step(a: Any, b: Any) -> Any:
        if not (isinstance(a, int | float) and isinstance(b, int | float)):
            return _power(a, b) if function is operator.pow else function(a, b)
        value = float(function(np.float64(a), np.float64(b)))
        counts = isinstance(a, int) and isinstance(b, int) and function is not operator.truediv
        return int(value) if counts and value.is_integer() and abs(value) < _EXACT else value

    each = (like(numbers(x), x) if _dtype_kind(x) == "b" else plain(x) for x in operands)
    try:
        return reduce(step, each)
    except TypeError:
        for labels in (x for x in operands if kind(x) in ("text", "category")):
            numbers(labels)  # raises an error that names a label
        raise


def _dtype_kind(x: Any) -> str:
    return getattr(getattr(x, "dtype", None), "kind", "")


@dataclass(frozen=True, eq=False)
class OfOneNumber:
    """A ufunc of numpy or scipy.special, as a function of just `x`.

    A ufunc would write its result over a second argument, and gives booleans only three digits.
    """

    module: str
    name: str

    def __call__(self, x: Any) -> Any:
        return like(getattr(import_module(self.module), self.name)(numbers(x)), x)

    def __reduce__(self) -> tuple[Any, ...]:
        return of_one_number, (self.module, self.name)


@cache
def of_one_number(module: str, name: str) -> OfOneNumber:
    """The only `OfOneNumber` for a ufunc, even after pickling, as trees know it by identity."""
    return OfOneNumber(module, name)


def log(x: Any, base: Any = math.e) -> Any:
    """R's ``log``, which is exact at powers of 2 and of 10."""
    exact = {2: np.log2, 10: np.log10}.get(base) if np.ndim(base) == 0 else None
    return like(exact(numbers(x)) if exact else np.log(numbers(x)) / np.log(numbers(base)), x, base)


def round_(x: Any, digits: Any = None, *, ndigits: Any = None) -> Any:
    """R's ``round``: the nearer of the two candidates as doubles; at a tie, the even one."""
    digits = ndigits if digits is None else digits
    if digits is None and isinstance(x, int | float) and np.isfinite(x):
        return round(x)
    values, unit = numbers(x), 10.0 ** np.maximum(np.floor(numbers(digits or 0) + 0.5), -308)
    below = np.floor(values * unit)
    low, high = below / unit, np.ceil(values * unit) / unit
    down = (values - low < high - values) | ((values - low == high - values) & (below % 2 == 0))
    too_fine = np.abs(values * unit) >= 1e15
    return like(np.where(too_fine, values, np.where(down, low, high)), x)


def signif(x: Any, digits: int = 6) -> Any:
    """R's ``signif``."""
    values = numbers(x)
    places = max(math.floor(digits + 0.5), 1) - 1 - np.floor(np.log10(np.abs(values)))
    up, down = 10.0 ** np.maximum(places, 0), 10.0 ** np.maximum(-places, 0)
    rounded = np.rint(values * up / down) * down / up
    return like(np.where(np.isfinite(places), rounded, values), x)


def pmin(*values: Any, na_rm: bool = False) -> Any:
    """R's ``pmin``."""
    return _across(np.fmin if na_rm else np.minimum, values)


def pmax(*values: Any, na_rm: bool = False) -> Any:
    """R's ``pmax``."""
    return _across(np.fmax if na_rm else np.maximum, values)


def _across(function: np.ufunc, values: tuple[Any, ...]) -> Any:
    if any(_dtype_kind(x) in ("m", "M") for x in values):
        return reduce(function, values)
    return like(reduce(function, map(numbers, values)), *values)


def atan2(y: Any, x: Any) -> Any:
    """R's ``atan2``."""
    return like(np.arctan2(numbers(y), numbers(x)), y, x)


def gamma(x: Any) -> Any:
    """R's ``gamma``, which is undefined at its poles."""
    from scipy import special

    values = numbers(x)
    return like(np.where((values <= 0) & (values % 1 == 0), np.nan, special.gamma(values)), x)


def factorial(x: Any) -> Any:
    """R's ``factorial``."""
    return gamma(like(numbers(x) + 1, x))


def choose(n: Any, k: Any) -> Any:
    """R's ``choose``."""
    from scipy.special import binom

    top, taken = numbers(n), np.round(numbers(k))
    value = np.where(top < 0, (-1.0) ** taken * binom(taken - top - 1, taken), binom(top, taken))
    return like(np.where((taken < 0) & ~np.isnan(top), 0.0, value), n, k)


def _spread(scale: Any) -> Any:
    """A distribution's scale, which is undefined unless it is positive."""
    return np.where(numbers(scale) > 0, numbers(scale), np.nan)


def qlogis(p: Any, location: Any = 0, scale: Any = 1) -> Any:
    """R's ``qlogis``."""
    return like(location + _spread(scale) * np.log(numbers(p) / (1 - numbers(p))), p)


def plogis(q: Any, location: Any = 0, scale: Any = 1) -> Any:
    """R's ``plogis``."""
    return like(1 / (1 + np.exp((location - numbers(q)) / _spread(scale))), q)


def qnorm(p: Any, mean: Any = 0, sd: Any = 1) -> Any:
    """R's ``qnorm``."""
    from scipy.special import ndtri

    return like(mean + _spread(sd) * ndtri(numbers(p)), p)


def pnorm(q: Any, mean: Any = 0, sd: Any = 1) -> Any:
    """R's ``pnorm``."""
    from scipy.special import ndtr

    return like(ndtr((numbers(q) - mean) / _spread(sd)), q)


def row_sums(x: Any, na_rm: bool = False) -> Any:
    """R's ``rowSums``."""
    return pd.DataFrame(_matrix(x)).sum(axis=1, skipna=bool(na_rm))


def row_means(x: Any, na_rm: bool = False) -> Any:
    """R's ``rowMeans``."""
    return pd.DataFrame(_matrix(x)).mean(axis=1, skipna=bool(na_rm))


def _matrix(x: Any) -> np.ndarray:
    if np.ndim(x) != 2:
        raise StatdiscError("it takes a matrix, such as cbind(a, b).")
    return numbers(x)


def find_interval(x: Any, vec: Any, *, left_open: bool = False) -> Any:
    """R's ``findInterval``."""
    values, bounds = numbers(x), np.atleast_1d(numbers(vec))
    if not (np.diff(bounds) >= 0).all():
        raise StatdiscError("its bounds must rise.")
    places = np.searchsorted(bounds, values, "left" if left_open else "right")
    return like(np.where(np.isnan(values), np.nan, places), x)
