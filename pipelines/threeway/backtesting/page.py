"""A backtest as an HTML page."""

from collections.abc import Sequence
from pathlib import Path

from threeway.backtesting import wording
from threeway.backtesting.hindsight import Curve
from threeway.backtesting.results import Backtest
from threeway.printing import cell_text
from threeway.reporting.curve import CurvePoint, curve_section
from threeway.reporting.page import Figure, Page, PageTable, Section, Tile, write_page
from threeway.reporting.style import COLOURS, GREY, INK


def write_backtest_page(path: Path, title: str, result: Backtest, curve: Curve) -> None:
    """Write the backtest's figures, and the curve of the first scored stage, as one page."""

    def figure(title: str, key: str, header: Sequence[str], rows: list[list[object]]) -> Figure:
        cells = [[cell_text(cell).strip() for cell in row] for row in rows]
        return Figure(title, key, table=PageTable(header, cells), wide=True)

    deferred = f"{result.shares['defer']:.1%}"
    tiles = [Tile("Deferred", deferred, "of the cases, before deadlines", COLOURS["defer"])]
    if result.purchases:
        tiles = [Tile("Bought", f"{result.bought:.1%}", "of the cases", COLOURS["defer"])]
    key = " ".join(wording.STAGE_KEY)
    figures = [figure("By stage", key, wording.STAGE_HEADER, wording.stage_rows(result))]
    if result.mean_loss is not None:
        tiles[:0] = [
            Tile("Mean loss", wording.loss_text(result.mean_loss), "for each case, in all", INK),
            *(
                Tile(name.capitalize(), wording.loss_text(loss), "for each case", GREY)
                for name, loss in wording.baselines(result).values()
            ),
        ]
        key = " ".join([*wording.findings(result), *wording.baseline_key(result)])
        rows = wording.baseline_rows(result)
        figures.insert(0, figure("Does deferring pay?", key, wording.BASELINE_HEADER, rows))
    lead = [*wording.basis(result), *(() if figures[1:] else wording.findings(result))]
    points = [CurvePoint(**vars(point)) for point in curve.points]
    sections = [
        Section("What a run would pay", " ".join(lead), figures),
        curve_section(curve.stage, points, CurvePoint(**vars(curve.own))),
    ]
    write_page(path, Page("Backtest", title, " ".join(wording.opening(result)), tiles, sections))
