"""The values that items had at some of their events, and how they have changed since."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from threeway.ledger import Inputs, Ledger, PastRuns, schema
from threeway.printing import cell_text
from threeway_core import sql
from threeway_core.sql.pipeline import over


@dataclass(frozen=True)
class ValueChange:
    """A value that is not what a reviewer saw. None stands for a missing one."""

    name: str
    before: str | None
    after: str | None


def values_at(ledger: Ledger, events: Collection[int]) -> dict[int, dict[str, Any]]:
    """By event, reverted or not, its item's stored values at the time."""
    by_run, past = defaultdict(list), PastRuns(ledger)
    with ledger.whole_history():
        wanted = f"SELECT unnest({sql.array(list(events))}::BIGINT[])"
        query = f"SELECT run, item, event FROM {schema.all_events()} WHERE event IN ({wanted})"
        for run, item, event in ledger.database.rows(query):
            by_run[run].append(f"({item}, {event}, NULL::TIMESTAMP)")
    found = {}
    for run, rows in by_run.items():
        with ledger.as_after(run):
            record = ledger.last_run("run", before=run + 1)
            assert record
            policy = past.policy(record)
            inputs = Inputs(ledger, policy, record.run, under=record)
            scope, labels = (
                policy.scope(inputs.null_causes),
                list(map(policy.label, policy.columns)),
            )
            columns = ", ".join(["event", *map(scope.shown, policy.columns)])
            items = f"(FROM (VALUES {', '.join(rows)}) given(item, event, deferred_since))"
            query = over(inputs.of(items, record.as_of), scope.query.select(columns))
            for event, *values in ledger.database.rows(query):
                found[event] = dict(zip(labels, values, strict=True))
    return found


def value_changes(ledger: Ledger, later: Mapping[int, int]) -> dict[int, list[ValueChange]]:
    """By event, how its item's values differ at the `later` event that is given for it."""
    values = values_at(ledger, {*later, *later.values()}) if later else {}
    changes = {}
    for seen, standing in later.items():
        before, after = values.get(seen, {}), values.get(standing, {})
        changes[seen] = [
            ValueChange(name, _text(before.get(name)), _text(value))
            for name, value in after.items()
            if value != before.get(name)
        ]
    return changes


def _text(value: object) -> str | None:
    if isinstance(value, float):  # in full, or a small change would look like none
        return f"{value:.15g}"
    return None if value is None else cell_text(value)
