"""The automatic decisions that `audit` draws, and how often a second opinion agrees with them.

The draw is worked out from the ledger whenever it is wanted, so it costs a run nothing.
"""

from collections import defaultdict
from dataclasses import dataclass

from threeway.ledger import Ledger, PastRuns, item_keys, schema
from threeway.reviews.given_answers import answer_log
from threeway_core import sql
from threeway_core.learning.confidence import wilson_interval
from threeway_core.values import fold


@dataclass(frozen=True)
class Agreement:
    """How often second opinions agree with the spec, with the 95% Wilson interval of that rate."""

    drawn: int  # those that have an opinion, and those that wait for one
    opinions: int
    agreed: int
    rate: float | None  # None until there is an opinion
    low: float | None
    high: float | None
    would_reject: int  # of the accepted
    would_accept: int  # of the rejected


class AuditDraw:
    """The draw of a ledger: each run's decisions, at the share in that run's spec."""

    def __init__(self, ledger: Ledger) -> None:
        past, runs = PastRuns(ledger), defaultdict(list)
        for record in ledger.runs("kind = 'run'"):
            if share := past.policy(record).audit:
                runs[share].append(record.run)
        self.is_used = bool(runs)
        self._ledger, self._largest = ledger, max(runs, default=0.0)
        self._keys = schema.key_columns(len(ledger.latest().key_names))
        # MD5, because DuckDB's own hash changes from version to version.
        text = ", ".join(["'audit'", sql.literal(fold(ledger.decision)), *self._keys])
        self._lot = f"('0x' || md5(concat_ws(':', {text}))[:8])::BIGINT / {2**32}"
        self._share = sql.case(
            (
                (f"run IN ({', '.join(map(str, runs[share]))})", sql.literal(share))
                for share in runs
            ),
            "0",
        )

    def has(self) -> str:
        """The condition that an event of the log, beside its item's key, is drawn."""
        return f"(decision IN ('accept', 'reject') AND {self._lot} < {self._share})"

    def waiting(self) -> str:
        """A relation of the standing ones with no opinion: `item`, key, `event`, `run` and
        `decided_at`.
        """
        ledger, keys = self._ledger, ", ".join(self._keys)
        may_be = f"{self._lot} < {sql.literal(self._largest)}" if self.is_used else "false"
        items = ledger.database.temp_table(
            f"FROM {item_keys(ledger, len(self._keys))} WHERE {may_be}"
        )
        standing = schema.current_decisions(None, f"item IN (SELECT item FROM {items})")
        return f"""(SELECT item, {keys}, event, run, decided_at
            FROM {standing} JOIN {items} USING (item)
            WHERE {self.has()} AND event NOT IN (SELECT event FROM {opinions(ledger)}))"""


def opinions(ledger: Ledger) -> str:
    """A relation of the second opinions, with the columns of the `answer_log`."""
    return f"(FROM {answer_log(ledger)} WHERE effect = 'audit')"


def agreement(ledger: Ledger) -> Agreement | None:
    """The agreement on every decision that was not reverted; None if no run had an `audit`."""
    draw = AuditDraw(ledger)
    if not draw.is_used:
        return None
    given = f"(SELECT event, decision AS opinion FROM {opinions(ledger)})"
    [(count, would_reject, would_accept, waiting)] = ledger.database.rows(
        f"""SELECT count(*), count(*) FILTER (decision = 'accept' AND opinion = 'reject'),
            count(*) FILTER (decision = 'reject' AND opinion = 'accept'),
            (SELECT count(*) FROM {draw.waiting()})
        FROM {schema.events_with_text()} JOIN {given} USING (event)"""
    )
    agreed = count - would_reject - would_accept
    rate, low, high = (agreed / count, *wilson_interval(agreed, count)) if count else [None] * 3
    return Agreement(count + waiting, count, agreed, rate, low, high, would_reject, would_accept)
