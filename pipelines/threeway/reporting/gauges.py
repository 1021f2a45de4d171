"""The monitor's figures, each set out across some cohorts, for the terminal and for the page."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from threeway.monitoring.calibration import CalibrationBand
from threeway.monitoring.estimates import Estimate, Extremes, OutcomeShare
from threeway.monitoring.figures import (
    FEWEST_IN_REFERENCE,
    RATES,
    Cohort,
    GroupingFigures,
    Monitoring,
)
from threeway.monitoring.performance import Performance
from threeway.monitoring.realised_loss import MeanLoss
from threeway.reporting.page import PageTable
from threeway.reporting.style import DONE, NOTHING, amount, percent, shortened

Writer = Callable[[float], str]
SHARES = DONE | {"deferred_first": "deferred at first"}


@dataclass(frozen=True)
class GaugeReading:
    """One cohort's figure: among its known outcomes, and as bounds among all of its items."""

    name: str
    items: int
    known: int
    among_known: Estimate | None
    bounds: Extremes | None
    expected_among_known: float | None = None
    expected: float | None = None


@dataclass(frozen=True)
class Gauge:
    """A figure that needs outcomes, read for each of some cohorts."""

    title: str
    meaning: str
    write: Writer
    readings: list[GaugeReading]

    @property
    def has_unknown(self) -> bool:
        """Whether any outcome is unknown, so that there are bounds to give."""
        return any(one.known < one.items for one in self.readings)

    def cells(self, one: GaugeReading) -> dict[str, str]:
        """A reading's numbers, by their headings."""
        expects = any(reading.expected is not None for reading in self.readings)
        cells = {"Known": f"{one.known:,} of {one.items:,}"}
        if expects:
            cells["Expected of the known"] = _text(one.expected_among_known, self.write)
        cells["Found in the known (95%)"] = estimate_text(one.among_known, self.write)
        if self.has_unknown and expects:
            cells["Expected of all"] = _text(one.expected, self.write)
        if self.has_unknown:
            cells["Bounds for all"] = bounds_text(one.bounds, self.write)
        return cells

    def table(self, heading: str) -> PageTable:
        """The readings, under a `heading` for their names."""
        rows = [[shortened(one.name), *self.cells(one).values()] for one in self.readings]
        return PageTable([heading, *self.cells(self.readings[0])], rows)


def decimal(value: float) -> str:
    """A coefficient or a ratio."""
    return f"{round(value, 2) + 0.0:,.2f}"


def estimate_text(estimate: Estimate | None, write: Writer) -> str:
    """A value, and then its interval in brackets."""
    if estimate is None:
        return NOTHING
    interval = f" ({write(estimate.low)} to {write(estimate.high)})"
    return write(estimate.value) + (interval if estimate.low < estimate.high else "")


def bounds_text(bounds: Extremes | None, write: Writer) -> str:
    """The least and the most, or one value where they read the same."""
    ends = (write(bounds.least), write(bounds.most)) if bounds else (NOTHING,)
    return " to ".join(dict.fromkeys(ends))


def _text(value: float | None, write: Writer) -> str:
    return NOTHING if value is None else write(value)


def share_reading(name: str, share: OutcomeShare) -> GaugeReading:
    """The reading of a share of outcomes."""
    return GaugeReading(name, share.items, share.known, share.among_known, share.bounds)


def band_reading(name: str, band: CalibrationBand) -> GaugeReading:
    """The reading of some chances against their outcomes."""
    observed = share_reading(name, band.observed)
    return replace(observed, expected=band.expected, expected_among_known=band.expected_among_known)


def loss_reading(name: str, loss: MeanLoss) -> GaugeReading:
    """The reading of a mean loss."""
    return GaugeReading(name, **vars(loss))


def gauges(cohorts: Sequence[Cohort], source: str) -> list[Gauge]:
    """Every figure that one source of outcomes gives for these cohorts."""
    found = [(cohort.name, cohort.outcomes[source]) for cohort in cohorts]
    return [gauge for gauge in _gauges(found) if gauge.readings]


def _gauges(found: list[tuple[str, Performance]]) -> Iterator[Gauge]:
    for action in ("accept", "reject"):
        shares = [share_reading(name, one.bad[action]) for name, one in found if action in one.bad]
        meaning = f"The share of the {DONE[action]} items that turned out bad."
        yield Gauge(f"Bad among the {DONE[action]}", meaning, percent, shares)
    for stage in dict.fromkeys(stage for _, one in found for stage in one.gini):
        ginis = [
            GaugeReading(name, g.items, g.good + g.bad, g.among_known, g.bounds)
            for name, one in found
            if (g := one.gini.get(stage))
        ]
        meaning = (
            "How well its score parts good from bad: 0 is no better than a coin, 1 is perfect."
        )
        yield Gauge(f"Gini of stage {stage}", meaning, decimal, ginis)
        fits = [(name, one.calibration[stage]) for name, one in found if stage in one.calibration]
        if fits:
            side = fits[0][1].chance_of
            meaning = f"The share that turned out {side}, beside the mean chance of {side} it gave."
            bands = [band_reading(name, fit.overall) for name, fit in fits]
            yield Gauge(f"Calibration of stage {stage}", meaning, percent, bands)
    losses = [loss_reading(name, one.loss) for name, one in found if one.loss]
    meaning = (
        "The mean loss of the items that were given a chance, beside what that chance implied."
    )
    yield Gauge("Realised against expected loss", meaning, amount, losses)


def shares_table(heading: str, cohorts: Sequence[Cohort]) -> PageTable:
    """The three shares, and that of the items whose first decision was to defer."""
    rows = [
        [shortened(one.name), f"{one.items:,}"]
        + [estimate_text(one.shares[what], percent) for what in SHARES]
        for one in cohorts
    ]
    return PageTable([heading, "Items", *map(str.capitalize, SHARES.values())], rows)


def ratios_table(grouping: GroupingFigures, rates: Sequence[str] = RATES) -> PageTable:
    """Each group's rates, as ratios to those of the best-treated group."""
    rows = [
        [shortened(one.name), *(estimate_text(one.ratios[rate], decimal) for rate in rates)]
        for one in grouping.groups
    ]
    return PageTable(["Group", *(SHARES[rate].capitalize() for rate in rates)], rows)


def grouping_lead(grouping: GroupingFigures) -> str:
    """Says whom the groups are compared with."""
    if grouping.best_treated is None:
        return (
            "No item has a value. Run the spec to store a new column; check it for a misspelt one."
        )
    has_small = any(group.items < FEWEST_IN_REFERENCE for group in grouping.groups)
    has_large = any(group.items >= FEWEST_IN_REFERENCE for group in grouping.groups)
    among = f" of {FEWEST_IN_REFERENCE} items or more" * (has_small and has_large)
    return f"Ratios are to the best-treated group{among}, “{shortened(grouping.best_treated)}”."


def drift_lead(found: Monitoring) -> str:
    """Says what drift is measured from."""
    if not found.baseline:
        return "The items all came in one run, so there is no drift to measure yet."
    span = " to ".join(dict.fromkeys([found.baseline[0], found.baseline[-1]]))
    return f"Drift is the population stability index against the items of {span}."


def drift_table(heading: str, cohorts: Sequence[Cohort], only_worst: bool = False) -> PageTable:
    """A row for each cohort and each input or score, or for its worst and any that has drifted."""
    rows = [
        [
            shortened(one.name),
            label,
            d.size or "",
            f"{d.index:.3f}",
            f"{d.noise:.3f}",
            f"{d.items:,}",
        ]
        for one in cohorts
        for label, d in one.drift.items()
        if d.size or not only_worst or label == one.worst_drift[0]
    ]
    return PageTable([heading, "Of", "Drift", "Index", "Chance gives up to", "Items"], rows, 3)
