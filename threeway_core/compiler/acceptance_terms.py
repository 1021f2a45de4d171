"""Compiles the terms of an acceptance, and the holds of an item for which one is unknown."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from threeway_core import sql
from threeway_core.expression_sql.compiler import ExpressionCompiler
from threeway_core.expression_sql.missing import Hold, Need, holds
from threeway_core.model.acceptance_terms import AcceptanceTerm
from threeway_core.policy import Policy
from threeway_core.values import MONTHS, NUMBER, ValueType, fold

BY_HAND = " by hand"  # in the JSON, lists the terms that a person set. No name starts with a space.


@dataclass(frozen=True)
class TermsSql:
    """The SQL for the terms that an item would get, whatever is decided of it."""

    values: dict[str, str]  # by name, as people see them
    needs: list[Need]
    unknown: str  # the names of those that keep it from being accepted; null with none
    holds: list[Hold]  # for such an item
    json: str  # the values as one line of text, which an event stores


def compile_terms(
    scope: ExpressionCompiler, policy: Policy, by_hand: Mapping[str, str] | None = None
) -> TermsSql:
    """Add a policy's terms to a query that has its stages' scores.

    `by_hand` has, by name, SQL for a value that stands in for the computed one unless it is null.
    """
    scope.query.topic = "terms"
    by_hand = by_hand or {}
    values, needs = {}, {}
    for term in policy.terms:
        value = scope.term(term.expr, term.name, term.computed_as)
        must_be_known = not term.is_optional or scope.absent_in(term.expr)
        lacking = f"{value} IS NULL" if must_be_known else scope.reads_unavailable(term.expr)
        if given := by_hand.get(term.name):
            lacking = sql.all_of([f"{given} IS NULL", lacking])
            either = f"coalesce({scope.as_shown(given, term.type)}, {value})"
            value = replace(value, sql=either, layer=scope.query.depth, cheap=False, constant=None)
        scope.provide(term.leaf, replace(value, type=term.computed_as))
        values[term.name] = _shown(scope, term)
        needs[term.name] = Need(term.expr, lacking)
    names = (sql.case([(need.lacking, sql.literal(name))]) for name, need in needs.items())
    [unknown] = scope.query.step("unknown", {"unknown": sql.listed(names)})
    members = {fold(name): value for name, value in values.items()}
    if by_hand:
        marks = (sql.case([(f"{v} IS NOT NULL", sql.literal(fold(n)))]) for n, v in by_hand.items())
        members[BY_HAND] = f"list_sort(list_distinct([{', '.join(marks)}]))"
    pairs = ", ".join(f"{sql.literal(key)}, {value}" for key, value in members.items())
    needed = list(needs.values())
    held = holds(scope, needed, policy.label, None)
    shown = {term.name: for_python(values[term.name], term.type) for term in policy.terms}
    return TermsSql(shown, needed, unknown, held, f"json_object({pairs})::VARCHAR")


def provide_terms(scope: ExpressionCompiler, policy: Policy, shown: Mapping[str, str]) -> None:
    """Let expressions read a policy's terms, given SQL for their stored values by name."""
    for term in policy.terms:
        value = scope.as_shown(shown[term.name], term.type)
        scope.provide(term.leaf, replace(value, computed=term.type == NUMBER))


def for_python(value: str, kind: ValueType) -> str:
    """SQL for a term's value as Python should get it, which would take a month for 30 days."""
    return f"(12 * year({value}) + month({value})) || ' months'" if kind == MONTHS else value


def _shown(scope: ExpressionCompiler, term: AcceptanceTerm) -> str:
    value = f"({scope.shown(term.leaf)})::{term.column_type.sql}"
    return f"{value} + 0e0" if term.type == NUMBER else value  # no -0
