"""`status`."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from pipelines.backlog import Waiting, waiting
from pipelines.ledger import schema
from pipelines.ledger.file import reading
from pipelines.options import DEFAULT_RESOURCES, Resources
from pipelines.specs import AnyPath, find_ledger
from threeway_core import sql

_AGES = {"under 1 day": 0, "1 to 6 days": 1, "7 to 27 days": 7, "28 days or more": 28}


@dataclass(frozen=True)
class Status:
    decision: str
    run: int
    as_of: datetime
    seal: str
    totals: dict[str, int]
    waiting: list[Waiting]
    ages: dict[str, int]  # how long the deferred had waited at the last run


def status(
    spec: AnyPath, *, ledger: AnyPath | None = None, resources: Resources = DEFAULT_RESOURCES
) -> Status:
    """The totals after the last run, and what the deferred wait for."""
    with reading(*find_ledger(spec, ledger), resources) as book:
        last = book.latest()
        age = sql.case(
            (f"deferred_since <= {sql.literal(last.as_of - timedelta(days))}", str(days))
            for days in reversed(_AGES.values())
        )
        deferred = f"FROM {schema.standing()} WHERE decision = 'defer'"
        counts = dict(book.database.rows(f"SELECT {age}, count(*) {deferred} GROUP BY ALL"))
        ages = {label: counts.get(days, 0) for label, days in _AGES.items()}
        groups = waiting(book.database, most=100)
        return Status(book.decision, last.run, last.as_of, last.seal, last.totals, groups, ages)
