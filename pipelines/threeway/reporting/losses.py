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
    chance_of: str  # the side that they are drawn along: that of the stage which they go with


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
        cuts = cuts_of(means) if is_sound else None
        found.append(LossLines(name, differs_by_item, good, bad, cuts, sample.loss_sides[name]))
    return found


def figure(lines: LossLines) -> Figure:
    """The chart of one table's lines."""
    rows, side = [], f"chance of {lines.chance_of}"
    for chance in (step / 20 for step in range(21)):
        good = _turned(lines, chance)
        losses = {a: good * lines.good[a] + (1 - good) * lines.bad[a] for a in COLOURS}
        tip = {side: f"{chance:g}"} | {a: amount(loss) for a, loss in losses.items()}
        rows += [
            {"chance": chance, "loss": loss, "colour": COLOURS[action], "tip": tip}
            for action, loss in losses.items()
        ]
    axis = {"grid": False, "tickCount": 6, "format": "~r"}
    across = number("chance", side, scale={"domain": [0, 1]}, axis=axis)
    up = number("loss", "expected loss", axis={"tickCount": 4, "format": ",~r", "grid": False})
    place = {"x": across, "y": up, "color": OWN_COLOUR}
    regions, thresholds = _regions(lines), _thresholds(lines)
    markers = [(cut, f"{rule} {cut:.4g}") for cut, rule in thresholds]
    shaded = {"x": across, "x2": {"field": "end"}, "color": OWN_COLOUR}
    chart = layered(
        rows,
        210,
        layer("rect", shaded, opacity=0.45) | {"data": {"values": regions}},
        layer("line", place, strokeWidth=2.5),
        layer("circle", place | {"tooltip": OWN_TIP}, size=400, opacity=0),
        *marker_layers(markers, across),
    )
    caption = "The lowest line is the best action, and the dashes mark where that changes."
    if lines.differs_by_item:
        caption += " Losses differ by item; these are the means."
    if lines.cuts and not lines.cuts.deferring_pays:
        caption += " Deferring never pays."
    cells = [(action, amount(lines.good[action]), amount(lines.bad[action])) for action in COLOURS]
    table = PageTable(("Action", "Loss if good", "Loss if bad"), cells)
    cuts = PageTable((side.capitalize(), "Threshold"), [(r, f"{c:.4g}") for c, r in thresholds])
    title = f"Expected loss, by the table {lines.losses}"
    return Figure(title, caption, chart, COLOURS, table, key_table=cuts)


def _thresholds(lines: LossLines) -> list[tuple[float, str]]:
    """Where the best action changes, as a chance on the lines' own side, and what starts there."""
    if not (cuts := lines.cuts):
        return []
    is_good = lines.chance_of == "good"
    named = {"accept ≥" if is_good else "accept ≤": cuts.alpha}
    named |= {"reject ≤" if is_good else "reject ≥": cuts.beta}
    if not cuts.deferring_pays:
        named = {"accept ≥" if is_good else "accept ≤": cuts.gamma}
    return [(_turned(lines, cut), rule) for rule, cut in named.items() if cut is not None]


def _regions(lines: LossLines) -> list[dict[str, object]]:
    cuts = lines.cuts
    if not cuts or cuts.alpha is None or cuts.beta is None:
        return []
    edges = [_turned(lines, edge) for edge in (0, cuts.beta, cuts.alpha, 1)]
    return [
        {"chance": start, "end": end, "colour": PALE[action]}
        for action, (start, end) in zip(("reject", "defer", "accept"), pairwise(edges), strict=True)
    ]


def _turned(lines: LossLines, chance: float) -> float:
    """A chance of good as one on the lines' own side, or the other way round."""
    return chance if lines.chance_of == "good" else 1 - chance
