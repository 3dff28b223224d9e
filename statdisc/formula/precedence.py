"""From the pieces of one term to Python that is bracketed as R would read the term.

R binds ``&`` and ``|`` more loosely than comparisons, and ``%%`` more tightly than products. Python
does the opposite, and lacks ``!``, ``%in%``, ``1:3`` and ``x[, 1]``, which become calls.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from statdisc.base.errors import StatdiscError
from statdisc.formula.functions import FUNCTIONS
from statdisc.formula.operations import NAMED_FUNCTIONS
from statdisc.formula.tokens import OPENING

#: From the loosest to the tightest. "bit&" is Python's ``&`` between integers.
_LEVELS = "| ; & ; ! ; == != < <= > >= ; bit| ; bit& ; << >> ; + - ; * / // % @ ; "
_LEVELS += "%% %/% %*% %in% ; : ; sign ; ** ^ ; atom"
_LEVEL = {sign: k for k, signs in enumerate(_LEVELS.split(";")) for sign in signs.split()}
_IN_PYTHON = {"^": "**", "%%": "%", "%/%": "//", "%*%": "@", "bit|": "|", "bit&": "&"}
_CALLED = {"|": "_or", "&": "_and", "!": "_not", "%in%": "_in", ":": "_colon"}
#: What the code needs in its scope.
HELPERS = {
    "_or": NAMED_FUNCTIONS["or"],
    "_and": NAMED_FUNCTIONS["and"],
    "_not": NAMED_FUNCTIONS["not"],
    "_in": NAMED_FUNCTIONS["is.element"],
    "_colon": NAMED_FUNCTIONS[":"],
    "_pick": NAMED_FUNCTIONS["["],
}
_WORDS = (",", "=", "if", "else", "and", "or", "not", "in", "is")
_REFUSED = {
    "&&": "For a value in each row, write & in place of &&.",
    "||": "For a value in each row, write | in place of ||.",
    "%>%": "A formula has no pipes. Write f(x).",
    "|>": "A formula has no pipes. Write f(x).",
}
_PYTHONS_INTEGER = re.compile(
    r""".*\.\s*(astype \( ['"]?(np\.)?u?int\d*['"]? \)|codes|dt\.\w+)|\(.*(<<|>>).*\)|re\.\w+"""
)
#: R counts from 1 the entries of these, and of what its functions and signs make of them.
_R_VECTOR = re.compile(
    r"(?<![\w.])(?<!\. )(base_|stats_)?"
    r"((c|seq|rep|rev|sort|unique|levels|quantile|range|_colon|_pick) \(|letters\b|LETTERS\b)"
)
_R_CALLS = {"", *(name.replace(".", "_") for name in FUNCTIONS)}


class _Brackets(NamedTuple):
    opening: str
    inside: list["str | _Brackets"]


class _Code(NamedTuple):
    text: str
    level: int = _LEVEL["atom"]

    @property
    def enclosed(self) -> str:
        """The text as an operand."""
        return self.text if self.level == _LEVEL["atom"] else f"({self.text})"


def as_python(pieces: Sequence[str]) -> str:
    """The code of a term's names, numbers, strings and signs. Its brackets are known to match."""
    return _sequence(_nested(iter(pieces)))


def _is_bitwise(left: str, right: str) -> bool:
    """Whether ``&`` or ``|`` between these operands works on bits, as in ``k.astype(int) & 1``."""
    made = [bool(_PYTHONS_INTEGER.fullmatch(x)) for x in (left, right)]
    return any(made) and all(
        made[k] or re.fullmatch(r"[^\W_]\w*", x) for k, x in enumerate((left, right))
    )


def _nested(pieces: Iterator[str]) -> list[str | _Brackets]:
    items: list[str | _Brackets] = []
    for piece in pieces:
        if piece in OPENING.values():
            break
        items.append(_Brackets(piece, _nested(pieces)) if piece in OPENING else piece)
    return items


def _sequence(items: list[str | _Brackets], *, slices: bool = False) -> str:
    """Expressions between commas and Python's words. With `slices`, a colon is Python's too."""
    if "lambda" in items or "for" in items:
        return _verbatim(items)
    if items[:1] == ["if"]:
        raise StatdiscError("For a choice in each row, write ifelse(test, yes, no).")
    arguments: list[list[str]] = [[]]
    for is_word, run in groupby(items, lambda i: i in _WORDS or (slices and i == ":")):
        for part in map(str, run) if is_word else [_expression(list(run))]:
            if part == ",":
                arguments.append([])
            else:
                arguments[-1].append(part)
    # R lets an argument without a name follow one with a name.
    arguments.sort(key=lambda a: not a or a[1:2] == ["="] or a[0].startswith("**"))
    return " , ".join(map(" ".join, arguments))


def _verbatim(items: list[str | _Brackets]) -> str:
    """Python's own lambdas and comprehensions, in which only the spelling of signs changes."""
    return " ".join(
        _IN_PYTHON.get(item, item)
        if isinstance(item, str)
        else f"{item.opening} {_verbatim(item.inside)} {OPENING[item.opening]}"
        for item in items
    )


def _expression(items: list[str | _Brackets]) -> str:
    if items[0] in ("*", "**") and items[1:]:  # unpacked arguments
        return f"{items[0]} {_expression(items[1:])}"
    parts = _operands_and_signs(items)
    comparisons = sum(_LEVEL.get(part) == _LEVEL["<"] for part in parts if isinstance(part, str))
    for k, (left, sign, right) in enumerate(zip(parts, parts[1:], parts[2:], strict=False)):
        between = isinstance(left, _Code) and isinstance(right, _Code) and sign in ("&", "|")
        if between and comparisons < 2 and _is_bitwise(left.text, right.text):  # type: ignore[union-attr]
            parts[k + 1] = f"bit{sign}"
    parts.reverse()
    code = _climb(parts, 0)
    if parts:
        raise SyntaxError
    return code.text


def _operands_and_signs(items: list[str | _Brackets]) -> list[str | _Code]:
    """The items, with each operand joined to its calls, indices and attributes."""
    parts: list[str | _Code] = []
    for item in items:
        last = parts[-1].text if parts and isinstance(parts[-1], _Code) else None
        if isinstance(item, str) and item in _REFUSED:
            raise StatdiscError(_REFUSED[item])
        if isinstance(item, str) and (item == "~" or (item in _LEVEL and not item.isidentifier())):
            parts.append(item)
        elif last is None:
            parts.append(_Code(item if isinstance(item, str) else _bracketed(item)))
        else:
            parts[-1] = _Code(f"{last} {item}" if isinstance(item, str) else _applied(last, item))
    return parts


def _bracketed(brackets: _Brackets, *, slices: bool = False) -> str:
    inside = _sequence(brackets.inside, slices=slices or brackets.opening == "{")
    return f"{brackets.opening} {inside} {OPENING[brackets.opening]}"


def _applied(operand: str, brackets: _Brackets) -> str:
    """An operand with its arguments, or with its index: R's where Python's cannot be meant."""
    inside = brackets.inside
    if brackets.opening == "[" and inside[:1] == [","]:
        return f"_pick ( {operand} , {_sequence(inside[1:])} , True )"
    made = operand.partition("(")[0].strip() in _R_CALLS and "," not in inside
    if brackets.opening == "[" and (_R_VECTOR.search if made else _R_VECTOR.match)(operand):
        double = len(inside) == 1 and isinstance(inside[0], _Brackets) and inside[0].opening == "["
        return f"_pick ( {operand} , {_sequence(inside[0].inside if double else inside)} )"  # type: ignore[union-attr]
    return f"{operand} {_bracketed(brackets, slices=brackets.opening == '[')}"


def _climb(parts: list[str | _Code], least: int) -> _Code:
    """Take from the end of `parts` all that binds at least as tightly as `least`."""
    left = _operand(parts)
    while parts and isinstance(sign := parts[-1], str) and _LEVEL.get(sign, -1) >= least:
        if sign == "!":
            raise SyntaxError
        level, power = _LEVEL[sign], sign in ("**", "^")
        parts.pop()
        right = _climb(parts, level if power else level + 1)
        if level == left.level == _LEVEL["<"]:
            raise StatdiscError("Comparisons cannot be chained. Write 1 < x & x < 2.")
        # A chain on one level gets no further brackets: Python nests no more than 200.
        chained = left.level == level and not power
        if chained and sign in ("&", "|"):
            left = _Code(f"{left.text.removesuffix(')')}, {right.text} )", level)
        elif sign in _CALLED:
            left = _Code(f"{_CALLED[sign]} ( {left.text} , {right.text} )", level)
        else:
            first = left.text if chained else left.enclosed
            left = _Code(f"{first} {_IN_PYTHON.get(sign, sign)} {right.enclosed}", level)
    return left


def _operand(parts: list[str | _Code]) -> _Code:
    first = parts.pop() if parts else ""
    if isinstance(first, _Code):
        return first
    if first == "!":
        return _Code(f"{_CALLED['!']} ( {_climb(parts, _LEVEL['!']).text} )")
    if first not in ("+", "-", "~"):
        raise SyntaxError
    return _Code(f"{first} {_climb(parts, _LEVEL['sign']).enclosed}", _LEVEL["sign"])
