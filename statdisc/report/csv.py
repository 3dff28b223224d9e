"""A report as CSV, with its numbers at full precision."""

import csv
import io
import re
from collections.abc import Iterator
from typing import Any

import pandas as pd

from statdisc.report.content import Content, Listing, Table

_NUMBER = re.compile(r"-(?:[0-9][0-9,]*\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?")


def as_csv(content: Content) -> str:
    """Each table under its title, with an empty line between. One bare table is a plain file."""
    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows(
        [_cell(value) for value in row] for row in _rows(content)
    )
    return out.getvalue()


def _rows(content: Content) -> Iterator[list[Any]]:
    if not content.facts and len(content.sections) == 1 and isinstance(content.sections[0], Table):
        yield from _table(content.sections[0])
        return
    yield [content.title]
    yield from map(list, content.facts)
    for section in content.sections:
        yield from ([], [section.title])
        if isinstance(section, Listing):
            yield from ([line] for line in section.lines)
        else:
            yield from _table(section)
        if section.note:
            yield [section.note]
    if content.notes:
        yield from ([], *([note] for note in content.notes))


def _table(table: Table) -> Iterator[list[Any]]:
    yield table.heads(table.frame)
    yield from table.rows(table.frame)


def _cell(value: Any) -> Any:
    """A value that a spreadsheet will not run: an apostrophe marks formula-like text."""
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    if not isinstance(value, str):
        return value
    value = value.replace("\r", " ")
    runs = value.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(value)
    return "'" + value if runs else value
