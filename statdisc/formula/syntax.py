"""From the Python of one term to its tree, and what its syntax reveals."""

import ast
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from statdisc.formula.frame import is_vector
from statdisc.formula.functions import FACTOR_MAKERS, ROW_BY_ROW, Contrast
from statdisc.formula.operations import NAMED_FUNCTIONS
from statdisc.formula.tree import Constant, Input, Node, Operation, Python

_SIGNS: dict[type, str] = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%",
    ast.Pow: "**", ast.BitAnd: "&", ast.BitOr: "|", ast.Invert: "~", ast.USub: "negative",
    ast.UAdd: "positive", ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">",
    ast.GtE: ">=",
}  # fmt: skip
_BINDS_NAMES = (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_SEES_MISSING = {"isna", "isnull", "notna", "notnull", "isnan", "is_na", "fillna", "nan_to_num"}
_NAMES = {id(function): name for name, function in NAMED_FUNCTIONS.items()}


def as_tree(node: ast.expr, scope: Mapping[str, Any]) -> Node:
    """The tree of an expression in ``_column0, ...`` and the names of `scope`."""
    if not _reads_columns(node):
        return _worked_out(node, scope)
    match node:
        case ast.Name(name):
            return Input(int(name.removeprefix("_column")))
        case ast.Call():
            return _call(node, scope)
        case ast.Attribute():
            owner, path = _members(node)
            return Operation(path, (as_tree(owner, scope),))
        case ast.UnaryOp(op, operand) if type(op) in _SIGNS:
            operands = [operand]
        case ast.Compare(left, [op], [right]) if type(op) in _SIGNS:
            operands = [left, right]
        case ast.BinOp(left, op, right) if type(op) in _SIGNS:
            operands = _chain(left, op, right) if _SIGNS[type(op)] in ("+", "*") else [left, right]
        case _:
            return _template(node, scope)
    return Operation(_SIGNS[type(op)], tuple(as_tree(operand, scope) for operand in operands))


def _chain(left: ast.expr, op: ast.AST, right: ast.expr) -> list[ast.expr]:
    """All the operands of a long sum or product, which is then one node and not a deep tree."""
    backwards = [right]
    while isinstance(left, ast.BinOp) and type(left.op) is type(op):
        backwards.append(left.right)
        left = left.left
    return [left, *reversed(backwards)]


def is_row_by_row(node: ast.expr, scope: Mapping[str, Any]) -> bool:
    """Whether the syntax alone proves that no row's value depends on another row."""
    called = [call.func for call in ast.walk(node) if isinstance(call, ast.Call)]
    in_calls = {part for function in called for part in ast.walk(function)}
    reaches_across = (ast.Subscript, ast.Attribute, ast.MatMult, ast.In, *_BINDS_NAMES)
    if any(isinstance(part, reaches_across) and part not in in_calls for part in ast.walk(node)):
        return False
    functions = (_value(_python(f, scope)) if _is_dotted_name(f) else None for f in called)
    return all(isinstance(f, np.ufunc) or (callable(f) and f in ROW_BY_ROW) for f in functions)


def sees_missing(node: ast.expr) -> bool:
    """Whether the expression deals with missing inputs itself. If not, they make it missing."""
    called = (call.func for call in ast.walk(node) if isinstance(call, ast.Call))
    return any(getattr(f, "attr", getattr(f, "id", "")) in _SEES_MISSING for f in called)


def _call(node: ast.Call, scope: Mapping[str, Any]) -> Operation:
    given = [("*", a.value) if isinstance(a, ast.Starred) else ("", a) for a in node.args]
    given += [(keyword.arg or "**", keyword.value) for keyword in node.keywords]
    parts = [(keyword, as_tree(value, scope)) for keyword, value in given]
    if getattr(node.func, "id", "") in FACTOR_MAKERS and isinstance(first := parts[0][1], Input):
        parts[0] = parts[0][0], first._replace(as_is=True)  # labels stay as they are
    owner, path = _members(node.func)
    if path and _reads_columns(owner):
        name, parts = f"{path}()", [("", as_tree(owner, scope)), *parts]
    elif _is_dotted_name(node.func) and id(found := _value(_python(node.func, scope))) in _NAMES:
        name = _NAMES[id(found)]
    else:
        name, parts = "call", [("", as_tree(node.func, scope)), *parts]
    keywords, arguments = zip(*parts, strict=True)
    return Operation(name, arguments, keywords)


def _template(node: ast.expr, scope: Mapping[str, Any]) -> Python:
    """Python with a hole for each part that reads a column, so that those parts can learn."""
    parts: list[Node] = []

    class Holes(ast.NodeTransformer):
        def visit(self, part: ast.AST) -> Any:
            if isinstance(part, ast.Slice | ast.Starred | ast.Tuple) or not _reads_columns(part):
                return self.generic_visit(part)
            parts.append(as_tree(part, scope))  # type: ignore[arg-type]
            return ast.parse(f"_part({len(parts) - 1})", mode="eval").body

    # What a lambda calls runs many times, on single values, and has nothing to learn.
    holed = node if isinstance(node, _BINDS_NAMES) else Holes().generic_visit(node)
    return _python(holed, scope, *parts)


def _worked_out(node: ast.expr, scope: Mapping[str, Any]) -> Constant | Python:
    """A constant, if the value is plain data. What fails here fails again if the term is run."""
    python = _python(node, scope)
    if any(isinstance(part, ast.Lambda) for part in ast.walk(node)):
        return python
    value = _value(python)
    plain = isinstance(value, dict | set | Contrast) or pd.api.types.is_scalar(value)
    is_type = any(value is kind for kind in (bool, int, float, str))
    return Constant(value) if plain or is_type or is_vector(value) else python


def _python(node: Any, scope: Mapping[str, Any], *parts: Node) -> Python:
    code, names = ast.unparse(node), {n.id for n in ast.walk(node) if isinstance(n, ast.Name)}
    own = {name: value for name, value in scope.items() if name in names}
    return Python(code, own, parts, code if _is_dotted_name(node) else "")


def _value(python: Python) -> Any:
    try:
        return python.run()
    except Exception as error:
        return error


def _members(node: ast.expr) -> tuple[ast.expr, str]:
    """``x.str.lower`` as ``x`` and ".str.lower"."""
    path = ""
    while isinstance(node, ast.Attribute):
        path, node = f".{node.attr}{path}", node.value
    return node, path


def _is_dotted_name(node: ast.expr) -> bool:
    return isinstance(_members(node)[0], ast.Name) and not _reads_columns(node)


def _reads_columns(node: ast.AST) -> bool:
    return any(isinstance(n, ast.Name) and n.id.startswith("_column") for n in ast.walk(node))
