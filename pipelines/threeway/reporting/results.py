"""Draws the realised errors and loss of each decider."""

from collections.abc import Sequence

from threeway.reporting.outcomes import OutcomeCounts, Realised
from threeway.reporting.page import Figure, PageTable, Section, Tile
from threeway.reporting.style import (
    COLOURS,
    DONE,
    INK,
    LANE,
    NOTHING,
    OWN_COLOUR,
    OWN_TIP,
    amount,
    lanes,
    layer,
    number,
    percent,
    shortened,
)
from threeway_core.learning.confidence import wilson_interval

_MISTAKES = {"accept": "bad", "reject": "good"}


def tiles(realised: Realised) -> list[Tile]:
    """The headline numbers on outcomes."""
    accepted = [result for result in realised.results if result.decision == "accept"]
    bad, known = sum(r.bad for r in accepted), sum(r.good + r.bad for r in accepted)
    unknown = sum(result.unknown for result in accepted)
    detail = f"{bad:,} of {known:,} known; {unknown:,} unknown"
    return [Tile("Bad among accepted", percent(bad, known), detail, INK)]


def section(realised: Realised) -> Section:
    """The page's section on one source of outcomes."""
    results = realised.results
    items = sum(result.items for result in results)
    lead = "The outcome of every item is known."
    if realised.unknown:
        lead = (
            f"The outcome is unknown for {realised.unknown:,} of the {items:,} items"
            f" ({percent(realised.unknown, items)}). They are left out of every rate and loss."
        )
    figures = []
    if judged := [r for r in results if r.decision != "defer" and r.good + r.bad]:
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


def _errors(results: Sequence[OutcomeCounts]) -> Figure:
    labels, rows = [], []
    for lane, result in enumerate(results):
        known = result.good + result.bad
        low, high = wilson_interval(result.errors, known)
        tally = (
            f"{result.errors:,} {_MISTAKES[result.decision]} of {known:,} {DONE[result.decision]}"
        )
        labels.append(f"{_name(result)} · {tally}")
        tip = {"title": _name(result), "wrong": f"{percent(result.errors, known)}: {tally}"}
        tip["95% interval"] = f"{percent(low)} to {percent(high)}"
        rates = {"rate": result.errors / known, "low": low, "high": high}
        rows.append(rates | {"lane": lane, "colour": COLOURS[result.decision], "tip": tip})
    axis = {"format": "%", "tickCount": 5, "grid": False}
    shared = {"y": LANE, "color": OWN_COLOUR, "tooltip": OWN_TIP}
    interval = {"x": number("low", "wrong decisions", axis=axis), "x2": {"field": "high"}}
    chart = lanes(
        labels,
        rows,
        layer("bar", shared | interval, size=10, opacity=0.3, cornerRadius=5),
        layer(
            "circle",
            shared | {"x": number("rate", "wrong decisions", axis=axis)},
            size=150,
            opacity=1,
        ),
    )
    caption = "Among known outcomes, with a 95% interval."
    legend = {f"{DONE[action]}, but {was}": COLOURS[action] for action, was in _MISTAKES.items()}
    return Figure("Error rate", caption, chart, legend)


def _losses(results: Sequence[OutcomeCounts], losses: str | None) -> Figure:
    labels, rows = [], []
    for lane, result in enumerate(results):
        mean = (result.loss or 0) / result.priced
        labels.append(f"{_name(result)} · {amount(mean)} for each one {DONE[result.decision]}")
        tip = {"title": _name(result), "loss": amount(result.loss), "items": f"{result.priced:,}"}
        colour = COLOURS[result.decision]
        rows.append({"lane": lane, "loss": result.loss, "colour": colour, "tip": tip})
    along = number("loss", "total loss", axis={"format": ",~r", "tickCount": 4, "grid": False})
    bars = {"x": along, "y": LANE, "color": OWN_COLOUR, "tooltip": OWN_TIP}
    total = amount(sum(result.loss or 0 for result in results))
    legend = {DONE[result.decision]: COLOURS[result.decision] for result in results}
    chart = lanes(labels, rows, layer("bar", bars, size=18))
    return Figure("Realised loss", f"{total} in all, by the loss table {losses}.", chart, legend)


def _table(realised: Realised) -> PageTable:
    header = ["Decider", "Decision", "Items", "Good", "Bad", "Unknown", "Error rate"]
    rows = []
    for r in realised.results:
        counts = [f"{count:,}" for count in (r.items, r.good, r.bad, r.unknown)]
        rate = NOTHING if r.decision == "defer" else percent(r.errors, r.good + r.bad)
        loss = [amount(r.loss)] if realised.losses else []
        rows.append([_name(r), r.decision, *counts, rate, *loss])
    return PageTable([*header, "Loss"] if realised.losses else header, rows, labels=2)
