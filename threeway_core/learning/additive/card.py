"""Learns a scorecard: fine bins, smoothed points, and then as few bins as keep those points."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from threeway_core.learning.additive.bins import FineBins, level_bins, merged, number_bins
from threeway_core.learning.additive.regression import fit_additive
from threeway_core.learning.encoding import Encoded
from threeway_core.model.kinds import Model

_DIGITS = 3  # the points that a person reads are the very ones that are added
_FINE_BINS, _FEWEST_FINE_BINS, _FINE_BINS_IN_ALL = 24, 6, 1200


def fit_card(
    cases: Encoded, takes_empty: Sequence[bool], directions: Sequence[int], most_bins: int
) -> Model:
    """The `average` log-odds, and the `tables` of each attribute's bins and points."""
    fineness = min(_FINE_BINS, max(_FEWEST_FINE_BINS, _FINE_BINS_IN_ALL // len(takes_empty)))
    numbers = zip(cases.numbers.T, takes_empty, directions, strict=False)
    categories = zip(cases.codes, cases.levels, takes_empty[len(directions) :], strict=True)
    attributes = [
        number_bins(values, max(fineness, most_bins), has_empty, direction)
        for values, has_empty, direction in numbers
    ]
    attributes += [level_bins(*category) for category in categories]
    weights = cases.relative_weights()
    with threadpool_limits(1):  # threads would change the order of sums
        fit = fit_additive(attributes, cases.good, weights)
    average, tables = fit.average, []
    for bins, points, information in zip(attributes, fit.points, fit.information, strict=True):
        groups = merged(bins, points, information, most_bins)
        table = _ranges(bins, groups)
        groups += [[bins.count]] * bins.has_empty
        means = np.array([np.average(points[one], weights=information[one]) for one in groups])
        centre = np.average(means, weights=_summed(bins.totals(weights), groups))
        average += centre
        table["points"] = (np.round(means - centre, _DIGITS) + 0.0).tolist()
        table["cases"] = _summed(bins.totals(), groups)
        table["good"] = _summed(bins.totals(cases.good).astype(int), groups)
        tables.append(table)
    return {"average": round(float(average), _DIGITS), "tables": tables}


def _ranges(bins: FineBins, groups: list[list[int]]) -> Model:
    if bins.members is not None:
        levels = [sorted(level for one in group for level in bins.members[one]) for group in groups]
        return {"levels": levels}
    assert bins.cuts is not None
    return {"cuts": [bins.cuts[group[0] - 1] for group in groups[1:]]}


def _summed(totals: Any, groups: list[list[int]]) -> list[Any]:
    return [totals[group].sum().item() for group in groups]
