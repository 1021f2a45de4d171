"""Pairs past events with the spec, the models and the values of their own runs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from threeway.ledger import Inputs, PastRuns, RunRecord, absences
from threeway_core.compiler.plan import Plan
from threeway_core.model.kinds import Model
from threeway_core.model.subjects import NullCauses
from threeway_core.policy import Policy


@dataclass(frozen=True)
class PastPlan:
    """What some runs decided by, and on. Its query works until the next one is asked for."""

    runs: list[RunRecord]
    policy: Policy
    models: Mapping[str, Model]
    null_causes: NullCauses
    subjects: str  # a query, ending in a condition, for their events and the values decided on

    def plan(self) -> Plan:
        """A new plan of these runs."""
        return Plan(self.policy, self.models, self.null_causes)


def past_plans(
    past: PastRuns, records: Iterable[RunRecord], events: str, only_watch: bool = False
) -> Iterator[PastPlan]:
    """Each different plan among the runs. `only_watch` is for specs that decided nothing."""
    ledger = past.ledger
    not_found = absences(ledger, ledger.latest().run).values()
    by_spec: dict[str, dict[str, list[RunRecord]]] = defaultdict(lambda: defaultdict(list))
    for record in records:
        lacked = [record.run in runs for runs in not_found]
        spec = record.spec_sha256, record.settings, record.language, lacked
        by_spec[repr(spec)][repr(record.model_digests)].append(record)
    for by_models in by_spec.values():
        runs = [record for version in by_models.values() for record in version]
        policy, table = past.policy(runs[0]), ledger.database.new_name()
        if only_watch:
            policy = policy.watching(
                [i for i in policy.inputs if i.column in policy.deciding_columns]
            )
        inputs = Inputs(ledger, policy, max(record.run for record in runs))
        # A model that is fitted daily gives many versions, which should not each scan the facts.
        kind = "TABLE" if len(by_models) > 1 else "VIEW"
        decided = inputs.decided_on(f"(FROM {events} WHERE {is_of(runs)})")
        ledger.database.run(f"CREATE TEMP {kind} {table} AS {decided}")
        for version in by_models.values():
            subjects = f"FROM {table} WHERE {is_of(version)}"
            yield PastPlan(version, policy, past.models(version[0]), inputs.null_causes, subjects)
        ledger.database.run(f"DROP {kind} {table}")


def is_of(runs: Iterable[RunRecord]) -> str:
    """The condition that a row's `run` is one of these, of which there is at least one."""
    return f"run IN ({', '.join(str(record.run) for record in runs)})"
