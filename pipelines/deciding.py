"""The events that a run must write, from what the ledger holds. A replay asks the same question."""

from collections.abc import Callable, Mapping
from datetime import datetime, timedelta

from pipelines.ledger import schema
from pipelines.ledger.inputs import Inputs
from pipelines.ledger.past_runs import PastRuns
from pipelines.ledger.records import RunRecord
from threeway_core import sql
from threeway_core.expressions import Context
from threeway_core.kinds import Model
from threeway_core.plan import Plan
from threeway_core.policy import Policy
from threeway_core.query import only, over
from threeway_core.verdicts import Verdicts

_AS_OF, _WAITED = Context(name="as_of"), Context(name="waited")


# From the subjects' query and the plan's, to a query for the decisions. A cluster has its own.
Apply = Callable[[str, str], str]


def earlier_decisions(run: int, where: str = "true") -> str:
    """What stood before a run, under names that leave the plan its own."""
    return f"""(SELECT item, decision AS previous, decided_by AS previous_by,
        reason AS previous_reason, deferred_since FROM {schema.standing(run - 1)} WHERE {where})"""


class Deciding:
    """Its queries have the columns that a `Draft` takes for its events."""

    def __init__(
        self, past: PastRuns, policy: Policy, record: RunRecord, models: Mapping[str, Model]
    ) -> None:
        self._policy, self._record = policy, record
        self.inputs = Inputs(past.ledger, policy, record.run)
        self.plan = Plan(policy, models, self.inputs.doubts)
        self.sql = self.plan.select(self.plan.outcome)
        self.verdicts = Verdicts(self.plan)
        self._outcome = self.plan.outcome | self.verdicts.columns
        reads = policy.reader.leaves((policy.stages, tuple(policy.losses.values())))
        self._clock_reopens = policy.reconsider and _AS_OF in reads
        self.last = past.ledger.last_run("run", before=record.run)
        self.rules_changed = self.last is not None and _rules_differ(
            past, self.last, record, policy
        )

    def new_items(self, apply: Apply = over) -> str:
        nothing = {"previous": "NULL::VARCHAR", "deferred_earlier": "NULL::TIMESTAMP"}
        decided = self.plan.select(self._outcome | nothing, keep=["item"])
        return apply(self.inputs.of_new_items(self._record.as_of), decided)

    def older_items(self, among: str = "true", apply: Apply = over) -> str:
        """`among` narrows the standing decisions to look at; see `may_change`."""
        outcome = self._outcome
        is_open = may_reopen = "decision = 'defer'"
        if self._policy.reconsider:
            may_reopen = f"({is_open} OR decided_by != 'review')"
        standing = earlier_decisions(self._record.run, sql.all_of([may_reopen, among]))
        subjects = f"FROM ({self.inputs.of(standing, self._record.as_of)})"
        is_news = f"""touched OR {outcome["decision"]} != previous
            OR {outcome["decided_by"]} != previous_by
            OR {outcome["reason"]} IS DISTINCT FROM previous_reason"""
        if self._policy.reconsider and not self.rules_changed:
            is_stale = "(previous = 'defer' OR touched)"
            if self._clock_reopens:
                # Time alone must not start again a wait that has been ended.
                restarts = f"{outcome['decision']} = 'defer' AND {self._wait_was_ended()}"
                is_news = f"({is_news}) AND ({is_stale} OR NOT ({restarts}))"
            else:
                subjects += f" WHERE {is_stale}"
        columns = outcome | {
            "deferred_earlier": sql.case([(f"{outcome['decision']} = 'defer'", "deferred_since")]),
            "is_news": is_news,
        }
        return only(
            apply(subjects, self.plan.select(columns, keep=["item", "previous"])), "is_news"
        )

    def _wait_was_ended(self) -> str:
        stages_end_waits = _WAITED in self._policy.reader.leaves(self._policy.stages)
        return "true" if stages_end_waits else "previous_by = 'resolve'"

    def may_change(self, touched: str) -> str:
        """A condition that every standing decision which this run changes must meet."""
        policy, as_of = self._policy, self._record.as_of
        is_upgraded = self.last and self.last.program_version != self._record.program_version
        if self.rules_changed or self._clock_reopens or is_upgraded:
            return "true"
        reads = policy.reader.leaves((policy.stages, policy.resolve, tuple(policy.losses.values())))
        deferred = ["decided_by = 'review'"]  # reopened
        if _AS_OF in reads or _WAITED in reads or any(line.since for line in policy.resolve):
            deferred = ["true"]
        elif self.last:
            deferred += [
                f"({_due(line.after, as_of)} AND NOT {_due(line.after, self.last.as_of)})"
                for line in policy.resolve
                if line.after is not None
            ]
        return f"(item IN (FROM {touched}) OR (decision = 'defer' AND {sql.any_of(deferred)}))"


def _due(after: timedelta, time: datetime) -> str:
    return f"(deferred_since + {sql.literal(after)} <= {sql.literal(time)})"


def _rules_differ(past: PastRuns, last: RunRecord, record: RunRecord, policy: Policy) -> bool:
    def models(run: RunRecord) -> dict[str, str]:
        return {slot: model["sha256"] for slot, model in run.models.items()}

    if models(last) != models(record):
        return True
    if (last.spec_sha256, last.settings) == (record.spec_sha256, record.settings):
        return False
    return not past.policy(last).decides_like(policy)
