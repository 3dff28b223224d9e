"""Run each vignette, and write it with its output and figures as Markdown: ``make vignettes``."""

import ast
import contextlib
import io
import sys
import tempfile
import warnings
from pathlib import Path

import jupytext
import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.axes import Axes

import statdisc as sd

HERE = Path(__file__).parent
SCRIPTS = sorted(HERE.glob("[0-9]*-*.py"))


def build(script: Path, folder: Path) -> Path:
    """Write the script's page into `folder`, and its figures below that."""
    scope: dict[str, object] = {"__name__": "vignette"}
    blocks, drawn = [f"<!-- Made from {script.name} by `make vignettes`. -->"], 0
    (folder / "figures").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        for cell in jupytext.read(script).cells:
            if cell.cell_type == "markdown":
                blocks.append(cell.source)
                continue
            blocks.append(f"```python\n{cell.source}\n```")
            with contextlib.chdir(scratch):  # what a vignette saves is not kept
                output = run(cell.source, scope)
            if output:
                blocks.append(f"```text\n{output}\n```")
            for number in plt.get_fignums():
                drawn += 1
                name = f"figures/{script.stem}-{drawn}.png"
                plt.figure(number).savefig(folder / name, dpi=100, metadata={"Software": None})
                blocks.append(f"![Figure {drawn}]({name})")
            plt.close("all")
    page = folder / f"{script.stem}.md"
    page.write_text("\n\n".join(blocks) + "\n", encoding="utf-8")
    return page


def run(source: str, scope: dict[str, object]) -> str:
    """What a notebook would show for a cell: our warnings, what it prints, and its last value."""
    *statements, last = ast.parse(source).body
    shown = io.StringIO()
    with contextlib.redirect_stdout(shown), warnings.catch_warnings():
        warnings.simplefilter("always", sd.StatdiscWarning)
        warnings.showwarning = lambda message, kind, *_: print(f"{kind.__name__}: {message}")
        exec(compile(ast.Module(statements, []), "<cell>", "exec"), scope)
        if not isinstance(last, ast.Expr):
            exec(compile(ast.Module([last], []), "<cell>", "exec"), scope)
        elif (value := eval(ast.unparse(last), scope)) is not None and not isinstance(value, Axes):
            print(value.to_string() if type(value) in (pd.DataFrame, pd.Series) else repr(value))
    return "\n".join(line.rstrip() for line in shown.getvalue().splitlines())


if __name__ == "__main__":
    plt.switch_backend("Agg")
    for script in map(Path, sys.argv[1:] or SCRIPTS):
        print(build(script, HERE))
