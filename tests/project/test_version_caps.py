"""A library whose private members are used is capped at the minor release that was tested."""

import ast
import re

from tests.project.test_packaging import EXTRAS, PACKAGES, REQUIRED, ROOT

#: Libraries whose private members are reached through their objects, and not by an import.
BY_ATTRIBUTE = {"patsy", "statsmodels", "pyarrow", "polars", "dask[dataframe]"}
INNER = re.compile(r"(?!statdisc)(\w+)\.(.*\.)?(_[a-z]|(core|externals|oxml|internals)\b)")


def imported_names():
    for file in ROOT.glob("statdisc/**/*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                module = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from (module + alias.name for alias in node.names)


def test_a_library_whose_private_members_are_used_is_capped_at_a_minor_release():
    inner = {found[1] for name in imported_names() if (found := INNER.match(name))}
    assert "sklearn" in inner
    private = {PACKAGES.get(name, name) for name in inner} | BY_ATTRIBUTE
    lines = "\n".join([REQUIRED, *EXTRAS.values()]).splitlines()
    theirs = [line for line in lines if line.partition(">=")[0] in private]
    assert [line for line in theirs if not re.search(r",<\d+\.\d+$", line)] == []
