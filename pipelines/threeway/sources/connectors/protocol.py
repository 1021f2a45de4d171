"""What every connector does, and the values that go in and out of one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, Protocol, TypeVar

from threeway.sources.connectors.listing import Listing
from threeway.sources.parts import Conventions
from threeway_core.errors import DataError
from threeway_core.model.sources import Location
from threeway_core.sql.database import Database
from threeway_core.values import fold

Location_contra = TypeVar("Location_contra", bound=Location, contravariant=True)

# The columns of a file that an output may have written, as `Connector.headings` gives them.
HeadingsReader = Callable[[Path | BinaryIO], list[str] | None]


@dataclass(frozen=True)
class SourceLookup:
    """The circumstances in which one source is looked for."""

    database: Database  # in which its rows will be read
    folder: Path  # that its path is relative to
    name: str
    required: bool = False  # otherwise, having nothing yet is normal
    timezone: str = "UTC"
    date_orders: dict[str, dict[str, str]] = field(default_factory=dict)  # by folded source
    named: Sequence[Path] = ()  # by the spec, so none of them is a misspelling of another
    urls: Sequence[str] = ()  # likewise
    columns: Sequence[str] = ()  # that may be read, as far as that is known
    checksums: Path | None = None  # where those of remote files are cached, if not for the user
    is_sample: bool = False  # only headers are wanted, so a few of its files will do

    def conventions(self) -> Conventions:
        """The zone and date orders for its files to share. This enters it in `date_orders`."""
        return Conventions(self.timezone, self.date_orders.setdefault(fold(self.name), {}))


@dataclass(frozen=True)
class PreparedRows:
    """An output's rows, whole and on disk, that wait to be published."""

    file: Path  # beside a local destination or else the ledger, in the format of `Connector.ending`
    once: bool = False  # they must replace nothing, and must not arrive twice
    series: str = ""  # hexadecimal; names the output, and is the same at every run
    seal: str | None = None  # of their run. Format 1 named none.
    appended: bool = False  # they join the rows that are there, though they come `once`
    erased: Path | None = None  # Parquet: the keys whose appended rows must go, in the same write


class OutageError(DataError):
    """A server could not be reached or gave up, so the same run may work later."""


class Connector(Protocol[Location_contra]):
    """Reads and writes one kind of location, such as `file(…)`, whose path starts at `folder`."""

    def list_files(self, location: Location_contra, lookup: SourceLookup) -> Listing:
        """What is there now, each file with its fingerprint and its reader.

        A location that is absent has no files and says what it lacks; an empty one is found.
        """

    def ending(self, location: Location_contra) -> str:
        """The file ending of the format in which rows must be prepared for `write`."""

    def exists(self, location: Location_contra, folder: Path) -> bool:
        """Whether a write would find something in its place."""

    def headings(
        self, location: Location_contra, folder: Path, of_file: HeadingsReader
    ) -> list[str] | None:
        """The columns that a write would replace: none if absent or empty, None if it is no table.

        This raises if it finds that the location cannot be written.
        """

    def write(self, location: Location_contra, folder: Path, rows: PreparedRows) -> None:
        """Publish all of the rows or none. Their file is gone once, and only once, they are there.

        After a crash that leaves the file, it is safe to call this again.
        """


class RemoteConnector(Connector[Location_contra], ABC):
    """A connector whose locations are not paths on this machine, so nothing can lie beside one.

    A `pattern` is an output's location with `{run}` and `{date}` still in it. A failure is a
    `DataError` when reading a source, and otherwise an `OSError`. Neither may quote a secret.
    """

    @abstractmethod
    def series(self, pattern: Location_contra) -> str:
        """The output's name within its store, however a spec spells it. It reaches nothing."""

    @abstractmethod
    def read_marker(self, pattern: Location_contra, folder: Path) -> str | None:
        """The text that says whose the output is, or None. It outlasts the output's rows."""

    @abstractmethod
    def write_marker(self, pattern: Location_contra, folder: Path, text: str | None) -> None:
        """Replace that text atomically. None removes it."""

    @abstractmethod
    def covers(self, location: Location_contra, output: Location_contra, folder: Path) -> bool:
        """Whether a write to `output` would change what a source, or another output, names."""

    @abstractmethod
    def watch(self, location: Location_contra, folder: Path) -> Callable[[], Hashable]:
        """A function for `serve` to poll, whose value changes when the source's data does."""

    def holds_data(self, location: Location_contra, folder: Path) -> bool:
        """Whether there is anything to lose. If so, and there is no marker, it is not ours."""
        return self.exists(location, folder)

    def rehearse(self, location: Location_contra, folder: Path, rows: PreparedRows) -> None:
        """Raise if it can be told, without changing anything, that `write` would fail."""

    def local_file(self, location: Location_contra, folder: Path) -> Path | None:
        """The file that holds the location, if it has one on this machine after all."""
        return None
