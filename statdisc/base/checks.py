"""Checks on keyword arguments, with one wording for every function."""

import math
from collections.abc import Collection
from numbers import Integral, Real

import numpy as np

from statdisc.base import limits
from statdisc.base.errors import StatdiscError, listing, nearest, quote


def check_choice(name: str, value: object, choices: Collection[str | None]) -> None:
    """Refuse a value that is not one of `choices`."""
    if not (value is None or isinstance(value, str)) or value not in choices:
        raise StatdiscError(
            f"{name} must be one of {listing(choices, 20)}, not {quote(value)}."
            + nearest(value, choices)
        )


def check_flag(name: str, value: object) -> None:
    """Refuse anything but True and False."""
    if not isinstance(value, bool | np.bool_):
        raise StatdiscError(f"{name} must be True or False, not {quote(value)}.")


def check_integer(name: str, value: object, low: int = 1, high: float = math.inf) -> None:
    """Refuse anything but a whole number from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        span = f"of at least {low}" if high == math.inf else f"from {low} to {high:,}"
        raise StatdiscError(f"{name} must be a whole number {span}, not {quote(value)}.")


def check_number(
    name: str, value: object, low: float = 0, high: float = math.inf, *, strict: bool = False
) -> None:
    """Refuse anything but a finite number from `low` to `high`, or between them if `strict`."""
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not (math.isfinite(number) and (low < number < high if strict else low <= number <= high)):
        if high == math.inf:
            span = f"above {low:g}" if strict else f"of at least {low:g}"
        else:
            span = f"between {low:g} and {high:g}" if strict else f"from {low:g} to {high:g}"
        raise StatdiscError(f"{name} must be a number {span}, not {quote(value)}.")


def check_cells(what: str, cells: float, limit: int, cure: str) -> None:
    """Refuse a result that would be larger than its limit."""
    if cells > limit:
        raise StatdiscError(f"{what} would have {cells:,.0f} cells; the limit is {limit:,}. {cure}")


def check_by_class(rows: int, classes: int, each: str = "classes") -> None:
    """Refuse to hold a number for each row and class, if that is too many."""
    cure = "Pass fewer rows at a time."
    check_cells(f"The table of rows by {each}", rows * classes, limits.CELLS, cure)


def check_for_fit(what: str, rows: int, classes: int) -> None:
    """Refuse a fit that would hold a number for each row and class, several times over."""
    if classes > limits.FEW_CLASSES:
        cure = "Merge some classes, or use fewer rows."
        check_cells(f"The rows by classes of {what}", rows * classes, limits.TABLE_CELLS, cure)
