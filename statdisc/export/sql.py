"""`Fit.as_sql`: choosing the dialect, and checking the names of the table and the results."""

from collections import Counter
from typing import Any

from statdisc.base.checks import check_choice
from statdisc.base.errors import StatdiscError, listing, quote
from statdisc.export.lines import write_out
from statdisc.export.postgres import Postgres
from statdisc.export.query import DuckDB, Query, SQLite
from statdisc.origin.origin import Origin

_DIALECTS: dict[str, type[Query]] = {"duckdb": DuckDB, "postgres": Postgres, "sqlite": SQLite}
_NAME_BYTES = 63  # in PostgreSQL


def as_query(origin: Origin[Any], table: Any, dialect: str, prefix: str) -> str:
    """The query that adds the decision and the posteriors to each row of `table`."""
    dialect = "postgres" if dialect == "postgresql" else dialect
    check_choice("dialect", dialect, _DIALECTS)
    parts = table if isinstance(table, tuple) else (table,)
    if not parts or not all(isinstance(part, str) and part for part in parts):
        raise StatdiscError(
            f"table must be a name, or a tuple such as ('schema', 'name'), not {quote(table)}."
        )
    if not isinstance(prefix, str):
        raise StatdiscError(f"prefix must be text, such as 'new_', not {quote(prefix)}.")
    written, encoder = write_out(origin, every_column=True), origin.pipeline.encoder
    names = _made_distinct([line.name for line in written.proba], dialect)
    results = [prefix + name for name in ("decision", *names)]
    taken = {name.lower() for name in (*encoder.inputs, *encoder.response.expression.inputs)}
    while taken & set(map(str.lower, results)):
        results = [f"rule_{name}" for name in results]
    _check_names(results, list(written.inputs), dialect)
    return "\n".join(_DIALECTS[dialect](written, parts, results, encoder.classes).pieces())


def _key(name: str, dialect: str) -> bytes:
    """A quoted name as the database compares it: only PostgreSQL heeds its case."""
    return name.encode() if dialect == "postgres" else name.encode().lower()


def _made_distinct(names: list[str], dialect: str) -> list[str]:
    """The names. Those that the database would take for one another get their class's number."""
    while max((times := Counter(_key(name, dialect) for name in names)).values()) > 1:
        numbered = enumerate(names, start=1)
        names = [f"{name}_{k}" if times[_key(name, dialect)] > 1 else name for k, name in numbered]
    return names


def _check_names(results: list[str], inputs: list[str], dialect: str) -> None:
    """Refuse names that the database would cut short, or take for one another."""
    long = [name for name in (*results, *inputs) if len(name.encode()) > _NAME_BYTES]
    if long and dialect == "postgres":
        raise StatdiscError(
            f"PostgreSQL cuts names at {_NAME_BYTES} bytes, so would cut {listing(long, 3)}. "
            "Give those classes or columns shorter names."
        )
    times = Counter(_key(name, dialect) for name in inputs)
    if alike := [name for name in inputs if times[_key(name, dialect)] > 1]:
        raise StatdiscError(
            f"The columns {listing(alike)} differ only in case, which {dialect} ignores."
        )
