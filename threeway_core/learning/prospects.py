"""Learns what becomes of the cases that a stage passes on, as smooth curves over its chance."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, logit

Array = NDArray[Any]

_KNOTS = 41
_MOST_PROFILES = 16
_SAME_PROFILE = 0.01  # on the scale of `profile_of`, on which this is about 1%


@dataclass(frozen=True)
class PassedCases:
    """Past cases that were all passed on, and put through the rest of the spec."""

    chance: Array  # at the stage that passed them
    last_chance: Array
    accepted: Array  # in the end
    good: Array
    weight: Array
    bought: Sequence[Array]  # of each evidence


def typical_rows(profiles: Array) -> list[int]:
    """A few rows such that every other is near one of them, by cutting the widest group in two."""
    groups = [np.arange(len(profiles))]
    while len(groups) < _MOST_PROFILES:
        spreads = [profiles[rows].std(axis=0) for rows in groups]
        # A root, so that the rare item with much at stake has a profile too.
        sizes = [
            len(rows) ** 0.25 * spread.max() if spread.max(initial=0) > _SAME_PROFILE else 0
            for rows, spread in zip(groups, spreads, strict=True)
        ]
        if not any(sizes):
            break
        widest = int(np.argmax(sizes))
        rows = groups.pop(widest)
        along = profiles[rows, spreads[widest].argmax()]
        groups += [rows[along <= along.mean()], rows[along > along.mean()]]
    distances = (np.square(profiles[rows] - profiles[rows].mean(axis=0)) for rows in groups)
    return sorted(
        int(rows[far.sum(axis=1).argmin()]) for rows, far in zip(groups, distances, strict=True)
    )


class ChanceAxis:
    """The chances of a stage, laid out from 0 to 1 so that each stretch teaches about as much.

    Half of the axis goes by the number of cases, and half by how uncertain they are. So where bad
    cases are rare, the few low chances are not smoothed away among the many high ones.
    """

    def __init__(self, chances: Array) -> None:
        self._chances, counts = np.unique(chances.round(9), return_counts=True)
        doubt = counts * (self._chances * (1 - self._chances) + 1e-9)
        widths = (counts / counts.sum() + doubt / doubt.sum()) / 2
        self._places = np.cumsum(widths) - widths / 2
        marks = np.linspace(self._places[0], self._places[-1], _KNOTS)
        nearest = np.searchsorted(self._places, marks).clip(max=len(counts) - 1)
        self.knots: Array = self._chances[nearest if len(counts) > _KNOTS else slice(None)]
        self.knots = np.unique(self.knots)

    def smoothed(self, cases: PassedCases, values: Array) -> Array:
        """Each column of `values` at each knot, by local linear regression on the chance."""
        places = np.interp(cases.chance, self._chances, self._places)
        width = 0.3 * len(places) ** -0.2
        found = []
        for knot in np.interp(self.knots, self._chances, self._places):
            offsets = (places - knot) / width
            weights = cases.weight * np.exp((np.square(offsets).min() - np.square(offsets)) / 2)
            weights /= weights.sum()
            centre = weights @ offsets
            # The constant keeps the line level where the cases nearby all have one chance.
            tilt = centre / (weights @ np.square(offsets - centre) + 0.01)
            found.append((weights * (1 - tilt * (offsets - centre))) @ values)
        return np.array(found)


def prospects(cases: PassedCases, axis: ChanceAxis) -> tuple[Array, Array]:
    """At each knot, the chance of each of `ENDINGS`, and that of buying each evidence."""
    good = _calibrated(cases)
    endings = [
        ends * side for ends in (cases.accepted, ~cases.accepted) for side in (good, 1 - good)
    ]
    curves = axis.smoothed(cases, np.column_stack([*endings, *cases.bought]))
    curves = curves.clip(0, 1).round(6) + 0.0
    return curves[:, : len(endings)], curves[:, len(endings) :]


def _calibrated(cases: PassedCases) -> Array:
    """Each case's chance of good, given all that the stages made of it.

    It is far less noisy than the outcome, and unlike the last score it is right where that score
    is too bold, ignores what the first one knew, or is overruled by a rule.
    """
    if cases.good.all() or not cases.good.any():
        return cases.good.astype(float)
    features = [cases.accepted]
    for chance in (cases.chance, cases.last_chance):
        odds = logit(chance.clip(1e-4, 1 - 1e-4))
        bends = np.quantile(odds, [0.1, 0.5, 0.9])
        features += [odds, *(np.maximum(odds - bend, 0) for bend in bends)]
    return _regressed(np.column_stack(features), cases.good, cases.weight)


def _regressed(table: Array, good: Array, weight: Array) -> Array:
    """The chances by a logistic regression. scikit-learn's takes longer to load than to fit."""
    table = np.column_stack([np.ones(len(good)), table])
    penalty = np.diag(np.arange(table.shape[1]) > 0).astype(float)

    def loss(slopes: Array) -> tuple[float, Array]:
        odds = table @ slopes
        deviance = weight @ np.logaddexp(0, np.where(good, -odds, odds))
        gradient = table.T @ (weight * (expit(odds) - good)) + penalty @ slopes
        return deviance + slopes @ penalty @ slopes / 2, gradient

    def curvature(slopes: Array) -> Array:
        chances = expit(table @ slopes)
        hessian: Array = table.T * (weight * chances * (1 - chances)) @ table + penalty
        return hessian

    start = np.zeros(table.shape[1])
    best = minimize(loss, start, jac=True, hess=curvature, method="trust-exact").x
    chances: Array = expit(table @ best)
    return chances
