"""What each item was decided on, and the scores that it got then."""

from dataclasses import dataclass

from threeway.audit.past_plans import past_plans
from threeway.ledger import Inputs, Ledger, PastRuns
from threeway_core import sql
from threeway_core.compiler.plan import Plan
from threeway_core.compiler.stakes import pricing_table
from threeway_core.expression_sql.terms import rank
from threeway_core.model import subjects
from threeway_core.policy import ScoredStage
from threeway_core.sql.pipeline import over
from threeway_core.thresholds.by_hand import ByHand
from threeway_core.values import ACTIONS, NUMBER

_RESULTS = ("score", "merit", "chance")  # of each stage


@dataclass(frozen=True)
class StageScores:
    """The columns that hold a stage's results."""

    name: str
    chance_of: str | None
    merit: str  # its score, turned so that higher is better
    chance: str  # of good


@dataclass(frozen=True)
class DriftingValue:
    """An input or a score whose drift can be measured."""

    value: str
    among: str  # the condition that an item had the occasion to have it


class DecidedValues:
    """A relation, `rows`, with the inputs, loss cells and scores of each `item`.

    The scores are by the spec and models of the item's own run. Today's may have learned from the
    very outcomes that they would be judged on. `chance` is the last chance of good that it got.
    """

    def __init__(self, ledger: Ledger, events: str) -> None:
        """`events` is a table with one for each item."""
        self._ledger, self._past = ledger, PastRuns(ledger)
        self._events = events
        last = ledger.latest("run")
        policy = self._past.policy(last)
        inputs = Inputs(ledger, policy, last.run)
        plan = Plan(policy, self._past.models(last), inputs.null_causes)
        scored = [stage for stage in policy.stages if isinstance(stage, ScoredStage)]
        self.stages = [
            StageScores(stage.name, stage.chance_of, f"merit_{n}", f"chance_{n}")
            for n, stage in enumerate(scored)
        ]
        self.measured: dict[str, DriftingValue] = {}
        self.losses = pricing_table(plan)
        query = plan.select(self._inputs(plan) | self._cells(plan), keep=["item"])
        values = ledger.database.temp_table(over(inputs.decided_on(self._events), query))
        self.measured |= {
            f"{stage.name}.score": DriftingValue(f"score_{n}", f"score_{n} IS NOT NULL")
            for n, stage in enumerate(self.stages)
        }
        self.rows = f"(FROM {values} LEFT JOIN {self._scores()} USING (item))"

    @staticmethod
    def loss(decision: str, outcome: str) -> str:
        """SQL for the loss of a decision, given as SQL, should the item be `good` or `bad`."""
        return sql.case((f"{decision} = '{action}'", f"{action}_{outcome}") for action in ACTIONS)

    def _inputs(self, plan: Plan) -> dict[str, str]:
        """Dates are left out, as they always drift."""
        policy, columns = plan.policy, dict[str, str]()
        for n, column in enumerate(policy.deciding_columns):
            if policy.types[column].is_time:
                continue
            had = [f"NOT {plan.scope.reads_unavailable(column)}"]
            if column.source != policy.items.name:
                had.append(f"NOT {subjects.lacks(column.source)}")
            columns |= {f"input_{n}": plan.scope.term(column).sql, f"had_{n}": sql.all_of(had)}
            self.measured[policy.label(column)] = DriftingValue(f"input_{n}", f"had_{n}")
        return columns

    def _cells(self, plan: Plan) -> dict[str, str]:
        if not self.losses:
            return {}
        names = [f"{action}_{outcome}" for action in ACTIONS for outcome in ("good", "bad")]
        cells = plan.policy.losses[self.losses].cells()
        terms = (plan.scope.term(cell, "loss", NUMBER) for cell in cells)
        return {name: f"({term})::DOUBLE" for name, term in zip(names, terms, strict=True)}

    def _scores(self) -> str:
        database = self._ledger.database
        names = ["chance", *(f"{x}_{n}" for n in range(len(self.stages)) for x in _RESULTS)]
        nothing = sql.select_list(dict.fromkeys(names, "NULL::DOUBLE"))
        table = database.temp_table(f"SELECT 0::BIGINT AS item, {nothing} LIMIT 0")
        runs = self._ledger.runs(f"run IN (SELECT run FROM {self._events})")
        for version in past_plans(self._past, runs, self._events):
            plan = version.plan()
            query = plan.select(self._results(plan), keep=["item"])
            database.run(f"INSERT INTO {table} BY NAME {over(version.subjects, query)}")
        return table

    def _results(self, plan: Plan) -> dict[str, str]:
        chances = [chance.sql for chance in reversed(plan.chances.values())]
        columns = {"chance": f"coalesce({', '.join([*chances, 'NULL'])})"}
        places = {stage.name: n for n, stage in enumerate(self.stages)}
        for stage, compiled in zip(plan.policy.stages, plan.stages, strict=True):
            if isinstance(stage, ScoredStage) and compiled.score and stage.name in places:
                score, chance = rank(compiled.score), compiled.chance
                merit = score if _is_higher_better(stage) else f"-({score})"
                results = score, merit, chance.sql if chance else "NULL"
                names = (f"{name}_{places[stage.name]}" for name in _RESULTS)
                columns |= zip(names, results, strict=True)
        return columns


def _is_higher_better(stage: ScoredStage) -> bool:
    if stage.chance_of or not isinstance(stage.thresholds, ByHand):
        return stage.chance_of != "bad"
    action, bound = next(iter(stage.thresholds.bounds.items()))
    return (action == "accept") == bound.operator.startswith(">")
