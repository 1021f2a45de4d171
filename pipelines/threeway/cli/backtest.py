"""`threeway backtest`: its options, and its result as text."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

import threeway
from threeway.cli import options
from threeway.printing import show, table

if TYPE_CHECKING:
    from threeway.commands.backtest import Backtest


@click.command("backtest")
@options.spec
@click.option("--folds", metavar="K", default=5, help="Into how many parts to cut it. Default: 5.")
@click.option("--seed", default=0, help="Deals the cases into other folds. Default: 0.")
@click.option("--split-by", metavar="COLUMN", help="Judge each period by those before it.")
@click.option("--history", metavar="NAME", help="Which history, where there are several.")
@click.option("--losses", metavar="NAME", help="Which loss table, where there are several.")
@click.option("--out", type=click.Path(), help="Also write it, with charts, to this HTML file.")
@options.sources
@options.settings
@options.as_json
def command(as_json: bool, **arguments: Any) -> None:
    """Judge the spec on past cases that its models have not seen."""
    show(threeway.backtest(**arguments), as_json, _lines)


def _lines(result: "Backtest") -> Iterator[str]:
    from threeway.backtesting import wording

    yield from wording.opening(result)
    yield ""
    yield from table(wording.STAGE_HEADER, wording.stage_rows(result))
    yield from (f"  {line}" for line in wording.STAGE_KEY)
    yield ""
    yield from wording.basis(result)
    if rows := wording.baseline_rows(result):
        yield from ("", *table(wording.BASELINE_HEADER, rows))
        yield from (f"  {line}" for line in wording.baseline_key(result))
        yield ""
    yield from wording.findings(result)
    if result.out:
        yield f"Page    {result.out}"
