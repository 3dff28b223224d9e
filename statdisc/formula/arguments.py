"""Matching a call's arguments to a function of R's, as R does."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

from statdisc.base.errors import StatdiscError, count, listing, nearest, quote
from statdisc.formula.tree import Node


class Argument(NamedTuple):
    """One argument of a call. `keyword` is as in `Operation.keywords`."""

    keyword: str
    value: Node


def match_arguments(
    name: str, function: Callable[..., Any], given: list[Argument]
) -> list[Argument]:
    """The arguments with their full names, and the function's first one first and unnamed.

    A keyword may be cut short, and arguments without one fill the places that are left.
    """
    parameters = inspect.signature(function).parameters.values()
    kinds = {parameter.kind for parameter in parameters}
    if inspect.Parameter.VAR_KEYWORD in kinds or any("*" in part.keyword for part in given):
        return given
    known = [p.name for p in parameters if p.kind is not p.VAR_POSITIONAL]
    named = {_full_keyword(name, k, known): value for k, value in given if k}
    unnamed = [value for keyword, value in given if not keyword]
    places = [p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]
    if inspect.Parameter.VAR_POSITIONAL not in kinds:
        free = [place for place in places if place not in named]
        if len(unnamed) > len(free):
            raise StatdiscError(f"{name}() takes only {count(len(places), 'unnamed argument')}.")
        named, unnamed = dict(zip(free, unnamed, strict=False)) | named, []
    if places and places[0] in named:
        unnamed.insert(0, named.pop(places[0]))
    if not unnamed and not named:
        raise StatdiscError(f"{name}() needs an argument.")
    return [*(Argument("", value) for value in unnamed), *map(Argument._make, named.items())]


def _full_keyword(name: str, keyword: str, known: list[str]) -> str:
    matches = [keyword] if keyword in known else [k for k in known if k.startswith(keyword)]
    if len(matches) == 1:
        return matches[0]
    if name == "I":
        raise StatdiscError("To compare, write == in place of =.")
    typed, *own = (k.rstrip("_").replace("_", ".") for k in (keyword, *known))
    raise StatdiscError(
        f"{name}() has no argument {quote(typed)}.{nearest(typed, own)} It has {listing(own)}."
    )
