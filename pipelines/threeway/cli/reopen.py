"""`threeway reopen`: its options, and its result as text."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

import threeway
from threeway.cli import options
from threeway.printing import committed_lines, counted, show

if TYPE_CHECKING:
    from threeway.commands.reopen import Reopened


@click.command("reopen")
@options.spec
@click.argument("keys", metavar="KEY...", nargs=-1, required=True)
@click.option("--reason", required=True, help="Why.")
@click.option("--by", metavar="NAME", help="Who asks.")
@click.option("--for-review", is_flag=True, help="Hold them until a person answers.")
@options.manual_run
def command(spec: str, keys: tuple[str, ...], as_json: bool, **arguments: Any) -> None:
    """Make committed items open again."""
    show(threeway.reopen(spec, *keys, **arguments), as_json, _lines)


def _lines(result: "Reopened") -> Iterator[str]:
    purpose = " for review" * result.for_review
    return committed_lines(f"reopened {counted(result.reopened, 'item')}{purpose}", result)
