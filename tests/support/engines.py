"""The programs that an exported rule is run on. Each gives decisions and probabilities by row."""

import math
import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import psycopg
import pytest

import statdisc as sd
from tests.support import quietly

TABLE = 'new "cases"; --'


def records(frame):
    """The rows as plain values, with None for missing."""
    return frame.astype(object).where(frame.notna(), None).to_numpy().tolist()


def by_equations(fit, frame, digits=15):
    equations = fit.equations(digits)
    code, rows = compile(equations.code, "equations", "exec"), []
    for values in records(frame):
        scope, row = dict(vars(math)), dict(zip(frame, values, strict=True))
        for column, name in equations.inputs.items():
            is_text = frame[column].dropna().map(type).eq(str).any()
            scope[name] = math.nan if row[column] is None and not is_text else row[column]
        try:
            exec(code, scope)
        except (OverflowError, ValueError):  # which may stand only for a refusal
            scope |= dict.fromkeys(["decision", *equations.outputs.values()], math.nan)
        decision = None if pd.isna(scope["decision"]) else scope["decision"]
        rows.append([decision, *(scope[name] for name in equations.outputs.values())])
    return rows


def by_database(connection, dialect, fit, frame):
    """The query's last columns. Its first must be the table's own, as they were."""

    def quoted(name):
        return '"' + name.replace('"', '""') + '"'

    def sql_type(values):
        kind = pd.api.types.infer_dtype(values.dropna().astype(object))
        return {"boolean": "BOOLEAN", "integer": "INTEGER", "string": "TEXT"}.get(kind, "FLOAT8")

    frame = frame.reset_index(drop=True).rename_axis("row").reset_index()
    columns = ", ".join(f"{quoted(name)} {sql_type(values)}" for name, values in frame.items())
    marks = ", ".join(["%s" if dialect == "postgres" else "?"] * frame.shape[1])
    cursor = connection if dialect == "duckdb" else connection.cursor()
    cursor.execute(f"DROP TABLE IF EXISTS {quoted(TABLE)}")
    cursor.execute(f"CREATE TABLE {quoted(TABLE)} ({columns})")
    cursor.executemany(f"INSERT INTO {quoted(TABLE)} VALUES ({marks})", records(frame))
    cursor.execute(fit.as_sql(TABLE, dialect))
    names, rows = [column[0] for column in cursor.description], cursor.fetchall()
    expected = [*frame, "decision", *(f"p_{label}" for label in fit.classes)]
    assert names == expected or len({name.lower() for name in expected}) < len(expected)
    assert [list(row[: frame.shape[1]]) for row in rows] == records(frame)
    return [row[frame.shape[1] :] for row in rows]


def by_duckdb(fit, frame):
    with duckdb.connect() as connection:
        return by_database(connection, "duckdb", fit, frame)


def by_sqlite(fit, frame):
    with closing(sqlite3.connect(":memory:")) as connection:
        if "ENABLE_MATH_FUNCTIONS" not in str(
            connection.execute("PRAGMA compile_options").fetchall()
        ):
            pytest.skip("this SQLite has no mathematical functions")
        return by_database(connection, "sqlite", fit, frame)


@contextmanager
def postgres_server():
    """A connection to a server of our own, which listens only on a socket in its folder."""
    found = [shutil.which("initdb"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))]
    if not any(found):
        pytest.skip("PostgreSQL is not installed")
    programs = Path(next(filter(None, found))).resolve().parent
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def call(program, *arguments):
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        call("initdb", "-U", "tests", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        call("pg_ctl", "-w", "-o", f"-F -k {folder} -c listen_addresses=''", "start")
        try:
            with psycopg.connect(
                host=folder, user="tests", dbname="postgres", autocommit=True
            ) as c:
                yield c
        finally:
            call("pg_ctl", "-w", "-m", "immediate", "stop")


def converted(paths, kind):
    """The files after LibreOffice has opened them, recalculated, and saved them as this kind."""
    if not (program := shutil.which("soffice")):
        pytest.skip("LibreOffice is not installed")
    folder = paths[0].parent
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    options = [profile, "--headless", "--convert-to", kind, "--outdir", folder / "converted"]
    for first in range(0, len(paths), 200):  # it ignores its arguments past about 250
        command = [program, *options, *paths[first : first + 200]]
        subprocess.run(command, check=True, capture_output=True, timeout=500)
    return [folder / "converted" / f"{path.stem}.{kind.partition(':')[0]}" for path in paths]


def by_workbook(folder, jobs):
    """For each fit and frame, the results of typing each row into a copy of its calculator."""
    paths = []
    for fit, frame in jobs:
        fit.to_excel(folder / "calculator.xlsx")
        book = openpyxl.load_workbook(folder / "calculator.xlsx")
        inputs = [row for row in book["Calculator"].iter_rows() if row[1].fill.fill_type]
        for values in records(frame):
            for name, cell, _ in inputs:
                cell.value = value = values[frame.columns.get_loc(name.value)]
                if isinstance(value, float):  # of which openpyxl would write 16 digits
                    cell.value, cell.data_type = repr(value), "n"
                elif isinstance(value, str):
                    cell.value, cell.data_type = value.replace("\r", "_x000D_"), "s"
            paths.append(folder / f"case{len(paths)}.xlsx")
            book.save(paths[-1])
    books = (openpyxl.load_workbook(path, data_only=True) for path in converted(paths, "xlsx"))
    return [[_results(next(books), fit) for _ in range(len(frame))] for fit, frame in jobs]


def _results(book, fit):
    assert not [c.coordinate for sheet in book for row in sheet for c in row if c.data_type == "e"]
    rows = list(book["Calculator"].values)
    first = max(k for k, row in enumerate(rows) if row[0] == "decision")
    decision, *proba = (row[1] for row in rows[first:][: 1 + len(fit.classes)])
    labels = {str(label): label for label in fit.classes}
    return [labels.get(decision), *(None if p == "" else p for p in proba)]


@quietly
def answers(fit, frame):
    """What `predict` and `predict_proba` say of each row. A row that they refuse has no answer."""
    try:
        return fit.predict(frame).tolist(), fit.predict_proba(frame).to_numpy()
    except sd.StatdiscError:
        if len(frame) == 1:
            return [None], np.full((1, len(fit.classes)), np.nan)
    halves = [answers(fit, part) for part in (frame[: len(frame) // 2], frame[len(frame) // 2 :])]
    return halves[0][0] + halves[1][0], np.vstack([halves[0][1], halves[1][1]])


def check(found, decisions, proba, tolerance=1e-9):
    """The rows from a program are these decisions and probabilities, missing where they are."""
    np.testing.assert_allclose(np.array([r[1:] for r in found], float), proba, 0, tolerance)
    decided, expected = [row[0] for row in found], [None if pd.isna(d) else d for d in decisions]
    assert decided == expected, (decided, expected)
