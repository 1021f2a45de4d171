"""Pawlak and probabilistic rough sets: the good share of the past cases that equal the item."""

import json
from typing import Annotated

from pydantic import Field

from threeway_core import sql
from threeway_core.evaluators.base import Evaluation, Evaluator, MinSupport
from threeway_core.expression_sql.compiler import ExpressionCompiler
from threeway_core.expression_sql.terms import Term
from threeway_core.learning.training_set import TrainingSet
from threeway_core.model.expressions import Attribute
from threeway_core.model.kinds import Attributes, Model
from threeway_core.values import TEXT


class Rough(Evaluator):
    """The evaluator that scores an item by the good share of its equivalence class."""

    keyword = "rough"

    on: Annotated[Attributes, Field(min_length=1)]
    min_support: MinSupport
    smoothing: Annotated[float, Field(ge=0)] = 0

    @property
    def attributes(self) -> tuple[Attribute, ...]:
        return self.on

    def fit(self, cases: TrainingSet) -> Model:
        values = ", ".join(f"{column}::VARCHAR" for column in cases.columns)
        classes = cases.database.rows(
            f"""SELECT {values}, count(*) FILTER (good), count(*) FROM {cases.table}
            WHERE {sql.all_of(f"{column} IS NOT NULL" for column in cases.columns)}
            GROUP BY {", ".join(cases.columns)} HAVING count(*) >= {self.min_support}
            ORDER BY ALL"""
        )
        return {"classes": [list(row) for row in classes]}

    def evaluate(self, scope: ExpressionCompiler, model: Model, values: list[Term]) -> Evaluation:
        types = [(value.type or TEXT).sql for value in values]
        classes = sql.json_rows(json.dumps(model["classes"]), [*types, "BIGINT", "BIGINT"])
        same = sql.all_of(f"class.c{index} = {value}" for index, value in enumerate(values))
        good, total = f"class.c{len(values)}", f"class.c{len(values) + 1}"
        smoothing = sql.literal(float(self.smoothing))
        chance, good_cases, all_cases = scope.numbers(
            "class",
            {
                "chance": f"({good} + {smoothing}) / ({total} + 2 * {smoothing})",
                "good cases": good,
                "cases": total,
            },
            join=f"LEFT JOIN {classes} class ON {same}",
        )
        return Evaluation(chance, {"like cases": all_cases.sql, "of them good": good_cases.sql})
