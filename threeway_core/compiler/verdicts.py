"""An outcome's texts as one number, which a ledger stores several times faster.

A verdict stands for `decision`, `decided_by`, `waiting_for` and any reason that the spec states
outright. A reason that is computed for the item goes beside it, as its `detail`, and the verdict
then has the text of its `Cause`. So a verdict's reason looks built in only where it is.
"""

from threeway_core import sql
from threeway_core.compiler.plan import Plan
from threeway_core.model import subjects

MAX_EVIDENCE = 32  # each takes a bit of the number


class Verdicts:
    """The encoding of a plan's outcomes: `columns` has the SQL, and `meaning` decodes it."""

    def __init__(self, plan: Plan) -> None:
        self._exits = plan.exits
        self._evidence = [evidence.name for evidence in plan.policy.evidence]
        is_deferred = plan.exits.defers(plan.exit)
        lacking = [
            f"({subjects.lacks(name)} AND {is_deferred})::BIGINT * {len(plan.exits) << bit}"
            for bit, name in enumerate(self._evidence)
        ]
        details = [
            (f"{plan.exit} = {number}", one.because or one.reason)
            for number, one in enumerate(plan.exits, 1)
            if one.has_computed_reason
        ]
        self.columns = {
            "verdict": " + ".join([plan.exit, *lacking]),
            "detail": sql.case(details, "NULL::VARCHAR"),
        }

    def meaning(self, verdict: int) -> tuple[str, str, str | None, str | None]:
        """A verdict's `decision`, `decided_by`, `reason` and `waiting_for`."""
        lacking, index = divmod(verdict - 1, len(self._exits))
        taken = self._exits[index]
        awaited = [name for bit, name in enumerate(self._evidence) if lacking >> bit & 1]
        reason = sql.fixed_text(taken.reason)
        if reason is None and taken.cause:
            reason = taken.cause.value
        return taken.decision, taken.decided_by, reason, ", ".join(awaited) or None
