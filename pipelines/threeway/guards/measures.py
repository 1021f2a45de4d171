"""The figures that expectations read, apart from drift."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

from threeway.guards.context import CheckContext
from threeway.guards.decided import decided_on_news
from threeway.guards.results import CheckFigure
from threeway.ledger import with_tested_reason
from threeway.outputs.past_values import decision_scope, is_of_decision, provide_decision
from threeway_core import sql
from threeway_core.compiler.plan import Plan
from threeway_core.expression_sql.terms import rank
from threeway_core.model.expectations import Measure
from threeway_core.model.expressions import Node, Score
from threeway_core.sql.pipeline import over
from threeway_core.values import DURATION, NUMBER, ValueType

NO_NEWS = "has nothing new to measure"
_NOT_FOUND = "is unknown, as the source has not been found"
_DIGITS = 12  # of a sum. Further ones depend on the order in which the threads finish.


@dataclass(frozen=True)
class Measured:
    """A measure's figure. One with no value is unknown, unless there was nothing to measure."""

    figure: CheckFigure
    type: ValueType = NUMBER
    is_empty: bool = False

    @classmethod
    def nothing(cls, measure: Measure, note: str = NO_NEWS) -> "Measured":
        """A number that had nothing to measure."""
        return cls(CheckFigure(measure.label, None, note), is_empty=True)


def backlog(context: CheckContext, measure: Measure) -> Measured:
    """How many items would stand deferred after the run."""
    return Measured(CheckFigure(measure.label, context.transaction.record.defer))


def source_rows(context: CheckContext, measure: Measure) -> Measured:
    """How many rows have come of a source since the last run."""
    news = context.news[measure.source or ""]
    if not news.is_found:
        return Measured(CheckFigure(measure.label, None, _NOT_FOUND))
    if news.rows is None:
        return Measured.nothing(measure)
    return Measured(CheckFigure(measure.label, news.rows))


def staleness(context: CheckContext, measure: Measure) -> Measured:
    """The time since a run last found a row of a source new, changed or gone."""
    source, news = context.sources[measure.source or ""], context.news[measure.source or ""]
    age = timedelta(0)
    if not (news.removed or (news.was_read and source.has_news)):
        runs = source.earlier_runs[:1]
        if source.stored.has_removals:
            query = f"SELECT coalesce(max(removed), 0) FROM {source.stored.last_seen()}"
            runs.append(context.database.value(query))
        if not (runs and news.is_found):
            note = "is unknown, as no row has ever come" if news.is_found else _NOT_FOUND
            return Measured(CheckFigure(measure.label, None, note), DURATION)
        [then] = context.ledger.runs(f"run = {max(runs)}")
        age = context.transaction.record.as_of - then.as_of
    return Measured(CheckFigure(measure.label, age), DURATION)


def aggregates(context: CheckContext, measures: Sequence[Measure]) -> list[Measured]:
    """Counts, sums and the like, in one pass over the items that new data had the run decide."""
    policy, null_causes = context.policy, context.inputs.null_causes
    leaves = policy.reader.leaves(measures)
    scope = decision_scope(policy, null_causes)
    if any(isinstance(leaf, Score) for leaf in leaves):
        plan = Plan(policy.replace(terms=()), context.models, null_causes)
        scope = provide_decision(plan.scope, policy)
    columns, totals, types = {}, ["count(*)"], []
    for n, measure in enumerate(measures):
        operand, when = (
            with_tested_reason(scope, policy, e) for e in (measure.operand, measure.when)
        )
        term = scope.term(operand) if operand else None
        columns[f"value_{n}"] = term.sql if term else "true"
        columns[f"rank_{n}"] = rank(term) if term else "true"
        columns[f"when_{n}"] = scope.condition(when, "when")
        totals.append(_totals(measure, n))
        types.append(term.type if term and measure.function in ("min", "max") else None)
    items, found = 0, [None] * len(measures)
    if decided := decided_on_news(context, with_inputs=not all(map(is_of_decision, leaves))):
        rows = over(decided, scope.query.select(sql.select_list(columns)))
        [(items, *found)] = context.database.rows(f"SELECT {', '.join(totals)} FROM ({rows})")
    return [
        replace(_figure(context, m, total) if items else Measured.nothing(m), type=kind or NUMBER)
        for m, total, kind in zip(measures, found, types, strict=True)
    ]


def _totals(measure: Measure, n: int) -> str:
    value, where = f"value_{n}", f"FILTER (when_{n})" if measure.when else ""
    figures = {
        "told": f"count(when_{n})",
        "chosen": f"count(*) {where}",
        "known": f"count({value}) {where}",
    }
    match measure.function:
        case "count" | "share":
            figures["value"] = f"count_if({value}) {where}"
        case "sum" | "mean":
            figures |= {"value": f"fsum({value}) {where}", "size": f"max(abs({value})) {where}"}
        case "median":
            figures["value"] = f"median({value}) {where}"
        case extreme:
            figures["value"] = f"arg_{extreme}({value}, rank_{n}) {where}"
    return f"struct_pack({', '.join(f'{name} := {figure}' for name, figure in figures.items())})"


def _figure(context: CheckContext, measure: Measure, total: Any) -> Measured:
    def reads_inputs(expr: Node | None) -> bool:
        """A decision's own null, such as no `reason`, is no gap in the data."""
        return not all(map(is_of_decision, context.policy.reader.leaves(expr)))

    function, value = measure.function, total["value"]
    is_counted = function in ("count", "share")
    has_no_values = total["chosen"] and not total["known"]
    if (not total["told"] and reads_inputs(measure.when)) or (
        has_no_values and (reads_inputs(measure.operand) or not is_counted)
    ):
        return Measured(CheckFigure(measure.label, None, "is unknown for every item"))
    if not total["chosen"] and function not in ("count", "sum"):
        return Measured.nothing(measure, "has no item to measure")
    if is_counted:
        value = (value or 0) / total["chosen"] if function == "share" else value or 0
    elif function in ("sum", "mean"):
        value = _steady(value or 0.0, total["size"] or 0.0)
        if value is not None and function == "mean":
            value /= total["known"]
    return Measured(CheckFigure(measure.label, value, is_private=not is_counted))


def _steady(total: float, largest: float) -> float | None:
    if not math.isfinite(total):
        return None
    size = max(abs(total), largest)
    return round(total, _DIGITS - math.ceil(math.log10(size))) if size else 0.0
