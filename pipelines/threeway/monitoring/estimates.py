"""Figures with their uncertainty: intervals for chance, and bounds for what is not known.

Each interval is a 95% score interval, so that none shrinks to a point in a small group.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist

from threeway_core.learning.confidence import wilson_interval

_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Estimate:
    """A measured value, with its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Extremes:
    """The least and the most that a figure can be, however the unknown outcomes turn out."""

    least: float
    most: float


@dataclass(frozen=True)
class OutcomeShare:
    """The share of some items that turned out one way, where not every outcome is known."""

    items: int
    known: int
    count: int  # of the known
    among_known: Estimate | None
    bounds: Extremes  # among all the items

    @classmethod
    def of(cls, count: int, known: int, items: int) -> "OutcomeShare":
        """The share from its counts. There is at least one item."""
        bounds = Extremes(count / items, (count + items - known) / items)
        return cls(items, known, count, proportion(count, known) if known else None, bounds)


def proportion(count: float, total: float) -> Estimate:
    """A share, with Wilson's interval."""
    low, high = wilson_interval(count, total)
    return Estimate(count / total, low if count else 0.0, high if count < total else 1.0)


def ratio(above: Estimate, below: Estimate) -> Estimate | None:
    """The ratio of two independent shares, with the interval that theirs imply (MOVER-R)."""
    if not below.value:
        return None
    return Estimate(above.value / below.value, _least(above, below), 1 / _least(below, above))


def _least(above: Estimate, below: Estimate) -> float:
    product = above.value * below.value
    ours = above.low * (2 * above.value - above.low)
    theirs = below.high * (2 * below.value - below.high)
    return ours and ours / (product + math.sqrt(product**2 - ours * theirs))


def gini_estimate(auc: float, good: int, bad: int) -> Estimate:
    """The Gini coefficient for an area under the ROC curve, with Newcombe's score interval."""

    def is_plausible(area: float) -> bool:
        shape = (1 - area) / (2 - area) + area / (1 + area)
        variance = area * (1 - area) * (1 + ((good + bad) / 2 - 1) * shape) / (good * bad)
        return (area - auc) ** 2 <= _Z**2 * variance

    def edge(outside: float) -> float:
        inside = auc
        for _ in range(50):
            middle = (inside + outside) / 2
            inside, outside = (middle, outside) if is_plausible(middle) else (inside, middle)
        return 2 * inside - 1

    return Estimate(2 * auc - 1, edge(0), edge(1))


def stability_noise(before: int, now: int, bins: int) -> float:
    """The stability index that two samples of one population exceed one time in twenty.

    It is then about chi-squared times (1/before + 1/now). The quantile is Wilson and Hilferty's.
    """
    if bins < 2:
        return 0
    spread = 2 / (9 * (bins - 1))
    quantile = (bins - 1) * (1 - spread + NormalDist().inv_cdf(0.95) * math.sqrt(spread)) ** 3
    return quantile * (1 / before + 1 / now)
