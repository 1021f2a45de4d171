"""`backtest` judges a spec on past cases whose outcomes are known."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from threeway.backtesting import wording
from threeway.backtesting.choices import chosen_history, chosen_losses
from threeway.backtesting.cross_validation import cross_validate
from threeway.backtesting.fold_evaluator import for_the_past, scored_stages
from threeway.backtesting.hindsight import Curve
from threeway.backtesting.results import Backtest as Backtest
from threeway.options import DEFAULT_RESOURCES, Resources
from threeway.printing import cell_text
from threeway.sources.resolver import Overrides
from threeway.specs import AnyPath, Settings, load_spec
from threeway_core.compiler.variants import unpinned
from threeway_core.errors import ThreewayError
from threeway_core.sql.database import Database

MOST_FOLDS = 100


def backtest(
    spec: AnyPath,
    *,
    folds: int = 5,
    seed: int = 0,
    split_by: str | None = None,
    history: str | None = None,
    losses: str | None = None,
    out: AnyPath | None = None,
    profile: str | None = None,
    sources: Overrides | None = None,
    settings: Settings | None = None,
    resources: Resources = DEFAULT_RESOURCES,
) -> Backtest:
    """Measure how the spec would have decided past cases that its models had not seen."""
    if not 2 <= folds <= MOST_FOLDS:
        raise ThreewayError(f"--folds {folds}: it should be from 2 to {MOST_FOLDS}")
    if out and Path(out).suffix.lower() not in (".html", ".htm"):
        raise ThreewayError(f"{out}: the curve is a page", "end its name in .html")
    loaded = load_spec(spec, settings, profile)
    loaded = replace(loaded, policy=for_the_past(loaded.policy))
    policy = loaded.policy
    history, losses = chosen_history(policy, history), chosen_losses(policy, losses)
    loaded = replace(loaded, policy=unpinned(policy, history))
    if out and not any(scored_stages(policy)):
        raise ThreewayError("there is no curve to draw, as no stage has a score")
    with Database(resources.duckdb_settings) as database:
        result, curve = cross_validate(
            loaded,
            database,
            sources,
            history=history,
            losses=losses,
            folds=folds,
            seed=seed,
            split_by=split_by,
            with_curve=bool(out),
        )
    if out and curve:
        _write_page(Path(out), policy.name, result, curve)
    return replace(result, out=str(out) if out else None)


def _write_page(path: Path, title: str, result: Backtest, curve: Curve) -> None:
    from threeway.reporting.curve import CurvePoint, curve_section
    from threeway.reporting.page import Figure, Page, PageTable, Section, Tile, write_page
    from threeway.reporting.style import COLOURS, GREY, INK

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
