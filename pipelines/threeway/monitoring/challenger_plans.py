"""The plans that a challenger had in past runs, rebuilt from the ledger."""

from collections.abc import Iterator
from contextlib import suppress

from threeway.audit.past_plans import past_plans
from threeway.engine.provenance import stored_models
from threeway.ledger import Inputs, PastRuns, RunRecord
from threeway.training.fitting import Fitter
from threeway.training.histories import Sample
from threeway_core import sql
from threeway_core.compiler.fit_tasks import fit_tasks
from threeway_core.compiler.plan import Plan
from threeway_core.errors import DataError
from threeway_core.sql.pipeline import over
from threeway_dsl import parse


def challenger_plans(
    past: PastRuns, runs: list[RunRecord], events: str
) -> Iterator[tuple[Plan, str]]:
    """Each plan of one text of a challenger, with a query for its subjects among `events`.

    What learns from `committed` is fitted here, as of each run. A run where it cannot be has none.
    """
    versions = past_plans(past, runs, events, only_watch=True)
    if not any(task.is_on_committed for task in fit_tasks(past.policy(runs[0]))):
        yield from ((version.plan(), version.subjects) for version in versions)
        return
    ledger, commitments = past.ledger, _commitments(past, runs, events)
    spec = parse(ledger.text(runs[0].spec_sha256), language=runs[0].language)
    fitter = Fitter(spec, _no_history)
    for version in versions:
        for record in version.runs:
            stored = stored_models(ledger, record)
            fitter.fitted = {slot: stored[m["fingerprint"]] for slot, m in record.models.items()}
            inputs = Inputs(ledger, version.policy, record.run)
            cases = inputs.decided_on(f"(FROM {commitments} WHERE run <= {record.run})")
            with suppress(DataError):
                fitter.fit_committed(ledger.database, [], cases, inputs.null_causes)
                plan = Plan(version.policy, fitter.models, version.null_causes)
                yield plan, f"{version.subjects} AND run = {record.run}"


def _commitments(past: PastRuns, runs: list[RunRecord], events: str) -> str:
    """A relation of the first event at which its stages committed each item, with `good`."""
    database = past.ledger.database
    table = database.temp_table("SELECT 0::BIGINT AS event, true AS good LIMIT 0")
    for version in past_plans(past, runs, events, only_watch=True):
        plan = Plan(version.policy.replace(resolve=()), version.models, version.null_causes)
        said = plan.staged["decision"]
        good = sql.case([(f"{said} IN ('accept', 'reject')", f"{said} = 'accept'")])
        query = plan.select({"good": good}, keep=["event"])
        database.run(f"INSERT INTO {table} {over(version.subjects, query)}")
    return f"""(FROM {events} JOIN {table} USING (event) WHERE good IS NOT NULL
        QUALIFY event = min(event) OVER (PARTITION BY item))"""


def _no_history(name: str) -> Sample:
    raise AssertionError(f"the models of `{name}` are in the ledger")
