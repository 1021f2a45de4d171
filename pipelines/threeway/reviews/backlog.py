"""The deferred items that wait for a review, as both the queue and the desk read them."""

from collections.abc import Sequence
from datetime import datetime

from threeway.engine.holds import IS_HELD
from threeway.ledger import Ledger, PastRuns, schema
from threeway.reviews.review_lines import LastPlan
from threeway_core import sql
from threeway_core.compiler.plan import Plan
from threeway_core.compiler.stakes import stakes
from threeway_core.sql.pipeline import only, over
from threeway_core.values import NUMBER


class ReviewBacklog:
    """The queue's rows, under names that no spec can change.

    They have the `keys`, `item`, `event`, `priority`, the deferral's `reason` and `since`, `score`,
    the governing `line`, its `approvals` and the next `deadline`. `shown` names the column of each
    `show` value, and `proposed` that of each term.
    """

    def __init__(self, ledger: Ledger) -> None:
        self._last = LastPlan(PastRuns(ledger))
        plan, self.lines = self._last.plan, self._last.lines
        self.policy, self.keys = plan.policy, schema.key_columns(len(plan.policy.items.key))
        showing = dict.fromkeys(one for review in self.lines.reviews for one in review.show)
        terms = plan.terms.values if plan.terms else {}
        self.shown = {one: f"shown_{place}" for place, one in enumerate(showing)}
        self.proposed = {name: f"proposed_{place}" for place, name in enumerate(terms)}
        deadline = _next_deadline(plan, ledger.latest("run").as_of)
        self._columns = {name: name for name in (*self.keys, "item", "event", "reason")} | {
            "priority": f"round(({self._priority()})::DOUBLE, 9)",
            "since": "deferred_since",
            "score": plan.outcome["score"],
            "line": self.lines.line,
            "approvals": self.lines.approvals,
            "deadline": sql.case([(f"NOT {IS_HELD}", deadline)]),
            **{column: plan.scope.shown(one.expr) for one, column in self.shown.items()},
            **{column: terms[name] for name, column in self.proposed.items()},
        }

    def rows(self, names: Sequence[str] = (), first_events: str = "", **more: str) -> str:
        """A query for some columns or all, and any `more`, in no order.

        A condition on `first_events` spares it the items that do not meet that.
        """
        columns = {name: self._columns[name] for name in names or self._columns} | more
        columns["queued"] = sql.any_of([*self.lines.applies, IS_HELD])
        standing = schema.current_decisions(None, first_events or schema.may_be("defer"))
        subjects = self._last.subjects(f"(FROM {standing} WHERE decision = 'defer')")
        return only(over(subjects, self._last.plan.select(columns)), "queued")

    def _priority(self) -> str:
        plan = self._last.plan
        at_stake = stakes(plan)
        default = at_stake.avoidable if at_stake else "epoch(as_of - deferred_since) / 86400"
        priorities = [
            plan.scope.term(review.priority.expr, like=NUMBER).sql if review.priority else default
            for review in self.lines.reviews
        ]
        # An item that is held for a person is ranked as the first `review` line would rank it.
        held = IS_HELD, priorities[0] if priorities else default
        return sql.case([*zip(self.lines.applies, priorities, strict=True), held])


def urgency(rows: str) -> str:
    """The queue's order, for the backlog's rows under a name."""
    return f"{rows}.priority DESC NULLS LAST, {rows}.since, {rows}.item"


def _next_deadline(plan: Plan, decided_at: datetime) -> str:
    """When a line next may settle the item. One that has passed since the last run still counts."""
    last = sql.literal(decided_at)
    coming = [
        sql.case([(f"{line.guard} AND {line.deadline} > {last}", line.deadline)])
        for written, line in zip(plan.policy.resolve, plan.resolutions, strict=True)
        if line.deadline and written.strategy.settles
    ]
    return f"least({', '.join(coming)})" if coming else "NULL::TIMESTAMP"
