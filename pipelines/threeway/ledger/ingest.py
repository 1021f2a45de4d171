"""Stores the rows of a source that differ from those last seen, and removes those that are gone."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from threeway.ledger import schema
from threeway.ledger.differences import Differences
from threeway.ledger.erased_keys import has_erased_keys, is_erased
from threeway.ledger.facts import (
    INTEGER_KEY,
    InputSchema,
    InputTable,
    VersionedInput,
    layouts,
    unseen_flag,
)
from threeway.ledger.file import Ledger
from threeway.ledger.recency import check_moments
from threeway.ledger.schema import RANK
from threeway.ledger.segments import is_large
from threeway.sources.deduplicate import (
    Corrects,
    Deduplication,
    by_origin,
    key_hash,
    key_hashes,
    order_of,
)
from threeway.sources.rows import Rows
from threeway_core import sql


@dataclass(frozen=True)
class Batch:
    """Rows to store. Their origins are in order, each after those that it may correct."""

    rows: Rows
    ranks: Sequence[float]  # of each origin
    corrects: Corrects
    is_whole_truth: bool  # so no stored row can be more recent
    has_item_keys: bool
    horizon: datetime | None  # the latest time that `latest by` may give


class Ingestion:
    """One run's changes to the stored rows of one source."""

    def __init__(self, ledger: Ledger, run: int, shape: InputSchema) -> None:
        self.older = 0  # rows that were ignored, as the ledger or the source has a later one
        self.erased = 0
        self._ledger, self._database, self._run, self._shape = ledger, ledger.database, run, shape
        self._key = [field.sql for field in shape.key]
        self._known = layouts(ledger)
        self._earlier = VersionedInput(self._known, shape, run - 1)
        self._differences: Differences | None = None

    def store(self, batch: Batch, finds_lost: bool = False) -> None:
        """Check a batch, and append those of its rows that are new or have changed.

        Only if it `finds_lost` may `lost` be asked afterwards.
        """
        layout = self._layout(batch.rows.has_integer_key)
        has_erased = batch.has_item_keys and has_erased_keys(self._ledger)
        if self._earlier.layouts or has_erased:
            self._store_differences(batch, layout, has_erased, finds_lost)
        else:
            self._store_first(batch, layout)

    def lost(self, since: float) -> str:
        """The stored rows that did not come again, apart from those brought after `since`."""
        found = self._differences
        among = f"SEMI JOIN {found.lost} ON old_entry = old.entry" if found else ""
        return f"""(SELECT old.* FROM {self._earlier.current()} old {among}
            WHERE coalesce({RANK}, run) <= {sql.literal(float(since))})"""

    def count_stored(self) -> int:
        """How many rows the source had before this run."""
        return int(self._database.value(f"SELECT count(*) FROM {self._earlier.current()}"))

    def remove(self, rows: str) -> int:
        """Record that the source no longer has these stored rows, and count them."""
        source = sql.literal(self._shape.source)
        removals = f"SELECT {self._run} AS removed, {source}, entry, run FROM {rows} ORDER BY entry"
        with self._database.joins_as_written():
            return self._ledger.storage.append("ledger_removals", removals)

    def _store_first(self, batch: Batch, layout: InputTable) -> None:
        """A source's first rows are all new, so they go straight to their table to be checked."""
        storage, shape, rows = self._ledger.storage, self._shape, batch.rows
        with rows.reading():
            storage.append_numbered(
                layout.table,
                lambda entries: _first_rows(batch, shape, self._run, entries),
                rows.entries,
                self._defaults_of_new_rows(batch),
                is_portable=bool(
                    rows.files and storage.workers and storage.workers.can_read(rows.files)
                ),
            )
        rows.release()
        invalid = "" if shape.holds else ", NULL::VARCHAR AS invalid"
        key = f", {INTEGER_KEY} AS {layout.fields[0]}" * layout.has_integer_key  # as in the batch
        stored = f"(SELECT *{invalid}{key} FROM {layout.rows})"
        rows.check(stored)
        check_moments(self._database, rows, stored, self._earlier, batch.horizon)
        key_columns = layout.columns[: len(shape.key)]
        hashes = storage.spread(layout.table, partial(key_hashes, key=key_columns))
        if losers := self._losers(batch, stored, hashes):
            is_loser = f"entry IN (FROM {losers})"
            storage.delete(layout.table, is_loser, storage.holding(layout.table, is_loser))

    def _store_differences(
        self, batch: Batch, layout: InputTable, has_erased: bool, finds_lost: bool
    ) -> None:
        database, rows = self._database, batch.rows
        # Reading a large source twice costs less than holding it.
        with rows.reading():
            incoming = f"({rows.query})"
            incoming = incoming if is_large(len(rows.entries)) else database.temp_table(rows.query)
            key = sql.case([(rows.is_wrong, "NULL")], key_hash(self._key))
            keys = database.temp_table(f"SELECT {key} AS key_hash FROM {incoming}")
            rows.check(incoming, bool(database.rows(f"FROM {keys} WHERE key_hash IS NULL LIMIT 1")))
            is_incomparable = check_moments(database, rows, incoming, self._earlier, batch.horizon)
            if losers := self._losers(batch, incoming, keys):
                incoming = f"(FROM {incoming} ANTI JOIN {losers} USING (entry))"
            database.run(f"DROP TABLE {keys}")
            found = Differences(database, incoming, rows, self._earlier, finds_lost)
            self._append_known(found, batch, layout, is_incomparable)
            self._append_new(found, batch, layout, has_erased)
        rows.require_unchanged()
        rows.release()
        self._differences = found

    def _losers(self, batch: Batch, rows: str, hashes: str | None = None) -> str | None:
        shape = self._shape
        repeats = Deduplication(self._database, batch.rows, shape.key, shape.latest, batch.corrects)
        losers = repeats.losers(rows, hashes)
        self.older = repeats.older
        return losers

    def _layout(self, has_integer_key: bool) -> InputTable:
        source, aliases = self._shape.source, (*self._shape.columns, RANK)
        for layout in self._earlier.layouts:
            if (layout.fields, layout.has_integer_key) == (aliases, has_integer_key):
                return layout
        layout = InputTable(len(self._known) + 1, source, aliases, has_integer_key)
        row = self._run, layout.number, source, json.dumps(layout.columns)
        self._ledger.append("ledger_layouts", [row])
        self._create(layout)
        return layout

    def _create(self, layout: InputTable) -> None:
        types = self._shape.columns | {RANK: "DOUBLE", INTEGER_KEY: "BIGINT"}
        fields = ", ".join(f"{sql.identifier(name)} {types[name]}" for name in layout.columns)
        self._database.run(f"CREATE TABLE {layout.table} ({schema.FACT_COLUMNS}, {fields})")
        self._ledger.storage.link(layout.table)

    def _append_known(
        self, found: Differences, batch: Batch, layout: InputTable, incomparable: str
    ) -> None:
        """Rows go in the order of the source, so that the same files give the same seal."""
        if not found.known_count:
            return
        database = self._database
        came = database.temp_table(
            self._matches(_with_ranks(found.known, batch), batch, incomparable)
        )
        [(stored, older)] = database.rows(
            f"SELECT count(*) FILTER (is_stored), count(*) FILTER (is_older) FROM {came}"
        )
        self.older += older
        self._ledger.storage.append(
            layout.table,
            f"""SELECT {self._run} AS run, true AS revised, changed, old_entry,
            {self._new_values}, {RANK} FROM {came} new WHERE is_stored ORDER BY entry""",
            stored,
        )
        database.run(f"DROP TABLE {came}")

    def _append_new(
        self, found: Differences, batch: Batch, layout: InputTable, has_erased: bool
    ) -> None:
        database, rows, count = self._database, found.new, found.new_count
        if has_erased and count:
            erased = database.temp_table(f"SELECT entry FROM {rows} WHERE {is_erased(self._key)}")
            self.erased = database.value(f"SELECT count(*) FROM {erased}")
            rows = f"(FROM {rows} ANTI JOIN {erased} USING (entry))" if self.erased else rows
            count -= self.erased
        if not count:
            return
        with self._ledger.whole_history():
            last = database.value(f"SELECT coalesce(max(entry), 0) FROM {self._earlier.all()}")
        number, order = f"{last} + row_number() OVER (ORDER BY entry)", "ORDER BY entry"
        if former := self._former_entries(rows):
            rows = f"(FROM {rows} LEFT JOIN {former} USING (entry))"
            fresh = f"{last} + row_number() OVER (PARTITION BY former IS NULL ORDER BY entry)"
            number, order = f"coalesce(former, {fresh}) AS number", "ORDER BY number"
        elif count == len(batch.rows.entries) and is_large(count):  # which spares a sort
            number, order, rows = f"{last} + entry", "", f"({batch.rows.query})"
        self._ledger.storage.append(
            layout.table,
            f"""SELECT {self._run} AS run, false AS revised, true AS changed, {number},
            {self._new_values}, nullif(rank, {self._run})
            FROM {_with_ranks(rows, batch)} new {order}""",
            count,
            self._defaults_of_new_rows(batch),
        )

    def _defaults_of_new_rows(self, batch: Batch) -> list[str]:
        return ["revised", "changed", *([RANK] if set(batch.ranks) == {self._run} else [])]

    def _former_entries(self, rows: str) -> str | None:
        """A table of the `former` entry of each new row whose key only reverted runs brought.

        A key has one number for good, so its history, its orders and its erasure are all one.
        """
        ledger, lineage = self._ledger, self._ledger.lineage
        if not lineage.gaps:
            return None
        is_same = sql.all_of(f"new.{part}::VARCHAR = old.{part}" for part in self._key)
        with ledger.whole_history():
            table = self._database.temp_table(
                f"""SELECT DISTINCT new.entry, old.entry AS former FROM {rows} new
                JOIN (FROM {self._earlier.all()} WHERE NOT revised AND NOT {lineage.has_run}) old
                ON {is_same}"""
            )
        return table if self._database.rows(f"FROM {table} LIMIT 1") else None

    @property
    def _new_values(self) -> str:
        return ", ".join(f"new.{sql.identifier(name)}" for name in self._shape.columns)

    def _matches(self, incoming: str, batch: Batch, is_incomparable: str) -> str:
        """Each row whose key is known, and how it compares with the stored one."""
        shape, earlier = self._shape, self._earlier
        unseen = {f: f"old.{unseen_flag(f)}" for f in shape.values if earlier.may_be_unseen(f)}
        differences = {
            f: f"(new.{f.sql} IS DISTINCT FROM old.{f.sql} AND NOT {unseen.get(f, 'false')})"
            for f in shape.values
        }
        deciding = [field for field in shape.values if not field.is_watched]
        differs = sql.any_of(
            [
                "new.invalid IS DISTINCT FROM old.invalid",
                "old.removed IS NOT NULL",
                *(differences[field] for field in deciding),
            ]
        )
        changed = sql.any_of([differs, *(unseen.get(field, "false") for field in deciding)])
        # A column that the spec only watches, or no longer reads, must not go stale.
        is_stored = sql.any_of([changed, *differences.values(), earlier.has_other_columns("old")])
        old_rank = f"coalesce(old.{RANK}, old.run)"
        is_older = f"(new.rank < {old_rank} AND {sql.any_of([differs, *differences.values()])})"
        if shape.latest:
            new, old = order_of(shape.latest, "new"), order_of(shape.latest, "old")
            is_stored = f"({is_stored} OR {new} IS DISTINCT FROM {old})"
            if not batch.is_whole_truth:
                is_older = f"""coalesce(old.removed IS NULL AND NOT {is_incomparable}
                    AND ({new} < {old} OR ({new} = {old} AND {is_older})), false)"""
        rank = sql.case([(differs, f"nullif(new.rank, {self._run})")], old_rank)
        return f"""SELECT new.entry, new.old_entry, {self._new_values}, {changed} AS changed,
                {is_older} AS is_older, {is_stored} AND NOT {is_older} AS is_stored,
                {rank} AS {RANK}
            FROM {incoming} new JOIN {earlier.last_seen()} old ON new.old_entry = old.entry"""


def _first_rows(batch: Batch, shape: InputSchema, run: int, entries: range) -> str:
    columns = list(map(sql.identifier, shape.columns))
    if not shape.holds:  # with no `invalid` to show it, a wrong row is found by its lack of a key
        columns[0] = sql.case([("invalid IS NULL", columns[0])])
    columns.append(f"nullif({by_origin(batch.rows, batch.ranks)}, {run})")
    first = f"{run} AS run, false AS revised, true AS changed, entry"
    return f"SELECT {first}, {', '.join(columns)} FROM ({batch.rows.query_of(entries)})"


def _with_ranks(table: str, batch: Batch) -> str:
    return f"(SELECT *, {by_origin(batch.rows, batch.ranks)} AS rank FROM {table})"
