"""Where the rows of a large table are: a few in the catalog, and the rest in segments."""

from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from typing import Protocol

from threeway.ledger import schema, segments
from threeway.ledger.lineage import Lineage
from threeway.ledger.segments import Columns, SegmentFile, decoded, encoded, is_large, parquet_files
from threeway_core import sql
from threeway_core.sql.database import Database

_WEIGHTS = {"ledger_texts": "strlen(content) // 80"}  # in rows: one model may be megabytes


@dataclass(frozen=True)
class WrittenFile:
    """A Parquet file that a worker has written and hashed."""

    path: Path
    rows: int
    sha256: str


class Workers(Protocol):
    """Other processes that can run queries on the ledger's stored inputs."""

    parts: int  # into how many it pays to split a query

    def can_read(self, paths: Sequence[Path]) -> bool:
        """Whether each of them has these very files."""

    def write(self, queries: Sequence[str]) -> list[WrittenFile]:
        """Write the rows of each query as segments, and give those in order."""


@dataclass(frozen=True)
class _Located:
    segment: SegmentFile
    path: Path
    hashing: "Future[str] | None" = None


class Storage:
    """The segments of an open ledger, with those that its run has written so far.

    Queries read a table through the view `schema.whole(table)`, which `link` keeps up to date.
    """

    def __init__(self, database: Database, folder: Path) -> None:
        self.folder = folder
        self.workers: Workers | None = None
        self.lineage = Lineage()
        self.has_deleted = False  # so the catalog's file has bytes that must not be kept
        self._database = database
        self._segments: dict[int, _Located] = {}
        self._written: set[int] = set()  # the numbers of those that are not sealed yet
        self._last_number = 0
        self._hashers = ThreadPoolExecutor(2)

    def load(self, locate: Callable[[SegmentFile], Path] | None = None) -> None:
        """Take the segments that the catalog lists: from the ledger's folder, or as located."""
        self._segments = {
            one.number: _Located(one, locate(one) if locate else self.folder / one.name)
            for one in segments.listed_segments(self._database)
        }
        self._last_number = self._database.value("SELECT max(number) FROM ledger_segments") or 0

    def close(self) -> None:
        """Stop hashing."""
        self._hashers.shutdown(cancel_futures=True)

    def files(self, table: str | None = None) -> dict[Path, SegmentFile]:
        """The segments of one table, or of all, by where they are now."""
        return {
            one.path: one.segment
            for one in self._segments.values()
            if one.segment.rows and table in (None, one.segment.table)
        }

    def columns(self, table: str) -> Columns:
        """The types of a table's columns."""
        return self._database.column_types(table)

    def view_query(self, table: str, paths: Sequence[Path] | None = None) -> str:
        """The query for all of a table's rows, or for those of the catalog and some segments."""
        paths = list(self.files(table)) if paths is None else paths
        if not paths:
            return f"SELECT * FROM {table}"
        return f"{decoded(paths, self.columns(table))} UNION ALL SELECT * FROM {table}"

    def link(self, *tables: str) -> None:
        """Point this connection's views of the tables at the rows that count in `lineage`."""
        for table in tables:
            query = self._counting(table, self.view_query(table))
            self._database.run(f"CREATE OR REPLACE TEMP VIEW {schema.whole(table)} AS {query}")

    def _counting(self, table: str, query: str) -> str:
        condition = schema.counting(table, self.lineage)
        return query if condition == "true" else f"FROM ({query}) WHERE {condition}"

    def append(
        self, table: str, query: str, rows: int | None = None, defaults: Collection[str] = ()
    ) -> int:
        """Add a query's rows to a table, and count them. Knowing about how many saves a copy.

        `defaults` names columns that have their default in every row: see `encoded`.
        """
        database = self._database
        if rows is None:
            staged = database.new_name()
            rows = database.value(f"CREATE TEMP TABLE {staged} AS {query}")
            added = self.append(table, f"FROM {staged}", rows) if rows else 0
            database.run(f"DROP TABLE {staged}")
            return added
        if is_large(rows):
            return self._write(table, query, defaults)
        return int(database.value(f"INSERT INTO {table} {query}"))

    def is_spread(self, numbers: range) -> bool:
        """Whether `append_numbered` gives so many rows to workers."""
        return bool(self.workers) and is_large(len(numbers))

    def append_numbered(
        self,
        table: str,
        query: Callable[[range], str],
        numbers: range,
        defaults: Collection[str] = (),
        is_portable: bool = True,
    ) -> int:
        """Add the rows that `query` gives for a range of numbers: in parts, if there are workers.

        A query `is_portable` if it reads only stored inputs, and files that the workers have.
        """
        if not (self.workers and is_portable and self.is_spread(numbers)):
            return self.append(table, query(numbers), len(numbers), defaults)
        size, columns = -(-len(numbers) // self.workers.parts), self.columns(table)
        parts = (numbers[start : start + size] for start in range(0, len(numbers), size))
        files = self.workers.write([encoded(query(part), columns, defaults) for part in parts])
        for file in files:
            self._add(self._next(table, None), file.path, file.rows, file.sha256)
        self.link(table)
        return sum(file.rows for file in files)

    def spread(self, table: str, query: Callable[[str], str]) -> str:
        """A relation of a query's rows, given how to make it of a relation of a table's.

        Where there are workers, they run it on the table's segments.
        """
        paths = list(self.files(table))
        if not (self.workers and paths):
            return f"({query(schema.whole(table))})"
        files = self.workers.write([query(parquet_files([path])) for path in paths])
        return f"(FROM {parquet_files([file.path for file in files])} UNION ALL {query(table)})"

    def views_for_workers(self, tables: Sequence[str], folder: Path) -> str:
        """A script that gives another connection these tables' views, from files alone."""
        views = []
        for table in tables:
            columns, path = self.columns(table), folder / f"{table}.parquet"
            rows = encoded(f"FROM {table}", columns)
            self._database.run(f"COPY ({rows}) TO {sql.literal(str(path))} (FORMAT parquet)")
            query = self._counting(table, decoded([*self.files(table), path], columns))
            views.append(f"CREATE VIEW {schema.whole(table)} AS {query};")
        return "\n".join(views)

    def holding(self, table: str, condition: str) -> dict[Path, SegmentFile]:
        """The segments of a table that have a row which meets a condition."""
        if not (files := self.files(table)):
            return {}
        rows = parquet_files(list(files))
        found = self._database.rows(f"SELECT DISTINCT filename FROM {rows} WHERE {condition}")
        return {Path(path): files[Path(path)] for (path,) in sorted(found)}

    def delete(self, table: str, condition: str, holding: Mapping[Path, SegmentFile]) -> None:
        """Take rows out of a table, by writing the segments `holding` them again."""
        self.has_deleted |= bool(self._database.value(f"DELETE FROM {table} WHERE {condition}"))
        for path, segment in holding.items():
            rows = parquet_files([path])
            is_kept = (
                f"file_row_number NOT IN (SELECT file_row_number FROM {rows} WHERE {condition})"
            )
            self._add(segment, path, 0, "")
            kept = f"SELECT * FROM {rows} WHERE {is_kept} ORDER BY file_row_number"
            for file, count in self._to_files(kept, is_one_file=True).items():
                self._add(segment, file, count)
        self.link(table)

    def pack(self, tables: Sequence[str], run: int) -> None:
        """Move the rows of each table that has grown large out of the catalog."""
        weights = (f"(SELECT sum({_WEIGHTS.get(table, 1)}) FROM {table})" for table in tables)
        for table, weight in zip(
            tables, self._database.rows(f"SELECT {', '.join(weights)}")[0], strict=True
        ):
            if is_large(weight or 0):
                self._write(table, f"FROM {table}", packed_by=run)
                self._database.run(f"DELETE FROM {table}")
                self.has_deleted = True

    def seal(self, run: int) -> list[tuple[sql.Scalar, ...]]:
        """The rows of `ledger_segments` for what a run wrote, once all of it is hashed."""
        for number in self._written:
            one = self._segments[number]
            sha256 = one.hashing.result() if one.hashing else one.segment.sha256
            self._segments[number] = _Located(
                replace(one.segment, run=run, sha256=sha256), one.path
            )
        return [astuple(self._segments[number].segment) for number in sorted(self._written)]

    def _write(
        self, table: str, query: str, defaults: Collection[str] = (), packed_by: int | None = None
    ) -> int:
        files = self._to_files(encoded(query, self.columns(table), defaults))
        for path, rows in files.items():
            self._add(self._next(table, packed_by), path, rows)
        self.link(table)
        return sum(files.values())

    def _to_files(self, query: str, is_one_file: bool = False) -> dict[Path, int]:
        folder = self._database.scratch_file("")
        return segments.write_parquet(self._database, query, folder, is_one_file)

    def _next(self, table: str, packed_by: int | None) -> SegmentFile:
        self._last_number += 1
        return SegmentFile(0, self._last_number, table, packed_by, 0, 0, "")

    def _add(self, segment: SegmentFile, path: Path, rows: int, sha256: str | None = None) -> None:
        """Without its hash, a file is hashed and put on disk while the run goes on."""
        hashing = self._hashers.submit(segments.hash_and_sync, path) if sha256 is None else None
        size = path.stat().st_size if rows else 0
        written = replace(segment, run=0, rows=rows, size=size, sha256=sha256 or "")
        self._segments[segment.number] = _Located(written, path, hashing)
        self._written.add(segment.number)
