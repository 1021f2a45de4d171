"""A table or view in a user's DuckDB database."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import duckdb

from threeway.sources.formats.files import open_parquet, unreadable
from threeway.sources.parts import SourceFile
from threeway_core import sql
from threeway_core.errors import DataError, suggestion
from threeway_core.model.sources import Table
from threeway_core.policy import DECISION_COLUMNS
from threeway_core.sql.database import Database, connect_file
from threeway_core.values import fold

_TABLES = """SELECT table_catalog, table_schema, table_name, list(column_name)
FROM information_schema.columns WHERE table_catalog = current_database()
GROUP BY ALL ORDER BY ALL"""

# Parquet would round these types. Each has a form that it keeps, for the values that fit it.
_SAFE_FORMS = {
    "HUGEINT": "TRY_CAST({0} AS DECIMAL(38, 0))",
    "UHUGEINT": "TRY_CAST({0} AS DECIMAL(38, 0))",
    "INTERVAL": "CASE WHEN NOT contains({0}::VARCHAR, '-') AND microsecond({0}) % 1000 = 0"
    " AND hour({0}) < 1000 THEN {0} END",
}


@dataclass(frozen=True)
class _Found:
    catalog: str
    schema: str
    name: str
    columns: list[str]

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}"

    @property
    def sql(self) -> str:
        return ".".join(map(sql.identifier, (self.catalog, self.schema, self.name)))

    @property
    def holds_decisions(self) -> bool:
        return set(DECISION_COLUMNS) <= set(self.columns)


def table_origin(
    database: Database, path: Path, source: Table, required: bool, timezone: str
) -> list[SourceFile]:
    """The table as it is now, in the database file at `path`, which exists.

    It works on a copy: reading a database's bytes would drop any lock that we hold on it.
    """
    label, copy = f"{source.path}:{source.name}", database.scratch_file(".parquet")
    try:
        with connect_file(path, read_only=True, timezone=timezone) as other:
            tables = [_Found(*row) for row in other.execute(_TABLES).fetchall()]
            table = _named(source.name, tables, path)
            if table is None:
                hint = suggestion(source.name, (table.name for table in tables))
                if required or hint:
                    raise DataError(f"{path} has no table `{source.name}`", hint)
                return []
            rows = f"SELECT {_lossless_columns(other, table.sql)} FROM {table.sql}"
            other.execute(f"COPY ({rows}) TO {sql.literal(str(copy))}").fetchall()
    except duckdb.Error as error:
        raise unreadable(str(path), error) from None
    part = open_parquet(database, copy, label)
    with copy.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return [SourceFile(label, copy.stat().st_size, digest, lambda _: part)]


def _named(name: str, tables: list[_Found], path: Path) -> _Found | None:
    """A name without a schema is that in `main`, or else the only one that is not an output."""
    if exact := [table for table in tables if fold(str(table)) == fold(name)]:
        return exact[0]
    namesakes = [table for table in tables if fold(table.name) == fold(name)]
    data = [table for table in namesakes if not table.holds_decisions]
    in_main = [table for table in namesakes if table.schema == "main"]
    if in_main and not (in_main[0].holds_decisions and data):
        return in_main[0]
    if len(data) == 1 and not in_main:
        return data[0]
    if not namesakes:
        return None
    choices = (f"{t} (a table of decisions)" if t.holds_decisions else str(t) for t in namesakes)
    raise DataError(
        f"{path}: the table `{name}` is ambiguous: there is {' and '.join(choices)}",
        f'name it with its schema, as in "{(data or namesakes)[0]}"',
    )


def _lossless_columns(other: duckdb.DuckDBPyConnection, table: str) -> str:
    columns = {}
    for name, kind, *_ in other.execute(f"DESCRIBE FROM {table}").fetchall():
        cell = columns[name] = sql.identifier(name)
        if kind in _SAFE_FORMS:
            safe = _SAFE_FORMS[kind].format(cell)
            misfits = f"FROM {table} WHERE {cell} IS NOT NULL AND {safe} IS NULL LIMIT 1"
            columns[name] = f"{cell}::VARCHAR" if other.execute(misfits).fetchall() else safe
        elif any(lossy in kind for lossy in _SAFE_FORMS) and not kind.startswith("ENUM"):
            columns[name] = f"{cell}::VARCHAR"  # inside a list or a struct
    return sql.select_list(columns)
