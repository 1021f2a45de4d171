"""Cases in the order of their scores, summed so that every pair of cuts can be weighed at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from threeway_core.rounding import slack

Array = NDArray[Any]

MOST_RUNGS = 1000  # past that many different scores, cuts are tried at even steps of the cases


@dataclass(frozen=True)
class ThresholdGrid:
    """Running totals of scored cases, at every cut that is worth trying.

    A rung is a group of neighbouring scores that no cut parts, and a cut is a number of rungs,
    counted from the lowest score.

    The pair (low, high) rejects the rungs below `low`, and accepts those from `high` up. A table
    over all pairs is indexed in that order. Each running total has one entry for each cut.
    """

    lowest: Array  # score of each rung
    highest: Array
    cases: Array  # below each cut
    good: Array
    amounts: Sequence[Array]

    @classmethod
    def of(
        cls, scores: Array, good: Array, amounts: Sequence[Array] = (), marks: Sequence[float] = ()
    ) -> "ThresholdGrid":
        """The grid of some cases. No rung spans one of `marks`, which must be sorted."""
        order = np.argsort(scores, kind="stable")
        scores, count = scores[order], len(scores)
        # No cut can part two scores that a comparison takes for equal.
        starts = (
            np.flatnonzero(np.diff(scores) > 2 * slack(float(np.abs(scores).max(initial=0)))) + 1
        )
        if len(starts) >= MOST_RUNGS:
            # Rounding down as well as up keeps both ends of a large tie.
            after = np.searchsorted(starts, np.linspace(0, count, MOST_RUNGS + 1)[1:-1])
            ends = starts[np.clip([after - 1, after], 0, len(starts) - 1)]
            is_large = ends[1] - ends[0] > count / MOST_RUNGS
            is_marked = np.diff(
                np.searchsorted(marks, scores[[starts - 1, starts]], "right"), axis=0
            )
            starts = np.concatenate([ends[0][is_large], ends[1], starts[is_marked[0] > 0]])
        cuts = np.unique(np.concatenate([[0], starts, [count]])).astype(int)

        def running(values: Array) -> Array:
            totals: Array = np.concatenate([[0], np.cumsum(values[order])])[cuts]
            return totals

        totals = [running(amount) for amount in amounts]
        return cls(scores[cuts[:-1]], scores[cuts[1:] - 1], cuts, running(good), totals)

    @property
    def rungs(self) -> int:
        """The number of rungs, which is also the highest cut."""
        return len(self.lowest)

    @property
    def size(self) -> int:
        """The number of cases."""
        return int(self.cases[-1])

    @property
    def bad(self) -> Array:
        """The number of bad cases below each cut."""
        bad: Array = self.cases - self.good
        return bad

    def rejected(self, running: Array) -> Array:
        """For each pair of cuts, the part of a running total that it rejects."""
        return running[:, None]

    def accepted(self, running: Array) -> Array:
        """For each pair of cuts, the part of a running total that it accepts."""
        above: Array = running[-1] - running[None, :]
        return above

    def deferred(self, running: Array) -> Array:
        """For each pair of cuts, the part of a running total that it defers."""
        between: Array = running[None, :] - running[:, None]
        return between

    @property
    def errors(self) -> Array:
        """For each pair of cuts, the good cases rejected plus the bad ones accepted."""
        errors: Array = self.rejected(self.good) + self.accepted(self.bad)
        return errors

    @property
    def losses(self) -> Array:
        """Each pair's total loss, if `amounts` are the costs of accept, reject and defer."""
        accept, reject, defer = self.amounts
        losses: Array = self.accepted(accept) + self.rejected(reject) + self.deferred(defer)
        return losses

    def best(self, *costs: Array, among: Array | bool = True) -> tuple[int, int]:
        """The pair with the least of each cost in turn. Then the fewest accepted, and rejected."""
        is_left = (self.deferred(self.cases) >= 0) & among
        for cost in costs:
            least = np.where(is_left, cost, np.inf).min()
            is_left &= cost <= least + max(1e-12, 1e-11 * abs(least))
        high = np.flatnonzero(is_left.any(axis=0))[-1]
        return int(is_left[:, high].argmax()), int(high)

    def cut_below(self, score: float) -> int:
        """The cut that has the lower scores under it. `score` should be one of the marks."""
        return int(np.searchsorted(self.highest, score))

    def cuts(self, low: int, high: int, meeting: bool = False) -> dict[str, float | None]:
        """The last score inside each region, or None where it is empty.

        With `meeting`, regions that have no case between them meet halfway, and leave no gap.
        """
        if meeting and 0 < low == high < self.rungs:
            middle = float(self.highest[low - 1] / 2 + self.lowest[low] / 2)
            return {"accept": middle, "reject": middle}
        return {
            "accept": float(self.lowest[high]) if high < self.rungs else None,
            "reject": float(self.highest[low - 1]) if low else None,
        }

    def record(self, low: int, high: int) -> str:
        """What the pair does to these cases, in words."""
        accepted, rejected = self.size - self.cases[high], self.cases[low]
        return (
            f"of {self.size:,} past cases it accepts {accepted:,}"
            f" ({self.bad[-1] - self.bad[high]:,} bad) and rejects {rejected:,}"
            f" ({self.good[low]:,} good)"
        )
