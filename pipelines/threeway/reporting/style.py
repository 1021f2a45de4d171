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
_LONGEST_LABEL = 200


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

# In a chart of lanes, each row says which `lane` it is in. Only the browser knows how many lines a
# label takes, so page.js works out `middle`, `top` and `lines` for the layers that have `usermeta`.
LANE = {"value": {"expr": "datum.middle"}}
_TOP = {"value": {"expr": "datum.top"}}
# A finger would miss a small mark, so this unseen layer lets all of its lane show its numbers.
WHOLE_LANE = layer(
    "bar",
    {"x": {"value": 0}, "x2": {"value": "width"}, "y": LANE, "tooltip": OWN_TIP},
    orient="horizontal",
    size=26,
    opacity=0,
)


def lanes(labels: Sequence[str], rows: Sequence[Mapping[str, Any]], *layers: Chart) -> Chart:
    """Marks in horizontal lanes. Each label is above its lane, so a phone has room for both."""
    names = [{"lane": lane, "label": label} for lane, label in enumerate(labels)]
    named = _label({"x": {"value": 0}}, align="left") | {"data": {"values": names}}
    return layered(rows, None, *layers, named | {"usermeta": "lanes"})


def stacked_lanes(
    labels: Sequence[str], bars: Sequence[Sequence[Segment]], as_shares: bool = False
) -> Chart:
    """A bar in each lane, with a count, or a share, on each segment that has room for it."""
    rows = []
    for lane, segments in enumerate(bars):
        start, whole = 0.0, sum(segment.size for segment in segments)
        for count, colour, _, ink in (segment for segment in segments if segment.size):
            size, text = (
                (count / whole, percent(count, whole)) if as_shares else (count, f"{count:,}")
            )
            place = {"lane": lane, "start": start, "end": start + size, "mid": start + size / 2}
            look = {"colour": colour, "ink": ink, "text": text if ink else ""}
            # The whole lane's numbers, as a thin segment is hard to tap.
            tip = {"title": labels[lane]} | {s.meaning: f"{s.size:,}" for s in segments if s.size}
            rows.append(place | look | {"tip": tip})
            start += size
    widest = 1 if as_shares else max(sum(s.size for s in segments) for segments in bars)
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
    for value, label in sorted(markers, key=lambda marker: -abs(marker[0] - middle)):
        side = {"align": "left", "dx": 5} if value <= middle else {"align": "right", "dx": -5}
        line = layer("rule", {"y": _TOP, "y2": {"value": "height"}}, color=INK, strokeDash=[4, 3])
        data = {"values": [{axis["field"]: value, "label": label}]}
        parts = [line, _label({}, **side)]
        layers.append({"usermeta": "marker", "data": data, "encoding": {"x": axis}, "layer": parts})
    return layers


def _label(place: Chart, **look: object) -> Chart:
    place = place | {"y": _TOP, "text": {"field": "lines"}}
    return layer("text", place, baseline="top", lineHeight=15, **look)
