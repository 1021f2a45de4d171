"""`logistic`: a scorecard, which can say what lowered each score."""

import warnings
from collections.abc import Sequence
from functools import partial
from typing import Annotated, Self

from pydantic import Field, model_validator

from threeway_core import sql
from threeway_core.errors import DataError
from threeway_core.evaluators.base import Evaluation, Evaluator
from threeway_core.expression_sql.compiler import ExpressionCompiler
from threeway_core.expression_sql.terms import Term
from threeway_core.learning.encoding import encode, level_number, require_distinct
from threeway_core.learning.training_set import TrainingSet
from threeway_core.model.expressions import Attribute
from threeway_core.model.kinds import Attributes, Model, Numbers
from threeway_core.values import ValueType

_MOST_ITERATIONS = 2000


class Logistic(Evaluator):
    """The evaluator that fits a logistic regression.

    Its model is in points: what each attribute adds to the log-odds of the average past case.
    """

    keyword = "logistic"

    numbers: Numbers = ()
    categories: Attributes = ()
    penalty: Annotated[float, Field(ge=1e-9, le=1e9, description="such as 1")] = 1
    reasons: Annotated[int, Field(ge=1, le=10)] = 3

    @model_validator(mode="after")
    def _has_attributes(self) -> Self:
        require_distinct(self.attributes, "`numbers` or `categories`")
        return self

    @property
    def attributes(self) -> tuple[Attribute, ...]:
        return self.numbers + self.categories

    def categorical(self, types: Sequence[ValueType]) -> Sequence[int]:
        return range(len(types) - len(self.categories), len(types))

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
                regression.fit(encoded.beside_indicators(standard), encoded.good)
            except ConvergenceWarning:
                raise DataError("`logistic` did not converge", "raise its `penalty`") from None
        ends = np.cumsum([len(self.numbers), *map(len, encoded.levels)])
        slopes, *weights = np.split(regression.coef_[0], ends[:-1])
        averages = [own[codes].mean() for own, codes in zip(weights, encoded.codes, strict=True)]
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
        labels = [attribute.label for attribute in self.attributes]
        titles = [f"points for {label}" for label in labels]
        points = scope.query.step("points", dict(zip(titles, each, strict=True)))
        average = sql.literal(model["average"])
        [odds] = scope.query.step("log-odds", {"log-odds": " + ".join([average, *points])})
        sigmoid = sql.case([(f"isfinite({odds})", f"1e0 / (1e0 + exp(least(-{odds}, 700)))")])
        [chance] = scope.numbers("chance", {"chance": sigmoid})
        notes = {f"log-odds of the average of {model['cases']:,} past cases": average}
        notes |= {
            title: sql.case([(f"isfinite({own})", own)])
            for title, own in zip(titles, points, strict=True)
        }
        notes["no past case has this"] = sql.listed(
            sql.case([(f"{value} IS NOT NULL AND {own} IS NULL", sql.literal(label))])
            for value, own, label in zip(values, points, labels, strict=True)
        )
        return Evaluation(chance, notes, partial(self._reason, scope, points))

    def _reason(self, scope: ExpressionCompiler, points: list[str], is_rejected: str) -> str:
        """The attributes with the most negative points."""
        # Shrinking each by a hair more than the last parts equals, and so spares a sort.
        keys = [f"{own} * {sql.literal(1 - index * 1e-13)}" for index, own in enumerate(points)]
        keys = scope.query.step("ranks", {f"rank {n}": key for n, key in enumerate(keys, 1)})
        labels = [sql.literal(attribute.label) for attribute in self.attributes]
        names, left = [], keys
        for _ in range(min(self.reasons, len(keys))):
            lowest = sql.case([(is_rejected, f"nullif(least({', '.join(left)}, 0), 0)")])
            [found] = scope.query.step("reason", {"lowest": lowest})
            pairs = zip(keys, labels, strict=True)
            names.append(sql.case((f"{key} = {found}", label) for key, label in pairs))
            left = [sql.case([(f"{key} > {found}", key)], "0") for key in keys]
            is_rejected = f"{found} IS NOT NULL"
        return f"coalesce({sql.listed(names)}, 'low score')"
