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
        return not sql.is_null(self.reason) and sql.fixed_text(self.reason) is None


class Exits(list[Exit]):
    """Each method takes SQL for an exit's number, which counts from 1."""

    def add(self, *exits: Exit) -> int:
        """Gives the number of the first."""
        self.extend(exits)
        return len(self) - len(exits) + 1

    def defers(self, number: str) -> str:
        return f"{sql.literal([one.decision == 'defer' for one in self])}[{number}]"

    def has_cause(self, number: str, *causes: Cause) -> str:
        found = [one.cause in causes for one in self]
        return f"{sql.literal(found)}[{number}]" if any(found) else "false"

    def texts(self, number: str) -> dict[str, str]:
        reasons = sql.literal([sql.fixed_text(one.reason) for one in self])
        computed = [
            (f"{number} = {n}", one.reason)
            for n, one in enumerate(self, 1)
            if one.has_computed_reason
        ]
        return {
            "decision": f"{sql.literal([one.decision for one in self])}[{number}]",
            "decided_by": f"{sql.literal([one.decided_by for one in self])}[{number}]",
            "reason": sql.case(computed, f"({reasons}::VARCHAR[])[{number}]"),
        }
