"""`replay`."""

from dataclasses import dataclass
from typing import Any

from threeway.engine.decision_queries import DecisionQueries, earlier_decisions
from threeway.ledger import schema
from threeway.ledger.facts import item_keys
from threeway.ledger.file import Ledger, reading
from threeway.ledger.past_runs import PastRuns
from threeway.ledger.records import RunRecord
from threeway.options import DEFAULT_RESOURCES, Resources
from threeway.specs import AnyPath, find_ledger
from threeway_core.errors import ThreewayError

_COMPARED = (
    "decision",
    "previous",
    "decided_by",
    "reason",
    "score",
    "waiting_for",
    "deferred_earlier",
)
_MOST_EXAMPLES = 10


@dataclass(frozen=True)
class Mismatch:
    run: int
    key: list[str | None]
    stored: dict[str, Any] | None  # None where the ledger has no such event
    replayed: dict[str, Any] | None  # None where the replay gives none


@dataclass(frozen=True)
class Replay:
    runs: int
    replayed: int  # events
    mismatches: int
    examples: list[Mismatch]


def replay(
    spec: AnyPath,
    *,
    run: int | None = None,
    ledger: AnyPath | None = None,
    resources: Resources = DEFAULT_RESOURCES,
) -> Replay:
    """Recompute one run, or all, from the ledger alone, and compare event by event."""
    replayed, mismatches, examples = 0, 0, list[Mismatch]()
    with reading(*find_ledger(spec, ledger), resources) as book:
        records, past = book.runs("true" if run is None else f"run = {int(run)}"), PastRuns(book)
        if not records:
            raise ThreewayError(f"there is no run {run}", f"the last is run {book.latest().run}")
        for record in records:
            stored = _comparable(f"FROM {schema.events_with_text()} WHERE run = {record.run}")
            again = _comparable(_recomputed(past, record))
            # Joining millions of events is slow, so first see whether there is anything to find.
            sums = [_checksum(book, events) for events in (stored, again)]
            replayed += sums[0][0]
            if sums[0] != sums[1]:
                count, found = _differences(book, record, stored, again)
                mismatches, examples = mismatches + count, examples + found
    return Replay(len(records), replayed, mismatches, examples[:_MOST_EXAMPLES])


def _recomputed(past: PastRuns, record: RunRecord) -> str:
    if record.kind != "run":
        # A person's answer is an input. All that follows from it is what it replaced.
        answers = (
            f"SELECT * EXCLUDE previous FROM {schema.events_with_text()} WHERE run = {record.run}"
        )
        return f"FROM ({answers}) JOIN {earlier_decisions(record.run)} USING (item)"
    deciding = DecisionQueries(past, past.policy(record), record, past.models(record))
    if deciding.last is None:
        return deciding.new_items()
    return f"({deciding.new_items()}) UNION ALL BY NAME ({deciding.older_items()})"


def _comparable(events: str) -> str:
    fields = ", ".join(f"{name}: {name}" for name in _COMPARED)
    return f"(SELECT item, {{{fields}}} AS event FROM ({events}))"


def _checksum(ledger: Ledger, events: str) -> tuple[Any, ...]:
    return ledger.database.rows(f"SELECT count(*), sum(hash(item, event)) FROM {events}")[0]


def _differences(
    ledger: Ledger, record: RunRecord, stored: str, again: str
) -> tuple[int, list[Mismatch]]:
    keys = schema.key_columns(len(record.key_names))
    rows = ledger.database.rows(
        f"""SELECT count(*) OVER (), [{", ".join(keys)}], stored.event, again.event
        FROM {stored} stored FULL JOIN {again} again USING (item)
        LEFT JOIN {item_keys(ledger, len(keys))} USING (item)
        WHERE stored.event IS DISTINCT FROM again.event
            OR item IN (SELECT item FROM {stored} GROUP BY item HAVING count(*) > 1)
        ORDER BY item LIMIT {_MOST_EXAMPLES}"""
    )
    return rows[0][0] if rows else 0, [Mismatch(record.run, *row[1:]) for row in rows]
