"""What an edit of the spec may do to the terms: it never changes a column that has values."""

from threeway.ledger import schema
from threeway.ledger.file import Ledger
from threeway.ledger.records import RunRecord
from threeway.ledger.stored_terms import term_columns, terms_of
from threeway_core.values import ValueType, fold
from threeway_dsl import Spec


def terms_after(ledger: Ledger, previous: RunRecord | None, spec: Spec) -> list[list[str]]:
    """The name and type of each term that the ledger has once this spec has written to it."""
    types = terms_of(previous)
    spelt = {fold(name): name for name in types}
    for term in spec.policy.terms:
        name = spelt.get(fold(term.name), term.name)
        was = types.get(name, term.column_type)
        if was != term.column_type and _has_value(ledger, name, was):
            raise spec.error(
                ("term", term.name),
                f"`{name}` is sealed in the ledger as {was.name}, but here it is"
                f" {term.column_type.name}",
                "a term keeps its type: give this one another name",
            )
        types[name] = term.column_type
    for name in schema.public_keys(spec.policy.items.key):
        if fold(name) in spelt:
            message = f"`{name}` is the name of a term that the ledger has"
            raise spec.error(("items", spec.policy.items.name), message, "rename the key's column")
    return [[name, kind.name] for name, kind in types.items()]


def _has_value(ledger: Ledger, name: str, kind: ValueType) -> bool:
    is_set = f"{term_columns({name: kind})[name]} IS NOT NULL"
    with ledger.whole_history():  # `decision_log` shows reverted events too
        return bool(
            ledger.database.rows(f"FROM {schema.events_with_text()} WHERE {is_set} LIMIT 1")
        )
