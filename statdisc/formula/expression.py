"""Running the Python expression of one variable, and freezing what it learns from the rows."""

from __future__ import annotations

import ast
import importlib
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from types import CodeType
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statdisc.core.errors import StatdiscError, nearest, quote
from statdisc.formula.columns import as_numbers, kind_of
from statdisc.formula.frame import Frame, Values
from statdisc.formula.functions import FACTOR_MAKERS, FUNCTIONS, ROW_BY_ROW
from statdisc.formula.tokens import backticked
from statdisc.formula.transforms import learner_of

#: What the calls of an expression learned, by their number: functions that stand in for them.
State = dict[int, Callable[..., Any]]

_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow, ast.FloorDiv, ast.Mod)
_BINDS_NAMES = (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_SEES_MISSING = {"isna", "isnull", "notna", "notnull", "isnan", "is_na", "fillna", "nan_to_num"}


class Module(NamedTuple):
    """A module by name, which unlike the module can be pickled."""

    name: str


@dataclass(frozen=True)
class Expression:
    """One variable of a formula. Two are equal if they differ only in spelling.

    Attributes
    ----------
    code : str
        Python, with ``_column0, _column1, ...`` for the inputs; empty for a plain column.
        A column's name is thus never run.
    name, source : str
        As printed, and as a formula must write it.
    """

    code: str
    inputs: tuple[str, ...]
    name: str = field(compare=False)
    source: str = field(compare=False)
    constants: Mapping[str, Any] = field(default_factory=dict, compare=False)

    @classmethod
    def column(cls, name: str) -> Expression:
        return cls("", (name,), name, backticked(name))

    @property
    def row_by_row(self) -> bool:
        """Whether its syntax alone proves that no row's value depends on another row."""
        if not self.code:
            return True
        called = compiled(self.code).called
        return called is not None and all(self._lookup(path) in ROW_BY_ROW for path in called)

    @property
    def sees_missing(self) -> bool:
        """Whether it deals with missing inputs itself. If not, they make it missing."""
        return bool(self.code) and compiled(self.code).sees_missing

    def run(self, frame: Frame, inputs: Sequence[Values], state: State, *, learning: bool) -> Any:
        """The value. When `learning`, `state` is filled; otherwise it is replayed."""
        scope = {
            **{name: _loaded(value) for name, value in self.constants.items()},
            **{f"_column{number}": values for number, values in enumerate(inputs)},
            "_widen": _widen,
            "_number": _number,
            "_call": partial(_learn, state, len(frame)) if learning else partial(_replay, state),
        }
        try:
            with np.errstate(all="ignore"), warnings.catch_warnings():
                warnings.simplefilter("ignore", RuntimeWarning)  # lost rows are reported later
                return eval(compiled(self.code).code, scope)
        except NameError as error:
            if f"{error.name} (" not in self.code:
                raise frame.no_column(str(error.name)) from None
            hint = nearest(error.name, FUNCTIONS)
            raise StatdiscError(f"There is no function {error.name!r}.{hint}") from None
        except Exception as error:
            raise StatdiscError(f"The term {quote(self.name)} failed: {error}") from error

    def _lookup(self, path: tuple[str, ...]) -> Any:
        value = _loaded(self.constants.get(path[0]))
        for attribute in path[1:]:
            value = getattr(value, attribute, None)
        return np.ufunc if isinstance(value, np.ufunc) else value if callable(value) else None


class Compiled(NamedTuple):
    code: CodeType
    #: The dotted names that it calls; None if it does more than calls and arithmetic.
    called: list[tuple[str, ...]] | None
    sees_missing: bool


@lru_cache(maxsize=4096)
def compiled(code: str) -> Compiled:
    """The expression with its hooks in place, and what its syntax reveals."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of dubious Python, which fails when run
        tree = ast.parse(code, mode="eval")
        nodes = list(ast.walk(tree))
        calls = [node.func for node in nodes if isinstance(node, ast.Call)]
        in_calls = {node for function in calls for node in ast.walk(function)}
        reaches_across = (ast.Subscript, ast.Attribute, ast.MatMult, ast.In, *_BINDS_NAMES)
        simple = not any(isinstance(n, reaches_across) and n not in in_calls for n in nodes)
        called = [tuple(ast.unparse(function).split(".")) for function in calls]
        hooked = ast.fix_missing_locations(_Hooks().visit(tree))
        return Compiled(
            compile(hooked, "<formula>", "eval"),
            called if simple else None,
            any(path[-1] in _SEES_MISSING for path in called),
        )


class _Hooks(ast.NodeTransformer):
    """Routes columns through `_widen`, operands through `_number` and calls through `_call`."""

    def __init__(self) -> None:
        self.calls = 0

    def visit(self, node: ast.AST) -> Any:
        # What a lambda calls runs many times, on single values, and has nothing to freeze.
        return node if isinstance(node, _BINDS_NAMES) else super().visit(node)

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return _wrapped("_widen", node) if _is_column(node) else node

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.op, _ARITHMETIC):
            node.left, node.right = _wrapped("_number", node.left), _wrapped("_number", node.right)
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        if not any(map(_is_column, ast.walk(node))):
            return node
        first = node.args[0] if node.args else None
        self.generic_visit(node)
        if first and _is_column(first) and ast.unparse(node.func) in FACTOR_MAKERS:
            node.args[0] = first  # labels stay as they are
        self.calls += 1
        hook = _wrapped("_call", ast.Constant(self.calls), node.func, *node.args)
        hook.keywords = node.keywords
        return hook


def _wrapped(hook: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(hook, ast.Load()), list(arguments), [])


def _is_column(node: ast.AST) -> bool:
    return isinstance(node, ast.Name) and node.id.startswith("_column")


def _loaded(value: Any) -> Any:
    return importlib.import_module(value.name) if isinstance(value, Module) else value


def _widen(values: Values) -> Any:
    """Numbers as float64, which cannot overflow as small integers do."""
    if isinstance(values, pd.DataFrame):
        return as_numbers("", values)
    if values.dtype != np.float64 and kind_of(values) == "number":
        return pd.Series(as_numbers("", values), index=values.index)
    if values.dtype != bool and kind_of(values) == "boolean":
        return values.astype("boolean")
    return values


def _number(operand: Any) -> Any:
    """Booleans as 0 and 1, so that they add up as in R."""
    is_boolean = getattr(getattr(operand, "dtype", None), "kind", "") == "b"
    return operand * 1.0 if is_boolean else operand


def _learn(state: State, rows: int, number: int, function: Any, /, *args: Any, **named: Any) -> Any:
    if learner := learner_of(function):
        state[number] = learner(*args, **named)
        return state[number](*args, **named)
    value = function(*args, **named)
    sized = isinstance(value, np.ndarray | pd.Series | list | tuple) and np.ndim(value) > 0
    if pd.api.types.is_scalar(value) or (sized and len(value) != rows):  # such as x.mean()
        state[number] = partial(_frozen, value)
    return value


def _replay(state: State, number: int, function: Any, /, *args: Any, **named: Any) -> Any:
    return state.get(number, function)(*args, **named)


def _frozen(value: Any, /, *args: Any, **named: Any) -> Any:
    return value
