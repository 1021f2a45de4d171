"""`threeway relink`: its options, and its result as text."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

import threeway
from threeway.cli import options
from threeway.printing import counted, show

if TYPE_CHECKING:
    from threeway.commands.relink import Relinked


@click.command("relink")
@options.spec
@options.ledger
@options.as_json
def command(as_json: bool, **arguments: Any) -> None:
    """Mend the views of a ledger that was moved or copied."""
    show(threeway.relink(**arguments), as_json, _lines)


def _lines(result: "Relinked") -> Iterator[str]:
    yield f"The views of {result.ledger} read the {counted(result.segments, 'segment')} beside it."
