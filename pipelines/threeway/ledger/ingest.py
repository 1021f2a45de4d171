"""Stores the rows of a source that differ from those last seen, and removes those that are gone."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from threeway.ledger import schema
from threeway.ledger.erased_keys import has_erased_keys, is_erased
from threeway.ledger.facts import InputSchema, InputTable, VersionedInput, layouts, unseen_flag
from threeway.ledger.file import Ledger
from threeway.ledger.recency import check_moments
from threeway.ledger.schema import RANK
from threeway.sources.deduplicate import Corrects, Deduplication, by_origin, order_of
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
        self._known = layouts(ledger)
        self._earlier = VersionedInput(self._known, shape, run - 1)
        self._matched: str | None = None  # a table of the stored rows that came again

    def store(self, batch: Batch) -> None:
        """Check a batch, and append those of its rows that are new or have changed."""
        database, shape, rows = self._database, self._shape, batch.rows
        layout = self._layout()
        has_erased = batch.has_item_keys and has_erased_keys(self._ledger)
        # A source's first rows are all new, so they go straight to their table to be checked.
        is_first = not (self._earlier.layouts or has_erased)
        if is_first:
            incoming = layout.table
            rows.store(f"INSERT INTO {incoming} {_first_rows(batch, shape, self._run)}")
            invalid = "" if shape.holds else ", NULL::VARCHAR AS invalid"
            checked = f"(SELECT *{invalid} FROM {incoming})"
            rows.check(checked)
        else:
            checked = incoming = rows.to_table()
        is_incomparable = check_moments(database, rows, incoming, self._earlier, batch.horizon)
        repeats = Deduplication(database, rows, shape.key, shape.latest, batch.corrects)
        repeats.apply(incoming, checked)
        self.older = repeats.older
        if not is_first:
            self._append_known(incoming, batch, layout, is_incomparable)
            self._append_new(incoming, batch, layout, has_erased)
            database.run(f"DROP TABLE {incoming}")

    def lost(self, since: float) -> str:
        """The stored rows that did not come again, apart from those brought after `since`."""
        others = f"ANTI JOIN {self._matched} came ON old_entry = old.entry" if self._matched else ""
        return f"""(SELECT old.* FROM {self._earlier.current()} old {others}
            WHERE coalesce({RANK}, run) <= {sql.literal(float(since))})"""

    def count_stored(self) -> int:
        """How many rows the source had before this run."""
        return int(self._database.value(f"SELECT count(*) FROM {self._earlier.current()}"))

    def remove(self, rows: str) -> int:
        """Record that the source no longer has these stored rows, and count them."""
        source = sql.literal(self._shape.source)
        return int(
            self._database.value(
                f"""INSERT INTO ledger_removals
                SELECT {self._run}, {source}, entry, run FROM {rows} ORDER BY entry"""
            )
        )

    def _layout(self) -> InputTable:
        source, aliases = self._shape.source, (*self._shape.columns, RANK)
        for layout in self._earlier.layouts:
            if layout.fields == aliases:
                return layout
        layout = InputTable(len(self._known) + 1, source, aliases)
        row = self._run, layout.number, source, json.dumps(aliases)
        self._ledger.append("ledger_layouts", [row])
        self._create(layout)
        return layout

    def _create(self, layout: InputTable) -> None:
        shape = self._shape
        types = shape.columns | {RANK: "DOUBLE"}
        if len(shape.key) == 1:
            # Looking for repeats in a column that has none would take a sixth of a first run.
            types[shape.key[0].alias] += " USING COMPRESSION uncompressed"
        fields = ", ".join(f"{sql.identifier(name)} {kind}" for name, kind in types.items())
        self._database.run(f"CREATE TABLE {layout.table} ({schema.FACT_COLUMNS}, {fields})")

    def _append_known(
        self, incoming: str, batch: Batch, layout: InputTable, incomparable: str
    ) -> None:
        """Rows go in the order of the source, so that the same files give the same seal."""
        database, self._matched = self._database, self._database.new_name()
        matches = self._matches(_with_ranks(incoming, batch), batch, incomparable)
        if database.value(f"CREATE TEMP TABLE {self._matched} AS {matches}"):
            database.run(
                f"""INSERT INTO {layout.table}
                SELECT {self._run}, true, changed, old_entry, {self._new_values}, came.{RANK}
                FROM {incoming} new JOIN {self._matched} came USING (entry)
                WHERE is_stored ORDER BY entry"""
            )
            self.older += database.value(f"SELECT count(*) FROM {self._matched} WHERE is_older")

    def _append_new(
        self, incoming: str, batch: Batch, layout: InputTable, has_erased: bool
    ) -> None:
        database = self._database
        if has_erased:
            unknown = f"FROM {incoming} ANTI JOIN {self._matched} USING (entry)"
            erased = is_erased([field.sql for field in self._shape.key])
            self.erased = database.value(
                f"""WITH unknown AS MATERIALIZED ({unknown})
                DELETE FROM {incoming} WHERE entry IN (SELECT entry FROM unknown WHERE {erased})"""
            )
        matches = database.value(f"SELECT count(*) FROM {self._matched}")
        count = database.value(f"SELECT count(*) FROM {incoming}")
        if count == matches:
            return
        last = database.value(f"SELECT coalesce(max(entry), 0) FROM {self._earlier.all()}")
        number, rest = "entry", ""  # which spares a sort, where every row is new
        if matches or count < sum(batch.rows.counts):
            number = "row_number() OVER (ORDER BY entry)"
            rest = f"ANTI JOIN {self._matched} USING (entry) ORDER BY entry"
        database.run(
            f"""INSERT INTO {layout.table} SELECT {self._run}, false, true, {last} + {number},
            {self._new_values}, nullif(rank, {self._run})
            FROM {_with_ranks(incoming, batch)} new {rest}"""
        )

    @property
    def _new_values(self) -> str:
        return ", ".join(f"new.{sql.identifier(name)}" for name in self._shape.columns)

    def _matches(self, incoming: str, batch: Batch, is_incomparable: str) -> str:
        """For each row whose key is known, how it compares with the stored one."""
        shape, earlier = self._shape, self._earlier
        unseen = {f: f"old.{unseen_flag(f)}" for f in shape.values if earlier.may_be_unseen(f)}
        differences = ["new.invalid IS DISTINCT FROM old.invalid", "old.removed IS NOT NULL"]
        differences += [
            f"(new.{f.sql} IS DISTINCT FROM old.{f.sql} AND NOT {unseen.get(f, 'false')})"
            for f in shape.values
        ]
        differs = sql.any_of(differences)
        changed = sql.any_of([differs, *unseen.values()])
        # A column that the spec no longer reads must not keep a value that goes stale.
        others = [one for one in earlier.layouts if set(one.fields) - {RANK} != {*shape.columns}]
        is_stored = sql.any_of([changed, *(f"old.layout = {one.number}" for one in others)])
        old_rank = f"coalesce(old.{RANK}, old.run)"
        is_older = f"(new.rank < {old_rank} AND {differs})"
        if shape.latest:
            new, old = order_of(shape.latest, "new"), order_of(shape.latest, "old")
            is_stored = f"({is_stored} OR {new} IS DISTINCT FROM {old})"
            if not batch.is_whole_truth:
                is_older = f"""coalesce(old.removed IS NULL AND NOT {is_incomparable}
                    AND ({new} < {old} OR ({new} = {old} AND {is_older})), false)"""
        rank = sql.case([(differs, f"nullif(new.rank, {self._run})")], old_rank)
        return f"""SELECT new.entry, old.entry AS old_entry, {changed} AS changed,
                {is_older} AS is_older, {is_stored} AND NOT {is_older} AS is_stored,
                {rank} AS {RANK}
            FROM {incoming} new JOIN {earlier.last_seen()} old
            ON {sql.all_of(f"new.{field.sql} = old.{field.sql}" for field in shape.key)}"""


def _first_rows(batch: Batch, shape: InputSchema, run: int) -> str:
    columns = list(map(sql.identifier, shape.columns))
    if not shape.holds:  # with no `invalid` to show it, a wrong row is found by its lack of a key
        columns[0] = sql.case([("invalid IS NULL", columns[0])])
    columns.append(f"nullif({by_origin(batch.rows, batch.ranks)}, {run})")
    return f"SELECT {run}, false, true, entry, {', '.join(columns)} FROM ({batch.rows.query})"


def _with_ranks(table: str, batch: Batch) -> str:
    return f"(SELECT *, {by_origin(batch.rows, batch.ranks)} AS rank FROM {table})"
