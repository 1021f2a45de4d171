"""Cuts an attribute into fine bins, and merges those whose points turn out alike."""

from dataclasses import dataclass
from typing import Any

import numpy as np

_FEWEST_IN_A_BIN = 5
_TAILS = np.array([0.002, 0.005, 0.01, 0.99, 0.995, 0.998])  # risk often lies in the last percent
_MOST_OWN_LEVELS = 100
_NEGLIGIBLE = 0.05  # the deviance that a merge may cost even when there are few enough bins


@dataclass(frozen=True)
class FineBins:
    """One attribute's bins. A bin for empty cells, if it has one, follows the `count` others."""

    codes: Any  # each case's bin; -1 for an empty cell that has none
    count: int
    has_empty: bool
    cuts: list[float] | None = None  # of a number: where each bin but the first starts
    members: list[list[str]] | None = None  # of a category: each bin's levels
    direction: int = 0  # 1 where points may only rise with the number, and -1 only fall

    @property
    def size(self) -> int:
        """The number of bins, with that for empty cells."""
        return self.count + self.has_empty

    def totals(self, values: Any = None) -> Any:
        """The sum of the cases' `values` in each bin, or else the number of cases."""
        return np.bincount(self.codes + 1, values, self.size + 1)[1:]


def number_bins(values: Any, most: int, has_empty: bool, direction: int) -> FineBins:
    """About `most` bins of like size, cut at round numbers. They never see the outcome."""
    is_empty = np.isnan(values)
    cuts = even_cuts(np.sort(values[~is_empty]), most)
    codes = np.searchsorted(cuts, values, side="right")
    codes[is_empty] = len(cuts) + 1 if has_empty else -1
    return FineBins(codes, len(cuts) + 1, has_empty, cuts=cuts, direction=direction)


def even_cuts(ordered: Any, most: int) -> list[float]:
    """Round numbers that part sorted values into about `most` bins, and finer at the ends."""
    values, starts = np.unique(ordered, return_index=True)
    places = np.arange(1, len(values))
    if len(values) > most:
        wanted = len(ordered) * np.r_[np.arange(1, most) / most, _TAILS]
        # A value that many cases share, such as 0, gets a bin to itself.
        common = np.flatnonzero(np.diff(starts, append=len(ordered)) > len(ordered) / most)
        places = np.intersect1d(places, np.r_[starts.searchsorted(wanted), common, common + 1])
    cuts, last = [], 0
    for place in places:
        start = starts[place]
        slack = min(len(ordered) / most, start, len(ordered) - start) / 4
        rounded = (float(f"{values[place]:.{digits}g}") + 0.0 for digits in range(1, 18))
        cut = next(one for one in rounded if abs(ordered.searchsorted(one) - start) <= slack)
        start = ordered.searchsorted(cut)
        if min(start - last, len(ordered) - start) >= min(_FEWEST_IN_A_BIN, len(ordered) / 10):
            cuts.append(cut)
            last = start
    return cuts


def level_bins(codes: Any, levels: list[str], has_empty: bool) -> FineBins:
    """A bin for each of the commonest levels, and one for all the rest."""
    counts = np.bincount(codes[codes >= 0], minlength=len(levels))
    bins = np.minimum(np.argsort(np.argsort(-counts, kind="stable")), _MOST_OWN_LEVELS)
    count = int(bins.max()) + 1
    members = [[levels[n] for n in np.flatnonzero(bins == one)] for one in range(count)]
    return FineBins(np.r_[bins, count if has_empty else -1][codes], count, has_empty, None, members)


def merged(bins: FineBins, points: Any, information: Any, most: int) -> list[list[int]]:
    """At most `most` groups of neighbours: in value for a number, in points for a category."""
    order = range(bins.count) if bins.members is None else np.argsort(points[: bins.count])
    groups = [[int(one)] for one in order]
    while len(groups) > 1:
        masses = np.array([information[group].sum() for group in groups])
        means = np.array([points[group] @ information[group] for group in groups]) / masses
        costs = np.diff(means) ** 2 / (1 / masses[:-1] + 1 / masses[1:])
        at = int(np.argmin(costs))
        if len(groups) <= most and costs[at] > _NEGLIGIBLE:
            break
        groups[at : at + 2] = [groups[at] + groups[at + 1]]
    return groups
