"""The last run's plan, applied again to the values that the items were decided on."""

import math
import re
from dataclasses import dataclass, replace

from threeway.audit.past_events import automatic_events
from threeway.ledger import schema
from threeway.monitoring.cohorts import in_sample
from threeway.reporting.current_decisions import IS_COUNTED, CurrentDecisions
from threeway_core import sql
from threeway_core.compiler.stages import StageSql
from threeway_core.compiler.stakes import losses_for
from threeway_core.expression_sql.terms import rank
from threeway_core.policy import ScoredStage
from threeway_core.sql.pipeline import over
from threeway_core.values import NUMBER

MOST_ITEMS = 200_000

# The notes in which a stage's thresholds give an item's own cuts.
_CUT = re.compile(r"(accept|reject) (?:([<>]=?)|.* a chance of good of)")


@dataclass(frozen=True)
class StageColumns:
    """The columns of the sample that hold one scored stage's results."""

    name: str
    chance_of: str | None
    levels: tuple[str, ...]  # where the score is ordered, it is held as a place among these, from 1
    score: str
    decision: str
    cuts: dict[tuple[str, str], str]  # by action and operator


class ScoreSample:
    """A table with a row for each item or, in a large ledger, for one in `one_in`."""

    def __init__(self, standing: CurrentDecisions) -> None:
        self.database, self.table = standing.database, standing.database.new_name()
        self.one_in = max(1, math.ceil(standing.items / MOST_ITEMS))
        self._columns: dict[str, str] = {"item": "item"}
        plan = standing.plan()
        self.stages = [
            self._stage(stage, compiled)
            for stage, compiled in zip(plan.policy.stages, plan.stages, strict=True)
            if isinstance(stage, ScoredStage)
        ]
        self.loss_cells = {
            name: [self._keep(plan.scope.term(cell, "loss", NUMBER).sql) for cell in table.cells()]
            for name, table in plan.policy.losses.items()
        }
        sides = {stage.name: stage.chance_of for stage in self.stages if stage.chance_of}
        self.loss_sides = dict.fromkeys(self.loss_cells, next(iter(sides.values()), "good"))
        if self.loss_cells:
            self.loss_sides |= {losses_for(plan.policy, s): sides[s] for s in reversed(sides)}
        chosen = in_sample(self.one_in)
        if standing.last.withdrawn:
            others = f"SELECT item FROM {schema.current_decisions()} WHERE NOT {IS_COUNTED}"
            chosen += f" AND item NOT IN ({others})"
        events = automatic_events(self.database, chosen)
        query = over(standing.inputs.decided_on(events), plan.select(self._columns))
        self.database.run(f"CREATE TEMP TABLE {self.table} AS {query}")
        self.size: int = self.database.value(f"SELECT count(*) FROM {self.table}")

    def _keep(self, value: str) -> str:
        name = f":{len(self._columns)}"
        self._columns[name] = value
        return sql.identifier(name)

    def _stage(self, stage: ScoredStage, compiled: StageSql) -> StageColumns:
        assert compiled.score
        cuts = {}
        for label, note in compiled.notes.items():
            if found := _CUT.fullmatch(label):
                action, operator = found.groups()
                cut = rank(replace(compiled.score, sql=note))
                if not operator:
                    is_bad = stage.chance_of == "bad"
                    operator = ">=" if (action == "accept") != is_bad else "<="
                    cut = f"1e0 - ({note})" if is_bad else note
                cuts[action, operator] = self._keep(f"({cut})::DOUBLE")
        return StageColumns(
            stage.name,
            stage.chance_of,
            compiled.score.type.levels if compiled.score.type else (),
            self._keep(f"({rank(compiled.score)})::DOUBLE"),
            self._keep(compiled.decision),
            cuts,
        )
