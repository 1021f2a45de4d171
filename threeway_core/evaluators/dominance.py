"""Dominance rules: "at least this good on these criteria is good", and "at most" for bad."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Self

from pydantic import Field, model_validator

from threeway_core.evaluators.by_rules import BoundsEvaluator, Criteria, ends_of, strength
from threeway_core.learning.training_set import TrainingSet
from threeway_core.model.expressions import Attribute

if TYPE_CHECKING:
    import pyarrow as pa

    from threeway_core.roughsets import Rule


class Dominance(BoundsEvaluator):
    """The evaluator that mines monotone rules, where more `gain` and less `cost` is better."""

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

    def mine(self, cases: TrainingSet) -> "list[Rule]":
        from threeway_core.roughsets import OrderedTable, dominance_rules

        gain, cost = cases.columns[: len(self.gain)], cases.columns[len(self.gain) :]
        numbers = self.numbers(cases)
        table = OrderedTable(numbers, "good", gain, cost)
        rules = dominance_rules(table, self.min_support, self.consistency)
        return rules if self.consistency == 1 else list(self._consistent_together(rules, numbers))

    def _consistent_together(self, rules: "list[Rule]", numbers: "pa.Table") -> "Iterator[Rule]":
        """The rules that are also consistent on the cases that no surer rule has taken.

        Rules share their right cases and each brings its own wrong ones, which would add up.
        """
        import numpy as np

        columns = {name: numbers[name].to_numpy() for name in numbers.column_names}
        taken = {side: np.zeros(len(numbers), bool) for side in (True, False)}
        for rule in sorted(rules, key=strength, reverse=True):
            side = rule.conclusion.value
            gained = ~taken[side]
            for condition in rule.conditions:
                low, high = ends_of(condition.relation, condition.value)
                values = columns[condition.attribute]
                gained &= (low <= values) & (values <= high)
            right = (columns["good"][gained] == side).sum()
            if right and right / gained.sum() >= self.consistency:
                taken[side] |= gained
                yield rule
