"""Cutting a formula into tokens. Unlike Python's, these know R's dotted and backticked names."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from statdisc.base import limits
from statdisc.base.errors import StatdiscError

_NAME = r"(?:[A-Za-z_]|[^\x00-\x7f\s])(?:[\w.]|[^\x00-\x7f\s])*"
_TOKEN = re.compile(
    rf"""(?P<quoted>`(?:[^`\\]|\\.)*`)
       | (?P<string>[rR]?(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'))
       | (?P<number>(?:0[xX][0-9a-fA-F]+|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)L?)
       | (?P<package>[A-Za-z][\w.]*+:::?(?=[A-Za-z][\w.]*+\s*\(|contr\.))
       | (?P<name>{_NAME}|(?:^|(?<=[~+*:(,-])|(?<=[~+*:(,-]\s))\.(?=[A-Za-z_]){_NAME})
       | (?P<operator>\*\*|//|%(?:in|[/*>])?%|&&|\|[|>]|<<|>>|[=!<>]=|\S)""",
    re.VERBOSE | re.DOTALL,
)
OPENING = {"(": ")", "[": "]", "{": "}"}
#: Signs as they come out of a book's PDF.
_TYPESET = dict(zip("\u223c\u02dc\u2212\u2013\u2217\u02c6", "~~--*^", strict=True))


class Token(NamedTuple):
    kind: str
    text: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)


def tokenize(formula: str) -> list[Token]:
    """The tokens, whose brackets are known to match, and a last one of kind ``"end"``."""
    if not isinstance(formula, str):
        raise StatdiscError(
            f"The formula must be text such as 'y ~ x1 + x2', not {type(formula).__name__}."
        )
    if len(formula) > limits.FORMULA_LENGTH:
        raise StatdiscError(
            f"The formula has {len(formula):,} characters; the limit is "
            f"{limits.FORMULA_LENGTH:,}. Write 'y ~ .' on the columns that you want."
        )
    tokens = [Token(m.lastgroup or "", m.group(), m.start()) for m in _TOKEN.finditer(formula)]
    opened: list[Token] = []
    for token in tokens:
        if token.text in OPENING:
            opened.append(token)
            if len(opened) > limits.FORMULA_DEPTH:
                message = f"Brackets nest deeper than the limit of {limits.FORMULA_DEPTH}."
                raise syntax_error(formula, token, message)
        elif token.text in OPENING.values():
            if not opened or OPENING[opened.pop().text] != token.text:
                raise syntax_error(formula, token, "This bracket closes nothing.")
        elif token.text in ("`", "'", '"'):
            raise syntax_error(formula, token, "This quote is never closed.")
        elif token.text == "#":
            raise syntax_error(formula, token, "Take comments out; put a name with # in backticks.")
        elif token.text in _TYPESET:
            message = f"This sign is typeset. Type {_TYPESET[token.text]} in its place."
            raise syntax_error(formula, token, message)
    if opened:
        raise syntax_error(formula, opened[-1], "This bracket is never closed.")
    return [*tokens, Token("end", "", len(formula))]


def syntax_error(formula: str, token: Token, message: str) -> StatdiscError:
    """An error that points into the formula."""
    start = max(0, token.start - 50)
    line = re.sub(r"\s", " ", formula[start : token.start + 25])
    pointer = " " * (token.start - start) + "^" * min(max(len(token.text), 1), 25)
    return StatdiscError(f"{message}\n    {line}\n    {pointer}")


def backticked(name: str) -> str:
    """A column's name as a formula must write it."""
    if re.fullmatch(_NAME, name):
        return name
    return "`" + re.sub(r"([`\\])", r"\\\1", name) + "`"


def unquoted(token: Token) -> str:
    """A name without any backticks or quotes."""
    if token.kind not in ("quoted", "string"):
        return token.text
    return re.sub(r"\\([`\\])", r"\1", token.text[1:-1])


def in_python(token: Token) -> str:
    """A token as Python reads it without complaint: ``2L``, ``007`` and ``"\\d"`` are not so."""
    if token.kind == "number":
        digits = token.text.removesuffix("L")
        return str(int(digits)) if digits.isdigit() else digits
    if token.kind == "string" and token.text[0] not in "rR":
        return re.sub(
            r"\\([\\'\"abfnrtv0-7xNuU\n])|\\", lambda m: m[0] if m[1] else r"\\", token.text
        )
    return token.text


def outermost(tokens: Sequence[Token]) -> list[Token]:
    """The tokens that no brackets enclose."""
    found, depth = [], 0
    for token in tokens:
        depth -= token.text in OPENING.values()
        found += [] if depth else [token]
        depth += token.text in OPENING
    return found
