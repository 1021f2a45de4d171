"""The query for an output's rows."""

from collections.abc import Iterable
from functools import partial

from threeway.ledger import (
    REVERT,
    Inputs,
    RunRecord,
    RunTransaction,
    item_keys,
    schema,
    term_columns,
    terms_differ,
    terms_of,
)
from threeway.outputs.corrections import correction_rows
from threeway.outputs.past_values import PastValues, decision_scope, is_of_decision, is_wanted
from threeway_core import sql
from threeway_core.model.expressions import Attribute
from threeway_core.model.subjects import NO_NULL_CAUSES
from threeway_core.policy import DECISION_COLUMNS, Output, Policy
from threeway_core.sql.pipeline import only, over
from threeway_core.values import fold


def output_rows(transaction: RunTransaction, output: Output, among: str = "true") -> str:
    """A query for an output's rows, in the order of the items, once the run is sealed.

    `among` is a condition on `":item"`.
    """
    events = schema.current_decisions()
    if output.changes:
        events = _changes(transaction)
    if output.requests:
        ordered = f"""SELECT item FROM {schema.requests()}
            WHERE run = {transaction.number} AND evidence = {sql.literal(fold(output.requests))}"""
        events = f"(FROM {events} WHERE item IN ({ordered}))"
    select = partial(_rows, transaction, output)
    is_correcting = output.changes and transaction.record.kind == REVERT
    rows = correction_rows(transaction, events, select) if is_correcting else select(events)
    return f'SELECT * EXCLUDE ":item" FROM ({only(rows, ":wanted")}) WHERE {among} ORDER BY ":item"'


def has_rows(transaction: RunTransaction, output: Output) -> bool:
    """Whether a sealed run has anything for an output."""
    query = f"SELECT EXISTS ({output_rows(transaction, output)})"
    return bool(transaction.ledger.database.value(query))


def _rows(transaction: RunTransaction, output: Output, events: str) -> str:
    """The output's columns for some events, with `:item` and `:wanted`."""
    ledger, policy = transaction.ledger, transaction.spec.policy
    subjects = f"FROM {events} JOIN {item_keys(ledger, len(policy.items.key))} USING (item)"
    null_causes = NO_NULL_CAUSES
    if any(not is_of_decision(leaf) for leaf in policy.reader.leaves(output)):
        inputs = Inputs(ledger, policy, transaction.number)
        subjects, null_causes = inputs.decided_on(events), inputs.null_causes
        if output.requests:  # an order is of today, however long the item has waited
            subjects = inputs.of(events, transaction.record.as_of)
    scope = decision_scope(policy, null_causes)
    columns = _own_columns(policy, output, transaction.record)
    shown = named_beside(columns, output.extra)
    columns |= {name: scope.shown(one.expr) for name, one in shown.items()}
    columns |= {":item": "item", ":wanted": is_wanted(scope, policy, output.when)}
    rows = over(subjects, scope.query.select(sql.select_list(columns)))
    if not output.is_once:
        rows = PastValues(transaction, null_causes).restore(rows, shown, output.when)
    return rows


def _changes(transaction: RunTransaction) -> str:
    """The events of a run that changed an item's decision, or its terms."""
    record, previous = transaction.record, transaction.previous
    is_change = "decision IS DISTINCT FROM previous"
    if previous and (types := terms_of(record)):
        stood = f"run < {record.run} AND {transaction.ledger.lineage_of(previous.run).has_event}"
        is_change += f""" OR item IN (SELECT item FROM {schema.log()} now
            JOIN {schema.latest_events(stood)} earlier USING (item)
            WHERE now.run = {record.run} AND now.previous = 'accept'
                AND {terms_differ(types, "now.terms", "earlier.terms")})"""
    return f"(FROM {schema.log()} WHERE run = {record.run} AND ({is_change}))"


def column_names(policy: Policy, output: Output, record: RunRecord) -> list[str]:
    """An output's headings at a run, in order."""
    columns = _own_columns(policy, output, record)
    return [*columns, *named_beside(columns, output.extra)]


def named_beside(taken: Iterable[str], attributes: Iterable[Attribute]) -> dict[str, Attribute]:
    """Each attribute under its label, or `input_LABEL` where that is taken."""
    named, used = {}, set(map(fold, taken))
    for attribute in attributes:
        name = attribute.label.replace("`", "")
        while fold(name) in used:
            name = f"input_{name}"
        named[name] = attribute
        used.add(fold(name))
    return named


def _own_columns(policy: Policy, output: Output, record: RunRecord) -> dict[str, str]:
    """An order goes to an outsider, so it says nothing of the decision."""
    decision = {name: name for name in DECISION_COLUMNS} | term_columns(terms_of(record))
    return schema.public_keys(policy.items.key) | ({} if output.requests else decision)
