"""A run, as one ordered list of steps. They are called directly, or each as a Prefect task."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from pathlib import Path

from threeway import outputs
from threeway.engine.committed import fit_on_committed
from threeway.engine.decision_queries import Apply, DecisionQueries
from threeway.engine.intake import Intake, IntakeContext
from threeway.engine.provenance import Provenance
from threeway.engine.summary import ModelSummary, RunSummary, stage_summaries
from threeway.ledger import schema
from threeway.ledger.facts import item_keys
from threeway.ledger.file import reporting_failures, writing
from threeway.ledger.matches import Matches
from threeway.ledger.past_runs import PastRuns
from threeway.ledger.renames import refuse_lost_evidence
from threeway.ledger.source_states import last_states
from threeway.ledger.transaction import RunTransaction
from threeway.metrics.backlog import waiting
from threeway.options import LONGEST_LEAD, Cluster, Resources, clock
from threeway.outputs.clashes import refuse_clashes
from threeway.sources.feeds import require_patchable, resolver_for
from threeway.sources.resolver import Overrides
from threeway.training.fitting import Fitter
from threeway.training.histories import Histories
from threeway_core.compiler.fit_tasks import FitTask, fit_tasks
from threeway_core.compiler.stages import ERROR
from threeway_core.errors import DataError
from threeway_core.policy import Facts, Policy
from threeway_core.sql.pipeline import over
from threeway_dsl import Spec


@dataclass(frozen=True)
class RunRequest:
    spec: Spec
    ledger: Path
    as_of: str | datetime | None
    sources: Overrides
    resources: Resources
    cluster: Cluster | None = None
    patches: Overrides = field(default_factory=dict)
    force: bool = False
    adopt_outputs: bool = False
    rename_key: bool = False


class Run(ExitStack):
    """What the steps share. Leaving it undoes whatever has not been committed."""

    def __init__(self, request: RunRequest, dask_client: type | None = None) -> None:
        super().__init__()
        self._dask_client = dask_client
        self._request, self._spec, self._policy = request, request.spec, request.spec.policy
        self._intakes: list[Intake] = []
        self._written: list[str] = []

    def take(self, step: "Step") -> None:
        """Take one step, after logging its name as progress."""
        logging.getLogger("threeway.progress").info(step.name)
        with reporting_failures(self._request.ledger):
            step.action(self)

    def open(self) -> None:
        request = self._request
        self._ledger = self.enter_context(
            writing(
                request.ledger,
                self._policy,
                request.resources,
                create=True,
                rename_key=request.rename_key,
            )
        )
        self._draft = RunTransaction(self._ledger, self._spec, "run", request.as_of, request.force)
        refuse_clashes(
            self._spec, request.ledger, {**request.patches, **request.sources}, self._draft.number
        )
        self._resolver = resolver_for(self._spec, self._ledger.database, request.sources)
        self._past, self._provenance = PastRuns(self._ledger), Provenance(self._ledger)
        self._pasts = Histories(self._spec, self._resolver)
        self._fitter = Fitter(self._spec, self._pasts.sample, self._provenance.models)
        self._fitted = self._fitter.fitted
        self._written += outputs.claim(self._draft, adopt=request.adopt_outputs)
        self._context = self._intake_context()

    def _intake_context(self) -> IntakeContext:
        request, ledger, record = self._request, self._ledger, self._draft.record
        require_patchable(self._spec, request.patches)
        if last := ledger.last_run("run"):
            self._resolver.date_orders.update(last.details.get("date_orders", {}))
        erasures = ledger.runs("kind IN ('erase', 'readmit')", last=1)
        if request.force:
            record.details["forced"] = True
        return IntakeContext(
            self._spec,
            ledger,
            self._resolver,
            replace(self._resolver, overrides=request.patches),
            record.run,
            last is not None,
            last_states(ledger),
            erasures[0].run if erasures else 0,
            None if request.force else max(record.as_of, clock(None)) + LONGEST_LEAD,
            request.force,
        )

    def read(self, feed: Facts) -> None:
        self._intakes.append(Intake(self._context, feed))

    def fit(self, task: FitTask) -> None:
        self._fitter.fit(task)

    def store(self) -> None:
        draft = self._draft
        draft.begin()
        for intake in self._intakes:
            intake.store()
        last = self._ledger.last_run("run")
        is_edited = not last or last.spec_sha256 != draft.record.spec_sha256
        if last and is_edited:
            refuse_lost_evidence(self._ledger, draft.number, self._past.policy(last), self._policy)
        items, *evidence = self._intakes
        for intake in evidence:
            if is_edited or items.has_news or intake.has_news:
                matches = Matches(self._ledger, self._policy, intake.feed, draft.number)
                intake.state.matched = matches.checked_count()
        for intake in self._intakes:
            intake.record()
        self._sources = [intake.summary() for intake in self._intakes] + [
            self._provenance.record_history(draft, reading, self._fitted)
            for reading in self._pasts.readings
        ]
        if orders := {name: found for name, found in self._resolver.date_orders.items() if found}:
            draft.record.details["date_orders"] = orders
        self._provenance.record_models(draft, self._fitted)

    def fit_on_committed(self) -> None:
        fit_on_committed(self._fitter, self._draft)
        self._provenance.record_models(self._draft, self._fitted)

    def decide(self) -> None:
        if not (cluster := self._request.cluster):
            return self._decide(over)
        from threeway.engine.cluster import applying_on

        keys, wait = len(self._policy.items.key), self._request.resources.wait
        with applying_on(cluster, self._ledger.database, keys, wait, self._dask_client) as apply:
            return self._decide(apply)

    def _decide(self, apply: Apply) -> None:
        draft, database = self._draft, self._ledger.database
        deciding = DecisionQueries(self._past, self._policy, draft.record, self._fitter.models)
        draft.record.sql_sha256 = draft.keep(deciding.sql)
        self._touched_but_left = self._undetermined = 0
        if draft.previous:
            database.run(f"CREATE TEMP TABLE touched AS FROM {deciding.inputs.touched_items()}")
            among = deciding.may_change("touched")
            draft.add_later_events(deciding.older_items(among, apply))
            if undetermined := deciding.undetermined_items(among):
                self._undetermined = database.value(f"SELECT count(*) FROM ({undetermined})")
            self._touched_but_left = database.value(
                f"""SELECT count(*) FROM touched SEMI JOIN {schema.current_decisions()} standing
                ON standing.item = touched.item AND decision IN ('accept', 'reject')
                    AND run < {draft.number}
                ANTI JOIN (FROM {schema.later_events()} WHERE run = {draft.number}) USING (item)"""
            )
        if first := database.value(f"SELECT min(entry) FROM {deciding.inputs.first_seen}"):
            draft.add_first_events(deciding.new_items(apply), first)
        self._tally = draft.tally(deciding.verdicts.meaning)
        if any(decision == ERROR for _, decision, _, _ in self._tally):
            raise self._spec_fails_an_item()

    def _spec_fails_an_item(self) -> DataError:
        keys = schema.key_columns(len(self._policy.items.key))
        [(stage, problem, *key)] = self._ledger.database.rows(
            f"""SELECT decided_by, reason, {", ".join(keys)}
            FROM {schema.events_with_text()} JOIN {item_keys(self._ledger, len(keys))} USING (item)
            WHERE decision = '{ERROR}' ORDER BY item LIMIT 1"""
        )
        place = f"{self._spec.path}:{self._spec.places['stage', stage].line}"
        return DataError(f"{place}: in stage `{stage}`, for the item `{', '.join(key)}`: {problem}")

    def commit(self) -> None:
        outputs.seal(self._draft)
        self._waiting = waiting(self._ledger.database, most=20)
        self._deliveries = outputs.commit(self._draft)

    def publish(self) -> None:
        self._written += outputs.publish(self._deliveries, self._draft.number)

    def summary(self) -> RunSummary:
        record, previous = self._draft.record, self._draft.previous
        decided_again = sum(n for _, _, was, n in self._tally if was in ("accept", "reject"))
        return RunSummary(
            decision=self._policy.name,
            run=record.run,
            as_of=record.as_of,
            events=record.events,
            new_items=sum(n for _, _, was, n in self._tally if was is None),
            totals=record.totals,
            seal=record.seal,
            withdrawn=record.withdrawn,
            sources=self._sources,
            models=[
                ModelSummary(n, m.history, m.cases, m.left_out) for n, m in self._fitted.items()
            ],
            stages=stage_summaries(self._policy, self._fitted, self._tally),
            waiting=self._waiting,
            left_as_they_are=previous.accept + previous.reject - decided_again if previous else 0,
            left_despite_changes=self._touched_but_left,
            left_undetermined=self._undetermined,
            ledger=str(self._request.ledger),
            outputs=self._written,
        )


@dataclass(frozen=True)
class Step:
    name: str
    action: Callable[[Run], None]


def steps(policy: Policy) -> list[Step]:
    on_history = [task for task in fit_tasks(policy) if not task.is_on_committed]
    on_committed = [task for task in fit_tasks(policy) if task.is_on_committed]
    return [
        Step("open ledger", Run.open),
        *(Step(f"read {feed.name}", partial(Run.read, feed=feed)) for feed in policy.facts),
        *(Step(f"fit {task.slot}", partial(Run.fit, task=task)) for task in on_history),
        Step("store inputs", Run.store),
        *([Step("fit on committed", Run.fit_on_committed)] if on_committed else []),
        Step("decide", Run.decide),
        Step("seal and commit", Run.commit),
        *([Step("write outputs", Run.publish)] if policy.outputs else []),
    ]
