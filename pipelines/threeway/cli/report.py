"""`threeway report`: its options, and its result as text."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

import threeway
from threeway.cli import options
from threeway.printing import counted, show, totals_text

if TYPE_CHECKING:
    from threeway.reporting.report import Report


@click.command("report")
@options.spec
@click.option("--out", type=click.Path(), required=True, help="The .html file to write.")
@options.sources
@options.settings
@options.ledger
@options.as_json
def command(as_json: bool, **arguments: Any) -> None:
    """Draw the decisions and their outcomes on one page that needs no network."""
    show(threeway.report(**arguments), as_json, _lines)


def _lines(report: "Report") -> Iterator[str]:
    yield f"Wrote {report.out}."
    withdrawn = f"; {report.withdrawn:,} withdrawn" if report.withdrawn else ""
    yield f"After run {report.run}: {totals_text(report.totals)}{withdrawn}."
    for realised in report.outcomes:
        known = sum(report.totals.values()) - realised.unknown
        line = f"Outcomes `{realised.outcomes}`: {known:,} known, {realised.unknown:,} unknown"
        if realised.unmatched:
            line += f"; {counted(realised.unmatched, 'row')} for no item in the ledger"
        yield line + "."
        yield from (f"  {words}" for words in realised.word_lines())
