"""What the evaluators that mine rules share: their model, and how it scores an item."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Annotated, Any, TypedDict

from threeway_core import sql
from threeway_core.errors import ThreewayError
from threeway_core.evaluators.base import Evaluation, Evaluator, MinSupport
from threeway_core.evaluators.boxes import Box, Side, boxes_holding
from threeway_core.expression_sql.compiler import ExpressionCompiler
from threeway_core.expression_sql.terms import Term, rank
from threeway_core.learning.training_set import TrainingSet
from threeway_core.model.expressions import Attribute
from threeway_core.model.kinds import Model, Reads
from threeway_core.rounding import slack
from threeway_core.values import NUMBER, TEXT, ValueType

if TYPE_CHECKING:
    import pyarrow as pa

    from threeway_core.roughsets import Condition, Rule

Criteria = Annotated[tuple[Attribute, ...], Reads(sortable=True)]


class StoredRule(TypedDict):
    """A mined rule, as JSON in a model."""

    when: list[tuple[int, str, Any]]  # An attribute's index, a relation and a value.
    good: bool
    support: int
    matched: int
    text: str


class RuleEvaluator(Evaluator):
    """An evaluator that scores by the strongest mined rule that fits the item.

    With no such rule, or with rules for both outcomes, the item passes.
    """

    min_support: MinSupport

    @abstractmethod
    def mine(self, cases: TrainingSet) -> "Iterable[Rule]":
        """Rules about `good`, over the columns of `cases`."""

    def comparable(self, value: Term) -> Term:
        """A value in the form in which the rules hold it."""
        return value

    def shown(self, value: Any, kind: ValueType) -> Any:
        """A rule's value as people know it."""
        return value.removesuffix(".0") if kind == NUMBER else value

    def usable(self, cases: TrainingSet) -> str:
        return cases.table

    def fit(self, cases: TrainingSet) -> Model:
        strongest_first = sorted(self.mine(cases), key=strength, reverse=True)
        return {"rules": [self._stored(rule, cases) for rule in strongest_first]}

    def evaluate(self, scope: ExpressionCompiler, model: Model, values: list[Term]) -> Evaluation:
        good, bad = ([r for r in model["rules"] if r["good"] == side] for side in (True, False))
        boxes = [[_box(rule, values) for rule in rules] for rules in (good, bad)]
        strings = boxes_holding(scope, list(map(self.comparable, values)), boxes)
        known = sql.all_of(f"{value} IS NOT NULL" for value in values)
        first_good, first_bad = scope.query.step(
            "first rules",
            {
                title: sql.case([(known, f"nullif(bit_position('1'::BIT, {bits}), 0)")])
                for title, bits in zip(("good rule", "bad rule"), strings, strict=True)
            },
        )
        by_good = _nth([rule["support"] / rule["matched"] for rule in good], first_good)
        by_bad = _nth([1 - rule["support"] / rule["matched"] for rule in bad], first_bad)
        chance = sql.case([(f"{first_bad} IS NULL", by_good), (f"{first_good} IS NULL", by_bad)])
        notes = {
            "rule for good": _nth([rule["text"] for rule in good], first_good),
            "rule for bad": _nth([rule["text"] for rule in bad], first_bad),
        }
        [score] = scope.numbers("chance", {"chance": f"({chance})::DOUBLE"})
        return Evaluation(score, notes)

    def _stored(self, rule: "Rule", cases: TrainingSet) -> StoredRule:
        indices = [cases.columns.index(condition.attribute) for condition in rule.conditions]
        pairs = list(zip(indices, rule.conditions, strict=True))
        readable = tuple(self._readable(c, index, cases.types[index]) for index, c in pairs)
        premise = replace(rule, conditions=readable).premise
        return {
            "when": [(index, condition.relation, condition.value) for index, condition in pairs],
            "good": rule.conclusion.value,
            "support": rule.support,
            "matched": rule.matched,
            "text": f"{premise} (true of {rule.support:,} of its {rule.matched:,} past cases)",
        }

    def _readable(self, condition: "Condition", index: int, kind: ValueType) -> "Condition":
        if condition.relation == "between":
            value = tuple(self.shown(end, kind) for end in condition.value)
        else:
            value = self.shown(condition.value, kind)
        return replace(condition, attribute=self.attributes[index].label, value=value)


class BoundsEvaluator(RuleEvaluator):
    """A rule evaluator whose rules bound ordered attributes, which it holds as numbers."""

    def categorical(self, types: Sequence[ValueType]) -> Sequence[int]:
        return [index for index, kind in enumerate(types) if kind.name in ("ordered", "boolean")]

    def comparable(self, value: Term) -> Term:
        kind = value.type or TEXT
        if kind.is_time or kind.name == "duration":
            return replace(value, sql=f"epoch_us({value})::DOUBLE", type=NUMBER)
        return replace(value, sql=f"{rank(value)}::DOUBLE", type=NUMBER)

    def shown(self, value: Any, kind: ValueType) -> Any:
        if kind.levels:
            return kind.levels[int(value) - 1]
        if kind.is_time:
            return str(datetime(1970, 1, 1) + timedelta(microseconds=value)).removesuffix(
                " 00:00:00"
            )
        if kind.name == "duration":
            return timedelta(microseconds=value)
        return bool(value) if kind.name == "boolean" else value

    def numbers(self, cases: TrainingSet) -> "pa.Table":
        """The cases with each attribute as a number. Text without an order is refused."""
        for attribute, kind in zip(self.attributes, cases.types, strict=True):
            if kind.sql == "VARCHAR" and not kind.levels:
                raise ThreewayError(
                    f"`{self.keyword}` needs an order for `{attribute.label}`, which is text",
                    'declare its column, as in `column grade: ordered("low", "medium", "high")`',
                )
        terms = map(Term, cases.columns, cases.types)
        return sorted_cases(cases, [self.comparable(term).sql for term in terms])


def strength(rule: "Rule") -> tuple[float, int]:
    """The key that rules are ranked by: confidence, and then support."""
    return rule.confidence, rule.support


def sorted_cases(cases: TrainingSet, values: Sequence[str]) -> "pa.Table":
    """The cases with `values` for their columns, in an order that depends on nothing else."""
    columns = sql.select_list(dict(zip(cases.columns, values, strict=True)))
    query = f"SELECT * FROM (SELECT {columns}, good FROM {cases.table}) ORDER BY ALL"
    return cases.database.connection.sql(query).to_arrow_table()


def may_overlap(first: StoredRule, second: StoredRule) -> bool:
    """Whether some item could fit both rules."""
    sides = {index: ends_of(relation, value) for index, relation, value in first["when"]}
    for index, relation, value in second["when"]:
        low, high = ends_of(relation, value)
        if index in sides and (high < sides[index][0] or sides[index][1] < low):
            return False
    return True


def ends_of(relation: str, value: Any) -> tuple[Any, Any]:
    """The lowest and the highest value that meet a condition."""
    ends = {">=": (value, math.inf), "<=": (-math.inf, value), "=": (value, value)}
    return ends.get(relation, value)


def _box(rule: StoredRule, values: list[Term]) -> Box:
    return {index: _side(relation, value, values[index]) for index, relation, value in rule["when"]}


def _side(relation: str, value: Any, term: Term) -> Side:
    if isinstance(value, str):
        return value
    low, high = ends_of(relation, value)
    if term.is_number and term.computed:
        return low - slack(low), high + slack(high)
    return low, high


def _nth(options: Sequence[float] | Sequence[str], index: str) -> str:
    if len(set(options)) > 1:
        return f"{sql.literal(options)}[{index}]"
    return sql.case((f"{index} IS NOT NULL", sql.literal(option)) for option in options[:1])
