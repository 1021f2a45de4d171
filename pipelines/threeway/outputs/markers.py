"""The marker that names an output's owner, and the places where it is kept."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Protocol

from threeway.atomic import replacing
from threeway.ledger import Ledger, RunRecord
from threeway.sources.connectors.protocol import RemoteConnector
from threeway_core.errors import ThreewayError
from threeway_core.model.sources import Location


class MarkerPlace(Protocol):
    """Where one marker's text is kept."""

    @property
    def folder(self) -> Path | None:
        """What the ledger's path in it is relative to, if the two can be moved together."""

    def read(self) -> str | None:
        """The text, or None where there is no marker."""

    def write(self, text: str | None) -> None:
        """Replace the text atomically. None removes the marker."""


@dataclass(frozen=True)
class MarkerFile:
    """A marker in a hidden local file."""

    path: Path

    def __str__(self) -> str:
        return str(self.path)

    @property
    def folder(self) -> Path:
        return self.path.parent

    def read(self) -> str | None:
        try:
            return self.path.read_text(encoding="utf-8")
        except (FileNotFoundError, NotADirectoryError):
            return None

    def write(self, text: str | None) -> None:
        if text is None:
            self.path.unlink()
            return
        with replacing(self.path) as pending:
            pending.write_text(text, encoding="utf-8")


@dataclass(frozen=True)
class RemoteMarker:
    """A marker that a connector keeps with the output, where every ledger finds it."""

    connector: RemoteConnector[Location]
    pattern: Location
    home: Path  # the spec's folder

    def __str__(self) -> str:
        return f"the marker of {self.pattern.label}"

    @property
    def folder(self) -> Path | None:
        file = self.connector.local_file(self.pattern, self.home)
        return file.resolve().parent if file else None

    def read(self) -> str | None:
        return self.connector.read_marker(self.pattern, self.home)

    def write(self, text: str | None) -> None:
        self.connector.write_marker(self.pattern, self.home, text)


@dataclass(frozen=True)
class Marker:
    """A ledger at one run, as the owner of an output."""

    ledger: Path
    run: int
    seal: str
    last_event: int

    @classmethod
    def of(cls, ledger: Ledger, record: RunRecord) -> "Marker":
        """The marker for one of a ledger's runs."""
        return cls(ledger.path.resolve(), record.run, record.seal, record.last_event)

    @classmethod
    def read(cls, place: MarkerPlace) -> "Marker | None":
        """The marker in a place, or None where there is none."""
        try:
            if (text := place.read()) is None:
                return None
            stored = json.loads(text)
            ledger = ((place.folder or Path()) / stored["ledger"]).resolve()
            return cls(ledger, int(stored["run"]), stored["seal"], int(stored["last_event"]))
        except (ValueError, TypeError, KeyError):
            raise ThreewayError(
                f"{place} should say whose an output is, but is damaged", "move it away"
            ) from None

    def write(self, place: MarkerPlace) -> None:
        """Store it, with the ledger's path relative to the marker where that is a local one."""
        ledger, folder = self.ledger, place.folder
        if folder and ledger.anchor == folder.anchor:  # no relative path leads to another drive
            ledger = Path(os.path.relpath(ledger, folder))
        place.write(json.dumps(asdict(self) | {"ledger": ledger.as_posix()}) + "\n")

    def names(self, ledger: Ledger) -> bool:
        """Whether this is that very ledger, at its last run or an earlier one."""
        return self.ledger == ledger.path.resolve() and self.seal == ledger.seal_at(self.run)
