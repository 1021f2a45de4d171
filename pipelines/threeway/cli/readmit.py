"""`threeway readmit`: its options, and its result as text."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

import threeway
from threeway.cli import options
from threeway.printing import committed_lines, counted, show

if TYPE_CHECKING:
    from threeway.commands.readmit import Readmitted


@click.command("readmit")
@options.spec
@click.argument("keys", metavar="KEY...", nargs=-1, required=True)
@click.option("--by", metavar="NAME", help="Who asks.")
@options.manual_run
def command(spec: str, keys: tuple[str, ...], as_json: bool, **arguments: Any) -> None:
    """Let erased items be read from their source again."""
    show(threeway.readmit(spec, *keys, **arguments), as_json, _lines)


def _lines(result: "Readmitted") -> Iterator[str]:
    return committed_lines(f"readmitted {counted(result.readmitted, 'item')}", result)
