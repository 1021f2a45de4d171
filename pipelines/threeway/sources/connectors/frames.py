"""A pandas or Polars DataFrame, or an Arrow table, given in place of a source."""

import hashlib
import sys
from dataclasses import replace
from typing import Any

import duckdb

from threeway.sources.formats.files import unreadable
from threeway.sources.nested import relation_part
from threeway.sources.parts import SourceFile
from threeway_core.errors import DataError
from threeway_core.sql.database import Database


def frame_origin(database: Database, name: str, frame: object) -> SourceFile:
    """The frame given for the source `name`, identified by the hash of its Arrow form."""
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
        part = relation_part(database, label, database.register(plain))
    except duckdb.Error as error:
        raise unreadable(f"the data given for `{name}`", error) from None
    named = [replace(h, name=n) for h, n in zip(part.headings, table.column_names, strict=True)]
    return SourceFile(
        label, sink.size, sink.hash.hexdigest(), lambda _: replace(part, headings=named)
    )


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
