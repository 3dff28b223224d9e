"""Measuring text, and cutting a wide table into panels that fit a page."""

import unicodedata
from collections.abc import Iterator

from statdisc.report.content import Cells

GAP = 2
_NARROWEST = 10  # columns of a wrapped line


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


def column_widths(cells: Cells) -> list[int]:
    """The width of each column, header included."""
    return [max(map(width, column)) for column in zip(cells.header, *cells.rows, strict=True)]


def panels(cells: Cells, size: int) -> Iterator[Cells]:
    """The table in runs of columns that fit `size`, each with the row labels."""
    widths = column_widths(cells)
    fixed = [0] if cells.labelled else []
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
        yield Cells(header, rows, numeric, cells.labelled)


def _head(text: str, size: int) -> str:
    head = text[:size]
    while head and width(head) > size:
        head = head[:-1]
    return head
