"""What the evaluators share whose log-odds are a sum of points, one for each attribute."""

import json
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from threeway_core import sql
from threeway_core.errors import suggestion
from threeway_core.evaluators.base import Evaluation, Evaluator
from threeway_core.expression_sql.compiler import ExpressionCompiler
from threeway_core.model.expressions import Attribute
from threeway_core.model.kinds import Added, ByAttribute, Derived, Model
from threeway_core.values import fold

MostReasons = Annotated[int, Field(ge=1, le=10)]


class PointsEvaluator(Evaluator):
    """An evaluator that can say which attributes lowered a score."""

    codes: Annotated[
        tuple[tuple[str, Annotated[str, Field(min_length=1)]], ...],
        ByAttribute(),
        Added(),
        Field(description='such as {debt: "R12 Too much debt"}'),
    ] = ()
    saved: Annotated[str | None, Derived(), Added()] = None  # the JSON of `model_file`'s model

    @model_validator(mode="after")
    def _codes_name_attributes(self) -> Self:
        by_index(self.codes, self.attributes, "codes", "attributes")
        return self

    @property
    def saved_model(self) -> Model | None:
        return json.loads(self.saved) if self.saved else None

    @property
    @abstractmethod
    def most_reasons(self) -> int:
        """The most attributes that a reason names."""

    def summed(
        self, scope: ExpressionCompiler, model: Model, each: Sequence[str]
    ) -> tuple[Evaluation, list[str]]:
        """The evaluation of the model's `average` plus `each` attribute's points; their names."""
        points = scope.query.step("points", dict(zip(self._titles, each, strict=True)))
        total = " + ".join([sql.literal(model["average"]), *points])
        [odds] = scope.query.step("log-odds", {"log-odds": total})
        shown = [sql.case([(f"isfinite({own})", own)]) for own in points]
        found = self.explained(scope, model, odds, model["average"], shown, lambda _: points)
        return found, points

    def explained(
        self,
        scope: ExpressionCompiler,
        model: Model,
        odds: str,
        average: float,
        shown: Sequence[str],
        points_where: Callable[[str], list[str]],
    ) -> Evaluation:
        """The evaluation of some log-odds. `points_where` names the points of those due them."""
        sigmoid = sql.case([(f"isfinite({odds})", f"1e0 / (1e0 + exp(least(-{odds}, 700)))")])
        [chance] = scope.numbers("chance", {"chance": sigmoid})
        whose = f"of {model['cases']:,} past cases" if "cases" in model else "past case"
        notes = {f"log-odds of the average {whose}": sql.literal(average)}
        notes |= dict(zip(self._titles, shown, strict=True))
        return Evaluation(chance, notes, lambda due: self._reason(scope, points_where(due), due))

    @property
    def _titles(self) -> list[str]:
        return [f"points for {attribute.label}" for attribute in self.attributes]

    def _reason(self, scope: ExpressionCompiler, points: list[str], is_due: str) -> str:
        """The attributes with the most negative points. Those that share a code count as one."""
        codes, shared = by_index(self.codes, self.attributes), defaultdict(list)
        for index, (attribute, own) in enumerate(zip(self.attributes, points, strict=True)):
            shared[codes.get(index, attribute.label)].append(own)
        sums = [f"({' + '.join(own)})" if own[1:] else own[0] for own in shared.values()]
        # Shrinking each by a hair more than the last parts equals, and so spares a sort.
        keys = [f"{own} * {sql.literal(1 - index * 1e-13)}" for index, own in enumerate(sums)]
        keys = scope.query.step("ranks", {f"rank {n}": key for n, key in enumerate(keys, 1)})
        names, left = [], keys
        for _ in range(min(self.most_reasons, len(keys))):
            lowest = sql.case([(is_due, f"nullif(least({', '.join(left)}, 0), 0)")])
            [found] = scope.query.step("reason", {"lowest": lowest})
            pairs = zip(keys, map(sql.literal, shared), strict=True)
            names.append(sql.case((f"{key} = {found}", label) for key, label in pairs))
            left = [sql.case([(f"{key} > {found}", key)], "0") for key in keys]
            is_due = f"{found} IS NOT NULL"
        return f"coalesce({sql.listed(names)}, 'low score')"


def by_index(
    pairs: Sequence[tuple[str, Any]],
    attributes: Sequence[Attribute],
    option: str = "",
    among: str = "",
) -> dict[int, Any]:
    """An option's values by the index of their attribute. `debt` may stand for `bureau.debt`."""
    labels, found = [attribute.label for attribute in attributes], {}
    for name, value in pairs:
        matches = [n for n, label in enumerate(labels) if fold(label) == fold(name)]
        matches = matches or [
            n for n, label in enumerate(labels) if fold(label.partition(".")[2]) == fold(name)
        ]
        if len(matches) != 1:
            near = suggestion(name, labels) or f"it has {', '.join(labels[:20]) or 'none'}"
            raise ValueError(f"`{option}` names `{name}`, which is not one of its {among}; {near}")
        if matches[0] in found:
            raise ValueError(f"`{option}` names `{name}` twice")
        found[matches[0]] = value
    return found
