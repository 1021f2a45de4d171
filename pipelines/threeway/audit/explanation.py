"""Works through one item's events, and what would settle it if it is deferred."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import compress
from typing import Any

from threeway.audit.people import Remark, remarks_on
from threeway.audit.trace import StageTrace, StrategyTrace, TableTrace, Trace, trace
from threeway.engine.holds import is_held
from threeway.ledger import (
    REVERT,
    Inputs,
    KeyPart,
    Ledger,
    PastRuns,
    RunRecord,
    is_set_by_hand,
    keys_from,
    require_items,
    schema,
    term_columns,
    terms_of,
)
from threeway_core import sql
from threeway_core.compiler.acceptance_terms import for_python
from threeway_core.compiler.plan import Plan
from threeway_core.errors import ThreewayError
from threeway_core.values import WITHDRAWN, fold

DISTANCE = "distance to "  # starts the notes that say how far a score is from a threshold


@dataclass(frozen=True)
class UpstreamLink:
    """The run of another decision that a source read, and the item's event that stood there."""

    source: str
    decision: str  # its name
    run: int
    seal: str
    key: dict[str, str] | None = None  # None where no one item of it can be told
    event: "Event | None" = None
    now: str | None = None  # what that item stands at today
    problem: str | None = None  # why the link could not be followed


@dataclass(frozen=True)
class Event:
    """One entry of an item's log, with the values and the steps that led to it."""

    event: int
    run: int
    decided_at: datetime
    decision: str
    decided_by: str
    reason: str | None
    score: float | None
    waiting_for: str | None
    previous: str | None
    deferred_since: datetime | None
    terms: dict[str, Any]  # of an acceptance, as they were sealed
    terms_by_hand: list[str]  # those that a person set
    kind: str  # of the run
    by: str | None  # the person, for a review or a reopening
    spec_sha256: str
    settings: dict[str, str]
    reverted: bool  # its run no longer counts
    revert: dict[str, Any] | None  # if its run is a revert: that run's `to` and `reason`
    values: dict[str, Any]
    tables: list[TableTrace]
    stages: list[StageTrace]  # empty where a person decided
    strategies: list[StrategyTrace]
    upstream: list[UpstreamLink] = field(default_factory=list)
    answers: list[Remark] = field(default_factory=list)  # that people gave to this event


@dataclass(frozen=True)
class Outlook:
    """What would settle a deferred item, as of the last run."""

    next_run_would: str | None  # decide, on what is known already: so after a reopening
    held_by: dict[str, str]  # the stage that holds it, and why
    waiting_for: str | None
    scores: dict[str, float | str | None]  # by stage; an edit may have moved them without an event
    distances: dict[str, dict[str, float]]  # by stage, from its score to each threshold
    next_deadline: datetime | None
    deadlines: list[StrategyTrace]  # all that are still to come, each as it would go then
    in_review_queue: bool
    held_for_review: bool = False  # so only a person can settle it


@dataclass(frozen=True)
class Explanation:
    """An item's current decision, its events from the first on, and its outlook if deferred."""

    key: dict[str, str]
    decision: str
    events: list[Event]
    outlook: Outlook | None


def explain_item(ledger: Ledger, key: Sequence[KeyPart]) -> Explanation:
    """The history of the item with this key, each event traced under its own run."""
    names, past = ledger.latest().key_names, PastRuns(ledger)
    if len(key) != len(names):
        raise ThreewayError(f"give one key: {', '.join(names)}")
    with ledger.whole_history():
        [(parts, item)] = require_items(ledger, keys_from(key, names)).items()
        waits = f"SELECT event, deferred_earlier FROM {schema.later_events()} WHERE item = {item}"
        resumed = dict(ledger.database.rows(waits))
        rows = ledger.database.records(f"FROM {schema.log()} WHERE item = {item} ORDER BY event")
    events, remarks = list[Event](), remarks_on(ledger, item)
    for row in rows:
        with ledger.as_after(row["run"]):
            [record] = ledger.runs(f"run = {row['run']}")
            deciding = ledger.last_run("run", before=record.run + 1) or record
            earlier = _standing(ledger, events)
            since = (earlier.deferred_since if earlier else None) or resumed.get(row["event"])
            traced = None if record.kind == REVERT else _Tracer(past, deciding, item, since).trace()
        row |= _terms(ledger, row["terms"], record)
        event = _event(row, record, traced, ledger.lineage.is_reverted(record.run))
        events.append(_with_people(event, remarks))
    last, outlook = _standing(ledger, events), None
    if last and last.decision == "defer":
        record = ledger.latest("run")
        tracer = _Tracer(past, record, item, last.deferred_since)
        held = is_held(last.decided_by, last.waiting_for)
        outlook = outlook_of(tracer.trace(), lambda _, at: tracer.trace(at), record.as_of, held)
    decision = last.decision if last else WITHDRAWN
    return Explanation(dict(zip(names, parts, strict=True)), decision, events, outlook)


def _with_people(event: Event, remarks: Sequence[Remark]) -> Event:
    """One run may record the answers of many people, so its actor does not say who decided."""
    deciders = (one.agreed_by for one in remarks if one.run == event.run and one.agreed_by)
    answers = [one for one in remarks if one.event == event.event]
    return replace(event, by=next(deciders, event.by), answers=answers)


def _standing(ledger: Ledger, events: Sequence[Event]) -> Event | None:
    return next((e for e in reversed(events) if not ledger.lineage.passes_over(e.event)), None)


def _while_held(outlook: Outlook) -> Outlook:
    """Neither data nor a deadline settles an item that is held for a person."""
    idle = replace(outlook, next_run_would=None, next_deadline=None, deadlines=[])
    return replace(idle, in_review_queue=True, held_for_review=True)


def _terms(ledger: Ledger, stored: str | None, record: RunRecord) -> dict[str, Any]:
    if stored is None:
        return {"terms": {}, "terms_by_hand": []}
    keys, text = json.loads(stored), sql.literal(stored)
    types = {name: kind for name, kind in terms_of(record).items() if fold(name) in keys}
    shown = {name: for_python(v, types[name]) for name, v in term_columns(types, text).items()}
    [values] = ledger.database.records(f"SELECT {sql.select_list(shown)}")
    [flags] = ledger.database.rows(f"SELECT {', '.join(is_set_by_hand(n, text) for n in types)}")
    return {"terms": values, "terms_by_hand": list(compress(types, flags))}


class _Tracer:
    """One item under one run's spec and values, at any clock."""

    def __init__(
        self, past: PastRuns, record: RunRecord, item: int, since: datetime | None
    ) -> None:
        policy = past.policy(record)
        self._database = past.ledger.database
        self._inputs = Inputs(past.ledger, policy, record.run, under=record)
        self._plan = Plan(policy, past.models(record), self._inputs.null_causes)
        self._event = f"(SELECT {item} AS item, {sql.literal(since)}::TIMESTAMP AS deferred_since)"
        # It may have been reopened since that run.
        self._as_of = max(record.as_of, since or record.as_of)

    def trace(self, at: datetime | None = None) -> Trace:
        return trace(self._database, self._plan, self._inputs.of(self._event, at or self._as_of))


def _event(row: dict[str, Any], record: RunRecord, traced: Trace | None, reverted: bool) -> Event:
    is_computed, about = record.kind == "run", record.details.get(REVERT)
    return Event(
        **{name: value for name, value in row.items() if name != "item"},
        kind=record.kind,
        by=record.actor,
        spec_sha256=record.spec_sha256,
        settings=record.settings,
        reverted=reverted,
        revert={name: about[name] for name in ("to", "reason")} if about else None,
        values=traced.values if traced else {},
        tables=traced.tables if traced else [],
        stages=traced.stages if traced and is_computed else [],
        strategies=traced.strategies if traced and is_computed else [],
    )


def outlook_of(
    traced: Trace, trace_at: Callable[[int, datetime], Trace], as_of: datetime, held: bool
) -> Outlook:
    """A deferred item's outlook. `trace_at` is given a line of `resolve`, and its deadline."""
    distances = {
        stage.stage: {
            label.removeprefix(DISTANCE): value
            for label, value in stage.notes.items()
            if label.startswith(DISTANCE)
        }
        for stage in traced.stages
    }
    coming = [
        then
        for index, line in enumerate(traced.strategies)
        if line.deadline and line.deadline > as_of and line.guard
        for then in trace_at(index, line.deadline).strategies[index : index + 1] or [line]
    ]
    coming.sort(key=lambda strategy: strategy.deadline or as_of)
    outlook = Outlook(
        next_run_would=traced.decision if traced.decision != "defer" else None,
        held_by={s.stage: s.reason or "" for s in traced.stages if s.outcome == "held"},
        waiting_for=traced.waiting_for,
        scores={stage.stage: stage.score for stage in traced.stages if distances[stage.stage]},
        distances={stage: gaps for stage, gaps in distances.items() if gaps},
        next_deadline=coming[0].deadline if coming else None,
        deadlines=coming,
        in_review_queue=any(s.applies and s.strategy == "review" for s in traced.strategies),
    )
    return _while_held(outlook) if held else outlook
