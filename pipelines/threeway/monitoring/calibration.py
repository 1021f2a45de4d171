"""Whether a stage's chances come true."""

from collections import defaultdict
from dataclasses import dataclass

from threeway.monitoring.decided_values import StageScores
from threeway.monitoring.estimates import OutcomeShare
from threeway_core import sql
from threeway_core.sql.database import Database

# Finer at the ends, where most of the chances of a rare event lie.
EDGES = (0.0, 0.01, 0.03, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97, 0.99, 1.0)


@dataclass(frozen=True)
class CalibrationBand:
    """The items whose chance was from `start` to under `end`, and how many of them came true."""

    start: float
    end: float
    expected: float  # the mean chance of all of them, to set beside `observed.bounds`
    expected_among_known: float | None
    observed: OutcomeShare


@dataclass(frozen=True)
class Calibration:
    """Chances against outcomes, in the stage's own direction."""

    chance_of: str
    overall: CalibrationBand
    bands: list[CalibrationBand]


def measure_calibration(
    database: Database, rows: str, stage: StageScores
) -> dict[int, Calibration]:
    """By `cohort`, the calibration of a stage against `good`, in a relation that has those."""
    if not stage.chance_of:
        return {}
    is_good = stage.chance_of == "good"
    chance = stage.chance if is_good else f"1 - {stage.chance}"
    # A chance that is on an edge on paper may fall just short of it.
    below = ((f"given < {sql.literal(edge - 1e-9)}", str(n)) for n, edge in enumerate(EDGES[1:-1]))
    band_of = sql.case(below, str(len(EDGES) - 2))
    bands: dict[int, list[CalibrationBand]] = defaultdict(list)
    for cohort, place, expected, among_known, *counts in database.rows(
        f"""SELECT cohort, place, favg(given), favg(given) FILTER (good IS NOT NULL),
            count(*) FILTER (good = {sql.literal(is_good)}), count(good), count(*)
        FROM (SELECT cohort, good, {chance} AS given, {band_of} AS place
            FROM {rows} WHERE {stage.chance} IS NOT NULL)
        GROUP BY cohort, ROLLUP (place) ORDER BY place NULLS FIRST"""
    ):
        start, end = (0.0, 1.0) if place is None else EDGES[place : place + 2]
        band = CalibrationBand(start, end, expected, among_known, OutcomeShare.of(*counts))
        bands[cohort].append(band)
    return {
        cohort: Calibration(stage.chance_of, overall, parts)
        for cohort, (overall, *parts) in bands.items()
    }
