"""Rules made of bounds: one side of a criterion for dominance, both sides for intervals."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from threeway_core.roughsets.bitsets import to_bits, to_flags
from threeway_core.roughsets.criteria import Axis, heights
from threeway_core.roughsets.rule import Condition, Rule
from threeway_core.roughsets.table import Flags, Integers
from threeway_core.roughsets.target import CERTAIN, Consistency, Target


class _Cone(NamedTuple):
    floors: dict[int, float]  # By the index of the axis.
    support: int
    matched: int


class BoundRules:
    """A search for the rules of one conclusion, which the cases `inside` fit."""

    def __init__(
        self, axes: Sequence[Axis], inside: Flags, consistency: Consistency = CERTAIN
    ) -> None:
        self.axes = axes
        self.inside = inside
        self.corners = heights(axes, len(inside))
        self.heights = np.where(np.isnan(self.corners), np.inf, self.corners)
        self.target = Target(to_bits(inside), to_bits(~inside), consistency)

    def covering(self, seeds: Integers, conclusion: Condition, min_support: int) -> list[Rule]:
        """Rules that cover the seeds, the best supported first. Each seed's own cone must hold."""
        cones = []
        times_covered = np.zeros(len(self.inside), np.intp)
        tried = np.zeros(len(self.inside), np.bool_)
        for seed in seeds.tolist():
            if tried[seed]:
                continue
            cone = self._grown(seed)
            covered = self._cases(cone.floors)
            tried |= covered
            if self._witnesses(cone, covered) >= min_support:
                times_covered += covered
                cones.append(cone)
        needed = self._needed(cones, seeds, times_covered[seeds])
        return [
            Rule(self._conditions(cone.floors), conclusion, cone.support, cone.matched)
            for cone in sorted(needed, key=lambda cone: -cone.support)
        ]

    def _witnesses(self, cone: _Cone, covered: Flags) -> int:
        """How many cases support a cone by having a value for each of its bounds.

        A case that lacks a value fits any bound on it, so it shows nothing about that bound.
        """
        has_values = ~np.isnan(self.corners[list(cone.floors)]).any(axis=0)
        return int((covered & self.inside & has_values).sum())

    def _needed(
        self, cones: list[_Cone], seeds: Integers, times_covered: Integers
    ) -> Iterator[_Cone]:
        """Drops, from the weakest up, each cone whose seeds all have another."""
        for cone in sorted(cones, key=lambda cone: cone.support):
            covered = self._cases(cone.floors)[seeds]
            if (covered & (times_covered == 1)).any():
                yield cone
            else:
                times_covered = times_covered - covered

    def _grown(self, seed: int) -> _Cone:
        """The seed's cone, with needless floors dropped and the others as low as they can go."""
        floors = self.corners[:, seed].copy()
        above = [to_bits(row) for row in ~(self.heights < floors[:, None])]
        indices = self.target.needed(above)
        while True:
            lowered = False
            for index in indices:
                others = self.target.matched(above[other] for other in indices if other != index)
                floor = self._lowest_floor(index, others & above[index], others & ~above[index])
                if floor is not None:
                    floors[index], above[index] = floor, to_bits(self.heights[index] >= floor)
                    lowered = True
            # Where exceptions are allowed, the cases just gained may pay for more of them.
            if not lowered or self.target.consistency == CERTAIN:
                break
            indices = self.target.without_needless(indices, above)
        matched = self.target.matched(above[index] for index in indices)
        support = (matched & self.target.inside).bit_count()
        return _Cone({index: floors[index] for index in indices}, support, matched.bit_count())

    def _lowest_floor(self, index: int, matched: int, below: int) -> float | None:
        """The lowest height, of a fitting case in `below`, down to which the rule still holds."""
        if not below & self.target.inside:
            return None
        cases = np.flatnonzero(to_flags(below, len(self.inside)))
        levels, fits = self.heights[index, cases], self.inside[cases]
        right, wrong = np.sort(levels[fits]), np.sort(levels[~fits])
        holds = self.target.consistency.allows(
            (matched & self.target.inside).bit_count() + len(right) - right.searchsorted(right),
            (matched & self.target.outside).bit_count() + len(wrong) - wrong.searchsorted(right),
            self.target.outside_count,
        )
        return float(right[holds.argmax()]) if holds.any() else None

    def _cases(self, floors: dict[int, float]) -> Flags:
        cases = np.ones(len(self.inside), np.bool_)
        for index, floor in floors.items():
            cases &= self.heights[index] >= floor
        return cases

    def _conditions(self, floors: dict[int, float]) -> tuple[Condition, ...]:
        """The floors as conditions, in which two bounds of one attribute read as `between`."""
        conditions: dict[tuple[str, str | None], Condition] = {}
        for index, floor in floors.items():
            axis = self.axes[index]
            bound = axis.at_least(floor)
            other = conditions.get((axis.attribute, axis.part))
            if other is not None:
                low, high = (bound, other) if bound.relation == ">=" else (other, bound)
                bound = between(axis.attribute, low.value, high.value, axis.part)
            conditions[axis.attribute, axis.part] = bound
        return tuple(conditions.values())


def between(attribute: str, low: object, high: object, part: str | None = None) -> Condition:
    """The condition that a value is from `low` to `high`: an equality where they are the same."""
    if low == high:
        return Condition(attribute, "=", low, part)
    return Condition(attribute, "between", (low, high), part)
