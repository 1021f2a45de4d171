"""`threeway status`: its options, and its result as text."""

import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import click

import threeway
from threeway.cli import options
from threeway.printing import cell_text, show, table, totals_text

if TYPE_CHECKING:
    from threeway.commands.status import Status
    from threeway.metrics.backlog import Waiting


@click.command("status")
@options.spec
@click.option(
    "--check", is_flag=True, help="Exit with 1 if a run is overdue, or the last was stopped."
)
@click.option("--as-of", metavar="TIME", help="The time for --check, in ISO 8601. Default: now.")
@options.ledger
@options.as_json
def command(as_json: bool, **arguments: Any) -> None:
    """Show the totals, and what the deferred wait for."""
    status = threeway.status(**arguments)
    show(status, as_json, _lines)
    if arguments["check"] and not status.ok:
        sys.exit(1)


def _lines(status: "Status") -> Iterator[str]:
    title = titled(status.decision, status.profile)
    yield f"{title}: after run {status.run}, as of {cell_text(status.as_of)} UTC"
    yield f"In all: {totals_text(status.totals, status.withdrawn)}."
    yield from status.stopped.lines() if status.stopped else ()
    yield from status.overdue or ()
    if status.waiting:
        yield ""
        yield from waiting_lines(status.waiting[:20], status.totals["defer"])
        yield ""
        yield from table(("deferred", "for"), [(n, age) for age, n in status.ages.items() if n])


def titled(decision: str, profile: str | None) -> str:
    """A decision's name, with that of its profile if it has one."""
    return f"{decision} (profile {profile})" if profile else decision


def waiting_lines(groups: "Sequence[Waiting]", deferred: int) -> list[str]:
    """A table of what the deferred wait for, with one last row for those in no group."""
    rows: list[Sequence[object]] = [
        (g.count, g.decided_by, g.reason, g.waiting_for, g.oldest) for g in groups
    ]
    if others := deferred - sum(group.count for group in groups):
        rows.append((others, None, "other reasons", None, None))
    return table(("deferred", "by", "reason", "waiting for", "oldest since"), rows)
