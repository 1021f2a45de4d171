"""Thresholds that the spec states: `accept >= 0.8` and `reject <= 0.2`."""

from collections.abc import Mapping
from typing import Literal

from threeway_core import sql
from threeway_core.expression_sql.constants import constant_values
from threeway_core.expression_sql.missing import Need
from threeway_core.expression_sql.terms import compare, rank
from threeway_core.model.expressions import Attribute, Node
from threeway_core.model.kinds import Model
from threeway_core.model.losses import LossTable
from threeway_core.thresholds.base import Regions, Scored, Thresholds
from threeway_core.values import Frozen


class Bound(Frozen):
    """One threshold as written, such as `>= 0.8`."""

    operator: Literal["<", "<=", ">", ">="]
    value: Attribute


class ByHand(Thresholds):
    """The thresholds that a spec states. A region with no bound is empty."""

    accept: Bound | None = None
    reject: Bound | None = None

    @property
    def bounds(self) -> dict[str, Bound]:
        """The bounds that are given, by action."""
        return {action: bound for action, bound in self if bound}

    @property
    def overlap_operator(self) -> str | None:
        """The comparison of reject's bound with accept's that means that the regions overlap."""
        if not (self.accept and self.reject):
            return None
        both_inclusive = "=" in self.accept.operator and "=" in self.reject.operator
        return self.accept.operator[0] + ("=" if both_inclusive else "")

    def regions(self, scored: Scored) -> Regions:
        score = scored.score
        inside, limits, needs, notes = {}, {}, [], {}
        for action, bound in self.bounds.items():
            limit = limits[action] = scored.scope.term(bound.value.expr, "bound", score.type)
            inside[action] = compare(score, bound.operator, limit)
            notes[f"{action} {bound.operator}"] = limit.sql
            notes[f"distance to {action}"] = f"abs({rank(score)} - {rank(limit)})"
            if limit.constant is None:
                needs.append(Need(bound.value.expr, f"{limit} IS NULL"))
        overlap = "false"
        are_numbers = all(isinstance(limit.constant, float) for limit in limits.values())
        if self.overlap_operator and not are_numbers:  # plain numbers are checked with the spec
            overlap = compare(limits["reject"], self.overlap_operator, limits["accept"])
        never = sql.literal(False)
        return Regions(
            inside.get("accept", never), inside.get("reject", never), needs, notes, overlap
        )

    def describe(
        self, lets: Mapping[str, Node], losses: Mapping[str, LossTable], model: Model | None
    ) -> str:
        def shown(value: Attribute) -> str:
            values = constant_values([value.expr], lets)
            return f"{values[0]:.10g}" if values and isinstance(values[0], float) else value.label

        return ", ".join(
            f"{action} {bound.operator} {shown(bound.value)}"
            for action, bound in self.bounds.items()
        )
