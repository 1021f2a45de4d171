"""Interval rules, such as `pulse between 60 and 100`, for attributes that are best in a range."""

from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from threeway_core.evaluators.by_rules import BoundsEvaluator, Criteria
from threeway_core.learning.training_set import TrainingSet
from threeway_core.model.expressions import Attribute

if TYPE_CHECKING:
    from threeway_core.roughsets import Rule


class Interval(BoundsEvaluator):
    """The evaluator that mines certain rules, which may bound an attribute on both sides."""

    keyword = "interval"

    on: Annotated[Criteria, Field(min_length=1)]

    @property
    def attributes(self) -> tuple[Attribute, ...]:
        return self.on

    def mine(self, cases: TrainingSet) -> "list[Rule]":
        from threeway_core.roughsets import OrderedTable, interval_rules

        return interval_rules(OrderedTable(self.numbers(cases), "good"), self.min_support)
