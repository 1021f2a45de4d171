"""`threeway revert`: its options, and its result as text."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

import threeway
from threeway.cli import options
from threeway.printing import cell_text, committed_lines, counted, show, table, totals_text

if TYPE_CHECKING:
    from threeway.commands.revert import Reverted

_MOST_FILES = 10


@click.command("revert")
@options.spec
@click.option("--to", metavar="RUN", type=int, required=True, help="The last run to keep.")
@click.option("--reason", required=True, help="Why.")
@click.option("--by", metavar="NAME", help="Who asks.")
@click.option("--drop-answers", is_flag=True, help="Also undo what people have done since.")
@click.option("--dry-run", is_flag=True, help="Show what would change, and commit nothing.")
@options.manual_run
def command(spec: str, as_json: bool, **arguments: Any) -> None:
    """Undo the runs after one run."""
    show(threeway.revert(spec, **arguments), as_json, _lines)


def _lines(result: "Reverted") -> Iterator[str]:
    deed = f"back to run {result.to}, undoing {counted(len(result.reverted), 'run')}"
    head, *tail = committed_lines(f"went {deed}", result)
    if result.dry_run:
        head = f"Run {result.run} would go {deed}."
        totals = totals_text(result.totals, result.withdrawn)
        tail = [f"In all: {totals}.", "This was a dry run: nothing was committed."]
    yield head
    rows = [(f"{c.from_} → {c.to}", c.count, "; ".join(c.examples)) for c in result.changes]
    yield from table(("change", "items", "for example"), rows) or ["No decision changes."]
    counts = {
        "Items that leave, as only reverted runs brought them": result.removed,
        "People's answers kept": result.answers_kept,
        "People's answers dropped": result.answers_dropped,
    }
    yield from (f"{label}: {count:,}." for label, count in counts.items() if count)
    yield f"The clock is at {cell_text(result.clock)} UTC."
    if result.files:
        yield "No run takes these again unchanged, without --force:"
        yield from (f"  {one.source}: {one.path}" for one in result.files[:_MOST_FILES])
    if len(result.files) > _MOST_FILES:
        yield f"  and {len(result.files) - _MOST_FILES:,} more"
    yield from tail
