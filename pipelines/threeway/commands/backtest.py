"""`backtest` judges a spec on past cases whose outcomes are known."""

from dataclasses import replace
from pathlib import Path

from threeway.backtesting.choices import chosen_history, chosen_losses
from threeway.backtesting.cross_validation import cross_validate
from threeway.backtesting.fold_evaluator import for_the_past, scored_stages
from threeway.backtesting.results import Backtest as Backtest
from threeway.options import DEFAULT_RESOURCES, Resources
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
        from threeway.backtesting.page import write_backtest_page

        write_backtest_page(Path(out), policy.name, result, curve)
    return replace(result, out=str(out) if out else None)
