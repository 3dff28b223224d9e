"""The tree of one term as lines."""

import datetime
import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statdisc.base.errors import quote
from statdisc.export.terms import bases, tables
from statdisc.export.terms.numbers import LOGICAL, Functions, Unwritable, takes
from statdisc.export.terms.tables import OTHER_NUMBER, OTHER_TEXT, Tabled
from statdisc.formula import transforms
from statdisc.formula.operations import operation
from statdisc.formula.r.vectors import is_numeric, numbers
from statdisc.formula.spellings import only_folded, only_labels, only_tidy, open_labels
from statdisc.formula.tree import Constant, InputColumn, Node, Operation, walk
from statdisc.formula.variable import Variable
from statdisc.frames.text import tidy
from statdisc.learn.calculation import (
    INFINITY,
    Among,
    Calculation,
    Expr,
    Joined,
    Line,
    Test,
    capped,
    lines_in,
)

#: These take numbers for labels.
_MAKE_LABELS = {"C", "factor", "as.factor", "ordered", "relevel", "addNA", "interaction", "match"}
#: These treat alike all labels that the term does not name.
_EQUALITIES = {"eq", "ne", "==", "!=", ".eq()", ".ne()", "is.element", ".isin()", "np.isin"}
_BY_NAME_ALONE = _MAKE_LABELS | _EQUALITIES | {":", "I", "ifelse", "np.where", "replace", "recode"}
_BY_NAME_ALONE |= {"is.na", "pd.isna", "pd.notna", ".isna()", ".notna()", ".fillna()", ".map()"}
_BY_NAME_ALONE |= {".replace()", ".isnull()", ".notnull()", ".values", "as.character"}
#: How deeply one line may nest its operations.
_DEPTH = 3


class Number(NamedTuple):
    """Numbers, or truths as 1 and 0."""

    expr: Expr
    logical: bool = False
    depth: int = 0


class Matrix(NamedTuple):
    """Several columns of numbers."""

    columns: list[Expr]


_VARYING = (Number, Matrix, Tabled)


def labels_in(
    work: Calculation, column: str, labels: list[Any], values: Any = None, *, folded: bool = False
) -> Tabled:
    """A column that takes no labels but these, in any case if `folded`.

    A term sees `values` in their place, if those are given.
    """
    keys: list[Any]
    if any(isinstance(label, datetime.datetime | datetime.timedelta | bytes) for label in labels):
        raise Unwritable("labels that are times or bytes, which each program spells in its own way")
    if all(isinstance(label, bool | np.bool_) for label in labels):
        key, keys = work.read(column, "boolean"), [float(label) for label in labels]
    elif all(isinstance(label, Real | Decimal) and abs(float(label)) <= 2**53 for label in labels):
        key, keys = work.read(column, "number"), [float(label) for label in labels]
    else:
        key = work.read(column, "lower" if folded else "text")
        keys = [tidy(str(label)) for label in labels]
    if column not in work.filled:
        work.levels[column] = keys, True
    elif known := work.filled[column][1]:  # a label that the imputer lacks gets a code of its own
        keys = [
            float(known.index(each) if each in known else -1 - k) for k, each in enumerate(keys)
        ]
    if folded and (odd := [key for key in keys if not _folds_alike(key)]):
        raise Unwritable(
            f"the label {quote(odd[0])}, whose case each program changes in its own way"
        )
    keys = [key.lower() for key in keys] if folded else keys
    table = tables.closed(key, keys, pd.Series(labels, dtype=object) if values is None else values)
    table.refuse(work, np.arange(len(keys) + 2) == len(keys))
    return table


@dataclass(eq=False)
class TermWriter:
    """Writes a computed variable. A node gives a `Number`, `Matrix`, `Tabled` or constant."""

    work: Calculation
    variable: Variable

    def __post_init__(self) -> None:
        self.functions = Functions(self.work)
        typed = zip(self.variable.expression.inputs, self.variable.types, strict=True)
        self.inputs = [self._input(k, *each) for k, each in enumerate(typed)]

    def value(self, node: Node) -> Any:
        """The value of a node of the variable's tree."""
        if isinstance(node, Constant):
            return node.value
        if isinstance(node, InputColumn):
            return self.inputs[node.number]
        if not isinstance(node, Operation):
            raise Unwritable(f"the function {node.name}" if node.name else "Python code")
        values, name = [self.value(argument) for argument in node.arguments], node.name
        if name in ("call", "polym", "cbind", "[", "rowSums", "rowMeans"):
            return self._of_columns(node, values)
        if name in ("cut", "pd.cut"):
            return self._cut(node, values)
        if name in _MAKE_LABELS:
            values = [self.tabled(v) if isinstance(v, Number) else v for v in values]
        varying = [v for v in values if isinstance(v, _VARYING)]
        if all(isinstance(v, Tabled) or getattr(v, "logical", False) for v in varying):
            as_labels = any(isinstance(v, Tabled | str) for v in values)
            if as_labels or self.functions.function(name) is None:
                return self._by_table(node, values)
        return self._by_arithmetic(node, values)

    def number(self, value: Any) -> Number:
        """Any single column as numbers."""
        if isinstance(value, Matrix) and len(value.columns) == 1:
            return Number(value.columns[0])
        if isinstance(value, Number):
            return value
        if not isinstance(value, Tabled) or value.is_open or not is_numeric(value.values):
            raise Unwritable("arithmetic on labels or on a matrix")
        found, logical = numbers(value.values), value.values.dtype.kind == "b"
        return Number(value.as_expr(self.work, found.clip(-INFINITY, INFINITY)), logical)

    def tabled(self, value: Any) -> Tabled:
        """Any single column as labels."""
        if isinstance(value, Tabled):
            return value
        value = self.number(value)
        key = self.work.named(value.expr, self.variable.name)
        if value.logical:
            return tables.closed(key, [0.0, 1.0], pd.array([False, True], dtype="boolean"))
        keys = sorted(
            {float(v) for v in self._named() if isinstance(v, Real | Decimal) and math.isfinite(v)}
        )
        return Tabled(key, keys, pd.Series([*keys, OTHER_NUMBER, np.nan]))

    def refuse_misread(self, value: Expr) -> None:
        """Refuse the rows that `check_labels` would refuse. `value` is the term's value."""
        work, tree = self.work, self.variable.tree
        for number, known in enumerate(self.variable.labels):
            table = self.inputs[number]
            if tree is None or known is None or not getattr(table, "is_open", False):
                continue
            assert isinstance(table, Tabled)
            allowed, is_factor = open_labels(tree, number, known)
            lower = work.read(self.variable.expression.inputs[number], "lower")
            stems = {label.lower().rstrip(".") for label in allowed} - {""}
            signs: list[Test] = [Among(lower, tuple(sorted(stems | {f"{s}." for s in stems})))]
            signs += [work.compare(value, ">=", -INFINITY)] if is_factor else []
            if stems:
                is_new = Among(table.key, tuple(allowed), negated=True)
                work.refusals.append(Joined("and", (is_new, work.any_of(signs))))

    def _input(self, number: int, name: str, trained: Any) -> Number | Tabled:
        if isinstance(trained, pd.CategoricalDtype):
            labels = list(trained.categories)
            return labels_in(self.work, name, labels, pd.Categorical(labels, dtype=trained))
        if trained in ("number", "decimal"):
            return Number(self.work.read(name, trained))
        if trained == "boolean":
            return labels_in(self.work, name, [False, True], pd.array([False, True]))
        tree, known = self.variable.tree, dict(enumerate(self.variable.labels)).get(number)
        if trained != "text" and not (tree and known is not None and only_tidy(tree, number)):
            raise Unwritable(
                f"the column {quote(name)}, which holds dates or labels with spaces around them, "
                "or booleans in a file from before statdisc 0.5"
            )
        if name in self.work.filled:
            return labels_in(self.work, name, self.work.filled[name][1] or [])
        if tree and (only := only_labels(tree, number, known)):
            return labels_in(self.work, name, only, folded=only_folded(tree, number))
        keys = sorted({tidy(label) for label in self._named() if isinstance(label, str)})
        self.work.levels.setdefault(name, ([], False))
        values = pd.Series([*keys, OTHER_TEXT, None], dtype=object)
        return Tabled(self.work.read(name, "text"), keys, values)

    def _named(self) -> Iterator[Any]:
        """The labels that the term may single out: its constants and levels, and their parts."""
        assert self.variable.tree is not None
        constants = [node.value for node in walk(self.variable.tree) if isinstance(node, Constant)]
        marks = [".", ":", "'", '"', *(c for c in constants if isinstance(c, str) and len(c) < 4)]
        for label in _flat([constants, self.variable.levels or ()]):
            yield label
            if not isinstance(label, str):
                continue
            found = [m for mark in marks for m in re.finditer(re.escape(mark), label)][:40]
            starts, ends = {0, *(m.end() for m in found)}, {len(label), *(m.start() for m in found)}
            for part in (label[a:b] for a, b in itertools.product(starts, ends) if a < b):
                yield from (part, float(pd.to_numeric(part, errors="coerce")))

    def _by_table(self, node: Operation, values: list[Any]) -> Tabled:
        places = [k for k, value in enumerate(values) if isinstance(value, _VARYING)]
        given = [self.tabled(values[k]) for k in places]
        unknown = sum(table.is_open for table in given)
        if unknown and (
            node.name not in _BY_NAME_ALONE or (len(given) > 1 and node.name in _EQUALITIES)
        ):
            raise Unwritable(
                f"{_called(node)} on a column whose labels are not known in advance, as those of a "
                "Categorical are"
            )

        def call(*columns: pd.Series) -> Any:
            filled = dict(enumerate(values)) | dict(zip(places, columns, strict=True))
            function, args, named = node.bind(filled.__getitem__)
            return function(*args, **named)

        return tables.run_on(self.work, call, given)

    def _by_arithmetic(self, node: Operation, values: list[Any]) -> Number:
        arithmetic, name = self.functions, node.name
        lists = name in ("is.element", ".isin()", "np.isin", "findInterval")
        given = [self.number(v) if isinstance(v, _VARYING) else v for v in values]
        plain = [self._operand(v, node, lists and k > 0) for k, v in enumerate(given)]
        _, args, named = node.bind(plain.__getitem__)
        function = arithmetic.replace if name == "replace" else arithmetic.function(name)
        varying = [v for v in given if isinstance(v, Number)]
        on_bits = name in ("&", "|", "~") and not all(v.logical for v in varying)
        if function is None or on_bits or not takes(function, args, named):
            raise Unwritable(_called(node))
        if name in ("ifelse", "np.where"):
            _, (_, *sides), by_name = node.bind(given.__getitem__)
            sides += by_name.values()
            logical = all(getattr(side, "logical", isinstance(side, bool)) for side in sides)
        else:
            logical = name in LOGICAL or (name in ("I", ".values") and varying[0].logical)
        return Number(function(*args, **named), logical, 1 + max(v.depth % _DEPTH for v in varying))

    def _operand(self, value: Any, node: Operation, is_list: bool) -> Any:
        """An argument as `Functions` takes it."""
        if isinstance(value, Number) and not is_list:
            return self.work.named(value.expr) if value.depth >= _DEPTH else value.expr
        listed = list(_flat([value]))
        if value is None or not all(isinstance(v, Real | np.bool_) for v in listed):
            if value is None:
                return None
            raise Unwritable(
                f"{_called(node)} with {quote(value) if listed == [value] else 'these arguments'}"
            )
        if is_list:
            return listed
        if len(listed) > 1:
            raise Unwritable(f"{_called(node)} with {quote(value)}")
        return capped(listed[0])

    def _of_columns(self, node: Operation, values: list[Any]) -> Number | Matrix:
        """The operations that take or make a matrix."""
        varying = [
            v if isinstance(v, Matrix) else self.number(v)
            for v in values
            if isinstance(v, _VARYING)
        ]
        columns = [v.columns if isinstance(v, Matrix) else [v.expr] for v in varying]
        work, functions = self.work, self.functions
        if node.name == "cbind" and len(varying) == len(values):
            return Matrix([column for each in columns for column in each])
        if node.name in ("rowSums", "rowMeans") and not any(values[1:]):
            total, count = functions.add(*columns[0]), float(len(columns[0]))
            return Number(functions.divide(total, count) if node.name == "rowMeans" else total)
        if node.name == "[" and len(varying) == 1 and isinstance(values[0], Matrix):
            function, args, named = node.bind(
                lambda k: values[k] if k else np.arange(len(columns[0]))[None]
            )
            return Matrix([columns[0][int(k)] for k in np.ravel(function(*args, **named))])
        if node.name not in ("call", "polym"):
            raise Unwritable(f"{_called(node)} with these arguments")
        if isinstance(values[0], transforms.Affine):
            return Matrix(bases.scaled(functions, values[0], columns[0]))
        columns = [list(map(self._finite, each)) for each in columns]
        if node.name == "polym":
            return Matrix(bases.polynomial_products(work, columns))
        if isinstance(values[0], transforms.TensorProduct):
            return Matrix(bases.tensor_product(work, values[0], columns))
        return Matrix(bases.transformed(work, values[0], columns[0][0]))

    def _finite(self, x: Expr) -> Expr:
        """The argument of a basis, which has no answer where that is infinite."""
        if not self.functions.may_be_infinite(x):
            return x
        x = self.work.named(x)
        self.work.refusals += self.functions.infinite(x)
        return self.work.finite(x)

    def _cut(self, node: Operation, values: list[Any]) -> Tabled:
        """A number's place among the breaks, and what the function itself makes of each place."""
        _, (x, *args), named = node.bind(values.__getitem__)
        given: Any = args[0] if args else named.get("breaks", named.get("bins"))
        if np.ndim(given) != 1 or isinstance(given, (*_VARYING, pd.IntervalIndex)):
            raise Unwritable(f"{_called(node)} with these breaks")
        breaks = np.unique([b for b in np.array(given, dtype=float) if np.isfinite(b)] or [0.0])
        work, holds = self.work, self.functions.holds
        line, beyond = work.named(self.number(x).expr), 2 + 2 * np.abs(breaks).max()
        between = np.r_[-beyond, (breaks[:-1] + breaks[1:]) / 2]
        # Each place has a value that lies in it, and its upper end.
        tried = [*np.column_stack([between, breaks]).ravel(), beyond]
        ends = [(sign, b) for b in breaks.tolist() for sign in ("<", "<=")]
        if self.functions.may_be_infinite(line):
            tried, ends = [-np.inf, *tried, np.inf], [("<=", -np.inf), *ends, ("<", np.inf)]
        made = operation(node.name)(pd.Series(tried), *args, **named)
        codes = pd.factorize(labels := pd.Series(getattr(made, "values", made)))[0]
        last = np.flatnonzero(np.r_[codes[1:] != codes[:-1], True])
        ends = [ends[k] for k in last[:-1]]
        sign, bound = ends[-1] if ends else ("<", -np.inf)
        ends.append((">=" if sign == "<" else ">", bound))
        keys = [k + 1.0 for k in range(len(ends))]
        place = work.case((holds(line, *end), key) for end, key in zip(ends, keys, strict=True))
        return tables.closed(work.let(f"{line.name} band", place), keys, labels.iloc[last].array)


def _folds_alike(label: str) -> bool:
    """Whether each letter has one capital and one small form, unlike a sharp s or a sigma."""
    small = label.lower()
    is_plain = small == label.casefold() == label.upper().lower() and len(small) == len(label)
    return is_plain and "\N{GREEK SMALL LETTER SIGMA}" not in small


def input_steps(writer: TermWriter) -> list[Line]:
    """The lines that read the term's columns."""
    return [line for each in writer.inputs for line in lines_in(each[0])]


def _flat(values: Any) -> Iterator[Any]:
    for value in values:
        if isinstance(value, dict):
            yield from _flat(value.items())
        elif isinstance(value, pd.Series):
            yield from _flat([value.tolist(), value.index.tolist()])
        elif isinstance(value, _VARYING) or not pd.api.types.is_list_like(value):
            yield value
        else:
            yield from _flat(value)


def _called(node: Operation) -> str:
    return node.name if node.name.endswith(")") or not node.name[0].isalpha() else f"{node.name}()"
