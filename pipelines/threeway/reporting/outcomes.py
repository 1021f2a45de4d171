"""Sets the standing decisions against how the items turned out. Unknown is never good."""

import math
from dataclasses import dataclass

from threeway.monitoring.known_outcomes import KnownOutcomes
from threeway.reporting.current_decisions import IS_COUNTED, CurrentDecisions
from threeway.reporting.flow import FlowNode
from threeway.reporting.style import shortened
from threeway_core import sql
from threeway_core.compiler.plan import Plan
from threeway_core.compiler.stakes import pricing_table
from threeway_core.sql.pipeline import over
from threeway_core.values import ACTIONS, NUMBER


@dataclass(frozen=True)
class OutcomeCounts:
    """How the items with one decision, from one decider, turned out."""

    decided_by: str | None  # None for the deferred, whoever deferred them
    line: str | None
    decision: str
    items: int
    good: int
    bad: int
    unknown: int
    loss: float | None  # in all, over those that are `priced`
    priced: int  # their outcome is known, and so is their cell of the loss table

    @property
    def errors(self) -> int:
        """The bad items that were accepted, or the good ones that were rejected."""
        return {"accept": self.bad, "reject": self.good}.get(self.decision, 0)


@dataclass(frozen=True)
class Realised:
    """The decisions set against one source of outcomes."""

    outcomes: str
    files: dict[str, str]  # the SHA-256 of each
    losses: str | None
    unknown: int
    unmatched: int  # rows whose key is no item's
    # Where one column of a few words gives the outcome: under `good` and `bad`, each word's rows.
    words: dict[str, dict[str, int]]
    results: list[OutcomeCounts]

    def word_lines(self) -> list[str]:
        """Sentences that say which labels counted as good and as bad."""
        return [
            f"Counted as {side}: {', '.join(f'{shortened(w)} ({n:,})' for w, n in counts.items())}."
            for side, counts in self.words.items()
        ]


def measure(standing: CurrentDecisions, flow: list[FlowNode], outcomes: KnownOutcomes) -> Realised:
    """Count each decider's items by outcome, and price them."""
    database, plan = standing.database, standing.plan()
    losses = pricing_table(plan)
    events = standing.events(f"{IS_COUNTED} AND item IN (SELECT item FROM {outcomes.labels})")
    items = f"""SELECT decided.*, good, line FROM ({standing.inputs.decided_on(events)}) decided
        JOIN {outcomes.labels} USING (item) LEFT JOIN {standing.detours} USING (item)"""
    columns = {"decider": "CASE WHEN decision != 'defer' THEN decided_by END"}
    columns["loss"] = _loss(plan, losses) if losses else "NULL::DOUBLE"
    query = plan.select(columns, keep=["line", "decision", "good"])
    known = {
        (decider, line, decision): numbers
        for decider, line, decision, *numbers in database.rows(
            f"""SELECT decider, line, decision, count(*) FILTER (good), count(*) FILTER (NOT good),
                fsum(loss), count(loss)
            FROM ({over(items, query)}) GROUP BY ALL"""
        )
    }
    groups: dict[tuple[str | None, str | None, str], int] = {}
    groups |= {(step.decided_by, step.line, "accept"): step.accept for step in flow}
    groups |= {(step.decided_by, step.line, "reject"): step.reject for step in flow}
    groups[None, None, "defer"] = standing.last.defer
    results = []
    for group, count in groups.items():
        good, bad, loss, priced = known.get(group, (0, 0, None, 0))
        if loss is not None and not math.isfinite(loss):
            loss, priced = None, 0
        if count:
            results.append(
                OutcomeCounts(*group, count, good, bad, count - good - bad, loss, priced)
            )
    unknown = sum(result.unknown for result in results)
    return Realised(
        outcomes.name, outcomes.files, losses, unknown, outcomes.unmatched, outcomes.words, results
    )


def _loss(plan: Plan, losses: str) -> str:
    cells = [plan.scope.term(c, "loss", NUMBER).sql for c in plan.policy.losses[losses].cells()]
    cases = [f"decision = '{a}' AND {side}" for a in ACTIONS for side in ("good", "NOT good")]
    return sql.case(zip(cases, cells, strict=True))
