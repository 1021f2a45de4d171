"""SQLite's dialect."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from threeway.sources.databases.addresses import sqlite_name
from threeway.sources.databases.session import WritingSession
from threeway_core import sql

# The second keeps an erased item out of the free pages of the file.
_SETTINGS = ("PRAGMA busy_timeout = 30000", "PRAGMA secure_delete = true")
_BATCH_ROWS = 65_536

# A column has no one type here. The driver guesses one from the first rows, and then rounds what
# does not fit it, or fails. So each cell comes as exact text, and the spec says what it is.
_AS_TEXT = f"""CASE WHEN typeof({{0}}) = 'blob' THEN hex({{0}})
    WHEN typeof({{0}}) = 'real' AND abs({{0}}) < {2**53} AND {{0}} = CAST({{0}} AS INTEGER)
    THEN CAST(CAST({{0}} AS INTEGER) AS TEXT) ELSE CAST({{0}} AS TEXT) END"""


class SqliteSession(WritingSession):
    """A connection to an SQLite file, which only a write creates."""

    module, extra, system = "adbc_driver_sqlite", "sqlite", "SQLite"
    outages = re.compile("is locked|is busy")

    def _connect(self, driver: Any) -> Any:
        path = Path(self.address.uri)
        if self.writes:
            path.parent.mkdir(parents=True, exist_ok=True)
        elif not path.is_file():
            raise OSError("there is no such file")
        # Read-only mode could not roll back the journal of a writer that was killed.
        mode = "rwc" if self.writes else "rw"
        connection = driver.connect(f"{path.as_uri()}?mode={mode}", autocommit=True)
        for setting in _SETTINGS:
            with connection.cursor() as cursor:
                cursor.executescript(setting)
        return connection

    def begin_reading(self, timezone: str) -> None:
        self.run("PRAGMA query_only = true", "BEGIN")

    def begin_writing(self) -> None:
        self.run("BEGIN IMMEDIATE")

    def _readable(self, subquery: str, only_headings: bool) -> tuple[list[str], str]:
        with self.cursor() as cursor:
            found = cursor.execute(f"SELECT * FROM {subquery} LIMIT 0").fetch_arrow_table()
        # SQLite calls a second `id` `id:1`, which would hide that there are two.
        stems = [re.sub(r":\d+$", "", name) for name in found.column_names]
        names = [
            stem if stems.count(stem) > 1 else one
            for stem, one in zip(stems, found.column_names, strict=True)
        ]
        cells = [f"c{place}" for place in range(len(names))]
        # A first row of text settles the driver's guess. `_batches` drops it.
        select = f"""WITH threeway_rows({", ".join(cells)}) AS {subquery}
            SELECT {", ".join(["''"] * len(cells))} UNION ALL
            SELECT {", ".join(map(_AS_TEXT.format, cells))} FROM threeway_rows"""
        return names, select + " LIMIT 1" * only_headings

    def _batches(self, reader: Any) -> Iterator[Any]:
        """The driver's are small, and each would be a row group."""
        held = [reader.read_next_batch().slice(1)]
        for batch in reader:
            if len(held) * len(batch) >= _BATCH_ROWS:
                yield pa.concat_batches(held)
                held = []
            held.append(batch)
        yield pa.concat_batches(held)

    def table(self, name: str) -> tuple[str, str]:
        return "main", sqlite_name(name)

    def columns(self, schema: str, name: str) -> dict[str, str] | None:
        table = sql.literal(name)
        others = f"WHERE name = {table} COLLATE NOCASE AND type IN ('view', 'index')"
        if self.rows(f"SELECT 1 FROM sqlite_master {others}"):
            return None
        return dict(self.rows(f"SELECT name, type FROM pragma_table_info({table})"))

    def column_type(self, kind: Any) -> str:
        if pa.types.is_integer(kind) or pa.types.is_boolean(kind):
            return "INTEGER"
        return "REAL" if pa.types.is_floating(kind) else "TEXT"
