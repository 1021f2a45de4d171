"""How each cohort's decisions and scores stand against one source of outcomes."""

from dataclasses import dataclass

from threeway.monitoring.calibration import Calibration, measure_calibration
from threeway.monitoring.cohorts import Cohorts
from threeway.monitoring.decided_values import DecidedValues
from threeway.monitoring.discrimination import GiniCoefficient, measure_gini
from threeway.monitoring.estimates import OutcomeShare
from threeway.monitoring.known_outcomes import KnownOutcomes
from threeway.monitoring.realised_loss import MeanLoss, measure_loss


@dataclass(frozen=True)
class Performance:
    """One cohort's figures that need outcomes."""

    bad: dict[str, OutcomeShare]  # among `all` its items, and those with each decision
    gini: dict[str, GiniCoefficient]  # by stage
    calibration: dict[str, Calibration]  # by stage
    loss: MeanLoss | None  # of the items that were given a chance


def measure_performance(
    cohorts: Cohorts, values: DecidedValues, outcomes: KnownOutcomes
) -> dict[int, Performance]:
    """The performance of each cohort that has items."""
    database = cohorts.database
    rows = cohorts.spread(values.rows, outcomes.labels)
    losses = {}
    if values.losses:
        cells = ", ".join(f"{values.loss('decision', x)} AS if_{x}" for x in ("good", "bad"))
        losses = measure_loss(database, f"(SELECT *, {cells} FROM {rows} WHERE chance IS NOT NULL)")
    found: dict[int, Performance] = {}
    for cohort, decision, *counts in database.rows(
        f"""SELECT cohort, decision, count(*) FILTER (NOT good), count(good), count(*)
        FROM {rows} GROUP BY cohort, ROLLUP (decision) ORDER BY decision NULLS FIRST"""
    ):
        found.setdefault(cohort, Performance({}, {}, {}, losses.get(cohort)))
        found[cohort].bad[decision or "all"] = OutcomeShare.of(*counts)
    for stage in values.stages:
        for cohort, gini in measure_gini(database, rows, stage.merit).items():
            found[cohort].gini[stage.name] = gini
        for cohort, calibration in measure_calibration(database, rows, stage).items():
            found[cohort].calibration[stage.name] = calibration
    return found
