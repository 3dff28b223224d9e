"""A Sphinx extension that draws the maths as SVG while the site is built.

The site then needs no script and no font from elsewhere, so it works offline.
"""

from html import escape
from xml.etree.ElementTree import tostring

import ziamath
from docutils import nodes
from sphinx.application import Sphinx
from sphinx.errors import SphinxError
from sphinx.writers.html5 import HTML5Translator

ziamath.config.svg2 = False  # plain paths, as shared symbols would repeat their ids on a page
ziamath.config.precision = 2


def write_maths(writer: HTML5Translator, node: nodes.Element) -> None:
    latex, inline = node.astext(), isinstance(node, nodes.math)
    drawing = ziamath.Latex(latex, size=18, inline=inline, color="currentColor")
    if "\\" in tostring(drawing.mathml, encoding="unicode"):
        raise SphinxError(f"Unknown LaTeX command in {latex}")
    svg = drawing.svgxml()
    _, top, _, height = map(float, svg.get("viewBox").split())
    svg.set("style", f"vertical-align: {-(top + height):.2f}px")
    tag = "span" if inline else "div"
    opening = f'<{tag} class="math" role="img" aria-label="{escape(latex)}">'
    writer.body.append(f"{opening}{tostring(svg, encoding='unicode')}</{tag}>")
    raise nodes.SkipNode


def setup(app: Sphinx) -> dict[str, bool]:
    app.add_html_math_renderer("svg", (write_maths, None), (write_maths, None))
    return {"parallel_read_safe": True}
