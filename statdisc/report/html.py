"""A report as HTML, for Jupyter or a page."""

from html import escape

from statdisc.base.errors import one_line
from statdisc.report.content import Content, Listing, TextTable

# These classes keep MathJax from reading the dollar signs in labels as maths.
_OPEN = '<div class="statdisc tex2jax_ignore mathjax_ignore">'
_STYLE = """<style>
.statdisc table {border-collapse: collapse; margin: 0.3em 0; font-variant-numeric: tabular-nums;
  border-top: 2px solid; border-bottom: 2px solid; width: auto; table-layout: auto}
.statdisc thead {border-bottom: 1px solid}
.statdisc table th, .statdisc table td {padding: 0.15em 0.7em; text-align: left}
.statdisc table .number {text-align: right; white-space: nowrap}
.statdisc tbody th {font-weight: normal}
.statdisc h4 {margin: 1.2em 0 0}
.statdisc p {font-size: 90%; margin: 0.3em 0; max-width: 50em}
.statdisc div {overflow-x: auto}
</style>"""


def as_html(content: Content) -> str:
    """The report as one ``div``."""
    parts = [_OPEN, _STYLE, f"<h3>{_text(content.title)}</h3>"]
    if content.facts:
        rows = (f"<tr><th>{_text(k)}</th><td>{_text(v)}</td></tr>" for k, v in content.facts)
        parts += ["<table><tbody>", *rows, "</tbody></table>"]
    for section in content.sections:
        if section.title != content.title:
            parts.append(f"<h4>{_text(section.title)}</h4>")
        if isinstance(section, Listing):
            parts.append("<div><pre>" + "\n".join(map(_text, section.lines)) + "</pre></div>")
        else:
            parts.append(f"<div>{_table(section.cells())}</div>")
        if section.note:
            parts.append(f"<p>{_text(section.note)}</p>")
    parts += [f"<p>{_text(note)}</p>" for note in content.notes]
    return "\n".join([*parts, "</div>"])


def _table(cells: TextTable) -> str:
    def line(row: list[str], headings: int) -> str:
        parts = []
        for j, (cell, numeric) in enumerate(zip(row, cells.numeric, strict=True)):
            tag, style = "th" if j < headings else "td", ' class="number"' if numeric else ""
            parts.append(f"<{tag}{style}>{_text(cell)}</{tag}>")
        return f"<tr>{''.join(parts)}</tr>"

    heads = [cells.header, *cells.rows[: cells.subheaded]]
    head = "".join(line(row, len(row)) for row in heads)
    body = "\n".join(line(row, cells.labelled) for row in cells.rows[cells.subheaded :])
    return f"<table>\n<thead>{head}</thead>\n<tbody>\n{body}\n</tbody>\n</table>"


def _text(text: str) -> str:
    # Entities for non-ASCII characters let a saved fragment open without a declared charset.
    return escape(one_line(text)).encode("ascii", "xmlcharrefreplace").decode()
