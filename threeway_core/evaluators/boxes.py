"""Finds, in SQL, which of many boxes hold an item. A box is a rule, or a past case's surroundings.

Testing each box in turn would cost items × boxes comparisons. Instead, each attribute's values are
cut into slots within which the same boxes apply, and a table gives those boxes as a bit string.
An item then takes one look-up an attribute, and an AND of the strings.
"""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from threeway_core import sql
from threeway_core.expression_sql.compiler import ExpressionCompiler
from threeway_core.expression_sql.terms import Term
from threeway_core.values import TEXT

# A value as DuckDB spells it, or a range with both ends in it. An infinite end is no bound.
Side = str | tuple[float, float]
Box = Mapping[int, Side]  # By the attribute's index. One that is left out may have any value.


def boxes_holding(
    scope: ExpressionCompiler, values: list[Term], groups: Sequence[Sequence[Box]]
) -> list[str]:
    """For each group, the SQL of a bit string in which bit n says that box n holds the item.

    A null value is inside every box.
    """
    axes = _axes(groups)
    if not axes:
        return [_filled(group, bool(group)) for group in groups]
    lookups = [axis.lookup(values[axis.index]) for axis in axes]
    slots = scope.query.step(
        "slots",
        {f"slot {axis.index + 1}": slot for axis, (slot, _) in zip(axes, lookups, strict=True)},
        "\n  ".join(join for _, join in lookups),
    )
    joins = [
        f"LEFT JOIN {axis.table(groups)} boxes{axis.index} ON boxes{axis.index}.slot = {slot}"
        for axis, slot in zip(axes, slots, strict=True)
    ]
    strings = {
        f"boxes {number + 1}": " & ".join(
            f"coalesce(boxes{axis.index}.bits{number}, {_filled(group, bool(group))})"
            for axis in axes
        )
        for number, group in enumerate(groups)
    }
    return scope.query.step("boxes", strings, "\n  ".join(joins))


def index_bytes(groups: Sequence[Sequence[Box]]) -> int:
    """The size of the look-up tables."""
    return sum(len(axis.slots) + 1 for axis in _axes(groups)) * sum(map(len, groups)) // 8


@dataclass(frozen=True)
class _Axis:
    """`slots` numbers, from 1, each value or each start of a slot. The rest is slot 0."""

    index: int
    slots: Mapping[str | float, int]
    is_range: bool

    def lookup(self, value: Term) -> tuple[str, str]:
        """The SQL for a value's slot, and the join that it needs."""
        name = f"slots{self.index}"
        types = [(value.type or TEXT).sql, "INTEGER"]
        rows = sql.json_rows(json.dumps(list(self.slots.items())), types)
        kind, operator = ("ASOF LEFT", ">=") if self.is_range else ("LEFT", "=")
        slot = sql.case([(f"{value} IS NOT NULL", f"coalesce({name}.c1, 0)")])
        return slot, f"{kind} JOIN {rows} {name} ON {value} {operator} {name}.c0"

    def table(self, groups: Sequence[Sequence[Box]]) -> str:
        """Each slot's bit strings. A box's bit flips at its first slot, and again past its last."""
        flips = [
            (slot, number, bit)
            for number, group in enumerate(groups)
            for bit, box in enumerate(group)
            for slot in self._span(box.get(self.index))
        ]
        rows = sql.json_rows(json.dumps(flips, separators=(",", ":")), ["INTEGER"] * 3)
        strings = {
            f"bits{number}": f"bit_xor(coalesce(bitstring_agg(c2, 0, {max(len(group) - 1, 0)})"
            f" FILTER (c1 = {number}), {_filled(group, False)})) OVER (ORDER BY slot)"
            for number, group in enumerate(groups)
        }
        return (
            f"(SELECT slot, {sql.select_list(strings)} FROM range({len(self.slots) + 1}) t(slot)"
            f" LEFT JOIN {rows} ON c0 = slot GROUP BY slot)"
        )

    def _span(self, side: Side | None) -> list[int]:
        if side is None:
            return [0]
        if isinstance(side, str):
            return [self.slots[side], self.slots[side] + 1]
        return [0] * math.isinf(side[0]) + [self.slots[edge] for edge in _edges(side)]


def _axes(groups: Sequence[Sequence[Box]]) -> list[_Axis]:
    sides: dict[int, set[Side]] = {}
    for group in groups:
        for box in group:
            for index, side in box.items():
                sides.setdefault(index, set()).add(side)
    axes = []
    for index, distinct in sorted(sides.items()):
        edges = sorted(
            {edge for side in distinct if isinstance(side, tuple) for edge in _edges(side)}
        )
        texts = sorted(side for side in distinct if isinstance(side, str))
        starts: list[str | float] = [*edges, *texts]
        axes.append(_Axis(index, {start: n for n, start in enumerate(starts, 1)}, bool(edges)))
    return axes


def _edges(side: tuple[float, float]) -> list[float]:
    """The first number in a range and the first past it, where it has them."""
    return [edge for edge in (side[0], math.nextafter(side[1], math.inf)) if math.isfinite(edge)]


def _filled(group: Sequence[Box], bit: bool) -> str:
    zeros = f"bitstring('0', {max(len(group), 1)})"
    return f"(~{zeros})" if bit else zeros
