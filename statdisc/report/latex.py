"""A report as LaTeX tables in the booktabs style."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from statdisc.base.errors import one_line
from statdisc.report.content import Content, Listing, Section, TextTable
from statdisc.report.text import column_widths, panels, wrap

_PAGE_COLUMNS, _PAGE_ROWS = 74, 40
#: Longer labels of rows wrap before a table is divided.
_LABEL = 28
_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    # Braces keep a row that starts with [ or * from being read as an argument of \\.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "'": r"\textquotesingle{}",
        '"': r"\texttt{\char34}",
        "\N{EM SPACE}": r"\quad{}",
        "\N{MULTIPLICATION SIGN}": r"$\times$",
        "\N{SUPERSCRIPT TWO}": r"\textsuperscript{2}",
        "\N{SUPERSCRIPT THREE}": r"\textsuperscript{3}",
    }
)
_SYMBOLS = {code: rf"\symbol{{{code}}}" for code in _ESCAPES if code < 128} | {ord(" "): "~"}


def as_latex(content: Content) -> str:
    """The report as a fragment for a document that loads booktabs."""
    lines = [r"% Needs \usepackage{booktabs}"]
    if content.facts:
        facts = [rf"{_text(name)} & {_text(_cut(value))} \\" for name, value in content.facts]
        tabular = [r"\begin{tabular}{lp{0.6\linewidth}}", r"\toprule", *facts, r"\bottomrule"]
        lines += _block(content.title, [*tabular, r"\end{tabular}"], "")
    for section in content.sections:
        lines += _section(section)
    lines += [rf"\noindent{{\footnotesize {_text(note)}\par}}" for note in content.notes]
    return "\n".join(lines) + "\n"


def _section(section: Section) -> Iterator[str]:
    if isinstance(section, Listing):
        pieces = [_typewritten(page) for page in _pages(section.lines)]
    else:
        widths = column_widths(cells := section.cells())
        wraps = (
            cells.labelled == 1
            and widths[0] > _LABEL
            and sum(widths) + 2 * len(widths) > _PAGE_COLUMNS
        )
        pieces = [
            _tabular(panel._replace(rows=[*panel.rows[: panel.subheaded], *page]), wraps=wraps)
            for panel in panels(cells, _PAGE_COLUMNS, [_LABEL, *widths[1:]] if wraps else widths)
            for page in _pages(panel.rows[panel.subheaded :])
        ]
    for place, piece in enumerate(pieces):
        title = f"{section.title} (continued)" if place else section.title
        yield from _block(title, piece, section.note if piece is pieces[-1] else "")


def _pages(rows: Sequence[Any]) -> list[Sequence[Any]]:
    return [rows[start : start + _PAGE_ROWS] for start in range(0, max(len(rows), 1), _PAGE_ROWS)]


def _typewritten(lines: Sequence[str]) -> list[str]:
    """Lines whose columns stay aligned: the typewriter font has each sign at its ASCII code."""
    rows = [one_line(line).translate(_SYMBOLS) + r" \\" for line in lines]
    return [r"{\ttfamily\footnotesize\begin{tabular}{l}", *rows, r"\end{tabular}}"]


def _block(title: str, body: list[str], note: str) -> list[str]:
    """A title, a table and its note, kept on one page."""
    head = [r"\noindent\begin{minipage}{\linewidth}\centering\small"]
    head.append(rf"\textbf{{{_text(title)}}}\par\smallskip")
    foot = [rf"\par\smallskip{{\footnotesize {_text(note)}\par}}"] if note else []
    return [*head, *body, *foot, r"\end{minipage}\par\bigskip", ""]


def _tabular(cells: TextTable, *, wraps: bool) -> list[str]:
    def line(row: list[str], numeric: list[bool]) -> str:
        written = (_number(c) if n else _text(c) for c, n in zip(row, numeric, strict=True))
        return r"\raggedright " * wraps + " & ".join(written) + r" \\"

    columns = "".join("r" if numeric else "l" for numeric in cells.numeric)
    header = [line(cells.header, [False] * len(columns))] if any(cells.header) else []
    rows = [line(row, cells.numeric) for row in cells.rows]
    rows[cells.subheaded : cells.subheaded] = [r"\midrule"] * len(header)
    columns = r"p{0.38\linewidth}" + columns[1:] if wraps else columns
    opening = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule"]
    return [*opening, *header, *rows, r"\bottomrule", r"\end{tabular}"]


def _text(text: str) -> str:
    return re.sub("-(?=-)", "-{}", one_line(text).translate(_ESCAPES))


def _number(text: str) -> str:
    return re.sub(r"^-(?=[\d.])", "$-$", _text(text))


def _cut(text: str) -> str:
    """A fact, such as a formula of 500 terms, held to what one cell can show."""
    first, *rest = wrap(text, 600)
    return f"{first} ..." if rest else first
