"""Puts together all that the monitor says of a ledger."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from threeway.ledger import Ledger
from threeway.monitoring.challengers import (
    ChallengerLapse,
    ChallengerVerdicts,
    Contest,
    challenger_texts,
    lapses,
)
from threeway.monitoring.cohorts import DEFERRED_FIRST, EVERYONE, Cohorts
from threeway.monitoring.decided_values import DecidedValues
from threeway.monitoring.drift import DriftIndex, baseline_length, measure_drift
from threeway.monitoring.estimates import Estimate, proportion, ratio
from threeway.monitoring.known_outcomes import KnownOutcomes
from threeway.monitoring.performance import Performance, measure_performance
from threeway_core.policy import Policy
from threeway_core.values import ACTIONS

FEWEST_IN_REFERENCE = 30  # or a group of one accepted item would be the best treated
RATES = ("accept", "defer", DEFERRED_FIRST)


@dataclass(frozen=True)
class Cohort:
    """The figures of all the items, of one period's, or of one group's."""

    name: str
    items: int
    counts: dict[str, int]  # of each decision that stands, and of `deferred_first`
    shares: dict[str, Estimate]
    drift: dict[str, DriftIndex]  # by input and score
    outcomes: dict[str, Performance]  # by source
    challenger_differs: Estimate | None  # under its latest text

    @property
    def worst_drift(self) -> tuple[str, DriftIndex]:
        """The input or score that moved most, with any that is beyond chance first."""
        return max(self.drift.items(), key=lambda pair: (bool(pair[1].size), pair[1].index))


@dataclass(frozen=True)
class PeriodFigures(Cohort):
    """The items that a stretch of runs brought."""

    first_run: int
    last_run: int


@dataclass(frozen=True)
class GroupFigures(Cohort):
    """The items that share a value of a grouping."""

    ratios: dict[str, Estimate | None]  # to the best-treated group; None where its share is zero
    periods: list[dict[str, int]]  # its `counts` in each


@dataclass(frozen=True)
class GroupingFigures:
    """The groups of one expression of `monitor by`."""

    by: str
    best_treated: str | None  # None where no item has a value
    groups: list[GroupFigures]


@dataclass(frozen=True)
class Monitoring:
    """Every number that `monitor` gives."""

    decision: str
    run: int
    as_of: datetime
    overall: Cohort | None  # None where there is no item
    periods: list[PeriodFigures]
    groupings: list[GroupingFigures]
    baseline: list[str]  # the periods that drift is measured from
    one_in: int  # every figure is of a random sample, where this is above 1
    losses: str | None  # the table that prices outcomes
    challengers: list[Contest]  # one for each of its texts; the latest is last
    challenger_lapses: list[ChallengerLapse]

    @property
    def over_time(self) -> list[Cohort]:
        """Each period, if there are several, and then all the items."""
        return [*(self.periods if self.baseline else ()), *filter(None, [self.overall])]


def measure_monitoring(
    ledger: Ledger,
    policy: Policy,
    outcomes: Sequence[KnownOutcomes],
    since: int = 1,
    one_in: int = 1,
) -> Monitoring:
    """`policy` is today's, which names the groups. `since` is the first run whose items count."""
    cohorts = Cohorts(ledger, policy, since, one_in)
    counts = cohorts.counts()
    sizes = [_items(counts[EVERYONE][n]) for n in range(1, len(cohorts.periods) + 1)]
    baseline = baseline_length(sizes)
    values, drift, performance = None, {}, {}
    if outcomes or baseline:
        values = DecidedValues(ledger, cohorts.events)
        drift = measure_drift(cohorts, values, baseline) if baseline else {}
        performance = {one.name: measure_performance(cohorts, values, one) for one in outcomes}
    runs = ledger.runs(f"kind = 'run' AND run >= {since:d}")
    verdicts = [ChallengerVerdicts(ledger, cohorts, text) for text in challenger_texts(runs)]
    differing = verdicts[-1].differing() if verdicts else {}

    def figures(number: int, name: str) -> Cohort:
        total = sum(counts[number].values(), Counter())
        return Cohort(
            name,
            _items(total),
            _every_count(total),
            {what: proportion(n, _items(total)) for what, n in _every_count(total).items()},
            drift.get(number, {}),
            {source: found[number] for source, found in performance.items()},
            differing.get(number),
        )

    groupings = []
    for by, labels in cohorts.groups.items():
        groups = {number: figures(number, label.name) for number, label in labels.items()}
        best = _best_treated([groups[n] for n, label in labels.items() if label.has_value])
        compared = [
            GroupFigures(
                **vars(group),
                ratios=_ratios(group, best) if best else {},
                periods=[_every_count(counts[number][n + 1]) for n in range(len(sizes))],
            )
            for number, group in groups.items()
        ]
        groupings.append(GroupingFigures(by, best.name if best else None, compared))
    last = ledger.latest()
    return Monitoring(
        decision=policy.name,
        run=last.run,
        as_of=last.clock,
        overall=figures(EVERYONE, "all") if sizes else None,
        periods=[
            PeriodFigures(**vars(figures(n, p.name)), first_run=p.first_run, last_run=p.last_run)
            for n, p in enumerate(cohorts.periods, 1)
        ],
        groupings=groupings,
        baseline=[period.name for period in cohorts.periods[:baseline]],
        one_in=one_in,
        losses=values.losses if values else None,
        challengers=[one.contest(next(iter(outcomes), None), values) for one in verdicts],
        challenger_lapses=lapses(runs),
    )


def _items(counts: Counter[str]) -> int:
    return sum(counts[action] for action in ACTIONS)


def _every_count(counts: Counter[str]) -> dict[str, int]:
    return {what: counts[what] for what in (*ACTIONS, DEFERRED_FIRST)}


def _best_treated(groups: list[Cohort]) -> Cohort | None:
    """The group that is most often accepted and, of equals, least often deferred."""
    large = [group for group in groups if group.items >= FEWEST_IN_REFERENCE]
    return max(
        large or groups,
        key=lambda g: (g.shares["accept"].value, -g.shares["defer"].value, g.items),
        default=None,
    )


def _ratios(group: Cohort, best: Cohort) -> dict[str, Estimate | None]:
    if group is best:
        return {rate: Estimate(1.0, 1.0, 1.0) if best.counts[rate] else None for rate in RATES}
    return {rate: ratio(group.shares[rate], best.shares[rate]) for rate in RATES}
