"""The values that items had after past runs, and how they have changed since."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from threeway.ledger import Inputs, Ledger, PastRuns, RunRecord, schema
from threeway.printing import cell_text
from threeway.reviews.review_lines import LastPlan
from threeway_core import sql
from threeway_core.sql.pipeline import over

Sighting = tuple[int, int]  # an item, and the run after which somebody saw it


@dataclass(frozen=True)
class ValueChange:
    """A value that is not what a reviewer saw. None stands for a missing one."""

    name: str
    before: str | None
    after: str | None


def values_seen(ledger: Ledger, sightings: Iterable[Sighting]) -> dict[Sighting, dict[str, Any]]:
    """The stored values of each item after that run, reverted or not, by their labels."""
    past, found = PastRuns(ledger), {}
    for run, items in _by_run(sightings).items():
        record = _deciding_run(ledger, run)
        with ledger.as_after(run):
            policy = past.policy(record)
            inputs = Inputs(ledger, policy, record.run, under=record)
            scope = policy.scope(inputs.null_causes)
            columns = ", ".join(["item", *map(scope.shown, policy.columns)])
            wanted = f"""(SELECT unnest({sql.array(items)})::BIGINT AS item,
                NULL::TIMESTAMP AS deferred_since)"""
            query = over(inputs.of(wanted, record.as_of), scope.query.select(columns))
            for item, *values in ledger.database.rows(query):
                found[item, run] = dict(zip(map(policy.label, policy.columns), values, strict=True))
    return found


def changes_since(
    ledger: Ledger, sightings: Collection[Sighting]
) -> dict[Sighting, list[ValueChange]]:
    """How each item's values differ now from those that were seen."""
    now = ledger.latest("run").run
    values = values_seen(ledger, {*sightings, *((item, now) for item, _ in sightings)})
    return {
        (item, run): _differences(values.get((item, run), {}), values.get((item, now), {}))
        for item, run in sightings
    }


def term_changes(
    ledger: Ledger, sightings: Collection[Sighting]
) -> dict[Sighting, list[ValueChange]]:
    """Where another spec or model now proposes other terms, which a run writes no event for."""
    past, last, now = PastRuns(ledger), ledger.latest("run"), ledger.latest().clock
    policy, changes = past.policy(last), {}
    for run, items in _by_run(sightings).items():
        then = _deciding_run(ledger, run)
        is_alike = then.models == last.models and past.policy(then).decides_like(policy)
        if is_alike or not (policy.terms or past.policy(then).terms):
            continue
        is_theirs = f"item IN (SELECT unnest({sql.array(items)}))"
        events = ledger.database.temp_table(
            f"FROM {schema.current_decisions(None, is_theirs)} WHERE {is_theirs}"
        )
        after = LastPlan(past).proposed_terms(events)
        with ledger.as_after(run):  # at one clock, as time alone may move a term
            before = LastPlan(past, then, now).proposed_terms(events)
        for item in items:
            old = before.get(item, {})
            if differences := _differences(old, dict.fromkeys(old) | after.get(item, {})):
                changes[item, run] = differences
    return changes


def _by_run(sightings: Iterable[Sighting]) -> dict[int, list[int]]:
    by_run = defaultdict(list)
    for item, run in sightings:
        by_run[run].append(item)
    return by_run


def _deciding_run(ledger: Ledger, run: int) -> RunRecord:
    """The last that had decided after a run, reverted or not."""
    with ledger.as_after(run):
        record = ledger.last_run("run", before=run + 1)
    assert record
    return record


def _differences(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[ValueChange]:
    return [
        ValueChange(name, _text(before.get(name)), _text(value))
        for name, value in after.items()
        if value != before.get(name)
    ]


def is_among(sighting: str, sightings: Iterable[Sighting]) -> str:
    """The condition that two columns, written `item, run`, hold one of some sightings."""
    listed = ", ".join(f"({item}, {run})" for item, run in sightings)
    return f"(({sighting}) IN (VALUES {listed}))" if listed else "false"


def _text(value: object) -> str | None:
    if isinstance(value, float):  # in full, or a small change would look like none
        return f"{value:.15g}"
    return None if value is None else cell_text(value)
