"""What every connector does, and the values that go in and out of one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, TypeVar

from threeway.sources.connectors.listing import Listing
from threeway.sources.parts import Conventions
from threeway_core.model.sources import Source
from threeway_core.sql.database import Database
from threeway_core.values import fold

Location_contra = TypeVar("Location_contra", bound=Source, contravariant=True)

# The columns of a local file that an output may have written, as `Connector.headings` gives them.
HeadingsReader = Callable[[Path], list[str] | None]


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

    def conventions(self) -> Conventions:
        """The zone and date orders for its files to share. This enters it in `date_orders`."""
        return Conventions(self.timezone, self.date_orders.setdefault(fold(self.name), {}))


@dataclass(frozen=True)
class PreparedRows:
    """An output's rows, whole and on disk, that wait to be published."""

    file: Path  # on the destination's file system, in the format of `Connector.ending`
    once: bool = False  # they must replace nothing, and must not arrive twice
    series: str = ""  # hexadecimal; names the output, and is the same at every run
    seal: str | None = None  # of their run. Format 1 named none.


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
