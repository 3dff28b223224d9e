"""A report as a workbook: a sheet for its header and notes, and one for each table."""

import math
import re
from typing import Any

from statdisc.base.errors import StatdiscError, one_line, quote
from statdisc.base.extras import extra
from statdisc.report import office
from statdisc.report.content import Content, Listing, Table, is_number
from statdisc.report.office import put_paragraph, put_text
from statdisc.report.text import column_widths

_MOST_ROWS, _MOST_COLUMNS = 1_000_000, 16_000
_WIDE = 100  # characters of the first sheet


def write_workbook(content: Content, path: Any) -> None:
    """Numbers keep their full precision, and show the digits of the printed report."""
    office.check_suffix(path, ".xlsx")
    book = extra("openpyxl", "excel").Workbook()
    first = book.active
    if content.facts or content.notes or not content.sections:
        first.title = "Summary"
        _front(first, content)
    else:
        book.remove(first)
    for section in content.sections:
        sheet = book.create_sheet(_sheet_name(section.title, book.sheetnames))
        put_text(sheet["A1"], section.title, bold=True, size=13)
        if isinstance(section, Listing):
            for row, line in enumerate(section.lines, start=3):
                put_text(sheet.cell(row, 1), line, name="Courier New", size=10)
            sheet.column_dimensions["A"].width = _WIDE
        else:
            _table(sheet, section)
        if section.note:
            columns = max(sheet.max_column, 1 if isinstance(section, Listing) else 6)
            put_paragraph(sheet, sheet.max_row + 2, section.note, columns, 65, italic=True)
    for sheet in book:
        sheet.sheet_view.showGridLines = False
    office.save_workbook(book, path, "report.xlsx")


def _front(sheet: Any, content: Content) -> None:
    from openpyxl.styles import Alignment

    put_text(sheet["A1"], content.title, bold=True, size=13)
    sheet.column_dimensions["A"].width, sheet.column_dimensions["B"].width = 28, _WIDE - 28
    for row, (name, value) in enumerate(content.facts, start=3):
        put_text(sheet.cell(row, 1), name, bold=True)
        put_text(sheet.cell(row, 2), value)
        for column in (1, 2):
            sheet.cell(row, column).alignment = Alignment(wrap_text=True, vertical="top")
    for row, note in enumerate(content.notes, start=sheet.max_row + 2):
        put_paragraph(sheet, row, note, 2, _WIDE, italic=True)


def _table(sheet: Any, table: Table) -> None:
    from openpyxl.styles import Alignment, Border, Side
    from openpyxl.utils import get_column_letter

    frame = table.shown
    if len(frame) > _MOST_ROWS or frame.shape[1] > _MOST_COLUMNS:
        raise StatdiscError(f"The table {quote(table.title)} is larger than a sheet. Use as_csv().")
    cells = table.cells()
    line, right = Side(style="thin"), Alignment(horizontal="right")
    for j, (label, width) in enumerate(zip(cells.header, column_widths(cells), strict=True)):
        put_text(head := sheet.cell(3, j + 1), label, bold=True)
        head.border = Border(top=line, bottom=line)
        sheet.column_dimensions[get_column_letter(j + 1)].width = min(max(width + 3, 11), 70)
        if cells.numeric[j]:
            head.alignment = right
        sheet.cell(3 + len(frame), j + 1).border = Border(
            top=head.border.top if frame.empty else None, bottom=line
        )
    for row, (own, printed) in enumerate(zip(table.rows(frame), cells.rows, strict=True), start=4):
        for j, (value, text) in enumerate(zip(own, printed, strict=True)):
            cell = sheet.cell(row, j + 1)
            if cells.numeric[j] and is_number(value) and math.isfinite(value):
                cell.value, cell.number_format = float(value), _number_format(text)
            elif text:
                put_text(cell, text)
                if cells.numeric[j]:
                    cell.alignment = right
    sheet.freeze_panes = f"{get_column_letter(1 + cells.labelled)}4"


def _number_format(printed: str) -> str:
    """The format under which a number looks as it is printed."""
    if printed.startswith("<"):
        return "0.0E+00"
    mantissa, exponent, _ = printed.partition("e")
    decimals = len(mantissa.partition(".")[2])
    return ("0." + "0" * decimals if decimals else "0") + ("E+00" if exponent else "")


def _sheet_name(title: str, taken: list[str]) -> str:
    """The title within Excel's limits, and unlike the names that are `taken`."""
    plain = re.sub(r"[\[\]:*?/\\]", " ", one_line(title))
    stem = plain.encode("utf-16-le")[:62].decode("utf-16-le", "ignore").strip("' ") or "Table"
    name, number = stem, 1
    while name.lower() in ("history", *map(str.lower, taken)):
        number += 1
        name = f"{stem[:24]} ({number})"
    return name
