"""Follows one item through a plan, keeping every step on the way."""

from collections.abc import Iterable, Sequence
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
    tracing = Tracing(plan)
    [row] = database.rows(tracing.query(subject))
    return tracing.read(row)


class Tracing:
    """The query for every step of a plan, and the `Trace` that each of its rows stands for."""

    def __init__(self, plan: Plan, only_resolve: bool = False) -> None:
        """`only_resolve` leaves out the values, the tables and the stages."""
        self.plan, policy = plan, plan.policy
        self._values = {policy.label(c): plan.scope.shown(c) for c in policy.columns}
        maybe_unseen = [c for c in policy.columns if c in plan.scope.null_causes.unseen]
        self._unseen = {policy.label(c): sql.identifier(subjects.unseen(c)) for c in maybe_unseen}
        self._rows = table_rows(plan)
        self._values |= plan.scope.used_lets()
        self._stage_sql = plan.stages
        if only_resolve:
            self._values, self._unseen, self._rows, self._stage_sql = {}, {}, {}, []
        self._lines = [line_text(policy, written) for written in policy.resolve]
        wanted = [*self._values.values(), *self._unseen.values(), *self._rows.values()]
        wanted += [plan.outcome["waiting_for"], plan.outcome["decision"]]
        wanted += [plan.staged["decision"], plan.staged["reason"]]
        wanted += [plan.terms.unknown] if plan.terms else []
        for stage in self._stage_sql:
            wanted += [stage.reached, stage.guard, stage.decision, stage.reason]
            wanted += stage.notes.values()
            wanted += [stage.score.sql] if stage.score else []
        for line in plan.resolutions:
            wanted += [line.deadline or "NULL", line.guard, line.applies, line.decision]
            wanted += line.notes.values()
        self._wanted = list(dict.fromkeys(wanted))

    def query(self, subjects: str, keep: Iterable[str] = ()) -> str:
        """A row for each that `subjects` selects: its columns to `keep`, then those to `read`."""
        columns = {f":{index}": value for index, value in enumerate(self._wanted)}
        return over(subjects, self.plan.select(columns, keep))

    def read(self, row: Sequence[Any]) -> Trace:
        """The trace that a row of the query holds."""
        found, plan = dict(zip(self._wanted, row, strict=True)), self.plan
        values = self._values.items()
        return Trace(
            {name: found[v] for name, v in values if not found.get(self._unseen.get(name, ""))},
            [_table_trace(plan.policy, name, found[n]) for name, n in self._rows.items()],
            self._stages(found),
            self._strategies(found),
            found[plan.outcome["waiting_for"]],
            found[plan.outcome["decision"]],
        )

    def _stages(self, found: dict[str, Any]) -> list[StageTrace]:
        plan = self.plan
        stages = [
            StageTrace(
                stage.name,
                "skipped" if found[stage.guard] is False else _OUTCOMES[found[stage.decision]],
                found[stage.reason],
                found[stage.score.sql] if stage.score else None,
                _known(stage.notes, found) if found[stage.guard] else {},
            )
            for stage in self._stage_sql
            if found[stage.reached]
        ]
        if plan.terms and stages and stages[-1].outcome == "accepted" and found[plan.terms.unknown]:
            notes = stages[-1].notes | {"cannot accept without": found[plan.terms.unknown]}
            stages[-1] = replace(
                stages[-1], outcome="held", reason=found[plan.staged["reason"]], notes=notes
            )
        return stages

    def _strategies(self, found: dict[str, Any]) -> list[StrategyTrace]:
        plan = self.plan
        strategies: list[StrategyTrace] = []
        is_deferred = found[plan.staged["decision"]] == "defer"
        lines = zip(plan.policy.resolve, self._lines, plan.resolutions, strict=True)
        for written, text, line in lines:
            if is_deferred and not any(s.decision for s in strategies):
                applies = bool(found[line.applies])
                strategies.append(
                    StrategyTrace(
                        written.strategy.keyword,
                        text,
                        found[line.deadline or "NULL"],
                        found[line.guard],
                        applies,
                        found[line.decision],
                        _known(line.notes, found) if applies else {},
                    )
                )
        return strategies


def _known(notes: dict[str, str], found: dict[str, Any]) -> dict[str, Any]:
    return {label: found[note] for label, note in notes.items() if found[note] is not None}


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
