"""What each name in a formula means: a column, a variable in scope, or a function."""

import ast
import copy
import keyword
from collections import ChainMap
from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any

import pandas as pd

from statdisc.core import limits
from statdisc.core.errors import StatdiscError, user_frame
from statdisc.formula.algebra import Formula, parse
from statdisc.formula.expression import Expression
from statdisc.formula.frame import Frame, Values, aligned, common_index, is_vector
from statdisc.formula.functions import FUNCTIONS
from statdisc.formula.tokens import Token, backticked, syntax_error, tokenize, unquoted
from statdisc.formula.tree import Module, evaluate

_IN_PYTHON = {"^": "**", "%%": "%"}
_NO_TOKEN = Token("end", "", 0)


def callers_scope() -> Mapping[str, Any]:
    """The variables that the user's calling line can see."""
    frame, _ = user_frame()
    return ChainMap(dict(frame.f_locals), frame.f_globals)


def resolve(
    formula: str, frame: Frame | None, scope: Mapping[str, Any], *, not_in_dot: Sequence[str] = ()
) -> tuple[Formula, Frame]:
    """Parse a formula. The frame comes back with the vectors that were taken from the scope."""
    names = _Names(formula, _empty_frame(formula, scope) if frame is None else frame, scope)

    def others(response: Expression) -> list[Expression]:
        if frame is None:
            raise StatdiscError("A dot stands for the columns of the data, so pass data.")
        used = {*response.inputs, *not_in_dot}
        return [Expression.column(name) for name in frame.names if name not in used]

    return parse(formula, names.variable, others), names.frame.with_columns(names.captured)


def _empty_frame(formula: str, scope: Mapping[str, Any]) -> Frame:
    """No columns, and the rows of the first vector in scope that the formula names."""
    heads = (token.text.partition(".")[0] for token in tokenize(formula) if token.kind == "name")
    return Frame(pd.DataFrame(index=common_index(scope.get(head) for head in heads)))


class _Names:
    """Turns the tokens of one variable into Python, with a placeholder for every name."""

    def __init__(self, formula: str, frame: Frame, scope: Mapping[str, Any]) -> None:
        self.formula, self.frame, self.scope = formula, frame, scope
        self.captured: dict[str, Values] = {}

    def variable(self, tokens: Sequence[Token]) -> Expression:
        source = self.formula[tokens[0].start : tokens[-1].end]
        if len(tokens) == 1 and tokens[0].kind == "name" and self._is_column(source):
            return Expression.column(source)
        if len(source) > limits.TERM_LENGTH:
            message = f"This term is longer than the limit of {limits.TERM_LENGTH:,} characters."
            raise syntax_error(self.formula, tokens[0], message)
        inputs: dict[str, str] = {}
        constants: dict[str, Any] = {}
        code = " ".join(self._translate(tokens, inputs, constants))
        if list(inputs.values()) == [code]:
            return Expression.column(*inputs)
        try:
            expression = Expression.parse(code, tuple(inputs), source, constants)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            fix = backticked(source) if source in self.frame else "`leaf length`"
            message = f"This term cannot be read. An unusual column name needs backticks: {fix}."
            raise syntax_error(self.formula, tokens[0]._replace(text=source), message) from None
        return expression if inputs else self._capture_whole(expression)

    def _translate(
        self, tokens: Sequence[Token], inputs: dict[str, str], constants: dict[str, Any]
    ) -> list[str]:
        def column(name: str) -> str:
            if not self._is_column(name):
                raise self.frame.no_column(name)
            return inputs.setdefault(name, f"_column{len(inputs)}")

        padded, code, place = [_NO_TOKEN, *tokens, *[_NO_TOKEN] * 3], [], 1
        while place <= len(tokens):
            before, token, after, argument, closing = padded[place - 1 : place + 4]
            if token.kind == "quoted":
                code.append(column(unquoted(token)))
            elif token.kind != "name" or before.text == ".":
                code.append(_IN_PYTHON.get(token.text, token.text))
            elif after.text == "=":
                code.append(token.text.replace(".", "_"))  # Boundary.knots
            elif (token.text, after.text, argument.kind, closing.text) == ("Q", "(", "string", ")"):
                code.append(column(ast.literal_eval(argument.text)))
                place += 3
            elif name := self._column_prefix(token.text, called=after.text == "("):
                code.append(column(name) + token.text[len(name) :])
            else:
                code.append(self._constant(token.text, constants, called=after.text == "("))
            place += 1
        return code

    def _is_column(self, name: str) -> bool:
        """Whether the data has it, or the scope has a vector of its length, which is captured."""
        if name in self.frame or name in self.captured:
            return True
        value = self.scope.get(name)
        if not (is_vector(value) and len(value) == len(self.frame)):  # type: ignore[arg-type]
            return False
        self.captured[name] = aligned(name, value, self.frame.index)
        return True

    def _column_prefix(self, dotted: str, *, called: bool) -> str | None:
        """The column in ``leaf.wid``, ``x.abs`` or ``leaf.wid.abs``. A called name is none."""
        parts = dotted.split(".")
        if called and (dotted in FUNCTIONS or parts[0] in ("np", "pd")):
            return None
        for length in range(len(parts) - called, 0, -1):
            name = ".".join(parts[:length])
            # A frame in scope is not a variable: `df.x` is captured whole, under that name.
            whole_frame = name not in self.frame and isinstance(self.scope.get(name), pd.DataFrame)
            if not whole_frame and self._is_column(name):
                return name
        return None

    def _constant(self, dotted: str, constants: dict[str, Any], *, called: bool) -> str:
        name = dotted if dotted in FUNCTIONS else dotted.partition(".")[0]
        value = self.scope.get(name)
        # Formula functions give way only to the caller's own, not to `from math import log`.
        own = callable(value) and getattr(value, "__module__", "") == self.scope.get("__name__")
        if name in FUNCTIONS and (name not in self.scope or (called and not own)):
            value = FUNCTIONS[name]
        elif name not in self.scope or keyword.iskeyword(name):
            return dotted  # a builtin, a keyword or a lambda's argument; else refused when run
        elif is_vector(value) or isinstance(value, dict | set):
            value = copy.copy(value)
        identifier = name.replace(".", "_")
        constants[identifier] = Module(value.__name__) if isinstance(value, ModuleType) else value
        return identifier + dotted[len(name) :]

    def _capture_whole(self, expression: Expression) -> Expression:
        """A term that names no column, such as ``df["x"]``, becomes a column itself."""
        name = expression.source
        if backticked(name) == name and name.partition(".")[0] not in expression.constants:
            raise self.frame.no_column(name)
        with expression.running(self.frame):
            value = expression.tree and evaluate(expression.tree, [])
        if not is_vector(value):
            raise self.frame.no_column(name)
        self.captured[name] = aligned(name, value, self.frame.index)
        return Expression.column(name)
