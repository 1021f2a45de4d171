"""`pca_tree` (Shao, Li and Li): principal components, and then a tree, settle the boundary."""

from collections.abc import Sequence
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from threeway_core import sql
from threeway_core.expression_sql.compiler import ExpressionCompiler
from threeway_core.expression_sql.terms import Term
from threeway_core.learning.encoding import Encoded, encode, level_number, require_distinct
from threeway_core.learning.levels import as_known_levels, unknown_levels
from threeway_core.learning.training_set import TrainingSet
from threeway_core.model.expressions import Attribute
from threeway_core.model.kinds import Attributes, Model, Numbers, Reads
from threeway_core.strategies.base import Answer, Deferral, LearnedStrategy
from threeway_core.strategies.trees.cart import cart_sql, fit_cart
from threeway_core.strategies.trees.chain import chain_sql, fit_chain
from threeway_core.strategies.trees.features import (
    Feature,
    component_sql,
    component_text,
    principal_components,
)
from threeway_core.values import ValueType

Importance = Annotated[
    tuple[tuple[Attribute, Annotated[float, Field(ge=1, le=9)]], ...],
    Reads(),
    Field(description="from 1 to 9 for each attribute, such as {profit: 7, margin: 3}"),
]


class PcaTree(LearnedStrategy):
    """A decision tree on the principal components of `numbers`, and on the other attributes.

    It is a CART tree or, given `importance`, a chain of three-way nodes.
    """

    keyword = "pca_tree"

    numbers: Numbers = ()
    ranges: Numbers = ()
    categories: Attributes = ()
    importance: Importance = ()
    components: Annotated[int | None, Field(ge=1)] = None
    min_leaf: Annotated[int, Field(ge=1, le=10**9)] = 5
    depth: Annotated[int, Field(ge=1, le=12)] = 4
    purity: Annotated[float, Field(gt=0.5, le=1, description="such as 0.9")] = 0.9

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        require_distinct(self.attributes, "`numbers`, `ranges` or `categories`")
        if (self.components or 0) > len(self.numbers):
            raise ValueError("there cannot be more `components` than `numbers`")
        unused, form = ("depth", "without") if self.importance else ("purity", "with")
        if unused in self.model_fields_set:
            raise ValueError(f"`{unused}` is for a tree {form} `importance`")
        rated = [attribute for attribute, _ in self.importance]
        if rated:
            require_distinct(rated, "`importance`")
            for attribute in (*self.attributes, *rated):
                if attribute not in rated:
                    raise ValueError(f"`importance` has no value for `{attribute.label}`")
                if attribute not in self.attributes:
                    raise ValueError(f"`{attribute.label}` has an importance, but is in no list")
        return self

    @property
    def attributes(self) -> tuple[Attribute, ...]:
        return self.numbers + self.ranges + self.categories

    def categorical(self, types: Sequence[ValueType]) -> Sequence[int]:
        return range(len(types) - len(self.categories), len(types))

    def fit(self, cases: TrainingSet) -> Model:
        import numpy as np

        encoded = encode(cases, self.numbers + self.ranges, self.categories)
        count, good = len(encoded.good), int(encoded.good.sum())
        model: Model = {"cases": count, "good": good}
        if min(good, count - good) < self.min_leaf:
            lack = f"{self.min_leaf:,} good and {self.min_leaf:,} bad cases with every attribute"
            return model | {"abstains": f"it needs {lack}, and has {good:,} and {count - good:,}"}
        standard, means, spreads = encoded.standardised(len(self.numbers))
        components = principal_components(standard, self.components)
        scores = [standard @ component["vector"] for component in components]
        columns = [*scores, *encoded.numbers[:, len(self.numbers) :].T]
        if not (columns or self.categories):
            return model | {"abstains": "its cases all have the same numbers"}
        model |= {"means": means.tolist(), "spreads": spreads.tolist()}
        model |= {"components": components, "levels": encoded.levels}
        if self.importance:
            return model | {"chain": self._chain(encoded, columns, components)}
        matrix = np.array(columns).reshape(len(columns), count).T
        return model | {"tree": fit_cart(encoded, matrix, self.depth, self.min_leaf)}

    def _chain(self, encoded: Encoded, columns: list[Any], components: list[Model]) -> list[Model]:
        given = dict(self.importance)
        weights = [
            abs(sum(n * given[a] for n, a in zip(one["loadings"], self.numbers, strict=True)))
            for one in components
        ]
        weights += [given[attribute] for attribute in self.ranges + self.categories]
        level_counts = [0] * len(columns) + [len(levels) for levels in encoded.levels]
        return fit_chain(
            encoded.good, columns + encoded.codes, level_counts, weights, self.purity, self.min_leaf
        )

    def answer(self, deferral: Deferral) -> Answer:
        scope, model = deferral.scope, deferral.model
        if model is None:
            return Answer("NULL::VARCHAR /* pca_tree: a run fits it */")
        if "abstains" in model:
            return Answer("NULL::VARCHAR", {"no tree": sql.literal(model["abstains"])})
        values = [scope.term(attribute.expr, "attribute") for attribute in self.attributes]
        values = as_known_levels(scope, model, values)
        features = self._features(scope, model, values)
        if self.importance:
            number, leaves = chain_sql(model["chain"], features)
        else:
            number, leaves = cart_sql(model["tree"], features)
        is_known = sql.all_of(
            [f"{value} IS NOT NULL" for value in values]
            + [f"isfinite({feature.sql})" for feature in features]
        )
        [leaf] = scope.query.step("tree", {"leaf": sql.case([(is_known, number)])})
        decisions, paths = (f"{sql.literal(texts)}[{leaf}]" for texts in zip(*leaves, strict=True))
        notes = self._notes(model, values, features) | {"path": paths}
        return Answer(decisions, notes, unknown_levels(self, model, values))

    def describe(self, model: Model) -> str:
        if "abstains" in model:
            return f"pca_tree({self.history}) abstains: {model['abstains']}"
        form, count = "a chain" if self.importance else "CART", len(model["components"])
        on = f" on {count} component{'' if count == 1 else 's'}" if count else ""
        return f"pca_tree({self.history}): {form}{on}, from {model['cases']:,} cases"

    def _features(
        self, scope: ExpressionCompiler, model: Model, values: list[Term]
    ) -> list[Feature]:
        numbers, others = values[: len(self.numbers)], values[len(self.numbers) :]
        features = [
            Feature(f"F{number}", component_sql(model, component, numbers))
            for number, component in enumerate(model["components"], 1)
        ]
        all_levels = [[]] * len(self.ranges) + model["levels"]
        features += [
            Feature(one.label, level_number(value.sql, levels) if levels else value.sql, levels)
            for one, value, levels in zip(
                self.ranges + self.categories, others, all_levels, strict=True
            )
        ]
        names = scope.query.step(
            "features", {f"{n} {one.label}": one.sql for n, one in enumerate(features, 1)}
        )
        return [
            Feature(one.label, name, one.levels) for one, name in zip(features, names, strict=True)
        ]

    def _notes(self, model: Model, values: list[Term], features: list[Feature]) -> dict[str, str]:
        notes = {"tree": sql.literal(self.describe(model))}
        labels = [attribute.label for attribute in self.attributes]
        for component, feature in zip(model["components"], features, strict=False):
            loadings = component_text(component, labels[: len(self.numbers)])
            notes[f"loadings of {feature.label}"] = sql.literal(loadings)
            notes[feature.label] = sql.case([(f"isfinite({feature.sql})", feature.sql)])
        if self.importance:
            shares = (
                f"{features[n['feature']].label} {n['importance']:.3f}" for n in model["chain"]
            )
            notes["importance"] = sql.literal(", ".join(shares))
        notes["missing"] = sql.listed(
            sql.case([(f"{value} IS NULL", sql.literal(label))])
            for value, label in zip(values, labels, strict=True)
        )
        notes["no past case has this"] = sql.listed(
            sql.case([(f"{value} IS NOT NULL AND {one.sql} IS NULL", sql.literal(one.label))])
            for value, one in zip(reversed(values), reversed(features), strict=False)
            if one.levels
        )
        return notes
