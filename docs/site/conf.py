"""The settings of the manual's site: ``make docs``.

The source folder is the whole project, so that the pages' links work in the repository too.
"""

import sys
from pathlib import Path

import statdisc

HERE = Path(__file__).parent
sys.path.append(str(HERE))

project, release = "statdisc", statdisc.__version__
extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.napoleon",
    "maths",
]
root_doc = "docs/site/contents"
include_patterns = [
    "README.md",
    "CHANGELOG.md",
    "docs/**",
    "vignettes/*.md",
    "statdisc/datasets/SOURCES.md",
]
exclude_patterns = ["docs/site/templates"]
templates_path = [str(HERE / "templates")]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
smartquotes_action = "D"  # dashes, but no curly quotes around the values of arguments

# The docstrings give the types in words, which read better than the annotations' long unions.
autodoc_typehints = "none"
autodoc_preserve_defaults = True
default_role = "py:obj"
napoleon_google_docstring = False
napoleon_use_param = napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"statdisc {release}"
html_additional_pages = {"index": "index.html"}
html_static_path = ["static"]
html_css_files = ["manual.css"]
html_math_renderer = "svg"
html_copy_source = html_show_copyright = False
