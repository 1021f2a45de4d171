"""What the desk keeps in memory of its ledger, so that no page has to open that."""

from dataclasses import dataclass

from threeway.ledger import Ledger, PastRuns, item_keys, schema
from threeway.options import clock
from threeway.reviews.accounts import identity
from threeway.reviews.approvals import GivenAnswer
from threeway.reviews.desk_recording import returned_because
from threeway.reviews.desk_store import DeskStore
from threeway.reviews.given_answers import answer_log, answers_by_event
from threeway.reviews.item_values import changes_since, term_changes
from threeway_core.policy import Policy


@dataclass(frozen=True)
class SealedAnswers:
    """The answers in a ledger that bear on today's work, as of its last run."""

    run: int
    seal: str
    policy: Policy  # of the last run that decided
    approvals: dict[int, list[GivenAnswer]]  # by standing event, where they settle nothing yet
    answered: frozenset[int]  # the events that were audited, or settled since the last decisions

    @classmethod
    def of(cls, ledger: Ledger, open_approvals: str) -> "SealedAnswers":
        """Read them from a ledger, given its `open_approvals`."""
        last, deciding = ledger.latest(), ledger.latest("run")
        answered = ledger.database.rows(
            f"""SELECT event FROM {answer_log(ledger)}
            WHERE effect = 'audit' OR (effect = 'decided' AND run > {deciding.run})"""
        )
        approvals = answers_by_event(ledger, f"(FROM {open_approvals} WHERE NOT has_lapsed)")
        events = frozenset(event for (event,) in answered)
        return cls(last.run, last.seal, PastRuns(ledger).policy(deciding), approvals, events)


def return_lapsed(store: DeskStore, ledger: Ledger, open_approvals: str) -> None:
    """Send back, once, each first approval of an item that has changed or been settled since."""
    keys = schema.key_columns(len(ledger.latest().key_names))
    lapsed = ledger.database.records(
        f"""SELECT lapsed.*, [{", ".join(keys)}] AS key,
            coalesce(receipt, concat(run, '.', place)) AS lapse
        FROM {open_approvals} lapsed JOIN {item_keys(ledger, len(keys))} USING (item)
        WHERE has_lapsed AND NOT EXISTS (
            FROM {answer_log(ledger)} later WHERE later.item = lapsed.item
                AND later.reviewer = lapsed.reviewer AND later.effect != 'audit'
                AND (later.run, later.place) > (lapsed.run, lapsed.place))
        ORDER BY run, place"""
    )
    told = store.rows("SELECT receipt FROM answers WHERE state IN ('returned', 'dismissed')")
    receipts = {row["receipt"] for row in told}
    lapsed = [row for row in lapsed if row["lapse"] not in receipts]
    sightings = {(row["item"], row["run"]) for row in lapsed}
    changes, terms = changes_since(ledger, sightings), term_changes(ledger, sightings)
    with store.transaction():
        for row in lapsed:
            fate = "has changed" if row["is_open"] else "has been settled or withdrawn"
            problem = f"`{', '.join(row['key'])}` {fate} since this approval, which has lapsed"
            answer = {
                name: row[name] for name in ("event", "reviewer", "decision", "reason", "note")
            }
            answer |= {"receipt": row["lapse"], "key": tuple(row["key"]), "is_audit": False}
            answer |= {"person": identity(row["reviewer"]), "settled_at": clock(None)}
            seen = row["item"], row["run"]
            answer |= returned_because(problem, changes[seen] + terms.get(seen, []))
            store.insert("answers", answer, "REPLACE")
