"""The file or the table that an output goes to, and the hidden files that go with it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path, PurePath

import duckdb

from threeway.atomic import pending_path, replace_durably
from threeway.ledger import schema
from threeway.ledger.companions import refuse_foreign_wal, start_private_wal
from threeway.ledger.records import sha256_of
from threeway.outputs.exports import read_headings
from threeway.sources.parts import path_literal
from threeway_core import sql
from threeway_core.policy import Output
from threeway_core.sql.database import Database, connect_file
from threeway_core.values import fold

_RUN = "{run}"
_NO_DATABASE = "it is not a DuckDB database"
_TABLES = """SELECT table_schema, table_name, table_type,
    list(column_name ORDER BY ordinal_position)
FROM information_schema.tables JOIN information_schema.columns
    USING (table_catalog, table_schema, table_name)
WHERE table_catalog = current_database() GROUP BY ALL"""


@dataclass(frozen=True)
class Destination:
    """Where one run writes one output. The patterns are the spec's, and may hold `{run}`."""

    folder: Path
    path_pattern: str
    table_pattern: str
    run: int
    once: bool  # it is never written again

    @classmethod
    def of(cls, folder: Path, output: Output, run: int) -> "Destination":
        table = getattr(output.destination, "name", "")
        return cls(folder, output.destination.path, table, run, output.changes)

    def __str__(self) -> str:
        return f"{self.target}:{self.table}" if self.table else str(self.target)

    @property
    def target(self) -> Path:
        return self.folder / self.path_pattern.replace(_RUN, str(self.run))

    @property
    def table(self) -> str:
        return self.table_pattern.replace(_RUN, str(self.run))

    @property
    def is_numbered(self) -> bool:
        return _RUN in self.path_pattern or _RUN in self.table_pattern

    @property
    def ending(self) -> str:
        """That of the pending file. A table waits as Parquet."""
        return ".parquet" if self.table else self.target.suffix.lower()

    @property
    def series(self) -> Path:
        """A name for the output that is the same at every run, and by whatever link it is found."""
        parts = PurePath(self.path_pattern).parts
        fixed = list(takewhile(lambda part: _RUN not in part, parts))
        path = self.folder.joinpath(*fixed).resolve()
        if numbered := parts[len(fixed) :]:
            path /= "+".join(numbered)
        table = ".".join(schema_and_name(self.table_pattern))
        return _with_digest(path, fold(table)) if self.table else path

    @property
    def stem(self) -> Path:
        """What the pending files are named after."""
        return _with_digest(self.target.resolve(), self.table)

    def pending(self, seal: str | None) -> Path:
        """The rows that the run with this seal has yet to deliver. Format 1 named no seal."""
        if seal is None:
            return self.target.with_name(f".{_with_digest(self.target, self.table).name}.pending")
        return pending_path(self.stem, seal)

    def exists(self) -> bool:
        return self.target.exists() and not (self.table and self._described() is None)

    def headings(self, database: Database) -> list[str] | None:
        """The columns of what is there now: none if it is absent or empty, None if it is no table.

        This also finds out, while the run can still be undone, whether a table can be written.
        """
        if self.target.is_dir():
            raise OSError("it is a folder")
        if self.table:
            refuse_foreign_wal(self.target)
        if not self.target.exists():
            return []
        if not self.table:
            return read_headings(database, self.target, self.ending)
        kind, columns = self._described() or ("", [])
        return None if kind == "VIEW" else columns

    def put_in_place(self, seal: str | None) -> None:
        """Deliver the pending file, which is gone afterwards."""
        if self.table:
            return self._load(seal)
        if self.once and self.target.exists():
            raise OSError("another file has taken its name")
        return replace_durably(self.pending(seal), self.target.resolve())

    def _load(self, seal: str | None) -> None:
        """The table and the pending file cannot change together, so a receipt is committed too."""
        pending = self.pending(seal)
        rows = f"read_parquet({path_literal(pending)}, hive_partitioning = false)"
        receipt = f"threeway_delivered_{sha256_of(self.series.name)[:12]}"
        with self._connect() as database:
            start_private_wal(self.target)
            [(catalog,)] = database.execute("SELECT current_database()").fetchall()
            catalog, place, name = map(sql.identifier, (catalog, *schema_and_name(self.table)))
            script = f"CREATE SCHEMA IF NOT EXISTS {catalog}.{place};"
            if not self.once:
                script += f"CREATE OR REPLACE TABLE {catalog}.{place}.{name} AS FROM {rows}"
            elif seal is None:
                script += f"CREATE TABLE IF NOT EXISTS {catalog}.{place}.{name} AS FROM {rows}"
            elif _seal_in(database, receipt) != seal:
                # A macro, so that no list of tables shows it to a consumer.
                script += f"""CREATE TABLE {catalog}.{place}.{name} AS FROM {rows};
                CREATE OR REPLACE MACRO {catalog}.main.{receipt}() AS {sql.literal(seal)}"""
            database.execute(f"BEGIN; {script}; COMMIT").fetchall()
            pending.unlink()

    def _described(self) -> tuple[str, list[str]] | None:
        with self._connect() as database:
            tables = database.execute(_TABLES).fetchall()
        wanted = schema_and_name(fold(self.table))
        found = (rest for place, name, *rest in tables if (fold(place), fold(name)) == wanted)
        return next(((kind, columns) for kind, columns in found), None)

    @contextmanager
    def _connect(self) -> Iterator[duckdb.DuckDBPyConnection]:
        is_new = not self.target.exists()
        compatible = {"storage_compatibility_version": schema.STORAGE_VERSION} if is_new else {}
        with ExitStack() as stack:
            try:
                database = stack.enter_context(
                    connect_file(self.target.resolve(), settings=compatible)
                )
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


def schema_and_name(table: str) -> tuple[str, str]:
    """The two parts of an output table's name."""
    place, _, name = table.rpartition(".")
    return place or "main", name


def _with_digest(path: Path, table: str) -> Path:
    return path.with_name(f"{path.name}.{sha256_of(table)[:12]}") if table else path


def _seal_in(database: duckdb.DuckDBPyConnection, receipt: str) -> str | None:
    try:
        return str(database.execute(f"SELECT {receipt}()").fetchall()[0][0])
    except duckdb.CatalogException:
        return None
