"""Recomputes runs from what the ledger stored, and compares their events with its own."""

from dataclasses import dataclass
from typing import Any

from threeway.audit.stretches import StretchQueries, stretches
from threeway.engine.decision_queries import DecisionQueries, earlier_decisions
from threeway.engine.review_terms import ReviewTerms
from threeway.ledger import (
    REVERT,
    Ledger,
    PastRuns,
    RunRecord,
    item_keys,
    revert_events,
    schema,
    term_columns,
    terms_of,
)
from threeway.progress import stepping
from threeway_core import sql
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
    """An item whose stored event in a run is not the one that the replay gives."""

    run: int
    key: list[str | None]
    stored: dict[str, Any] | None  # None where the ledger has no such event
    replayed: dict[str, Any] | None  # None where the replay gives none


@dataclass(frozen=True)
class Replay:
    """The counts of runs and events that were replayed, and the first few mismatches."""

    runs: int
    replayed: int  # events
    mismatches: int
    examples: list[Mismatch]


def replay_runs(ledger: Ledger, run: int | None) -> Replay:
    """Replay one run, or every run where `run` is None."""
    replayed, mismatches, examples = 0, 0, list[Mismatch]()
    with ledger.whole_history():
        records = ledger.runs("true" if run is None else f"run = {int(run)}")
    if not records:
        raise ThreewayError(f"there is no run {run}", f"the last is run {ledger.latest().run}")
    past = PastRuns(ledger)
    # Only a match is taken from a stretch. Any other run is looked at on its own.
    batches = stepping("replay batch", list(stretches(past, records)))
    matched = {run: n for one in batches for run, n in _matched(past, one).items()}
    replayed = sum(matched.values())
    for record in stepping("replay run", [one for one in records if one.run not in matched]):
        with ledger.whole_history() if record.kind == REVERT else ledger.as_after(record.run):
            stored = _comparable(
                f"FROM {schema.events_with_text()} WHERE run = {record.run}", record
            )
            again = _comparable(_recomputed(past, record), record)
            # Joining millions of events is slow, so first see whether there is anything to find.
            sums = [_checksum(ledger, events) for events in (stored, again)]
            replayed += sums[0][0]
            if sums[0] != sums[1]:
                count, found = _differences(ledger, record, stored, again)
                mismatches, examples = mismatches + count, examples + found
    return Replay(len(records), replayed, mismatches, examples[:_MOST_EXAMPLES])


def _matched(past: PastRuns, stretch: list[RunRecord]) -> dict[int, int]:
    """The runs of a stretch whose events are as stored, with the number of those."""
    runs, last, database = [record.run for record in stretch], stretch[-1], past.ledger.database
    with past.ledger.as_after(runs[-1]):
        stored = f"FROM {schema.events_with_text()} WHERE run BETWEEN {runs[0]} AND {runs[-1]}"
        again = _all_events(StretchQueries(past, stretch), last)
        query = "SELECT run, [count(*), sum(hash(item, event))] FROM {} GROUP BY run".format
        sums = [
            dict(database.rows(query(_comparable(one, last, "run")))) for one in (stored, again)
        ]
    return {run: sums[0].get(run, [0])[0] for run in runs if sums[0].get(run) == sums[1].get(run)}


def _recomputed(past: PastRuns, record: RunRecord) -> str:
    if record.kind == REVERT:
        return revert_events(past.ledger, record)
    if record.kind != "run":
        # A person's answer is an input. What follows from it is what it replaced, and its terms.
        answers = (
            f"SELECT * EXCLUDE previous FROM {schema.events_with_text()} WHERE run = {record.run}"
        )
        events = f"FROM ({answers}) JOIN {earlier_decisions(record.run)} USING (item)"
        has_terms = record.kind == "review" and terms_of(record)
        return ReviewTerms(past, record).recomputed(events) if has_terms else events
    queries = DecisionQueries(past, past.policy(record), record, past.models(record))
    return _all_events(queries, record)


def _all_events(queries: DecisionQueries, record: RunRecord) -> str:
    events = queries.new_items()
    if queries.last:
        events = f"({events}) UNION ALL BY NAME ({queries.older_items()})"
    has_dropped_terms = terms_of(record) and not queries.plan.terms
    return f"SELECT *, NULL::VARCHAR AS terms FROM ({events})" if has_dropped_terms else events


def _comparable(events: str, record: RunRecord, *kept: str) -> str:
    terms = {f"terms.{name}": value for name, value in term_columns(terms_of(record)).items()}
    compared = {name: name for name in _COMPARED} | terms
    fields = ", ".join(f"{sql.identifier(name)}: {value}" for name, value in compared.items())
    return f"(SELECT {', '.join(['item', *kept])}, {{{fields}}} AS event FROM ({events}))"


def _checksum(ledger: Ledger, events: str) -> tuple[Any, ...]:
    return ledger.database.rows(f"SELECT count(*), sum(hash(item, event)) FROM {events}")[0]


def _differences(
    ledger: Ledger, record: RunRecord, stored: str, again: str
) -> tuple[int, list[Mismatch]]:
    keys = schema.key_columns(len(record.key_names))
    fields = ledger.database.column_types(f"(SELECT event.* FROM {stored})")
    rows = ledger.database.rows(
        f"""SELECT count(*) OVER (), [{", ".join(keys)}], stored.event, again.event
        FROM {stored} stored FULL JOIN {again} again USING (item)
        LEFT JOIN {item_keys(ledger, len(keys))} USING (item)
        WHERE {sql.any_of(map(_differs, fields, fields.values()))}
            OR item IN (SELECT item FROM {stored} GROUP BY item HAVING count(*) > 1)
        ORDER BY item LIMIT {_MOST_EXAMPLES}"""
    )
    return rows[0][0] if rows else 0, [Mismatch(record.run, *row[1:]) for row in rows]


def _differs(field: str, kind: str) -> str:
    stored, again = (f"{side}.event.{sql.identifier(field)}" for side in ("stored", "again"))
    # Another CPU or C library may round `exp`, `ln` and powers otherwise in the last bit.
    is_close = f"coalesce(abs({stored} - {again}) <= 1e-12 * greatest(1, abs({stored})), false)"
    differs = f"{stored} IS DISTINCT FROM {again}"
    return f"({differs} AND NOT {is_close})" if kind == "DOUBLE" else f"({differs})"
