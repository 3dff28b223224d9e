"""A report as 80 columns of text, in the look of a statsmodels summary.

The other formats size their columns and pages by this text, and so use its measures too.
"""

import unicodedata
from collections.abc import Iterator, Sequence

from statdisc.base.errors import one_line
from statdisc.report.content import (
    PERCENT,
    RIGHT,
    TOTAL,
    Content,
    Facts,
    Listing,
    Section,
    TextTable,
)

PAGE, GAP = 80, 2
_NARROWEST = 10  # columns of a wrapped line
_HALF = PAGE // 2 - GAP
_FACT_LINES = 4
#: The facts that get a whole line of the header, however short they are.
_OWN_LINE = (
    "Priors:",
    "Method:",
    "Formula:",
    "Learned from:",
    "Apparent error:",
    "Apparent cost:",
    "Best constant rule:",
    "Cut-off:",
)


def as_text(content: Content) -> str:
    """The report for a terminal."""
    content, title = content.for_screen(), shorten(one_line(content.title), PAGE)
    lines = [" " * ((PAGE - width(title)) // 2) + title, "=" * PAGE]
    if content.facts:
        lines += [*_facts(content.facts), "=" * PAGE]
    for section in content.sections:
        if content.facts or section is not content.sections[0]:
            lines.append("")
        lines += _section(section, titled=section.title != content.title)
    if content.notes:
        lines.append("")
    for note in content.notes:
        lines += _hanging("* ", note)
    return "\n".join(line.rstrip() for line in lines)


def _facts(facts: Facts) -> Iterator[str]:
    """The header block: a line for each long fact, and then the short ones in two columns."""
    facts = [(one_line(name) + ":", one_line(value)) for name, value in facts]
    long = [fact for fact in facts if fact[0] in _OWN_LINE or sum(map(width, fact)) >= _HALF]
    margin = max((width(name) for name, _ in long), default=0) + 1
    for name, value in long:
        lines = _hanging(pad(name, margin), value)
        yield from lines[:_FACT_LINES]
        if len(lines) > _FACT_LINES:
            yield " " * margin + "..."
    short = [
        name + pad(value, _HALF - width(name), right=True)
        for name, value in facts
        if (name, value) not in long
    ]
    left = (len(short) + 1) // 2
    for first, second in zip(short[:left], [*short[left:], ""], strict=False):
        yield first + " " * 2 * GAP + second


def _section(section: Section, *, titled: bool) -> Iterator[str]:
    if titled:
        yield from wrap(one_line(section.title), PAGE)
    if isinstance(section, Listing):
        yield "-" * PAGE
        lines = map(one_line, section.lines)
        yield from lines if section.whole else (shorten(line, PAGE) for line in lines)
        yield "-" * PAGE
    else:
        for place, panel in enumerate(panels(_narrowed(section.cells()), PAGE)):
            yield from _panel(panel, opens=titled and place == 0)
    if section.note:
        yield from wrap(one_line(section.note), PAGE)


def _narrowed(cells: TextTable) -> TextTable:
    """A table that is too wide, with long cells cut and a confusion matrix's classes numbered."""
    widths = column_widths(cells)
    if sum(widths) + GAP * (len(widths) - 1) <= PAGE:
        return cells
    if cells.labelled == 2:  # an outer label becomes a line above its rows
        lines = (
            [[outer] + [""] * len(rest)] * bool(outer) + [[f"  {inner}", *rest]]
            for outer, inner, *rest in cells.rows
        )
        rows = [row for each in lines for row in each]
        return _narrowed(TextTable(cells.header[1:], rows, cells.numeric[1:], 1))
    if cells.subheaded and widths[0] > _HALF:  # its labels are words, which can wrap
        rows = [
            [first, *rest] if k == 0 else [f"   {first}", *[""] * len(rest)]
            for label, *rest in cells.rows
            for k, first in enumerate(wrap(label, _HALF - 3))
        ]
        return cells._replace(rows=rows)
    labels, named = cells.header[1:], [row[0] for row in cells.rows if row[0] != PERCENT]
    labels = labels[:-1] if labels[-1:] == [RIGHT] else labels
    classes = labels[:-1] if labels[-1:] == [TOTAL] else labels
    if labels and labels == named and max(map(width, classes), default=0) > len("(99)"):
        number = {label: f"({k + 1})" for k, label in enumerate(classes)}
        rows = [[f"{number.get(row[0], '')} {row[0]}".lstrip(), *row[1:]] for row in cells.rows]
        header = [cells.header[0], *(number.get(label, label) for label in cells.header[1:])]
        cells = cells._replace(header=header, rows=rows)
    header, *rows = ([shorten(cell, _HALF) for cell in row] for row in [cells.header, *cells.rows])
    return cells._replace(header=header, rows=rows)


def _panel(cells: TextTable, *, opens: bool) -> Iterator[str]:
    widths = column_widths(cells)
    gaps = max(len(widths) - 1, 1)
    gap = " " * min((PAGE - sum(widths)) // gaps, 2 * GAP)
    header, *rows = (
        gap.join(
            pad(cell, size, right=right)
            for cell, size, right in zip(row, widths, cells.numeric, strict=True)
        )
        for row in [cells.header, *cells.rows]
    )
    rule = "-" * PAGE
    rows.insert(cells.subheaded, rule)
    yield from [*[rule] * opens, header, *rows, rule]


def _hanging(lead: str, text: str) -> list[str]:
    first, *rest = wrap(one_line(text), PAGE - width(lead))
    return [lead + first, *(" " * width(lead) + line for line in rest)]


def width(text: str) -> int:
    """Columns on a terminal: two for a wide character, none for a combining one."""
    if text.isascii():
        return len(text)
    return sum(
        2
        if unicodedata.east_asian_width(c) in "WF"
        else unicodedata.category(c) not in ("Mn", "Me", "Cf")
        for c in text
    )


def pad(text: str, size: int, *, right: bool = False) -> str:
    """Text filled with spaces to `size` columns."""
    space = " " * (size - width(text))
    return space + text if right else text + space


def shorten(text: str, size: int) -> str:
    """Text cut in the middle to `size` columns, as long names tend to differ at their ends."""
    if width(text) <= size:
        return text
    tail = _head(text[::-1], (size - 3) // 2)[::-1]
    return _head(text, size - 3 - width(tail)) + "..." + tail


def wrap(text: str, size: int) -> list[str]:
    """Lines of at most `size` columns, broken at spaces where there are any."""
    size, lines = max(size, _NARROWEST), []
    while width(text) > size:
        head = _head(text, size + 1)
        head = head.rpartition(" ")[0] if " " in head.strip() else _head(text, size)
        lines.append(head.rstrip())
        text = text[len(head) :].lstrip(" ")
    return [*lines, text]


def column_widths(cells: TextTable) -> list[int]:
    """The width of each column, header included."""
    return [max(map(width, column)) for column in zip(cells.header, *cells.rows, strict=True)]


def panels(cells: TextTable, size: float, widths: Sequence[float] = ()) -> Iterator[TextTable]:
    """The table split into panels of columns that are at most `size` wide, each with row labels."""
    widths = widths or column_widths(cells)
    fixed = list(range(cells.labelled))
    runs: list[list[int]] = [list(fixed)]
    for j in range(len(fixed), len(widths)):
        if runs[-1] != fixed and sum(widths[i] + GAP for i in runs[-1]) + widths[j] > size:
            runs.append(list(fixed))
        runs[-1].append(j)
    # A last column that stood alone might part an interval's bounds, so it takes its neighbour.
    alone = len(runs) == 2 and len(runs[1]) == len(fixed) + 1 < len(runs[0]) - 2
    if alone and sum(widths[i] + GAP for i in runs[1]) + widths[runs[0][-1]] <= size:
        runs[1].insert(-1, runs[0].pop())
    for run in runs:
        rows = [[row[j] for j in run] for row in cells.rows]
        header, numeric = [cells.header[j] for j in run], [cells.numeric[j] for j in run]
        yield cells._replace(header=header, rows=rows, numeric=numeric)


def _head(text: str, size: int) -> str:
    head = text[:size]
    while head and width(head) > size:
        head = head[:-1]
    return head
