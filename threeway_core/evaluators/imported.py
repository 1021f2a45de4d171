"""`model`: trees that a team trained itself, in LightGBM or XGBoost."""

from dataclasses import replace
from typing import Annotated, Literal

from pydantic import Field

from threeway_core.errors import ThreewayError
from threeway_core.evaluators.base import Evaluation
from threeway_core.evaluators.boosted import evaluate_trees
from threeway_core.evaluators.points import MostReasons, PointsEvaluator
from threeway_core.expression_sql.compiler import ExpressionCompiler
from threeway_core.expression_sql.terms import Term
from threeway_core.learning.training_set import TrainingSet
from threeway_core.model.expressions import Attribute
from threeway_core.model.kinds import Attributes, Derived, Model


class Imported(PointsEvaluator):
    """The evaluator that applies a model file. It learns from no history."""

    keyword = "model"
    positional = ("path",)
    learns_empty_cells = True

    path: Annotated[str, Field(description='such as "risk.txt"')]
    empty: Attributes = ()  # those that were empty in some of its cases, where its file cannot say
    reasons: MostReasons = 3

    history: Annotated[str, Derived()] = ""
    features: Annotated[tuple[Attribute, ...], Derived()] = ()
    predicts: Annotated[Literal["good", "bad"], Derived()] = "good"

    @property
    def attributes(self) -> tuple[Attribute, ...]:
        return self.features

    @property
    def model_file(self) -> str:
        return self.path

    @property
    def most_reasons(self) -> int:
        return self.reasons

    def takes_empty(self, model: Model) -> list[bool]:
        pairs = zip(self.features, super().takes_empty(model), strict=True)
        return [is_shown or feature in self.empty for feature, is_shown in pairs]

    def fit(self, cases: TrainingSet) -> Model:
        raise ThreewayError(f"{self.path} is read, and never fitted")

    def evaluate(self, scope: ExpressionCompiler, model: Model, values: list[Term]) -> Evaluation:
        if self.predicts == "good":
            return evaluate_trees(self, scope, model, values)
        evaluation = evaluate_trees(self, scope, model, values, sign=-1)
        [score] = scope.numbers("chance", {"chance of bad": f"1e0 - {evaluation.chance}"})
        return replace(evaluation, chance=score)
