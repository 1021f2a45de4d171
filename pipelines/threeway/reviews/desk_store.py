"""The desk's SQLite file: claims, notes, and confirmed answers on their way into the ledger.

It has a rollback journal, not a log, so that at rest it is one file with no old pages beside it.
"""

import json
import sqlite3
import threading
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

from threeway.ledger import Key
from threeway_core.errors import ThreewayError

_APPLICATION_ID, _VERSION = 0x33574459, 1
_BUSY_SECONDS = 30
_TABLES = {
    "claims": "key TEXT PRIMARY KEY, person TEXT UNIQUE, reviewer TEXT, until TEXT",
    "notes": "key TEXT, person TEXT, reviewer TEXT, note TEXT, left_at TEXT",
    "reveals": "key TEXT, event INTEGER, person TEXT, UNIQUE (event, key, person)",
    # `state` goes from `waiting` to `recorded`, or to `returned` and then `dismissed`. `run` and
    # `seal` tell the ledger that an answer was given on from another that has taken its place.
    "answers": """place INTEGER PRIMARY KEY, receipt TEXT UNIQUE, key TEXT, event INTEGER,
        is_audit INTEGER, approvals INTEGER,
        person TEXT, reviewer TEXT, has_account INTEGER, is_supervisor INTEGER,
        decision TEXT, reason TEXT, note TEXT, terms TEXT, answered_at TEXT, run INTEGER, seal TEXT,
        seen_run INTEGER, state TEXT, settled_at TEXT, problem TEXT, changes TEXT""",
}
_INDEXES = ("notes (key)", "answers (event)", "answers (state)")
_TIMES = ("until", "left_at", "answered_at", "settled_at")

Row = dict[str, Any]


class DeskStore:
    """A connection to the file, which threads may share. Keys are tuples, and times are in UTC."""

    def __init__(self, path: Path) -> None:
        self.path, self._lock = path, threading.RLock()
        with self._using():
            if not path.exists():  # closing any handle on it would drop this process's locks
                path.touch(0o600)
            self._connection = sqlite3.connect(
                path, _BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
        try:
            self._prepare()
        except BaseException:
            self.close()
            raise

    def _prepare(self) -> None:
        self.run("PRAGMA synchronous = EXTRA")
        self.run("PRAGMA secure_delete = ON")
        self.run("PRAGMA temp_store = MEMORY")
        with self.transaction():
            if not self.rows("SELECT 1 FROM sqlite_master"):
                for name, columns in _TABLES.items():
                    self.run(f"CREATE TABLE {name} ({columns})")
                for number, columns in enumerate(_INDEXES):
                    self.run(f"CREATE INDEX index_{number} ON {columns}")
                self.run(f"PRAGMA application_id = {_APPLICATION_ID}")
                self.run(f"PRAGMA user_version = {_VERSION}")
            [found] = self.rows("SELECT * FROM pragma_application_id, pragma_user_version")
        if tuple(found.values()) != (_APPLICATION_ID, _VERSION):
            hint = "upgrade threeway or, if it is another program's, move it away"
            raise ThreewayError(f"{self.path} is not a desk's file of this version", hint)

    def close(self) -> None:
        """Close the connection."""
        with self._lock:
            self._connection.close()

    @contextmanager
    def _using(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except (sqlite3.Error, OSError) as error:
            hint = (
                "it may hold confirmed answers, so mend its permissions or its disk, or restore it"
            )
            cause = getattr(error, "strerror", None) or error
            raise ThreewayError(f"{self.path} cannot be used: {cause}", hint) from None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Within it nobody else writes. When it ends well, its changes are on disk."""
        with self._using(), self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            yield

    def run(self, statement: str, *values: object) -> None:
        """Execute a statement."""
        self.rows(statement, *values)

    def rows(self, query: str, *values: object) -> list[Row]:
        """A query's rows, by column name."""
        with self._using():
            cursor = self._connection.execute(query, [_stored(value) for value in values])
            names = [column[0] for column in cursor.description or ()]
            return [dict(map(_loaded, names, row)) for row in cursor]

    def insert(self, table: str, row: Mapping[str, object], on_conflict: str = "ABORT") -> None:
        """Add a row to a table."""
        columns, marks = ", ".join(row), ", ".join("?" * len(row))
        self.run(
            f"INSERT OR {on_conflict} INTO {table} ({columns}) VALUES ({marks})", *row.values()
        )

    def waiting(self) -> int:
        """How many confirmed answers are not yet known to be in the ledger."""
        return int(self.rows("SELECT count(*) AS n FROM answers WHERE state = 'waiting'")[0]["n"])

    def item_keys(self) -> list[Key]:
        """The key of each item of which it holds anything."""
        query = " UNION ".join(f"SELECT key FROM {table}" for table in _TABLES)
        return [row["key"] for row in self.rows(query)]

    def erase(self, keys: Collection[Key]) -> None:
        """Take all that it holds on these items out of the file."""
        listed = json.dumps([_stored(key) for key in keys])
        with self.transaction():
            for table in _TABLES:
                self.run(
                    f"DELETE FROM {table} WHERE key IN (SELECT value FROM json_each(?))", listed
                )
        self.run("VACUUM")  # a page that was split may keep a copy of a cell

    def content(self) -> bytes:
        """The bytes of a whole copy of it."""
        with self.transaction():
            return self._connection.serialize()


def _stored(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat(timespec="microseconds")
    return json.dumps(value, ensure_ascii=False) if isinstance(value, tuple) else value


def _loaded(name: str, value: Any) -> tuple[str, Any]:
    if name in _TIMES and value:
        return name, datetime.fromisoformat(value)
    return name, tuple(json.loads(value)) if name == "key" else value
