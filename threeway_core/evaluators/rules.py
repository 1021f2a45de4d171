"""Minimal certain rules about equal values, such as `housing = own and job = skilled`."""

from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from threeway_core.evaluators.by_rules import RuleEvaluator, sorted_cases
from threeway_core.learning.training_set import TrainingSet
from threeway_core.model.expressions import Attribute
from threeway_core.model.kinds import Attributes

if TYPE_CHECKING:
    from threeway_core.roughsets import Rule


class Rules(RuleEvaluator):
    """The evaluator that mines minimal certain rules, whose conditions are equalities."""

    keyword = "rules"

    on: Annotated[Attributes, Field(min_length=1)]

    @property
    def attributes(self) -> tuple[Attribute, ...]:
        return self.on

    def mine(self, cases: TrainingSet) -> "list[Rule]":
        from threeway_core.roughsets import DecisionTable, minimal_rules

        # Adding zero makes -0 and 0 one value, as they are when items are compared.
        values = [
            f"({column} + 0e0)::VARCHAR" if kind.sql == "DOUBLE" else f"{column}::VARCHAR"
            for column, kind in zip(cases.columns, cases.types, strict=True)
        ]
        rules = minimal_rules(DecisionTable(sorted_cases(cases, values), "good"), self.min_support)
        # An item with a missing value is held, so no rule about one could ever apply.
        return [rule for rule in rules if all(c.value is not None for c in rule.conditions)]
