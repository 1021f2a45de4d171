"""One row for each key: repeats count once, `latest by` picks, any other conflict is an error."""

from collections.abc import Sequence

from pipelines.sources.rows import Field, Rows
from threeway_core.database import Database
from threeway_core.errors import DataError
from threeway_core.terms import Term, rank

_BATCH_ROWS = 65_536


def may_repeat(database: Database, table: str, key: Sequence[Field]) -> bool:
    """Never false where a key repeats. Sorting hashes is five times faster than grouping keys."""
    import numpy as np

    query = f"SELECT hash({', '.join(field.sql for field in key)}) FROM {table}"
    hashes, filled = np.empty(database.value(f"SELECT count(*) FROM {table}"), np.uint64), 0
    for batch in database.connection.sql(query).to_arrow_reader(_BATCH_ROWS):
        [column], size = batch.columns, len(batch)
        values = np.frombuffer(column.buffers()[1], np.uint64, size, 8 * column.offset)
        hashes[filled : filled + size] = values
        filled += size
    hashes.sort()
    return bool((hashes[1:] == hashes[:-1]).any())


def order_of(latest: Field, relation: str) -> str:
    return rank(Term(f"{relation}.{latest.sql}", latest.type))


def without_repeats(
    database: Database,
    table: str,
    rows: Rows,
    key: Sequence[Field],
    latest: Field | None,
    hint: str = "remove one, or add `latest by COLUMN` to say which counts",
) -> str:
    """A temporary table with the columns of `Rows.query`."""
    keys = ", ".join(field.sql for field in key)
    columns = ", ".join(["invalid", *(field.sql for field in rows.fields)])
    if latest:
        newest = f"rank() OVER (PARTITION BY {keys} ORDER BY {order_of(latest, 'given')} DESC) = 1"
        table = f"(SELECT * FROM {table} given QUALIFY {newest})"
    unique = database.new_name()
    database.run(
        f"CREATE TEMP TABLE {unique} AS"
        f" SELECT min(entry) AS entry, {columns} FROM {table} GROUP BY ALL"
    )
    conflicts = database.rows(
        f"SELECT min(entry, 2) AS entries, {keys} FROM {unique}"
        " GROUP BY ALL HAVING count(*) > 1 ORDER BY entries LIMIT 1"
    )
    if not conflicts:
        return unique
    [(entries, *repeated)] = conflicts
    places = " and at ".join(rows.place(entry) for entry in entries)
    if latest:
        hint = f"`latest by` cannot choose, as both have the same `{latest.name}`"
    raise DataError(f"the key `{', '.join(repeated)}` has different values at {places}", hint)
