"""The connector for `file(…)`: a local file, or all that a glob matches."""

from pathlib import Path, PurePath

from threeway.atomic import replace_durably
from threeway.sources.connectors.checksums import checksums
from threeway.sources.connectors.file_readiness import Stamp, settled_stamps, stamp
from threeway.sources.connectors.listing import (
    Listing,
    blaming_path,
    listing_of,
    matching_files,
    unmatched,
)
from threeway.sources.connectors.protocol import (
    Connector,
    HeadingsReader,
    PreparedRows,
    SourceLookup,
)
from threeway.sources.formats.files import open_file
from threeway.sources.parts import SourceFile
from threeway_core.model.sources import File


class FileConnector(Connector[File]):
    """Local files. The fingerprint is of a file's bytes, and a write is one rename."""

    def list_files(self, location: File, lookup: SourceLookup) -> Listing:
        folder, pattern = lookup.folder, location.path
        with blaming_path(folder / pattern):
            if labels := matching_files(folder, pattern):
                return _listing(location, lookup, labels)
            return unmatched(lookup.name, folder, pattern, lookup.required, lookup.named)

    def ending(self, location: File) -> str:
        return PurePath(location.path).suffix.lower()

    def exists(self, location: File, folder: Path) -> bool:
        return (folder / location.path).exists()

    def headings(self, location: File, folder: Path, of_file: HeadingsReader) -> list[str] | None:
        path = folder / location.path
        if path.is_dir():
            raise OSError("it is a folder")
        return of_file(path) if path.exists() else []

    def write(self, location: File, folder: Path, rows: PreparedRows) -> None:
        if rows.once and self.exists(location, folder):
            raise OSError("another file has taken its name")
        replace_durably(rows.file, (folder / location.path).resolve())


def _listing(source: File, lookup: SourceLookup, labels: list[str]) -> Listing:
    folder, conventions = lookup.folder, lookup.conventions()
    paths = [folder / label for label in labels]
    stamps = settled_stamps(paths)

    def origin(label: str, path: Path, before: Stamp, sha256: str) -> SourceFile:
        return SourceFile(
            label,
            before[0],
            sha256,
            lambda wanted: open_file(lookup.database, path, str(path), source, wanted),
            lambda: path.exists() and stamp(path) == before,
            conventions,
        )

    found = map(origin, labels, paths, stamps.values(), checksums(stamps, folder / source.path))
    return listing_of(found, labels != [source.path], lookup.columns)
