"""The connector for `sql(…)`: a query or a table in a database that ADBC reaches."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from threeway.atomic import remove_durably
from threeway.options import clock
from threeway.sources.connectors.checksums import sha256_of_file
from threeway.sources.connectors.listing import Listing
from threeway.sources.connectors.protocol import (
    HeadingsReader,
    PreparedRows,
    RemoteConnector,
    SourceLookup,
)
from threeway.sources.databases.addresses import Address, sqlite_name
from threeway.sources.databases.moments import Moment, connect
from threeway.sources.databases.watermarks import next_since
from threeway.sources.formats.files import open_parquet
from threeway.sources.parts import SourceFile
from threeway_core import sql
from threeway_core.errors import DataError
from threeway_core.model.sources import Sql
from threeway_core.sql.database import Database

if TYPE_CHECKING:
    from threeway.sources.databases.output_table import OutputTable


class SqlConnector(RemoteConnector[Sql]):
    """Databases. The fingerprint is of a Parquet copy, and a write is one transaction.

    A source is never absent: what cannot be read, for whatever reason, is an error.
    """

    def list_files(self, location: Sql, lookup: SourceLookup) -> Listing:
        address = Address.of(location.database, lookup.folder)
        query = _select(location, address)
        moment, label = Moment.of(lookup.database), f"{address.label}:{lookup.name}"
        if (copy := moment.copies.get(asked := (address, query, lookup.is_sample))) is None:
            copy = lookup.database.scratch_file(".parquet")
            with moment.reading(address, lookup.name, lookup.timezone) as session:
                session.copy(query, copy, only_headings=lookup.is_sample)
            moment.copies[asked] = copy
        part = open_parquet(lookup.database, copy, label)
        origin = SourceFile(label, copy.stat().st_size, sha256_of_file(copy), lambda _: part)
        return Listing([replace(origin, conventions=lookup.conventions())])

    def watch(self, location: Sql, folder: Path) -> Callable[[], Hashable]:
        return _Watcher(location, folder).look

    def ending(self, location: Sql) -> str:
        return ".parquet"

    def series(self, pattern: Sql) -> str:
        return pattern.query.lower().rpartition(".")[2]

    def local_file(self, location: Sql, folder: Path) -> Path | None:
        try:
            return Address.of(location.database, folder).file
        except DataError:  # whatever needs the database will say so
            return None

    def covers(self, location: Sql, output: Sql, folder: Path) -> bool:
        theirs, ours = location.query.lower(), output.query.lower()
        is_alike = sqlite_name(theirs) == sqlite_name(ours)
        is_bare = theirs == self.series(output) or ours == self.series(location)
        if not (is_alike or (is_bare and location.is_table)):
            return False
        address = Address.of(output.database, folder)
        if address != Address.of(location.database, folder):
            return False
        if theirs == ours or address.system == "sqlite":
            return is_alike
        try:  # only the server knows which schema a bare name is in
            with _table(location, folder) as one, _table(output, folder) as other:
                return one.place == other.place
        except OSError:  # whatever needs the database will say so
            return False

    def exists(self, location: Sql, folder: Path) -> bool:
        with _looking(location, folder) as table:
            return table is not None and table.columns() != {}

    def holds_data(self, location: Sql, folder: Path) -> bool:
        with _looking(location, folder) as table:
            return table is not None and table.has_rows()

    def headings(self, location: Sql, folder: Path, of_file: HeadingsReader) -> list[str] | None:
        with _looking(location, folder) as table:
            columns = table.columns() if table else {}
        return None if columns is None else list(columns)

    def read_marker(self, pattern: Sql, folder: Path) -> str | None:
        with _looking(pattern, folder) as table:
            return table.owner() if table else None

    def write_marker(self, pattern: Sql, folder: Path, text: str | None) -> None:
        with _table(pattern, folder, writes=True) as table:
            table.set_owner(text)

    def rehearse(self, location: Sql, folder: Path, rows: PreparedRows) -> None:
        with _table(location, folder, writes=True) as table:
            table.write(rows, is_rehearsal=True)

    def write(self, location: Sql, folder: Path, rows: PreparedRows) -> None:
        with _table(location, folder, writes=True) as table:
            table.write(rows)
        if rows.erased:  # first, as it is the other file that says that a delivery is owed
            rows.erased.unlink()
        remove_durably(rows.file)


class _Watcher:
    """Tells when a query's rows have changed. With `$since`, it looks only at the recent ones."""

    def __init__(self, source: Sql, folder: Path) -> None:
        self._source, self._folder = source, folder
        self._since: str | None = None

    def look(self) -> Hashable:
        source, address = self._source, Address.of(self._source.database, self._folder)
        with Database() as database, Moment.of(database).reading(address, "it", "UTC") as session:
            if source.since:
                name, copy = source.since.column.rpartition(".")[2], database.scratch_file("")
                recent = source.select(self._since)
                session.copy(f"SELECT max({name}) AS {name} FROM ({recent}\n) recent", copy)
                part = open_parquet(database, copy, address.label)
                since = next_since(database, part, source, clock(None), "UTC")
                self._since = since or self._since
            query, copy = _select(source, address, self._since), database.scratch_file("")
            if digest := session.digest(query):
                return digest
            session.copy(query, copy)
            return sha256_of_file(copy)


def _select(source: Sql, address: Address, since: str | None = None) -> str:
    if source.is_table and address.system == "sqlite":
        return f"SELECT * FROM {sql.identifier(sqlite_name(source.query))}"
    return source.select(since)


@contextmanager
def _table(location: Sql, folder: Path, writes: bool = False) -> Iterator["OutputTable"]:
    from threeway.sources.databases.output_table import OutputTable
    from threeway.sources.databases.session import WritingSession

    address = Address.of(location.database, folder)
    if address.system == "other":
        raise OSError("only PostgreSQL and SQLite can hold an output")
    with connect(address, writes) as session:
        assert isinstance(session, WritingSession)
        if not writes:
            session.begin_reading("UTC")
        yield OutputTable(session, location.query)


@contextmanager
def _looking(location: Sql, folder: Path) -> Iterator["OutputTable | None"]:
    """An output's table, or None where its file is still to be made."""
    file = Address.of(location.database, folder).file
    if file and not file.exists():
        yield None
        return
    with _table(location, folder) as table:
        yield table
