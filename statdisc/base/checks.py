"""Checks on the names, values and sizes of arguments, with one wording for every function."""

import functools
import inspect
import math
from collections.abc import Callable, Collection, Iterable
from numbers import Integral, Real
from typing import Any, TypeVar, cast

import numpy as np

from statdisc.base import limits
from statdisc.base.errors import StatdiscError, listing, nearest, quote
from statdisc.base.keywords import keyword_hint

Public = TypeVar("Public", bound=Callable[..., Any])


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


def check_keywords(
    owner: str, given: Iterable[str], known: Collection[str], beside: Collection[str] = ()
) -> None:
    """Refuse a keyword that is not `known`. The hint may also suggest one of those `beside`."""
    for name in given:
        if name not in known:
            own = f" It has {listing(known, 20)}." if known else ""
            hint = keyword_hint(name, [*known, *beside])
            raise StatdiscError(f"{owner} has no keyword {name!r}.{hint}{own}")


def with_short_help(public: Public) -> Public:
    """Decorate a function or a class, so that ``help`` leaves the types to its docstring."""
    for function in (
        dict(_public_methods(public)).values() if isinstance(public, type) else [public]
    ):
        (function := inspect.unwrap(function)).__annotations__ = {}
        if any(map(inspect.isfunction, function.__defaults__ or ())):
            each = inspect.signature(function).parameters.values()
            named = [
                x.replace(default=_Name(x.default)) if inspect.isfunction(x.default) else x
                for x in each
            ]
            function.__signature__ = inspect.Signature(named)
    return public


class _Name:
    """Shows a function that is a default by its name alone."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.__name__ = function.__name__

    def __repr__(self) -> str:
        return self.__name__


def _public_methods(owner: type) -> list[tuple[str, Any]]:
    each = ((name, member) for name, member in vars(owner).items() if inspect.isfunction(member))
    return [(name, member) for name, member in each if name == "__init__" or name[0] != "_"]


def with_keyword_hints(public: Public) -> Public:
    """Decorate a function so that its TypeError for an unknown keyword has a `keyword_hint`.

    Of a class, the constructor and the public methods are decorated. It implies `with_short_help`.
    """
    if isinstance(public, type):
        for name, member in _public_methods(public):
            setattr(public, name, with_keyword_hints(member))
        return cast(Public, public)

    @functools.wraps(public)
    def call(*args: Any, **named: Any) -> Any:
        try:
            return public(*args, **named)
        except TypeError as error:
            known = inspect.signature(public).parameters
            unknown = [name for name in named if name not in known]
            if not unknown or error.__traceback__.tb_next:  # type: ignore[union-attr]
                raise
            raise TypeError(f"{error}.{keyword_hint(unknown[0], known)}") from None

    with_short_help(public)  # `call` keeps the types, for `typing.get_type_hints`
    return cast(Public, call)
