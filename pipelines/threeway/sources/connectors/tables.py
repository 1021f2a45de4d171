"""The connector for `table(…)`: a table or view in a user's DuckDB database."""

import glob
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import duckdb

from threeway.sources.connectors.checksums import sha256_of_file
from threeway.sources.connectors.duckdb_files import (
    STORAGE_VERSION,
    has_wal,
    refuse_foreign_wal,
    start_private_wal,
)
from threeway.sources.connectors.listing import (
    Listing,
    Presence,
    blaming_path,
    matching_files,
    unmatched,
)
from threeway.sources.connectors.protocol import (
    Connector,
    HeadingsReader,
    PreparedRows,
    SourceLookup,
)
from threeway.sources.formats.files import open_parquet, unreadable
from threeway.sources.parts import SourceFile, path_literal
from threeway_core import sql
from threeway_core.errors import DataError, suggestion
from threeway_core.model.sources import Table
from threeway_core.policy import DECISION_COLUMNS
from threeway_core.sql.database import Database, connect_file
from threeway_core.values import fold

_TABLES = """SELECT table_catalog, table_schema, table_name, list(column_name)
FROM information_schema.columns WHERE table_catalog = current_database()
GROUP BY ALL ORDER BY ALL"""
_NO_DATABASE = "it is not a DuckDB database"
_DESCRIPTIONS = """SELECT table_schema, table_name, table_type,
    list(column_name ORDER BY ordinal_position)
FROM information_schema.tables JOIN information_schema.columns
    USING (table_catalog, table_schema, table_name)
WHERE table_catalog = current_database() GROUP BY ALL"""

# Parquet would round these types. Each has a form that it keeps, for the values that fit it.
_SAFE_FORMS = {
    "HUGEINT": "TRY_CAST({0} AS DECIMAL(38, 0))",
    "UHUGEINT": "TRY_CAST({0} AS DECIMAL(38, 0))",
    "INTERVAL": "CASE WHEN NOT contains({0}::VARCHAR, '-') AND microsecond({0}) % 1000 = 0"
    " AND hour({0}) < 1000 THEN {0} END",
}


class TableConnector(Connector[Table]):
    """DuckDB tables. The fingerprint is of a Parquet copy, and a write is one transaction."""

    def list_files(self, location: Table, lookup: SourceLookup) -> Listing:
        folder, path = lookup.folder, lookup.folder / location.path
        with blaming_path(path):
            if not matching_files(folder, glob.escape(location.path)):
                return unmatched(lookup.name, folder, location.path, lookup.required, lookup.named)
            found = table_origin(lookup.database, path, location, lookup.required, lookup.timezone)
        if not found:
            return Listing([], Presence.NO_FILE, f"{path}:{location.name}")
        return Listing([replace(one, conventions=lookup.conventions()) for one in found])

    def ending(self, location: Table) -> str:
        return ".parquet"

    def exists(self, location: Table, folder: Path) -> bool:
        path = folder / location.path
        return path.exists() and _described(path, location.name) is not None

    def headings(self, location: Table, folder: Path, of_file: HeadingsReader) -> list[str] | None:
        path = folder / location.path
        if path.is_dir():
            raise OSError("it is a folder")
        refuse_foreign_wal(path)
        if not path.exists():
            return []
        kind, columns = _described(path, location.name) or ("", [])
        return None if kind == "VIEW" else columns

    def write(self, location: Table, folder: Path, rows: PreparedRows) -> None:
        path, receipt = folder / location.path, f"threeway_delivered_{rows.series}"
        prepared = f"read_parquet({path_literal(rows.file)}, hive_partitioning = false)"
        with _connect_to_write(path) as database:
            start_private_wal(path)
            [(catalog,)] = database.execute("SELECT current_database()").fetchall()
            catalog, schema, name = map(sql.identifier, (catalog, *schema_and_name(location.name)))
            table = f"{catalog}.{schema}.{name}"
            script = f"CREATE SCHEMA IF NOT EXISTS {catalog}.{schema};"
            if not rows.once:
                script += f"CREATE OR REPLACE TABLE {table} AS FROM {prepared}"
            elif rows.seal is None:
                script += f"CREATE TABLE IF NOT EXISTS {table} AS FROM {prepared}"
            elif _seal_in(database, receipt) != rows.seal:
                # The table and the file cannot change together, so a receipt is committed too.
                # It is a macro, so that no list of tables shows it to a consumer.
                script += f"""CREATE TABLE {table} AS FROM {prepared};
                CREATE OR REPLACE MACRO {catalog}.main.{receipt}() AS {sql.literal(rows.seal)}"""
            database.execute(f"BEGIN; {script}; COMMIT").fetchall()
            rows.file.unlink()


def schema_and_name(table: str) -> tuple[str, str]:
    """The two parts of an output table's name."""
    schema, _, name = table.rpartition(".")
    return schema or "main", name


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
        with _connect_to_read(database, path, timezone) as other:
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
    return [SourceFile(label, copy.stat().st_size, sha256_of_file(copy), lambda _: part)]


@contextmanager
def _connect_to_read(
    database: Database, path: Path, timezone: str
) -> Iterator[duckdb.DuckDBPyConnection]:
    """A ledger's commit replaces its file, and DuckDB would give us one that the caller holds."""
    with connect_file(path, read_only=True, timezone=timezone) as other:
        is_ledger = other.execute("FROM duckdb_views() WHERE view_name = 'decision_log'")
        if not is_ledger.fetchall() or has_wal(path):
            yield other
            return
    latest = shutil.copyfile(path, database.scratch_file(".duckdb"))
    with connect_file(latest, read_only=True, timezone=timezone) as other:
        yield other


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


def _described(path: Path, table: str) -> tuple[str, list[str]] | None:
    """The type and the columns of an output's table, if it is there."""
    with _connect_to_write(path) as database:
        tables = database.execute(_DESCRIPTIONS).fetchall()
    wanted = schema_and_name(fold(table))
    found = (rest for schema, name, *rest in tables if (fold(schema), fold(name)) == wanted)
    return next(((kind, columns) for kind, columns in found), None)


@contextmanager
def _connect_to_write(path: Path) -> Iterator[duckdb.DuckDBPyConnection]:
    compatible = {} if path.exists() else {"storage_compatibility_version": STORAGE_VERSION}
    with ExitStack() as stack:
        try:
            database = stack.enter_context(connect_file(path.resolve(), settings=compatible))
        except duckdb.Error as error:
            if "duckdb_extension" in str(error):  # which it needs for SQLite, say
                raise OSError(_NO_DATABASE) from None
            raise
        # DuckDB opens a CSV file, say, as a view in memory, where a table would be lost.
        stored = """FROM duckdb_databases()
            WHERE database_name = current_database() AND type = 'duckdb' AND path IS NOT NULL"""
        if not database.execute(stored).fetchall():
            raise OSError(_NO_DATABASE)
        yield database


def _seal_in(database: duckdb.DuckDBPyConnection, receipt: str) -> str | None:
    try:
        return str(database.execute(f"SELECT {receipt}()").fetchall()[0][0])
    except duckdb.CatalogException:
        return None
