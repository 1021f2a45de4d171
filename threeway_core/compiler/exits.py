"""The ways in which an item can leave a stage or a plan.

They are numbered when the plan is compiled. A row then carries one small number through the
query, and its texts are looked up only where they are wanted.
"""

from dataclasses import dataclass

from threeway_core import sql
from threeway_core.model.causes import Cause


@dataclass(frozen=True)
class Exit:
    """One way out: the decision, who takes it, and why."""

    decision: str
    decided_by: str
    reason: str  # SQL for the text that people see, which nothing may branch on
    cause: Cause | None = None  # of a deferral
    because: str | None = None  # SQL for the user's own words on a deferral

    @property
    def has_computed_reason(self) -> bool:
        """Whether the reason is an expression, and not a literal or null."""
        return not sql.is_null(self.reason) and sql.fixed_text(self.reason) is None


class Exits(list[Exit]):
    """A list of exits, numbered from 1. A parameter `number` is SQL for one of those numbers."""

    def add(self, *exits: Exit) -> int:
        """Append exits, and return the number of the first."""
        self.extend(exits)
        return len(self) - len(exits) + 1

    def defers(self, number: str) -> str:
        """The condition that the exit is a deferral."""
        return sql.is_flagged([one.decision == "defer" for one in self], number)

    def has_cause(self, number: str, *causes: Cause) -> str:
        """The condition that the exit has one of `causes`."""
        found = [one.cause in causes for one in self]
        return sql.is_flagged(found, number) if any(found) else "false"

    def texts(self, number: str) -> dict[str, str]:
        """SQL for the exit's `decision`, `decided_by` and `reason`."""
        reasons = sql.array([sql.fixed_text(one.reason) for one in self])
        computed = [
            (f"{number} = {n}", one.reason)
            for n, one in enumerate(self, 1)
            if one.has_computed_reason
        ]
        return {
            "decision": sql.lookup([one.decision for one in self], number),
            "decided_by": sql.lookup([one.decided_by for one in self], number),
            "reason": sql.case(computed, f"({reasons}::VARCHAR[])[{number}]"),
        }
