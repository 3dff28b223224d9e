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

from statdisc.base import limits
from statdisc.base.checks import check_integer
from statdisc.base.errors import one_line, quote
from statdisc.export.labels import respellings
from statdisc.export.lines import WrittenRule, write_out
from statdisc.export.notation import Notation
from statdisc.learn.calculation import (
    INFINITY,
    Among,
    Apply,
    Case,
    DataColumn,
    Expr,
    Joined,
    Label,
    Line,
    Lookup,
    Sum,
    is_text,
)
from statdisc.origin.origin import Origin
from statdisc.report.content import Content, Listing, Section, Table
from statdisc.report.report import Reportable
from statdisc.report.text import PAGE
from statdisc.results.about import about

_RESERVED = {*keyword.kwlist, *dir(math), "abs", "max", "min", "round", "str"}
_NOTE = (
    "Work from the top down. ** is a power, log is the natural logarithm, x // 1 rounds down, and "
    "{a: 1}.get(x, 0) is 1 if x is a and else 0. The priors are part of the constants. Any round() "
    "or tiny margin in the decision only settles ties. A missing number is nan and a missing label "
    "None, and no comparison with one holds. The results are nan for a row that has no answer."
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

    def __init__(self, origin: Origin[Any], digits: int) -> None:
        check_integer("digits", digits, 1, 17)
        self._origin, self._written = origin, write_out(origin)
        notation = _PythonNotation(self._written, digits)
        lines = self._written.lines
        self.code = "\n".join(text for line in lines for text in notation.equation(line))
        self.inputs = notation.inputs
        self._cut_on = self._written.cutoff and notation.exactly(self._written.cutoff.left)
        classes = origin.pipeline.encoder.classes
        self.outputs = dict(zip(classes, map(notation.reference, self._written.proba), strict=True))

    def _content(self) -> Content:
        origin, written = self._origin, self._written
        values = [allowed_values(each, written) for each in written.inputs.values()]
        inputs = pd.DataFrame({"column": list(self.inputs), "values": values}, self.inputs.values())
        inputs = inputs.drop(columns=[] if (inputs["column"] != inputs.index).any() else "column")
        priors = zip(origin.pipeline.labels, origin.pipeline.priors, strict=True)
        facts = [("Priors", ", ".join(f"{label} {prior:.6g}" for label, prior in priors))]
        if cut := written.cutoff:
            first, second = map(quote, origin.pipeline.labels)
            beyond = f"{self._cut_on} {cut.sign} {cut.right:z.6g}"
            facts.append(("Decision", f"{second} if {beyond}, and otherwise {first}"))
        sections: list[Section] = [
            Table("Inputs", inputs.rename_axis("name"), most=len(inputs) + 2),
            Listing("Steps", self.code.split("\n"), _NOTE, whole=True),
        ]
        sections = sections if len(inputs) else sections[1:]
        return about(origin).report("Equations of the rule", sections, facts=facts)


def allowed_values(read: DataColumn, written: WrittenRule) -> str:
    """What an input may hold, in words."""
    levels, closed = written.levels.get(read.column, ([], False))
    if read.kind == "boolean":
        return "true or false"
    if not closed:
        return "a number" if read.kind in ("number", "decimal") else "any text"
    return ", ".join(level if isinstance(level, str) else f"{level:.15g}" for level in levels)


class _PythonNotation(Notation):
    functions, missing = {}, "nan"

    def __init__(self, written: WrittenRule, digits: int) -> None:
        super().__init__(written)
        self.digits, taken = digits, dict.fromkeys(_RESERVED, 1)

        def new_name(text: str) -> str:
            name = stem = _identifier(text)
            while name in taken:
                taken[stem] += 1
                name = f"{stem}_{taken[stem]}"
            taken[name] = 1
            return name

        self.names = {written.decision: new_name("decision")}
        self.inputs = {column: new_name(column) for column in written.inputs}
        for line in dict.fromkeys([*written.proba, *written.lines[:-1]]):
            match _copied(line), line.value:
                case Line() as other, _:
                    self.names[line] = self.names[other]
                case (str(column), _) | (_, DataColumn(column, "text")):
                    self.names[line] = self.inputs[column]
                case _:
                    self.names[line] = new_name(line.name)

    def equation(self, line: Line) -> Iterator[str]:
        """A line's equation. A long one has a row of text for each term, branch or entry."""
        if _copied(line) is not None:
            return
        value, start = line.value, f"{self.reference(line)} = "
        parts, brackets = [self.defined(line)], ("(", ")")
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
        bare = (isinstance(x, Line) or (isinstance(x, float) and x > 0) for x in arguments)
        written = zip(map(self.value, arguments), bare, strict=True)
        return "**".join(text if is_bare else f"({text})" for text, is_bare in written)

    def number(self, value: float) -> str:
        """Rounded to `digits`. A large number may be an offset, and so keeps more of them."""
        digits = self.digits + max(len(f"{abs(value):.0f}") - 4, 0)
        return self.exact_number(float(f"{value:.{digits}g}"))

    def exact_number(self, value: float) -> str:
        return super().number(value * math.inf if abs(value) >= INFINITY else value)

    def compare(self, left: Line | float, sign: str, right: Line | float) -> str:
        return f"{self.exactly(left)} {sign} {self.exactly(right)}"

    def beyond_tie(self, left: Line | float, sign: str, right: float, slack: float) -> str:
        decimals = -math.ceil(math.log10(2 * abs(slack)))
        return (
            f"round({self.exactly(left)}, {decimals}) {sign} {self.exactly(round(right, decimals))}"
        )

    def read(self, line: Line, read: DataColumn) -> str:
        name, lower = self.inputs[read.column], read.kind == "lower"
        is_missing = f"{name} is None or {name} != {name}"
        if read.kind == "given":
            return f"0 if {is_missing} else 1"
        text = f"str({name}).strip(){'.lower()' * lower}"
        if others := respellings(self.written.keys.get(line, [])):
            text = f"{others!r}.get({text}, {text})"
        return f"None if {is_missing} else {text}"

    def label(self, node: Label) -> str:
        label = node.label.item() if isinstance(node.label, np.generic) else node.label
        return repr(label if isinstance(label, Real) else str(label))

    def case(self, node: Case) -> str:
        return " ".join(self._branches(node))

    def lookup(self, node: Lookup) -> str:
        if len(node.table) > 1:
            return "{" + ", ".join(self._entries(node)) + self._get(node)
        ((key, value),) = node.table.items()
        return self.case(Case(((Among(node.key, (key,)), value),), node.otherwise))

    def among(self, node: Among) -> str:
        key, values = self.reference(node.key), list(map(self.exactly, node.values))
        if node.negated and not is_text(node.key):
            return f"(not isnan({key}) and {key} not in [{', '.join(values)}])"
        if node.negated:
            return f"{key} not in [{', '.join([*values, 'None'])}]"
        return f"{key} == {values[0]}" if len(values) == 1 else f"{key} in ({', '.join(values)})"

    def is_missing(self, key: Line) -> str:
        if is_text(key):
            return f"{self.reference(key)} is None"
        name = self.reference(key)
        return f"not abs({name}) < {limits.MAGNITUDE:g}" if _copied(key) else f"isnan({name})"

    def _branches(self, node: Case) -> list[str]:
        def inner(value: Expr) -> str:
            return self.factor(value) if isinstance(value, Case | Lookup) else self.value(value)

        branches = node.branches
        match branches:
            case ((Joined("or", tests), float(value)),):  # as for the rows without an answer
                branches = tuple((test, value) for test in tests)
        chosen = (f"{inner(then)} if {self.test(test)} else" for test, then in branches)
        return [*dict.fromkeys(chosen), self.value(node.otherwise)]

    def _entries(self, node: Lookup) -> list[str]:
        return [f"{self.exactly(key)}: {self.value(value)}" for key, value in node.table.items()]

    def _get(self, node: Lookup) -> str:
        return f"}}.get({self.reference(node.key)}, {self.value(node.otherwise)})"


def _copied(line: Line) -> str | Line | None:
    """The column or line that this line only copies where finite, and so shares a name with."""
    match line.value:
        case DataColumn(column, "number" | "decimal" | "boolean"):
            return column
        case Apply("finite", (Line() as other,)):
            return other
    return None


def _identifier(name: str) -> str:
    """A name that Python takes, as like the given one as may be."""
    name = unicodedata.normalize("NFKC", one_line(name)).replace("[T.", "[")
    if not name.isidentifier():
        name = re.sub("_+", "_", "".join(c if f"_{c}".isidentifier() else "_" for c in name))
        name = name.strip("_")[:40]
    return name if name.isidentifier() and not name.startswith("__") else f"x_{name}".rstrip("_")
