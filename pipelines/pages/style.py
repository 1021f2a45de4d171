"""The colours, the ways of writing numbers and the pieces of Vega-Lite that figures share."""

from collections.abc import Mapping, Sequence
from typing import Any

from pipelines.pages.page import Chart

# Blue-green, amber and vermilion stay apart under the common kinds of colour blindness.
COLOURS = {"accept": "#12808a", "defer": "#e8a317", "reject": "#c8452f"}
PALE = {"accept": "#c9e3e5", "defer": "#f9e6b9", "reject": "#f3d5cf"}
DONE = {"accept": "accepted", "defer": "deferred", "reject": "rejected"}
LEGEND = {DONE[action]: colour for action, colour in COLOURS.items()}
INK, GREY = "#1c2733", "#dde2e8"

NOTHING = "–"
_LONGEST_LABEL = 80


def percent(part: float, whole: float = 1) -> str:
    """Only none is 0%, and only all is 100%."""
    if not whole:
        return NOTHING
    share = part / whole
    if 0 < share < 0.001:
        return "<0.1%"
    return ">99.9%" if 0.999 < share < 1 else f"{share:.1%}"


def amount(value: float | None) -> str:
    if value is None:
        return NOTHING
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_LABEL else f"{text[: _LONGEST_LABEL - 1]}…"


def layered(rows: Sequence[Mapping[str, Any]], height: object, *layers: Chart) -> Chart:
    """Users' text goes only into `rows`, where Vega never reads it as an expression."""
    return {"data": {"values": rows}, "height": height, "layer": layers}


def layer(mark: str, encoding: Chart, **look: object) -> Chart:
    return {"mark": {"type": mark, **look}, "encoding": encoding}


def number(field: str, title: str | None = None, **options: object) -> Chart:
    return {"field": field, "type": "quantitative", "title": title, **options}


def labels(field: str) -> Chart:
    """An axis with a band for each value, in the order of the rows."""
    axis: Chart = {"ticks": False, "domain": False, "labelPadding": 8, "labelColor": INK}
    axis |= {"labelLimit": {"expr": "longestLabel"}, "labelOverlap": False}
    return {"field": field, "type": "nominal", "title": None, "sort": None, "axis": axis}


# Each row brings its own `colour`, and in `tip` the lines of its tooltip.
OWN_COLOUR = {"field": "colour", "type": "nominal", "scale": None}
OWN_TIP = {"field": "tip"}
