"""A run in progress, and what each of its steps does."""

from collections.abc import Callable, Collection
from contextlib import ExitStack
from dataclasses import dataclass, replace

from threeway import outputs
from threeway.engine.committed import fit_on_committed
from threeway.engine.database_reads import SINCE, Watermarks, end_moment
from threeway.engine.deciding import Deciding
from threeway.engine.decision_queries import Apply
from threeway.engine.dry_run import check_changes_file, write_changes
from threeway.engine.intake import Intake
from threeway.engine.provenance import Provenance
from threeway.engine.read_plan import IntakeContext
from threeway.engine.request import RunRequest
from threeway.engine.summary import ModelSummary, RetentionSummary, RunSummary, stage_summaries
from threeway.guards.attempts import record_attempt
from threeway.guards.checking import check_run
from threeway.guards.context import CheckContext
from threeway.guards.results import RunCheck, RunStoppedError
from threeway.ledger import (
    Matches,
    PastRuns,
    RunTransaction,
    last_states,
    refuse_lost_evidence,
    reporting_failures,
    writing,
)
from threeway.metrics.backlog import waiting
from threeway.options import LONGEST_LEAD, clock
from threeway.outputs.clashes import refuse_clashes
from threeway.progress import PROGRESS
from threeway.sources.feeds import require_patchable, resolver_for
from threeway.sources.upstream import refuse_cycle
from threeway.training.fitting import Fitter
from threeway.training.histories import Histories
from threeway_core.compiler.fit_tasks import FitTask
from threeway_core.policy import Facts
from threeway_core.sql.pipeline import over
from threeway_core.values import fold


class Run(ExitStack):
    """A run in progress, with what its steps share. Leaving it undoes what is not committed."""

    def __init__(self, request: RunRequest, dask_client: type | None = None) -> None:
        super().__init__()
        self._dask_client = dask_client
        spec, self._challenger = request.spec, None
        if spec.policy.challenger:
            from threeway.engine.challenger import Challenger

            self._challenger = Challenger(spec, spec.policy.challenger)
            spec = self._challenger.champion
        self._request, self._spec, self._policy = request, spec, spec.policy
        self._intakes: list[Intake] = []
        self._written: list[str] = []
        self._apply: Apply = over
        self._touched: dict[str, str | None] = {}
        self._retention: RetentionSummary | None = None
        self.checks: list[RunCheck] = []

    def take(self, step: "Step") -> None:
        """Take one step, after logging its name as progress."""
        PROGRESS.info(step.name)
        with reporting_failures(self._request.ledger):
            step.action(self)

    def open(self) -> None:
        """Lock the ledger, and make sure that the outputs are this ledger's to write."""
        request = self._request
        if request.changes:
            check_changes_file(request.changes, self._spec)
        refuse_cycle(self._spec, request.ledger, request.sources)
        self._begin()
        if not request.adopt_ledger:
            self._transaction.refuse_other_profile()
        given = {**request.patches, **request.sources}
        refuse_clashes(self._spec, request.ledger, given, self._transaction.number)
        self._past, self._provenance = PastRuns(self._ledger), Provenance(self._ledger)
        self._histories = Histories(self._spec, self._resolver)
        self._fitter = Fitter(self._spec, self._histories.sample, self._provenance.models)
        self._fitted = self._fitter.fitted
        self._written += outputs.claim(self._transaction, request.adopt_outputs, request.dry_run)
        self._context = self._intake_context()

    def _begin(self) -> None:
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
        has_any_time = request.dry_run and not request.keeps_clock
        self._transaction = RunTransaction(
            self._ledger, self._spec, "run", request.as_of, request.force, has_any_time
        )
        # Beside the ledger, checksums outlast a container that is made anew for each run.
        path = self._ledger.path.resolve()
        self._resolver = replace(
            resolver_for(self._spec, self._ledger.database, request.sources),
            checksums=path.with_name(f".{path.name}.checksums"),
        )

    def _intake_context(self) -> IntakeContext:
        request, ledger, record = self._request, self._ledger, self._transaction.record
        require_patchable(self._spec, request.patches)
        if last := ledger.last_run("run"):
            self._resolver.date_orders.update(last.details.get("date_orders", {}))
        dropped = last.settings.items() if last else ()
        given = set(map(fold, record.settings))
        self._dropped_settings = {name: was for name, was in dropped if fold(name) not in given}
        with ledger.whole_history():  # no revert undoes these
            erasures = ledger.runs("kind IN ('erase', 'readmit')", last=1)
            expired = "contains(details, '\"retention_erased\":')"
            retentions = ledger.runs(expired, last=1) if ledger.version > 1 else []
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
            retentions[0].run if retentions else 0,
            None if request.force else max(record.as_of, clock(None)) + LONGEST_LEAD,
            request.force,
            Watermarks(min(record.as_of, clock(None)), last.details.get(SINCE, {}) if last else {}),
        )

    def read(self, feed: Facts) -> None:
        """Find and open the files of the items, or of one source of evidence."""
        self._intakes.append(Intake(self._context, feed))
        if feed is self._policy.facts[-1]:
            end_moment(self._policy, self._resolver)

    def fit(self, task: FitTask) -> None:
        """Fit one model on its history, unless the last run has the same one."""
        self._fitter.fit(task)

    def fit_challenger(self) -> None:
        """Fit the challenger's models. Nothing that goes wrong with them stops the run."""
        assert self._challenger
        request = self._request
        self._challenger.fit(self._ledger, self._fitted, request.sources, request.resources)

    def _connect(self) -> None:
        """Connect to the cluster, whose workers then take parts of the steps that follow."""
        from threeway.engine.cluster import connected

        request = self._request
        assert request.cluster
        self._apply = self.enter_context(
            connected(request.cluster, self._ledger, request.resources.wait, self._dask_client)
        ).apply

    def store(self) -> None:
        """Begin the transaction, and store the inputs and the models."""
        transaction = self._transaction
        if self._request.cluster:
            self._connect()
        transaction.begin()
        for intake in self._intakes:
            intake.store()
        last = self._ledger.last_run("run")
        is_edited = not last or last.spec_sha256 != transaction.record.spec_sha256
        if last and is_edited:
            refuse_lost_evidence(
                self._ledger, transaction.number, self._past.policy(last), self._policy
            )
        items, *evidence = self._intakes
        for intake in evidence:
            if is_edited or items.has_news or intake.has_news:
                matches = Matches(self._ledger, self._policy, intake.feed, transaction.number)
                intake.state.matched = matches.checked_count()
                self._touched[intake.feed.name] = matches.touched
        for intake in self._intakes:
            intake.record()
        self._sources = [intake.summary() for intake in self._intakes] + [
            self._provenance.record_history(transaction, reading, self._fitted)
            for reading in self._histories.readings
        ]
        if orders := {name: found for name, found in self._resolver.date_orders.items() if found}:
            transaction.record.details["date_orders"] = orders
        if watermarks := self._context.watermarks.later:
            transaction.record.details[SINCE] = watermarks
        if upstream := self._resolver.upstream.values():
            transaction.record.details["upstream"] = [read.sealed() for read in upstream]
        self._provenance.record_models(transaction, self._fitted)
        if self._challenger:
            self._challenger.record(transaction)

    def store_only(self, names: Collection[str]) -> RunTransaction:
        """In place of the steps, store just these sources, for a question that commits nothing."""
        self._begin()
        context, transaction = self._intake_context(), self._transaction
        intakes = [Intake(context, feed) for feed in self._policy.facts if feed.name in names]
        transaction.begin()
        for intake in intakes:
            intake.store()
            intake.record()
            if intake.feed is not self._policy.items:
                Matches(self._ledger, self._policy, intake.feed, transaction.number).checked_count()
        return transaction

    def fit_on_committed(self) -> None:
        """Fit and store the models that learn from the ledger's own decisions."""
        fit_on_committed(self._fitter, self._transaction)
        self._provenance.record_models(self._transaction, self._fitted)

    def decide(self) -> None:
        """Append the run's events, computed here or on a cluster."""
        self._decided = Deciding(
            self._transaction, self._past, self._fitter.models, self._apply, self._touched
        )

    def retain(self) -> None:
        """Erase the items that were settled longer ago than the spec keeps them."""
        from threeway.engine.retention import apply_retention

        self._retention = apply_retention(self._transaction)

    def check(self) -> None:
        """Make the run's checks. One that fails stops it, though a dry run only at its end."""
        request, transaction = self._request, self._transaction
        news = {intake.feed.name: intake.news() for intake in self._intakes}
        context = CheckContext(
            transaction,
            self._decided.inputs,
            self._fitter.models,
            self._resolver,
            news,
            self._decided.count(None),
            self._decided.verdicts,
        )
        self.checks = check_run(context, request.force, request.by)
        if self._has_failed and not request.dry_run:
            record_attempt(transaction, self.checks)
            raise RunStoppedError(self.checks)

    @property
    def _has_failed(self) -> bool:
        return any(check.status == "failed" for check in self.checks)

    def rehearse(self) -> None:
        """End a dry run: seal it, see that its outputs could be written, and commit nothing."""
        outputs.seal(self._transaction)
        self._waiting = waiting(self._ledger.database, most=20)
        outputs.check_destinations(self._transaction)
        if changes := self._request.changes:
            write_changes(self._transaction, changes)
            self._written.append(str(changes))
        if self._has_failed:
            raise RunStoppedError(self.checks, self.summary())

    def commit(self) -> None:
        """Seal the run, prepare its outputs under hidden names, and commit it."""
        outputs.seal(self._transaction)
        self._waiting = waiting(self._ledger.database, most=20)
        self._deliveries = outputs.commit(self._transaction)

    def publish(self) -> None:
        """Put the prepared outputs in place."""
        self._written += outputs.publish(self._deliveries, self._transaction.number)

    def summary(self) -> RunSummary:
        """What the run did, once every step has been taken."""
        record, previous = self._transaction.record, self._transaction.previous
        decided, decided_again = self._decided, self._decided.count("accept", "reject")
        return RunSummary(
            decision=self._policy.name,
            run=record.run,
            as_of=record.as_of,
            dropped_settings=self._dropped_settings,
            events=record.events,
            new_items=decided.count(None),
            totals=record.totals,
            seal=record.seal,
            withdrawn=record.withdrawn,
            sources=self._sources,
            models=[
                ModelSummary(n, m.history, m.cases, m.left_out, m.file)
                for n, m in self._fitted.items()
            ],
            stages=stage_summaries(self._policy, self._fitted, decided.tally),
            waiting=self._waiting,
            requested=decided.requested,
            left_as_they_are=previous.accept + previous.reject - decided_again if previous else 0,
            left_despite_changes=decided.left_despite_changes,
            left_undetermined=decided.undetermined,
            ledger=str(self._request.ledger),
            outputs=self._written,
            retention=self._retention,
            checks=self.checks,
            dry_run=self._request.dry_run,
            profile=record.profile,
            upstream=list(self._resolver.upstream.values()),
            challenger=self._challenger.summary if self._challenger else None,
        )


@dataclass(frozen=True)
class Step:
    """One part of a run, under the name that progress and Prefect show."""

    name: str
    action: Callable[[Run], None]
