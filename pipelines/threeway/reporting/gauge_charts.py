"""The kinds of chart that the monitor's sections are made of."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from threeway.monitoring.estimates import Estimate, Extremes
from threeway.reporting.gauges import Gauge, bounds_text
from threeway.reporting.page import Chart
from threeway.reporting.style import (
    GREY,
    INK,
    LANE,
    OWN_COLOUR,
    OWN_TIP,
    WHOLE_LANE,
    lanes,
    layer,
    layered,
    number,
    shortened,
)

BLUE, ORANGE = "#2f5f9e", "#d9730d"
FOUND, BOUNDS, EXPECTED = (
    "found, with its 95% interval",
    "bounds for all the items",
    "expected for the known",
)
INTERVAL_LEGEND = {FOUND: BLUE, BOUNDS: GREY, EXPECTED: ORANGE}


@dataclass(frozen=True)
class IntervalMark:
    """A dot with its interval, over a band for its bounds, and a tick for what was expected."""

    label: str
    tip: Mapping[str, str]
    estimate: Estimate | None
    bounds: Extremes | None = None
    expected: float | None = None
    colour: str = BLUE

    def row(self) -> dict[str, object]:
        """Its data. A layer skips the rows that lack its field."""
        row = {"tip": self.tip, "colour": self.colour, "expected": self.expected}
        return (
            row
            | (vars(self.estimate) if self.estimate else {})
            | (vars(self.bounds) if self.bounds else {})
        )


@dataclass(frozen=True)
class HeatCell:
    """One square of a grid."""

    lane: int
    column: int
    text: str
    colour: str
    tip: Mapping[str, str]
    ink: str = INK


def gauge_marks(gauge: Gauge) -> list[IntervalMark]:
    """A mark for each reading. It has bounds only where some outcome is unknown."""
    marks = []
    for one in gauge.readings:
        is_partial, texts = one.known < one.items, []
        if one.among_known:
            among = f" among {one.known:,}{' known' * is_partial}"
            if one.expected_among_known is not None:
                among += f", expected {gauge.write(one.expected_among_known)}"
            texts.append(gauge.write(one.among_known.value) + among)
        if is_partial and one.bounds:
            expected = "" if one.expected is None else f", expected {gauge.write(one.expected)}"
            texts.append(
                f"{bounds_text(one.bounds, gauge.write)} among all {one.items:,}{expected}"
            )
        marks.append(
            IntervalMark(
                f"{shortened(one.name)} · {'; '.join(texts) or 'too few to tell'}",
                {"title": shortened(one.name)} | gauge.cells(one),
                one.among_known,
                one.bounds if is_partial else None,
                one.expected_among_known if one.known else one.expected,
            )
        )
    return marks


def interval_lanes(
    marks: Sequence[IntervalMark], title: str, written_as: str, line: float | None = None
) -> Chart:
    """One mark in each lane. `line` is a value to compare them all with."""
    rows = [
        mark.row() | {"lane": lane} | ({} if mark.estimate else {"expected": None})
        for lane, mark in enumerate(marks)
    ]
    axis = {"format": written_as, "tickCount": 4, "grid": False}

    def at(field: str, end: str | None = None) -> Chart:
        place = {"x": number(field, title, axis=axis), "y": LANE}
        return place | ({"x2": {"field": end}} if end else {})

    layers = [
        layer("rule", {"x": {"value": 0}, "x2": {"value": "width"}, "y": LANE}, color=GREY),
        *_having(rows, "least", layer("bar", at("least", "most"), color=GREY, size=18)),
        *_having(
            rows, "low", layer("rule", at("low", "high") | {"color": OWN_COLOUR}, strokeWidth=3)
        ),
        *_having(
            rows, "value", layer("circle", at("value") | {"color": OWN_COLOUR}, size=110, opacity=1)
        ),
        *_having(rows, "expected", _tick(at("expected"), ORANGE)),
    ]
    if line is not None:
        fixed = {"transform": [{"calculate": str(line), "as": "line"}]}
        layers.insert(1, _tick(at("line"), INK, strokeWidth=1) | fixed)
    return lanes([mark.label for mark in marks], rows, *layers, WHOLE_LANE)


def calibration_curve(marks: Sequence[IntervalMark], side: str) -> Chart:
    """Each mark above the chance that it was given, with the line on which they should lie."""
    rows = [mark.row() for mark in marks]
    ends = [m.expected or 0 for m in marks] + [m.estimate.high for m in marks if m.estimate]
    top = min(1, 1.05 * max(ends + [m.bounds.most for m in marks if m.bounds])) or 1
    options = {"scale": {"domain": [0, top]}, "axis": {"format": "%", "tickCount": 5}}

    def at(field: str, end: str | None = None) -> Chart:
        place = {
            "x": number("expected", f"chance of {side} given", **options),
            "y": number(field, f"turned out {side}", **options),
        }
        return place | ({"y2": {"field": end}} if end else {})

    diagonal = {"data": {"values": [{"expected": end, "value": end} for end in (0, top)]}}
    whole = {
        "x": at("value")["x"],
        "y": {"value": 0},
        "y2": {"value": "height"},
        "tooltip": OWN_TIP,
    }
    return layered(
        rows,
        240,
        *_having(rows, "least", layer("rule", at("least", "most"), color=GREY, strokeWidth=10)),
        layer("line", at("value"), color=ORANGE, strokeWidth=1.5) | diagonal,
        *_having(rows, "low", layer("rule", at("low", "high"), color=BLUE, strokeWidth=2)),
        *_having(rows, "value", layer("circle", at("value"), color=BLUE, size=70, opacity=1)),
        layer("rule", whole, strokeWidth=18, opacity=0),
    )


def heat_lanes(labels: Sequence[str], columns: Sequence[str], cells: Sequence[HeatCell]) -> Chart:
    """A grid with a lane for each label, and a text in each cell that has room for it."""
    rows = [vars(cell) | {"start": cell.column - 0.48, "end": cell.column + 0.48} for cell in cells]
    axis = {"values": list(range(len(columns))), "labelExpr": "columns[datum.value]"}
    options = {
        "scale": {"domain": [-0.5, len(columns) - 0.5], "nice": False},
        "axis": axis | {"grid": False, "domain": False, "labelFlush": False, "labelBound": True},
    }
    shared = {"y": LANE, "tooltip": OWN_TIP}
    square = {"x": number("start", None, **options), "x2": {"field": "end"}, "color": OWN_COLOUR}
    words = {"x": number("column", None, **options), "color": OWN_COLOUR | {"field": "ink"}}
    fits = f"width / {len(columns)} > 7 * length(datum.text) + 4"
    chart = lanes(
        labels,
        rows,
        layer("bar", square | shared, size=24),
        layer("text", words | shared | {"text": {"field": "text"}})
        | {"transform": [{"filter": fits}]},
    )
    return chart | {"params": [{"name": "columns", "value": columns}]}


def _tick(place: Chart, colour: str, **look: object) -> Chart:
    shape = {"shape": "stroke", "angle": 90, "size": 480, "opacity": 1, "strokeWidth": 3}
    return layer("point", place, color=colour, **shape | look)


def _having(rows: Sequence[Mapping[str, object]], field: str, marks: Chart) -> list[Chart]:
    """The layer, for the rows that have a field. Vega would warn of one with no rows."""
    is_needed = any(row.get(field) is not None for row in rows)
    return [marks | {"transform": [{"filter": f"isValid(datum.{field})"}]}] * is_needed
