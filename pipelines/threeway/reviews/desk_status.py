"""Where an item stands at the desk: who has it, who has answered, and what came back."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from threeway.ledger import Key
from threeway.reviews.accounts import identity
from threeway.reviews.approvals import Ballot, GivenAnswer, Reviewer
from threeway.reviews.item_values import ValueChange

State = Literal["open", "approved", "disputed", "answered"]


@dataclass(frozen=True)
class Candidate:
    """An item as a page showed it: at its standing `event`, for a review or for the audit."""

    key: Key
    event: int
    approvals: int = 1
    is_audit: bool = False
    run: int | None = None  # whose values it showed; by default, the last that the desk knows of


@dataclass(frozen=True)
class Note:
    """What a person said on leaving an item unanswered."""

    reviewer: str
    note: str | None
    left_at: datetime


@dataclass(frozen=True)
class ItemStatus:
    """An item's answers so far, in the ledger or on their way; its claim; and its notes."""

    state: State
    approvals: int
    answers: list[GivenAnswer]  # those that count
    claimed_by: str | None
    notes: list[Note]
    revealed_to: list[str]  # by `identity`, those who have seen the decision that is audited

    def is_claimed_by_another(self, who: Reviewer) -> bool:
        """Whether someone else is working on it."""
        return self.claimed_by is not None and identity(self.claimed_by) != identity(who.name)

    def refusal(self, who: Reviewer) -> str | None:
        """Why a person may not answer it now, or None if they may."""
        if self.state == "answered":
            names = " and ".join(answer.reviewer for answer in self.answers)
            return "This item has been answered" + (f" by {names}." if names else ".")
        if identity(who.name) in self.revealed_to:
            return "You have seen its decision, so the opinion is for someone else to give."
        if self.is_claimed_by_another(who) and not who.is_supervisor:
            return f"{self.claimed_by} is working on this item."
        refusal = Ballot(self.approvals, self.answers).refusal(who)
        return refusal and f"This item {refusal}."


@dataclass(frozen=True)
class Returned:
    """A confirmed answer that was not applied, with why, and the values that have changed."""

    receipt: str
    key: Key
    event: int
    reviewer: str
    decision: str
    reason: str | None
    note: str | None
    problem: str
    changes: list[ValueChange]
    is_audit: bool = False
