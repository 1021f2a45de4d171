"""A backtest's yardsticks: the best single cut, and the best boundary of each width."""

from dataclasses import dataclass

from threeway.backtesting.best_thresholds import BestThresholds, ThresholdResult
from threeway.backtesting.charges import Charges
from threeway.backtesting.fold_evaluator import direction, scored_stages
from threeway.backtesting.metrics import tally
from threeway.backtesting.results import TwoWay
from threeway_core import sql
from threeway_core.policy import Policy
from threeway_core.sql.database import Database


@dataclass(frozen=True)
class Curve:
    """What each share that one stage passes on could have given, and what the spec's own gave."""

    stage: str
    points: list[ThresholdResult]
    own: ThresholdResult


def best_two_way(
    policy: Policy, database: Database, judged: str, charges: Charges | None
) -> TwoWay | None:
    """The best cut on any one score, which pays for the evidence that the score reads."""
    options = []
    for index, stage in scored_stages(policy):
        losses = _losses(charges, index, "loss_of_defer")
        cut, result = BestThresholds(database, judged, index, losses).two_way()
        signed = None if cut is None else direction(stage) * cut
        options.append(TwoWay(stage.name, signed, result.error_rate, result.mean_loss))
    return min(options, key=lambda one: (one.mean_loss or 0, one.error_rate), default=None)


def curve_of(
    policy: Policy, database: Database, judged: str, position: int, charges: Charges | None
) -> Curve:
    """The curve of the stage at `position`. A case that it passes costs all that then follows."""
    hindsight = BestThresholds(database, judged, position, _losses(charges, position, "if_passed"))
    verdicts = ", ".join(f"nullif(stage_{index}, 'defer')" for index in range(position + 1))
    so_far = tally(database, judged, f"coalesce({verdicts}, 'defer')")
    own = ThresholdResult(so_far.shares["defer"], so_far.error_rate or 0, so_far.mean_loss)
    return Curve(policy.stages[position].name, hindsight.curve(), own)


def _losses(charges: Charges | None, position: int, of_deferring: str) -> list[str]:
    if not charges:
        return []
    fee = sql.case([(f"ruled_{position} IS NULL", charges.fee_to_reach(position))], "0")
    amounts = [f"loss_of_accept + {fee}", f"loss_of_reject + {fee}", of_deferring]
    return [sql.case([("is_priced", amount)]) for amount in amounts]
