"""Finds the columns that give the outcome away, and ranks the rest, for a first spec.

No column is chosen for predicting well, so a backtest of the spec has nothing to be flattered by.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from threeway.authoring.data_profile import CandidateColumn
from threeway_core.learning.additive.bins import even_cuts

_BAND_COUNTS = (4, 10)
# A gain is a share of the squared error made by knowing nothing. Times the number of cases it is
# roughly a chi-squared, which tells it from luck.
_BEYOND_LUCK = 12
_STRONG, _GIVES_AWAY = 0.5, 0.85
_FEWEST_TO_SUSPECT = 20
_MOST_SHOWN = 6

_Codes = NDArray[np.int64]  # each case's class, from 0, which is that of an empty cell


@dataclass(frozen=True)
class Choice:
    """The attributes of a first spec, and what was noticed of them."""

    attributes: list[CandidateColumn]
    shown: list[str]  # the few that tell most, for a person to see
    suspects: list[str]  # columns that give the outcome away
    strong: list[str]  # those, and others that tell most of it by themselves
    is_weak: bool


def choose(candidates: Sequence[CandidateColumn], is_good: Sequence[bool]) -> Choice:
    """Every candidate that does not give the outcome away."""
    good = np.array(is_good, dtype=float)
    gains = {one.name: max(_gain(way, good) for way in _classes(one, good)) for one in candidates}
    judged = candidates if len(good) >= _FEWEST_TO_SUSPECT else []
    suspects = [
        one.name for one in judged if gains[one.name] >= _GIVES_AWAY or _follows_outcome(one, good)
    ]
    strong = [one.name for one in judged if gains[one.name] >= _STRONG or one.name in suspects]

    def is_weak(columns: Sequence[CandidateColumn]) -> bool:
        return all(gains[one.name] * len(good) < _BEYOND_LUCK for one in columns)

    chosen = [one for one in candidates if one.name not in suspects]
    if is_weak(chosen):  # then a suspect may be the very rule
        chosen = list(candidates)
    shown = sorted((one.name for one in chosen), key=lambda name: -gains[name])[:_MOST_SHOWN]
    return Choice(chosen, shown, suspects, strong, is_weak(chosen))


def _gain(codes: _Codes, good: NDArray[np.float64]) -> float:
    """Each case is left out of its own class, so a column gains nothing by being fine."""
    goods, others = np.bincount(codes, good)[codes] - good, np.bincount(codes)[codes] - 1
    guess = np.where(others > 0, goods / np.maximum(others, 1), good.mean())
    return float(1 - np.mean((guess - good) ** 2) / max(good.var(), 1e-12))


def _by_value(column: CandidateColumn) -> _Codes:
    places: dict[object, int] = {None: 0}
    return np.array([places.setdefault(value, len(places)) for value in column.values])


def _classes(column: CandidateColumn, good: NDArray[np.float64]) -> Iterator[_Codes]:
    """The ways to divide the cases: by value, or into even bands, or by the one best cut."""
    if not column.is_number:
        yield _by_value(column)
        return
    numbers = np.array(column.values, dtype=float)
    order = np.argsort(numbers)[: np.count_nonzero(~np.isnan(numbers))]
    ways = [even_cuts(numbers[order], bands) for bands in _BAND_COUNTS]
    if len(order):
        # The running excess of good cases peaks at the cut that best tells the outcomes apart.
        excess = np.abs(np.cumsum(good[order] - good[order].mean()))
        last = numbers[order[int(np.argmax(excess))]]
        ways += [[last], [float(np.nextafter(last, np.inf))]]
    for cuts in ways:
        yield np.where(np.isnan(numbers), 0, 1 + np.searchsorted(cuts, numbers, side="right"))


def _follows_outcome(column: CandidateColumn, good: NDArray[np.float64]) -> bool:
    """Whether it is 0 or empty for one outcome and often set for the other, as recoveries are."""
    is_set = np.array([value not in (None, 0, "0", "0.0") for value in column.values])
    for side in (good == 1, good == 0):
        own, stray = (is_set & side).sum(), (is_set & ~side).sum()
        # So many that the other outcome would have had its share of them, were it luck.
        is_many = own * (~side).mean() >= _FEWEST_TO_SUSPECT and own >= side.sum() / 4
        if is_many and stray <= min(own, (~side).sum()) / 200:
            return True
    return False
