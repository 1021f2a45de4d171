"""`threeway backup`: its options, and its result as text."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

import threeway
from threeway.cli import options
from threeway.printing import show

if TYPE_CHECKING:
    from threeway.commands.backup import Backup


@click.command("backup")
@options.spec
@click.argument("folder")
@options.ledger
@options.as_json
def command(as_json: bool, **arguments: Any) -> None:
    """Write a whole, verified copy of the ledger into a folder."""
    show(threeway.backup(**arguments), as_json, _lines)


def _lines(result: "Backup") -> Iterator[str]:
    yield f"Backed up to run {result.run} as {result.ledger} ({result.size / 1e6:,.1f} MB)."
    yield f"The copy verifies, up to the seal {result.seal}"
