"""A report as Markdown with pipe tables."""

import re
from collections.abc import Iterator

from statdisc.base.errors import one_line
from statdisc.report.content import Content, Listing, TextTable
from statdisc.report.text import column_widths, pad

# An underscore inside a word is not emphasis, so snake_case names stay readable.
_SPECIAL = re.compile(r"[\\`*\[\]<>|$&~#^]|(?<![^\W_])_|_(?![^\W_])")
_OPENS_BLOCK = re.compile(r"^([0-9]+(?=[.)](?:\s|$))|(?=[-+=]))(.)")


def as_markdown(content: Content) -> str:
    """The report in GitHub's dialect."""
    blocks = [f"### {_text(content.title)}"]
    if content.facts:
        blocks.append("\n".join(f"- {_paragraph(k)}: {_text(v)}" for k, v in content.facts))
    for section in content.sections:
        if section.title != content.title:
            blocks.append(f"#### {_text(section.title)}")
        if isinstance(section, Listing):
            blocks.append("\n".join("    " + one_line(line) for line in section.lines))
        else:
            blocks.append("\n".join(_table(section.cells())))
        if section.note:
            blocks.append(_paragraph(section.note))
    return "\n\n".join([*blocks, *map(_paragraph, content.notes)]) + "\n"


def _table(cells: TextTable) -> Iterator[str]:
    header, *rows = ([_text(cell) for cell in row] for row in [cells.header, *cells.rows])
    widths = [max(size, 3) for size in column_widths(cells._replace(header=header, rows=rows))]
    layout = list(zip(widths, cells.numeric, strict=True))
    rule = ["-" * (size - 1) + ":" if right else ":" + "-" * (size - 1) for size, right in layout]
    for row in [header, rule, *rows]:
        padded = (pad(c, size, right=right) for c, (size, right) in zip(row, layout, strict=True))
        yield f"| {' | '.join(padded)} |"


def _text(text: str) -> str:
    return _SPECIAL.sub(lambda found: "\\" + found[0], one_line(text))


def _paragraph(text: str) -> str:
    """Text whose start is not taken for a list, a rule or code."""
    return _OPENS_BLOCK.sub(r"\1\\\2", _text(text).lstrip(), count=1)
