"""The colours, the ways of writing numbers and the pieces of Vega-Lite that figures share."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from threeway.reporting.page import Chart

# Blue-green, amber and vermilion stay apart under the common kinds of colour blindness.
COLOURS = {"accept": "#12808a", "defer": "#e8a317", "reject": "#c8452f"}
PALE = {"accept": "#c9e3e5", "defer": "#f9e6b9", "reject": "#f3d5cf"}
DONE = {"accept": "accepted", "defer": "deferred", "reject": "rejected"}
LEGEND = {DONE[action]: colour for action, colour in COLOURS.items()}
INK, GREY, WHITE = "#1c2733", "#dde2e8", "#ffffff"

NOTHING = "–"
_LONGEST_LABEL = 80


class Segment(NamedTuple):
    """One piece of a stacked bar."""

    size: int
    colour: str
    meaning: str
    ink: str | None = INK  # of its count, which is left off where this is None


def percent(part: float, whole: float = 1) -> str:
    """Only none is 0%, and only all is 100%."""
    if not whole:
        return NOTHING
    share = part / whole
    if 0 < share < 0.001:
        return "<0.1%"
    return ">99.9%" if 0.999 < share < 1 else f"{share:.1%}"


def amount(value: float | None) -> str:
    """A loss as the page writes it."""
    if value is None:
        return NOTHING
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def shortened(text: str) -> str:
    """A text cut to a label's length."""
    return text if len(text) <= _LONGEST_LABEL else f"{text[: _LONGEST_LABEL - 1]}…"


def layered(rows: Sequence[Mapping[str, Any]], height: object, *layers: Chart) -> Chart:
    """Users' text goes only into `rows`, where Vega never reads it as an expression."""
    return {"data": {"values": rows}, "height": height, "layer": layers}


def layer(mark: str, encoding: Chart, **look: object) -> Chart:
    """One Vega-Lite layer."""
    return {"mark": {"type": mark, **look}, "encoding": encoding}


def number(field: str, title: str | None = None, **options: object) -> Chart:
    """The Vega-Lite encoding of a numeric field."""
    return {"field": field, "type": "quantitative", "title": title, **options}


# Each row brings its own `colour`, and in `tip` the lines of its tooltip.
OWN_COLOUR = {"field": "colour", "type": "nominal", "scale": None}
OWN_TIP = {"field": "tip"}

# In a chart of lanes, each row says which `lane` it is in.
LANE = {"field": "lane", "type": "ordinal", "axis": None}


def lanes(labels: Sequence[str], rows: Sequence[Mapping[str, Any]], *layers: Chart) -> Chart:
    """Marks in horizontal lanes. Each label is above its lane, so a phone has room for both."""
    names = [{"lane": lane, "label": label} for lane, label in enumerate(labels)]
    place = {"y": LANE, "x": {"value": 0}, "text": {"field": "label"}}
    place["tooltip"] = {"field": "label"}
    named = layer("text", place, align="left", dy=-20, limit={"expr": "width"})
    return layered(rows, 50 * len(labels), *layers, named | {"data": {"values": names}})


def stacked_lanes(labels: Sequence[str], bars: Sequence[Sequence[Segment]]) -> Chart:
    """A bar in each lane, with a count on each segment that has room for it."""
    rows = []
    for lane, segments in enumerate(bars):
        start = 0
        for count, colour, meaning, ink in (segment for segment in segments if segment.size):
            place = {"lane": lane, "start": start, "end": start + count, "mid": start + count / 2}
            look = {"colour": colour, "ink": ink, "text": f"{count:,}" if ink else ""}
            rows.append(place | look | {"tip": {"title": labels[lane], meaning: f"{count:,}"}})
            start += count
    widest = max(sum(segment.size for segment in segments) for segments in bars)
    along = {"axis": None, "scale": {"domain": [0, widest], "nice": False}}
    bar = {"x": number("start", None, **along), "x2": {"field": "end"}, "color": OWN_COLOUR}
    counts = {"x": number("mid", None, **along), "color": OWN_COLOUR | {"field": "ink"}}
    fits = f"(datum.end - datum.start) / {widest} * width > 8 * length(datum.text) + 2"
    shared = {"y": LANE, "tooltip": OWN_TIP}
    return lanes(
        labels,
        rows,
        layer("bar", bar | shared, size=24),
        layer("text", counts | shared | {"text": {"field": "text"}}, fontWeight=600)
        | {"transform": [{"filter": fits}]},
    )


def marker_layers(markers: Sequence[tuple[float, str]], axis: Chart) -> list[Chart]:
    """Labelled vertical lines. Each label has a height of its own, and points to the middle."""
    middle = sum(axis["scale"]["domain"]) / 2
    layers = []
    for place, (value, label) in enumerate(sorted(markers, key=lambda m: -abs(m[0] - middle))):
        top = -16 * (len(markers) - place)
        data = {"data": {"values": [{axis["field"]: value, "label": label}]}}
        line = {"x": axis, "y": {"value": top}, "y2": {"value": "height"}}
        side = {"align": "left", "dx": 5} if value <= middle else {"align": "right", "dx": -5}
        text = {"x": axis, "y": {"value": top}, "text": {"field": "label"}}
        layers += [
            layer("rule", line, color=INK, strokeDash=[4, 3]) | data,
            layer("text", text, baseline="top", limit={"expr": "width / 2"}, **side) | data,
        ]
    return layers
