"""Finds what a source stands for today, and identifies it by its SHA-256."""

import glob
import hashlib
import os
import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import duckdb

from pipelines.sources.formats import open_file, open_parquet, unreadable
from pipelines.sources.parts import Conventions, Part, relation_part
from pipelines.sources.parts import Origin as Origin
from pipelines.sources.writers import Stamp, settled_stamps, stamp
from threeway_core import sql
from threeway_core.database import Database
from threeway_core.errors import DataError, suggestion
from threeway_core.sources import File, Select, Source, Table
from threeway_core.values import TEXT, ValueType, fold

# By the name of a source: a path, a pandas or Polars DataFrame, or an Arrow table.
Overrides = Mapping[str, object]


class NoFileError(DataError):
    pass


@dataclass(frozen=True)
class Finder:
    database: Database
    folder: Path
    overrides: Overrides = field(default_factory=dict)
    timezone: str = "UTC"
    date_orders: dict[str, dict[str, str]] = field(default_factory=dict)  # by folded source

    def origins(
        self,
        name: str,
        source: Source,
        required: bool,
        types: Mapping[str, ValueType] | None = None,
    ) -> list[Origin]:
        """Unless the source is `required`, having nothing yet is normal.

        `types` has those of the columns that will be read, which a query passes on to its sources.
        """
        conventions = Conventions(self.timezone, self.date_orders.setdefault(fold(name), {}))
        found = self._find(name, source, required, types)
        return [replace(origin, conventions=conventions) for origin in found]

    def _find(
        self, name: str, source: Source, required: bool, types: Mapping[str, ValueType] | None
    ) -> list[Origin]:
        given = _given(self.overrides, name, source)
        if given is not None and not isinstance(given, str | os.PathLike):
            return [self._frame(name, given)]
        folder, source = whereabouts(self.folder, self.overrides, name, source)
        required = required or (given is not None and not glob.has_magic(os.fspath(given)))
        if isinstance(source, Select):
            return self._query(name, source, required, types or {})
        if isinstance(source, Table):
            return self._table(folder / source.path, source, required)
        assert isinstance(source, File)
        paths = matching_files(folder, source.path)
        if required and not paths:
            raise _no_file(name, folder, source.path)
        try:
            stamps = settled_stamps([folder / path for path in paths])
            return [
                self._file(folder / path, path, source, stamps[folder / path]) for path in paths
            ]
        except OSError as error:
            raise unreadable(str(error.filename or folder / source.path), error) from None

    def _query(
        self, name: str, source: Select, required: bool, types: Mapping[str, ValueType]
    ) -> list[Origin]:
        """Nothing until each of its sources has something: no events yet is not zero events."""
        inputs = {n: self.origins(n, inner, required) for n, inner in source.inputs.items()}
        if not all(inputs.values()):
            return []
        found = [origin for origins in inputs.values() for origin in origins]
        digests = [source.sql, *(f"{n}={o.sha256}" for n in inputs for o in inputs[n])]

        def run(wanted: Sequence[str]) -> Part | None:
            from pipelines.sources.query import run_query

            columns = {**dict.fromkeys(wanted, TEXT), **types}
            return run_query(self.database, f"the query `{name}`", source, inputs, columns)

        return [
            Origin(
                f"query({', '.join(origin.label for origin in found)})",
                sum(origin.size for origin in found),
                hashlib.sha256("\n".join(digests).encode()).hexdigest(),
                run,
            )
        ]

    def _file(self, path: Path, label: str, source: File, before: Stamp) -> Origin:
        return Origin(
            label,
            before[0],
            _sha256(path),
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
            table = _without_half_floats(pa.table(_fit_for_arrow(frame)))
            with pa.ipc.new_stream(sink, table.schema) as writer:
                writer.write_table(table)
        except (pa.ArrowException, OverflowError, TypeError, ValueError) as error:
            hint = "pass a path, or a DataFrame or Arrow table with one type in each column"
            raise DataError(f"the data given for `{name}` cannot be read: {error}", hint) from None
        if not table.num_columns:
            raise DataError(f"the data given for `{name}` has no columns")
        plain = table.rename_columns([f"c{place}" for place in range(table.num_columns)])
        try:
            part = relation_part(self.database, label, self.database.register(plain))
        except duckdb.Error as error:
            raise unreadable(f"the data given for `{name}`", error) from None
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


def _fit_for_arrow(frame: Any) -> Any:
    """pandas lets a column mix numbers and text, or hold huge integers. It is then read as text."""
    pandas = sys.modules.get("pandas")
    if not (pandas and isinstance(frame, pandas.DataFrame)):
        return frame
    if isinstance(frame.index, pandas.RangeIndex) and frame.index.name not in (None, *frame):
        frame = frame.reset_index()  # Arrow makes a column of any other index
    texts = {
        name: "string"
        for name, cells in frame.items()
        if cells.dtype == object
        and pandas.api.types.infer_dtype(cells) in ("mixed", "mixed-integer", "integer")
    }
    return frame.astype(texts)


def _without_half_floats(table: Any) -> Any:
    """DuckDB has none. Going through text gives the 0.2 that was meant, not 0.19995."""
    for place, column in enumerate(table.columns):
        if column.type == "halffloat":
            numbers = column.to_numpy().astype(str).astype("float32")
            table = table.set_column(place, table.column_names[place], [numbers])
    return table


def _connect(path: Path) -> duckdb.DuckDBPyConnection:
    offline = {"autoinstall_known_extensions": "false"}
    with suppress(duckdb.ConnectionException):
        return duckdb.connect(path.absolute(), read_only=True, config={**offline})
    # The calling program has it open, and a second connection must be made like its first.
    with suppress(duckdb.ConnectionException):
        return duckdb.connect(path.absolute(), read_only=True)
    return duckdb.connect(path.absolute())


def _given(overrides: Overrides, name: str, source: Source) -> object:
    if isinstance(source, Select) and fold(name) in map(fold, source.inputs):
        return None  # it is meant for the query's source of the same name
    found = [given for n, given in overrides.items() if fold(n) == fold(name)]
    if found and found[0] is None:
        raise DataError(f"the data given for `{name}` is None", "pass a path or a DataFrame")
    return found[0] if found else None


def whereabouts(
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


def matching_files(folder: Path, pattern: str) -> list[str]:
    """Relative to `folder`, as the pattern is. A file with the very name wins over a glob."""
    if (folder / pattern).is_dir():
        raise DataError(f"{folder / pattern} is a folder", f'write "{pattern.rstrip("/")}/*.csv"')
    if (folder / pattern).is_fifo():
        raise DataError(
            f"{folder / pattern} is a pipe, which can be read only once", "save it first"
        )
    if (folder / pattern).exists():
        return [pattern]
    found = glob.glob(with_any_case_ending(pattern), root_dir=folder, recursive=True)  # noqa: PTH207
    # `~$…` is the lock file of a workbook that someone has open.
    return sorted(p for p in found if (folder / p).is_file() and not Path(p).name.startswith("~$"))


def with_any_case_ending(pattern: str) -> str:
    """`*.csv` also takes `B.CSV`."""
    ending = re.search(r"(\.[A-Za-z0-9]+)+$", pattern)
    if not (ending and glob.has_magic(pattern)):
        return pattern
    letters = (f"[{c.lower()}{c.upper()}]" if c.isalpha() else c for c in ending[0])
    return pattern[: ending.start()] + "".join(letters)


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _no_file(name: str, folder: Path, pattern: str) -> NoFileError:
    path = folder / pattern
    neighbours = [p.name for p in path.parent.iterdir()] if path.parent.is_dir() else []
    hint = suggestion(path.name, neighbours) or "paths in a spec are relative to the spec"
    return NoFileError(f"`{name}`: there is no file {path}", hint)
