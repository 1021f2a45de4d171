"""Reopens and withdraws items that a person names by key."""

from collections.abc import Sequence

from threeway.engine.holds import A_PERSON, is_held
from threeway.ledger import Key, RunTransaction, standing_events
from threeway.reviews.manual_runs import add_answers
from threeway_core import sql
from threeway_core.errors import ThreewayError
from threeway_core.values import WITHDRAWN


def reopen_items(
    transaction: RunTransaction, keys: Sequence[Key], reason: str, for_review: bool
) -> None:
    """Add a deferral of each item to the run. A deferred one can only be held, or let go."""
    events, decisions = standing_events(transaction.ledger, keys)
    for key, (decision, decided_by, waiting_for) in decisions.items():
        if decision == "defer" and is_held(decided_by, waiting_for) == for_review:
            state = "held for review" if for_review else "deferred, so it is open"
            raise ThreewayError(f"`{', '.join(key)}` is {state} already")
    _answer_all(transaction, events, "defer", reason, A_PERSON if for_review else None)


def withdraw_items(
    transaction: RunTransaction, keys: Sequence[Key], reason: str, override: bool
) -> None:
    """Add a withdrawal of each item to the run. Committed ones need `override`."""
    events, decisions = standing_events(transaction.ledger, keys)
    for key, (decision, decided_by, _) in decisions.items():
        if (decision, decided_by) == (WITHDRAWN, "review"):
            raise ThreewayError(f"`{', '.join(key)}` is withdrawn already")
        if decision in ("accept", "reject") and not override:
            message = f"`{', '.join(key)}` is already committed: {decision}, by {decided_by}"
            raise ThreewayError(message, "pass --override to withdraw it all the same")
    _answer_all(transaction, events, WITHDRAWN, reason)


def _answer_all(
    transaction: RunTransaction,
    events: str,
    answer: str,
    reason: str,
    waiting_for: str | None = None,
) -> None:
    transaction.begin()
    columns = f"{sql.literal(answer)} AS answer, {sql.literal(reason)} AS answer_reason"
    add_answers(transaction, f"SELECT *, {columns} FROM {events}", waiting_for)
