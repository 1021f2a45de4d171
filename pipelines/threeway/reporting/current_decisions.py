"""The decisions that stand, with what the ledger leaves unsaid: which line of `resolve` it was."""

from threeway.audit.past_events import automatic_events, with_deferrals
from threeway.audit.past_plans import past_plans
from threeway.audit.trace import line_text
from threeway.ledger import Inputs, Ledger, PastRuns, has_stored_cause, schema
from threeway_core import sql
from threeway_core.compiler.plan import Plan
from threeway_core.model.causes import Cause
from threeway_core.policy import Policy, Resolution
from threeway_core.sql.pipeline import over
from threeway_core.values import WITHDRAWN

# The withdrawn have a count of their own, and are in no other number.
IS_COUNTED = f"decision != '{WITHDRAWN}'"
_PASSED = (Cause.BOUNDARY, Cause.UNKNOWN_LEVEL)


class CurrentDecisions:
    """`policy`, `inputs` and `plan` are those of the last run that decided."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger, self.database = ledger, ledger.database
        self.last, self.last_deciding = ledger.latest(), ledger.latest("run")
        self.items = sum(self.last.totals.values())
        self._past = PastRuns(ledger)
        self.policy = self._past.policy(self.last_deciding)
        self.inputs = Inputs(ledger, self.policy, self.last_deciding.run)
        self._indirect = self.events(f"decided_by IN ('resolve', 'review') AND {IS_COUNTED}")
        reviewed = f"(FROM {self._indirect} WHERE decided_by = 'review')"
        before_review = automatic_events(self.database, f"item IN (SELECT item FROM {reviewed})")
        # The items that `resolve` or a person had last, and what the stages made of them.
        self.detours = self.database.temp_table(
            f"""SELECT item, now.decided_by, NULL::VARCHAR AS line, now.decision,
                {held_by("was")} AS held_by
            FROM {reviewed} now LEFT JOIN {before_review} was USING (item)"""
        )
        self._add_strategies()

    def plan(self) -> Plan:
        """A new plan of the last run that decided."""
        return Plan(self.policy, self._past.models(self.last_deciding), self.inputs.null_causes)

    def events(self, among: str) -> str:
        """A table of the standing events that meet a condition, for `Inputs.decided_on`."""
        return with_deferrals(self.database, f"FROM {schema.current_decisions()} WHERE {among}")

    def _add_strategies(self) -> None:
        """Applies each run's own plan again to the items that its `resolve` settled."""
        settled = f"(FROM {self._indirect} WHERE decided_by = 'resolve')"
        runs = self.ledger.runs(f"run IN (SELECT run FROM {settled})")
        for version in past_plans(self._past, runs, settled):
            policy, plan = version.policy, version.plan()
            lines = sql.case(
                (f"{compiled.decision} IS NOT NULL", sql.literal(line_label(policy, line)))
                for line, compiled in zip(policy.resolve, plan.resolutions, strict=True)
            )
            is_held = f"{plan.staged['decision']} = 'defer' AND NOT {plan.has_cause(*_PASSED)}"
            holder = sql.case([(is_held, plan.staged["decided_by"])])
            columns = {"line": lines, "decision": "decision", "held_by": holder}
            query = plan.select(columns, keep=["item", "decided_by"])
            self.database.run(f"INSERT INTO {self.detours} {over(version.subjects, query)}")


def held_by(events: str) -> str:
    """SQL for the stage that held an item; null where it was committed, or passed by them all."""
    has_passed = has_stored_cause(f"{events}.event", f"{events}.reason", *_PASSED)
    return sql.case([(f"{events}.decision = 'defer' AND NOT {has_passed}", f"{events}.decided_by")])


def line_label(policy: Policy, line: Resolution) -> str:
    """A line of `resolve`, as the page names it."""
    text = line_text(policy, line)
    return text if line.when or line.after is not None else f"at once: {text}"
