"""Decides the ledger's items under another spec, and counts what would change."""

from collections.abc import Iterable
from dataclasses import dataclass

from threeway.engine.committed import standing_commitments
from threeway.engine.decision_queries import earlier_decisions, with_waits_resumed
from threeway.engine.holds import IS_HELD
from threeway.engine.provenance import Provenance
from threeway.ledger import (
    Inputs,
    Ledger,
    PastRuns,
    RunRecord,
    input_schema,
    schema,
    terms_differ,
    terms_in,
    terms_of,
)
from threeway.sources.connectors.listing import NoFileError
from threeway.sources.feeds import resolver_for
from threeway.sources.resolver import Overrides, is_overridden
from threeway.training.fitting import Fitted, Fitter
from threeway.training.histories import Histories
from threeway_core import sql
from threeway_core.compiler.fit_tasks import FitTask, fit_tasks
from threeway_core.compiler.plan import Plan
from threeway_core.compiler.stages import ERROR
from threeway_core.compiler.stakes import stakes
from threeway_core.errors import DataError
from threeway_core.model import subjects
from threeway_core.model.causes import Cause
from threeway_core.policy import Policy
from threeway_core.sql.pipeline import over
from threeway_core.values import TEXT, fold
from threeway_dsl import Spec

_MOST_EXAMPLES = 5
_EVERY_RUN = 2**31 - 1
_IS_UNANSWERED = f"(decision = 'defer' AND NOT {IS_HELD}) OR decided_by != 'review'"


@dataclass(frozen=True)
class Change:
    """The items that would move from one decision to another."""

    from_: str
    to: str
    count: int
    examples: list[str]
    expected_loss: float | None  # its change, over those of the items that have a chance of good


@dataclass(frozen=True)
class Diff:
    """How a spec's decisions would differ from the ledger's current ones."""

    changes: list[Change]
    unchanged: int
    other_terms: int  # of the unchanged: acceptances for which this spec computes other terms
    undetermined: int  # they need a column that the ledger has not stored for them
    answered: int  # by a person, whose answer stands under any spec
    expected_loss: float | None
    unpriced: int  # changed items that have no chance of good, and so no expected loss
    refitted: list[str]  # the models, of histories, that are not those of the last run
    changed: int = 0
    new_items: int = 0  # that `--source` brings. In `changes` they come from "new".
    share: float = 0  # of the ledger's items, that would change or are undetermined
    fail_above: float | None = None

    @property
    def ok(self) -> bool:
        """Whether the share is within the limit, if there is one."""
        return self.fail_above is None or self.share <= self.fail_above


def given_facts(policy: Policy, sources: Overrides) -> list[str]:
    """The names of the items and the evidence of which `sources` replaces all or a part."""
    return [feed.name for feed in policy.facts if is_overridden(sources, feed.name, feed.source)]


def compare_decisions(
    ledger: Ledger, spec: Spec, sources: Overrides | None, trial: int | None = None
) -> Diff:
    """Compare what `spec` would decide with the ledger's current decisions.

    `trial` is the number of an uncommitted run, which has stored the facts among `sources`.
    """
    policy = spec.policy
    last, past = ledger.latest("run"), PastRuns(ledger)
    before = past.policy(last)
    known = {input_schema(before, evidence).source for evidence in before.evidence}
    new = [e.name for e in policy.evidence if input_schema(policy, e).source not in known]
    never_read = set(new) - set(given_facts(policy, sources or {}))
    inputs = Inputs(ledger, policy, trial or last.run, never_read)
    fitter, models = _fitter(spec, past, last, sources), past.models(last)
    refitted = [slot for slot, model in fitter.models.items() if model != models.get(slot)]
    reopens = policy.reconsider and bool(refitted or not before.decides_like(policy))
    has_news = "has_news" if trial else "false"
    if reopens:
        asked = _as_reconsidered(inputs, policy, last, has_news)
    else:
        asked = _as_decided(inputs, policy, last, trial)
    answered = standing_commitments(inputs, "decided_by = 'review'")
    fitter.fit_committed(ledger.database, [asked], answered, inputs.null_causes)
    plan = Plan(policy, fitter.models, inputs.null_causes)
    items = sum(ledger.latest().totals.values()) + ledger.latest().withdrawn
    sealed = terms_of(ledger.latest())
    with ledger.database.joins_as_written(last.is_much(items)):
        rows = ledger.database.rows(_grouped(plan, asked, sealed))
    newcomers = f"""SELECT *, 'new' AS previous, NULL::VARCHAR AS previous_terms
        FROM ({inputs.of_new_items(last.as_of)})"""
    added = ledger.database.rows(_grouped(plan, newcomers, sealed)) if trial else []
    for _, to, _, examples, *_ in rows + added:
        if to == ERROR:
            hint = "a chance is outside 0 to 1, or two regions overlap"
            raise DataError(f"this spec fails for the item `{examples[0]}`", hint)
    changed = [row for row in rows if row[1] not in (None, row[0])]
    losses = [row[4] for row in changed if row[4] is not None]
    moved = sum(count for _, _, count, *_ in changed)
    undetermined = sum(count for _, to, count, *_ in rows if to is None)
    return Diff(
        changes=[Change(*row[:5]) for row in changed + added if row[1]],
        unchanged=sum(count for was, to, count, *_ in rows if was == to),
        other_terms=sum(row[6] for row in rows if row[0] == row[1] == "accept"),
        undetermined=undetermined,
        answered=items - sum(count for _, _, count, *_ in rows),
        expected_loss=sum(losses) if losses else None,
        unpriced=sum(row[5] for row in changed),
        refitted=refitted,
        changed=moved,
        new_items=sum(count for _, _, count, *_ in added),
        share=(moved + undetermined) / max(items, 1),
    )


def _fitter(spec: Spec, past: PastRuns, last: RunRecord, sources: Overrides | None) -> Fitter:
    """A fitter with the histories' models. Where a history has gone, the last run's stands in."""
    stored = Provenance(past.ledger).models
    earlier = {task.slot: task for task in fit_tasks(past.policy(last))}

    def last_model(task: FitTask, error: NoFileError) -> Fitted:
        if task.slot not in earlier or not earlier[task.slot].asks_the_same(task):
            raise error
        return stored[last.models[task.slot]["fingerprint"]]

    histories = Histories(spec, resolver_for(spec, past.ledger.database, sources))
    fitter = Fitter(spec, histories.sample, stored)
    fitter.fit_histories(without_file=last_model)
    return fitter


def _as_reconsidered(inputs: Inputs, policy: Policy, last: RunRecord, has_news: str) -> str:
    subjects = inputs.of(earlier_decisions(_EVERY_RUN, _IS_UNANSWERED, with_terms=True), last.as_of)
    return with_waits_resumed(
        f"SELECT * REPLACE ({has_news} AS has_news) FROM ({subjects})", policy, _EVERY_RUN
    )


def _as_decided(inputs: Inputs, policy: Policy, last: RunRecord, trial: int | None) -> str:
    def events(at_last_run: str) -> str:
        return f"""(SELECT now.item, now.decision AS previous, now.terms AS previous_terms,
            CASE WHEN {at_last_run} THEN {trial or last.run} ELSE now.run END AS run,
            CASE WHEN now.decision = 'defer'
                THEN greatest({sql.literal(last.as_of)}, now.decided_at)
                ELSE now.decided_at END AS decided_at,
            coalesce(now.deferred_since, deferral.deferred_since) AS deferred_since
        FROM {schema.current_decisions()} now LEFT JOIN (
            SELECT item, arg_max(deferred_since, event) AS deferred_since FROM {schema.log()}
            WHERE decision = 'defer' GROUP BY item
        ) deferral ON deferral.item = now.item AND now.previous = 'defer'
        WHERE {_IS_UNANSWERED})"""

    is_current = "now.decision = 'defer'"
    if trial:
        stays = "true" if policy.reconsider else f"NOT {subjects.GONE}"  # as in a run
        touched = inputs.of(inputs.touched_items(), last.as_of)
        is_current += f" OR now.item IN (SELECT item FROM ({touched}) WHERE has_news AND {stays})"
    as_decided = inputs.decided_on(events(is_current))
    flags = [sql.identifier(subjects.unseen(column)) for column in inputs.null_causes.unseen]
    if not flags:
        return as_decided
    # Where a column was not stored then, the values last seen are the best that there is.
    lacking = f"now.item IN (SELECT item FROM ({as_decided}) WHERE {sql.any_of(flags)})"
    return inputs.decided_on(events(f"{is_current} OR {lacking}"))


def _grouped(plan: Plan, items: str, sealed: Iterable[str]) -> str:
    decision, at_stake = plan.outcome["decision"], stakes(plan)
    is_known = f"NOT {plan.has_cause(Cause.NOT_SEEN)}"
    # As text, since the spec may give a term another type than the ledger has.
    names = dict.fromkeys(map(fold, [*sealed, *terms_in(plan.policy)]), TEXT)
    terms = plan.outcome.get("terms", "NULL::VARCHAR")
    columns = {
        "has_other_terms": terms_differ(names, terms, "previous_terms"),
        "next": sql.case([(is_known, decision)]),
        "key": f"concat_ws(', ', {', '.join(schema.key_columns(len(plan.policy.items.key)))})",
        "loss": f"({at_stake.of(decision)}) - ({at_stake.of('previous')})"
        if at_stake
        else "NULL::DOUBLE",
    }
    return f"""SELECT previous, next, count(*), arg_min(key, item, {_MOST_EXAMPLES}),
            fsum(loss), count(*) - count(loss), count(*) FILTER (has_other_terms)
        FROM ({over(items, plan.select(columns, keep=["item", "previous"]))})
        GROUP BY previous, next ORDER BY previous, next"""
