"""Tables as people keep them: in each database's own types, and read by its usual client."""

import sqlite3
from contextlib import closing, contextmanager
from decimal import Decimal

import duckdb
import pandas as pd
import pytest

from tests.support.engines import answers, check, records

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


class Database:
    """A connection that holds one table, `t`."""

    def __init__(self, dialect, connection):
        self.dialect, self.run = dialect, connection.execute
        self._many = (connection.cursor() if dialect == "postgres" else connection).executemany

    def store(self, frame, types):
        """Make the table, and give it back as the database's client reads it."""
        self.run("DROP TABLE IF EXISTS t")
        columns, frame = ["id INTEGER"], frame.copy()
        for name in frame:
            if (kind := types[name]) == "ENUM":
                labels = ", ".join(f"'{label}'" for label in frame[name].dropna().unique())
                self.run(f"DROP TYPE IF EXISTS {(kind := f'{name}_labels')}")
                self.run(f"CREATE TYPE {kind} AS ENUM ({labels})")
            elif kind.lower() == "boolean":
                frame[name] = frame[name].astype("boolean")
            elif kind.lower().startswith(("decimal", "numeric")) and self.dialect != "sqlite":
                frame[name] = frame[name].map(lambda x: Decimal(repr(x)), na_action="ignore")
            columns.append(f'"{name}" {kind}')
        self.run(f"CREATE TABLE t ({', '.join(columns)})")
        marks = ", ".join(["%s" if self.dialect == "postgres" else "?"] * len(columns))
        rows = [[number, *row] for number, row in enumerate(records(frame))]
        self._many(f"INSERT INTO t VALUES ({marks})", rows)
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
        plain = {n: "TEXT" if frame[n].map(type).eq(str).any() else "FLOAT8" for n in frame}
        stored = self.store(frame, plain | types)
        check(self.scored(fit), *answers(fit, stored))
        return stored


@contextmanager
def database(dialect, request):
    if dialect == "postgres":
        yield Database(dialect, request.getfixturevalue("postgres"))
        return
    with duckdb.connect() if dialect == "duckdb" else closing(sqlite3.connect(":memory:")) as c:
        if dialect == "sqlite" and "MATH" not in str(
            c.execute("PRAGMA compile_options").fetchall()
        ):
            pytest.skip("this SQLite has no mathematical functions")
        yield Database(dialect, c)
