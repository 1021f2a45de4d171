"""`threeway withdraw`: its options, and its result as text."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

import threeway
from threeway.cli import options
from threeway.printing import committed_lines, counted, show

if TYPE_CHECKING:
    from threeway.commands.withdraw import Withdrawal


@click.command("withdraw")
@options.spec
@click.argument("keys", metavar="KEY...", nargs=-1, required=True)
@click.option("--reason", required=True, help="Why.")
@click.option("--by", metavar="NAME", help="Who asks.")
@click.option("--override", is_flag=True, help="Withdraw committed items too.")
@options.manual_run
def command(spec: str, keys: tuple[str, ...], as_json: bool, **arguments: Any) -> None:
    """Withdraw items, until they are reopened."""
    show(threeway.withdraw(spec, *keys, **arguments), as_json, _lines)


def _lines(result: "Withdrawal") -> Iterator[str]:
    return committed_lines(f"withdrew {counted(result.recorded, 'item')}", result)
