"""The page's sections on drift, on scores against outcomes, on groups and on the challenger."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from threeway.monitoring.calibration import Calibration
from threeway.monitoring.challengers import Contest
from threeway.monitoring.drift import LARGE, MODERATE
from threeway.monitoring.estimates import Estimate, Extremes
from threeway.monitoring.figures import Cohort, GroupingFigures, Monitoring
from threeway.reporting import contest, gauges
from threeway.reporting.gauge_charts import (
    BLUE,
    BOUNDS,
    EXPECTED,
    FOUND,
    INTERVAL_LEGEND,
    HeatCell,
    IntervalMark,
    calibration_curve,
    gauge_marks,
    heat_lanes,
    interval_lanes,
)
from threeway.reporting.gauges import SHARES, Gauge, decimal, estimate_text
from threeway.reporting.page import Figure, PageTable, Section
from threeway.reporting.style import (
    COLOURS,
    GREY,
    INK,
    LEGEND,
    PALE,
    WHITE,
    Segment,
    amount,
    percent,
    shortened,
    stacked_lanes,
)

_AXES = {percent: "~%", decimal: "~r", amount: ",~r"}
_DRIFT_COLOURS = {None: GREY, "moderate": "#c9b3e0", "large": "#6a3d9a"}
_DRIFT_LEGEND = {
    "small, or may be chance": GREY,
    f"moderate: from {MODERATE}": _DRIFT_COLOURS["moderate"],
    f"large: from {LARGE}": _DRIFT_COLOURS["large"],
}
_UNKNOWN = (
    " A figure for the known outcomes describes those items and no others. Its bounds hold for all"
    " of them, however the unknown outcomes turn out."
)


def sections(found: Monitoring) -> Iterator[Section]:
    """Each section that there is something to say in."""
    sampled = (
        f" This section is drawn from a random 1 in {found.one_in:,} of the items;"
        " “threeway monitor” counts them all."
    )
    for one in _sections(found):
        yield replace(one, lead=one.lead + sampled) if found.one_in > 1 and one.figures else one


def _sections(found: Monitoring) -> Iterator[Section]:
    if found.baseline:
        yield Section("Over time", "Each item counts in the period that it came in.", _time(found))
    for source, performance in found.overall.outcomes.items() if found.overall else ():
        figures = [_curve(stage, fit) for stage, fit in performance.calibration.items()]
        figures += [_gauge(gauge, "Came in") for gauge in gauges.gauges(found.over_time, source)]
        lead = "By the score that each item got when it was decided."
        lead += _UNKNOWN * (performance.bad["all"].known < performance.bad["all"].items)
        yield Section(f"Performance, by “{source}”", lead, figures)
    for grouping in found.groupings:
        has_groups = grouping.best_treated is not None
        figures = list(_groups(found, grouping)) if has_groups else []
        yield Section(f"By {grouping.by}", gauges.grouping_lead(grouping), figures)
    if lapses := contest.lapse_warnings(found):
        yield Section("Runs without their challenger", "Each run printed why.", (), lapses)
    for one in reversed(found.challengers):
        figures = list(_contest(one, found if one is found.challengers[-1] else None))
        title, lead = contest.contest_title(one), contest.contest_lead(one)
        yield Section(title, lead, figures, contest.contest_warnings(one))


def _time(found: Monitoring) -> list[Figure]:
    later = found.periods[len(found.baseline) :]
    labels = list(dict.fromkeys(label for period in later for label in period.drift))
    table = gauges.drift_table("Came in", later)
    drifts = [(n, label, d) for n, one in enumerate(later) for label, d in one.drift.items()]
    cells = [
        HeatCell(
            labels.index(label),
            column,
            decimal(drift.index),
            _DRIFT_COLOURS[drift.size],
            _tip(table, row),
            WHITE if drift.size == "large" else INK,
        )
        for row, (column, label, drift) in enumerate(drifts)
    ]
    chart = heat_lanes(labels, _short_names(later), cells) if cells else None
    drift = Figure("Drift", gauges.drift_lead(found), chart, _DRIFT_LEGEND, table)
    return [_shares("Came in", found.periods), drift]


def _shares(heading: str, cohorts: Sequence[Cohort]) -> Figure:
    inks = {"accept": WHITE, "defer": INK, "reject": WHITE}
    bars = [
        [Segment(one.counts[a], colour, SHARES[a], inks[a]) for a, colour in COLOURS.items()]
        for one in cohorts
    ]
    labels = [f"{shortened(one.name)} · {one.items:,} in all" for one in cohorts]
    chart, table = (
        stacked_lanes(labels, bars, as_shares=True),
        gauges.shares_table(heading, cohorts),
    )
    return Figure("Shares", "By the decision that stands.", chart, LEGEND, table)


def _groups(found: Monitoring, grouping: GroupingFigures) -> Iterator[Figure]:
    groups = grouping.groups
    yield _shares("Group", groups)
    for rate in groups[0].ratios:
        if not any(group.ratios[rate] for group in groups):
            continue
        table = gauges.ratios_table(grouping, [rate])
        marks = [
            IntervalMark(
                f"{shortened(group.name)} · {estimate_text(group.ratios[rate], decimal)}",
                _tip(table, row),
                group.ratios[rate],
                colour=COLOURS.get(rate, COLOURS["defer"]),
            )
            for row, group in enumerate(groups)
        ]
        caption = (
            f"The share {SHARES[rate]}, over that of the best-treated group, with a 95% interval."
        )
        chart = interval_lanes(marks, "ratio", "~r", line=1)
        yield Figure(f"{SHARES[rate].capitalize()}, as a ratio", caption, chart, table=table)
    if found.baseline:
        yield _accepted_over_time(found, grouping)
    if any(group.drift for group in groups):
        yield _group_drift(groups)
    for source in groups[0].outcomes:
        suffix = f", by “{source}”" * (len(groups[0].outcomes) > 1)
        yield from (_gauge(gauge, "Group", suffix) for gauge in gauges.gauges(groups, source))


def _accepted_over_time(found: Monitoring, grouping: GroupingFigures) -> Figure:
    header, rows, cells = ["Group", "Came in", "Items", *map(str.capitalize, LEGEND)], [], []
    for lane, group in enumerate(grouping.groups):
        for column, (period, counts) in enumerate(zip(found.periods, group.periods, strict=True)):
            if items := sum(counts[action] for action in COLOURS):
                shares = [percent(counts[action], items) for action in COLOURS]
                rows.append([shortened(group.name), period.name, f"{items:,}", *shares])
                share, tip = counts["accept"] / items, _tip(PageTable(header, rows), -1)
                colour, ink = (
                    f"hsl(185, 55%, {95 - 68 * share:.0f}%)",
                    WHITE if share > 0.8 else INK,
                )
                cells.append(HeatCell(lane, column, f"{share:.0%}", colour, tip, ink))
    names = [shortened(group.name) for group in grouping.groups]
    return Figure(
        "Accepted, over time",
        "The share accepted, of the group's items that came in each period.",
        heat_lanes(names, _short_names(found.periods), cells),
        {"few": PALE["accept"], "nearly all": COLOURS["accept"]},
        PageTable(header, rows, labels=2),
    )


def _group_drift(groups: Sequence[Cohort]) -> Figure:
    marks = []
    for group in (group for group in groups if group.drift):
        label, drift = group.worst_drift
        tip = {"title": shortened(group.name)} | {
            x: f"{d.index:.3f}" for x, d in group.drift.items()
        }
        text = f"{shortened(group.name)} · {label} {drift.index:.3f}"
        index, colour = (
            Estimate(*[drift.index] * 3),
            _DRIFT_COLOURS["large"] if drift.size else BLUE,
        )
        marks.append(IntervalMark(text, tip, index, Extremes(0, drift.noise), colour=colour))
    return Figure(
        "Drift",
        "What moved most, between each group's items of the baseline and those of the last period.",
        interval_lanes(marks, "population stability index", "~r"),
        {
            "what chance gives": GREY,
            "small, or may be chance": BLUE,
            "drift": _DRIFT_COLOURS["large"],
        },
        gauges.drift_table("Group", groups),
    )


def _gauge(gauge: Gauge, heading: str, suffix: str = "") -> Figure:
    if all(
        not one.known and one.bounds == Extremes(0, 1) and one.expected is None
        for one in gauge.readings
    ):
        nothing = " None of their outcomes is known, so it may be anything from 0% to 100%."
        return Figure(gauge.title + suffix, gauge.meaning + nothing)
    marks, table = gauge_marks(gauge), gauge.table(heading)
    shown = {
        FOUND: True,
        BOUNDS: gauge.has_unknown,
        EXPECTED: any(m.expected and m.estimate for m in marks),
    }
    legend = {meaning: colour for meaning, colour in INTERVAL_LEGEND.items() if shown[meaning]}
    is_drawn = any(mark.estimate or mark.bounds for mark in marks)
    chart = interval_lanes(marks, "", _AXES[gauge.write]) if is_drawn else None
    return Figure(gauge.title + suffix, gauge.meaning, chart, legend, table)


def _curve(stage: str, fit: Calibration) -> Figure:
    bands = [gauges.band_reading(f"{b.start:.0%} to {b.end:.0%}", b) for b in fit.bands]
    gauge, side = Gauge("", "", percent, bands), fit.chance_of
    return Figure(
        f"Calibration curve of stage {stage}",
        f"Items by their chance of {side}. Where the chances are right, the dots lie on the line.",
        calibration_curve(gauge_marks(gauge), side),
        {FOUND: BLUE} | ({BOUNDS: GREY} if gauge.has_unknown else {}),
        gauge.table(f"Chance of {side}"),
    )


def _contest(one: Contest, cohorts: Monitoring | None) -> Iterator[Figure]:
    """`cohorts` has the shares that differ, where they are this text's."""
    if not one.disagreements:
        return
    kinds = {"good": (BLUE, WHITE), "bad": (INK, WHITE), "unknown": (GREY, INK)}
    bars = [
        [
            Segment(count, colour, outcome, ink)
            for count, (outcome, (colour, ink)) in zip(
                (pair.good, pair.bad, pair.items - pair.good - pair.bad), kinds.items(), strict=True
            )
        ]
        for pair in one.disagreements
    ]
    labels = [
        f"spec: {p.spec}, challenger: {p.challenger} · {p.items:,}" for p in one.disagreements
    ]
    yield Figure(
        "Where they differ",
        "The items, by how they turned out.",
        stacked_lanes(labels, bars),
        {outcome: colour for outcome, (colour, _) in kinds.items()},
        contest.disagreements_table(one),
    )
    yield from (_gauge(gauge, "Of") for gauge in contest.contest_gauges(one))
    if cohorts:
        yield _differing(cohorts)


def _differing(found: Monitoring) -> Figure:
    named: list[tuple[str, Cohort]] = [(one.name, one) for one in found.over_time]
    named += [(f"{g.by}: {shortened(one.name)}", one) for g in found.groupings for one in g.groups]
    shares = [(name, one.challenger_differs) for name, one in named if one.challenger_differs]
    table = PageTable(
        ("Items", "Differ (95%)"), [(n, estimate_text(s, percent)) for n, s in shares]
    )
    marks = [
        IntervalMark(f"{name} · {percent(share.value)}", _tip(table, row), share)
        for row, (name, share) in enumerate(shares)
    ]
    caption = "The share of the items on which they differ, with a 95% interval."
    return Figure("Whom it would affect", caption, interval_lanes(marks, "", "~%"), table=table)


def _tip(table: PageTable, row: int) -> dict[str, str]:
    """A mark's numbers are those of its row."""
    title, *cells = table.rows[row]
    return {"title": title} | {
        h: cell for h, cell in zip(table.header[1:], cells, strict=True) if cell
    }


def _short_names(periods: Sequence[Cohort]) -> list[str]:
    return [period.name.partition(",")[0] for period in periods]
