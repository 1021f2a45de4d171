"""How long the deferred items have waited."""

from datetime import datetime

from threeway.ledger import Ledger, schema
from threeway.metrics.backlog import AGES, age_at


def deferred_by_age(ledger: Ledger, as_of: datetime) -> dict[str, int]:
    """The number of deferred items in each of `AGES`, at the time `as_of`."""
    query = f"SELECT {age_at(as_of)}, sum(items) FROM {schema.deferred_groups()} GROUP BY ALL"
    counts = dict(ledger.database.rows(query))
    return {label: counts.get(days, 0) for label, days in AGES.items()}
