"""Tables as people keep them: in each database's own types, and read by its usual client."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager
from decimal import Decimal
from functools import cache
from pathlib import Path

import duckdb
import pandas as pd
import psycopg
import pytest

from tests.support.engines import answers, check, is_text, records

#: By dialect and by what a column holds, the types that it may have.
TYPES = {
    "duckdb": {
        "decimal": ["DOUBLE", "REAL", "DECIMAL(6, 2)", "DECIMAL(38, 25)"],
        "whole": ["TINYINT", "UTINYINT", "BIGINT", "HUGEINT", "REAL", "DECIMAL(4, 0)"],
        "any": ["DOUBLE"],
        "flag": ["BOOLEAN", "TINYINT", "DOUBLE"],
        "text": ["VARCHAR", "VARCHAR COLLATE NOCASE", "VARCHAR COLLATE NOACCENT", "ENUM"],
    },
    "sqlite": {
        "decimal": ["REAL", "NUMERIC", "DECIMAL(6, 2)", ""],
        "whole": ["INTEGER", "REAL", "NUMERIC", ""],
        "any": ["REAL", ""],
        "flag": ["BOOLEAN", "REAL"],
        "text": ["TEXT", "TEXT COLLATE NOCASE", "TEXT COLLATE RTRIM", ""],
    },
    "postgres": {
        "decimal": ["float8", "real", "numeric", "numeric(6, 2)"],
        "whole": ["smallint", "bigint", "real", "numeric"],
        "any": ["float8", "numeric"],
        "flag": ["boolean", "smallint", "numeric"],
        "text": ["text", "varchar(40)", "char(30)", "ENUM"],
    },
}


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


class Database:
    """A connection, whose table is `t` unless another is named."""

    def __init__(self, dialect, connection):
        self.dialect, self.run = dialect, connection.execute

    def create(self, table, types, rows):
        """Make a table anew, with these types by column."""
        columns = ", ".join(f"{quoted(name)} {kind}" for name, kind in types.items())
        self.run(f"DROP TABLE IF EXISTS {quoted(table)}")
        self.run(f"CREATE TABLE {quoted(table)} ({columns})")
        marks = ", ".join(["%s" if self.dialect == "postgres" else "?"] * len(types))
        values = ", ".join([f"({marks})"] * len(rows))  # DuckDB is slow to take them one by one
        self.run(f"INSERT INTO {quoted(table)} VALUES {values}", [x for row in rows for x in row])

    def store(self, frame, types):
        """Make the table, and give it back as the database's client reads it."""
        self.run("DROP TABLE IF EXISTS t")  # which may use a type that is dropped below
        columns, frame = {"id": "INTEGER"}, frame.copy()
        for name in frame:
            if (kind := types[name]) == "ENUM":
                labels = ", ".join(f"'{label}'" for label in frame[name].dropna().unique())
                self.run(f"DROP TYPE IF EXISTS {(kind := f'{name}_labels')}")
                self.run(f"CREATE TYPE {kind} AS ENUM ({labels})")
            elif kind.lower() == "boolean":
                frame[name] = frame[name].astype("boolean")
            elif kind.lower().startswith(("decimal", "numeric")) and self.dialect != "sqlite":
                frame[name] = frame[name].map(lambda x: Decimal(repr(x)), na_action="ignore")
            columns[name] = kind
        self.create("t", columns, [[number, *row] for number, row in enumerate(records(frame))])
        found = self.run("SELECT * FROM t ORDER BY id")
        if self.dialect == "duckdb":
            table = found.df().astype({n: object for n in frame if types[n] == "ENUM"})
            exact = [name for name in frame if types[name].startswith("DECIMAL")]
            return table.assign(**frame[exact]).drop(columns="id")
        return pd.DataFrame([row[1:] for row in found.fetchall()], columns=frame.columns)

    def scored(self, fit):
        """The decision and the probabilities of each row."""
        rows = self.run(f"SELECT * FROM ({fit.as_sql('t', self.dialect)}) AS s ORDER BY id")
        return [row[-1 - len(fit.classes) :] for row in rows.fetchall()]

    def check(self, fit, frame, **types):
        """The query gives what `predict` does on the stored frame, which is returned."""
        plain = {n: "TEXT" if is_text(frame[n]) else "FLOAT8" for n in frame}
        stored = self.store(frame, plain | types)
        check(self.scored(fit), *answers(fit, stored))
        return stored

    def queried(self, fit, frame):
        """The query's last columns, on a table with an awkward name. Its first are the table's."""
        table = 'new "cases"; --'
        frame = frame.reset_index(drop=True).rename_axis("row").reset_index()
        kinds = {n: pd.api.types.infer_dtype(frame[n].to_numpy(object)) for n in frame}
        types = {"boolean": "BOOLEAN", "integer": "INTEGER", "string": "TEXT"}
        self.create(table, {n: types.get(kinds[n], "FLOAT8") for n in frame}, records(frame))
        found = self.run(fit.as_sql(table, self.dialect))
        names, rows = [column[0] for column in found.description], found.fetchall()
        expected = [*frame, "decision", *(f"p_{label}" for label in fit.classes)]
        assert names == expected or len({name.lower() for name in expected}) < len(expected)
        assert [list(row[: frame.shape[1]]) for row in rows] == records(frame)
        return [row[frame.shape[1] :] for row in rows]


@cache
def _duckdb():
    return duckdb.connect()


@contextmanager
def database(dialect, request):
    """A `Database` of this dialect. The test is skipped if there is none."""
    if dialect == "postgres":
        yield Database(dialect, request.getfixturevalue("postgres"))
        return
    if dialect == "duckdb":
        yield Database(dialect, _duckdb())
        return
    with closing(sqlite3.connect(":memory:")) as connection:
        if "MATH" not in str(connection.execute("PRAGMA compile_options").fetchall()):
            pytest.skip("this SQLite has no mathematical functions")
        yield Database(dialect, connection)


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
