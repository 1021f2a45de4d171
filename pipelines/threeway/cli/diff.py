"""`threeway diff`: its options, and its result as text."""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

import threeway
from threeway.cli import options
from threeway.printing import counted, show, table

if TYPE_CHECKING:
    from threeway.commands.diff import Diff


@click.command("diff")
@options.spec
@options.sources
@options.settings
@click.option(
    "--fail-above", metavar="SHARE", type=float, help="Exit with 1 if more would change, as 0.02."
)
@options.ledger
@options.as_json
def command(as_json: bool, **arguments: Any) -> None:
    """Show what this spec would change, without writing anything."""
    result = threeway.diff(**arguments)
    show(result, as_json, _lines)
    if not result.ok:
        sys.exit(1)


def _lines(result: "Diff") -> Iterator[str]:
    rows = [
        (f"{c.from_} → {c.to}", c.count, c.expected_loss, "; ".join(c.examples))
        for c in result.changes
    ]
    yield from table(("change", "items", "expected loss", "for example"), rows)
    yield f"{counted(result.changed, 'item')} would change, and {result.unchanged:,} would not."
    if result.other_terms:
        yield f"Accepted either way, but on other terms: {result.other_terms:,}."
    if result.new_items:
        yield f"--source would bring {counted(result.new_items, 'new item')}."
    if result.expected_loss is not None:
        unpriced = f", leaving out {result.unpriced:,} with no chance of good" * bool(
            result.unpriced
        )
        yield f"Expected loss would change by {result.expected_loss:+,.2f}{unpriced}."
    if result.undetermined:
        yield f"Undetermined, as they need a column that is not stored: {result.undetermined:,}."
    if result.refitted:
        yield f"Models that differ from the last run's: {', '.join(result.refitted)}."
    if result.answered:
        yield f"Answered by a person, so they stand: {result.answered:,}."
    if result.fail_above is not None:
        what = "The share that would change" + " or is undetermined" * bool(result.undetermined)
        verdict = "within" if result.ok else "above"
        yield f"{what} is {result.share:.4g}, {verdict} the limit of {result.fail_above:g}."
