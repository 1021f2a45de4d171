"""Keeps a past decision's values in an output as they were, whatever the spec has become since.

An expression is computed by the spec and the settings of the run that made the decision. Where
that spec lacks one of its lets or columns, it is computed by the first later one that has them.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

from threeway.ledger import (
    Absences,
    Inputs,
    PastRuns,
    RunRecord,
    RunTransaction,
    absences,
    input_schema,
    schema,
    term_columns,
    terms_in,
    with_tested_reason,
)
from threeway_core import sql
from threeway_core.compiler.acceptance_terms import provide_terms
from threeway_core.errors import ThreewayError
from threeway_core.expression_sql.compiler import ExpressionCompiler, lets_in
from threeway_core.expression_sql.terms import Term
from threeway_core.model.acceptance_terms import TermValue
from threeway_core.model.expressions import Attribute, Column, Context, Node
from threeway_core.model.subjects import NO_NULL_CAUSES, NullCauses
from threeway_core.policy import DECISION_COLUMNS, Policy
from threeway_core.sql.pipeline import over
from threeway_core.values import TEXT, fold


def decision_scope(policy: Policy, null_causes: NullCauses = NO_NULL_CAUSES) -> ExpressionCompiler:
    """A compiler for an output's expressions, which may read the columns of a decision."""
    return provide_decision(policy.scope(null_causes), policy)


def provide_decision(scope: ExpressionCompiler, policy: Policy) -> ExpressionCompiler:
    """`scope`, in which the columns of a decision and its terms can now be read."""
    provide_terms(scope, policy, term_columns(terms_in(policy)))
    for name, kind in DECISION_COLUMNS.items():
        scope.provide(Context(name=name), Term(name, kind, cheap=True))
    return scope


def is_of_decision(leaf: object) -> bool:
    """Whether something that an expression reads is a column of a decision."""
    is_built_in = isinstance(leaf, Context) and leaf.name in DECISION_COLUMNS
    return is_built_in or isinstance(leaf, TermValue)


def is_wanted(scope: ExpressionCompiler, policy: Policy, when: Node | None) -> str:
    """The SQL for an output's `when`."""
    return scope.condition(with_tested_reason(scope, policy, when), "when")


@dataclass
class _Period:
    """The runs in which an expression had one meaning."""

    policy: Policy
    expr: Node
    spans: list[tuple[int, int]] = field(default_factory=list)  # the latest first

    @property
    def events(self) -> str:
        within = sql.any_of(f"run BETWEEN {first} AND {last}" for first, last in self.spans)
        return f"(FROM {schema.current_decisions()} WHERE {within})"


class PastValues:
    """Corrects an output's rows, which today's spec computed, for the decisions of other specs."""

    def __init__(self, transaction: RunTransaction, null_causes: NullCauses) -> None:
        self._transaction, self._ledger, self._policy = (
            transaction,
            transaction.ledger,
            transaction.spec.policy,
        )
        self._null_causes = null_causes
        self._past = PastRuns(transaction.ledger)

    def restore(self, rows: str, shown: Mapping[str, Attribute], when: Node | None) -> str:
        """`rows` has `:item`, each of `shown`, and `when` as `:wanted`."""
        columns = {**shown, **({":wanted": Attribute(label="", expr=when)} if when else {})}
        values, joins = {}, ""
        for place, (name, attribute) in enumerate(columns.items()):
            if periods := self._periods(attribute):
                column, past = f"today.{sql.identifier(name)}", f"past_{place}"
                kind = self._ledger.database.column_types(f"({rows})")[name]
                parts = [self._values(period, name in shown) for period in periods]
                earlier, kind = self._union(parts, kind)
                joins += f' LEFT JOIN ({earlier}) {past} ON {past}.item = today.":item"'
                values[name] = f"if({past}.item IS NULL, {column}::{kind}, {past}.value)"
        if not values:
            return rows
        return f"SELECT today.* REPLACE ({sql.select_list(values)}) FROM ({rows}) today {joins}"

    def _periods(self, attribute: Attribute) -> list[_Period]:
        """Those in which the attribute meant something else than today."""
        if not self._transaction.previous or self._is_as_stored(attribute.expr):
            return []
        policy, expr, last = self._policy, attribute.expr, self._transaction.number
        today = self._meaning(policy, expr, last)
        periods: dict[str, _Period] = {}
        for record in self._changes:
            then = self._policy_at(record, attribute)
            if found := _counterpart(then, self._policy, attribute):
                policy, expr = then, found
            for first in self._starts(record.run, last):
                if (meaning := self._meaning(policy, expr, last)) != today:
                    periods.setdefault(meaning, _Period(policy, expr)).spans.append((first, last))
                last = first - 1
        return list(periods.values())

    def _starts(self, first: int, last: int) -> list[int]:
        """`first`, and each later run at which evidence was found or missed; the latest first."""
        stretches = (stretch for one in self._absences.values() for stretch in one.stretches)
        turns = {run for stretch in stretches for run in (stretch.start, stretch.stop)}
        return sorted({first, *(run for run in turns if first < run <= last)}, reverse=True)

    def _meaning(self, policy: Policy, expr: Node, run: int) -> str:
        """All that computing `expr` at a run depends on, apart from the item's values."""
        lets = [(name, policy.lets[name]) for name in sorted(_lets_read(policy, expr))]
        types = [policy.types[column] for column in policy.reader.columns(expr)]
        links = [
            (one.key, one.on, run in self._absences[input_schema(policy, one).source])
            for one in policy.evidence
            if one.name in policy.reader.sources(expr)
        ]
        return repr((expr, lets, types, links, policy.dialect))

    def _is_as_stored(self, expr: Node) -> bool:
        """No earlier spec need be parsed for these. A time is shown in the spec's zone."""
        if isinstance(expr, Column):
            may_be_unknown = self._null_causes.unseen or expr.source in self._null_causes.absent
            return not (may_be_unknown or self._policy.types[expr].is_time)
        # Such as `decision = "accept"`.
        leaves = self._policy.reader.leaves(expr)
        return not any(lets_in(expr)) and all(
            isinstance(leaf, Context) and DECISION_COLUMNS.get(leaf.name) == TEXT for leaf in leaves
        )

    @cached_property
    def _changes(self) -> list[RunRecord]:
        return self._ledger.spec_changes()

    @cached_property
    def _absences(self) -> dict[str, Absences]:
        return absences(self._ledger, self._transaction.number)

    def _policy_at(self, record: RunRecord, attribute: Attribute) -> Policy:
        """Leaves out the settings that the attribute cannot read, and so parses less often."""
        now = self._transaction.record
        text, today = ((r.spec_sha256, r.language) for r in (record, now))
        if text == today and record.settings == now.settings:
            return self._policy
        with suppress(ThreewayError):  # a spec may be sound only with all of them
            plain = self._past.policy(replace(record, settings={}))
            expr = _counterpart(plain, self._policy, attribute) or attribute.expr
            read = set(map(fold, _lets_read(plain, expr)))
            settings = {n: value for n, value in record.settings.items() if fold(n) in read}
            return self._past.policy(replace(record, settings=settings))
        return self._past.policy(record)

    def _values(self, period: _Period, is_shown: bool) -> str:
        inputs = Inputs(self._ledger, period.policy, period.spans[0][1])
        scope = decision_scope(period.policy, inputs.null_causes)
        expr = period.expr
        value = scope.shown(expr) if is_shown else is_wanted(scope, period.policy, expr)
        columns = f"item, {value} AS value"
        return over(inputs.decided_on(period.events), scope.query.select(columns))

    def _union(self, parts: list[str], kind: str) -> tuple[str, str]:
        """In today's type, `kind`, or as text where a past value is not of that type."""
        database = self._ledger.database
        for part in parts:
            if database.column_types(f"({part})")["value"] != kind and database.rows(
                f"""FROM ({part})
                WHERE value IS NOT NULL AND TRY_CAST(value::VARCHAR AS {kind}) IS NULL LIMIT 1"""
            ):
                kind = "VARCHAR"
        casts = (f"SELECT item, value::{kind} AS value FROM ({part})" for part in parts)
        return " UNION ALL ".join(casts), kind


def _lets_read(policy: Policy, expr: Node) -> set[str]:
    """Those that `expr` names, and those that they read in turn."""
    names: set[str] = set()
    pending = [expr]
    while pending:
        found = {let.name for let in lets_in(pending.pop())} - names
        names |= found
        pending += [policy.lets[name] for name in found if name in policy.lets]
    return names


def _counterpart(then: Policy, today: Policy, attribute: Attribute) -> Node | None:
    """What an earlier spec showed under that label, or else today's expression if it can."""
    if then is today:
        return attribute.expr
    shown = (one for output in then.outputs for one in output.extra)
    same = next((one.expr for one in shown if one.label == attribute.label), None)
    return same or (attribute.expr if _can_compute(then, today, attribute.expr) else None)


def _can_compute(then: Policy, today: Policy, expr: Node) -> bool:
    """Whether an earlier spec stored all that `expr` reads, in types that `expr` can take."""
    if any(expr == output.when for output in then.outputs):
        return True
    if not (
        _lets_read(then, expr) <= set(then.lets)
        and then.reader.sources(expr) <= {feed.name for feed in then.facts}
        and set(then.reader.columns(expr)) <= set(then.columns)
        and {name for name in _names_in(expr) if isinstance(name, TermValue)}
        <= {term.leaf for term in then.terms}
    ):
        return False
    old, new = decision_scope(then), decision_scope(today)
    return all(old.term(name).type == new.term(name).type for name in _names_in(expr))


def _names_in(expr: Node) -> Iterator[Node]:
    if operands := getattr(expr, "operands", ()):
        for operand in operands:
            yield from _names_in(operand)
    else:
        yield expr
