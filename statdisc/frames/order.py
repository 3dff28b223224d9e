"""Whether a factor's levels are in an order that somebody gave them."""

import re
from collections.abc import Hashable, Sequence
from itertools import pairwise, takewhile

from statdisc.base.errors import StatdiscError, listing, quote
from statdisc.frames.text import tidy

_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_UNIT = re.compile(
    r"(?:sec|min|h|hour|hr|d|day|w|wk|week|mo|month|y|yr|year|[kmcµu]?[gl]|[kmc]?m|lb|oz)s?\b", re.I
)


def is_alphabetical(levels: Sequence[Hashable]) -> bool:
    """Whether three or more levels are merely in alphabetical order, by Python's rule or R's."""
    if len(levels) < 3 or not all(isinstance(level, str) for level in levels):
        return False
    texts = [tidy(str(level)) for level in levels]
    return texts in (sorted(texts), sorted(texts, key=str.casefold)) and not _count_up(texts)


def _count_up(texts: list[str]) -> bool:
    """Whether labels count up, as "A", "B", "C" or "stage 1", "stage 2", "stage 4" do."""
    shared = len([*takewhile(lambda letters: len(set(letters)) == 1, zip(*texts, strict=False))])
    ends = [text[shared:] for text in texts]
    if all(len(end) == 1 for end in ends) and all(ord(b) - ord(a) == 1 for a, b in pairwise(ends)):
        return True
    stem = texts[0][:shared].rstrip("0123456789.")
    numbers = [_NUMBER.match(text, len(stem)) for text in texts]
    rising = all(a and b and float(a[0]) < float(b[0]) for a, b in pairwise(numbers))
    units = {
        text[found.end() :].strip() for text, found in zip(texts, numbers, strict=True) if found
    }
    # A number before a unit is no rank, unless all have one unit: "1 year", "6 months".
    quantities = len({unit.rstrip("s") for unit in units}) > 1 and any(map(_UNIT.match, units))
    return rising and not quantities and not stem.startswith("-")


def how_to_order(column: str, levels: Sequence[Hashable]) -> str:
    """The cure for levels that have no order."""
    return (
        f"List {listing(levels)} from the lowest to the highest, as in "
        f"ordered({column}, levels=c(...)), or make the column an ordered Categorical."
    )


def no_order(name: str, column: str, levels: Sequence[Hashable]) -> StatdiscError:
    """The error for a response whose classes need an order."""
    return StatdiscError(
        f"The classes of {quote(name)} have no order but the alphabet's. "
        + how_to_order(column, levels)
    )
