"""How far each input and score has moved since the first items."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import accumulate

from threeway.metrics.stability import StabilityBins, stability_index
from threeway.monitoring.cohorts import EVERYONE, Cohorts
from threeway.monitoring.decided_values import DecidedValues
from threeway.monitoring.estimates import stability_noise

MODERATE, LARGE = 0.1, 0.25  # by the custom of credit scoring
_FEWEST_IN_BASELINE = 100


@dataclass(frozen=True)
class DriftIndex:
    """A population stability index, beside what chance alone would give."""

    index: float
    noise: float  # with no drift, the index is above this one time in twenty
    items: int
    baseline_items: int

    @property
    def size(self) -> str | None:
        """`moderate` or `large`, unless it is small or may be chance."""
        if self.index < MODERATE or self.index <= self.noise:
            return None
        return "moderate" if self.index < LARGE else "large"


def baseline_length(sizes: list[int]) -> int:
    """How many periods, of these sizes, make the baseline. The last one is never among them."""
    too_few = sum(total < _FEWEST_IN_BASELINE for total in accumulate(sizes))
    return max(0, min(too_few + 1, len(sizes) - 1))


def measure_drift(
    cohorts: Cohorts, values: DecidedValues, baseline: int
) -> dict[int, dict[str, DriftIndex]]:
    """By cohort, the drift from the first `baseline` periods.

    A period is compared with all of the baseline. For a group, or for everyone, its items of the
    last period are compared with its own in the baseline.
    """
    database, last = cohorts.database, len(cohorts.periods)
    table = database.temp_table(f"FROM {cohorts.spread(values.rows)}")
    found: dict[int, dict[str, DriftIndex]] = defaultdict(dict)
    for label, one in values.measured.items():
        first = f"(FROM {table} WHERE cohort BETWEEN 1 AND {baseline} AND {one.among})"
        bins = StabilityBins.of(database, first, one.value)
        before: dict[int, Counter[int]] = defaultdict(Counter)
        after: dict[int, Counter[int]] = defaultdict(Counter)
        for cohort, period, number, items in database.rows(
            f"""SELECT cohort, period, {bins.sql(one.value)}, count(*) FROM {table}
            WHERE {one.among} GROUP BY ALL"""
        ):
            if period <= baseline:
                before[cohort][number] += items
            elif period in (cohort, last):
                after[cohort][number] += items
        for cohort, now in after.items():
            was = before[EVERYONE if cohort <= last else cohort]
            if (index := stability_index(was, now)) is not None:
                noise = stability_noise(was.total(), now.total(), len(was | now))
                found[cohort][label] = DriftIndex(index, noise, now.total(), was.total())
    return found
