"""`boosted`: gradient-boosted trees, stopped early and calibrated."""

from typing import Annotated

from pydantic import Field

from threeway_core import sql
from threeway_core.errors import DataError
from threeway_core.evaluators.base import Evaluation
from threeway_core.evaluators.learned_score import BinnedScore
from threeway_core.evaluators.points import PointsEvaluator
from threeway_core.expression_sql.compiler import ExpressionCompiler
from threeway_core.expression_sql.terms import Term
from threeway_core.learning.training_set import TrainingSet
from threeway_core.model.kinds import Model

_FEWEST_OF_A_CLASS = 5  # one for each fold that is held out


class Boosted(BinnedScore):
    """The evaluator that fits LightGBM's trees."""

    keyword = "boosted"

    trees: Annotated[int, Field(ge=1, le=5000, description="the most to grow")] = 500
    leaves: Annotated[int | None, Field(ge=2, le=100, description="the most in a tree")] = None

    def fit(self, cases: TrainingSet) -> Model:
        from threeway_core.learning.ensembles.boosting import fit_boosted

        count, good = cases.counts()
        if min(good, count - good) < _FEWEST_OF_A_CLASS:
            raise DataError(
                f"`boosted` needs {_FEWEST_OF_A_CLASS} good and {_FEWEST_OF_A_CLASS} bad cases,"
                f" but `{self.history}` gives it {good:,} good and {count - good:,} bad",
                "add cases, or use `scorecard`",
            )
        encoded, takes_empty = self.encoded(cases)
        model = fit_boosted(encoded, self.directions, self.trees, self.leaves)
        return model | {"cases": count, "takes_empty": takes_empty}

    def evaluate(self, scope: ExpressionCompiler, model: Model, values: list[Term]) -> Evaluation:
        return evaluate_trees(self, scope, model, values)


def evaluate_trees(
    kind: PointsEvaluator,
    scope: ExpressionCompiler,
    model: Model,
    values: list[Term],
    sign: int = 1,
) -> Evaluation:
    """The chance of good by a model of trees. `sign` is -1 where they predict the bad class."""
    from threeway_core.learning.ensembles.compiled import compile_trees

    sums = compile_trees(scope.query, model, [value.sql for value in values], sign)

    def points_where(is_due: str) -> list[str]:
        # They cost about as much as the trees, so only the items that need a reason get them.
        each = {f"points {n}": sql.case([(is_due, own)]) for n, own in enumerate(sums.points, 1)}
        return scope.query.step("points", each)

    return kind.explained(scope, model, sums.odds, sums.average, sums.points, points_where)
