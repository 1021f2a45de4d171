"""Counts people's answers to one item: when they settle it, and when a supervisor must."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from threeway.reviews.accounts import identity

Effect = Literal["decided", "approved", "disputed"]


@dataclass(frozen=True)
class Reviewer:
    """Whoever answers. With `has_account`, a password or a trusted proxy vouches for the name."""

    name: str
    has_account: bool = False
    is_supervisor: bool = False


@dataclass(frozen=True)
class GivenAnswer:
    """What one person said of an item, with any `terms` that they set."""

    reviewer: str
    decision: str
    reason: str | None
    note: str | None
    terms: dict[str, str]
    answered_at: datetime
    is_supervisor: bool = False
    receipt: str | None = field(default=None, repr=False)  # of one that was given at the desk

    def agrees_with(self, other: "GivenAnswer") -> bool:
        """Whether both have the same decision, on the same terms."""
        return (self.decision, self.terms) == (other.decision, other.terms)


class Ballot:
    """The answers to one event of an item. Each person's latest counts."""

    def __init__(self, approvals: int, answers: Iterable[GivenAnswer] = ()) -> None:
        self.approvals = approvals
        self.standing: list[GivenAnswer] = []
        for answer in answers:
            self.add(answer)

    @property
    def effect(self) -> Effect:
        """What the answers come to, once there is one."""
        if _differ(self.standing):
            return "disputed"
        return "decided" if len(self.standing) >= self.approvals else "approved"

    def add(self, answer: GivenAnswer) -> None:
        """Count an answer. Where others disagree, a supervisor's sets aside those against it."""
        others = self._of_others(answer.reviewer) if self.approvals > 1 else []
        if answer.is_supervisor and _differ(others):
            others = [other for other in others if other.agrees_with(answer)]
        self.standing = [*others, answer]

    def has_answered(self, name: str) -> bool:
        """Whether this person's answer is among those that count."""
        return len(self._of_others(name)) < len(self.standing)

    def refusal(self, who: Reviewer) -> str | None:
        """Why a person may not answer, as the end of a sentence on the item; None if they may."""
        if self.approvals == 1:
            return None
        if not who.has_account:
            return f"needs {self.approvals} approvals, which only people with accounts can give"
        if _differ(self.standing) and not (who.is_supervisor or self.has_answered(who.name)):
            names = " and ".join(answer.reviewer for answer in self.standing)
            return f"waits for a supervisor, as {names} disagree"
        return None

    def _of_others(self, name: str) -> list[GivenAnswer]:
        return [one for one in self.standing if identity(one.reviewer) != identity(name)]


def _differ(answers: list[GivenAnswer]) -> bool:
    return any(not answer.agrees_with(answers[0]) for answer in answers)
