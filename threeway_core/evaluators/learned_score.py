"""What the evaluators share that learn points from `numbers` and `categories`."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from threeway_core.errors import DataError
from threeway_core.evaluators.points import MostReasons, PointsEvaluator, by_index
from threeway_core.learning.encoding import Encoded, encode, require_distinct
from threeway_core.learning.training_set import TrainingSet
from threeway_core.model.expressions import Attribute
from threeway_core.model.kinds import (
    Added,
    Attributes,
    ByAttribute,
    Numbers,
    PastOnly,
    ReadsHistory,
)
from threeway_core.values import ValueType

FEWEST_EMPTY = 20  # past cases, for an empty cell to be a value of its own


class LearnedScore(PointsEvaluator):
    """An evaluator that learns from numbers and categories, unless it is `pinned` to a file."""

    numbers: Numbers = ()
    categories: Attributes = ()
    weight: Annotated[PastOnly | None, ReadsHistory(), Added()] = None
    pinned: Annotated[str | None, Added(), Field(description='such as "card.json"')] = None

    @model_validator(mode="after")
    def _has_attributes(self) -> Self:
        require_distinct(self.attributes, "`numbers` or `categories`")
        return self

    @property
    def attributes(self) -> tuple[Attribute, ...]:
        return self.numbers + self.categories

    @property
    def case_weight(self) -> Attribute | None:
        return self.weight.attribute if self.weight else None

    @property
    def model_file(self) -> str | None:
        return self.pinned

    def fitted_with(self) -> dict[str, Any]:
        """The arguments that shape its model, as JSON. A pinned model must have had the same."""
        plain = self.model_dump(
            mode="json", exclude={"history", "pinned", "saved", "codes", "reasons"}
        )
        return (
            {"kind": self.keyword}
            | plain
            | {
                "numbers": [attribute.label for attribute in self.numbers],
                "categories": [attribute.label for attribute in self.categories],
                "weight": self.case_weight and self.case_weight.label,
            }
        )

    def categorical(self, types: Sequence[ValueType]) -> Sequence[int]:
        return range(len(types) - len(self.categories), len(types))


class BinnedScore(LearnedScore):
    """One that cuts its numbers, so it can keep them monotone and learn from empty cells."""

    learns_empty_cells = True

    monotone: Annotated[
        tuple[tuple[str, Literal["up", "down", 1, -1]], ...],
        ByAttribute(),
        Field(description='how the chance of good moves, as in {income: "up", debt: "down"}'),
    ] = ()
    reasons: MostReasons = 3

    @model_validator(mode="after")
    def _monotone_names_numbers(self) -> Self:
        by_index(self.monotone, self.numbers, "monotone", "`numbers`")
        return self

    @property
    def most_reasons(self) -> int:
        return self.reasons

    @property
    def directions(self) -> list[int]:
        """For each number, 1 if the chance of good may only rise with it, -1 only fall, or 0."""
        given, signs = by_index(self.monotone, self.numbers), {"up": 1, "down": -1, 1: 1, -1: -1}
        return [signs.get(given.get(index), 0) for index in range(len(self.numbers))]

    def fitted_with(self) -> dict[str, Any]:
        pairs = zip(self.numbers, self.directions, strict=True)
        return super().fitted_with() | {"monotone": {one.label: way for one, way in pairs if way}}

    def usable(self, cases: TrainingSet) -> str:
        return cases.table

    def encoded(self, cases: TrainingSet) -> tuple[Encoded, list[bool]]:
        """Every case as arrays, and for each attribute whether an empty cell is a value."""
        counts = ", ".join(f"count({column})" for column in cases.columns)
        [(total, *filled)] = cases.database.rows(f"SELECT count(*), {counts} FROM {cases.table}")
        for attribute, count in zip(self.attributes, filled, strict=True):
            if not count:
                message = f"no case of `{self.history}` has a value for `{attribute.label}`"
                raise DataError(message, "leave it out")
        encoded = encode(cases, self.numbers, self.categories, with_empty=True)
        return encoded, [total - count >= FEWEST_EMPTY for count in filled]
