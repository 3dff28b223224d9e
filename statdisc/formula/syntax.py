"""From the Python of one term to its tree."""

import ast
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from statdisc.base.errors import StatdiscError, count
from statdisc.formula.arguments import Argument, match_arguments
from statdisc.formula.functions import FUNCTIONS, R_CONTRASTS
from statdisc.formula.operations import COMPARISONS, NAMED_FUNCTIONS, R_FUNCTIONS
from statdisc.formula.r.factors import Contrast
from statdisc.formula.r.strings import pythons_pattern
from statdisc.formula.transforms import TRANSFORMS
from statdisc.formula.tree import Constant, InputColumn, Node, Operation, Python, evaluate
from statdisc.frames.frame import is_vector

_ARITHMETIC: dict[type, str] = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%",
    ast.Pow: "**", ast.MatMult: "@",
}  # fmt: skip
_COMPARISONS: dict[type, str] = {
    ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=",
}  # fmt: skip
_BITS: dict[type, str] = {
    ast.BitAnd: "&", ast.BitOr: "|", ast.Invert: "~", ast.USub: "negative", ast.UAdd: "positive",
}  # fmt: skip
_BINDS_NAMES = (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
#: Their first argument is a column of labels, even if these are numbers.
_FACTOR_MAKERS = {"C", "factor", "as.factor", "ordered", "relevel", "addNA"}
_NAMES = {id(function): name for name, function in NAMED_FUNCTIONS.items()}


def as_tree(node: ast.expr, scope: Mapping[str, Any], in_r: bool = True) -> Node:
    """The tree of an expression in ``_column0, ...`` and the names of `scope`.

    Comparisons and signs are R's while `in_r`. Inside Python's own calls they are Python's, as
    ``np.where`` and its like cannot take a missing truth value.
    """
    match node:
        case ast.Name(name) if _reads_columns(node):
            return InputColumn(int(name.removeprefix("_column")))
        case ast.Call() if _reads_columns(node) or _name_of(node.func, scope) in R_FUNCTIONS:
            return _folded(_call(node, scope, in_r))
        case ast.UnaryOp(ast.USub() | ast.UAdd() as op, operand) if in_r:
            sign = Constant(-1 if isinstance(op, ast.USub) else 1)
            return _folded(Operation("*", (sign, as_tree(operand, scope))))
        case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC:
            name, operands = _ARITHMETIC[type(op)], _chain(left, op, right)
        case ast.Compare(left, [op], [right]) if type(op) in _COMPARISONS:
            name, operands = _COMPARISONS[type(op)], [left, right]
            in_r = in_r and getattr(right, "value", "") is not None
            name = COMPARISONS[name] if in_r else name
        case _ if not _reads_columns(node):
            return _worked_out(node, scope)
        case ast.Attribute():
            owner, path = _members(node)
            return Operation(path, (as_tree(owner, scope, False),))
        case ast.UnaryOp(op, operand) if type(op) in _BITS:
            name, operands, in_r = _BITS[type(op)], [operand], False
        case ast.BinOp(left, op, right) if type(op) in _BITS:
            name, operands, in_r = _BITS[type(op)], [left, right], False
        case _:
            return _template(node, scope)
    return _folded(
        _with_exact_spaces(
            Operation(name, tuple([as_tree(each, scope, in_r) for each in operands]))
        )
    )


def _with_exact_spaces(node: Operation) -> Operation:
    """Comparisons ignore outer spaces, except in text from ``substr`` or ``paste``."""
    if node.name not in ("eq", "ne", "is.element", "match") or not any(
        map(_is_cut_or_pasted, node.arguments)
    ):
        return node
    sides = (_folded(Operation("bracketed", (side,))) for side in node.arguments)
    return Operation(node.name, tuple(sides), node.keywords)


def _is_cut_or_pasted(node: Node) -> bool:
    if not isinstance(node, Operation):
        return False
    passes_on = node.name in ("I", "tolower", "toupper") and _is_cut_or_pasted(node.arguments[0])
    return passes_on or node.name in ("substr", "paste", "paste0")


def _grepl_arguments(parts: list[Argument]) -> list[Argument]:
    """The arguments of ``grepl``, such that Python's regular expressions find what R's do."""
    if any(key == "fixed" and getattr(part, "value", False) for key, part in parts):
        return [part for part in parts if part.keyword != "ignore_case"]
    if not isinstance(pattern := getattr(parts[0].value, "value", None), str):
        return parts
    return [parts[0]._replace(value=Constant(pythons_pattern(pattern))), *parts[1:]]


def _chain(left: ast.expr, op: ast.AST, right: ast.expr) -> list[ast.expr]:
    """All the operands of a long sum or the like, which is then one node and not a deep tree."""
    backwards = [right]
    while isinstance(left, ast.BinOp) and type(left.op) is type(op):
        backwards.append(left.right)
        left = left.left
    return [left, *reversed(backwards)]


def _folded(node: Operation) -> Node:
    """A constant, if all the arguments are. What fails here fails again if the term is run."""
    if not all(isinstance(argument, Constant) for argument in node.arguments):
        return node
    try:
        return Constant(evaluate(node, []))
    except Exception:
        return node


def _call(node: ast.Call, scope: Mapping[str, Any], in_r: bool) -> Operation:
    function, name = _function(node.func, scope), _name_of(node.func, scope)
    ours = name in R_FUNCTIONS or any(function is transform for transform in TRANSFORMS)
    given = [("*", a.value) if isinstance(a, ast.Starred) else ("", a) for a in node.args]
    given += [(keyword.arg or "**", keyword.value) for keyword in node.keywords]
    parts = [Argument(keyword, as_tree(value, scope, in_r and ours)) for keyword, value in given]
    if name == "C":  # R's C(g, sum) names a contrast without its prefix
        for place, (keyword, value) in enumerate(given):
            if place and (contrast := R_CONTRASTS.get(getattr(value, "id", ""))):
                parts[place] = Argument(keyword, Constant(contrast))
    if ours:
        parts = match_arguments(ast.unparse(node.func), function, parts)
    elif isinstance(function, np.ufunc) and len(node.args) > function.nin:
        raise StatdiscError(
            f"{ast.unparse(node.func)} takes {count(function.nin, 'value')}, and would write its "
            "result over the next. For the largest of several, use pmax(a, b, c)."
        )
    if name in _FACTOR_MAKERS and parts and isinstance(first := parts[0].value, InputColumn):
        parts[0] = parts[0]._replace(value=first._replace(as_is=True))  # labels stay as they are
    owner, path = _members(node.func)
    if path and _reads_columns(owner):
        return _operation(f"{path}()", [Argument("", as_tree(owner, scope, False)), *parts])
    if name:
        return _with_exact_spaces(
            _operation(name, _grepl_arguments(parts) if name == "grepl" else parts)
        )
    callee = Argument("", as_tree(node.func, scope, False))
    if function is FUNCTIONS["poly"] and len(variables := _variables_of_poly(parts)) > 1:
        named = [part for part in parts if part.keyword]
        if any(isinstance(part.value, Constant) for part in parts if not part.keyword):
            raise StatdiscError("With several variables, name the degree: poly(a, b, degree=2).")
        each = [Argument("", _operation("call", [callee, x, *named])) for x in variables]
        return _operation("polym", each)
    return _operation("call", [callee, *parts])


def _operation(name: str, parts: list[Argument]) -> Operation:
    return Operation(name, tuple(p.value for p in parts), tuple(p.keyword for p in parts))


def _variables_of_poly(parts: list[Argument]) -> list[Argument]:
    """The variables in ``poly(x1, x2, degree=2)`` or ``poly(cbind(x1, x2), degree=2)``."""
    values = [part.value for part in parts if not part.keyword]
    if values and isinstance(values[0], Operation) and values[0].name == "cbind":
        values = list(values[0].arguments)
    return [Argument("", value) for value in values if not isinstance(value, Constant)]


def _function(node: ast.expr, scope: Mapping[str, Any]) -> Any:
    """What a dotted name stands for; None for anything else."""
    return _value(_python(node, scope)) if _is_dotted_name(node) else None


def _name_of(node: ast.expr, scope: Mapping[str, Any]) -> str:
    """The name under which trees know the function; empty if they do not."""
    return _NAMES.get(id(_function(node, scope)), "")


def _template(node: ast.expr, scope: Mapping[str, Any]) -> Python:
    """Any other Python. Each part that reads a column becomes a tree, so that it can learn."""
    parts: list[Node] = []

    class Holes(ast.NodeTransformer):
        def visit(self, part: ast.AST) -> Any:
            if isinstance(part, ast.Slice | ast.Starred | ast.Tuple) or not _reads_columns(part):
                return self.generic_visit(part)
            parts.append(as_tree(part, scope, False))  # type: ignore[arg-type]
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
