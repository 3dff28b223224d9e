"""A rule as a calculator: a sheet of inputs and results, one of steps, and one of lists.

A missing value is empty text. Each step turns an error into that, so no cell shows one.
"""

from collections.abc import Sequence
from typing import Any

from statdisc.core import limits
from statdisc.core.calculation import Among, Case, Expr, Input, Joined, Lookup, Step, is_text
from statdisc.core.errors import StatdiscError, one_line, quote
from statdisc.core.extras import extra
from statdisc.model import error_tables
from statdisc.model.about import about
from statdisc.model.confusion import Confusion
from statdisc.model.export.equations import describe
from statdisc.model.export.notation import Notation
from statdisc.model.export.steps import Written, write_out
from statdisc.model.model import Model
from statdisc.report import office
from statdisc.report.content import Facts
from statdisc.report.office import put_paragraph, put_text

#: Excel's limits, in characters, for a formula and for text inside one.
_FORMULA, _LITERAL = 8_192, 255
_WIDTHS = {"A": 30, "B": 22, "C": 48}
_FIRST_INPUT = 5
_HOW = "Type one case into the shaded cells. {} The sheet 'Steps' shows the working."
_COMPLETE = "The result appears once each has a valid value."
_INCOMPLETE = "Leave a cell empty if its value is not known."


def write_calculator(model: Model[Any], path: Any) -> None:
    """The work of `Fit.to_excel`."""
    office.check_suffix(path, ".xlsx")
    written = write_out(model, "needed")
    book = extra("openpyxl", "excel").Workbook()
    front, working, lists = book.active, book.create_sheet("Steps"), book.create_sheet("Lists")
    front.title, formulas = "Calculator", _Formulas(written, lists)
    for sheet, heads in ((working, ["Step", "Value"]), (lists, ["Label", "Value"])):
        for column, head in zip("AB", heads, strict=True):
            put_text(sheet[f"{column}1"], head, bold=True)
            sheet.column_dimensions[column].width = 36
    for step, row in formulas.rows.items():
        put_text(working.cell(row, 1), step.name)
        working.cell(row, 2).value = formulas.formula(step)

    put_text(front["A1"], model.method.title, bold=True, size=14)
    how = _HOW.format(_INCOMPLETE if model.predictor.takes_missing else _COMPLETE)
    put_paragraph(front, 2, how, 3, 100, italic=True)
    _inputs(front, written, formulas)
    _results(front, written, formulas, model.predictor.encoder.classes)
    _about(front, model)
    for column, width in _WIDTHS.items():
        front.column_dimensions[column].width = width
    front.sheet_view.showGridLines = False
    for sheet in book:
        office.fit_to_page(sheet)
    book.calculation.fullCalcOnLoad = True
    office.write_document(book, path, "calculator.xlsx")


def _inputs(sheet: Any, written: Written, formulas: "_Formulas") -> None:
    from openpyxl.styles import Alignment, Border, PatternFill, Side
    from openpyxl.worksheet.datavalidation import DataValidation

    _heading(sheet, _FIRST_INPUT - 1, "Input", "Value", "Takes")
    numbers = DataValidation("decimal", -limits.MAGNITUDE, limits.MAGNITUDE, True, allow_blank=True)
    numbers.error, edge = "This must be a number.", Side(style="thin", color="BBBBBB")
    for row, (column, read) in enumerate(written.inputs.items(), start=_FIRST_INPUT):
        put_text(sheet.cell(row, 1), column)
        takes = describe(read, written)
        put_text(
            sheet.cell(row, 3), takes if len(takes) < 55 else "one from the list", color="666666"
        )
        cell, (levels, closed) = sheet.cell(row, 2), written.levels.get(column, ([], False))
        cell.fill, cell.border = PatternFill("solid", "FFF2CC"), Border(edge, edge, edge, edge)
        cell.alignment = Alignment(horizontal="center")
        cell.number_format = "@" if read.kind == "text" else "General"
        if closed:
            choices = formulas.listed(["FALSE", "TRUE"] if read.kind == "boolean" else levels)
            check = DataValidation("list", choices, showErrorMessage=True, allow_blank=True)
            check.error = "Choose one from the list."
            check.add(cell)
            sheet.add_data_validation(check)
        elif read.kind == "number":
            numbers.add(cell)
    if numbers.sqref:
        sheet.add_data_validation(numbers)


def _results(sheet: Any, written: Written, formulas: "_Formulas", classes: Sequence[Any]) -> None:
    from openpyxl.styles import Alignment, Font

    first, centred = _FIRST_INPUT + len(written.inputs) + 1, Alignment(horizontal="center")
    _heading(sheet, first, "Result", "", "")
    code = f"Steps!{formulas.step(written.decision)}"
    labels = formulas.listed([str(label) for label in classes])
    put_text(sheet.cell(first + 1, 1), "decision", bold=True)
    decision = sheet.cell(first + 1, 2, f'=IF(ISNUMBER({code}),INDEX({labels},{code}+1),"")')
    decision.font, decision.alignment = Font(name="Calibri", size=11, bold=True), centred
    hint = f'=IF(ISNUMBER({code}),"","No answer: an input is missing or not valid.")'
    sheet.cell(first + 1, 3, hint).font = Font(name="Calibri", size=11, color="666666")
    for row, step in enumerate(written.proba, start=first + 2):
        put_text(sheet.cell(row, 1), step.name)
        cell = sheet.cell(row, 2, f"=Steps!{formulas.step(step)}")
        cell.number_format, cell.alignment = "0.0000", centred


def _about(sheet: Any, model: Model[Any]) -> None:
    """What the rule is, and how well it did in any estimate that has been made."""
    predictor, assessor = model.predictor, model.assessor
    priors = zip(predictor.labels, predictor.priors, strict=True)
    facts: Facts = [
        *about(model).facts,
        ("Priors", ", ".join(f"{label} {prior:.4g}" for label, prior in priors)),
    ]
    if predictor.decision.costs is not None and predictor.decision.cut is None:
        facts.append(("Decision", "the least expected cost, which need not be the likeliest class"))
    if estimates := list(assessor.resampled.values()):
        facts += error_tables.headline(estimates, assessor.scale, predictor.labels)
    if estimates and (cut := predictor.decision.cut):
        rates = Confusion(
            estimates[0], predictor.labels, assessor.scale, False, about(model)
        ).by_class
        for name in ("sensitivity", "specificity"):
            rate = rates[name].iloc[cut.positive]
            facts.append((name.capitalize(), f"{rate:.4f}, by {estimates[0].name}"))
    _heading(sheet, first := sheet.max_row + 2, "About this rule", "", "")
    for row, (name, value) in enumerate(facts, start=first + 1):
        put_paragraph(sheet, row, f"{name}: {value}", 3, 100)


def _heading(sheet: Any, row: int, *texts: str) -> None:
    from openpyxl.styles import Alignment, Border, Side

    for column, text in enumerate(texts, start=1):
        if text:
            put_text(sheet.cell(row, column), text, bold=True)
        sheet.cell(row, column).border = Border(bottom=Side(style="thin"))
    sheet.cell(row, 2).alignment = Alignment(horizontal="center")


class _Formulas(Notation):
    missing = '""'
    functions = {"log": "LN", "**": "POWER", "floor": "INT"}  # noqa: RUF012

    def __init__(self, written: Written, lists: Any) -> None:
        self.written, self.lists = written, lists
        self.rows = {step: row for row, step in enumerate(written.steps, start=2)}
        self.cells = {c: f"Calculator!B{k}" for k, c in enumerate(written.inputs, _FIRST_INPUT)}
        self.ranges, self.next_row = dict[Any, int](), 2

    def formula(self, step: Step) -> str:
        """What a step's cell holds."""
        value = self._read(step.value) if isinstance(step.value, Input) else self.value(step.value)
        if len(formula := f'=IFERROR({value},"")') > _FORMULA:
            raise StatdiscError(
                f"The step {quote(step.name)} needs a formula of {len(formula):,} characters, and "
                f"Excel takes {_FORMULA:,}. Split that term into smaller ones."
            )
        return formula

    def listed(self, labels: Sequence[Any], values: Sequence[float] = (), column: str = "A") -> str:
        """The range of a list on its sheet, which gets the list if it lacks it."""
        if (key := (tuple(labels), tuple(values))) not in self.ranges:
            self.ranges[key] = self.next_row
            for row, label in enumerate(labels, start=self.next_row):
                if isinstance(label, str):
                    put_text(self.lists.cell(row, 1), label)
                else:
                    self.lists.cell(row, 1, label)
            for row, value in enumerate(values, start=self.next_row):
                self.lists.cell(row, 2, value if value == value else '=""')
            self.next_row += len(labels) + 1
        first = self.ranges[key]
        return f"Lists!${column}${first}:${column}${first + len(labels) - 1}"

    def _read(self, read: Input) -> str:
        cell = self.cells[read.column]
        if read.kind == "number":
            return f'IF(ISNUMBER({cell}),{cell},"")'
        if read.kind == "given":
            return f'IF(TRIM({cell})="",0,1)'
        if read.kind == "boolean":
            word = f"UPPER(TRIM({cell}))"
            spelled = f'IF({word}="TRUE",1,IF({word}="FALSE",0,""))'
            return f"IF(OR(ISLOGICAL({cell}),ISNUMBER({cell})),{cell}+0,{spelled})"
        # TRIM also closes up inner spaces, so a label that has several is taken as it is.
        levels = self.written.levels[read.column][0]
        if not any("  " in level for level in levels):
            return f"TRIM({cell})"
        return f'IF(SUMPRODUCT(--EXACT({self.listed(levels)},{cell}))>0,{cell}&"",TRIM({cell}))'

    def call(self, function: str, arguments: tuple[Expr, ...]) -> str:
        name = self.functions.get(function, function.upper())
        if function == "exp":  # some programs make an error of an underflow
            return f"EXP(MAX({self.value(arguments[0])}+0,-700))"
        return f"{name}({','.join(map(self.value, arguments))})"

    def compare(self, left: Step | float, sign: str, right: Step | float) -> str:
        known = [f"ISNUMBER({self.step(x)})" for x in (left, right) if isinstance(x, Step)]
        return f"AND({','.join([*known, super().compare(left, sign, right)])})"

    def joined(self, node: Joined) -> str:
        return f"{node.word.upper()}({','.join(map(self.test, node.tests))})"

    def text(self, value: str) -> str:
        if len(value) > _LITERAL // 2 or "_x" in value:
            return self.listed([value]).partition(":")[0]
        return '"' + one_line(value).replace('"', '""') + '"'

    def step(self, node: Step) -> str:
        return f"B{self.rows[node]}"

    def case(self, node: Case) -> str:
        opening = "".join(f"IF({self.test(t)},{self.value(value)}," for t, value in node.branches)
        return opening + self.value(node.otherwise) + ")" * len(node.branches)

    def lookup(self, node: Lookup) -> str:
        keys, values = list(node.table), list(node.table.values())
        if len(keys) == 1:
            return self.case(Case(((Among(node.key, (keys[0],)), values[0]),), node.otherwise))
        labels = self.listed(keys, values)
        matches = self._matches(node.key, labels)
        place = (
            f"SUMPRODUCT({matches}*(ROW({labels})-{self.ranges[tuple(keys), tuple(values)] - 1}))"
        )
        found = f"INDEX({self.listed(keys, values, 'B')},{place})"
        return f"IF(SUMPRODUCT(--{matches})>0,{found},{self.value(node.otherwise)})"

    def among(self, node: Among) -> str:
        if len(node.values) == 1:
            found = self._matches(node.key, self.exactly(node.values[0]))
        elif node.values:
            found = f"SUMPRODUCT(--{self._matches(node.key, self.listed(node.values))})>0"
        else:
            found = "FALSE"
        return f"NOT(OR({self.is_missing(node.key)},{found}))" if node.negated else found

    def is_missing(self, key: Step) -> str:
        return f'{self.step(key)}=""' if is_text(key) else f"NOT(ISNUMBER({self.step(key)}))"

    def _matches(self, key: Step, labels: str) -> str:
        """Excel's own equality of text, and its lookups, ignore case."""
        return (
            f"EXACT({labels},{self.step(key)})" if is_text(key) else f"({labels}={self.step(key)})"
        )
