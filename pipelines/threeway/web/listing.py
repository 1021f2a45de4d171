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
from threeway.reviews.queue import backlog_rows
from threeway.reviews.review_lines import ReviewLines
from threeway.web.tables import fetch, records
from threeway_core import sql
from threeway_core.policy import Policy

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

    `read_listing` names its columns. `shown` and `proposed` give those of the spec's own names.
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


def read_listing(ledger: Ledger, policy: Policy, lines: ReviewLines) -> QueueListing:
    """The rows of `threeway queue`, under names that no column of a spec can change."""
    database, width = ledger.database, len(policy.items.key)
    with database.joins_as_written(ledger.latest().is_much(ledger.latest().defer)):
        queued = database.temp_table(backlog_rows(ledger))
    # Those names give way to the spec's, but their order is fixed.
    names = list(map(sql.identifier, database.column_types(queued)))
    start, end = width + 2 + 2 * len(policy.terms), names.index('":item"')
    event, priority, reason, since, score = names[start : start + 5]
    showing = dict.fromkeys(one for review in lines.reviews for one in review.show)
    values = names[end - len(showing) : end]
    shown = {one.label: f"shown_{place}" for place, one in enumerate(showing)}
    proposed = {term.name: f"proposed_{place}" for place, term in enumerate(policy.terms)}
    keys = ", ".join(names[:width])
    texts = [rf"regexp_replace({value}::VARCHAR, '^(-?\d+)\.0$', '\1')" for value in values]
    columns = {
        "item": '":item"',
        "event": event,
        "key": f"[{keys}]",
        "key_rank": f"row_number() OVER (ORDER BY {keys})",
        "label": f"concat_ws(', ', {keys})",
        "priority": priority,
        "reason": f"coalesce({reason}, '')",
        "since": since,
        "deadline": '":deadline"',
        "score": score,
        "line": '":line"',
        "approvals": '":approvals"',
        "text": f"lower(concat_ws(chr(10), {', '.join([keys, reason, *texts])}))",
        **{f"shown_{place}": value for place, value in enumerate(values)},
        **dict(zip(proposed.values(), names[width + 3 : start : 2], strict=True)),
    }
    query = f"""FROM (SELECT {sql.select_list(columns)} FROM {queued})
        ORDER BY priority DESC NULLS LAST, since, item"""
    return QueueListing(fetch(database, query), shown, proposed)
