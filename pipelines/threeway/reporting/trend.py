"""The shares of the three regions, from run to run."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from threeway.ledger import Ledger, schema
from threeway.reporting.page import Chart, Figure, PageTable, Section
from threeway.reporting.style import (
    COLOURS,
    DONE,
    LEGEND,
    OWN_COLOUR,
    OWN_TIP,
    layer,
    layered,
    number,
    percent,
)
from threeway_core.values import ACTIONS

_MOST_PERIODS = 60


@dataclass(frozen=True)
class Period:
    """One run or, where the ledger has many, several in a row."""

    first_run: int
    last_run: int
    as_of: datetime
    totals: dict[str, int]  # after its last run
    new: dict[str, int]  # the first decisions on the items that it brought

    @property
    def name(self) -> str:
        """Its runs, as in `3–5`."""
        return "–".join(map(str, dict.fromkeys([self.first_run, self.last_run])))


def measure(ledger: Ledger) -> list[Period]:
    """The totals of each run that counts, or of stretches of runs where there are many."""
    period = f"(run - 1) // {math.ceil(ledger.latest().run / _MOST_PERIODS)} AS period"
    new = {
        (place, decision): count
        for place, decision, count in ledger.database.rows(
            f"""SELECT {period}, decision, count(*) FROM {schema.events_with_text()}
            WHERE previous IS NULL GROUP BY ALL"""
        )
    }
    rows = ledger.database.rows(
        f"""SELECT {period}, min(run), max(run), arg_max(as_of, run),
            arg_max([{", ".join(ACTIONS)}], run)
        FROM {ledger.lineage.rows(schema.all_runs())} GROUP BY ALL ORDER BY period"""
    )
    return [
        Period(
            first,
            last,
            as_of,
            dict(zip(ACTIONS, totals, strict=True)),
            {action: new.get((place, action), 0) for action in ACTIONS},
        )
        for place, first, last, as_of, totals in rows
    ]


def section(periods: list[Period]) -> Section:
    """The page's section on the runs."""
    everything = "The decisions that stood after each run."
    arrivals = "The first decision on the items that each run brought."
    figures = [
        _figure("All items", everything, periods, lambda period: period.totals),
        _figure("New items", arrivals, periods, lambda period: period.new),
    ]
    return Section("From run to run", "The share of the items in each region.", figures)


def _figure(
    title: str, caption: str, periods: list[Period], counts_of: Callable[[Period], dict[str, int]]
) -> Figure:
    rows, lines = [], []
    for period in periods:
        counts, day = counts_of(period), f"{period.as_of:%Y-%m-%d %H:%M}"
        total, below = sum(counts.values()), 0
        if not total:
            continue
        texts = {DONE[a]: f"{counts[a]:,} ({percent(counts[a], total)})" for a in COLOURS}
        lines.append([period.name, day, *texts.values()])
        shared = {"run": period.name, "tip": {"title": f"Run {period.name}, {day}"} | texts}
        for action, colour in COLOURS.items():
            span = {"below": below / total, "top": (below + counts[action]) / total}
            rows.append(shared | span | {"colour": colour})
            below += counts[action]
    runs = {"domain": [period.name for period in periods], "paddingInner": 0.15}
    axis: Chart = {"labelAngle": 0, "ticks": False, "labelPadding": 6}
    axis["labelExpr"] = "[datum.value, times[datum.value]]"
    bars = {
        "x": {
            "field": "run",
            "type": "ordinal",
            "title": "run, and its time in UTC",
            "scale": runs,
            "axis": axis,
        },
        "y": number("top", axis={"format": "%", "tickCount": 4}, scale={"domain": [0, 1]}),
        "y2": {"field": "below"},
        "color": OWN_COLOUR,
        "tooltip": OWN_TIP,
    }
    table = PageTable(("Run", "As of (UTC)", *map(str.capitalize, LEGEND)), lines, labels=2)
    is_one_day = len({period.as_of.date() for period in periods}) == 1
    times = {p.name: f"{p.as_of:%H:%M}" if is_one_day else f"{p.as_of:%d %b}" for p in periods}
    chart = layered(rows, 190, layer("bar", bars)) | {"params": [{"name": "times", "value": times}]}
    return Figure(title, caption, chart, LEGEND, table)
