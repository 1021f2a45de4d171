"""`logistic`: a logistic regression, whose points are linear in each number."""

import warnings
from dataclasses import replace
from typing import Annotated

from pydantic import Field

from threeway_core import sql
from threeway_core.errors import DataError
from threeway_core.evaluators.base import Evaluation
from threeway_core.evaluators.learned_score import LearnedScore
from threeway_core.evaluators.points import MostReasons
from threeway_core.expression_sql.compiler import ExpressionCompiler
from threeway_core.expression_sql.terms import Term
from threeway_core.learning.encoding import encode, level_number
from threeway_core.learning.training_set import TrainingSet
from threeway_core.model.kinds import Model

_MOST_ITERATIONS = 2000


class Logistic(LearnedScore):
    """The evaluator that fits a logistic regression.

    Its model is in points: what each attribute adds to the log-odds of the average past case.
    """

    keyword = "logistic"

    penalty: Annotated[float, Field(ge=1e-9, le=1e9, description="such as 1")] = 1
    reasons: MostReasons = 3

    @property
    def most_reasons(self) -> int:
        return self.reasons

    def fit(self, cases: TrainingSet) -> Model:
        import numpy as np
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LogisticRegression

        encoded = encode(cases, self.numbers, self.categories)
        count, good = len(encoded.good), int(encoded.good.sum())
        if good in (0, count):
            raise DataError(
                f"`logistic` needs good and bad cases, but of `{self.history}`, {good:,} good and"
                f" {count - good:,} bad cases have every attribute",
                "leave out an attribute that is mostly empty, or fill it with `coalesce`",
            )
        standard, means, spreads = encoded.standardised(len(self.numbers))
        regression = LogisticRegression(C=1 / self.penalty, max_iter=_MOST_ITERATIONS)
        with warnings.catch_warnings(action="error", category=ConvergenceWarning):
            try:
                regression.fit(encoded.beside_indicators(standard), encoded.good, encoded.weights)
            except ConvergenceWarning:
                raise DataError("`logistic` did not converge", "raise its `penalty`") from None
        ends = np.cumsum([len(self.numbers), *map(len, encoded.levels)])
        slopes, *weights = np.split(regression.coef_[0], ends[:-1])
        averages = [
            np.average(own[codes], weights=encoded.weights)
            for own, codes in zip(weights, encoded.codes, strict=True)
        ]
        return {
            "cases": count,
            "average": float(regression.intercept_[0] + sum(averages)),
            "numbers": [
                {"mean": mean, "slope": slope}
                for mean, slope in zip(means.tolist(), (slopes / spreads).tolist(), strict=True)
            ],
            "categories": [
                {"levels": levels, "points": (own - average).tolist()}
                for levels, own, average in zip(encoded.levels, weights, averages, strict=True)
            ],
        }

    def evaluate(self, scope: ExpressionCompiler, model: Model, values: list[Term]) -> Evaluation:
        numbers, categories = values[: len(self.numbers)], values[len(self.numbers) :]
        each = [
            f"{sql.literal(own['slope'])} * ({value} - {sql.literal(own['mean'])})"
            for value, own in zip(numbers, model["numbers"], strict=True)
        ]
        each += [
            f"{sql.literal(own['points'])}[{level_number(value.sql, own['levels'])}]"
            for value, own in zip(categories, model["categories"], strict=True)
        ]
        evaluation, points = self.summed(scope, model, each)
        unknown = sql.listed(
            sql.case([(f"{value} IS NOT NULL AND {own} IS NULL", sql.literal(attribute.label))])
            for value, own, attribute in zip(values, points, self.attributes, strict=True)
        )
        return replace(evaluation, notes=evaluation.notes | {"no past case has this": unknown})
