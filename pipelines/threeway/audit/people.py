"""What people said of an item's events: answers, approvals and second opinions."""

import json
from dataclasses import dataclass
from datetime import datetime

from threeway.ledger import Ledger, answering_runs, schema


@dataclass(frozen=True)
class Remark:
    """One person's answer to an `event`. Its `effect` is decided, approved, disputed or audit."""

    event: int
    run: int  # that recorded it
    reviewer: str
    decision: str
    reason: str | None
    note: str | None
    terms: dict[str, str]  # those that they set
    answered_at: datetime
    effect: str
    agreed_by: str | None  # everyone who settled the item, if this answer did
    dropped: bool  # by a revert


def remarks_on(ledger: Ledger, item: int) -> list[Remark]:
    """All that people have answered for an item, in order."""
    rows = ledger.database.records(
        f"""SELECT * EXCLUDE (place, item, is_supervisor, receipt) FROM {schema.answers()}
        WHERE item = {item} ORDER BY run, place"""
    )
    standing = answering_runs(ledger, ledger.latest().run) if rows else set()
    return [
        Remark(
            **row | {"terms": json.loads(row["terms"] or "{}")}, dropped=row["run"] not in standing
        )
        for row in rows
    ]
