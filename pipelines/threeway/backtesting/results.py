"""What a backtest reports."""

from dataclasses import dataclass

from threeway.backtesting.metrics import Metrics


@dataclass(frozen=True)
class TwoWay:
    """The best single cut on one stage's score, chosen in hindsight."""

    stage: str
    cut: float | None  # the last score accepted; None where it accepts none
    error_rate: float
    mean_loss: float | None


@dataclass(frozen=True)
class Backtest(Metrics):
    """The result of a backtest. The inherited figures are of what a first run would decide."""

    history: str
    folds: int  # that were judged
    split_by: str | None
    left_out: int  # rows whose outcome is unknown, or that could not be read
    assumed: dict[str, bool]  # whether evidence arrived, where the history does not say
    losses: str | None
    unpriced: int  # rows with an unknown loss, which the mean losses leave out
    stages: dict[str, Metrics]  # of the rows that reach each; `defer` is all that it leaves open
    after_deadlines: Metrics | None  # a row that waited is charged for that and for its answer
    two_way: TwoWay | None
    out: str | None
