"""`threeway verify`: its options, and its result as text."""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

import threeway
from threeway.cli import options
from threeway.printing import counted, show

if TYPE_CHECKING:
    from threeway.commands.verify import Verification


@click.command("verify")
@options.spec
@click.option("--seal", help="A seal that was kept elsewhere, which the chain must hold.")
@options.ledger
@options.as_json
def command(as_json: bool, **arguments: Any) -> None:
    """Check that no row or segment of the ledger was changed, added or removed."""
    result = threeway.verify(**arguments)
    show(result, as_json, _lines)
    if not result.ok:
        sys.exit(1)


def _lines(result: "Verification") -> Iterator[str]:
    yield from map(str, result.breaches)
    for run, erasures in sorted(result.restated.items()):
        yield f"Run {run} lost rows to the erase of run {', '.join(map(str, erasures))}."
    if not result.ok:
        yield "The ledger does NOT verify."
        return
    yield f"The ledger verifies: {counted(result.runs, 'run')}, up to the seal {result.seal}"
    if result.linked_to:
        yield f"Its views still read {result.linked_to}; `threeway relink` mends that."
    if result.sealed_run:
        yield f"The seal that you gave is that of run {result.sealed_run}."
