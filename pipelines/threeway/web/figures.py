"""The figures of the overview that come from the ledger."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any

from threeway.guards.attempts import StoppedAttempt, last_deciding_seal, stopped_since
from threeway.ledger import Ledger, RunRecord, schema
from threeway.reviews.audits import Agreement, agreement
from threeway.reviews.given_answers import answer_log
from threeway_core import sql
from threeway_core.sql import zones

DAYS = 14
_COUNTS = """count(*) FILTER (decision = 'accept' AND effect != 'audit') AS accept,
    count(*) FILTER (decision = 'reject' AND effect != 'audit') AS reject,
    count(*) FILTER (effect = 'audit') AS audit, count(*) AS total"""


@dataclass(frozen=True)
class DeskFigures:
    """What people have answered of late, how they differ from the spec, and the last runs."""

    made: datetime
    run: int
    today: date
    by_day: list[dict[str, Any]]  # the last `DAYS`, with `accept`, `reject`, `audit`, `total`
    by_reviewer: list[dict[str, Any]]  # over those days, with those counts, `today` and `last`
    revisited: int  # items that the spec had settled, and a person has settled since
    overturned: int  # those that the person settled the other way
    agreement: Agreement | None
    runs: list[RunRecord]  # the latest first, and of reviews only the last
    stopped: StoppedAttempt | None


def desk_figures(ledger: Ledger, now: datetime, timezone: str) -> DeskFigures:
    """The figures at a time, with the days of a zone."""
    database = ledger.database
    today = database.value(f"SELECT ({zones.to_local(sql.literal(now), timezone)})::DATE")
    days = [today - timedelta(back) for back in reversed(range(DAYS))]
    answers = database.temp_table(
        f"""SELECT reviewer, decision, effect, answered_at,
            ({zones.to_local("answered_at", timezone)})::DATE AS day
        FROM {answer_log(ledger)} WHERE day >= '{days[0]}'"""
    )
    counted = database.records(f"SELECT day, {_COUNTS} FROM {answers} GROUP BY day")
    by_day = {day: {"day": day, "accept": 0, "reject": 0, "audit": 0, "total": 0} for day in days}
    by_reviewer = database.records(
        f"""SELECT reviewer, {_COUNTS}, count(*) FILTER (day = '{today}') AS today,
            max(answered_at) AS last
        FROM {answers} GROUP BY reviewer ORDER BY count(*) DESC, reviewer"""
    )
    runs = ledger.runs("kind != 'review'", last=7) + ledger.runs("kind = 'review'", last=1)
    return DeskFigures(
        now,
        ledger.latest().run,
        today,
        list((by_day | {row["day"]: row for row in counted}).values()),
        by_reviewer,
        *_overturns(ledger),
        agreement(ledger),
        sorted(runs, key=lambda record: -record.run),
        stopped_since(ledger.path, last_deciding_seal(ledger)),
    )


def _overturns(ledger: Ledger) -> tuple[int, int]:
    """Each item counts once: the spec's last decision, beside a person's last, if that is later."""
    by_hand = f"SELECT item FROM {schema.log(schema.later_events())}"
    [(revisited, overturned)] = ledger.database.rows(
        f"""SELECT count(*), count(*) FILTER (theirs != ours) FROM (
            SELECT arg_max(decision, event) AS theirs,
                arg_max(decision, event) FILTER (decided_by != 'review') AS ours
            FROM {schema.log()}
            WHERE decision IN ('accept', 'reject')
                AND item IN ({by_hand} WHERE decided_by = 'review' AND previous != 'defer')
            GROUP BY item HAVING arg_max(decided_by, event) = 'review' AND ours IS NOT NULL)"""
    )
    return revisited, overturned
