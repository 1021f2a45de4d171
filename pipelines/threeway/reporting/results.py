"""Draws the realised errors and loss of each decider."""

from collections.abc import Sequence
from dataclasses import replace

from threeway.monitoring.estimates import OutcomeShare
from threeway.reporting.gauge_charts import BOUNDS, gauge_marks, interval_lanes
from threeway.reporting.gauges import Gauge, bounds_text, estimate_text, share_reading
from threeway.reporting.outcomes import OutcomeCounts, Realised
from threeway.reporting.page import Figure, PageTable, Section, Tile
from threeway.reporting.style import (
    COLOURS,
    DONE,
    GREY,
    INK,
    LANE,
    OWN_COLOUR,
    WHOLE_LANE,
    amount,
    lanes,
    layer,
    number,
    percent,
    shortened,
)

_MISTAKES = {"accept": "bad", "reject": "good"}


def tiles(realised: Realised) -> list[Tile]:
    """The headline numbers on outcomes."""
    accepted = [result for result in realised.results if result.decision == "accept"]
    bad, known = sum(r.bad for r in accepted), sum(r.good + r.bad for r in accepted)
    unknown = sum(result.unknown for result in accepted)
    detail = f"{bad:,} of {known:,} known; {unknown:,} unknown"
    bounds = OutcomeShare.of(bad, known, known + unknown).bounds if accepted else None
    return [Tile("Bad among accepted", bounds_text(bounds, percent), detail, INK)]


def section(realised: Realised) -> Section:
    """The page's section on one source of outcomes."""
    results = realised.results
    items = sum(result.items for result in results)
    lead = "The outcome of every item is known."
    if realised.unknown:
        lead = (
            f"The outcome is unknown for {realised.unknown:,} of the {items:,} items"
            f" ({percent(realised.unknown, items)}). Rates are given for the others, and as bounds"
            " for all."
        )
    figures = []
    if judged := [r for r in results if r.decision != "defer"]:
        figures.append(_errors(judged))
    if priced := [result for result in results if result.priced]:
        figures.append(_losses(priced, realised.losses))
    words = " ".join(realised.word_lines())
    figures.append(Figure("By decider", words, table=_table(realised), wide=True))
    return Section(f"Outcomes, from “{realised.outcomes}”", lead, figures, _warnings(realised))


def _warnings(realised: Realised) -> list[str]:
    known = sum(result.good + result.bad for result in realised.results)
    goods = sum(result.good for result in realised.results)
    unpriced = known - sum(result.priced for result in realised.results)
    warnings = []
    if not realised.files:
        warnings.append("This source has no data yet.")
    if realised.unmatched:
        warnings.append(
            f"Outcomes whose key is not in the ledger: {realised.unmatched:,}. They are left out."
        )
    if known > 1 and goods in (0, known):
        warnings.append(
            f"Every known outcome is {'good' if goods else 'bad'}. Check the spec's condition"
            " against the data, letter case included."
        )
    if realised.losses and unpriced:
        warnings.append(
            f"Known outcomes whose loss cannot be worked out: {unpriced:,}. They add no loss."
        )
    return warnings


def _name(result: OutcomeCounts) -> str:
    return shortened(result.line or result.decided_by or "still waiting")


def _deed(result: OutcomeCounts) -> str:
    return f"{DONE[result.decision]} by {_name(result)}" if result.decided_by else _name(result)


def _mistakes(result: OutcomeCounts) -> OutcomeShare:
    return OutcomeShare.of(result.errors, result.good + result.bad, result.items)


def _errors(results: Sequence[OutcomeCounts]) -> Figure:
    names = list(map(_deed, results))
    gauge = Gauge("", "", percent, list(map(share_reading, names, map(_mistakes, results))))
    marks = [
        replace(mark, colour=COLOURS[result.decision])
        for mark, result in zip(gauge_marks(gauge), results, strict=True)
    ]
    legend = {f"{DONE[action]}, but {was}": COLOURS[action] for action, was in _MISTAKES.items()}
    legend |= {BOUNDS: GREY} if gauge.has_unknown else {}
    chart = interval_lanes(marks, "wrong decisions", "~%")
    caption = "The dot is the rate among known outcomes, with its 95% interval."
    return Figure("Error rate", caption, chart, legend, gauge.table("Decider"))


def _losses(results: Sequence[OutcomeCounts], losses: str | None) -> Figure:
    labels, rows, lines = [], [], []
    header = ("Decider", "Items priced", "Total loss", "Mean loss")
    for lane, result in enumerate(results):
        name, total = _deed(result), result.loss or 0
        numbers = f"{result.priced:,}", amount(total), amount(total / result.priced)
        labels.append(f"{name} · {amount(total)}")
        lines.append((name, *numbers))
        tip = {"title": name} | dict(zip(header[1:], numbers, strict=True))
        rows.append({"lane": lane, "loss": total, "colour": COLOURS[result.decision], "tip": tip})
    along = number("loss", "total loss", axis={"format": ",~r", "tickCount": 4, "grid": False})
    bars = {"x": along, "x2": {"datum": 0}, "y": LANE, "color": OWN_COLOUR}
    caption = f"{amount(sum(result.loss or 0 for result in results))} in all"
    caption += f" for the items whose outcome is known, by the loss table {losses}."
    legend = {DONE[result.decision]: COLOURS[result.decision] for result in results}
    chart = lanes(labels, rows, layer("bar", bars, size=18), WHOLE_LANE)
    return Figure("Realised loss", caption, chart, legend, PageTable(header, lines))


def _table(realised: Realised) -> PageTable:
    header = ["Decider", "Decision", "Items", "Good", "Bad", "Unknown", "Error rate (95%)"]
    rows = []
    for r in realised.results:
        counts = [f"{count:,}" for count in (r.items, r.good, r.bad, r.unknown)]
        rate = None if r.decision == "defer" else _mistakes(r).among_known
        loss = [amount(r.loss)] if realised.losses else []
        rows.append([_name(r), r.decision, *counts, estimate_text(rate, percent), *loss])
    return PageTable([*header, "Loss"] if realised.losses else header, rows, labels=2)
