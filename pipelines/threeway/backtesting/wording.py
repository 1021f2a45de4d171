"""A backtest in words and tables. Its text and its page are both made of these."""

from collections.abc import Iterator

from threeway.backtesting.metrics import Interval, Metrics
from threeway.backtesting.results import Backtest
from threeway.printing import cell_text, counted

STAGE_HEADER = (
    "",
    "cases",
    "accept",
    "reject",
    "defer",
    "accepted but bad",
    "rejected but good",
    "loss",
)
STAGE_KEY = (
    "Brackets hold 95% intervals. A stage's defer is all that it leaves open.",
    "A loss is all that those cases cost in the end.",
)
BASELINE_HEADER = ("", "mean loss", "bought", "this spec less that")


def loss_text(loss: float) -> str:
    """A mean loss, to four digits or to the unit."""
    return f"{loss:,.0f}" if abs(loss) >= 1000 else f"{loss:.4g}"


def opening(result: Backtest) -> Iterator[str]:
    """Which cases were judged, and how."""
    how = f"in {counted(result.folds, 'fold')}, each judged by models fitted on the others"
    if result.split_by:
        periods = counted(result.folds, "period")
        how = f"in {periods} of {result.split_by}, each judged by models fitted on earlier ones"
    yield f"{counted(result.rows, 'case')} of {result.history}, {how}."
    if result.left_out:
        yield f"Left out: {counted(result.left_out, 'row')}, outcome unknown or unreadable."
    if result.withdrawn:
        yield f"Withdrawn, and in no figure below: {counted(result.withdrawn, 'more case')}."
    for name, came in result.assumed.items():
        yield (
            f"Taken as {str(came).lower()} of every case: arrived({name})."
            f" A column `arrived({name})` in the history would say otherwise."
        )
    if result.unpriced:
        yield f"Losses leave out {counted(result.unpriced, 'case')} with an unknown cost."
    if result.unanswered:
        cases = counted(result.unanswered, "case")
        yield f"The history lacks the evidence that {cases} would order: it never comes."


def stage_rows(result: Backtest) -> list[list[object]]:
    """The rows under `STAGE_HEADER`."""
    rows = [*result.stages.items(), ("in all", result)]
    rows += [("after deadlines", result.after_deadlines)] if result.after_deadlines else []
    return [_stage_row(*row) for row in rows]


def _stage_row(name: str, tally: Metrics) -> list[object]:
    return [
        name,
        tally.rows,
        *(f"{share:6.1%}" for share in tally.shares.values()),
        _error(tally.accept_error, tally.accept_error_interval),
        _error(tally.reject_error, tally.reject_error_interval),
        None if tally.mean_loss is None else _as_shown(tally.mean_loss),
    ]


def _as_shown(loss: float) -> float | int:
    return round(loss) if abs(loss) >= 1000 else float(loss_text(loss))


def _error(rate: float | None, interval: Interval | None) -> str:
    if rate is None or interval is None:
        return ""
    return f"{rate:5.1%} [{100 * interval[0]:.1f}, {100 * interval[1]:.1f}]"


def baselines(result: Backtest) -> dict[str, tuple[str, float]]:
    """The name and the loss of each baseline that there is, by its key in `differences`."""
    found = {
        "never_buy": ("never buy" if result.purchases else "never wait", result.never_buy),
        "always_buy": ("always buy", result.always_buy),
    }
    return {key: (name, loss) for key, (name, loss) in found.items() if loss is not None}


def baseline_rows(result: Backtest) -> list[list[object]]:
    """The rows under `BASELINE_HEADER`; none without a loss table."""
    if result.mean_loss is None:
        return []
    share = f"{result.bought:6.1%}" if result.purchases else ""
    rows: list[list[object]] = [["this spec", _as_shown(result.mean_loss), share, ""]]
    for key, (name, loss) in baselines(result).items():
        gap = result.differences[key]
        low, high = map(_signed, gap.interval)
        rows.append([name, _as_shown(loss), "", f"{_signed(gap.mean)} [{low}, {high}]"])
    return rows


def baseline_key(result: Backtest) -> Iterator[str]:
    """What the baselines of a spec that buys evidence are."""
    if result.always_buy is not None:
        yield "Never buy takes the cheaper of accept and reject where the spec would order or wait."
        yield "Always buy lets no score decide before all the evidence is read."


def _signed(gap: float) -> str:
    return f"{gap:+,.0f}" if abs(gap) >= 100 else f"{gap:+.3g}"


def basis(result: Backtest) -> Iterator[str]:
    """The mean loss, and what it counts."""
    if result.mean_loss is None:
        if result.error_rate is not None:
            yield f"Wrong: {result.error_rate:.1%} of those decided. A loss table would price that."
        return
    yield f"Mean loss by {result.losses}: {loss_text(result.mean_loss)}."
    if result.purchases and result.spent is not None:
        orders = (f"{name} for {share:.1%}" for name, share in result.purchases.items())
        yield (
            f"That is {loss_text(result.spent)} for evidence ({', '.join(orders)} of the cases),"
            " and the rest for the decisions that follow."
        )
    if names := " and ".join(result.priced_by_defer_row):
        yield f"With no `costs`, {names} is priced by the defer row."
    unsettled = _unsettled(result)
    if waited := result.totals["defer"] - unsettled:
        wait = "the defer row if it bought nothing" if result.purchases else "the defer row"
        yield f"A deadline settles {counted(waited, 'case')}: each costs that decision, and {wait}."
    if unsettled:
        yield (
            f"Nothing settles {counted(unsettled, 'case')}: each costs only the defer row,"
            " as if it were then decided rightly."
        )


def _unsettled(result: Backtest) -> int:
    return (result.after_deadlines or result).totals["defer"]


def _proviso(result: Backtest) -> str:
    return " if the unsettled cases end rightly" if _unsettled(result) else ""


def _gains_by_review(result: Backtest) -> bool:
    return result.if_reviewed is not None and result.if_reviewed < (result.mean_loss or 0)


def findings(result: Backtest) -> Iterator[str]:
    """Whether deferring pays, and the other figures to hold the mean loss against."""
    if result.differences:
        yield _verdict(result)
    if (always := result.differences.get("always_buy")) and always.interval[0] > 0:
        yield f"Buying for every case would lose {loss_text(always.mean)} less{_proviso(result)}."
    if result.if_reviewed is not None and _gains_by_review(result):
        yield (
            "If people settled every deferred case rightly, for the cost in the defer row, the"
            f" mean loss would be {loss_text(result.if_reviewed)}."
        )
    if best := result.two_way:
        cut = "above every score" if best.cut is None else f"at {cell_text(best.cut)}"
        loss = "" if best.mean_loss is None else f"mean loss {loss_text(best.mean_loss)}, "
        yield (
            f"Best two-way cut, in hindsight: {loss}{best.error_rate:.1%} wrong"
            f" (on {best.stage}, {cut})."
        )


def _verdict(result: Backtest) -> str:
    gap = result.differences["never_buy"]
    other = "taking the cheaper of accept and reject at once"
    if gap.interval == (0, 0):
        return f"Deferring does not pay: the loss is that of {other}."
    amount = f"{loss_text(abs(gap.mean))} {'more' if gap.mean > 0 else 'less'} a case than {other}"
    noise = ", though that is within the noise" if result.deferring_pays is None else ""
    if gap.mean > 0:
        start = "Deferring does not pay"
        start += " with no review" if _gains_by_review(result) else ""
    else:
        start = "Deferring pays" if result.deferring_pays else "Deferring may pay"
        start += _proviso(result)
    return f"{start}: it loses {amount}{noise}."
