"""Segments: the Parquet files, never changed, that hold the rows of a ledger's large tables."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from threeway.atomic import sync
from threeway.sources.connectors.checksums import sha256_of_file
from threeway.sources.parts import path_literal
from threeway_core import sql
from threeway_core.sql.database import Database

# A write of this many rows makes segments of its own, and smaller ones gather until they have it.
_SEGMENT_ROWS = int(os.environ.get("THREEWAY_SEGMENT_ROWS", 50_000))

# Compression, bloom filters and large dictionaries cost a third more time, and save little.
_PARQUET = """FORMAT parquet, PARQUET_VERSION v2, COMPRESSION uncompressed,
    DICTIONARY_SIZE_LIMIT 2048, WRITE_BLOOM_FILTER false, PRESERVE_ORDER true, RETURN_STATS true"""
_ROW_GROUPS = 8  # about a million rows, which is all that an erase has to write again

_DEFAULTS = {"revised": "false", "changed": "true"}  # that of any other column is null

Columns = Mapping[str, str]  # the DuckDB types, by name


@dataclass(frozen=True)
class SegmentFile:
    """A segment as the catalog lists it. One that an erase rewrites keeps its number."""

    run: int
    number: int
    table: str
    # The run that moved these rows out of the catalog, where their own runs' digests cover them.
    packed_by: int | None
    rows: int
    size: int
    sha256: str

    @property
    def name(self) -> str:
        """Its file's name. The hash keeps another ledger's segment from being taken for it."""
        return f"{self.number:06}-{self.table.removeprefix('ledger_')}-{self.sha256[:16]}.parquet"


def is_large(rows: int) -> bool:
    """Whether so many rows belong in segments."""
    return rows >= _SEGMENT_ROWS


def listed_segments(database: Database) -> list[SegmentFile]:
    """The segments that a ledger consists of, in the order of their rows."""
    rows = database.rows(
        """FROM ledger_segments
        QUALIFY run = max(run) OVER (PARTITION BY number) AND rows > 0 ORDER BY number"""
    )
    return [SegmentFile(*row) for row in rows]


def encoded(query: str, columns: Columns, omitted: Collection[str] = ()) -> str:
    """A query's columns, taken by place, as a segment of a table holds them.

    It need not hold one that has its default in every row, which takes as long to write as any.
    """
    # Parquet's own intervals have no microseconds and no sign.
    cells = {
        name: f"#{place}::{kind}" + "::VARCHAR" * (kind == "INTERVAL")
        for place, (name, kind) in enumerate(columns.items(), 1)
        if name not in omitted
    }
    return f"SELECT {sql.select_list(cells)} FROM ({query})"


def decoded(paths: Sequence[Path], columns: Columns) -> str:
    """A query for the rows of some segments of a table, in their order."""
    fields = ", ".join(
        f"{sql.literal(name)}: {{name: {sql.literal(name)}, type: '{kind}',"
        f" default_value: {sql.literal(_DEFAULTS.get(name))}}}"
        for name, kind in columns.items()
    )
    return f"SELECT * FROM {parquet_files(paths, f'schema = MAP {{{fields}}}')}"


def parquet_files(paths: Sequence[Path], *options: str) -> str:
    """A relation of the rows of some Parquet files."""
    files = f"[{', '.join(map(path_literal, paths))}]"
    return f"read_parquet({', '.join([files, 'hive_partitioning = false', *options])})"


def write_parquet(
    database: Database, query: str, place: Path, is_one_file: bool = False
) -> dict[Path, int]:
    """Write a query's rows, in order, as files in a new folder or as one; give the rows of each."""
    options = _PARQUET + ("" if is_one_file else f", ROW_GROUPS_PER_FILE {_ROW_GROUPS}")
    written = database.rows(f"COPY ({query}) TO {sql.literal(str(place))} ({options})")
    counts = {Path(path): rows for path, rows, *_ in written if rows}
    return {path: counts[path] for path in sorted(counts, key=lambda p: (len(p.name), p.name))}


def hash_and_sync(path: Path) -> str:
    """The SHA-256 of a file that was just written, once it is safely on disk."""
    sha256 = sha256_of_file(path)
    sync(path)
    return sha256
