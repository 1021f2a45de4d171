"""Finds what a source stands for today, and identifies it by its SHA-256."""

import glob
import hashlib
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import duckdb

from pipelines.sources.formats import open_file, open_parquet, unreadable
from pipelines.sources.parts import Part, relation_part
from threeway_core import sql
from threeway_core.database import Database
from threeway_core.errors import DataError, suggestion
from threeway_core.sources import File, Source, Table
from threeway_core.values import fold

# By the name of a source: a path, a pandas or Polars DataFrame, or an Arrow table.
Overrides = Mapping[str, object]


class NoFileError(DataError):
    pass


@dataclass(frozen=True)
class Origin:
    """One file, table or frame."""

    label: str  # as the spec or the caller wrote it, so that a ledger can be moved
    size: int
    sha256: str
    open: Callable[[Sequence[str]], Part | None]  # given the columns that are wanted
    is_unchanged: Callable[[], bool] = lambda: True


@dataclass(frozen=True)
class Finder:
    database: Database
    folder: Path
    overrides: Overrides = field(default_factory=dict)

    def origins(self, name: str, source: Source, required: bool) -> list[Origin]:
        """Unless the source is `required`, having nothing yet is normal."""
        folder = self.folder
        given = next((o for n, o in self.overrides.items() if fold(n) == fold(name)), None)
        if isinstance(given, str | os.PathLike):
            source, folder = _moved(source, os.fspath(given)), Path()
            required = required or not glob.has_magic(os.fspath(given))
        elif given is not None:
            return [self._frame(name, given)]
        if isinstance(source, Table):
            return self._table(folder / source.path, source, required)
        assert isinstance(source, File)
        paths = matching_files(folder, source.path)
        if required and not paths:
            raise _no_file(name, folder, source.path)
        return [self._file(folder, path, source) for path in paths]

    def _file(self, folder: Path, label: str, source: File) -> Origin:
        path = folder / label
        try:
            before = stamp(path)
            digest = _sha256(path)
        except OSError as error:
            raise unreadable(str(path), error) from None
        return Origin(
            label,
            before[0],
            digest,
            lambda wanted: open_file(self.database, path, str(path), source, wanted),
            lambda: path.exists() and stamp(path) == before,
        )

    def _table(self, path: Path, source: Table, required: bool) -> list[Origin]:
        """Works on a copy: reading a database's bytes would drop any lock that we hold on it."""
        label, copy = f"{source.path}:{source.name}", self.database.scratch_file(".parquet")
        if not path.is_file():
            if required:
                raise _no_file(source.name, path.parent, path.name)
            return []
        try:
            with _connect(path) as other:
                tables = other.execute(_TABLES).fetchall()
                found = [t for t in tables if fold(source.name) in map(fold, t[:2])]
                if not found:
                    hint = suggestion(source.name, (name for name, *_ in tables))
                    if required or hint:
                        raise DataError(f"{path} has no table `{source.name}`", hint)
                    return []
                relation = ".".join(map(sql.identifier, found[0][2:]))
                other.execute(f"COPY (FROM {relation}) TO {sql.literal(str(copy))}").fetchall()
        except duckdb.Error as error:
            raise unreadable(str(path), error) from None
        part = open_parquet(self.database, copy, label)
        return [Origin(label, copy.stat().st_size, _sha256(copy), lambda _: part)]

    def _frame(self, name: str, frame: object) -> Origin:
        import pyarrow as pa

        label, sink = f"<{name}>", _HashingSink()
        try:
            table = pa.table(frame)
            with pa.ipc.new_stream(sink, table.schema) as writer:
                writer.write_table(table)
        except (pa.ArrowException, TypeError, ValueError) as error:
            hint = "pass a path, or a DataFrame or Arrow table with one type in each column"
            raise DataError(f"the data given for `{name}` cannot be read: {error}", hint) from None
        plain = table.rename_columns([f"c{place}" for place in range(table.num_columns)])
        part = relation_part(self.database, label, self.database.register(plain))
        named = [replace(h, name=n) for h, n in zip(part.headings, table.column_names, strict=True)]
        return Origin(
            label, sink.size, sink.hash.hexdigest(), lambda _: replace(part, headings=named)
        )


_TABLES = """SELECT table_name, table_schema || '.' || table_name,
    table_catalog, table_schema, table_name
FROM information_schema.tables WHERE table_catalog = current_database()
ORDER BY table_schema != 'main'"""


class _HashingSink:
    closed = False

    def __init__(self) -> None:
        self.hash, self.size = hashlib.sha256(), 0

    def write(self, data: bytes) -> None:
        self.hash.update(data)
        self.size += len(data)


def _connect(path: Path) -> duckdb.DuckDBPyConnection:
    try:
        return duckdb.connect(path.absolute(), read_only=True)
    except duckdb.ConnectionException:  # the calling program has it open for writing
        return duckdb.connect(path.absolute())


def _moved(source: Source, path: str) -> Source:
    is_database = path.endswith((".duckdb", ".db"))
    if isinstance(source, File) or (isinstance(source, Table) and is_database):
        return source.model_copy(update={"path": path})
    return File(path=path, nulls=source.nulls, on_error=source.on_error)


def matching_files(folder: Path, pattern: str) -> list[str]:
    """Relative to `folder`, as the pattern is. A file with the very name wins over a glob."""
    if (folder / pattern).is_dir():
        raise DataError(f"{folder / pattern} is a folder", f'write "{pattern.rstrip("/")}/*.csv"')
    if (folder / pattern).exists():
        return [pattern]
    found = glob.glob(pattern, root_dir=folder, recursive=True)  # noqa: PTH207
    # `~$…` is the lock file of a workbook that someone has open.
    return sorted(p for p in found if (folder / p).is_file() and not Path(p).name.startswith("~$"))


def stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _no_file(name: str, folder: Path, pattern: str) -> NoFileError:
    path = folder / pattern
    neighbours = [p.name for p in path.parent.iterdir()] if path.parent.is_dir() else []
    hint = suggestion(path.name, neighbours) or "paths in a spec are relative to the spec"
    return NoFileError(f"`{name}`: there is no file {path}", hint)
