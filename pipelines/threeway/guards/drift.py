"""`drift`: the population stability index of this run's values against earlier ones."""

from collections.abc import Callable

from threeway.guards.arrivals import Arrivals, SourceArrivals, evenly_sampled, row_total
from threeway.guards.context import CheckContext
from threeway.guards.measures import Measured
from threeway.guards.results import CheckFigure
from threeway.ledger import schema
from threeway.metrics.stability import StabilityBins, stability_index
from threeway.sources.fields import field_for
from threeway.training.histories import HistoryReader
from threeway_core import sql
from threeway_core.compiler.plan import Plan
from threeway_core.compiler.variants import loss_cells, without_reasons
from threeway_core.errors import ThreewayError
from threeway_core.model import subjects
from threeway_core.model.expectations import Measure
from threeway_core.model.expressions import Node, Score
from threeway_core.model.subjects import NO_NULL_CAUSES, NullCauses
from threeway_core.policy import Policy, ScoredStage
from threeway_core.sql.pipeline import over

_NO_BASELINE = "has no baseline yet"


def drift(context: CheckContext, measure: Measure) -> Measured:
    """The index against earlier runs or else a history, or against a forced run if that is less."""
    assert measure.operand
    values = _Values(context, measure.operand)
    if not context.news[values.source.feed.name].was_read:
        return Measured.nothing(measure)
    ordinary, forced = values.source.baselines
    if not (ordinary or context.policy.histories):
        return Measured.nothing(measure, _NO_BASELINE)
    if (now := values.of(values.source.now)) is None:
        return Measured.nothing(measure)
    baseline, against = values.of(ordinary), "against earlier runs"
    if baseline is None:
        baseline, against = values.of_history()
    if baseline is None:
        return Measured.nothing(measure, against)
    indices = [(_index(context, baseline, now), against)]
    indices += [
        (_index(context, table, now), f"against the forced run {arrivals[0].run}")
        for arrivals in forced
        if (table := values.of(arrivals))
    ]
    return Measured(CheckFigure(measure.label, *min(indices)))


def _index(context: CheckContext, baseline: str, now: str) -> float:
    bins = StabilityBins.of(context.database, baseline, "value")
    counts = (bins.counts(context.database, table, "value") for table in (baseline, now))
    return round(stability_index(*counts) or 0.0, 9)


class _Values:
    """An expression's values, each time as a temporary table of `value`, or None for no rows.

    One that reads a single source is taken from that source's rows. Any other, such as a score,
    is computed by today's plan for items as they came, so that a new model is no drift.
    """

    def __init__(self, context: CheckContext, expr: Node) -> None:
        self._context, self._expr = context, expr
        policy, leaves = context.policy, context.policy.reader.leaves(expr)
        self._policy = _as_far_as_scored(policy, expr)
        self._columns = policy.reader.columns(expr)
        names = {column.source for column in self._columns}
        self._relation: Callable[[Arrivals], str]
        if len(names) == 1 and leaves == self._columns:
            self.source, self._relation = context.sources[names.pop()], self._stored_rows
        else:
            self.source, self._relation = self._awaited_source(), self._decided_items

    def of(self, arrivals: Arrivals) -> str | None:
        """Those that came with some arrivals of `source`."""
        return self._table(self._relation(arrivals)) if arrivals else None

    def of_history(self) -> tuple[str | None, str]:
        """Those of the first history that has them, and a note on which it is, or why none is."""
        context, stages = self._context, self._policy.stages
        also = [self._expr, stages, loss_cells(self._policy, stages)]
        note = _NO_BASELINE
        for history in context.policy.histories:
            try:
                reader = HistoryReader(context.transaction.spec, context.resolver, history, also)
                cases = reader.sample.rows()
            except ThreewayError:
                note = f"{_NO_BASELINE}, and cannot be read from `{history.name}`"
                continue
            if table := self._table(self._computed(cases, NO_NULL_CAUSES)):
                return table, f"against `{history.name}`"
        return None, note

    def _awaited_source(self) -> SourceArrivals:
        """The source with whose rows the value comes: evidence of an item's own, or the items."""
        policy = self._context.policy
        last = [s.evaluate for s in self._policy.stages[-1:] if isinstance(s, ScoredStage)]
        read = {column.source for column in policy.reader.columns([self._expr, *last])}
        own = [e.name for e in policy.evidence if e.name in read and not e.on]
        return self._context.sources[own[-1] if own else policy.items.name]

    def _stored_rows(self, arrivals: Arrivals) -> str:
        fields = {subjects.value_of(c): field_for(self._policy, c) for c in self._columns}
        sampled = evenly_sampled("entry", row_total(arrivals))
        where = sql.all_of([sampled, *map(self.source.was_read, fields.values())])
        columns = sql.select_list({name: field.sql for name, field in fields.items()})
        rows = f"SELECT {columns} FROM {self.source.rows(arrivals, where)}"
        return self._computed(rows, NO_NULL_CAUSES)

    def _decided_items(self, arrivals: Arrivals) -> str:
        context, inputs = self._context, self._context.inputs
        sampled = evenly_sampled("item", row_total(arrivals))
        if self.source.feed is context.policy.items:
            came = f"SELECT entry AS item, run FROM {self.source.rows(arrivals)} WHERE {sampled}"
            has_come = "true"
        else:
            runs = [arrival.run for arrival in arrivals]
            came = f"SELECT item, run FROM {schema.all_events()} WHERE run IN {runs} AND {sampled}"
            has_come = sql.identifier(subjects.arrived(self.source.feed.name))
        now = sql.literal(context.transaction.record.as_of)
        events = f"""(SELECT item, run, coalesce(as_of, {now}) AS decided_at,
                NULL::TIMESTAMP AS deferred_since
            FROM ({came}) LEFT JOIN {schema.all_runs()} USING (run))"""
        read = self._policy.reader.columns([self._expr, self._policy.stages])
        unseen = [subjects.unseen(c) for c in read if c in inputs.null_causes.unseen]
        where = sql.all_of([has_come, *(f"NOT {sql.identifier(flag)}" for flag in unseen)])
        return self._computed(
            f"FROM ({inputs.decided_on(events)}) WHERE {where}", inputs.null_causes
        )

    def _computed(self, rows: str, null_causes: NullCauses) -> str:
        policy = self._policy
        scope = policy.scope(null_causes)
        if policy.stages:
            scope = Plan(policy, self._context.models, null_causes).scope
        value = scope.term(self._expr).sql
        return over(rows, scope.query.select(f"{value} AS value"))

    def _table(self, query: str) -> str | None:
        table = self._context.database.temp_table(query)
        return table if self._context.database.rows(f"FROM {table} LIMIT 1") else None


def _as_far_as_scored(policy: Policy, expr: Node) -> Policy:
    """The policy with only the stages that it takes to reach each score that `expr` reads."""
    scored = {leaf.stage for leaf in policy.reader.leaves(expr) if isinstance(leaf, Score)}
    count = max((n for n, stage in enumerate(policy.stages, 1) if stage.name in scored), default=0)
    return policy.replace(stages=tuple(map(without_reasons, policy.stages[:count])), resolve=())
