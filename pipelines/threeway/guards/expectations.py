"""Judges a spec's `expect` lines on a run."""

from collections.abc import Iterator, Mapping
from typing import get_args

from threeway.guards.context import CheckContext
from threeway.guards.drift import drift
from threeway.guards.measures import Measured, aggregates, backlog, source_rows, staleness
from threeway.guards.results import CheckFigure, CheckStatus, RunCheck
from threeway_core import sql
from threeway_core.expression_sql.compiler import lets_in
from threeway_core.expression_sql.terms import Term
from threeway_core.model import subjects
from threeway_core.model.expectations import Aggregate, Expectation
from threeway_core.sql.pipeline import over

_MEASURES = {"rows": source_rows, "staleness": staleness, "backlog": backlog, "drift": drift}


def expectation_checks(context: CheckContext) -> Iterator[RunCheck]:
    """The result of each expectation, in the order of the spec."""
    expectations = context.policy.expectations
    measures = {measure.label: measure for one in expectations for measure in one.measures}
    found = {}
    if summed := [m for m in measures.values() if m.function in get_args(Aggregate)]:
        found = {one.figure.name: one for one in aggregates(context, summed)}
    for label, measure in measures.items():
        if label not in found:
            found[label] = _MEASURES[measure.function](context, measure)
    for number, expectation in enumerate(expectations, 1):
        line = context.transaction.spec.places["expect", number].line
        yield _judged(context, expectation, found, line)


def _judged(
    context: CheckContext, expectation: Expectation, found: Mapping[str, Measured], line: int
) -> RunCheck:
    scope, own = context.policy.scope(), [found[m.label] for m in expectation.measures]
    for measure, measured in zip(expectation.measures, own, strict=True):
        value = f"{sql.literal(measured.figure.value)}::{measured.type.sql}"
        scope.provide(measure.leaf, Term(value, measured.type, cheap=True))
    limits = list(dict.fromkeys(lets_in(expectation.condition)))
    columns = [scope.condition(expectation.condition, "holds"), *map(scope.shown, limits)]
    clock = f"SELECT {sql.literal(context.transaction.record.as_of)} AS {subjects.AS_OF}"
    [(holds, *values)] = context.database.rows(over(clock, scope.query.select(", ".join(columns))))
    lacking = [one for one in own if one.figure.value is None]
    status: CheckStatus = "warned" if expectation.warns else "failed"
    if holds:
        status = "held"
    elif holds is None and lacking and all(one.is_empty for one in lacking):
        status = "skipped"
    figures = [one.figure for one in own]
    figures += [CheckFigure(let.name, value) for let, value in zip(limits, values, strict=True)]
    return RunCheck(f"expect {expectation.label}", status, tuple(figures), line)
