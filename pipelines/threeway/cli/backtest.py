"""`threeway backtest`: its options, and its result as text."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

import threeway
from threeway.cli import options
from threeway.printing import cell_text, counted, show, table

if TYPE_CHECKING:
    from threeway.backtesting.metrics import Interval, Metrics
    from threeway.commands.backtest import Backtest

_HEADER = (
    "",
    "cases",
    "accept",
    "reject",
    "defer",
    "accepted but bad",
    "rejected but good",
    "loss",
)


@click.command("backtest")
@options.spec
@click.option("--folds", metavar="K", default=5, help="Into how many parts to cut it. Default: 5.")
@click.option("--seed", default=0, help="Deals the cases into other folds. Default: 0.")
@click.option("--split-by", metavar="COLUMN", help="Judge each period by those before it.")
@click.option("--history", metavar="NAME", help="Which history, where there are several.")
@click.option("--losses", metavar="NAME", help="Which loss table, where there are several.")
@click.option("--out", type=click.Path(), help="Draw risk against deferral in this HTML file.")
@options.sources
@options.settings
@options.as_json
def command(as_json: bool, **arguments: Any) -> None:
    """Judge the spec on past cases that its models have not seen."""
    show(threeway.backtest(**arguments), as_json, _lines)


def _lines(result: "Backtest") -> Iterator[str]:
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
    yield ""
    rows = [*result.stages.items(), ("in all", result)]
    rows += [("after deadlines", result.after_deadlines)] if result.after_deadlines else []
    yield from table(_HEADER, [_row(*row) for row in rows])
    yield "  Brackets hold 95% intervals. A stage's defer is all that it leaves open."
    yield ""
    if result.mean_loss is not None:
        yield f"Mean loss by {result.losses}: {result.mean_loss:,.6g}."
    elif result.error_rate is not None:
        yield f"Wrong: {result.error_rate:.1%} of those decided. A loss table would price that."
    if best := result.two_way:
        cut = "above every score" if best.cut is None else f"at {cell_text(best.cut)}"
        loss = "" if best.mean_loss is None else f"mean loss {best.mean_loss:,.6g}, "
        yield (
            f"Best two-way cut, in hindsight: {loss}{best.error_rate:.1%} wrong"
            f" (on {best.stage}, {cut})."
        )
    if result.out:
        yield f"Curve   {result.out}"


def _row(name: str, tally: "Metrics") -> list[object]:
    return [
        name,
        tally.rows,
        *(f"{share:6.1%}" for share in tally.shares.values()),
        _error(tally.accept_error, tally.accept_error_interval),
        _error(tally.reject_error, tally.reject_error_interval),
        None if tally.mean_loss is None else float(f"{tally.mean_loss:.4g}"),
    ]


def _error(rate: float | None, interval: "Interval | None") -> str:
    if rate is None or interval is None:
        return ""
    return f"{rate:5.1%} [{100 * interval[0]:.1f}, {100 * interval[1]:.1f}]"
