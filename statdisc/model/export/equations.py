"""A rule as equations, in a notation that a reader can follow and Python can run."""

import keyword
import math
import re
import unicodedata
from collections.abc import Iterator
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from statdisc.core.calculation import Among, Case, Expr, Input, Label, Lookup, Step, Sum, is_text
from statdisc.core.checks import check_integer
from statdisc.core.errors import one_line
from statdisc.model.about import about
from statdisc.model.export.notation import Notation
from statdisc.model.export.steps import Written, write_out
from statdisc.model.model import Model
from statdisc.report.content import Content, Listing, Section, Table
from statdisc.report.report import Reportable
from statdisc.report.text import PAGE

_RESERVED = {*keyword.kwlist, *dir(math), "abs", "max", "min"}
_NOTE = (
    "Work from the top down. ** is a power, log is the natural logarithm, x // 1 rounds down, and "
    "{a: 1}.get(x, 0) is 1 if x is a and else 0. The priors are part of the constants. A margin "
    "such as 1e-12 in the decision only settles ties. "
)
_COMPLETE = "A row has no answer if it has a level that is not listed, or a missing value (nan)."
_INCOMPLETE = (
    "A missing number is nan and a missing label None, and no comparison with one holds. A row "
    "with a level that is not listed, or with an infinite term, has no answer."
)


class Equations(Reportable):
    """A rule written out as equations, as `Fit.equations` returns.

    Attributes
    ----------
    code : str
        The equations. Python can run them after ``from math import *``, once each input has a
        value.
    inputs : dict
        For each column of the data that the rule reads, its name in the equations.
    outputs : dict
        For each class, the name of its probability in the equations. The chosen class is named
        ``decision``.
    """

    def __init__(self, model: Model[Any], digits: int) -> None:
        check_integer("digits", digits, 1, 17)
        self._model, self._written = model, write_out(model, "none")
        notation = _Text(self._written, digits)
        steps = self._written.steps
        self.code = "\n".join(line for step in steps for line in notation.lines(step))
        read = (step for step in steps if isinstance(step.value, Input))
        self.inputs = {step.name: notation.step(step) for step in read}
        classes = model.predictor.encoder.classes
        self.outputs = dict(zip(classes, map(notation.step, self._written.proba), strict=True))

    def _content(self) -> Content:
        model, written = self._model, self._written
        values = [describe(each, written) for each in written.inputs.values()]
        inputs = pd.DataFrame({"column": list(self.inputs), "values": values}, self.inputs.values())
        inputs = inputs.drop(columns=[] if (inputs["column"] != inputs.index).any() else "column")
        priors = zip(model.predictor.labels, model.predictor.priors, strict=True)
        facts = [("Priors", ", ".join(f"{label} {prior:.6g}" for label, prior in priors))]
        note = _NOTE + (_INCOMPLETE if model.predictor.takes_missing else _COMPLETE)
        sections: list[Section] = [
            Table("Inputs", inputs.rename_axis("name"), most=len(inputs) + 2),
            Listing("Steps", self.code.split("\n"), note, whole=True),
        ]
        sections = sections if len(inputs) else sections[1:]
        return about(model).report("Equations of the rule", sections, facts=facts)


def describe(read: Input, written: Written) -> str:
    """What an input may hold, in words."""
    levels, closed = written.levels.get(read.column, ([], False))
    if read.kind == "boolean":
        return "true or false"
    if not closed:
        return "a number" if read.kind == "number" else "any text"
    return ", ".join(level if isinstance(level, str) else f"{level:.15g}" for level in levels)


class _Text(Notation):
    functions, missing = {}, "nan"

    def __init__(self, written: Written, digits: int) -> None:
        self.digits, self.names, taken = digits, dict[Step, str](), dict.fromkeys(_RESERVED, 1)
        read = [step for step in written.steps if isinstance(step.value, Input)]
        for step in dict.fromkeys([written.decision, *read, *written.proba, *written.steps]):
            name = stem = _identifier(step.name)
            while name in taken:
                taken[stem] += 1
                name = f"{stem}_{taken[stem]}"
            self.names[step], taken[name] = name, 1

    def lines(self, step: Step) -> Iterator[str]:
        """A step's equation. A long one has a line for each term, branch or entry."""
        if isinstance(value := step.value, Input):
            return
        start, parts, brackets = f"{self.step(step)} = ", [self.value(value)], ("(", ")")
        if len(start) + len(parts[0]) > PAGE:
            if isinstance(value, Sum):
                parts = self.terms(value)
            elif isinstance(value, Case):
                parts = self._branches(value)
            elif isinstance(value, Lookup):
                parts, brackets = [f"{e}," for e in self._entries(value)], ("{", self._get(value))
        if len(parts) == 1 and brackets[0] == "(":
            yield start + parts[0]
        else:
            yield from (start + brackets[0], *(f"    {part}" for part in parts), brackets[1])

    def call(self, function: str, arguments: tuple[Expr, ...]) -> str:
        if function == "floor":  # math.floor would refuse a missing value
            return f"({self.factor(arguments[0], leads=True)} // 1)"
        if function != "**":
            return super().call(function, arguments)
        bare = (isinstance(x, Step) or (isinstance(x, float) and x > 0) for x in arguments)
        written = zip(map(self.value, arguments), bare, strict=True)
        return "**".join(text if is_bare else f"({text})" for text, is_bare in written)

    def number(self, value: float) -> str:
        """A large number may be an offset, whose last digits matter, and so gets more."""
        digits = self.digits + max(len(f"{abs(value):.0f}") - 4, 0)
        return super().number(float(f"{value:.{digits}g}"))

    def exactly(self, value: Any) -> str:
        return super().number(value) if isinstance(value, float) else super().exactly(value)

    def compare(self, left: Step | float, sign: str, right: Step | float) -> str:
        return f"{self.exactly(left)} {sign} {self.exactly(right)}"

    def text(self, value: str) -> str:
        return repr(value)

    def label(self, node: Label) -> str:
        label = node.label.item() if isinstance(node.label, np.generic) else node.label
        return repr(label if isinstance(label, Real) else str(label))

    def step(self, node: Step) -> str:
        return self.names[node]

    def case(self, node: Case) -> str:
        return " ".join(self._branches(node))

    def lookup(self, node: Lookup) -> str:
        if len(node.table) > 1:
            return "{" + ", ".join(self._entries(node)) + self._get(node)
        ((key, value),) = node.table.items()
        return self.case(Case(((Among(node.key, (key,)), value),), node.otherwise))

    def among(self, node: Among) -> str:
        if len(node.values) == 1:
            return f"{self.step(node.key)} == {self.exactly(node.values[0])}"
        return f"{self.step(node.key)} in ({', '.join(map(self.exactly, node.values))})"

    def is_missing(self, key: Step) -> str:
        return f"{self.step(key)} is None" if is_text(key) else f"isnan({self.step(key)})"

    def _branches(self, node: Case) -> list[str]:
        def inner(value: Expr) -> str:
            return self.factor(value) if isinstance(value, Case | Lookup) else self.value(value)

        chosen = [f"{inner(value)} if {self.test(test)} else" for test, value in node.branches]
        return [*chosen, self.value(node.otherwise)]

    def _entries(self, node: Lookup) -> list[str]:
        return [f"{self.exactly(key)}: {self.value(value)}" for key, value in node.table.items()]

    def _get(self, node: Lookup) -> str:
        return f"}}.get({self.step(node.key)}, {self.value(node.otherwise)})"


def _identifier(name: str) -> str:
    """A name that Python takes, as like the given one as may be."""
    name = unicodedata.normalize("NFKC", one_line(name)).replace("[T.", "[")
    if not name.isidentifier():
        name = re.sub("_+", "_", "".join(c if f"_{c}".isidentifier() else "_" for c in name))
        name = name.strip("_")[:40]
    return name if name.isidentifier() and not name.startswith("__") else f"x_{name}".rstrip("_")
