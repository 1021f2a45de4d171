"""A backtest's curve of risk against deferral: what deferring more cases would buy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from threeway.reporting.page import Figure, PageTable, Section
from threeway.reporting.style import COLOURS, INK, OWN_TIP, amount, layer, layered, number, percent

_HEADER = ("Deferred", "Error rate", "Mean loss")


@dataclass(frozen=True)
class CurvePoint:
    """The error and the loss at one share of deferred cases."""

    defer_share: float
    error_rate: float  # among the cases that were accepted or rejected
    mean_loss: float | None


def curve_section(stage: str, points: Sequence[CurvePoint], chosen: CurvePoint) -> Section:
    """The page's section on the boundary of one stage. `chosen` is the spec's own point."""
    points = sorted(points, key=lambda point: point.defer_share)
    caption = "Wrong decisions, as a share of the cases that were decided by then."
    figures = [_figure("Error rate", caption, points, chosen, lambda p: p.error_rate, "%")]
    if chosen.mean_loss is not None:
        caption = "A deferred case costs all that follows: evidence, waiting and its last decision."
        figures.append(_figure("Mean loss", caption, points, chosen, lambda p: p.mean_loss, ",~r"))
    lead = (
        f"Each point is the boundary of its width with the least loss at the stage {stage}, chosen"
        " in hindsight, which flatters it. The ringed one is this spec."
    )
    return Section("Risk against deferral", lead, figures)


def _figure(
    title: str,
    caption: str,
    points: Sequence[CurvePoint],
    chosen: CurvePoint,
    risk: Callable[[CurvePoint], float | None],
    written_as: str,
) -> Figure:
    def row(point: CurvePoint) -> dict[str, object]:
        tip = dict(zip(_HEADER, _cells(point), strict=True))
        return {"share": point.defer_share, "risk": risk(point), "tip": tip}

    place = {
        "x": number("share", "share deferred", axis={"format": "%", "tickCount": 6}),
        "y": number("risk", title.lower(), axis={"format": written_as, "tickCount": 5}),
    }
    tipped, ours = place | {"tooltip": OWN_TIP}, {"data": {"values": [row(chosen)]}}
    named = place | {"text": {"value": "this spec"}}
    chart = layered(
        [row(point) for point in points],
        300,
        layer("line", place, color=COLOURS["accept"], strokeWidth=2),
        layer("circle", tipped, color=COLOURS["accept"], size=30, opacity=1),
        layer("point", tipped, color=INK, fill=COLOURS["defer"], size=160, opacity=1) | ours,
        layer("text", named, align="left", dx=8, dy=-14, fontWeight="bold") | ours,
    )
    return Figure(
        title, caption, chart, table=PageTable(_HEADER, list(map(_cells, points)), labels=0)
    )


def _cells(point: CurvePoint) -> tuple[str, ...]:
    return percent(point.defer_share), percent(point.error_rate), amount(point.mean_loss)
