"""Puts the rows of a spec's tests through its plan."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any

from threeway.audit.trace import Trace, trace
from threeway.options import clock
from threeway.sources.feeds import resolver_for
from threeway.sources.resolver import Overrides
from threeway.training.fitting import fit_models
from threeway_core import sql
from threeway_core.compiler.plan import Plan
from threeway_core.compiler.stages import ERROR
from threeway_core.compiler.table_rows import is_consulted, table_rows
from threeway_core.model import subjects
from threeway_core.model.causes import Cause
from threeway_core.model.expressions import Arrived, Value
from threeway_core.model.kinds import Model
from threeway_core.policy import Policy, RuleStage
from threeway_core.rounding import slack
from threeway_core.sql.database import Database
from threeway_core.sql.pipeline import over
from threeway_core.sql.zones import local
from threeway_core.thresholds.by_hand import ByHand
from threeway_core.values import Months, utc
from threeway_dsl import Spec

# A key of `Spec.places`, and which of that line's answers is meant.
Target = tuple[tuple[str | int, ...], str]


@dataclass(frozen=True)
class SpecTestRow:
    """One row of a test, with what came out."""

    test: str
    number: int  # of the row in its test, from 1
    cells: dict[Any, Value]  # by heading
    decision: str
    decided_by: str
    reason: str | None
    wrong_terms: dict[str, Any]  # what came out, for each that is not as expected

    @property
    def has_passed(self) -> bool:
        """Whether the decision is as expected, and the reason and the terms too if any are."""
        reason = self.cells.get("expect_reason", self.reason)
        is_decided_so = (self.cells["expect"], reason) == (self.decision, self.reason)
        return is_decided_so and not self.wrong_terms


class SpecTestRun:
    """The results of all a spec's test rows, and the parts of the spec that none reached."""

    def __init__(
        self, database: Database, policy: Policy, models: Mapping[str, Model], as_of: datetime
    ) -> None:
        self._database, self._policy, self._plan = database, policy, Plan(policy, models)
        self._table = database.new_name()
        rows = [
            (test.name, number, dict(zip(test.header, row, strict=True)))
            for test in policy.tests
            for number, row in enumerate(test.rows, 1)
        ]
        query = _subjects(policy, [cells for *_, cells in rows], as_of)
        database.run(f"CREATE TEMP TABLE {self._table} AS {query}")
        targets = _targets(self._plan)
        hits = [sql.case([(is_hit, str(place))]) for place, is_hit in enumerate(targets.values())]
        columns = {name: self._plan.outcome[name] for name in ("decision", "decided_by", "reason")}
        columns["hits"] = f"[{', '.join(hits)}]"
        for name, value in self._plan.terms.values.items() if self._plan.terms else ():
            columns[f"term {name}"] = sql.case([(f"{columns['decision']} = 'accept'", value)])
        decide = self._plan.select(columns, keep=["trial"])
        results = sorted(database.rows(over(f"FROM {self._table}", decide)))
        self.all = [
            SpecTestRow(
                *row, result[1], result[2], result[3], _wrong_terms(policy, row[2], result[5:])
            )
            for row, result in zip(rows, results, strict=True)
        ]
        reached = {place for result in results for place in result[4]}
        self.unreached = [target for place, target in enumerate(targets) if place not in reached]

    def trace(self, place: int) -> Trace | None:
        """How the row at this index was decided, or None if it ended in an error."""
        if self.all[place].decision == ERROR:
            return None  # its reason says all that there is to say
        return trace(self._database, self._plan, f"FROM {self._table} WHERE trial = {place:d}")


def try_tests(
    spec: Spec,
    database: Database,
    sources: Overrides | None = None,
    as_of: str | datetime | None = None,
) -> SpecTestRun:
    """Fit the spec's models, then decide every row of its tests."""
    now = clock(as_of, spec.policy.dialect.timezone)
    fitted = fit_models(spec, resolver_for(spec, database, sources))
    return SpecTestRun(
        database, spec.policy, {slot: one.model for slot, one in fitted.items()}, now
    )


def _wrong_terms(policy: Policy, cells: dict[Any, Value], found: Sequence[Any]) -> dict[str, Any]:
    return {
        term.name: value
        for term, value in zip(policy.terms, found, strict=True)
        if term.leaf in cells and not _is_as_expected(value, cells[term.leaf], policy)
    }


def _is_as_expected(value: object, cell: Value, policy: Policy) -> bool:
    if isinstance(value, float) and isinstance(cell, float):
        return abs(value - cell) <= slack(cell)
    if isinstance(value, date) and isinstance(cell, str):
        time = local(utc(cell, policy.dialect.timezone), policy.dialect.timezone)
        return value == (time.replace(tzinfo=None) if isinstance(value, datetime) else time.date())
    return value == (f"{cell.count} months" if isinstance(cell, Months) else cell)


def _subjects(policy: Policy, rows: list[dict[Any, Value]], as_of: datetime) -> str:
    types = {"trial": "INTEGER", subjects.AS_OF: "TIMESTAMP", "waited": "INTERVAL"}
    types |= {subjects.value_of(column): policy.types[column].sql for column in policy.columns}
    types |= {subjects.arrived(evidence.name): "BOOLEAN" for evidence in policy.evidence}

    def values(place: int, cells: dict[Any, Value]) -> list[object]:
        given = [cells.get(column) for column in policy.columns]
        filled = {c.source for c, v in zip(policy.columns, given, strict=True) if v is not None}
        stated = {e.name: cells.get(Arrived(evidence=e.name)) for e in policy.evidence}
        arrived = [name in filled if came is None else came for name, came in stated.items()]
        row = [place, cells.get("as_of") or f"{as_of}+00:00", cells.get("waited"), *given, *arrived]
        cells_and_types = zip(row, types.values(), strict=True)
        return [_plain(cell, kind, policy.dialect.timezone) for cell, kind in cells_and_types]

    table = json.dumps([values(place, cells) for place, cells in enumerate(rows)])
    names = {name: f"c{place}" for place, name in enumerate(types)}
    names[subjects.DEFERRED_SINCE] = f"{names[subjects.AS_OF]} - {names.pop('waited')}"
    return f"SELECT {sql.select_list(names)} FROM {sql.json_rows(table, list(types.values()))}"


def _plain(value: object, sql_type: str, timezone: str) -> object:
    if isinstance(value, timedelta):
        return f"{value // timedelta(microseconds=1)} microseconds"
    if not (isinstance(value, str) and sql_type in ("DATE", "TIMESTAMP")):
        return value
    time = utc(value, timezone)
    return str(local(time, timezone).date() if sql_type == "DATE" else time)


def _targets(plan: Plan) -> dict[Target, str]:
    """Each rule, region, table row and strategy, with the condition that it decided an item."""
    targets: dict[Target, str] = {}
    for stage, compiled in zip(plan.policy.stages, plan.stages, strict=True):
        if isinstance(stage, RuleStage):
            # A rule that is true, but under one that is unknown, decides nothing.
            is_decided = f"NOT {compiled.exits.has_cause(compiled.exit, Cause.MISSING)}"
            winner = f"split_part({compiled.notes['first true rule']}, ':', 1)::INTEGER"
            fired = sql.case([(f"{compiled.decision} IS NOT NULL AND {is_decided}", winner)])
            [rule] = plan.scope.query.step("fired", {"fired": fired})
            for number in range(1, len(stage.rules) + 1):
                targets[("rule", stage.name, number), ""] = f"{rule} = {number}"
        else:
            by_hand = stage.thresholds
            for action in by_hand.bounds if isinstance(by_hand, ByHand) else ("accept", "reject"):
                targets[("stage", stage.name), action] = f"{compiled.decision} = '{action}'"
    for name, row in table_rows(plan).items():
        [given] = plan.scope.query.step("row", {"row": sql.case([(is_consulted(plan, name), row)])})
        for number in range(1, len(plan.policy.tables[name].rows) + 1):
            targets[("row", name, number), ""] = f"{given} = {number}"
    is_open = [f"{plan.staged['decision']} = 'defer'"]
    lines = zip(plan.policy.resolve, plan.resolutions, strict=True)
    for number, (written, line) in enumerate(lines, 1):
        acts = f"{line.decision} IS NOT NULL" if written.strategy.settles else line.applies
        targets[("resolution", number), ""] = sql.all_of([*is_open, acts])
        is_open.append(f"{line.decision} IS NULL")
    return targets
