"""What a backtest reports."""

from dataclasses import dataclass, field

from threeway.backtesting.metrics import Interval, Metrics


@dataclass(frozen=True)
class TwoWay:
    """The best single cut on one stage's score, chosen in hindsight."""

    stage: str
    cut: float | None  # the last score accepted; None where it accepts none
    error_rate: float
    mean_loss: float | None


@dataclass(frozen=True)
class Difference:
    """The spec's mean loss less that of another way to decide the same cases."""

    mean: float
    interval: Interval  # at 95%


@dataclass(frozen=True)
class Spending:
    """What deferring bought and cost, beside the two ways of not choosing."""

    bought: float  # the share of the cases that order any evidence
    purchases: dict[str, float]  # that share, for each evidence that must be bought
    priced_by_defer_row: list[str]  # those of them that have no `costs`
    unanswered: int  # cases that order evidence which the history does not have for them
    spent: float | None = None  # on evidence, for the average case
    never_buy: float | None = None
    always_buy: float | None = None
    differences: dict[str, Difference] = field(default_factory=dict)  # from those two
    deferring_pays: bool | None = None  # against `never_buy`; None where it is within the noise
    if_reviewed: float | None = None  # were each deferred case settled rightly, for the defer row


@dataclass(frozen=True, kw_only=True)
class Backtest(Spending, Metrics):
    """The result of a backtest. Its counts are of decisions before any deadline."""

    history: str
    folds: int  # that were judged
    split_by: str | None
    left_out: int  # rows whose outcome is unknown, or that could not be read
    assumed: dict[str, bool]  # whether evidence arrived, where the history does not say
    losses: str | None
    unpriced: int  # rows with an unknown loss, which the mean losses leave out
    stages: dict[str, Metrics]  # of the rows that reach each; `defer` is all that it leaves open
    after_deadlines: Metrics | None
    two_way: TwoWay | None
    out: str | None
