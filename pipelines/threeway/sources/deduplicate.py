"""One row for each key: repeats count once, the later wins, and any other conflict is an error."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate

from threeway.sources.rows import Field, Rows
from threeway_core import sql
from threeway_core.errors import DataError
from threeway_core.expression_sql.terms import Term, rank
from threeway_core.sql.database import Database

_BATCH_ROWS = 65_536

# Whether the origin at the first place corrects the one at the second, which comes before it.
Corrects = Callable[[int, int], bool]


def repeated_rows(database: Database, table: str, key: Sequence[Field]) -> str | None:
    """A query for the rows whose key occurs twice, and perhaps a few more. None if there are none.

    Sorting hashes is five times faster than grouping keys.
    """
    import numpy as np
    import pyarrow as pa

    key_hash = f"hash({', '.join(field.sql for field in key)})"
    query = f"SELECT {key_hash} FROM {table}"
    hashes, filled = np.empty(database.value(f"SELECT count(*) FROM {table}"), np.uint64), 0
    for batch in database.connection.sql(query).to_arrow_reader(_BATCH_ROWS):
        [column], size = batch.columns, len(batch)
        values = np.frombuffer(column.buffers()[1], np.uint64, size, 8 * column.offset)
        hashes[filled : filled + size] = values
        filled += size
    hashes.sort()
    repeated = hashes[1:][hashes[1:] == hashes[:-1]]
    if not len(repeated):
        return None
    # From its buffer, as `pa.array` would import pandas.
    column = pa.Array.from_buffers(pa.uint64(), len(repeated), [None, pa.py_buffer(repeated)])
    known = database.register(pa.Table.from_arrays([column], ["repeated"]))
    return f"FROM {table} WHERE {key_hash} IN (FROM {known})"


def order_of(latest: Field, relation: str) -> str:
    """SQL for what a row's `latest by` column sorts by."""
    return rank(Term(f"{relation}.{latest.sql}", latest.type))


def by_origin(rows: Rows, values: Sequence[float]) -> str:
    """SQL for the value of the origin that a row's `entry` is from: a binary search.

    `values` never fall.
    """
    ends = list(accumulate(rows.counts))

    def search(first: int, last: int) -> str:
        if values[first] == values[last]:
            return sql.literal(values[first])
        middle = (first + last) // 2
        return sql.case(
            [(f"entry <= {ends[middle]}", search(first, middle))], search(middle + 1, last)
        )

    return search(0, len(values) - 1)


@dataclass
class Deduplication:
    """Picks each key's row, and counts those that `latest by` shows to be older."""

    database: Database
    rows: Rows
    key: Sequence[Field]
    latest: Field | None
    corrects: Corrects = lambda *_: False
    hint: str = "remove one, or add `latest by COLUMN` to say which counts"
    older: int = 0

    def apply(self, table: str, checked: str | None = None) -> None:
        """Delete all but one row of each key. `checked` adds `invalid`, if `table` lacks it."""
        if repeated := repeated_rows(self.database, checked or table, self.key):
            rivals = self.database.temp_table(repeated)
            losers = f"SELECT entry FROM {rivals} ANTI JOIN {self._winners(rivals)} USING (entry)"
            self.database.run(f"DELETE FROM {table} WHERE entry IN ({losers}); DROP TABLE {rivals}")

    def _winners(self, table: str) -> str:
        database, keys = self.database, ", ".join(field.sql for field in self.key)
        if self.latest:
            table = self._newest(table, self.latest)
            if not repeated_rows(database, table, self.key):
                return table
        compared = (field.sql for field in self.rows.fields if not field.is_watched)
        values = ", ".join(["invalid", *compared])
        origin = by_origin(self.rows, range(len(self.rows.counts)))
        versions = self.database.temp_table(
            f"""SELECT min(entry) AS entry, {origin} AS origin, {values}
            FROM {table} GROUP BY ALL"""
        )
        rivals = self.database.temp_table(
            f"""SELECT entry, origin, {keys}, max(entry) OVER same_key AS winner,
                max(origin) OVER same_key AS winning_origin,
                row({values})
                    IS DISTINCT FROM arg_max(row({values}), entry) OVER same_key AS differs
            FROM {versions} SEMI JOIN (
                SELECT {keys} FROM {versions} GROUP BY ALL HAVING count(*) > 1) USING ({keys})
            WINDOW same_key AS (PARTITION BY {keys})"""
        )
        self._refuse_conflicts(rivals, keys)
        losers = f"SELECT entry FROM {rivals} WHERE entry < winner"
        database.run(f"DELETE FROM {versions} WHERE entry IN ({losers})")
        return versions

    def _newest(self, table: str, latest: Field) -> str:
        keys = [field.sql for field in self.key]
        is_best = [f"given.{name} = best.{name}" for name in keys]
        is_best.append(f"{order_of(latest, 'given')} = best.latest")
        newest = self.database.temp_table(
            f"""SELECT given.* FROM {table} given SEMI JOIN (
                SELECT {", ".join(keys)}, max({order_of(latest, "given")}) AS latest
                FROM {table} given GROUP BY ALL
            ) best ON {sql.all_of(is_best)}"""
        )
        count = "(SELECT count(*) FROM {})".format
        self.older = self.database.value(f"SELECT {count(table)} - {count(newest)}")
        return newest

    def _refuse_conflicts(self, rivals: str, keys: str) -> None:
        within_a_file = self.database.rows(
            f"""SELECT min(entry, 2) AS entries, origin, {keys} FROM {rivals}
            GROUP BY ALL HAVING count(*) > 1 ORDER BY entries LIMIT 1"""
        )
        for entries, _, *key in within_a_file:
            raise self._conflict(key, entries, self.hint)
        for later, earlier, entries, key in self.database.rows(
            f"""SELECT winning_origin, origin, min([entry, winner]) AS entries,
                arg_min([{keys}], entry)
            FROM {rivals} WHERE differs GROUP BY ALL ORDER BY entries"""
        ):
            if not self.corrects(later, earlier):
                order = (
                    "put an ISO date or a number in the files' names, to say which is later; or "
                )
                raise self._conflict(key, entries, order + self.hint)

    def _conflict(self, key: Sequence[str], entries: Sequence[int], hint: str) -> DataError:
        places = " and at ".join(self.rows.place(entry) for entry in entries)
        if self.latest:
            hint = f"`latest by` cannot choose, as both have the same `{self.latest.name}`"
        return DataError(f"the key `{', '.join(key)}` has different values at {places}", hint)
