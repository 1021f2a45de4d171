"""Opens one file as a part, by the ending of its name."""

import gzip
import re
import shutil
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import duckdb

from threeway.sources.formats.delimited import open_delimited
from threeway.sources.nested import Cells, relation_part
from threeway.sources.parts import Part, encoding_of, path_literal
from threeway_core.errors import DataError
from threeway_core.model.sources import File
from threeway_core.sql.database import Database
from threeway_core.values import fold

_PARQUET = (".parquet", ".pq")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
SELF_CHECKING = (*_PARQUET, *_WORKBOOKS, ".json", ".gz")  # they cannot be read when cut off


def open_file(
    database: Database, path: Path, label: str, source: File, wanted: Sequence[str]
) -> Part | None:
    """Open a file in the format that its ending names. None if it has not even a header."""
    ending = path.suffix.lower()
    try:
        if ending == ".gz":
            unpacked = database.scratch_file(Path(path.stem).suffix)
            with gzip.open(path) as packed, unpacked.open("wb") as file:
                shutil.copyfileobj(packed, file)
            return open_file(database, unpacked, label, source, wanted)
        if ending in _PARQUET:
            return replace(open_parquet(database, path, label), decimal=source.decimal)
        if ending in (".json", ".jsonl", ".ndjson"):
            return _open_json(database, path, label, source)
        if ending in _WORKBOOKS and not _is_text_named_as_workbook(path, label):
            from threeway.sources.formats.workbook import open_workbook

            return open_workbook(database, path, label, source, wanted)
        return open_delimited(database, path, label, source, wanted)
    except (OSError, EOFError, UnicodeError, zlib.error, duckdb.Error) as error:
        raise unreadable(label, error) from None


def _is_text_named_as_workbook(path: Path, label: str) -> bool:
    """Many programs "export to Excel" by giving text that ending."""
    with path.open("rb") as file:
        start = file.read(512)
    if start.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n").startswith(b"<"):
        hint = "open it in a spreadsheet, and save it as .xlsx or .csv"
        raise DataError(f"{label} is HTML or XML text, not a workbook", hint)
    return len(start) > 3 and not start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))


def unreadable(label: str, error: Exception) -> DataError:
    """The error for a file that cannot be read, with the first line of the cause."""
    cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
    # DuckDB names the file that it was given, which may be a private copy.
    cause = re.sub(r"""^[\w ]+ Error: | (in )?file ["'].*?["']""", "", cause)
    return DataError(f"{label} cannot be read: {cause}")


def open_parquet(database: Database, path: Path, label: str) -> Part:
    """Open a Parquet file, reading only its metadata."""
    file = path_literal(path)
    part = relation_part(database, label, f"read_parquet({file}, hive_partitioning = false)")
    # DuckDB tells `Score` from `score` by a suffix, which would hide that there are two.
    names = {name for (name,) in database.rows(f"SELECT name FROM parquet_schema({file})")}
    headings = [
        heading if heading.name in names else replace(heading, name=heading.name.rpartition("_")[0])
        for heading in part.headings
    ]
    if "file_row_number" in map(fold, names):
        return replace(part, headings=headings)
    rows = database.value(f"SELECT num_rows FROM parquet_file_metadata({file})")
    return replace(part, headings=headings, counted=("file_row_number + 1", rows), file=path)


def _open_json(database: Database, path: Path, label: str, source: File) -> Part | None:
    """A list of objects, or one object a line."""
    plain, encoding = database.scratch_file(".json"), encoding_of(path, source.encoding)
    try:
        with (
            path.open(encoding=encoding) as text,
            plain.open("w", encoding="utf-8") as file,
        ):
            file.write(text.read(1).removeprefix("\ufeff"))
            shutil.copyfileobj(text, file)
            file.write("\n")  # or DuckDB may put the last record first
    except UnicodeError:
        hint = 'save it as UTF-8, or give its `encoding:`, such as "cp1252"'
        raise DataError(f"{label} is not {encoding} text", hint) from None
    records = (
        f"read_json_objects({path_literal(plain)}, format = 'auto', hive_partitioning = false)"
    )
    shapes = database.rows(
        f"SELECT DISTINCT json_type(json), json_keys(json) FROM {records} ORDER BY ALL"
    )
    if any(kind != "OBJECT" for kind, _ in shapes):
        raise DataError(f'{label}: each record must be an object, such as {{"id": 1}}')
    cells = Cells(database, label, records, source.decimal)
    headings = cells.json_fields("json", [""], [keys for _, keys in shapes])
    if repeated := next((heading.refusal for heading in headings if heading.refusal), None):
        raise repeated
    if not headings:
        return None
    return Part(label, records, headings, "record {}".format, source.decimal, is_sparse=True)
