"""A table or view in a user's DuckDB database."""

import hashlib
from contextlib import suppress
from pathlib import Path

import duckdb

from pipelines.sources.formats import open_parquet, unreadable
from pipelines.sources.parts import Origin
from threeway_core import sql
from threeway_core.database import Database
from threeway_core.errors import DataError, suggestion
from threeway_core.sources import Table
from threeway_core.values import fold

_TABLES = """SELECT table_name, table_schema || '.' || table_name,
    table_catalog, table_schema, table_name
FROM information_schema.tables WHERE table_catalog = current_database()
ORDER BY table_schema != 'main'"""


def table_origin(
    database: Database, path: Path, source: Table, required: bool, timezone: str
) -> list[Origin]:
    """The table as it is now, in the database file at `path`, which exists.

    It works on a copy: reading a database's bytes would drop any lock that we hold on it.
    """
    label, copy = f"{source.path}:{source.name}", database.scratch_file(".parquet")
    try:
        with _connect(path) as other:
            other.execute(f"SET SESSION TimeZone = {sql.literal(timezone)}")
            tables = other.execute(_TABLES).fetchall()
            found = [t for t in tables if fold(source.name) in map(fold, t[:2])]
            if not found:
                hint = suggestion(source.name, (name for name, *_ in tables))
                if required or hint:
                    raise DataError(f"{path} has no table `{source.name}`", hint)
                return []
            relation = ".".join(map(sql.identifier, found[0][2:]))
            other.execute(f"COPY (FROM {relation}) TO {sql.literal(str(copy))}").fetchall()
    except duckdb.Error as error:
        raise unreadable(str(path), error) from None
    part = open_parquet(database, copy, label)
    with copy.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return [Origin(label, copy.stat().st_size, digest, lambda _: part)]


def _connect(path: Path) -> duckdb.DuckDBPyConnection:
    offline = {"autoinstall_known_extensions": "false"}
    with suppress(duckdb.ConnectionException):
        return duckdb.connect(path.absolute(), read_only=True, config={**offline})
    # The calling program has it open, and a second connection must be made like its first.
    with suppress(duckdb.ConnectionException):
        return duckdb.connect(path.absolute(), read_only=True)
    return duckdb.connect(path.absolute())
