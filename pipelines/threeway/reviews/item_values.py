"""The values that items had after past runs, and how they have changed since."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

from threeway.ledger import Inputs, Ledger, PastRuns
from threeway.printing import cell_text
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
    by_run, past, found = defaultdict(list), PastRuns(ledger), {}
    for item, run in sightings:
        by_run[run].append(item)
    for run, items in by_run.items():
        with ledger.as_after(run):
            record = ledger.last_run("run", before=run + 1)
            assert record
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
    changes = {}
    for item, run in sightings:
        before, after = values.get((item, run), {}), values.get((item, now), {})
        changes[item, run] = [
            ValueChange(name, _text(before.get(name)), _text(value))
            for name, value in after.items()
            if value != before.get(name)
        ]
    return changes


def is_among(sighting: str, sightings: Iterable[Sighting]) -> str:
    """The condition that two columns, written `item, run`, hold one of some sightings."""
    listed = ", ".join(f"({item}, {run})" for item, run in sightings)
    return f"(({sighting}) IN (VALUES {listed}))" if listed else "false"


def _text(value: object) -> str | None:
    if isinstance(value, float):  # in full, or a small change would look like none
        return f"{value:.15g}"
    return None if value is None else cell_text(value)
