"""A report as 80 columns of text, in the look of a statsmodels summary."""

from collections.abc import Iterator

from statdisc.base.errors import one_line
from statdisc.report.content import PERCENT, RIGHT, TOTAL, Cells, Content, Facts, Listing, Section
from statdisc.report.layout import GAP, column_widths, pad, panels, shorten, width, wrap

PAGE = 80
_HALF = PAGE // 2 - GAP
_FACT_LINES = 4
_OWN_LINE = (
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
    title = shorten(one_line(content.title), PAGE)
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
    """Facts too long to pair, a line each; then the rest in two columns."""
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
        note = section.note
    else:
        cells, note = section.cells(whole=False)
        for place, panel in enumerate(panels(_narrowed(cells), PAGE)):
            yield from _panel(panel, opens=titled and place == 0)
    if note:
        yield from wrap(one_line(note), PAGE)


def _narrowed(cells: Cells) -> Cells:
    """A table too wide for the page, with long cells cut; if square, with numbered columns."""
    widths = column_widths(cells)
    if sum(widths) + GAP * (len(widths) - 1) <= PAGE:
        return cells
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


def _panel(cells: Cells, *, opens: bool) -> Iterator[str]:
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
    yield from [rule, header, rule, *rows, rule] if opens else [header, rule, *rows, rule]


def _hanging(lead: str, text: str) -> list[str]:
    first, *rest = wrap(one_line(text), PAGE - width(lead))
    return [lead + first, *(" " * width(lead) + line for line in rest)]
