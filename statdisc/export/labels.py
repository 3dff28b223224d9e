"""Unicode spellings of labels, for programs that cannot normalize text as `frames.text` does."""

import itertools
import math
import unicodedata
from collections.abc import Iterable
from functools import cache, partial

#: What `str.strip` removes.
SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))
#: The most for one label. Past this, only the fully composed and decomposed ones are listed.
_MOST_SPELLINGS = 256
_composed = partial(unicodedata.normalize, "NFC")
_decomposed = partial(unicodedata.normalize, "NFD")


def respellings(labels: Iterable[str], *, lower: bool = False) -> dict[str, str]:
    """A map to each label from its other spellings, such as an accent apart from its letter.

    If the labels are in `lower` case, capitals count too, as some programs lower only ASCII's.
    """
    found: dict[str, str] = {}
    for label in (label for label in labels if not label.isascii()):
        forms = [_forms(letter, lower) for letter in _letters(label)]
        if math.prod(map(len, forms)) <= _MOST_SPELLINGS:
            spellings = map("".join, itertools.product(*forms))
        else:
            cases = [label, label.upper(), label.capitalize(), label.title()] if lower else [label]
            spellings = map(_lower_ascii if lower else str, [*cases, *map(_decomposed, cases)])
        found |= {spelling: label for spelling in spellings if spelling != label}
    return found


def _letters(label: str) -> list[str]:
    """The characters, each with any marks that follow it."""
    starts = [k for k, char in enumerate(label) if not (k and unicodedata.combining(char))]
    return [label[a:b] for a, b in itertools.pairwise([*starts, len(label)])]


@cache
def _forms(letter: str, lower: bool) -> list[str]:
    """The texts that compose to a letter: its marks in any order, and any of them joined to it."""
    if letter.isascii():
        return [letter]
    base, *marks = list(_decomposed(letter))
    orders = itertools.permutations(marks) if len(marks) < 4 else [marks]
    texts = ("".join([base, *order]) for order in orders)
    forms = {_composed(text[:k]) + text[k:] for text in texts for k in range(len(text) + 1)}
    forms = {form for form in forms if _composed(form) == letter} | {*_twins().get(letter, ())}
    return sorted(forms | {_lower_ascii(form.upper()) for form in forms if lower})


@cache
def _twins() -> dict[str, list[str]]:
    """The characters that compose to others, as the ohm sign does to omega."""
    found: dict[str, list[str]] = {}
    for char in map(chr, range(0x340, 0x10000)):
        if not unicodedata.is_normalized("NFC", char):
            found.setdefault(_composed(char), []).append(char)
    return found


def _lower_ascii(text: str) -> str:
    return "".join(char.lower() if char.isascii() else char for char in text)
