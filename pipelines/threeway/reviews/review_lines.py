"""Which `review` line governs an item, and what that line asks of the people who answer."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from threeway.ledger import Inputs, Key, Ledger, PastRuns, RunRecord, standing_events
from threeway_core import sql
from threeway_core.compiler.plan import Plan
from threeway_core.model.expressions import Context
from threeway_core.sql.pipeline import over
from threeway_core.strategies.review import Review

_CLOCKS = {Context(name="as_of"), Context(name="waited")}


class ReviewLines:
    """The `review` lines of a plan, with SQL for its `select`.

    `line` is the place in `reviews` of the first that applies to the item, or null. `approvals` is
    how many people must agree on it.
    """

    def __init__(self, plan: Plan) -> None:
        found = [
            (line.strategy, line, compiled)
            for line, compiled in zip(plan.policy.resolve, plan.resolutions, strict=True)
            if isinstance(line.strategy, Review)
        ]
        self.reviews = [review for review, *_ in found]
        self.applies = [compiled.applies for *_, compiled in found]
        self._guards = [compiled.guard for *_, compiled in found]
        places = [(applies, str(place)) for place, applies in enumerate(self.applies)]
        self.line = sql.case(places, "NULL::INTEGER")
        self.may_need_several = any(review.approvals > 1 for review in self.reviews)
        self.approvals = self._approvals() if self.may_need_several else "1"
        # Whether time alone can bring an item into the queue, or under another line.
        self.follow_clock = any(
            compiled.deadline or _CLOCKS.intersection(plan.policy.reader.leaves(line.when))
            for _, line, compiled in found
        )

    def at(self, line: int | None) -> Review:
        """The line at a place, or a plain `review` for an item to which none applies."""
        return Review() if line is None else self.reviews[line]

    def _approvals(self) -> str:
        """Neither answering before a line is due, nor an unknown value, takes fewer people."""
        counts = [str(review.approvals) for review in self.reviews]
        not_yet_due = sql.case(zip(self._guards, counts, strict=True), "1")
        governing = sql.case(zip(self.applies, counts, strict=True), not_yet_due)
        in_doubt = [
            sql.case([(f"({applies}) IS NULL AND coalesce({self.line} > {place}, true)", count)])
            for place, (applies, count) in enumerate(zip(self.applies, counts, strict=True))
        ]
        return f"greatest({governing}, {', '.join(in_doubt)})"


class LastPlan:
    """The last run's plan on its values, as the queue applies it, for items in any state."""

    def __init__(
        self, past: PastRuns, record: RunRecord | None = None, as_of: datetime | None = None
    ) -> None:
        """With a `record`, it is that run's plan. `as_of` takes the place of the ledger's clock."""
        self._ledger = ledger = past.ledger
        record, self._as_of = record or ledger.latest("run"), as_of or ledger.latest().clock
        policy = past.policy(record)
        self._inputs = Inputs(ledger, policy, record.run, under=record)
        self.plan = Plan(policy, past.models(record), self._inputs.null_causes)
        self.lines = ReviewLines(self.plan)

    def subjects(self, events: str) -> str:
        """A query for a relation of `item` and `deferred_since`, with what the plan reads."""
        return self._inputs.of(events, self._as_of)

    def select(self, columns: dict[str, str], events: str) -> str:
        """A query for `item` and `columns`, given a relation of `item` and `deferred_since`."""
        items = f"(SELECT DISTINCT item, deferred_since FROM {events})"
        return over(self.subjects(items), self.plan.select(columns, keep=["item"]))

    def proposed_terms(self, events: str) -> dict[int, dict[str, Any]]:
        """By item, the terms that the spec would set. `events` is as for `select`."""
        terms = self.plan.terms.values if self.plan.terms else {}
        columns = {f":{place}": value for place, value in enumerate(terms.values())}
        rows = self._ledger.database.rows(self.select(columns, events)) if terms else []
        return {item: dict(zip(terms, values, strict=True)) for item, *values in rows}


@dataclass(frozen=True)
class ReviewRules:
    """What the governing `review` line asks for one item, and the values that it shows."""

    approvals: int
    reasons: tuple[str, ...]
    show: dict[str, Any]


def review_rules(ledger: Ledger, key: Key) -> ReviewRules:
    """The rules for answering the item with this key, whether it is in the queue or not."""
    last = LastPlan(PastRuns(ledger))
    lines, scope = last.lines, last.plan.scope
    shown = {one.label: scope.shown(one.expr) for line in lines.reviews for one in line.show}
    columns = {f":{place}": value for place, value in enumerate(shown.values())}
    query = last.select(
        {":line": lines.line, ":approvals": lines.approvals} | columns,
        standing_events(ledger, [key])[0],
    )
    [(_, line, approvals, *values)] = ledger.database.rows(query)
    review, by_label = lines.at(line), dict(zip(shown, values, strict=True))
    return ReviewRules(approvals, review.reasons, {s.label: by_label[s.label] for s in review.show})
