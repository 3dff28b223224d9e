"""Python and LibreOffice run an exported rule, and give decisions and probabilities by row."""

import atexit
import math
import re
import shutil
import subprocess
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import statdisc as sd
from tests.support import quietly


def records(frame):
    """The rows as plain values, with None for missing."""
    return np.where(frame.notna(), frame.astype(object), None).tolist()


def is_text(column):
    return any(isinstance(value, str) for value in column.tolist())


def by_equations(fit, frame, digits=15):
    equations = fit.equations(digits)
    code, rows = compile(equations.code, "equations", "exec"), []
    texts = {column for column in equations.inputs if is_text(frame[column])}
    for values in records(frame):
        scope, row = dict(vars(math)), dict(zip(frame, values, strict=True))
        for column, name in equations.inputs.items():
            scope[name] = math.nan if row[column] is None and column not in texts else row[column]
        try:
            exec(code, scope)
        except (OverflowError, ValueError):  # which may stand only for a refusal
            scope |= dict.fromkeys(["decision", *equations.outputs.values()], math.nan)
        decision = None if pd.isna(scope["decision"]) else scope["decision"]
        rows.append([decision, *(scope[name] for name in equations.outputs.values())])
    return rows


@cache
def _profile():
    """A folder for LibreOffice's settings, which it takes a second to fill at its first start."""
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def converted(paths, kind):
    """The files after LibreOffice has opened them, recalculated, and saved them as this kind."""
    if not (program := shutil.which("soffice")):
        pytest.skip("LibreOffice is not installed")
    folder = paths[0].parent
    profile = f"-env:UserInstallation={_profile().as_uri()}"
    options = [profile, "--headless", "--convert-to", kind, "--outdir", folder / "converted"]
    subprocess.run([program, *options, *paths], check=True, capture_output=True, timeout=500)
    return [folder / "converted" / f"{path.stem}.{kind.partition(':')[0]}" for path in paths]


def by_workbook(folder, jobs):
    """For each fit and frame, the results of typing each row into a copy of its calculator.

    The copies are sheets of one workbook, since LibreOffice is slow to open and save a file.
    """
    paths = [folder / f"calculator{number}.xlsx" for number in range(len(jobs))]
    for path, (fit, frame) in zip(paths, jobs, strict=True):
        fit.to_excel(path)
        book = openpyxl.load_workbook(path)
        sheets = [book["Calculator"], *(_copied(book, k) for k in range(1, len(frame)))]
        for sheet, values in zip(sheets, records(frame), strict=True):
            _type_in(sheet, dict(zip(frame, values, strict=True)))
        book.save(path)
    books = (openpyxl.load_workbook(path, data_only=True) for path in converted(paths, "xlsx"))
    return [_results(book, fit) for book, (fit, _) in zip(books, jobs, strict=True)]


def _copied(book, number):
    """Another front sheet, with a sheet of steps of its own."""
    for name in ("Steps", "Calculator"):
        sheet = book.copy_worksheet(book[name])
        sheet.title = f"{name}_{number}"
        for cell in (cell for row in sheet for cell in row if cell.data_type == "f"):
            cell.value = re.sub("(Steps|Calculator)!", rf"\1_{number}!", cell.value)
    return sheet


def _type_in(sheet, row):
    for name, cell, _ in (line for line in sheet if line[1].fill.fill_type):
        cell.value = value = row[name.value]
        if isinstance(value, float):  # of which openpyxl would write 16 digits
            cell.value, cell.data_type = repr(value), "n"
        elif isinstance(value, str):
            cell.value, cell.data_type = value.replace("\r", "_x000D_"), "s"


def _results(book, fit):
    assert not [c.coordinate for sheet in book for row in sheet for c in row if c.data_type == "e"]
    labels, found = {str(label): label for label in fit.classes}, []
    for rows in (list(sheet.values) for sheet in book if sheet.title.startswith("Calculator")):
        first = max(k for k, row in enumerate(rows) if row[0] == "decision")
        decision, *proba = (row[1] for row in rows[first:][: 1 + len(fit.classes)])
        found.append([labels.get(decision), *(None if p == "" else p for p in proba)])
    return found


@quietly
def answers(fit, frame, found=()):
    """What `predict` and `predict_proba` say of each row. A row that they refuse has no answer.

    The rows that a program has `found` only speed the search: those without a decision go alone.
    """
    alone = [place for place, row in enumerate(found) if row[0] is None]
    taken = np.empty(len(frame), bool)
    for places in [*([place] for place in alone), np.delete(np.arange(len(frame)), alone)]:
        taken[places] = _taken(fit, frame.iloc[places])
    decisions, proba = np.full(len(frame), None), np.full((len(frame), len(fit.classes)), np.nan)
    decisions[taken] = fit.predict(rows := frame[taken]).tolist()
    proba[taken] = fit.predict_proba(rows)
    return decisions.tolist(), proba


def _taken(fit, frame, *, refused=False):
    """Whether the fit takes each row, found by halving the frames that it refuses."""
    if not refused:
        with suppress(sd.StatdiscError):
            return [True] * len(fit.predict_proba(frame))
    if len(frame) == 1:
        return [False]
    first = _taken(fit, frame[: len(frame) // 2])
    return first + _taken(fit, frame[len(first) :], refused=all(first))


def check(found, decisions, proba, tolerance=1e-9):
    """The rows from a program are these decisions and probabilities, missing where they are."""
    np.testing.assert_allclose(np.array([r[1:] for r in found], float), proba, 0, tolerance)
    decided, expected = [row[0] for row in found], [None if pd.isna(d) else d for d in decisions]
    assert decided == expected, (decided, expected)
