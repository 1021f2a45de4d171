"""SHA-256 of the rows that each run wrote to a table, as format 1 sealed them.

Rows are hashed by column, straight from Arrow's buffers. Each column makes three streams: a bit
for each row that says whether it is null, the lengths of its texts, and its values without the
nulls. So a digest depends neither on where batches end nor on the bytes under a null.
"""

import hashlib
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from threeway_core.sql.database import Database

_BATCH_ROWS = 61_440  # small enough to stay in the cache


class _ColumnDigest:
    def __init__(self, field: pa.Field) -> None:
        self._heading = f"{field.name}\0{field.type}"
        self._odd_bits = np.empty(0, bool)  # what is left over until it fills a byte
        self._nulls, self._lengths, self._values = (hashlib.sha256() for _ in range(3))

    def add(self, column: pa.Array) -> None:
        is_all_null = column.null_count == len(column)
        if column.null_count in (0, len(column)):
            nulls = np.full(len(column), is_all_null)
        else:
            nulls = np.frombuffer(_bytes_of(column.is_null()), bool)
            column = column.drop_null()
        nulls = np.concatenate([self._odd_bits, nulls])
        whole_bytes = len(nulls) // 8 * 8
        self._nulls.update(np.packbits(nulls[:whole_bytes]).data)
        self._odd_bits = nulls[whole_bytes:]
        if is_all_null:
            return
        if pa.types.is_string(column.type):
            _, offsets, text = column.buffers()
            ends = np.frombuffer(offsets, np.int32, len(column) + 1, 4 * column.offset)
            self._lengths.update(np.diff(ends).data)
            self._values.update(text[ends[0] : ends[-1]])
        else:
            self._values.update(_bytes_of(column))

    def digest(self) -> bytes:
        streams = (self._nulls, self._lengths, self._values)
        heading = f"{self._heading}\0None".encode()
        return hashlib.sha256(heading + self._odd_bits.tobytes()).digest() + b"".join(
            s.digest() for s in streams
        )


def _bytes_of(column: pa.Array) -> pa.Buffer:
    if pa.types.is_boolean(column.type):
        column = column.cast(pa.uint8())
    width = column.type.byte_width
    return column.buffers()[1][column.offset * width : (column.offset + len(column)) * width]


def column_digests(database: Database, relation: str) -> dict[int | None, str]:
    """The digest of each run's rows in a relation, taken in their stored order."""
    digests: dict[int | None, list[_ColumnDigest]] = {}
    for batch in database.connection.sql(f"FROM {relation}").to_arrow_reader(_BATCH_ROWS):
        for run, rows in _by_run(batch):
            if run not in digests:
                digests[run] = [_ColumnDigest(field) for field in rows.schema]
            for digest, column in zip(digests[run], rows.columns, strict=True):
                digest.add(column)
    return {
        run: hashlib.sha256(b"".join(column.digest() for column in columns)).hexdigest()
        for run, columns in digests.items()
    }


def _by_run(batch: pa.RecordBatch) -> Iterator[tuple[int | None, pa.RecordBatch]]:
    stretches = pc.run_end_encode(batch["run"])
    others, start = batch.drop_columns("run"), 0
    for run, end in zip(stretches.values.to_pylist(), stretches.run_ends.to_pylist(), strict=True):
        yield run, others.slice(start, end - start)
        start = end
