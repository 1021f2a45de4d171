"""The queries for what one output has waiting under hidden names."""

from itertools import pairwise
from pathlib import Path

from threeway.ledger import RunTransaction, parquet_files, schema
from threeway.outputs.destination import Destination
from threeway.outputs.exports import export
from threeway.outputs.rows import output_rows
from threeway_core import sql
from threeway_core.model.sources import Sql
from threeway_core.policy import Output

_BATCH_ITEMS = 1_000_000


def pending_queries(
    transaction: RunTransaction, output: Output, place: Destination
) -> dict[Path, str]:
    """By the stem of its file: the rows, and the keys that an erase takes out of appended ones."""
    in_batches = isinstance(output.destination, Sql)
    queries = {place.stem: (_batched_rows if in_batches else output_rows)(transaction, output)}
    if place.is_appended and (keys := transaction.erased_keys):
        names = ", ".join(map(sql.identifier, schema.public_keys(transaction.record.key_names)))
        queries[place.erasure_stem] = f"SELECT COLUMNS(*)::VARCHAR FROM {keys} erased({names})"
    return queries


def _batched_rows(transaction: RunTransaction, output: Output) -> str:
    """Joined and sorted all at once, ten million rows would take over 2 GB."""
    record, database = transaction.record, transaction.ledger.database
    count = record.events if output.changes else sum(record.totals.values()) + record.withdrawn
    if output.requests or not (cuts := range(_BATCH_ITEMS, count, _BATCH_ITEMS)):
        return output_rows(transaction, output)
    files = []
    for low, high in pairwise([-1, *cuts, 2**62]):
        files.append(database.scratch_file(".parquet"))
        rows = output_rows(transaction, output, f'":item" > {low} AND ":item" <= {high}')
        export(database, rows, files[-1], ".parquet")
    return f"FROM {parquet_files(files)}"
