"""What the deferred are waiting for."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from threeway.ledger import schema
from threeway_core import sql
from threeway_core.sql.database import Database

AGES = {"under 1 day": 0, "1 to 6 days": 1, "7 to 27 days": 7, "28 days or more": 28}


@dataclass(frozen=True)
class Waiting:
    """A group of deferred items that share a decider, a reason and what they wait for."""

    decided_by: str
    reason: str
    waiting_for: str | None
    count: int
    oldest: datetime


def waiting(database: Database, most: int) -> list[Waiting]:
    """The `most` largest groups of deferred items. Free reasons can make any number."""
    rows = database.rows(
        f"""SELECT decided_by, reason, waiting_for, sum(items) AS count, min(deferred_since)
        FROM {schema.deferred_groups()} GROUP BY ALL ORDER BY count DESC, 1, 2, 3 LIMIT {most}"""
    )
    return [Waiting(*row) for row in rows]


def age_at(as_of: datetime) -> str:
    """SQL for which of `AGES` a deferred item has reached, in days."""
    waited = f"{sql.literal(as_of)} - deferred_since"
    ages = ((f"{waited} >= {sql.literal(timedelta(n))}", str(n)) for n in reversed(AGES.values()))
    return sql.case(ages, "0")  # a reopening may be later than the clock that a revert put back
