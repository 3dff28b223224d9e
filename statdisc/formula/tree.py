"""A term as a tree of operations on columns: how it is evaluated, and how it learns."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from statdisc.formula.operations import is_call, operation
from statdisc.formula.transforms import learner_of
from statdisc.frames.columns import Values, as_numbers, kind_of


class Module(NamedTuple):
    """A module by name, which unlike the module can be pickled."""

    name: str


class InputColumn(NamedTuple):
    """A column, by its place among the term's inputs. Unless `as_is`, numbers become floats."""

    number: int
    as_is: bool = False


class Constant(NamedTuple):
    """A value that the formula gave, or that was learned from the rows."""

    value: Any


@dataclass(frozen=True, eq=False)
class Operation:
    """What `operation` knows by `name`; or, named "call", a call of the first argument.

    `keywords` has the keyword of each argument: "" for none, and "*" or "**" to unpack it.
    """

    name: str
    arguments: tuple[Node, ...]
    keywords: tuple[str, ...] = ()

    def bind(self, value_of: Callable[[int], Any]) -> tuple[Any, list[Any], dict[str, Any]]:
        """The function, and the values of its positional and named arguments."""
        args, named = list[Any](), dict[str, Any]()
        for place, keyword in enumerate(self.keywords or [""] * len(self.arguments)):
            if keyword in ("", "*"):
                args.extend(value_of(place) if keyword else [value_of(place)])
            else:
                named.update(value_of(place) if keyword == "**" else {keyword: value_of(place)})
        return args.pop(0) if self.name == "call" else operation(self.name), args, named


@dataclass(frozen=True, eq=False)
class Python:
    """Any other Python, in which ``_part(k)`` is an argument. A lone dotted name has a `name`."""

    code: str
    scope: Mapping[str, Any]
    arguments: tuple[Node, ...] = ()
    name: str = ""

    def run(self, value_of: Callable[[int], Any] | None = None, inputs: Sequence[Any] = ()) -> Any:
        """The value of the code."""
        scope = {
            name: importlib.import_module(value.name) if isinstance(value, Module) else value
            for name, value in self.scope.items()
        }
        columns = {f"_column{number}": values for number, values in enumerate(inputs)}
        return eval(self.code, {**scope, **columns, "_part": value_of})


Node: TypeAlias = InputColumn | Constant | Operation | Python


def walk(tree: Node) -> Iterator[Node]:
    """Every node of a tree."""
    waiting = [tree]
    while waiting:
        yield (node := waiting.pop())
        waiting += getattr(node, "arguments", ())


def depth(tree: Node) -> int:
    """How deep a tree's operations nest."""
    deepest, layer = 0, [tree]
    while layer := [below for node in layer for below in getattr(node, "arguments", ())]:
        deepest += 1
    return deepest


def evaluate(node: Node, inputs: Sequence[Values], found: dict[Node, Any] | None = None) -> Any:
    """The value of a tree. That of each operation in it is added to `found`."""
    if isinstance(node, Constant):
        return node.value
    if isinstance(node, InputColumn):
        return inputs[node.number] if node.as_is else _widen(inputs[node.number])
    if isinstance(node, Python):
        value = node.run(lambda place: evaluate(node.arguments[place], inputs, found), inputs)
    else:
        function, args, named = node.bind(lambda k: evaluate(node.arguments[k], inputs, found))
        value = function(*args, **named)
    if found is not None:
        found[node] = value
    return value


def learn(node: Node, inputs: Sequence[Values]) -> tuple[Node, Any]:
    """The tree with what it takes from these rows as constants, and its value on them.

    A tree that takes nothing comes back as the same object.
    """
    if isinstance(node, Constant | InputColumn):
        return node, evaluate(node, inputs)
    arguments = list(node.arguments)

    def value_of(place: int) -> Any:
        arguments[place], value = learn(node.arguments[place], inputs)
        return value

    if isinstance(node, Python):
        value = node.run(value_of, inputs)
    else:
        function, args, named = node.bind(value_of)
        if learner := learner_of(function):
            arguments[0] = Constant(function := learner(*args, **named))
        value = function(*args, **named)
        if is_call(node.name) and not learner and _is_summary(value, len(inputs[0])):
            return Constant(value), value
    if all(new is old for new, old in zip(arguments, node.arguments, strict=True)):
        return node, value
    if all(isinstance(argument, Constant) for argument in arguments):
        return Constant(value), value
    return replace(node, arguments=tuple(arguments)), value


def _is_summary(value: Any, rows: int) -> bool:
    """Whether a value is a summary, such as ``x.mean()``, and not one entry for each row."""
    sized = isinstance(value, np.ndarray | pd.Series | list | tuple) and np.ndim(value) > 0
    return pd.api.types.is_scalar(value) or (sized and len(value) != rows)


def _widen(values: Values) -> Any:
    """Numbers as float64, which cannot overflow as small integers do."""
    if isinstance(values, pd.DataFrame):
        return as_numbers("", values)
    if values.dtype != np.float64 and kind_of(values) == "number":
        return pd.Series(as_numbers("", values), values.index, name=values.name)
    if values.dtype != bool and kind_of(values) == "boolean":
        return values.astype("boolean")
    return values
