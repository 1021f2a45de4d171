"""`threeway queue`: its options, and its result as text."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

import threeway
from threeway.cli import options
from threeway.printing import counted, show, table

if TYPE_CHECKING:
    from threeway.commands.queue import Queue


@click.command("queue")
@options.spec
@click.option("--limit", type=click.IntRange(0), metavar="N", help="Only the N most urgent.")
@click.option(
    "--share", default="1/1", metavar="K/N", help="One of N reviewers' parts, such as 1/4."
)
@click.option("--out", type=click.Path(), help="Write a .csv or .xlsx file to fill in.")
@options.ledger
@options.as_json
def command(as_json: bool, **arguments: Any) -> None:
    """List the items that wait for a person, most urgent first."""
    if arguments["limit"] is None and not (as_json or arguments["out"]):
        arguments["limit"] = 20
    show(threeway.queue(**arguments), as_json, _lines)


def _lines(queue: "Queue") -> Iterator[str]:
    if queue.out:
        yield f"Wrote {counted(len(queue.items), 'item')} to {queue.out}."
        yield "Fill in `decision` and `reason`, then record them with `threeway review`."
    elif queue.items:
        yield from table(list(queue.items[0]), [list(item.values()) for item in queue.items])
    share = f", {queue.in_share:,} of them in this share" if queue.in_share != queue.backlog else ""
    yield f"Backlog: {counted(queue.backlog, 'item')} to review{share}."
    if others := queue.deferred - queue.backlog:
        yield f"Deferred, but not sent to `review` by the last run's spec: {others:,}."
