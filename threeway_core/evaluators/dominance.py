"""Dominance rules: "at least this good on these criteria is good", and "at most" for bad."""

from typing import TYPE_CHECKING, Annotated, Self

from pydantic import Field, model_validator

from threeway_core.cases import Cases
from threeway_core.evaluators.by_rules import BoundsEvaluator, Criteria
from threeway_core.expressions import Attribute

if TYPE_CHECKING:
    from threeway_core.roughsets import Rule


class Dominance(BoundsEvaluator):
    keyword = "dominance"

    gain: Criteria = ()
    cost: Criteria = ()
    consistency: Annotated[
        float,
        Field(gt=0.5, le=1, description="the least share of a rule's cases that it gets right"),
    ] = 1

    @model_validator(mode="after")
    def _has_criteria(self) -> Self:
        if not self.attributes:
            raise ValueError("it needs `gain: […]`, `cost: […]` or both")
        for attribute in self.gain:
            if attribute in self.cost:
                raise ValueError(f"`{attribute.label}` cannot be both a gain and a cost")
        return self

    @property
    def attributes(self) -> tuple[Attribute, ...]:
        return self.gain + self.cost

    def mine(self, cases: Cases) -> "list[Rule]":
        from threeway_core.roughsets import OrderedTable, dominance_rules

        gain, cost = cases.columns[: len(self.gain)], cases.columns[len(self.gain) :]
        table = OrderedTable(self.numbers(cases), "good", gain, cost)
        return dominance_rules(table, self.min_support, self.consistency)
