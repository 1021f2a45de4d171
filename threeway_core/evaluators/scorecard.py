"""`scorecard`: learned bins with points that add up, which a person can read and sign off."""

from typing import Annotated

from pydantic import Field

from threeway_core import sql
from threeway_core.evaluators.base import Evaluation
from threeway_core.evaluators.learned_score import BinnedScore
from threeway_core.expression_sql.compiler import ExpressionCompiler
from threeway_core.expression_sql.operations import constant
from threeway_core.expression_sql.terms import Term, compare
from threeway_core.learning.encoding import level_number
from threeway_core.learning.training_set import TrainingSet
from threeway_core.model.kinds import Model


class Scorecard(BinnedScore):
    """The evaluator that gives each attribute a table of bins and their points."""

    keyword = "scorecard"

    bins: Annotated[int, Field(ge=2, le=50, description="the most for an attribute")] = 10

    def fit(self, cases: TrainingSet) -> Model:
        from threeway_core.learning.additive.card import fit_card

        encoded, takes_empty = self.encoded(cases)
        card = fit_card(encoded, takes_empty, self.directions, self.bins)
        return card | {"cases": len(encoded.good), "takes_empty": takes_empty}

    def evaluate(self, scope: ExpressionCompiler, model: Model, values: list[Term]) -> Evaluation:
        parts = zip(values, model["tables"], model["takes_empty"], strict=True)
        return self.summed(scope, model, [_points(*part) for part in parts])[0]


def _points(value: Term, table: Model, takes_empty: bool) -> str:
    points = table["points"]
    empty = [(f"{value} IS NULL", sql.literal(points[-1]) if takes_empty else "NULL")]
    if "cuts" in table:
        below = [compare(value, "<", constant(cut)) for cut in table["cuts"]]
        ranges = zip(below, map(sql.literal, points), strict=False)
        return sql.case([*empty, *ranges], sql.literal(points[len(below)]))
    bins = zip(table["levels"], points, strict=False)
    by_level = {level: own for levels, own in bins for level in levels}
    position = level_number(value.sql, list(by_level))
    return sql.case(empty, f"{sql.literal(list(by_level.values()))}[{position}]")
