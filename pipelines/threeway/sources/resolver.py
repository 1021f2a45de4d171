"""Finds what a source stands for today, and identifies it by its SHA-256."""

import glob
import hashlib
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from threeway.sources.connectors.frames import frame_origin
from threeway.sources.connectors.listing import Listing, Presence
from threeway.sources.connectors.protocol import SourceLookup
from threeway.sources.connectors.registry import connector_for
from threeway.sources.parts import Part, SourceFile
from threeway_core.errors import DataError
from threeway_core.model.sources import (
    Decisions,
    File,
    Location,
    Select,
    Source,
    Table,
    is_object_url,
    url_problem,
    within,
)
from threeway_core.sql.database import Database
from threeway_core.values import TEXT, ValueType, fold

if TYPE_CHECKING:
    from threeway.sources.connectors.decisions import UpstreamRun

# By the name of a source: a path, a pandas or Polars DataFrame, or an Arrow table.
Overrides = Mapping[str, object]


@dataclass(frozen=True)
class SourceResolver:
    """Finds the files, tables and frames of sources."""

    database: Database
    folder: Path
    overrides: Overrides = field(default_factory=dict)
    timezone: str = "UTC"
    date_orders: dict[str, dict[str, str]] = field(default_factory=dict)  # by folded source
    named: Sequence[Path] = ()  # by the spec, so none of them is a misspelling of another
    # What it has found in other decisions' ledgers, by the name and the path of the source.
    upstream: "dict[tuple[str, str], UpstreamRun]" = field(default_factory=dict)
    urls: Sequence[str] = ()  # likewise
    checksums: Path | None = None  # as in `SourceLookup`
    is_sample: bool = False

    def origins(
        self,
        name: str,
        source: Source,
        required: bool,
        types: Mapping[str, ValueType] | None = None,
    ) -> list[SourceFile]:
        """The files of `find`, for a caller that need not know why there are none."""
        return self.find(name, source, required, types).origins

    def find(
        self,
        name: str,
        source: Source,
        required: bool,
        types: Mapping[str, ValueType] | None = None,
        mentioned: Sequence[str] = (),
    ) -> Listing:
        """What a source stands for today. Unless it is `required`, it may have nothing yet.

        `types` has those of the columns that will be read, which a query passes on to its sources.
        `mentioned` are names that a query around it may read.
        """
        given = _given(self.overrides, name, source)
        folder, source = resolve_override(self.folder, self.overrides, name, source)
        if isinstance(given, str | os.PathLike) and not glob.has_magic(os.fspath(given)):
            required = True
        lookup = SourceLookup(
            self.database,
            folder,
            name,
            required,
            self.timezone,
            self.date_orders,
            self.named,
            self.urls,
            [*(types or ()), *mentioned],
            self.checksums,
            self.is_sample,
        )
        if is_given_as_data(self.overrides, name, source):
            frame = frame_origin(self.database, name, given)
            return Listing([replace(frame, conventions=lookup.conventions())])
        if isinstance(source, Select):
            return self._query(source, lookup, types or {})
        if isinstance(source, Decisions):
            from threeway.sources.connectors.decisions import list_decisions

            listing, run = list_decisions(source, lookup)
            self.upstream.update({(name, source.path): run} if run else {})
            return listing
        assert isinstance(source, Location)
        return connector_for(source).list_files(source, lookup)

    def _query(
        self, source: Select, lookup: SourceLookup, types: Mapping[str, ValueType]
    ) -> Listing:
        """Nothing until each of its sources has something: no events yet is not zero events."""
        words = [*lookup.columns, *re.findall(r"\w+", source.sql), *source.sql.split('"')[1::2]]
        listings = {
            n: self.find(n, inner, lookup.required, None, words)
            for n, inner in source.inputs.items()
        }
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
            return run_query(self.database, f"the query `{lookup.name}`", source, inputs, columns)

        result = SourceFile(
            f"query({', '.join(origin.label for origin in found)})",
            sum(origin.size for origin in found),
            hashlib.sha256("\n".join(digests).encode()).hexdigest(),
            run,
            conventions=lookup.conventions(),
        )
        copies = [copy for listing in listings.values() for copy in listing.copies]
        return Listing([result], copies=copies, inputs=found)


def _given(overrides: Overrides, name: str, source: Source) -> object:
    if isinstance(source, Select) and fold(name) in map(fold, source.inputs):
        return None  # it is meant for the query's source of the same name
    found = [given for n, given in overrides.items() if fold(n) == fold(name)]
    if found and found[0] is None:
        raise DataError(f"the data given for `{name}` is None", "pass a path or a DataFrame")
    return found[0] if found else None


def is_given_as_data(overrides: Overrides, name: str, source: Source) -> bool:
    """Whether a frame or an Arrow table takes the place of a source."""
    return not isinstance(_given(overrides, name, source), str | os.PathLike | None)


def is_overridden(overrides: Overrides, name: str, source: Source) -> bool:
    """Whether `overrides` replaces a source, or any source inside its query."""
    return any(fold(inner) in map(fold, overrides) for inner, _ in within(name, source))


def resolve_override(
    folder: Path, overrides: Overrides, name: str, source: Source
) -> tuple[Path, Source]:
    """A source, moved to any path that overrides it, and what its path is relative to."""
    given = _given(overrides, name, source)
    if isinstance(given, str | os.PathLike):
        return Path(), _moved(source, given_file(name, given).path)
    return folder, source


def given_file(name: str, given: str | os.PathLike[str]) -> File:
    """The file that overrides a source. Stops at a path that can name none."""
    if not (path := os.fspath(given)):
        raise DataError(f"the path given for `{name}` is empty")
    if is_object_url(path) and (problem := url_problem(path)):
        raise DataError(f"the URL given for `{name}`: {problem}")
    return File.model_construct(path=path)


def absolute_source(path: str | os.PathLike[str]) -> str:
    """An override's path, as it is from any working directory."""
    text = os.fspath(path)
    return text if is_object_url(text) else os.fspath(Path(text).absolute())


def _moved(source: Source, path: str) -> Source:
    if isinstance(source, Decisions) and path.endswith((".3wd", ".duckdb")):
        return source.model_copy(update={"path": path})
    is_database = path.endswith((".duckdb", ".db"))
    if isinstance(source, File) or (isinstance(source, Table) and is_database):
        return source.model_copy(update={"path": path})
    return File(path=path, nulls=source.nulls, on_error=source.on_error)
