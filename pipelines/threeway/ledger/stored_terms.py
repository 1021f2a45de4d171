"""Which terms a ledger has, and their values from the JSON in an event's `terms`."""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING

from threeway_core import sql
from threeway_core.compiler.acceptance_terms import BY_HAND
from threeway_core.policy import Policy
from threeway_core.values import ValueType, fold

if TYPE_CHECKING:
    from threeway.ledger.records import RunRecord

TermTypes = Mapping[str, ValueType]  # by name, in the order of their columns


def terms_of(record: "RunRecord | None") -> dict[str, ValueType]:
    """Every term that a spec had up to this run. One that was dropped keeps its column."""
    listed = record.details.get("terms", ()) if record else ()
    return {name: ValueType(name=kind) for name, kind in listed}


def terms_in(policy: Policy) -> dict[str, ValueType]:
    """The terms of one spec."""
    return {term.name: term.column_type for term in policy.terms}


def term_columns(types: TermTypes, terms: str = "terms") -> dict[str, str]:
    """SQL for each term's value, by name, given SQL for an event's `terms`."""
    shape = sql.literal(json.dumps({fold(name): kind.sql for name, kind in types.items()}))
    values = f"json_transform({terms}, {shape})"
    return {name: f"struct_extract({values}, {sql.literal(fold(name))})" for name in types}


def terms_differ(types: TermTypes, first: str, second: str) -> str:
    """The condition that the `terms` of two events have different values."""
    ours, theirs = term_columns(types, first), term_columns(types, second)
    return sql.any_of(f"{ours[name]} IS DISTINCT FROM {theirs[name]}" for name in types)


def is_set_by_hand(name: str, terms: str = "terms") -> str:
    """The condition that a person gave an event this term."""
    names = f"json_extract_string({terms}, {sql.literal(f'/{BY_HAND}')})::JSON::VARCHAR[]"
    return f"coalesce(list_contains({names}, {sql.literal(fold(name))}), false)"
