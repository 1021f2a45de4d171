"""The queue as a table in memory, to be searched, filtered and sorted."""

from bisect import bisect_left
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from threeway.ledger import Key, Ledger
from threeway.reviews.backlog import ReviewBacklog, urgency
from threeway.web.tables import fetch, records

Rows = npt.NDArray[np.int64]  # places in the queue, from 0 for the most urgent
Mask = npt.NDArray[np.bool_]


@dataclass(frozen=True)
class Selection:
    """Which items of the queue someone wants to see, and in what order."""

    search: str = ""  # each word must occur in the key, the reason or a value that is shown
    reason: str = ""
    due: int = 0  # within so many days
    state: str = ""
    sort: str = ""  # a column, after a minus sign for the largest first


class QueueListing:
    """The queued items, most urgent first.

    It has the columns of `ReviewBacklog`. `shown` and `proposed` give those of the spec's names.
    """

    def __init__(self, table: pa.Table, shown: dict[str, str], proposed: dict[str, str]) -> None:
        self._table, self.shown, self.proposed = table.combine_chunks(), shown, proposed
        self.items: Rows = table["item"].to_numpy()
        self.events: Rows = table["event"].to_numpy()
        self.approvals: Rows = table["approvals"].to_numpy()
        self.since = table["since"].to_numpy()
        self.deadlines = table["deadline"].to_numpy()
        # No row becomes a Python object until it is asked for, or every request would wait on that.
        self._keys, self._by_key = self._table["key"], np.argsort(table["key_rank"].to_numpy())
        self.reasons = list(self.count_reasons(np.ones(len(table), bool)))
        self.sortable = {"label", "priority", "reason", "since", "deadline", "score"}
        self.sortable |= {n for n in shown.values() if not pa.types.is_nested(table[n].type)}
        self.filled = {n for n in self.sortable if table[n].null_count < len(table)}
        self.numeric = {n for n in shown.values() if _is_numeric(table[n].type)}
        self.needs_several = bool((self.approvals > 1).any())
        self._orders: dict[str, Rows] = {"": np.arange(len(table))}

    def key_at(self, place: int) -> Key:
        """The key of the item at a place."""
        return tuple(self._keys[place].as_py())

    def place_of(self, key: Key) -> int | None:
        """The place of the item with a key, if there is one."""
        rank = bisect_left(self._by_key, key, key=self.key_at)
        return next((int(p) for p in self._by_key[rank : rank + 1] if self.key_at(p) == key), None)

    def first_items(self, count: int) -> pa.Table:
        """A table of the most urgent, with the one column `item`."""
        return self._table.select(["item"]).slice(0, count)

    def is_queue_of(self, ledger: Ledger, among: Mask) -> bool:
        """Whether some of its rows are just those of a ledger's queue, each under the same line."""
        names = ["item", "line", "approvals"]
        queued = _stored(ledger, ReviewBacklog(ledger).rows(names))
        ours = self._table.select(names).filter(among).sort_by("item")
        return bool(ours.equals(fetch(ledger.database, f"FROM {queued} ORDER BY item")))

    def rows(self, places: Collection[int]) -> list[dict[str, Any]]:
        """The rows at some places."""
        return records(self._table.take(pa.array(places, pa.int64())))

    def select(self, wanted: Selection, among: Mask, now: datetime) -> Rows:
        """The places of the rows that a selection asks for, in its order, whatever their state."""
        for word in wanted.search.split()[:10]:
            found = pc.match_substring(self._table["text"], pc.utf8_lower(word).as_py())
            among = among & found.to_numpy()
        if wanted.reason:
            among = among & pc.equal(self._table["reason"], wanted.reason).to_numpy()
        if wanted.due:
            among = among & (self.deadlines <= np.datetime64(now + timedelta(wanted.due)))
        order = self._order(wanted.sort if wanted.sort.removeprefix("-") in self.sortable else "")
        return order[among[order]]

    def _order(self, sort: str) -> Rows:
        if sort not in self._orders:
            way = "descending" if sort.startswith("-") else "ascending"
            column = self._table[sort.removeprefix("-")]
            if pa.types.is_interval(column.type):  # which Arrow does not sort
                spans = records(pa.table({"span": column}))
                column = pa.array([row["span"] for row in spans], pa.duration("us"))
            self._orders[sort] = (
                pc.array_sort_indices(column, order=way).to_numpy().astype(np.int64)
            )
        return self._orders[sort]

    def count_reasons(self, among: Mask, most: int = 30) -> dict[str, int]:
        """The commonest reasons for the deferral of some rows, with their counts."""
        counts = pc.value_counts(self._table["reason"].filter(among)).sort(
            order="descending", by="counts"
        )
        return {one["values"]: one["counts"] for one in counts[:most].to_pylist()}


def _is_numeric(kind: pa.DataType) -> bool:
    return any(test(kind) for test in (pa.types.is_floating, pa.types.is_integer))


def read_listing(ledger: Ledger, backlog: ReviewBacklog) -> QueueListing:
    """The rows of `threeway queue`, with what it takes to search them and to find a key."""
    queued, keys = _stored(ledger, backlog.rows()), ", ".join(backlog.keys)
    texts = [
        rf"regexp_replace({column}::VARCHAR, '^(-?\d+)\.0$', '\1')"
        for column in backlog.shown.values()
    ]
    query = f"""SELECT * EXCLUDE ({keys}) REPLACE (coalesce(reason, '') AS reason),
            [{keys}] AS key, row_number() OVER (ORDER BY {keys}) AS key_rank,
            concat_ws(', ', {keys}) AS label,
            lower(concat_ws(chr(10), {", ".join([keys, "reason", *texts])})) AS text
        FROM {queued} ORDER BY {urgency(queued)}"""
    shown = {one.label: column for one, column in backlog.shown.items()}
    return QueueListing(fetch(ledger.database, query), shown, backlog.proposed)


def _stored(ledger: Ledger, rows: str) -> str:
    with ledger.database.joins_as_written(ledger.latest().is_much(ledger.latest().defer)):
        return ledger.database.temp_table(rows)
