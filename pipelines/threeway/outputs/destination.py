"""Where an output goes, and the hidden things that go with it.

This is the one place that tells a local destination from a remote one. A local one has its
pending file and its marker beside it. A remote one has its pending file beside the ledger, and
its connector keeps the marker.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path, PurePath
from typing import Any

from threeway.atomic import pending_path
from threeway.ledger import sha256_of
from threeway.outputs.exports import read_headings
from threeway.outputs.markers import MarkerFile, MarkerPlace, RemoteMarker
from threeway.sources.connectors.protocol import Connector, PreparedRows, RemoteConnector
from threeway.sources.connectors.registry import connector_for
from threeway.sources.connectors.tables import schema_and_name
from threeway_core.model.sources import DATE, DESTINATIONS, RUN, File, Location, Table
from threeway_core.policy import Output
from threeway_core.sql.database import Database
from threeway_core.values import fold


@dataclass(frozen=True)
class Destination(ABC):
    """Where one run writes one output."""

    folder: Path
    pattern: Location  # as the spec has it, so it may hold `{run}` and `{date}`
    once: bool  # its rows are never written again
    run: int = 0
    date: str = DATE  # the run's, in the spec's zone
    ledger: Path = field(default=Path("ledger"), compare=False)

    @staticmethod
    def of(
        folder: Path, output: Output, run: int = 0, date: str = DATE, ledger: Path = Path("ledger")
    ) -> "Destination":
        """Where a run writes an output of the spec in `folder`."""
        return _kind(output.destination)(
            folder, output.destination, output.is_once, run, date, ledger
        )

    @staticmethod
    def owed(folder: Path, recorded: dict[str, str], run: int, ledger: Path) -> "Destination":
        """The destination whose `record` an earlier run has kept."""
        pattern: Location
        if "kind" in recorded:
            pattern = DESTINATIONS[recorded["kind"]].model_validate_json(recorded["location"])
        elif recorded["table"]:
            pattern = Table(path=recorded["path"], name=recorded["table"])
        else:
            pattern = File(path=recorded["path"])
        return _kind(pattern)(folder, pattern, True, run, recorded.get("date", DATE), ledger)

    @property
    def location(self) -> Location:
        """The pattern, as it is at this run."""
        return self.pattern.filled({RUN: str(self.run), DATE: self.date})

    @property
    def connector(self) -> Connector[Any]:
        """The connector that writes it."""
        return connector_for(self.pattern)

    @property
    def is_numbered(self) -> bool:
        """Whether its name changes from run to run, or from day to day."""
        return self.pattern.mentions(RUN) or self.pattern.mentions(DATE)

    @property
    def is_appended(self) -> bool:
        """Whether each run adds its rows to those of the runs before."""
        return self.once and not self.pattern.mentions(RUN)

    @property
    def ending(self) -> str:
        """The ending that names the pending file's format."""
        return self.connector.ending(self.location)

    @property
    def record(self) -> dict[str, str]:
        """What a run keeps of it, so that a later run can deliver what is owed."""
        return self._named | ({"date": self.date} if self.pattern.mentions(DATE) else {})

    @property
    def marker_places(self) -> list[MarkerPlace]:
        """A numbered output has a spare beside the ledger, for a consumer that takes the folder."""
        ledger, digest = self.ledger.resolve(), self._digest
        spare = MarkerFile(ledger.with_name(f".{ledger.name}.{digest}.owner"))
        return [self._marker_place, spare] if self.is_numbered else [self._marker_place]

    @property
    def erasure_stem(self) -> Path:
        """What the pending file is named after that has the keys to delete from appended rows."""
        return self.stem.with_name(f"{self.stem.name}.erased")

    def pending(self, seal: str | None) -> Path:
        """The hidden file with the rows that this seal's run owes."""
        assert seal
        return pending_path(self.stem, seal)

    def exists(self) -> bool:
        """Whether the file or the table is there."""
        return self.connector.exists(self.location, self.folder)

    def headings(self, database: Database) -> list[str] | None:
        """The columns of what is there now: none if it is absent or empty, None if it is no table.

        This also finds out, while the run can still be undone, whether a table can be written.
        """
        return self.connector.headings(
            self.location, self.folder, lambda path: read_headings(database, path, self.ending)
        )

    def rehearse(self, seal: str) -> None:
        """Raise, while the run can still be undone, if the pending file would be refused."""
        if isinstance(connector := self.connector, RemoteConnector):
            connector.rehearse(self.location, self.folder, self._rows(seal))

    def put_in_place(self, seal: str | None) -> None:
        """Deliver the pending file, which is gone afterwards."""
        self.connector.write(self.location, self.folder, self._rows(seal))

    def _rows(self, seal: str | None) -> PreparedRows:
        series = sha256_of(PurePath(self.series).name)[:12]
        keys = pending_path(self.erasure_stem, seal) if seal and self.is_appended else None
        erased = keys if keys and keys.exists() else None
        return PreparedRows(self.pending(seal), self.once, series, seal, self.is_appended, erased)

    @property
    def _digest(self) -> str:
        return sha256_of("\0".join(self._named.values()))[:12]

    # What each kind of destination says for itself.

    @property
    @abstractmethod
    def series(self) -> str:
        """A name for the output that is the same at every run, and however it is reached."""

    @property
    @abstractmethod
    def stem(self) -> Path:
        """What the pending files are named after."""

    @property
    @abstractmethod
    def target(self) -> Path:
        """The local file whose permissions the pending file gets."""

    @property
    @abstractmethod
    def _named(self) -> dict[str, str]: ...

    @property
    @abstractmethod
    def _marker_place(self) -> MarkerPlace: ...


class LocalDestination(Destination):
    """A local file, or a table in one."""

    pattern: File | Table

    def __str__(self) -> str:
        return f"{self.target}:{self.table}" if self.table else str(self.target)

    @property
    def target(self) -> Path:
        """The file, or the database that holds the table."""
        return self.folder / self.pattern.filled({RUN: str(self.run), DATE: self.date}).path

    @property
    def table(self) -> str:
        """The table's name at this run, or "" for a file."""
        return getattr(self.location, "name", "")

    @property
    def series(self) -> str:
        parts = PurePath(self.pattern.path).parts
        fixed = list(takewhile(lambda part: RUN not in part and DATE not in part, parts))
        path = self.folder.joinpath(*fixed).resolve()
        if numbered := parts[len(fixed) :]:
            path /= "+".join(numbered)
        table = ".".join(schema_and_name(self._named["table"]))
        return str(_with_digest(path, fold(table)) if self.table else path)

    @property
    def stem(self) -> Path:
        return _with_digest(self.target.resolve(), self.table)

    def pending(self, seal: str | None) -> Path:
        if seal is None:  # format 1 named none
            return self.target.with_name(f".{_with_digest(self.target, self.table).name}.pending")
        return super().pending(seal)

    @property
    def _named(self) -> dict[str, str]:
        return {"path": self.pattern.path, "table": getattr(self.pattern, "name", "")}

    @property
    def _marker_place(self) -> MarkerPlace:
        series = Path(self.series)
        return MarkerFile(series.with_name(f".{series.name}.owner"))


class RemoteDestination(Destination):
    """A place that only its connector can reach, such as a table on a server."""

    def __str__(self) -> str:
        return self.location.label

    @property
    def connector(self) -> RemoteConnector[Any]:
        connector = super().connector
        assert isinstance(connector, RemoteConnector)
        return connector

    @property
    def target(self) -> Path:
        return self.ledger

    @property
    def series(self) -> str:
        return self.connector.series(self.pattern)

    @property
    def stem(self) -> Path:
        ledger = self.ledger.resolve()
        return ledger.with_name(f"{ledger.name}.{self._digest}")

    def holds_data(self) -> bool:
        """Whether a write would destroy anything, or add to it."""
        return self.connector.holds_data(self.location, self.folder)

    @property
    def _named(self) -> dict[str, str]:
        location = self.pattern.model_dump_json(exclude_defaults=True)
        return {"kind": self.pattern.keyword, "location": location}

    @property
    def _marker_place(self) -> MarkerPlace:
        return RemoteMarker(self.connector, self.pattern, self.folder)


def _kind(pattern: Location) -> type[Destination]:
    is_remote = isinstance(connector_for(pattern), RemoteConnector)
    return RemoteDestination if is_remote else LocalDestination


def _with_digest(path: Path, table: str) -> Path:
    return path.with_name(f"{path.name}.{sha256_of(table)[:12]}") if table else path
