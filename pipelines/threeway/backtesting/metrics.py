"""How decisions on past cases turned out."""

from dataclasses import dataclass

from threeway_core.learning.confidence import wilson_interval
from threeway_core.sql.database import Database
from threeway_core.values import ACTIONS, WITHDRAWN

Interval = tuple[float, float]


@dataclass(frozen=True)
class Metrics:
    """The figures of some decided cases. The withdrawn are in none but their own."""

    rows: int
    totals: dict[str, int]
    withdrawn: int
    shares: dict[str, float]
    errors: dict[str, int]  # bad cases accepted, and good ones rejected
    accept_error: float | None  # None where nothing was accepted
    accept_error_interval: Interval | None  # at 95%
    reject_error: float | None
    reject_error_interval: Interval | None
    error_rate: float | None  # among all that were committed
    mean_loss: float | None  # of all that these cases cost, to the end


def tally(database: Database, judged: str, verdict: str) -> Metrics:
    """The metrics of the rows of `judged` where the SQL `verdict` is not null."""
    [(*counts, withdrawn, bad_accepted, good_rejected, mean_loss)] = database.rows(
        f"""SELECT {", ".join(f"count(*) FILTER (verdict = '{action}')" for action in ACTIONS)},
            count(*) FILTER (verdict = '{WITHDRAWN}'),
            count(*) FILTER (verdict = 'accept' AND NOT good),
            count(*) FILTER (verdict = 'reject' AND good),
            favg(loss) FILTER (is_priced AND decision != '{WITHDRAWN}')
        FROM (SELECT *, {verdict} AS verdict FROM {judged}) WHERE verdict IS NOT NULL"""
    )
    totals, rows = dict[str, int](zip(ACTIONS, counts, strict=True)), sum(counts)
    accepted, rejected = totals["accept"], totals["reject"]
    return Metrics(
        rows=rows,
        totals=totals,
        withdrawn=withdrawn,
        shares={action: count / max(rows, 1) for action, count in totals.items()},
        errors={"accept": bad_accepted, "reject": good_rejected},
        accept_error=_rate(bad_accepted, accepted),
        accept_error_interval=_interval(bad_accepted, accepted),
        reject_error=_rate(good_rejected, rejected),
        reject_error_interval=_interval(good_rejected, rejected),
        error_rate=_rate(bad_accepted + good_rejected, accepted + rejected),
        mean_loss=None if mean_loss is None else steady(mean_loss),
    )


def steady(number: float) -> float:
    """A mean without its last digits, which differ from one parallel sum to the next."""
    return float(f"{number:.12g}")


def _interval(errors: int, cases: int) -> Interval | None:
    return wilson_interval(errors, cases) if cases else None


def _rate(errors: int, cases: int) -> float | None:
    return errors / cases if cases else None
