"""Tolerance rough sets: the good share of the past cases that are like the item."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Annotated, Self

from pydantic import Field, model_validator

from threeway_core import sql
from threeway_core.errors import DataError
from threeway_core.evaluators.base import Evaluation, Evaluator, MinSupport
from threeway_core.evaluators.boxes import Box, Side, boxes_holding, index_bytes
from threeway_core.expression_sql.compiler import ExpressionCompiler
from threeway_core.expression_sql.terms import Term
from threeway_core.learning.training_set import TrainingSet
from threeway_core.model.expressions import Attribute
from threeway_core.model.kinds import Attributes, Model, Reads
from threeway_core.rounding import slack
from threeway_core.values import NUMBER, ValueType

MAX_DISTINCT_CASES = 100_000
MAX_INDEX_BYTES = 10**9

Distances = Annotated[
    tuple[tuple[Attribute, Annotated[float, Field(ge=0)]], ...],
    Reads(NUMBER),
    Field(description="a distance for each numeric attribute, such as {age: 5}"),
]


class Tolerance(Evaluator):
    """The evaluator that scores an item by the good share of its tolerance class.

    A case is like the item where each attribute is equal, `within` its distance, or missing.
    """

    keyword = "tolerance"
    holds_on_missing = False

    on: Annotated[Attributes, Field(min_length=1)]
    within: Distances = ()
    min_support: MinSupport

    @model_validator(mode="after")
    def _has_one_distance_an_attribute(self) -> Self:
        named = [attribute for attribute, _ in self.within]
        for attribute in named:
            if attribute not in self.on:
                raise ValueError(f"`{attribute.label}` is in `within`, so it must be in `on` too")
            if named.count(attribute) > 1:
                raise ValueError(f"`{attribute.label}` has two distances")
        return self

    @property
    def attributes(self) -> tuple[Attribute, ...]:
        return self.on

    def categorical(self, types: Sequence[ValueType]) -> Sequence[int]:
        distances = dict(self.within)
        return [index for index, attribute in enumerate(self.on) if not distances.get(attribute)]

    def usable(self, cases: TrainingSet) -> str:
        return cases.table

    def fit(self, cases: TrainingSet) -> Model:
        values = ", ".join(f"{column}::VARCHAR" for column in cases.columns)
        rows = cases.database.rows(
            f"""SELECT {values}, good, count(*) FROM {cases.table}
            GROUP BY {", ".join(cases.columns)}, good ORDER BY ALL LIMIT {MAX_DISTINCT_CASES + 1}"""
        )
        model = {"cases": [list(row) for row in rows]}
        if len(rows) > MAX_DISTINCT_CASES:
            raise self._too_large(f"has more than {MAX_DISTINCT_CASES:,} different cases")
        if index_bytes(list(self._groups(model, cases.types).values())) > MAX_INDEX_BYTES:
            raise self._too_large("needs more than 1 GB to index its different values")
        return model

    def evaluate(self, scope: ExpressionCompiler, model: Model, values: list[Term]) -> Evaluation:
        groups = self._groups(model, [value.type for value in values])
        strings = dict(
            zip(groups, boxes_holding(scope, values, list(groups.values())), strict=True)
        )

        def count(side: bool) -> str:
            own = [(weight, bits) for (good, weight), bits in strings.items() if good == side]
            return " + ".join(f"{weight} * bit_count({bits})" for weight, bits in own) or "0"

        good, bad = scope.numbers("class", {"good cases": count(True), "bad cases": count(False)})
        total = f"({good} + {bad})"
        # An item or a case with no value at all is like every other, and that is not knowledge.
        blank = sum(n for *cells, _, n in model["cases"] if all(cell is None for cell in cells))
        has_value = sql.any_of(f"{value} IS NOT NULL" for value in values)
        share = sql.case(
            [(f"{total} >= {self.min_support + blank} AND {has_value}", f"{good} / {total}")]
        )
        [chance] = scope.numbers("chance", {"chance": share})
        return Evaluation(chance, {"like cases": total, "of them good": good.sql})

    def _groups(
        self, model: Model, types: Sequence[ValueType | None]
    ) -> dict[tuple[bool, int], list[Box]]:
        """The cases' boxes by outcome and weight. A case seen 5 times is in groups 1 and 4."""
        given = dict(self.within)
        distances = [
            given.get(attribute, 0.0) if kind == NUMBER else None
            for attribute, kind in zip(self.on, types, strict=True)
        ]
        groups: dict[tuple[bool, int], list[Box]] = defaultdict(list)
        for *cells, good, count in model["cases"]:
            box = {
                index: _surroundings(cell, distances[index])
                for index, cell in enumerate(cells)
                if cell is not None
            }
            for power in range(count.bit_length()):
                if count >> power & 1:
                    groups[good, 1 << power].append(box)
        return groups

    def _too_large(self, problem: str) -> DataError:
        return DataError(
            f"`{self.history}` is too large for `tolerance`: it {problem}",
            "round the numbers, as in `round(income, -2)`, or use fewer attributes or cases",
        )


def _surroundings(cell: str, distance: float | None) -> Side:
    if distance is None:
        return cell
    value = float(cell)
    reach = distance and distance + slack(abs(value) + distance)
    return value - reach, value + reach
