"""The expected-loss lines of each loss table, whose lowest gives the three regions."""

import math
from dataclasses import dataclass
from itertools import pairwise

from threeway.reporting.page import Figure, PageTable
from threeway.reporting.sample import ScoreSample
from threeway.reporting.style import (
    COLOURS,
    OWN_COLOUR,
    OWN_TIP,
    PALE,
    amount,
    layer,
    layered,
    marker_layers,
    number,
)
from threeway_core import sql
from threeway_core.model.losses import Cuts, cuts_of
from threeway_core.values import ACTIONS


@dataclass(frozen=True)
class LossLines:
    """A loss table's expected loss of each action, by its two ends."""

    losses: str
    differs_by_item: bool
    good: dict[str, float]  # the mean loss of each action, should the item be good
    bad: dict[str, float]
    cuts: Cuts | None  # None where a mistake costs no more than the right action


def measure(sample: ScoreSample) -> list[LossLines]:
    """Leaves out a table that no item has all the cells of."""
    found = []
    for name, cells in sample.loss_cells.items():
        known = sql.all_of(f"{cell} IS NOT NULL" for cell in cells)
        differs = sql.any_of(f"min({cell}) != max({cell})" for cell in cells)
        averages = ", ".join(f"favg({cell})" for cell in cells)
        [(differs_by_item, *means)] = sample.database.rows(
            f"SELECT {differs}, {averages} FROM {sample.table} WHERE {known}"
        )
        if differs_by_item is None or not all(map(math.isfinite, means)):
            continue
        good, bad = (dict(zip(ACTIONS, means[side::2], strict=True)) for side in (0, 1))
        is_sound = bad["accept"] > bad["reject"] and good["reject"] > good["accept"]
        found.append(
            LossLines(name, differs_by_item, good, bad, cuts_of(means) if is_sound else None)
        )
    return found


def figure(lines: LossLines) -> Figure:
    """The chart of one table's lines."""
    rows = []
    for chance in (step / 20 for step in range(21)):
        losses = {a: chance * lines.good[a] + (1 - chance) * lines.bad[a] for a in COLOURS}
        tip = {"chance of good": f"{chance:g}"} | {a: amount(loss) for a, loss in losses.items()}
        rows += [
            {"chance": chance, "loss": loss, "colour": COLOURS[action], "tip": tip}
            for action, loss in losses.items()
        ]
    axis = {"grid": False, "tickCount": 6, "format": "~r"}
    across = number("chance", "chance of good", scale={"domain": [0, 1]}, axis=axis)
    up = number("loss", "expected loss", axis={"tickCount": 4, "format": ",~r", "grid": False})
    place = {"x": across, "y": up, "color": OWN_COLOUR}
    regions, markers = _regions(lines.cuts) if lines.cuts else ([], [])
    shaded = {"x": across, "x2": {"field": "end"}, "color": OWN_COLOUR}
    chart = layered(
        rows,
        210,
        layer("rect", shaded, opacity=0.45) | {"data": {"values": regions}},
        layer("line", place, strokeWidth=2.5),
        layer("circle", place | {"tooltip": OWN_TIP}, size=400, opacity=0),
        *marker_layers(markers, across),
    )
    caption = "The lowest line is the best action."
    if lines.differs_by_item:
        caption += " Losses differ by item; these are the means."
    if lines.cuts and not lines.cuts.deferring_pays:
        caption += " Deferring never pays."
    cells = [(action, amount(lines.good[action]), amount(lines.bad[action])) for action in COLOURS]
    table = PageTable(("Action", "Loss if good", "Loss if bad"), cells)
    return Figure(f"Expected loss, by the table {lines.losses}", caption, chart, COLOURS, table)


def _regions(cuts: Cuts) -> tuple[list[dict[str, object]], list[tuple[float, str]]]:
    edges = [0, cuts.beta or 0, 1 if cuts.alpha is None else cuts.alpha, 1]
    regions: list[dict[str, object]] = [
        {"chance": start, "end": end, "colour": PALE[action]}
        for action, (start, end) in zip(("reject", "defer", "accept"), pairwise(edges), strict=True)
    ]
    named = {"α": cuts.alpha, "β": cuts.beta} if cuts.deferring_pays else {"γ": cuts.gamma}
    return regions, [(cut, f"{name} = {cut:.4g}") for name, cut in named.items() if cut is not None]
