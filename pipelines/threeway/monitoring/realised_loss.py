"""Losses that depend on outcomes, of which only some are known."""

import math
from dataclasses import dataclass

from threeway.monitoring.estimates import Estimate, Extremes, proportion
from threeway_core.sql.database import Database


@dataclass(frozen=True)
class MeanLoss:
    """A loss for each item: as the chances led one to expect, and as it turned out."""

    items: int
    known: int
    expected: float | None  # over all the items, to set beside `bounds`
    expected_among_known: float | None
    among_known: Estimate | None
    bounds: Extremes


def measure_loss(database: Database, rows: str) -> dict[int, MeanLoss]:
    """By `cohort`, the mean loss in a relation that has `good`, `chance`, `if_good` and `if_bad`.

    An item costs its lower cell, and perhaps its stake: the step up to the other. The interval is
    Wilson's for the share of the stakes that was lost, on their effective number. One from the
    spread of the losses would have no width in a group that has not yet had one.
    """
    found = {}
    for cohort, items, known, *sums in database.rows(
        f"""SELECT cohort, count(*), count(good), favg(expected), favg(expected) FILTER (is_known),
            favg(coalesce(loss, floor)), favg(coalesce(loss, floor + stake)),
            fsum(floor) FILTER (is_known), fsum(loss - floor),
            fsum(stake) FILTER (is_known), fsum(stake * stake) FILTER (is_known)
        FROM (SELECT cohort, good, good IS NOT NULL AS is_known, least(if_good, if_bad) AS floor,
                abs(if_good - if_bad) AS stake,
                chance * if_good + (1 - chance) * if_bad AS expected,
                CASE WHEN good THEN if_good WHEN NOT good THEN if_bad END AS loss
            FROM {rows} WHERE if_good IS NOT NULL AND if_bad IS NOT NULL)
        GROUP BY cohort"""
    ):
        if all(math.isfinite(value or 0) for value in sums):
            expected, among_known, least, most, *stakes = sums
            realised = _realised(known, *stakes) if known else None
            bounds = Extremes(least, most)
            found[cohort] = MeanLoss(items, known, expected, among_known, realised, bounds)
    return found


def _realised(items: int, floor: float, lost: float, stake: float, squares: float) -> Estimate:
    if not squares:
        return Estimate(*[floor / items] * 3)
    effective = stake / squares * stake
    share = proportion(min(1, lost / stake) * effective, effective)
    return Estimate(*((floor + x * stake) / items for x in (share.value, share.low, share.high)))
