"""An outcome's texts as one number, which a ledger stores several times faster.

A verdict stands for `decision`, `decided_by`, `waiting_for` and any reason that the spec states
outright. A reason that is computed for the item goes beside it, as its `detail`.
"""

from threeway_core import sql, subjects
from threeway_core.plan import Plan

MAX_EVIDENCE = 32  # each takes a bit of the number


class Verdicts:
    def __init__(self, plan: Plan) -> None:
        self._exits = plan.exits
        self._evidence = [evidence.name for evidence in plan.policy.evidence]
        is_deferred = plan.exits.defers(plan.exit)
        lacking = [
            f"({subjects.lacks(name)} AND {is_deferred})::BIGINT * {len(plan.exits) << bit}"
            for bit, name in enumerate(self._evidence)
        ]
        self.columns = {
            "verdict": " + ".join([plan.exit, *lacking]),
            "detail": plan.exits.computed_reason(plan.exit),
        }

    def meaning(self, verdict: int) -> tuple[str, str, str | None, str | None]:
        """Its `decision`, `decided_by`, `reason` and `waiting_for`."""
        lacking, place = divmod(verdict - 1, len(self._exits))
        taken = self._exits[place]
        awaited = [name for bit, name in enumerate(self._evidence) if lacking >> bit & 1]
        return (
            taken.decision,
            taken.decided_by,
            sql.fixed_text(taken.reason),
            ", ".join(awaited) or None,
        )
