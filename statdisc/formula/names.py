"""What each name in a formula means: a column, a variable in scope, a function, or the dot."""

import ast
import copy
import keyword
import re
import sys
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from enum import Enum
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from statdisc.base import limits
from statdisc.base.errors import StatdiscError, count, listing, quote, user_frame, warn
from statdisc.formula.algebra import Formula, parse
from statdisc.formula.expression import Expression, no_function
from statdisc.formula.functions import CONSTANTS, FUNCTIONS, PACKAGES
from statdisc.formula.precedence import HELPERS, as_python
from statdisc.formula.r.vectors import plain
from statdisc.formula.tokens import (
    Token,
    backticked,
    in_python,
    outermost,
    syntax_error,
    tokenize,
    unquoted,
)
from statdisc.formula.tree import Module, evaluate
from statdisc.frames.columns import Values, kind_of, same_values
from statdisc.frames.frame import Frame, aligned, common_index, is_vector
from statdisc.frames.reading import read_frame

_NO_TOKEN = Token("end", "", 0)
#: Methods whose argument is a function, as in ``x.map(sqrt)``.
_MAPPING = re.compile(r"\b(map|apply|pipe|transform|agg)$")
_INSTALLED = re.compile(r"(site|dist)-packages")
#: With fewer rows, a predictor may match the classes by chance.
_CONVINCING = 20


class Role(Enum):
    """Marks that the ``d`` of ``d$x`` is the data, so that a refit reads x from its own data."""

    DATA = "the data"


def callers_scope() -> Mapping[str, Any]:
    """The variables that the user's calling line can see."""
    frame, _ = user_frame()
    return ChainMap(dict(frame.f_locals), frame.f_globals)


def _is_users(value: Any) -> bool:
    """Whether it is a function of the user's own code, which replaces R's of the same name.

    An installed library's ``log`` or ``scale`` does not, as it was imported for other uses.
    """
    home = getattr(value, "__module__", None) or type(value).__module__
    origin = getattr(sys.modules.get(home), "__file__", None) or ""
    installed = home.partition(".")[0] in sys.stdlib_module_names or _INSTALLED.search(origin)
    made = isinstance(value, partial | np.vectorize)
    return callable(value) and (made or home == "__main__" or not installed)


class Names:
    """Turns the tokens of one variable into Python, with a placeholder for every column."""

    def __init__(self, formula: str, frame: Frame, scope: Mapping[str, Any]) -> None:
        self.formula, self.frame, self.scope = formula, frame, scope
        self.captured: dict[str, Values] = {}

    def variable(self, tokens: Sequence[Token]) -> Expression:
        """The variable that these tokens write."""
        source = self.formula[tokens[0].start : tokens[-1].end]
        if len(tokens) == 1 and (tokens[0].kind == "number" or self._is_column(source)):
            return Expression.column(self._column(source), source)
        if len(source) > limits.TERM_LENGTH:
            message = f"This term is longer than the limit of {limits.TERM_LENGTH:,} characters."
            raise syntax_error(self.formula, tokens[0], message)
        self._refuse_random_effect(tokens)
        inputs: dict[str, str] = {}
        constants: dict[str, Any] = {}
        pieces = self._translate(tokens, inputs, constants)
        if pieces == ["_column0"] and inputs:
            printed = unquoted(tokens[0]) if len(tokens) == 1 else None
            return replace(Expression.column(next(iter(inputs)), printed), constants=constants)
        whole = tokens[0]._replace(text=source)
        try:
            expression = Expression.parse(
                as_python(pieces), tuple(inputs), source, ChainMap(constants, HELPERS)
            )
        except StatdiscError as error:
            raise syntax_error(self.formula, whole, str(error)) from None
        except (RecursionError, MemoryError):
            message = f"This term's operations nest deeper than the limit of {limits.TERM_DEPTH}."
            raise syntax_error(self.formula, whole, message) from None
        except (SyntaxError, ValueError):
            if len(tokens) == 1 and tokens[0].kind == "name":
                raise self.frame.no_column(source) from None
            raise syntax_error(self.formula, whole, self._unreadable(source, tokens)) from None
        expression = replace(expression, constants=constants)
        return expression if inputs else self._capture_whole(expression, tokens)

    def _unreadable(self, source: str, tokens: Sequence[Token]) -> str:
        meant = max((name for name in self.frame.names if name in source), key=len, default="")
        if backticked(meant) != meant and meant and backticked(meant) not in source:
            return f"The name of this column needs backticks: {backticked(meant)}."
        if re.search("[\u2018\u2019\u201c\u201d]", source):
            return "These quotes are typeset. Type straight ones in their place."
        if len(tokens) > 1 and all(token.kind in ("name", "number") for token in tokens):
            return "Put a + between terms, and backticks around a column's name that has spaces."
        return "This term is neither R nor Python."

    def _refuse_random_effect(self, tokens: Sequence[Token]) -> None:
        """``(1 | id)`` would otherwise be a term that is always true."""
        *_, bar, last = _NO_TOKEN, *tokens
        name = unquoted(last)
        grouping = name in self.frame and kind_of(self.frame[name]) != "boolean"
        if bar.text in ("|", "||") and bar in outermost(tokens) and grouping:
            message = (
                f"There are no random effects. To keep its rows together, pass groups={name!r}."
            )
            raise syntax_error(self.formula, bar, message + " For R's 'or', write I(a | b).")

    def _translate(
        self, tokens: Sequence[Token], inputs: dict[str, str], constants: dict[str, Any]
    ) -> list[str]:
        def column(name: str) -> str:
            return inputs.setdefault(self._column(name), f"_column{len(inputs)}")

        padded, code, place = [_NO_TOKEN, *tokens, *[_NO_TOKEN] * 3], [], 1
        while place <= len(tokens):
            before, token, after, argument, closing = padded[place - 1 : place + 4]
            called = after.text == "("
            if token.kind == "quoted":
                code.append(column(unquoted(token)))
            elif token.kind == "package":
                code.append(self._of_package(token.text.rstrip(":"), after.text, constants))
                place += 1
            elif token.kind != "name" or before.text == ".":
                code.append(in_python(token))
            elif after.text == "=":  # Boundary.knots, lambda
                suffix = "_" if keyword.iskeyword(token.text) else ""
                code.append(token.text.replace(".", "_") + suffix)
            elif after.text == "$" and argument.kind in ("name", "quoted", "string"):
                if name := self._member(token.text, unquoted(argument), constants):
                    code.append(column(name))
                else:
                    owner = self._constant(token.text, constants, called=False)
                    code += [owner, "[", repr(unquoted(argument)), "]"]
                place += 2
            elif label := self._double_index(token.text, padded[place + 1 : place + 6]):
                code.append(column(self._member(token.text, label, constants) or token.text))
                place += 5
            elif (token.text, after.text, argument.kind, closing.text) == ("Q", "(", "string", ")"):
                code.append(column(ast.literal_eval(in_python(argument))))
                place += 3
            elif name := self._column_prefix(token.text, after.text):
                code.append(column(name) + token.text[len(name) :])
            else:
                mapped = before.text == "(" and _MAPPING.search(padded[place - 2].text)
                code.append(self._constant(token.text, constants, called=called or bool(mapped)))
            place += 1
        return code

    def _in_scope(self, name: str) -> Any:
        value = self.scope.get(name)
        return self.frame.table if value is Role.DATA else value

    def _column(self, name: str) -> str:
        """The name under which the frame has, or will have, this column."""
        if not self._is_column(name):
            raise self.frame.no_column(name)
        return name if name in self.captured else self.frame.header(name)

    def _is_column(self, name: str) -> bool:
        """Whether the data has it. A vector in scope with as many rows is captured, and counts."""
        if name in self.frame or name in self.captured:
            return True
        value = self.scope.get(name)
        if not (is_vector(value) and len(value) == len(self.frame)):  # type: ignore[arg-type]
            return False
        self.captured[name] = aligned(name, value, self.frame.index)
        return True

    def _column_prefix(self, dotted: str, after: str) -> str | None:
        """The column in ``leaf.wid``, ``x.abs`` or ``leaf.wid.abs``. A function is no column."""
        parts, called = dotted.split("."), after == "("
        if called and (dotted in FUNCTIONS or parts[0] in ("np", "pd")):
            return None
        for length in range(len(parts) - called, 0, -1):
            name = ".".join(parts[:length])
            # A frame in scope is not a variable: `df.x` is captured whole, under that name.
            value = self._in_scope(name)
            is_frame = isinstance(value, pd.DataFrame) or (
                after == "[" and hasattr(value, "columns")
            )
            whole_frame = is_frame and name not in self.frame
            if name and not whole_frame and self._is_column(name):
                return name
        return None

    def _member(self, owner: str, name: str, constants: dict[str, Any]) -> str | None:
        """The column that ``owner$name`` stands for; None if it has not a value for each row."""
        written, value = f"{owner}${name}", self._in_scope(owner)
        if written in self.frame:
            return written
        if not (hasattr(value, "columns") or isinstance(value, Mapping)):
            constants[owner] = Role.DATA  # a formula pasted from R may call the data anything
            return self._column(name)
        values = value[name] if isinstance(value, Mapping) and name in value else None
        values = read_frame(value)[name] if values is None else values
        if not (is_vector(values) and len(values) == len(self.frame)):
            return None
        found = self._borrow(name, written, aligned(written, values, self.frame.index))
        if found in self.frame and found not in self.frame.borrowed:
            constants[owner] = Role.DATA
        return found

    def _double_index(self, owner: str, tokens: Sequence[Token]) -> str | None:
        """The column's name in R's ``d[["x"]]`` or ``d[[2]]``, if ``d`` has the data's rows."""
        table, signs = self._in_scope(owner), [token.text for token in tokens]
        if signs[:2] + signs[3:] != ["[", "[", "]", "]"] or not isinstance(table, pd.DataFrame):
            return None
        by_number = {str(k + 1): name for k, name in enumerate(table) if isinstance(name, str)}
        name = unquoted(tokens[2]) if tokens[2].kind == "string" else by_number.get(signs[2])
        return name if len(table) == len(self.frame) else None

    def _borrow(self, name: str, written: str, values: Values) -> str:
        """The name for a column of another frame. It is captured, unless the data has the same."""
        if name in self.frame:
            if same_values(self.frame[name], values):
                return self.frame.header(name)
            name = written
        elif is_vector(taken := self.captured.get(name, self.scope.get(name))):
            name = name if same_values(taken, values) else written
        self.captured[name] = values
        return name

    def _of_package(self, package: str, name: str, constants: dict[str, Any]) -> str:
        found = FUNCTIONS.get(name, CONSTANTS.get(name))
        if package not in PACKAGES or found is None:
            raise no_function(name if found is None else f"{package}::{name}")
        constants[identifier := f"{package}_{name}".replace(".", "_")] = found
        return identifier

    def _constant(self, dotted: str, constants: dict[str, Any], *, called: bool) -> str:
        ours = ChainMap(FUNCTIONS, CONSTANTS) if called else CONSTANTS
        name = dotted if dotted in ours else dotted.partition(".")[0]
        value = self._in_scope(name)
        if name in ours and (name not in self.scope or (called and not _is_users(value))):
            value = ours[name]
        elif name not in self.scope or keyword.iskeyword(name):
            if called and name != dotted and keyword.iskeyword(name):  # as.Date
                raise no_function(dotted)
            return dotted  # a builtin, a keyword or a lambda's argument; else refused when run
        elif is_vector(value) or isinstance(value, dict | set):
            value = copy.copy(value)
        identifier = name.replace(".", "_")
        constants[identifier] = Module(value.__name__) if isinstance(value, ModuleType) else value
        return identifier + dotted[len(name) :]

    def _capture_whole(self, expression: Expression, tokens: Sequence[Token]) -> Expression:
        """A term that names no column, such as ``df["x"]``, becomes a column itself."""
        name, owner = expression.source, tokens[0].text.partition(".")[0]
        if name in self.frame.borrowed:
            return Expression.column(name)
        if backticked(name) == name and owner not in expression.constants:
            if is_vector(value := self.scope.get(name)):
                aligned(name, value, self.frame.index)  # says that the lengths differ
            raise self.frame.no_column(name)
        with expression.running(self.frame):
            value = plain(expression.tree and evaluate(expression.tree, []))
        if not is_vector(value):
            if backticked(name) == name:
                raise self.frame.no_column(name)
            rows = count(len(self.frame), "row")
            raise StatdiscError(f"The term {quote(name)} has not a value for each of the {rows}.")
        values = aligned(name, value, self.frame.index)
        label, table = getattr(value, "name", None), self._in_scope(owner)
        if isinstance(table, pd.DataFrame) and label in table and same_values(table[label], value):
            found = self._borrow(str(label), name, values)
            own = found in self.frame and found not in self.frame.borrowed
            column = Expression.column(found, name)
            return replace(column, constants={owner: Role.DATA}) if own else column
        self.captured[name] = values
        return Expression.column(name)


def resolve(
    formula: str, frame: Frame | None, scope: Mapping[str, Any], not_in_dot: Sequence[Any] = ()
) -> tuple[Formula, Frame]:
    """Parse a formula. The frame comes back with the vectors that were taken from the scope.

    `not_in_dot` has weights, groups and the like, as the user gave them.
    """
    names = Names(formula, _empty_frame(formula, scope) if frame is None else frame, scope)

    def others(response: Expression) -> list[Expression]:
        if frame is None:
            raise StatdiscError("A dot stands for the columns of the data, so pass data.")
        return [*map(Expression.column, dot_columns(response, names, not_in_dot))]

    return parse(formula, names.variable, others), names.frame.borrowing(names.captured)


def dot_columns(response: Expression, names: Names, not_in_dot: Sequence[Any]) -> list[str]:
    """The columns that a dot stands for."""
    used = response_columns(response, names.frame.borrowing(names.captured))
    used |= columns_given(names.frame, not_in_dot)
    return [name for name in names.frame.own_names if name not in used]


def response_columns(response: Expression, frame: Frame) -> set[str]:
    """The data's columns that the response reads or, if it comes from the scope, was made of."""
    found, borrowed = set(response.inputs), [n for n in response.inputs if n in frame.borrowed]
    if not borrowed:
        return found
    vectors = [frame[name] for name in borrowed]
    clues = [*_words(response.name), *(str(getattr(v, "name", "") or "") for v in vectors)]
    named = {frame.header(clue) for clue in clues if clue in frame} - frame.borrowed
    named |= columns_given(frame, vectors)
    recoded = [] if named else [name for v in vectors for name in _recodings(frame, v)]
    if recoded:
        warn(f"The dot leaves out {listing(recoded)}, which is {quote(response.name)} recoded.")
    return found | named | set(recoded)


def columns_given(frame: Frame, arguments: Sequence[Any]) -> set[str]:
    """The data's columns that the arguments name, or whose values they have."""
    found = {frame.header(a) for a in arguments if isinstance(a, str) and a in frame}
    for given in arguments:
        given = given.to_flat_index() if isinstance(given, pd.MultiIndex) else given
        if is_vector(given) and np.ndim(given) == 1 and len(given) == len(frame) > 0:
            values = aligned("The weights or groups", given, frame.index)
            alike = (name for name, cell in _row(frame, 0) if _equal(cell, values.iloc[0]))
            found |= {name for name in alike if same_values(frame[name], values)}
            # Such as data["site"].astype(str). Numbers that were changed are other numbers.
            relabelled = values.dtype.kind not in "fiub" and str(values.name) in frame
            found |= {str(values.name)} if relabelled else set()
    return found


def _empty_frame(formula: str, scope: Mapping[str, Any]) -> Frame:
    """No columns, and the rows of the first vector in scope that the formula names."""
    heads = (token.text.partition(".")[0] for token in tokenize(formula) if token.kind == "name")
    named = (scope.get(head) for head in heads)
    vectors = (
        v
        for each in named
        for v in (each.values() if "$" in formula and isinstance(each, dict) else [each])
    )
    return Frame(pd.DataFrame(index=common_index(vectors)))


def _words(source: str) -> Iterator[str]:
    """What could be a column's name in ``d["y"]`` or ``d.y.values``."""
    for token in tokenize(source) if "`" not in source else ():
        parts = token.text.split(".") if token.kind == "name" else ["", unquoted(token)]
        if token.kind in ("name", "string"):
            yield from (".".join(parts[1:end]) for end in range(2, len(parts) + 1))


def _recodings(frame: Frame, labels: Any) -> list[str]:
    """The columns that sort the rows into the same classes as these labels do."""
    if labels.ndim != 1 or len(frame) < _CONVINCING:
        return []
    codes = pd.factorize(labels)[0]
    first, *_, last = [*np.flatnonzero(codes == np.bincount(codes + 1).argmax() - 1)] * 2
    pairs = zip(_row(frame, first), _row(frame, last), strict=True)
    alike = (name for (name, a), (_, b) in pairs if _equal(a, b))
    return [name for name in alike if np.array_equal(pd.factorize(frame[name])[0], codes)]


def _row(frame: Frame, row: int) -> Iterator[tuple[str, Any]]:
    return zip(map(str, frame.table.columns), frame.table.iloc[row].tolist(), strict=True)


def _equal(a: Any, b: Any) -> bool:
    if not (pd.api.types.is_scalar(a) and pd.api.types.is_scalar(b)):
        return False
    return pd.isna(a) and pd.isna(b) if pd.isna(a) or pd.isna(b) else bool(a == b)
