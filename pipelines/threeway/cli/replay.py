"""`threeway replay`: its options, and its result as text."""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

import threeway
from threeway.cli import options
from threeway.printing import counted, show

if TYPE_CHECKING:
    from threeway.commands.replay import Replay


@click.command("replay")
@options.spec
@click.option("--run", type=int, metavar="N", help="Only this run. Default: all.")
@options.ledger
@options.as_json
def command(as_json: bool, **arguments: Any) -> None:
    """Recompute past runs from the ledger alone, and compare."""
    result = threeway.replay(**arguments)
    show(result, as_json, _lines)
    if result.mismatches:
        sys.exit(1)


def _lines(result: "Replay") -> Iterator[str]:
    for one in result.examples:
        yield f"run {one.run}, item {', '.join(part or '?' for part in one.key)}"
        for side, event in (("stored  ", one.stored), ("replayed", one.replayed)):
            cells = [
                f"{name} {value}" for name, value in (event or {}).items() if value is not None
            ]
            yield f"  {side}  {', '.join(cells) or 'no event'}"
    verdict = f"{result.mismatches:,} did not match" if result.mismatches else "all match"
    events, runs = counted(result.replayed, "event"), counted(result.runs, "run")
    yield f"Replayed {events} of {runs}: {verdict}."
