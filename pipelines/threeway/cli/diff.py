"""`threeway diff`: its options, and its result as text."""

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
@options.ledger
@options.as_json
def command(as_json: bool, **arguments: Any) -> None:
    """Show what this spec would change, without writing anything."""
    show(threeway.diff(**arguments), as_json, _lines)


def _lines(result: "Diff") -> Iterator[str]:
    rows = [
        (f"{c.from_} → {c.to}", c.count, c.expected_loss, "; ".join(c.examples))
        for c in result.changes
    ]
    yield from table(("change", "items", "expected loss", "for example"), rows)
    changed = sum(change.count for change in result.changes)
    yield f"{counted(changed, 'item')} would change, and {result.unchanged:,} would not."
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
