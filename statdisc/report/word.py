"""A report as a Word document, with tables in the style of a journal."""

from typing import Any

import numpy as np

from statdisc.base import limits
from statdisc.base.checks import check_cells
from statdisc.base.errors import one_line
from statdisc.base.extras import extra
from statdisc.base.types import Floats
from statdisc.report import office
from statdisc.report.content import PERCENT, Content, Listing, Table, TextTable
from statdisc.report.text import GAP, panels, width

#: In points: the width of a page upright and turned, a cell's margins, and the size of its type.
_PAGE, _TURNED, _MARGINS, _SIZE = 496.0, 676.0, 12.0, 8.5
#: A cell that is wider than this may wrap, between its words.
_LONG = 190.0
#: Arial's widths as shares of its size, rounded up. Any other letter has 0.59, and a capital 0.75.
_WIDTHS = dict.fromkeys(" .,:;!'|/()[]-fijlrtI", 0.33) | dict.fromkeys("mwMW%@", 0.95)
#: A table of so many rows at most stays on one page.
_SHORT = 30


def write_word(content: Content, path: Any) -> None:
    """The header, each table under its title and above its note, and the closing notes."""
    office.check_suffix(path, ".docx")
    size = sum(section.shown.size for section in content.sections if isinstance(section, Table))
    check_cells("The document", size, limits.WORD_CELLS, "Pass some titles, or use to_excel().")
    document = _blank(extra("docx", "word"))
    page = _turned_if_needed(document, content)
    document.core_properties.title = one_line(content.title)[:255]
    document.add_heading(one_line(content.title), 1)
    if content.facts:
        rows = [[one_line(name), one_line(value)] for name, value in content.facts]
        _table(document, TextTable(["", ""], rows, [False, False], 1), page)
    elif content.caption:
        caption = document.add_paragraph(one_line(content.caption), "Note")
        caption.paragraph_format.keep_with_next = True
    for section in content.sections:
        if section.title != content.title:
            document.add_heading(one_line(section.title), 2)
        if isinstance(section, Listing):
            for line in section.lines:
                document.add_paragraph(one_line(line), "Listing")
        else:
            cells = section.cells()
            for place, panel in enumerate(panels(cells, page, _widths(cells)[0].tolist())):
                if place:  # Word joins two tables that touch
                    between = document.add_paragraph("Continued", "Note")
                    between.paragraph_format.keep_with_next = True
                _table(document, panel, page, keeps_note=bool(section.note))
        if section.note:
            document.add_paragraph(one_line(section.note), "Note")
    for note in content.notes:
        document.add_paragraph(one_line(note), "Note")
    office.save_document(document, path, "report.docx")


def _turned_if_needed(document: Any, content: Content) -> float:
    """The page's width. A lone table that fits only across the page gets it in landscape."""
    from docx.enum.section import WD_ORIENT

    if len(content.sections) != 1 or not isinstance(table := content.sections[0], Table):
        return _PAGE
    if not _PAGE < (_widths(table.cells())[0] + GAP).sum() <= _TURNED:
        return _PAGE
    (page,) = document.sections
    page.page_width, page.page_height = page.page_height, page.page_width
    page.orientation = WD_ORIENT.LANDSCAPE
    return _TURNED


def _widths(cells: TextTable) -> tuple[Floats, Floats]:
    """Each column's least width, at which only headers and long cells wrap, and its full one."""
    least, full = [], []
    for head, *rest in zip(cells.header, *cells.rows, strict=True):
        bold = [1.1 * _points(text) for text in (head, *head.split())]
        words = [_points(word) for text in rest for word in text.split()]
        longest = max(
            (_points(x) * (1.1 if k < cells.subheaded else 1) for k, x in enumerate(rest)),
            default=0,
        )
        least.append(max(min(longest, _LONG), *bold[1:], *words, 0))
        full.append(max(longest, bold[0]))
    return np.minimum(np.add(least, _MARGINS), _PAGE), np.add(full, _MARGINS)


def _points(text: str) -> float:
    return _SIZE * sum(_WIDTHS.get(c) or (0.75 if c.isupper() else 0.59 * width(c)) for c in text)


def _blank(docx: Any) -> Any:
    """A document with the styles that the report uses, which a reader can then change."""
    from docx.enum.style import WD_STYLE_TYPE
    from docx.shared import Inches, Pt, RGBColor

    document = docx.Document()
    document.core_properties.author = document.core_properties.comments = ""
    document.sections[0].left_margin = document.sections[0].right_margin = Inches(0.8)
    for name in ("Heading 1", "Heading 2"):
        document.styles[name].font.color.rgb = RGBColor(0, 0, 0)
        document.styles[name].paragraph_format.space_after = Pt(4)
    looks = {
        "Cell": ("Arial", _SIZE, 1.5),
        "Note": ("Arial", 8.5, 4),
        "Listing": ("Courier New", 8.5, 0),
    }
    for name, (font, size, space) in looks.items():
        style = document.styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
        style.font.name, style.font.size = font, Pt(size)
        style.paragraph_format.space_before = style.paragraph_format.space_after = Pt(space)
        style.paragraph_format.line_spacing = 1
    return document


def _table(document: Any, cells: TextTable, page: float, *, keeps_note: bool = False) -> None:
    from docx.enum.text import WD_ALIGN_PARAGRAPH
    from docx.shared import Pt

    headed = any(cells.header)
    rows = [cells.header, *cells.rows] if headed else cells.rows
    table, style = document.add_table(len(rows), len(cells.header)), document.styles["Cell"]
    least, full = _widths(cells)
    wanted = np.maximum(full - least, 0)
    widths = least + wanted * np.clip((page - least.sum()) / (wanted.sum() or 1), 0, 1)
    widths *= min(page / widths.sum(), 1)  # one word may be wider than the page
    table.autofit = False
    for column, size in zip(table.columns, widths, strict=True):
        column.width = Pt(size)
    for i, (row, texts) in enumerate(zip(table.rows, rows, strict=True)):
        heads, last = headed and i <= cells.subheaded, i == len(rows) - 1
        for cell, text, numeric, size in zip(row.cells, texts, cells.numeric, widths, strict=True):
            cell.width, paragraph = Pt(size), cell.paragraphs[0]
            paragraph._p.style = style.style_id  # noqa: SLF001 (the public way searches all styles)
            run = paragraph.add_run(text)
            run.bold, run.italic = (
                (heads and i < max(cells.subheaded, 1)) or None,
                texts[0] == PERCENT or None,
            )
            paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT if numeric else None
            paragraph.paragraph_format.keep_with_next = keeps_note if last else len(rows) <= _SHORT
            _rule(cell, top=i == 0, bottom=(heads and i == cells.subheaded) or last)
        if heads:  # it is repeated on each page
            row._tr.get_or_add_trPr().append(_element("tblHeader"))  # noqa: SLF001


def _rule(cell: Any, **sides: bool) -> None:
    """Lines above or below a cell, for which python-docx has no call of its own."""
    if any(sides.values()):
        borders = _element("tcBorders")
        borders.extend(_element(side, val="single", sz="6") for side in sides if sides[side])
        cell._tc.get_or_add_tcPr().append(borders)  # noqa: SLF001


def _element(tag: str, **attributes: str) -> Any:
    from docx.oxml import OxmlElement
    from docx.oxml.ns import qn

    return OxmlElement(f"w:{tag}", {qn(f"w:{name}"): value for name, value in attributes.items()})
