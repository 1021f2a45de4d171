"""The cases of `committed`: what stages and people will have decided once this run is done."""

from dataclasses import replace

from threeway.engine.decision_queries import (
    DecisionQueries,
    earlier_decisions,
    is_open,
    with_waits_resumed,
)
from threeway.ledger import Inputs, PastRuns, RunTransaction, schema
from threeway.training.fitting import Fitter
from threeway_core.compiler.fit_tasks import fit_tasks


def standing_commitments(inputs: Inputs, where: str) -> str:
    """Committed items with the values that they were decided on, and `good` where accepted."""
    events = f"""(SELECT item, run, decided_at, deferred_since, decision = 'accept' AS good
        FROM {schema.current_decisions()} WHERE decision IN ('accept', 'reject') AND {where})"""
    return inputs.decided_on(events)


def fit_on_committed(fitter: Fitter, transaction: RunTransaction) -> None:
    """Fit the models that learn from `committed`, on what will stand after this run.

    The next run must find these very cases standing, or it would fit another model.
    """
    policy, ledger, record = transaction.spec.policy, transaction.ledger, transaction.record
    past, last = PastRuns(ledger), ledger.last_run("run")
    slots = [task.slot for task in fit_tasks(policy) if task.is_on_committed]
    kept = {slot: last.models[slot] for slot in slots if last and slot in last.models}
    queries = DecisionQueries(
        past, policy, replace(record, models=record.models | kept), fitter.models
    )
    inputs = queries.inputs

    def fit(reconsidered: str) -> None:
        again = f"({is_open(policy)} AND (decision IN ('defer', 'withdrawn') OR {reconsidered}))"
        older = f"FROM ({inputs.of(earlier_decisions(record.run, again), record.as_of)})"
        to_decide = [
            inputs.of_new_items(record.as_of),
            with_waits_resumed(older, policy, record.run),
        ]
        left = standing_commitments(inputs, f"decided_by != 'resolve' AND NOT {again}")
        fitter.fit_committed(ledger.database, to_decide, left, inputs.null_causes)

    if not policy.reconsider:
        fit("false")
        return
    if last and not queries.rules_changed:
        fit(f"item IN (FROM {inputs.touched_items()})")
        before = past.models(last)
        if all(fitter.models[slot] == before.get(slot) for slot in slots):
            return
    fit("true")  # a model has changed, so every item will be decided again
