"""A rule as a calculator: a sheet of inputs and results, one of the working, and one of lists."""

from typing import Any

from statdisc.base import limits
from statdisc.base.extras import extra
from statdisc.base.types import Labels
from statdisc.export.equations import allowed_values
from statdisc.export.lines import WrittenRule, write_out
from statdisc.export.spreadsheet import Spreadsheet
from statdisc.origin.origin import Origin
from statdisc.report import office
from statdisc.report.content import Facts
from statdisc.report.office import put_paragraph, put_text
from statdisc.results import error_tables
from statdisc.results.about import about
from statdisc.results.confusion import Confusion

_WIDTHS = {"A": 30, "B": 22, "C": 48}
_FIRST_INPUT = 5
_HOW = "Type one case into the shaded cells. {} The sheet 'Steps' shows the working."
_COMPLETE = "The result appears once each has a valid value."
_INCOMPLETE = "Leave a cell empty if its value is not known."


def write_calculator(origin: Origin[Any], path: Any) -> None:
    """Write the workbook of `Fit.to_excel`."""
    office.check_suffix(path, ".xlsx")
    written = write_out(origin)
    book = extra("openpyxl", "excel").Workbook()
    front, working, lists = book.active, book.create_sheet("Steps"), book.create_sheet("Lists")
    front.title, formulas = "Calculator", Spreadsheet(written, lists, _FIRST_INPUT)
    for sheet, heads in ((working, ["Step", "Value"]), (lists, ["Label", "Value"])):
        for column, head in zip("AB", heads, strict=True):
            put_text(sheet[f"{column}1"], head, bold=True)
            sheet.column_dimensions[column].width = 36
    for line, row in formulas.rows.items():
        put_text(working.cell(row, 1), line.name)
        working.cell(row, 2).value = formulas.formula(line)

    put_text(front["A1"], origin.pipeline.method.title, bold=True, size=14)
    how = _HOW.format(_INCOMPLETE if origin.pipeline.answers_all else _COMPLETE)
    put_paragraph(front, 2, how, 3, 100, italic=True)
    _inputs(front, written, formulas)
    _results(front, written, formulas, origin.pipeline.encoder.classes)
    _about(front, origin)
    for column, width in _WIDTHS.items():
        front.column_dimensions[column].width = width
    front.sheet_view.showGridLines = False
    book.calculation.fullCalcOnLoad = True
    office.save_workbook(book, path, "calculator.xlsx")


def _inputs(sheet: Any, written: WrittenRule, formulas: Spreadsheet) -> None:
    from openpyxl.styles import Alignment, Border, PatternFill, Side
    from openpyxl.worksheet.datavalidation import DataValidation

    _heading(sheet, _FIRST_INPUT - 1, "Input", "Value", "Takes")
    numbers = DataValidation("decimal", -limits.MAGNITUDE, limits.MAGNITUDE, True, allow_blank=True)
    numbers.error, edge = "This must be a number.", Side(style="thin", color="BBBBBB")
    for row, (column, read) in enumerate(written.inputs.items(), start=_FIRST_INPUT):
        put_text(sheet.cell(row, 1), column)
        takes = allowed_values(read, written)
        takes = takes if len(takes) < 55 else "one from the list"
        put_text(sheet.cell(row, 3), takes, color="666666")
        cell, (levels, closed) = sheet.cell(row, 2), written.levels.get(column, ([], False))
        cell.fill, cell.border = PatternFill("solid", "FFF2CC"), Border(edge, edge, edge, edge)
        cell.alignment = Alignment(horizontal="center")
        cell.number_format = "@" if read.kind in ("text", "lower") else "General"
        if closed:
            shown = [" " if level == "" else level for level in levels]  # or it would be missing
            (choices,) = formulas.listed(["FALSE", "TRUE"] if read.kind == "boolean" else shown)
            check = DataValidation("list", choices, showErrorMessage=True, allow_blank=True)
            check.error = "Choose one from the list."
            check.add(cell)
            sheet.add_data_validation(check)
        elif read.kind in ("number", "decimal"):
            numbers.add(cell)
    if numbers.sqref:
        sheet.add_data_validation(numbers)


def _results(sheet: Any, written: WrittenRule, formulas: Spreadsheet, classes: Labels) -> None:
    from openpyxl.styles import Alignment, Font

    first, centred = _FIRST_INPUT + len(written.inputs) + 1, Alignment(horizontal="center")
    _heading(sheet, first, "Result", "", "")
    code = f"Steps!{formulas.reference(written.decision)}"
    (labels,) = formulas.listed([str(label) for label in classes])
    put_text(sheet.cell(first + 1, 1), "decision", bold=True)
    decision = sheet.cell(first + 1, 2, f'=IF(ISNUMBER({code}),INDEX({labels},{code}+1),"")')
    decision.font, decision.alignment = Font(name="Calibri", size=11, bold=True), centred
    hint = f'=IF(ISNUMBER({code}),"","No answer: an input is missing or not valid.")'
    sheet.cell(first + 1, 3, hint).font = Font(name="Calibri", size=11, color="666666")
    for row, line in enumerate(written.proba, start=first + 2):
        put_text(sheet.cell(row, 1), line.name)
        cell = sheet.cell(row, 2, f"=Steps!{formulas.reference(line)}")
        cell.number_format, cell.alignment = "0.0000", centred


def _about(sheet: Any, origin: Origin[Any]) -> None:
    """What the rule is, and how well it did in any estimate that has been made."""
    pipeline = origin.pipeline
    priors = zip(pipeline.labels, pipeline.priors, strict=True)
    facts: Facts = [
        *about(origin).facts,
        ("Priors", ", ".join(f"{label} {prior:.4g}" for label, prior in priors)),
    ]
    if pipeline.costs is not None and pipeline.decision.cut is None:
        facts.append(("Decision", "the least expected cost, which need not be the likeliest class"))
    if estimates := list(origin.estimates.values()):
        facts += error_tables.headline(estimates, pipeline.labels)
    if estimates and (cut := pipeline.decision.cut):
        rates = Confusion(origin, estimates[0]).by_class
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
