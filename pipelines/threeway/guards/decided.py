"""The items that new data had a run decide, each with the columns of its decision."""

from collections import defaultdict

from threeway.guards.context import CheckContext
from threeway.ledger import schema
from threeway_core import sql
from threeway_core.model import subjects

_VERDICT_COLUMNS = ("decision", "decided_by", "reason", "waiting_for")


def decided_on_news(context: CheckContext, with_inputs: bool) -> str:
    """A query for those items, with the columns of `subjects` if asked. Empty with no event."""
    inputs, record = context.inputs, context.transaction.record
    parts = []
    if context.new_items:
        first = f"(FROM {schema.all_events()} WHERE run = {record.run} AND previous IS NULL)"
        parts.append(
            f"FROM {_logged(context, _beside_inputs(context, first) if with_inputs else first)}"
        )
    if record.events > context.new_items:
        later = _logged(context, f"(FROM {schema.later_events()} WHERE run = {record.run})")
        has_news = f"has_news AND NOT {subjects.GONE}"
        parts.append(f"FROM ({inputs.of(later, record.as_of)}) WHERE {has_news}")
    return " UNION ALL BY NAME ".join(parts)


def _beside_inputs(context: CheckContext, first_events: str) -> str:
    # Both are stored in the order of the items, and pairing by place takes a seventh as long.
    join = f"JOIN ({context.inputs.of_new_items(context.transaction.record.as_of)}) inputs"
    join = f"{join} USING (item)" if context.inputs.has_evidence else f"POSITIONAL {join}"
    columns = f"event.*, inputs.* EXCLUDE (item, {subjects.DEFERRED_SINCE})"
    return f"(SELECT {columns} FROM {first_events} event {join})"


def _logged(context: CheckContext, events: str) -> str:
    """Events as `schema.log` will give them once the run is sealed, with any further columns."""
    columns, as_of = {}, sql.literal(context.transaction.record.as_of)
    events = schema.with_terms_apart(events) if context.policy.terms else events
    # Not by a join, for which DuckDB may hash ten million events in place of ten verdicts.
    for place, name in enumerate(_VERDICT_COLUMNS):
        by_text = defaultdict(list)
        for verdict, texts in context.verdicts.items():
            by_text[sql.literal(texts[place])].append(str(verdict))
        branches = [(f"verdict IN ({', '.join(these)})", text) for text, these in by_text.items()]
        columns[name] = f"({sql.case(branches)})::VARCHAR"
    columns["reason"] = f"coalesce(detail, {columns['reason']})"
    since = sql.case([("decision = 'defer'", f"coalesce(deferred_earlier, {as_of})")])
    return f"""(SELECT *, {as_of} AS decided_at, {since} AS deferred_since
        FROM (SELECT * EXCLUDE (verdict, detail), {sql.select_list(columns)} FROM {events}))"""
