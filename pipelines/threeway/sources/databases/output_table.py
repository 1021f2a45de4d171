"""An output's table in a database, and the notes that say whose it is and what it has been given.

The rows are deleted and inserted, and the table is never dropped. So it keeps its grants, indexes
and views, and a reader sees the old rows until it sees all the new.
"""

import json
from pathlib import Path

import pyarrow.parquet as pq

from threeway.sources.connectors.protocol import PreparedRows
from threeway.sources.databases.session import WritingSession
from threeway.sources.parts import path_literal
from threeway_core import sql
from threeway_core.model.sources import NOTES_TABLE
from threeway_core.policy import DECISION_COLUMNS
from threeway_core.sql.database import Database

_IN_UTC = ("decided_at", "deferred_since")
_BATCH_ROWS = 65_536
_PLAIN = dict.fromkeys(("BOOLEAN", "BIGINT", "DOUBLE", "DATE", "TIMESTAMP"), "{}")
_PLAIN["INTEGER"] = "{}::BIGINT"
# PostgreSQL has no NUL in text, and one row with it would hold up all later changes.
_TEXT = "replace({}::VARCHAR, chr(0), chr(65533))"


class OutputTable:
    """The table of this name, which need not be there yet."""

    def __init__(self, session: WritingSession, name: str) -> None:
        self._session = session
        self._schema, self._name = session.table(name)
        self._table = f"{sql.identifier(self._schema)}.{sql.identifier(self._name)}"
        self._notes = f"{sql.identifier(self._schema)}.{NOTES_TABLE}"

    @property
    def place(self) -> tuple[str, str]:
        """Its schema and its name, as the database has them."""
        return self._schema, self._name

    def columns(self) -> dict[str, str] | None:
        """Its column types by name: none if it is absent, and None if it is no table."""
        return self._session.columns(self._schema, self._name)

    def has_rows(self) -> bool:
        """Whether it is there, and not empty."""
        some = f"SELECT 1 FROM {self._table} LIMIT 1"
        return self.columns() != {} and bool(self._session.rows(some))

    def owner(self) -> str | None:
        """The marker of the ledger that it belongs to."""
        is_noted = self._session.columns(self._schema, NOTES_TABLE)
        return self._note(f"owner of {self._name}") if is_noted else None

    def set_owner(self, marker: str | None) -> None:
        """Replace the marker, or remove it."""
        self._begin()
        self._set_note(f"owner of {self._name}", marker)
        self._session.run("COMMIT")

    def write(self, rows: PreparedRows, is_rehearsal: bool = False) -> None:
        """Put the rows in, in one transaction with a receipt, unless there is one for them.

        A rehearsal commits nothing, and takes no rows unless they must be converted.
        """
        session, receipt = self._session, f"last delivery of {self._name}"
        self._begin()
        # This waits for any earlier attempt whose client is gone, but whose commit is under way.
        self._set_note(f"lock of {self._name}", None)
        if rows.once and self._note(receipt) == rows.seal:
            return
        if rows.once and not rows.appended and self.columns() != {}:
            raise OSError("another table has taken its name")
        with Database() as database:
            self._insert(database, rows, is_rehearsal)
        if rows.erased:
            self._erase(rows.erased)
        self._set_note(receipt, rows.seal)
        session.run("ROLLBACK" if is_rehearsal else "COMMIT")

    def _insert(self, database: Database, rows: PreparedRows, is_rehearsal: bool) -> None:
        session, query = self._session, _plain_rows(database, rows.file)
        stream = database.connection.sql(f"{query} LIMIT 0").to_arrow_reader()
        ours = {column.name: session.column_type(column.type) for column in stream.schema}
        theirs = self._with_columns(ours, keeps_others=rows.appended)
        casts = theirs if session.needs_casts(ours, theirs) else None
        if is_whole := bool(casts) or not is_rehearsal:
            stream = database.connection.sql(query).to_arrow_reader(_BATCH_ROWS)
        if not rows.once:
            session.refuse_emptying(self._schema, self._name)
            session.run(f"DELETE FROM {self._table}" + ("" if is_whole else " WHERE 1 = 0"))
        session.insert(self._schema, self._name, stream, casts)

    def _erase(self, keys: Path) -> None:
        """Delete the rows that earlier runs appended for the items with these keys."""
        table = pq.read_table(keys)
        with self._session.cursor() as cursor:
            cursor.adbc_ingest("threeway_erased", table, "create", temporary=True)
        cells = ", ".join(f"CAST({sql.identifier(name)} AS text)" for name in table.column_names)
        theirs = f"({cells}) IN (SELECT * FROM threeway_erased)"
        self._session.run(f"DELETE FROM {self._table} WHERE {theirs}")

    def _begin(self) -> None:
        session = self._session
        session.begin_writing()
        if not session.columns(self._schema, NOTES_TABLE):
            session.create_schema(self._schema)
            session.run(f"CREATE TABLE {self._notes} (name text PRIMARY KEY, value text)")

    def _with_columns(self, ours: dict[str, str], keeps_others: bool) -> dict[str, str]:
        """Create or alter the table, and give its types. A type that someone chose stays."""
        theirs = self.columns()
        if theirs is None:
            raise OSError("it is not a table")
        # In a column that we made for numbers, the text 007 would become 7.
        note = f"columns of {self._name}"
        made = json.loads(self._note(note) or "{}")
        self._set_note(note, json.dumps(made | ours))
        retyped = [name for name in ours if ours[name] != theirs.get(name, "") == made.get(name)]
        if retyped and keeps_others:
            name = retyped[0]
            raise OSError(
                f"`{name}` is now {ours[name]}, so alter its column, which is {made[name]}"
            )
        old = retyped + [name for name in theirs if name not in ours and not keeps_others]
        kept = {name: kind for name, kind in theirs.items() if name not in old}
        new = [f"{sql.identifier(name)} {ours[name]}" for name in ours if name not in kept]
        if theirs:
            changes = [f"DROP COLUMN {sql.identifier(name)}" for name in old]
            changes += [f"ADD COLUMN {one}" for one in new]
            self._session.run(*(f"ALTER TABLE {self._table} {change}" for change in changes))
        else:
            self._session.run(f"CREATE TABLE {self._table} ({', '.join(new)})")
        return ours | kept

    def _note(self, name: str) -> str | None:
        query = f"SELECT value FROM {self._notes} WHERE name = {sql.literal(name)}"
        return next((value for (value,) in self._session.rows(query)), None)

    def _set_note(self, name: str, value: str | None) -> None:
        self._session.run(
            f"""INSERT INTO {self._notes} VALUES ({sql.literal(name)}, {sql.literal(value)})
            ON CONFLICT (name) DO UPDATE SET value = excluded.value"""
        )


def _plain_rows(database: Database, file: Path) -> str:
    """A query for the prepared rows, in the few types that every dialect has."""
    rows = f"read_parquet({path_literal(file)}, hive_partitioning = false)"
    types = database.column_types(rows)
    in_utc = _IN_UTC if set(DECISION_COLUMNS) <= set(types) else ()
    cells = {
        name: ("{}::TIMESTAMPTZ" if name in in_utc else _PLAIN.get(kind, _TEXT)).format(
            sql.identifier(name)
        )
        for name, kind in types.items()
    }
    return f"SELECT {sql.select_list(cells)} FROM {rows}"
