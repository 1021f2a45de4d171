"""Chooses the attributes of a first spec, by how well they predict a case from the other cases."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from threeway.authoring.data_profile import Candidate

_MOST_ATTRIBUTES = 4
_BAND_COUNTS = (2, 3, 4, 6, 10)
# A gain is a share of the squared error made by knowing nothing. Times the number of cases it is
# roughly a chi-squared, which tells it from luck.
_LEAST_GAIN, _BEYOND_LUCK, _WELL_BEYOND_LUCK = 0.005, 4, 12
_STRONG, _GIVES_AWAY = 0.5, 0.85
_FEWEST_TO_SUSPECT = 20

_Codes = NDArray[np.int64]  # each case's class, from 0; -1 where a value is missing


@dataclass(frozen=True)
class Grouping:
    """One way to divide the cases by a column: by its values, or into bands."""

    column: Candidate
    cuts: tuple[float, ...]  # none where each value is a class
    codes: _Codes


@dataclass(frozen=True)
class Choice:
    """The attributes chosen for a first spec, and what was noticed in choosing them."""

    attributes: list[Grouping]
    min_support: int
    suspects: list[str]  # columns that give the outcome away
    strong: list[str]  # those, and others that tell most of it by themselves
    is_weak: bool
    examples: list[int]  # a case of the best class, of the worst, and of the most doubtful


def choose(candidates: Sequence[Candidate], is_good: Sequence[bool]) -> Choice:
    """Pick the groupings of columns that together best predict which cases are good."""
    good = np.array(is_good, dtype=float)
    support = 30 if len(good) >= 5000 else min(10, max(2, len(good) // 20))
    judged = candidates if len(good) >= _FEWEST_TO_SUSPECT else []
    alone = {column.name: _gain_alone(column, good) for column in judged}
    suspects = [name for name, gain in alone.items() if gain >= _GIVES_AWAY]
    strong = [name for name, gain in alone.items() if gain >= _STRONG]
    groupings = [grouping for column in candidates for grouping in _groupings(column)]
    chosen, gain = _best([g for g in groupings if g.column.name not in suspects], good, support)
    if suspects and gain * len(good) < _WELL_BEYOND_LUCK:  # then they may be the very rule
        chosen, gain = _best(groupings, good, support)
    is_weak = gain * len(good) < _WELL_BEYOND_LUCK
    return Choice(chosen, support, suspects, strong, is_weak, _examples(chosen, good, support))


def _best(
    groupings: list[Grouping], good: NDArray[np.float64], support: int
) -> tuple[list[Grouping], float]:
    """Fine bands use up the cases and crowd out other attributes, so they must earn their place."""
    best: tuple[list[Grouping], float] = [], -np.inf
    for bands in _BAND_COUNTS:
        chosen, gain = _forward([g for g in groupings if len(g.cuts) < bands], good, support)
        if chosen and gain >= best[1] + _enough(good):
            best = chosen, gain
    return best


def _enough(good: NDArray[np.float64]) -> float:
    return max(_LEAST_GAIN, _BEYOND_LUCK / len(good))


def _forward(
    groupings: list[Grouping], good: NDArray[np.float64], support: int
) -> tuple[list[Grouping], float]:
    """Add the attribute that helps most, for as long as one helps."""
    chosen: list[Grouping] = []
    gain = 0.0
    while groupings and len(chosen) < _MOST_ATTRIBUTES:
        classes = _classes(chosen, len(good))
        gains = [_gain(_crossed(classes, one.codes), good, support) for one in groupings]
        best = groupings[int(np.argmax(gains))]
        if chosen and max(gains) < gain + _enough(good):
            break
        chosen, gain = [*chosen, best], max(gains)
        groupings = [one for one in groupings if one.column is not best.column]
    return chosen, gain


def _classes(groupings: list[Grouping], size: int) -> _Codes:
    classes: _Codes = np.zeros(size, dtype=np.int64)
    for grouping in groupings:
        classes = _crossed(classes, grouping.codes)
    return classes


def _crossed(first: _Codes, second: _Codes) -> _Codes:
    return np.where((first < 0) | (second < 0), -1, first * (second.max() + 1) + second)


def _tallies(codes: _Codes, good: NDArray[np.float64]) -> tuple[NDArray[np.float64], _Codes]:
    """For each case, the good cases and all the cases of its class. A missing value has none."""
    places = codes + 1
    goods = np.bincount(places, good).astype(float)
    return goods[places], np.bincount(places)[places] * (codes >= 0)


def _gain(codes: _Codes, good: NDArray[np.float64], support: int) -> float:
    """Each case is left out of its own class, so an attribute gains nothing by being fine."""
    goods, sizes = _tallies(codes, good)
    others = sizes - 1
    guess = np.where(others >= support, (goods - good) / np.maximum(others, 1), good.mean())
    return float(1 - np.mean((guess - good) ** 2) / max(good.var(), 1e-12))


def _groupings(column: Candidate) -> Iterator[Grouping]:
    if not column.is_number:
        known = sorted({str(value) for value in column.values if value is not None})
        places: dict[object, int] = {value: place for place, value in enumerate(known)}
        yield Grouping(column, (), np.array([places.get(value, -1) for value in column.values]))
        return
    numbers = np.array(column.values, dtype=float)
    ordered = np.sort(numbers[~np.isnan(numbers)])
    for cuts in filter(None, dict.fromkeys(_even_cuts(ordered, n) for n in _BAND_COUNTS)):
        yield Grouping(column, cuts, _banded(numbers, cuts))


def _banded(numbers: NDArray[np.float64], cuts: Sequence[float]) -> _Codes:
    return np.where(np.isnan(numbers), -1, np.searchsorted(cuts, numbers, side="right"))


def _even_cuts(ordered: NDArray[np.float64], bands: int) -> tuple[float, ...]:
    """Round numbers that give bands of like size. They never see the outcome."""
    values, starts = np.unique(ordered, return_index=True)
    cuts = set()
    for band in range(1, bands if len(values) > 1 else 0):
        place = 1 + int(np.argmin(np.abs(starts[1:] - len(ordered) * band / bands)))
        rounded = (float(f"{values[place]:.{digits}g}") for digits in range(1, 18))
        slack = len(ordered) / 50
        cuts.add(next(c for c in rounded if abs(ordered.searchsorted(c) - starts[place]) <= slack))
    return tuple(sorted(cuts))


def _gain_alone(column: Candidate, good: NDArray[np.float64]) -> float:
    """What a column tells by its values, by one cut of them, or just by being empty."""
    ways = [grouping.codes for grouping in _groupings(column)]
    if column.is_number and any(value is not None for value in column.values):
        numbers = np.array(column.values, dtype=float)
        order = np.argsort(numbers)[: np.count_nonzero(~np.isnan(numbers))]
        # The running excess of good cases peaks at the cut that best tells the outcomes apart.
        excess = np.abs(np.cumsum(good[order] - good[order].mean()))
        last = numbers[order[int(np.argmax(excess))]]
        ways += [_banded(numbers, [cut]) for cut in (last, float(np.nextafter(last, np.inf)))]
    return max(_gain(codes + 1, good, 1) for codes in ways) if ways else 0


def _examples(chosen: list[Grouping], good: NDArray[np.float64], support: int) -> list[int]:
    goods, sizes = _tallies(_classes(chosen, len(good)), good)
    known = np.flatnonzero(sizes >= support)
    if not len(known):
        return []
    shares = ((goods + good.mean()) / (sizes + 1))[known]
    picks = np.argmax(shares), np.argmin(shares), np.argmin(np.abs(shares - good.mean()))
    return list(dict.fromkeys(int(known[pick]) for pick in picks))
