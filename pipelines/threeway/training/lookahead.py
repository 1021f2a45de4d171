"""Fits `lookahead`, by passing every past case on and seeing what the rest of the spec does."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from threeway.training.histories import Sample
from threeway.training.play_out import CASE, PlayOut, bought, cheaper_at_last, last_chance
from threeway_core import sql
from threeway_core.compiler.fit_tasks import FitTask
from threeway_core.compiler.plan import Plan
from threeway_core.compiler.purchases import priced_ahead
from threeway_core.compiler.stages import ERROR
from threeway_core.compiler.variants import evaluators_of, table_used, thresholds_of
from threeway_core.errors import DataError
from threeway_core.model import subjects
from threeway_core.model.expressions import Column
from threeway_core.model.kinds import Model
from threeway_core.model.losses import LossTable
from threeway_core.policy import Input, Policy
from threeway_core.sql.database import Database
from threeway_core.sql.pipeline import over
from threeway_core.strategies.min_cost import MinCost
from threeway_core.thresholds.lookahead import ENDINGS, Lookahead, later_terms, profile_of
from threeway_core.values import ACTIONS, NUMBER, WITHDRAWN

_FEWEST_CASES = 20
_ENOUGH_ROWS = 100_000  # past this, each case is tried with only some of the profiles

# Drawn cases, each part with models that have not seen it.
Parts = Sequence[tuple[Sample, Mapping[str, Model]]]


class LookaheadFit:
    """The fitting of one stage's `lookahead`.

    Where later stages decide by losses that differ by item, each case is tried with the losses of
    several typical cases in place of its own. An item then takes the curves of the nearest.
    """

    def __init__(self, policy: Policy, task: FitTask, kind: Lookahead) -> None:
        self._kind, self._stage = kind, str(task.place[1])
        position = [stage.name for stage in policy.stages].index(self._stage)
        self._ahead = priced_ahead(policy, position)
        self._policy = policy.replace(stages=task.stages, resolve=task.resolve, outputs=())
        # The cases count as they did for the chance that they are looked up by.
        evaluator = evaluators_of(policy.stages).get(self._stage)
        is_alike = evaluator and evaluator.history == kind.history
        self._weight = evaluator.case_weight if evaluator and is_alike else None
        later = list(enumerate(task.stages))[position + 1 :]
        tables = [kind.losses, *(table_used(stage) for _, stage in later)]
        tables += [one.strategy.losses for one in task.resolve if isinstance(one.strategy, MinCost)]
        self._tables = sorted(set(filter(None, tables)))
        looking = [n for n, stage in later if isinstance(thresholds_of(stage), Lookahead)]
        self._prices = list(priced_ahead(policy, looking[0])) if looking else []
        self._terms = later_terms(self._tables, self._prices, policy.losses, policy.prices)

    def question(self) -> object:
        """All that the model depends on, besides the cases and the other models."""
        plan = Plan(self._policy, {})
        return plan.select(plan.outcome), self._own_terms(), self._ahead

    def model(self, parts: Parts) -> Model:
        """The model that `Lookahead` describes."""
        from threeway_core.learning.prospects import ChanceAxis, PassedCases, prospects

        database = parts[0][0].database
        profiles, count = self._profiles(parts)
        stride = min(math.ceil(count * len(profiles) / _ENOUGH_ROWS), len(profiles)) or 1
        played = [self._played(part, models, profiles, stride) for part, models in parts]
        table = database.temp_table(" UNION ALL ".join(played))
        if problem := database.value(f"SELECT min(problem) FROM {table}"):
            raise DataError(f"for a case of `{self._kind.history}`: {problem}")
        is_usable = "chance IS NOT NULL AND accepted IS NOT NULL AND weight > 0"
        database.run(f"DELETE FROM {table} WHERE ({is_usable}) IS NOT TRUE")
        used = self._enough_cases(database, table)

        flags = ", ".join(sql.identifier(bought(name)) for name in self._ahead)
        axis = ChanceAxis(*_arrays(database, f"SELECT chance FROM {table}"))
        endings: dict[str, list[float]] = {ending: [] for ending in ENDINGS}
        buys: dict[str, list[float]] = {name: [] for name in self._ahead}
        for number in range(len(profiles)):
            chance, last, accepted, good, weight, *orders = _arrays(
                database,
                f"SELECT chance, last_chance, accepted, good, weight, {flags} FROM {table}"
                f" WHERE profile = {number}",
            )
            cases = PassedCases(chance, last, accepted, good, weight / weight.mean(), orders)
            for curves, found in zip((endings, buys), prospects(cases, axis), strict=True):
                for curve, values in zip(curves.values(), found.T, strict=True):
                    curve += values.tolist()
        first = min(self._ahead.values())
        return {
            "cases": used,
            "next": [name for name, reader in self._ahead.items() if reader == first],
            "tables": self._tables,
            "prices": self._prices,
            "profiles": [[round(x, 6) for x in own[len(self._terms) :]] for own in profiles],
            "knots": axis.knots.tolist(),
            "endings": {ending: curve for ending, curve in endings.items() if any(curve)},
            "buys": buys,
        }

    def _enough_cases(self, database: Database, table: str) -> int:
        [(count, good, answered)] = database.rows(
            f"""SELECT count(DISTINCT draw), count(DISTINCT draw) FILTER (good),
                count(DISTINCT draw) FILTER (is_answered) FROM {table}"""
        )
        history = self._kind.history
        if count < _FEWEST_CASES or good in (0, count):
            raise DataError(
                f"`lookahead` needs {_FEWEST_CASES} cases, some good and some bad, but of"
                f" `{history}`, {good:,} good and {count - good:,} bad cases reach the stage and"
                " get a score",
                "add cases, or set the thresholds by hand or from a loss table",
            )
        if answered < _FEWEST_CASES:
            raise DataError(
                f"`lookahead` needs {_FEWEST_CASES} cases that would be passed on, order"
                f" {' or '.join(self._ahead)} and get it, but `{history}` has {answered}",
                "give the history that evidence's columns, and see that the later stage waits for"
                " them: no `coalesce`, and no line of `resolve` that settles the item first",
            )
        return int(count)

    def _own_terms(self) -> str:
        """A query for each of the later terms, and then for the profile that they make."""
        scope = self._policy.scope()
        values = [scope.term(term, "loss", NUMBER).sql for term in self._terms]
        values += profile_of(scope, self._policy.losses[self._kind.losses], self._terms)
        columns = {f"v{index}": f"({value})::DOUBLE" for index, value in enumerate(values)}
        return scope.query.select(sql.select_list(columns))

    def _profiles(self, parts: Parts) -> tuple[list[list[float]], int]:
        """The rows of `_own_terms` of a few typical cases, and the number of cases."""
        import numpy as np

        from threeway_core.learning.prospects import typical_rows

        every = " UNION ALL ".join(f"FROM ({part.rows()})" for part, _ in parts)
        known = f"FROM ({over(every, self._own_terms())}) WHERE COLUMNS(*) IS NOT NULL"
        rows = np.column_stack(_arrays(parts[0][0].database, known))
        if not len(rows):
            return [[]], 0
        return rows[typical_rows(rows[:, len(self._terms) :])].tolist(), len(rows)

    def _played(
        self, part: Sample, models: Mapping[str, Model], profiles: list[list[float]], stride: int
    ) -> str:
        """A query for how each case of a part ends, under each profile that it is tried with."""
        database, policy = part.database, self._policy
        rows = f"SELECT *, 0 AS profile FROM ({part.rows()})"
        if profiles[1:]:
            policy, columns = self._with_terms_as_columns()
            names = ", ".join(["profile", *map(sql.identifier, columns)])
            values = ", ".join(
                f"({', '.join(map(sql.literal, [number, *profile[: len(columns)]]))})"
                for number, profile in enumerate(profiles)
            )
            rows = f"""FROM ({part.rows()}), (VALUES {values}) profiles({names})
                WHERE (floor(draw * 1e9)::BIGINT + profile) % {stride} = 0"""
        cases = database.temp_table(f"SELECT *, row_number() OVER () AS {CASE} FROM ({rows})")

        def seen(plan: Plan) -> dict[str, str]:
            is_error = f"{plan.staged['decision']} = '{ERROR}'"
            return {
                "chance": plan.chances[self._stage].sql,
                "weight": plan.scope.term(self._weight.expr).sql if self._weight else "1e0",
                "last_chance": last_chance(plan),
                "cheaper": cheaper_at_last(plan, self._kind.losses),
                "problem": sql.case([(is_error, plan.staged["reason"])]),
                "is_answered": sql.any_of(f"NOT {subjects.lacks(name)}" for name in self._ahead),
                **{name: name for name in ("good", "draw", "profile")},
            }

        _, last = PlayOut(database, policy, models, list(self._ahead)).days(f"FROM {cases}", seen)
        # The `defer` row is a guess, and a low one would make evidence a way to leave cases open.
        ending = sql.case([("final = 'defer'", "cheaper")], f"nullif(final, '{WITHDRAWN}')")
        return f"SELECT *, {ending} = 'accept' AS accepted FROM {last}"

    def _with_terms_as_columns(self) -> tuple[Policy, list[str]]:
        """The policy with a column in place of each of the later terms, and their names."""
        policy = self._policy
        columns = [Column(source="", name=f"term {n}") for n in range(len(self._terms))]
        left = iter(columns)
        losses = {
            name: LossTable(name=name, **{action: (next(left), next(left)) for action in ACTIONS})
            for name in self._tables
        }
        changed = policy.replace(
            losses=policy.losses | losses,
            prices=policy.prices | dict(zip(self._prices, left, strict=True)),
            inputs=(*policy.inputs, *(Input(column=one, type=NUMBER) for one in columns)),
        )
        return changed, list(map(subjects.value_of, columns))


def _arrays(database: Database, query: str) -> list[Any]:
    """A query's columns, in an order that does not depend on that of the rows."""
    return list(database.connection.execute(f"{query} ORDER BY ALL").fetchnumpy().values())
