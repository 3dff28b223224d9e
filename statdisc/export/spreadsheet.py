"""A calculation as a spreadsheet's formulas.

A missing value is empty text. Each line turns an error into that, so no cell shows one. A label is
read as its number among those that the rule knows, since a spreadsheet's lookups ignore case.
"""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any

from statdisc.base import limits
from statdisc.base.errors import StatdiscError, quote
from statdisc.export.labels import SPACES, respellings
from statdisc.export.lines import WrittenRule
from statdisc.export.notation import Notation
from statdisc.learn.calculation import (
    INFINITY,
    Among,
    Case,
    DataColumn,
    Expr,
    Joined,
    Line,
    Lookup,
    is_long,
    is_text,
)
from statdisc.report.office import put_text

_FORMULA = 8_192  # Excel's limit, in characters
#: In a cell of several lines, LibreOffice gives a tab the code 1.
_SPACES = SPACES.replace(" ", "\x01")


class Spreadsheet(Notation):
    """The lines stand in column B from row 2, and the inputs in column B from `first_input`."""

    missing = '""'
    functions = {"log": "LN"}  # noqa: RUF012

    def __init__(self, written: WrittenRule, lists: Any, first_input: int) -> None:
        super().__init__(written)
        self.rows = {line: row for row, line in enumerate(written.lines, start=2)}
        self.names = {line: f"B{row}" for line, row in self.rows.items()}
        self._cells = {c: f"Calculator!B{k}" for k, c in enumerate(written.inputs, first_input)}
        self._lists, self._first_rows, self._next_row = lists, dict[Any, int](), 2
        self._codes = {
            line: {label: k for k, label in enumerate(labels, start=1)}
            for line, labels in written.keys.items()
            if is_text(line)
        }
        self._in_term = False

    def formula(self, line: Line) -> str:
        """What a line's cell holds."""
        self._in_term = line.number <= self.written.last_term
        if len(formula := f'=IFERROR({self.defined(line)},"")') > _FORMULA:
            raise StatdiscError(
                f"The step {quote(line.name)} needs a formula of {len(formula):,} characters, and "
                f"Excel takes {_FORMULA:,}. Split that term into smaller ones."
            )
        return formula

    def listed(self, *columns: Sequence[Any]) -> list[str]:
        """The ranges of these columns on the sheet of lists, where they are written once."""
        if (key := tuple(map(tuple, columns))) not in self._first_rows:
            self._first_rows[key] = self._next_row
            for j, column in enumerate(columns, start=1):
                for row, value in enumerate(column, start=self._next_row):
                    _put(self._lists.cell(row, j), value)
            self._next_row += len(columns[0]) + 1
        first, last = self._first_rows[key], self._first_rows[key] + len(columns[0]) - 1
        return [f"Lists!${c}${first}:${c}${last}" for c in "ABC"[: len(columns)]]

    def read(self, line: Line, read: DataColumn) -> str:
        cell = self._cells[read.column]
        if read.kind == "given":
            return f'IF(TRIM({cell})="",0,1)'
        if read.kind == "boolean":
            word = f"UPPER(TRIM({cell}))"
            spelled = f'IF({word}="TRUE",1,IF({word}="FALSE",0,""))'
            return f"IF(OR(ISLOGICAL({cell}),ISNUMBER({cell})),{cell}+0,{spelled})"
        if not is_text(line):
            return self._finite(cell)
        codes = self._codes.get(line, {})
        codes = codes | {other: codes[label] for other, label in respellings(codes).items()}
        text = f"LOWER({cell})" if read.kind == "lower" else cell
        return f'IF({cell}="","",{self._code(text, codes) if codes else 0})'

    def _code(self, text: str, codes: dict[str, int]) -> str:
        """The code of the label that some text holds between its outer spaces; 0 for any other.

        TRIM knows only plain spaces, and closes up inner ones too. So it finds the candidates, of
        which the text must contain the right one.
        """
        closed_up = [" ".join(label.split()) for label in codes]
        labels, plain, numbers = self.listed([*codes], closed_up, [*codes.values()])
        spaces = (f"CHAR({ord(c)})" if c < " " else f'"{c}"' for c in _SPACES)
        spaced = reduce(lambda inner, space: f'SUBSTITUTE({inner},{space}," ")', spaces, text)
        within = f'(SUBSTITUTE({text},{labels},"")<>{text})+(LEN({labels})=0)'
        return f"SUMPRODUCT(EXACT({plain},TRIM({spaced}))*({within})*{numbers})"

    def _finite(self, cell: str) -> str:
        return f'IF(ISNUMBER({cell}),IF(ABS({cell})<{limits.MAGNITUDE:G},{cell},""),"")'

    def call(self, function: str, arguments: tuple[Expr, ...]) -> str:
        if function == "**":
            return self._power(*arguments)
        values = list(map(self.value, arguments))
        if function == "finite":
            return self._finite(values[0])
        if function == "exp":  # some programs make an error of an underflow
            return f"IF({values[0]}+0<-708,0,EXP({values[0]}))"
        if function == "floor":  # INT may round to 15 digits first
            whole = f"INT({values[0]})"
            return f"({whole}-IF({_to_the_bit(f'({values[0]})', '<', whole)},1,0))"
        return f"{self.functions.get(function, function.upper())}({','.join(values)})"

    def _power(self, base: Expr, exponent: Expr) -> str:
        """POWER makes an error of an underflow, which a plain product does not."""
        a, b = self.factor(base), self.factor(exponent)
        if exponent == 2.0 or (exponent == 3.0 and not self._is_exact):
            return f"({'*'.join([a] * int(b))})"
        beyond = f"IF({b}*LN(ABS({a}))<0,0,POWER(SIGN({a}),{b})*{INFINITY:G})"
        return f"IFERROR(POWER({a},{b}),{beyond})"

    def exact_number(self, value: float) -> str:
        """In two parts, if it has more than the 15 digits that a spreadsheet reads."""
        first = float(f"{value:.15g}")
        parts = self.number(first), self.number(float(f"{value - first:.15g}"))
        return parts[0] if first == value else "({}+{})".format(*parts)

    def compare(self, left: Line | float, sign: str, right: Line | float) -> str:
        """A term's comparisons are exact, but for those with a number too long to be typed."""
        sides = left, right
        known = [f"ISNUMBER({self.value(x)})" for x in sides if isinstance(x, Line)]
        sign, is_plain = sign.replace("==", "="), not self._in_term
        is_plain |= isinstance(right, float) and (
            is_long(right) or not 0 < abs(right) < limits.MAGNITUDE
        )
        if is_plain:
            return f"AND({','.join([*known, self.value(left) + sign + self.value(right)])})"
        a, b = (f"N({self.value(x)})" if isinstance(x, Line) else self.exactly(x) for x in sides)
        return f"AND({','.join([*known, _to_the_bit(a, sign, b)])})"

    def joined(self, node: Joined) -> str:
        return f"{node.word.upper()}({','.join(dict.fromkeys(map(self.test, node.tests)))})"

    def case(self, node: Case) -> str:
        opening = "".join(f"IF({self.test(t)},{self.value(value)}," for t, value in node.branches)
        return opening + self.value(node.otherwise) + ")" * len(node.branches)

    def lookup(self, node: Lookup) -> str:
        keys, values = list(node.table), list(node.table.values())
        if len(keys) == 1:
            return self.case(Case(((Among(node.key, (keys[0],)), values[0]),), node.otherwise))
        numbers = range(1, len(keys) + 1)
        listed, found, places = self.listed(self._keys(node.key, keys), values, numbers)
        place = f"SUMPRODUCT(({self._equal(node.key, listed)})*{places})"
        return f"IF({place}>0,INDEX({found},{place}),{self.value(node.otherwise)})"

    def among(self, node: Among) -> str:
        keys, found = self._keys(node.key, node.values), "FALSE"
        if len(keys) == 1:
            found = self._equal(node.key, self.exact_number(keys[0]))
        elif keys:
            found = f"SUMPRODUCT(--({self._equal(node.key, self.listed(keys)[0])}))>0"
        return f"NOT(OR({self.is_missing(node.key)},{found}))" if node.negated else found

    def is_missing(self, key: Line) -> str:
        return f"NOT(ISNUMBER({self.reference(key)}))"

    def _keys(self, key: Line, values: Sequence[Any]) -> list[float]:
        return [self._codes[key][value] for value in values] if is_text(key) else [*values]

    def _equal(self, key: Line, values: str) -> str:
        """A test of equality. An input is tested to 15 digits, as a list's choice has no more."""
        cell = self.reference(key)
        if isinstance(key.value, DataColumn) or not self._in_term:
            return f"{values}={cell}"
        return f"ISNUMBER({cell})*({_to_the_bit(values, '=', f'N({cell})')})"


def _to_the_bit(a: str, sign: str, b: str) -> str:
    """An exact comparison. A spreadsheet compares 15 digits, so take most of b from both sides."""
    return f"{a}-{b}*0.999999{sign}{b}-{b}*0.999999"


def _put(cell: Any, value: Any) -> None:
    if isinstance(value, str):
        put_text(cell, value)
    elif math.isnan(value):
        cell.value = '=""'
    else:  # as text, of which openpyxl would write only 16 digits
        cell.value, cell.data_type = repr(float(value)).removesuffix(".0"), "n"
