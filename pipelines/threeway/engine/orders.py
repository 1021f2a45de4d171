"""Records the items for which a run orders evidence. `output requests` lists them."""

from threeway.engine.decision_queries import DecisionQueries
from threeway.engine.holds import IS_HELD
from threeway.ledger import RunTransaction, schema
from threeway_core import sql
from threeway_core.compiler.purchases import is_worth_ordering
from threeway_core.model import subjects
from threeway_core.model.expressions import Column
from threeway_core.sql.pipeline import only, over
from threeway_core.values import fold


def order_evidence(transaction: RunTransaction, queries: DecisionQueries) -> dict[str, int]:
    """Once the run has its events, order what deferred items need and never had ordered.

    Gives the number of orders for each evidence that has an `output requests`.
    """
    plan, policy, counts = queries.plan, transaction.spec.policy, {}
    for evidence in policy.evidence:
        if all(output.requests != evidence.name for output in policy.outputs):
            continue
        name = sql.literal(fold(evidence.name))
        items = f"""(FROM {_lacking_evidence(transaction)}
            ANTI JOIN (FROM {schema.requests()} WHERE evidence = {name}) USING (item))"""
        links = (Column(source=policy.items.name, name=column) for column in evidence.on)
        is_due = sql.all_of(
            [
                is_worth_ordering(plan, evidence.name),
                *(f"{sql.identifier(subjects.value_of(link))} IS NOT NULL" for link in links),
            ]
        )
        chosen = plan.select({"evidence": name, "is_due": is_due}, keep=["item"])
        orders = only(over(queries.inputs.of(items, transaction.record.as_of), chosen), "is_due")
        counts[evidence.name] = transaction.add_item_rows(
            schema.REQUESTS, f"FROM ({orders}) ORDER BY item"
        )
    return counts


def _lacking_evidence(transaction: RunTransaction) -> str:
    """The deferred items that lack any. Until the seal, the current decisions omit this run's."""
    waits = f"decision = 'defer' AND waiting_for IS NOT NULL AND NOT {IS_HELD}"
    since = f"coalesce(deferred_earlier, {sql.literal(transaction.record.as_of)})"
    return f"""(SELECT item, deferred_since FROM {schema.current_decisions()} WHERE {waits}
        UNION ALL SELECT item, {since} FROM {schema.events_with_text()}
        WHERE run = {transaction.number} AND {waits})"""
