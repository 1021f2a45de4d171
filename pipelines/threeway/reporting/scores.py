"""Each scored stage's distribution, with its thresholds."""

import math
from dataclasses import dataclass
from itertools import pairwise

from threeway.reporting.page import Chart, Figure, PageTable
from threeway.reporting.sample import ScoreSample, StageColumns
from threeway.reporting.style import (
    COLOURS,
    OWN_COLOUR,
    OWN_TIP,
    amount,
    layer,
    layered,
    marker_layers,
    number,
    shortened,
)
from threeway_core import sql

_MOST_BINS = 50
_LARGEST = 1e300  # beyond it, the width of a range would overflow
_MEANINGS = {"accept": "accepted", "defer": "undecided", "reject": "rejected"}
_SIGNS = {">=": "≥", "<=": "≤"}


@dataclass(frozen=True)
class Threshold:
    """It may differ by item."""

    action: str
    operator: str
    least: float
    median: float
    most: float


@dataclass(frozen=True)
class Bin:
    """One bar of a histogram, with its items by decision."""

    start: float
    end: float
    counts: dict[str, int]  # by what the stage does; `defer` where it passes or holds the item


@dataclass(frozen=True)
class Scores:
    """The histogram of one stage's scores, and its thresholds."""

    stage: str
    chance_of: str | None
    levels: tuple[str, ...]
    scored: int
    beyond: int  # outliers, which are counted in the first or the last bin
    bins: list[Bin]
    thresholds: list[Threshold]


def measure(sample: ScoreSample, stage: StageColumns) -> Scores:
    """Count a stage's scores into bins."""
    database, score = sample.database, stage.score
    scored = f"FROM {sample.table} WHERE {score} IS NOT NULL"

    def quantiles(column: str, shares: str, rows: str = scored) -> list[float]:
        found = database.value(f"SELECT quantile_disc({column}, [{shares}]) {rows}") or []
        return [max(-_LARGEST, min(_LARGEST, value)) for value in found]

    spread = quantiles(score, "0, 0.01, 0.99, 1")
    thresholds = [
        Threshold(action, operator, *cuts)
        for (action, operator), cut in stage.cuts.items()
        if (cuts := quantiles(cut, "0, 0.5, 1", scored if spread else f"FROM {sample.table}"))
    ]
    if not spread:
        return Scores(stage.name, stage.chance_of, stage.levels, 0, 0, [], thresholds)
    edges = _edges(stage, spread, thresholds)
    # A score that is on an edge on paper may fall just short of it in floating point.
    width = edges[1] - edges[0]
    place = f"floor(({score} - {sql.literal(edges[0])}) / {sql.literal(width)} + 1e-9)"
    bins = [Bin(start, end, dict.fromkeys(_MEANINGS, 0)) for start, end in pairwise(edges)]
    total = beyond = 0
    for index, decision, count, outside in database.rows(
        f"""SELECT greatest(0, least({len(bins) - 1}, {place}))::INTEGER, {stage.decision},
            count(*), count(*) FILTER ({place} NOT BETWEEN 0 AND {len(bins)})
        {scored} GROUP BY ALL"""
    ):
        bins[index].counts[decision if decision in _MEANINGS else "defer"] += count
        total, beyond = total + count, beyond + outside
    return Scores(stage.name, stage.chance_of, stage.levels, total, beyond, bins, thresholds)


def _edges(stage: StageColumns, spread: list[float], thresholds: list[Threshold]) -> list[float]:
    """Round edges that take in the thresholds, and the scores but for far outliers."""
    if stage.levels:
        return [place + 0.5 for place in range(len(stage.levels) + 1)]
    if stage.chance_of:
        return [place / 40 for place in range(41)]
    least, low, high, most = spread
    has_outliers = most - least > 3 * (high - low)
    ends = [*((low, high) if has_outliers else (least, most)), *(t.median for t in thresholds)]
    span = max(max(ends) - min(ends) or 1, abs(ends[0]) * 1e-9, 1e-9)
    power = math.floor(math.log10(span / _MOST_BINS))
    width = next(w for m in (1, 2, 5, 10) if span / (w := m * 10.0**power) <= _MOST_BINS)
    first, last = (math.floor(end / width + 1e-9) for end in (min(ends), max(ends)))
    return [round(place * width, 1 - power) for place in range(first, last + 2)]


def figure(scores: Scores) -> Figure:
    """The chart of one stage's scores."""
    title = f"Stage {scores.stage}"
    cuts = _thresholds_table(scores)
    if not scores.scored:
        return Figure(title, "It gives none of these items a score.", key_table=cuts)
    rows, lines = [], []
    for one in scores.bins:
        between = f"{one.start:,.10g} to {one.end:,.10g}"
        label = _score_text(scores, one.start + 0.5) if scores.levels else between
        tip = {_MEANINGS[action]: f"{count:,}" for action, count in one.counts.items()}
        below = 0
        for action, count in one.counts.items():
            place = {"start": one.start, "end": one.end, "below": below, "top": below + count}
            if count:
                rows.append(place | {"colour": COLOURS[action], "tip": {"title": label} | tip})
            below += count
        if below:
            lines.append([label, *tip.values()])
    bars = {
        "x": _axis(scores) | {"bin": "binned"},
        "x2": {"field": "end"},
        "y": number("top", "items", axis={"tickCount": 4, "tickMinStep": 1, "format": ",d"}),
        "y2": {"field": "below"},
        "color": OWN_COLOUR,
        "tooltip": OWN_TIP,
    }
    ranges, *markers = _threshold_layers(scores)
    chart = layered(rows, 210, ranges, layer("bar", bars, binSpacing=1), *markers)
    chart["params"] = [{"name": "levels", "value": scores.levels}]
    caption = f"Items scored: {scores.scored:,}."
    if any(_differs(threshold) for threshold in scores.thresholds):
        caption += " A threshold that differs by item is drawn at its median, over its range."
    if not scores.thresholds:
        caption += " It has no thresholds on the score alone."
    if scores.beyond:
        caption += f" Off the scale, and counted in the end bars: {scores.beyond:,}."
    legend = {meaning: COLOURS[action] for action, meaning in _MEANINGS.items()}
    table = PageTable(("Score", *map(str.capitalize, _MEANINGS.values())), lines)
    return Figure(title, caption, chart, legend, table, key_table=cuts)


def _thresholds_table(scores: Scores) -> PageTable:
    differ = any(map(_differs, scores.thresholds))
    rows = [
        [f"{t.action} {_SIGNS.get(t.operator, t.operator)}"]
        + [
            _score_text(scores, cut)
            for cut in ((t.least, t.median, t.most) if differ else (t.median,))
        ]
        for t in scores.thresholds
    ]
    title = f"Chance of {scores.chance_of}" if scores.chance_of else "Score"
    return PageTable([title, *(("Least", "Median", "Most") if differ else ("Threshold",))], rows)


def _axis(scores: Scores) -> Chart:
    ends = [scores.bins[0].start, scores.bins[-1].end]
    axis: Chart = {"grid": False, "tickCount": 6, "format": ",~r"}
    title = f"chance of {scores.chance_of}" if scores.chance_of else "score"
    if scores.levels:
        axis = {"grid": False, "values": list(range(1, len(scores.levels) + 1))}
        axis["labelExpr"] = "levels[datum.value - 1]"
    return number("start", title, scale={"domain": ends, "nice": False, "zero": False}, axis=axis)


def _threshold_layers(scores: Scores) -> list[Chart]:
    start, end = scores.bins[0].start, scores.bins[-1].end
    markers, ranges = [], []
    for threshold in scores.thresholds:
        action, operator = threshold.action, threshold.operator
        least, most = (_score_text(scores, value) for value in (threshold.least, threshold.most))
        text = f"{action} {_SIGNS.get(operator, operator)} {least}"
        # Between two levels, on the side that the operator says.
        shift = (-0.5 if operator in (">=", "<") else 0.5) if scores.levels else 0
        if _differs(threshold):
            text += f" to {most}"
            ends = max(start, threshold.least + shift), min(end, threshold.most + shift)
            ranges.append({"start": ends[0], "end": ends[1], "colour": COLOURS[action]})
        markers.append((max(start, min(end, threshold.median + shift)), shortened(text)))
    shaded = {"x": _axis(scores), "x2": {"field": "end"}, "color": OWN_COLOUR}
    return [
        layer("rect", shaded, opacity=0.15) | {"data": {"values": ranges}},
        *marker_layers(markers, _axis(scores)),
    ]


def _differs(threshold: Threshold) -> bool:
    return not math.isclose(threshold.least, threshold.most, abs_tol=1e-9)


def _score_text(scores: Scores, value: float) -> str:
    if scores.levels:
        return scores.levels[round(value) - 1]
    # A threshold that someone typed, such as 0.99995, is not rounded.
    in_full = f"{value:,.12g}"
    return in_full if len(in_full) < 12 else amount(value)
