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
_FEWEST_SORTED = 2_000_000

# Whether the origin at the first place corrects the one at the second, which comes before it.
Corrects = Callable[[int, int], bool]


def key_hashes(table: str, key: Sequence[str]) -> str:
    """A query for the hash of each row's key."""
    return f"SELECT {key_hash(key)} AS key_hash FROM {table}"


def key_hash(key: Sequence[str]) -> str:
    """SQL for the hash of a row's key, given as SQL for its parts."""
    return f"hash({', '.join(key)})"


def repeated_rows(
    database: Database, table: str, key: Sequence[Field], hashes: str | None = None
) -> str | None:
    """A query for the rows whose key occurs twice, and perhaps a few more. None if there are none.

    `hashes` is a relation of the table's `key_hashes`, if there is a faster one.
    """
    parts = [field.sql for field in key]
    hashes = hashes or f"({key_hashes(table, parts)})"
    count = database.value(f"SELECT count(*) FROM {hashes}")
    if count >= _FEWEST_SORTED:
        repeated = _repeated_by_sorting(database, hashes, count)
    else:
        twice = f"(FROM {hashes} GROUP BY key_hash HAVING count(*) > 1)"
        repeated = twice if database.rows(f"FROM {twice} LIMIT 1") else None
    return repeated and f"FROM {table} WHERE {key_hash(parts)} IN (FROM {repeated})"


def _repeated_by_sorting(database: Database, relation: str, count: int) -> str | None:
    """Five times faster than grouping, once there are enough rows to pay for the imports."""
    import numpy as np
    import pyarrow as pa

    hashes, filled = np.empty(count, np.uint64), 0
    for batch in database.connection.sql(f"FROM {relation}").to_arrow_reader(_BATCH_ROWS):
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
    return database.register(pa.Table.from_arrays([column], ["repeated"]))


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

    def apply(self, table: str) -> None:
        """Delete all but one row of each key."""
        if losers := self.losers(table):
            self.database.run(f"DELETE FROM {table} WHERE entry IN (FROM {losers})")

    def losers(self, rows: str, hashes: str | None = None) -> str | None:
        """A table of the entries of all but one row of each key; None if no key repeats."""
        if not (repeated := repeated_rows(self.database, rows, self.key, hashes)):
            return None
        rivals = self.database.temp_table(repeated)
        losers = self.database.temp_table(
            f"SELECT entry FROM {rivals} ANTI JOIN {self._winners(rivals)} USING (entry)"
        )
        self.database.run(f"DROP TABLE {rivals}")
        return losers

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

    def _conflict(self, key: Sequence[str | int], entries: Sequence[int], hint: str) -> DataError:
        places = " and at ".join(self.rows.place(entry) for entry in entries)
        if self.latest:
            hint = f"`latest by` cannot choose, as both have the same `{self.latest.name}`"
        shown = ", ".join(map(str, key))
        return DataError(f"the key `{shown}` has different values at {places}", hint)
