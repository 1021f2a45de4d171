"""Erases the items that `retain` no longer keeps."""

from threeway.engine.summary import RetentionSummary
from threeway.ledger import REVERT, Inputs, RunTransaction, erase_items, item_keys, schema
from threeway.options import clock
from threeway.outputs.past_values import decision_scope
from threeway_core import sql
from threeway_core.model.subjects import INVALID
from threeway_core.policy import Policy
from threeway_core.sql import zones
from threeway_core.sql.pipeline import over


def apply_retention(transaction: RunTransaction) -> RetentionSummary:
    """Erase, within a deciding run, each settled item whose time is up."""
    database = transaction.ledger.database
    fates = database.temp_table(_fates(transaction))
    if transaction.ledger.gaps:
        _add_items_of_reverted_runs(transaction, fates)
    counts = dict(database.rows(f"SELECT fate, count(*) FROM {fates} GROUP BY fate"))
    if erased := counts.get("erased", 0):
        erase_items(transaction, f"(FROM {fates} WHERE fate = 'erased')")
        transaction.record.details["retention_erased"] = erased
    kept = (counts.get(fate, 0) for fate in ("held", "undetermined", "reconsidered"))
    return RetentionSummary(erased, *kept)


def _add_items_of_reverted_runs(transaction: RunTransaction, fates: str) -> None:
    """An item that left with a revert is kept for as long as any other that was withdrawn then."""
    ledger = transaction.ledger
    known = ledger.database.temp_table(f"SELECT item FROM {item_keys(ledger, 1)}")
    with ledger.whole_history():
        others = _fates(transaction, f"item NOT IN (FROM {known})")
        # An item that came with several reverted runs has a row of each, and any may hold it.
        safest = "SELECT item, arg_max(fate, fate != 'erased')"
        ledger.database.run(f"INSERT INTO {fates} {safest} FROM ({others}) GROUP BY item")


def _fates(transaction: RunTransaction, among: str = "true") -> str:
    policy, as_of = transaction.spec.policy, transaction.record.as_of
    retention = policy.retention
    assert retention
    # A clock that was set ahead must not destroy anything early.
    now = sql.literal(min(as_of, clock(None)))
    ends = zones.moved("as_of", "+", sql.literal(retention.period), policy.dialect.timezone)
    expired = f"""(FROM {schema.current_decisions()} WHERE decision != 'defer' AND {among}
        AND run IN (SELECT run FROM {schema.all_runs()} WHERE {ends} <= {now}))"""
    fates = [(_is_reconsidered(policy), "'reconsidered'")]
    if not retention.unless:
        fate = sql.case(fates, "'erased'")
        return f"SELECT item, {fate} AS fate FROM {expired}"
    inputs = Inputs(transaction.ledger, policy, transaction.number)
    scope = decision_scope(policy, inputs.null_causes)
    is_held = scope.condition(retention.unless, "unless")
    fates += [(is_held, "'held'"), (f"NOT {is_held} AND {INVALID} IS NULL", "'erased'")]
    fate = sql.case(fates, "'undetermined'")
    return over(inputs.of(expired, as_of), scope.query.select(f"item, {fate} AS fate"))


def _is_reconsidered(policy: Policy) -> str:
    """A person's answer is final, and an item that left its snapshot is no longer looked at."""
    final = sql.literal(["review", REVERT, policy.items.name])
    return f"decided_by NOT IN {final}" if policy.reconsider else "false"
