"""What the workbooks and the Word file share: saving, and cells that stay text."""

import io
import re
from typing import Any

from statdisc.base.errors import StatdiscError, quote
from statdisc.base.files import as_path, write_file

_CELL_LENGTH = 32_767
#: Characters that Excel stores as in _x000D_: those that XML forbids, and the _ of such a code.
_ESCAPED = re.compile("[\0-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def check_suffix(path: Any, suffix: str) -> None:
    """Refuse a name under which the program would not open the file."""
    if as_path(path).suffix.lower() != suffix:
        raise StatdiscError(
            f"The file's name must end in {suffix}, and {quote(str(path))} does not."
        )


def save_document(document: Any, path: Any, example: str) -> None:
    """Save a workbook or a Word document, whole or not at all."""
    document.save(content := io.BytesIO())
    write_file(path, content.getvalue(), example)


def save_workbook(book: Any, path: Any, example: str) -> None:
    """`save_document` for a workbook, whose sheets will print one page wide."""
    for sheet in book:
        sheet.sheet_properties.pageSetUpPr.fitToPage = True
        sheet.page_setup.fitToHeight = 0
    save_document(book, path, example)


def put_text(cell: Any, text: object, **font: Any) -> None:
    """Put text in a cell so that it is never read as a number or a formula, even once edited."""
    from openpyxl.styles import Font

    cell.value = _ESCAPED.sub(lambda found: f"_x{ord(found[0]):04X}_", str(text))[:_CELL_LENGTH]
    cell.data_type, cell.quotePrefix = "s", cell.value.startswith(("=", "+", "-", "@", "'"))
    if font:
        cell.font = Font(**{"name": "Calibri", "size": 11, **font})


def put_paragraph(
    sheet: Any, row: int, text: str, columns: int, characters: float, **font: Any
) -> None:
    """Wrapped text across the first `columns`, which are so many `characters` wide."""
    from openpyxl.styles import Alignment

    put_text(cell := sheet.cell(row, 1), text, **font)
    cell.alignment = Alignment(wrap_text=True, vertical="top")
    sheet.merge_cells(start_row=row, end_row=row, start_column=1, end_column=columns)
    sheet.row_dimensions[row].height = min(15 * (1 + len(text) // characters), 400)
