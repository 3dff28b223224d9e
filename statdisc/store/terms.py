"""A term's tree as JSON. Only known operations, constants and functions by name go in or out."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from statdisc.base.errors import StatdiscError, quote
from statdisc.formula import transforms
from statdisc.formula.operations import KNOWN
from statdisc.formula.tree import Constant, InputColumn, Node, Operation, Python
from statdisc.store import records
from statdisc.store.values import read_value, write_value

Functions = Mapping[str, Callable[..., Any]]

TRANSFORMS: dict[str, type] = {
    "affine": transforms.Affine,
    "powers": transforms.Powers,
    "orthogonal": transforms.Orthogonal,
    "spline": transforms.Spline,
    "cubic_spline": transforms.CubicSpline,
    "tensor_product": transforms.TensorProduct,
}
#: The order of their named arguments counts, which JSON's objects do not keep, and the names not.
IN_ORDER = ("c", "cbind")
_LIBRARIES = ("np.", "numpy.", "pd.", "pandas.")


def write_term(node: Node, inputs: Sequence[str], functions: dict[str, Any]) -> dict[str, Any]:
    """A tree as JSON. The user's functions that it calls are added to `functions`."""
    if isinstance(node, InputColumn):
        return {"op": "labels" if node.as_is else "column", "name": inputs[node.number]}
    if isinstance(node, Constant):
        return {"op": "constant", "value": write_value(node.value)}
    if isinstance(node, Python):
        functions[node.name] = _users_function(node)
        return {"op": "function", "name": node.name}
    parts = list(zip(node.keywords or [""] * len(node.arguments), node.arguments, strict=True))
    stored: dict[str, Any] = {"op": node.name}
    if node.name == "call" and isinstance(callee := node.arguments[0], Constant):
        stored, parts = _learned(callee.value, parts[1:])
    elif node.name == "C":  # the columns' recipes already hold the contrast
        contrast = [
            k for k, (key, _) in enumerate(parts) if key == "contrast" or (k, key) == (1, "")
        ]
        parts = [
            (key, Constant(None) if k in contrast else part) for k, (key, part) in enumerate(parts)
        ]
    elif node.name == ".apply()" and len(parts) == 2 and isinstance(parts[1][1], Python):
        stored["op"] = ".map()"  # apply is not known, as it also takes any method's name
    elif node.name != "call" and node.name not in KNOWN:
        raise StatdiscError(f"{node.name} is not an operation that a file can hold.")
    if any(key in ("*", "**") for key, _ in parts):
        raise StatdiscError("A file cannot hold arguments that are unpacked with a star.")
    if node.name in IN_ORDER:
        parts = [("", part) for _, part in sorted(parts, key=lambda each: each[0] != "")]
    stored["args"] = [write_term(part, inputs, functions) for key, part in parts if not key]
    named = {key: write_term(part, inputs, functions) for key, part in parts if key}
    return stored | {"named": named} if named else stored


def read_term(stored: Any, inputs: Sequence[str], functions: Functions) -> Node:
    """The tree that `write_term` stored. Nothing in it is run."""
    name = stored["op"]
    if name in ("column", "labels"):
        return InputColumn(inputs.index(stored["name"]), as_is=name == "labels")
    if name == "constant":
        return Constant(read_value(stored["value"]))
    if name == "function":
        return Python("function", {"function": functions[stored["name"]]}, name=stored["name"])
    parts = [*(("", part) for part in stored["args"]), *stored.get("named", {}).items()]
    arguments = [read_term(part, inputs, functions) for _, part in parts]
    keywords = [key for key, _ in parts]
    if not parts or not all(key.isidentifier() for key in stored.get("named", {})):
        raise ValueError(f"the operation {quote(name)} has wrong arguments")
    if name in TRANSFORMS:
        transform = records.read(stored["learned"], TRANSFORMS[name], {}, name)
        return Operation("call", (Constant(transform), *arguments), ("", *keywords))
    if name not in KNOWN and not (name == "call" and stored["args"][0]["op"] == "function"):
        raise ValueError(f"a term has the unknown operation {quote(name)}")
    return Operation(name, tuple(arguments), tuple(keywords))


def _learned(transform: Any, parts: list[tuple[str, Node]]) -> tuple[dict[str, Any], list[Any]]:
    """A transform with its constants, and the arguments that it still reads."""
    name = next((name for name, kind in TRANSFORMS.items() if type(transform) is kind), None)
    if name is None:
        raise StatdiscError("Of the functions that learn, a file holds only statdisc's own.")
    read = [(key, part) for key, part in parts if key in ("", "*", "x")]
    stored = {"op": name, "learned": records.write(transform, type(transform))}
    return stored, read if name == "tensor_product" else read[:1]


def _users_function(node: Python) -> Any:
    if not node.name:
        raise StatdiscError("It has Python that a file cannot hold, such as a lambda or an index.")
    if node.name.startswith(_LIBRARIES) or not node.scope:
        raise StatdiscError(f"{node.name} is not an operation that a file can hold.")
    if not callable(function := node.run()):
        raise StatdiscError(
            f"{node.name} is a {type(function).__name__}, which a file cannot hold."
        )
    return function
