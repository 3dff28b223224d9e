"""The l^p norm of what is left of a table once each pattern's largest cell is removed."""

import math
from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np

from statdisc.base.errors import StatdiscError, quote
from statdisc.base.types import Floats


def check_p(p: object) -> None:
    """Refuse a `p` for which the l^p norm is not a norm."""
    if isinstance(p, bool) or not isinstance(p, Real) or not float(p) >= 1:
        raise StatdiscError(f"p must be a number of at least 1, or math.inf, not {quote(p)}.")


def as_orders(p: Any) -> tuple[float, ...]:
    """One `p` or several, checked and without repeats."""
    orders = list(p) if isinstance(p, Iterable) and not isinstance(p, str) else [p]
    for order in orders or [p]:
        check_p(order)
    return tuple(dict.fromkeys(map(float, orders)))


def table_measure(table: Floats, p: float) -> float:
    """The measure of a table of patterns by classes."""
    table = np.ldexp(table, -math.frexp(table.max())[1])  # exact, and the sum cannot overflow
    return lp_norm(np.sort(table, axis=1)[:, :-1].ravel(), p) / float(table.sum())


def lp_norm(cells: Floats, p: float) -> float:
    """The l^p norm of non-negative numbers.

    They are divided by the largest first, so no power overflows, and those that underflow
    are below rounding error.
    """
    if p == 1:
        return float(cells.sum())
    largest = float(cells.max(initial=0.0))
    if largest == 0 or p == math.inf:
        return largest
    with np.errstate(under="ignore"):
        return largest * float(((cells / largest) ** p).sum()) ** (1 / p)


def order_label(p: float) -> str:
    """``l1``, ``l2.5``, ``linf``: the measure of order `p` as a column's name."""
    return f"l{p:.15g}"
