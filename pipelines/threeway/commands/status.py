"""`status`."""

from dataclasses import dataclass
from datetime import datetime

from threeway.ledger import schema
from threeway.ledger.file import reading
from threeway.metrics.backlog import AGES, Waiting, age_at, waiting
from threeway.options import DEFAULT_RESOURCES, Resources
from threeway.specs import AnyPath, find_ledger


@dataclass(frozen=True)
class Status:
    decision: str
    run: int
    as_of: datetime
    seal: str
    totals: dict[str, int]
    withdrawn: int
    waiting: list[Waiting]
    ages: dict[str, int]  # how long the deferred had waited at the last run


def status(
    spec: AnyPath, *, ledger: AnyPath | None = None, resources: Resources = DEFAULT_RESOURCES
) -> Status:
    """The totals after the last run, and what the deferred wait for."""
    with reading(*find_ledger(spec, ledger), resources) as book:
        last = book.latest()
        age = age_at(last.as_of)
        deferred = f"FROM {schema.current_decisions()} WHERE decision = 'defer'"
        counts = dict(book.database.rows(f"SELECT {age}, count(*) {deferred} GROUP BY ALL"))
        ages = {label: counts.get(days, 0) for label, days in AGES.items()}
        groups = waiting(book.database, most=100)
        return Status(
            book.decision,
            last.run,
            last.as_of,
            last.seal,
            last.totals,
            last.withdrawn,
            groups,
            ages,
        )
