"""The choice of the few conditions that a rule needs. Sets of cases are bit sets here."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import and_
from typing import Any

from threeway_core.errors import ThreewayError


@dataclass(frozen=True)
class Consistency:
    """How many exceptions a granule or a rule may have. The default allows none.

    `level` is the least share of its cases that must fit the conclusion. `epsilon` is the largest
    share of all the cases that do not fit which it may take in.
    """

    level: float = 1
    epsilon: float | None = None

    def __post_init__(self) -> None:
        if not 0 < self.level <= 1:
            raise ThreewayError(f"consistency must be above 0 and at most 1; got {self.level}")
        if self.epsilon is not None and not 0 <= self.epsilon < 1:
            raise ThreewayError(f"epsilon must be at least 0 and below 1; got {self.epsilon}")
        if self.epsilon is not None and self.level != 1:
            raise ThreewayError("consistency and epsilon measure the same thing: give one of them")

    def allows(self, right: Any, wrong: Any, all_wrong: int) -> Any:
        """Whether so many right and wrong cases are consistent enough. Counts may be arrays."""
        if self.epsilon is None:
            return right / (right + wrong) >= self.level
        return wrong / max(all_wrong, 1) <= self.epsilon


CERTAIN = Consistency()


class Target:
    """What a rule is to conclude: the cases `inside` fit it, and those `outside` do not."""

    def __init__(self, inside: int, outside: int, consistency: Consistency = CERTAIN) -> None:
        self.inside = inside
        self.outside = outside
        self.outside_count = outside.bit_count()
        self.consistency = consistency

    def matched(self, conditions: Iterable[int]) -> int:
        """The cases that meet all of the conditions."""
        return reduce(and_, conditions, self.inside | self.outside)

    def holds(self, matched: int) -> bool:
        """Whether a rule that matches those cases is consistent enough."""
        wrong = matched & self.outside
        if not wrong or self.consistency == CERTAIN:
            return not wrong
        right = (matched & self.inside).bit_count()
        return bool(self.consistency.allows(right, wrong.bit_count(), self.outside_count))

    def needed(self, conditions: Sequence[int]) -> list[int]:
        """The indices of a few conditions that make a rule, given that all of them do."""
        matched = self.matched([])
        unused = dict(enumerate(conditions))
        chosen: list[int] = []
        while not self.holds(matched):
            right, wrong = matched & self.inside, matched & self.outside
            before = right.bit_count() / matched.bit_count()
            gains = {
                index: _gain(met & right, met & wrong, before) for index, met in unused.items()
            }
            chosen.append(max(gains, key=gains.__getitem__))
            matched &= unused.pop(chosen[-1])
        return self.without_needless(chosen, conditions)

    def without_needless(self, chosen: list[int], conditions: Sequence[int]) -> list[int]:
        """The `chosen` indices, sorted, less each condition that the rule holds without."""
        for index in chosen:
            others = [other for other in chosen if other != index]
            if self.holds(self.matched(conditions[other] for other in others)):
                return self.without_needless(others, conditions)
        return sorted(chosen)


def _gain(right: int, wrong: int, precision_before: float) -> float:
    """Quinlan's FOIL gain: it favours precision, but not at the price of most of the support."""
    support = right.bit_count()
    return support * math.log(support / (support + wrong.bit_count()) / precision_before)
