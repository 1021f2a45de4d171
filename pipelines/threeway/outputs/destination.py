"""The file or the table that an output goes to, and the hidden files that go with it."""

from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path, PurePath
from typing import Any

from threeway.atomic import pending_path
from threeway.ledger import sha256_of
from threeway.outputs.exports import read_headings
from threeway.sources.connectors.protocol import Connector, PreparedRows
from threeway.sources.connectors.registry import CONNECTORS
from threeway.sources.connectors.tables import schema_and_name as schema_and_name
from threeway_core.model.sources import File, Table
from threeway_core.policy import Output
from threeway_core.sql.database import Database
from threeway_core.values import fold

_RUN = "{run}"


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
        """Where the run of this number writes an output of the spec in `folder`."""
        table = getattr(output.destination, "name", "")
        return cls(folder, output.destination.path, table, run, output.is_once)

    def __str__(self) -> str:
        return f"{self.target}:{self.table}" if self.table else str(self.target)

    @property
    def target(self) -> Path:
        """The file, or the database that holds the table."""
        return self.folder / self._location.path

    @property
    def table(self) -> str:
        """The table's name at this run, or "" for a file."""
        return self.table_pattern.replace(_RUN, str(self.run))

    @property
    def is_numbered(self) -> bool:
        """Whether each run writes to a name of its own."""
        return _RUN in self.path_pattern or _RUN in self.table_pattern

    @property
    def ending(self) -> str:
        """The ending that names the pending file's format."""
        return self._connector.ending(self._location)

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
        """The hidden file with the rows that this seal's run owes. Format 1 named no seal."""
        if seal is None:
            return self.target.with_name(f".{_with_digest(self.target, self.table).name}.pending")
        return pending_path(self.stem, seal)

    def exists(self) -> bool:
        """Whether the file or the table is there."""
        return self._connector.exists(self._location, self.folder)

    def headings(self, database: Database) -> list[str] | None:
        """The columns of what is there now: none if it is absent or empty, None if it is no table.

        This also finds out, while the run can still be undone, whether a table can be written.
        """
        return self._connector.headings(
            self._location, self.folder, lambda path: read_headings(database, path, self.ending)
        )

    def put_in_place(self, seal: str | None) -> None:
        """Deliver the pending file, which is gone afterwards."""
        rows = PreparedRows(self.pending(seal), self.once, sha256_of(self.series.name)[:12], seal)
        self._connector.write(self._location, self.folder, rows)

    @property
    def _location(self) -> File | Table:
        path = self.path_pattern.replace(_RUN, str(self.run))
        return Table(path=path, name=self.table) if self.table else File(path=path)

    @property
    def _connector(self) -> Connector[Any]:
        return CONNECTORS[self._location.keyword]


def _with_digest(path: Path, table: str) -> Path:
    return path.with_name(f"{path.name}.{sha256_of(table)[:12]}") if table else path
