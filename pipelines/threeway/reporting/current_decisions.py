"""The decisions that stand, with what the ledger leaves unsaid: which line of `resolve` it was."""

from collections import defaultdict

from threeway.audit.trace import line_text
from threeway.ledger import Inputs, Ledger, PastRuns, RunRecord, has_stored_cause, schema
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
        before_review = self.automatic_events(f"item IN (SELECT item FROM {reviewed})")
        # The items that `resolve` or a person had last, and what the stages made of them.
        self.detours = self.database.temp_table(
            f"""SELECT item, now.decided_by, NULL::VARCHAR AS line, now.decision,
                {held_by("was")} AS held_by
            FROM {reviewed} now JOIN {before_review} was USING (item)"""
        )
        self._add_strategies()

    def plan(self) -> Plan:
        """A new plan of the last run that decided."""
        return Plan(self.policy, self._past.models(self.last_deciding), self.inputs.null_causes)

    def events(self, among: str) -> str:
        """A table of the standing events that meet a condition, for `Inputs.decided_on`."""
        return self._with_deferral(f"FROM {schema.current_decisions()} WHERE {among}")

    def automatic_events(self, items: str) -> str:
        """As `events`, but where a person has answered, the event before the answer."""
        return self._with_deferral(
            f"""FROM {schema.log()} WHERE decided_by != 'review' AND {items}
            QUALIFY event = max(event) OVER (PARTITION BY item)"""
        )

    def _with_deferral(self, events: str) -> str:
        """An event that ends a deferral does not say when it began, but a plan asks."""
        return self.database.temp_table(
            f"""WITH chosen AS MATERIALIZED ({events})
            SELECT chosen.* REPLACE (coalesce(deferred_since, began) AS deferred_since)
            FROM chosen LEFT JOIN (
                SELECT item, max(earlier.deferred_since) AS began
                FROM {schema.log()} earlier JOIN chosen USING (item)
                WHERE earlier.decision = 'defer' AND chosen.previous = 'defer'
                    AND earlier.event < chosen.event
                GROUP BY item
            ) USING (item)"""
        )

    def _add_strategies(self) -> None:
        """Applies each run's own plan again to the items that its `resolve` settled."""
        settled = f"{self._indirect} WHERE decided_by = 'resolve'"
        by_spec: dict[str, dict[str, list[RunRecord]]] = defaultdict(lambda: defaultdict(list))
        for record in self.ledger.runs(f"run IN (SELECT run FROM {settled})"):
            models = [(slot, model["sha256"]) for slot, model in record.models.items()]
            by_spec[repr((record.spec_sha256, record.settings))][repr(models)].append(record)
        for by_models in by_spec.values():
            self._replay(list(by_models.values()))

    def _replay(self, versions: list[list[RunRecord]]) -> None:
        """The runs share a spec, and those of one version share their models too."""
        runs = [record for version in versions for record in version]
        policy, table = self._past.policy(runs[0]), self.database.new_name()
        inputs = Inputs(self.ledger, policy, max(record.run for record in runs))
        events = f"(FROM {self._indirect} WHERE {_is_in(runs)})"
        # A model that is fitted daily gives many versions, which should not each scan the facts.
        kind = "TABLE" if len(versions) > 1 else "VIEW"
        self.database.run(f"CREATE TEMP {kind} {table} AS {inputs.decided_on(events)}")
        for version in versions:
            plan = Plan(policy, self._past.models(version[0]), inputs.null_causes)
            lines = sql.case(
                (f"{compiled.decision} IS NOT NULL", sql.literal(line_label(policy, line)))
                for line, compiled in zip(policy.resolve, plan.resolutions, strict=True)
            )
            is_held = f"{plan.staged['decision']} = 'defer' AND NOT {plan.has_cause(*_PASSED)}"
            holder = sql.case([(is_held, plan.staged["decided_by"])])
            columns = {"line": lines, "decision": "decision", "held_by": holder}
            query = plan.select(columns, keep=["item", "decided_by"])
            subjects = f"FROM {table} WHERE {_is_in(version)}"
            self.database.run(f"INSERT INTO {self.detours} {over(subjects, query)}")
        self.database.run(f"DROP {kind} {table}")


def held_by(events: str) -> str:
    """SQL for the stage that held an item; null where it was committed, or passed by them all."""
    has_passed = has_stored_cause(f"{events}.event", f"{events}.reason", *_PASSED)
    return sql.case([(f"{events}.decision = 'defer' AND NOT {has_passed}", f"{events}.decided_by")])


def line_label(policy: Policy, line: Resolution) -> str:
    """A line of `resolve`, as the page names it."""
    text = line_text(policy, line)
    return text if line.when or line.after is not None else f"at once: {text}"


def _is_in(runs: list[RunRecord]) -> str:
    return f"run IN ({', '.join(str(record.run) for record in runs)})"
