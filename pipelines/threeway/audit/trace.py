"""Follows one item through a plan, keeping every step on the way."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from threeway_core import sql
from threeway_core.compiler.plan import Plan
from threeway_core.compiler.stages import ERROR
from threeway_core.compiler.table_rows import table_rows
from threeway_core.model import subjects
from threeway_core.policy import Policy, Resolution
from threeway_core.sql.database import Database
from threeway_core.sql.pipeline import over
from threeway_dsl.formatting.unparse import unparse, unparse_value

_OUTCOMES = {
    "accept": "accepted",
    "reject": "rejected",
    "defer": "held",
    "withdrawn": "withdrawn",
    ERROR: "failed",
    None: "passed",
}


@dataclass(frozen=True)
class StageTrace:
    """What one stage made of an item."""

    stage: str
    outcome: str  # accepted, rejected, withdrawn, held, passed or skipped
    reason: str | None
    score: float | str | None
    notes: dict[str, Any]  # thresholds, expected losses, the rule or granule that fired


@dataclass(frozen=True)
class StrategyTrace:
    """What one line of `resolve` made of a deferred item."""

    strategy: str
    line: str
    deadline: datetime | None
    guard: bool | None
    applies: bool
    decision: str | None
    notes: dict[str, Any]


@dataclass(frozen=True)
class TableTrace:
    """The row of a decision table that gave an item its value."""

    table: str
    row: int | None  # from 1; 0 where none fits, and None where an unknown input leaves that open
    condition: str | None  # of that row


@dataclass(frozen=True)
class Trace:
    """One item's way through a plan, from its values to its decision."""

    values: dict[str, Any]  # the columns that the ledger had stored, then the lets that were used
    tables: list[TableTrace]
    stages: list[StageTrace]  # those that the item reached
    strategies: list[StrategyTrace]  # the lines of `resolve` that were tried
    waiting_for: str | None
    decision: str


def trace(database: Database, plan: Plan, subject: str) -> Trace:
    """Trace one item through the plan. The query `subject` selects its row of `subjects`."""
    policy, null_causes = plan.policy, plan.scope.null_causes
    values = {policy.label(c): plan.scope.shown(c) for c in policy.columns}
    maybe_unseen = [column for column in policy.columns if column in null_causes.unseen]
    unseen = {policy.label(c): sql.identifier(subjects.unseen(c)) for c in maybe_unseen}
    rows = table_rows(plan)
    values |= plan.scope.used_lets()
    wanted = [
        *values.values(),
        *unseen.values(),
        *rows.values(),
        plan.outcome["waiting_for"],
        plan.staged["decision"],
    ]
    wanted.append(plan.outcome["decision"])
    wanted.append(plan.staged["reason"])
    wanted += [plan.terms.unknown] if plan.terms else []
    for stage in plan.stages:
        wanted += [stage.reached, stage.guard, stage.decision, stage.reason, *stage.notes.values()]
        wanted += [stage.score.sql] if stage.score else []
    for line in plan.resolutions:
        wanted += [line.deadline or "NULL", line.guard, line.applies, line.decision]
        wanted += line.notes.values()
    query = plan.select({f":{index}": value for index, value in enumerate(wanted)})
    [row] = database.rows(over(subject, query))
    found = dict(zip(wanted, row, strict=True))

    def known(notes: dict[str, str]) -> dict[str, Any]:
        return {label: found[note] for label, note in notes.items() if found[note] is not None}

    stages = [
        StageTrace(
            stage.name,
            "skipped" if found[stage.guard] is False else _OUTCOMES[found[stage.decision]],
            found[stage.reason],
            found[stage.score.sql] if stage.score else None,
            known(stage.notes) if found[stage.guard] else {},
        )
        for stage in plan.stages
        if found[stage.reached]
    ]
    if plan.terms and stages and stages[-1].outcome == "accepted" and found[plan.terms.unknown]:
        notes = stages[-1].notes | {"cannot accept without": found[plan.terms.unknown]}
        stages[-1] = replace(
            stages[-1], outcome="held", reason=found[plan.staged["reason"]], notes=notes
        )
    strategies: list[StrategyTrace] = []
    for written, line in zip(policy.resolve, plan.resolutions, strict=True):
        if found[plan.staged["decision"]] == "defer" and not any(s.decision for s in strategies):
            applies = bool(found[line.applies])
            strategies.append(
                StrategyTrace(
                    written.strategy.keyword,
                    line_text(policy, written),
                    found[line.deadline or "NULL"],
                    found[line.guard],
                    applies,
                    found[line.decision],
                    known(line.notes) if applies else {},
                )
            )
    seen = {name: found[v] for name, v in values.items() if not found.get(unseen.get(name, ""))}
    return Trace(
        seen,
        [_table_trace(policy, name, found[number]) for name, number in rows.items()],
        stages,
        strategies,
        found[plan.outcome["waiting_for"]],
        found[plan.outcome["decision"]],
    )


def _table_trace(policy: Policy, name: str, number: float | None) -> TableTrace:
    if not number:
        return TableTrace(name, None if number is None else 0, None)
    condition = policy.tables[name].rows[int(number) - 1]
    return TableTrace(name, int(number), unparse(condition, policy.items.name))


def line_text(policy: Policy, line: Resolution) -> str:
    """A line of `resolve` as a spec writes it, without the strategy's named arguments."""
    bare, guards = policy.items.name, []
    if line.after is not None:
        guards.append(f"after {unparse_value(line.after)}")
    guards += [f"from {unparse(line.since, bare)}"] if line.since else []
    guards += [f"when {unparse(line.when, bare)}"] if line.when else []
    arguments = ", ".join(str(getattr(line.strategy, name)) for name in line.strategy.positional)
    call = f"{line.strategy.keyword}({arguments})" if arguments else line.strategy.keyword
    return f"{' '.join(guards)}: {call}" if guards else call
