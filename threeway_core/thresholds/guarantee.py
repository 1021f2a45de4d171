"""`guarantee`: the widest regions whose error rates are proved to be within limits.

This is Learn-then-Test (Angelopoulos et al.) with exact binomial tests.
"""

import math
from typing import TYPE_CHECKING, Annotated, ClassVar, Self

from pydantic import Field, model_validator

from threeway_core.model.kinds import Model
from threeway_core.thresholds.learned import LearnedThresholds

if TYPE_CHECKING:
    from threeway_core.thresholds.grid import Array, ThresholdGrid

_MOST_STARTS = 5

Limit = Annotated[
    float | None, Field(ge=1e-9, lt=1, description="a share of the region, such as 0.05 for 5%")
]


class Guarantee(LearnedThresholds):
    """The thresholds that defer least while each error rate is provably within its limit."""

    keyword = "guarantee"
    fewest_cases: ClassVar[int] = 0  # too few prove nothing, which leaves the regions empty

    accept_error: Limit = None
    reject_error: Limit = None
    confidence: Annotated[float, Field(ge=0.5, lt=1, description="such as 0.95")] = 0.95
    calibration: Annotated[
        float, Field(gt=0, lt=1, description="the share of the history kept for the proof")
    ] = 0.5

    @model_validator(mode="after")
    def _has_a_limit(self) -> Self:
        if self.accept_error is None and self.reject_error is None:
            raise ValueError("it needs `accept_error`, `reject_error` or both")
        return self

    @property
    def held_out(self) -> float:
        return self.calibration

    def choose(self, grid: "ThresholdGrid") -> Model:
        limits = {"accept": self.accept_error, "reject": self.reject_error}
        asked = {action: limit for action, limit in limits.items() if limit}
        risk = (1 - self.confidence) / len(asked)
        sizes, errors = grid.size - grid.cases, grid.bad[-1] - grid.bad
        highs = proved(sizes[::-1], errors[::-1], self.accept_error, risk)[::-1]
        lows = proved(grid.cases, grid.good, self.reject_error, risk)
        low, high = grid.best(
            grid.deferred(grid.cases), grid.errors, among=lows[:, None] & highs[None, :]
        )
        cuts = grid.cuts(low, high)
        promise = " and ".join(f"{100 * limit:g}% of {action}s" for action, limit in asked.items())
        how = [
            f"at most {promise} wrong, at {100 * self.confidence:g}% confidence",
            grid.record(low, high),
        ]
        for action, limit in asked.items():
            if (highs if action == "accept" else lows).sum() == 1:
                needed = fewest_to_prove(limit, risk)
                how.append(
                    f"no {action} cut qualifies, so that region is empty"
                    f" (it takes {needed:,} or more cases, even with none wrong)"
                )
        return cuts | {"how": "; ".join(how)}


def fewest_to_prove(limit: float, risk: float) -> int:
    """The fewest cases, none wrong, that prove an error rate within `limit` at that `risk`."""
    return math.ceil(math.log(risk) / math.log1p(-limit))


def proved(sizes: "Array", errors: "Array", limit: float | None, risk: float) -> "Array":
    """Which of these nested regions, the empty one first, have an error rate within `limit`.

    The chance that any is wrongly passed is at most `risk`. Regions are tested from narrow to
    wide, until one fails. So that one early error does not end it all, the risk is shared among
    a few starts, and a run of passes carries its share on to the next (Wiens's fallback).
    """
    import numpy as np
    from scipy.special import bdtr

    passes: Array = sizes == 0
    total = int(sizes[-1])
    if limit is None or total < fewest_to_prove(limit, risk):
        return passes
    count = min(max(int(math.log2(total / fewest_to_prove(limit, risk))), 1), _MOST_STARTS)
    first = fewest_to_prove(limit, risk / count)
    starts = np.searchsorted(sizes, np.geomspace(first, total, count, endpoint=False).round())
    shares = np.bincount(starts, minlength=len(sizes)) * risk / count
    level = 0.0
    for index, chance in enumerate(bdtr(errors, sizes, limit)[1:], 1):
        level += shares[index]
        passes[index] = level > 0 and chance <= level
        level *= passes[index]
    return passes
