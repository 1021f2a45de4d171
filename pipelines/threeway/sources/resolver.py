"""Finds what a source stands for today, and identifies it by its SHA-256."""

import glob
import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from threeway.sources.connectors.checksums import checksums
from threeway.sources.connectors.file_readiness import Stamp, settled_stamps, stamp
from threeway.sources.connectors.frames import frame_origin
from threeway.sources.connectors.listing import NoFileError as NoFileError
from threeway.sources.connectors.listing import Presence, near_name, presence_of_unmatched
from threeway.sources.connectors.listing import matching_files as matching_files
from threeway.sources.connectors.listing import with_any_case_ending as with_any_case_ending
from threeway.sources.connectors.series import restates
from threeway.sources.connectors.tables import table_origin
from threeway.sources.formats.files import open_file, unreadable
from threeway.sources.parts import Conventions, Part
from threeway.sources.parts import SourceFile as SourceFile
from threeway_core.errors import DataError
from threeway_core.model.sources import File, Select, Source, Table
from threeway_core.sql.database import Database
from threeway_core.values import TEXT, ValueType, fold

# By the name of a source: a path, a pandas or Polars DataFrame, or an Arrow table.
Overrides = Mapping[str, object]


@dataclass(frozen=True)
class Listing:
    """What a source stands for today."""

    origins: list[SourceFile]
    presence: Presence = Presence.FOUND
    lacking: str = ""  # the path that is not there
    is_glob: bool = False
    copies: list[str] = field(default_factory=list)  # files left out, as another is identical
    inputs: list[SourceFile] = field(default_factory=list)  # of a query

    def may_be_blank(self, origin: SourceFile) -> bool:
        """Whether it can have no columns and yet be whole, as JSON with no records does."""
        return all(_is_empty_json(one) for one in self.inputs or [origin])


def _is_empty_json(origin: SourceFile) -> bool:
    name = origin.label.lower().removesuffix(".gz")
    return name.endswith((".jsonl", ".ndjson")) or (name.endswith(".json") and origin.size > 1)


@dataclass(frozen=True)
class SourceResolver:
    """Finds the files, tables and frames of sources."""

    database: Database
    folder: Path
    overrides: Overrides = field(default_factory=dict)
    timezone: str = "UTC"
    date_orders: dict[str, dict[str, str]] = field(default_factory=dict)  # by folded source
    named: Sequence[Path] = ()  # by the spec, so none of them is a misspelling of another

    def origins(
        self,
        name: str,
        source: Source,
        required: bool,
        types: Mapping[str, ValueType] | None = None,
    ) -> list[SourceFile]:
        return self.find(name, source, required, types).origins

    def find(
        self,
        name: str,
        source: Source,
        required: bool,
        types: Mapping[str, ValueType] | None = None,
    ) -> Listing:
        """Unless the source is `required`, having nothing yet is normal.

        `types` has those of the columns that will be read, which a query passes on to its sources.
        """
        given = _given(self.overrides, name, source)
        if given is not None and not isinstance(given, str | os.PathLike):
            frame = frame_origin(self.database, name, given)
            return Listing([replace(frame, conventions=self._conventions(name))])
        folder, source = resolve_override(self.folder, self.overrides, name, source)
        if isinstance(source, Select):
            return self._query(name, source, required, types or {})
        assert isinstance(source, File | Table)
        required = required or (given is not None and not glob.has_magic(source.path))
        try:
            if isinstance(source, File) and (paths := matching_files(folder, source.path)):
                return self._files(name, folder, source, paths)
            if isinstance(source, Table) and matching_files(folder, glob.escape(source.path)):
                return self._table(name, folder / source.path, source, required)
            return self._nothing(name, folder, source.path, required)
        except OSError as error:
            raise unreadable(str(error.filename or folder / source.path), error) from None

    def _conventions(self, name: str) -> Conventions:
        return Conventions(self.timezone, self.date_orders.setdefault(fold(name), {}))

    def _nothing(self, name: str, folder: Path, pattern: str, required: bool) -> Listing:
        near = near_name(folder, pattern, self.named)
        if near or required:
            hint = f"did you mean `{near.name}`?" if near else None
            message = f"`{name}`: there is no file {folder / pattern}"
            raise NoFileError(message, hint or "paths in a spec are relative to the spec")
        presence = presence_of_unmatched(folder, pattern)
        return Listing([], presence, str(folder / pattern), glob.has_magic(pattern))

    def _table(self, name: str, path: Path, source: Table, required: bool) -> Listing:
        found = table_origin(self.database, path, source, required, self.timezone)
        if not found:
            return Listing([], Presence.NO_FILE, f"{path}:{source.name}")
        return Listing([replace(one, conventions=self._conventions(name)) for one in found])

    def _files(self, name: str, folder: Path, source: File, labels: list[str]) -> Listing:
        paths, conventions = [folder / label for label in labels], self._conventions(name)
        stamps = settled_stamps(paths)

        def origin(label: str, path: Path, before: Stamp, sha256: str) -> SourceFile:
            return SourceFile(
                label,
                before[0],
                sha256,
                lambda wanted: open_file(self.database, path, str(path), source, wanted),
                lambda: path.exists() and stamp(path) == before,
                conventions,
            )

        found = map(origin, labels, paths, stamps.values(), checksums(stamps, folder / source.path))
        origins, copies = _without_copies(list(found))
        return Listing(origins, is_glob=labels != [source.path], copies=copies)

    def _query(
        self, name: str, source: Select, required: bool, types: Mapping[str, ValueType]
    ) -> Listing:
        """Nothing until each of its sources has something: no events yet is not zero events."""
        listings = {n: self.find(n, inner, required) for n, inner in source.inputs.items()}
        inputs = {n: listing.origins for n, listing in listings.items()}
        found = [origin for origins in inputs.values() for origin in origins]
        if empty := [listing for listing in listings.values() if not listing.origins]:
            least = min(empty, key=lambda listing: listing.presence)
            # With rows on one side of a join only, nobody knows what the query would give.
            presence = min(least.presence, Presence.NO_FILE) if found else least.presence
            return Listing([], presence, least.lacking)
        digests = [source.sql, *(f"{n}={o.sha256}" for n in inputs for o in inputs[n])]

        def run(wanted: Sequence[str]) -> Part | None:
            from threeway.sources.query import run_query

            columns = {**dict.fromkeys(wanted, TEXT), **types}
            return run_query(self.database, f"the query `{name}`", source, inputs, columns)

        result = SourceFile(
            f"query({', '.join(origin.label for origin in found)})",
            sum(origin.size for origin in found),
            hashlib.sha256("\n".join(digests).encode()).hexdigest(),
            run,
            conventions=self._conventions(name),
        )
        copies = [copy for listing in listings.values() for copy in listing.copies]
        return Listing([result], copies=copies, inputs=found)


def _without_copies(origins: list[SourceFile]) -> tuple[list[SourceFile], list[str]]:
    """Of identical files the one with the shortest name counts, or the last of a series."""
    counted: dict[str, SourceFile] = {}
    for origin in sorted(origins, key=lambda one: len(one.label)):
        twin = counted.setdefault(origin.sha256, origin)
        if twin is not origin and restates(origin.label, twin.label):
            counted[origin.sha256] = origin
    return (
        [origin for origin in origins if counted[origin.sha256] is origin],
        [origin.label for origin in origins if counted[origin.sha256] is not origin],
    )


def _given(overrides: Overrides, name: str, source: Source) -> object:
    if isinstance(source, Select) and fold(name) in map(fold, source.inputs):
        return None  # it is meant for the query's source of the same name
    found = [given for n, given in overrides.items() if fold(n) == fold(name)]
    if found and found[0] is None:
        raise DataError(f"the data given for `{name}` is None", "pass a path or a DataFrame")
    return found[0] if found else None


def resolve_override(
    folder: Path, overrides: Overrides, name: str, source: Source
) -> tuple[Path, Source]:
    """A source, moved to any path that overrides it, and what its path is relative to."""
    given = _given(overrides, name, source)
    if isinstance(given, str | os.PathLike):
        if not os.fspath(given):
            raise DataError(f"the path given for `{name}` is empty")
        return Path(), _moved(source, os.fspath(given))
    return folder, source


def _moved(source: Source, path: str) -> Source:
    is_database = path.endswith((".duckdb", ".db"))
    if isinstance(source, File) or (isinstance(source, Table) and is_database):
        return source.model_copy(update={"path": path})
    return File(path=path, nulls=source.nulls, on_error=source.on_error)
