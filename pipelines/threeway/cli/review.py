"""`threeway review`: its options, and its result as text."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

import threeway
from threeway.cli import options
from threeway.printing import committed_lines, counted, show

if TYPE_CHECKING:
    from threeway.commands.review import Reviewed


@click.command("review")
@options.spec
@click.argument("answers", metavar="FILE", type=click.Path())
@click.option("--by", required=True, metavar="NAME", help="Who answered.")
@click.option("--override", is_flag=True, help="Answer items that are committed or have changed.")
@click.option("--encoding", help="Of a text file that is not UTF-8, such as cp1252.")
@options.manual_run
def command(as_json: bool, **arguments: Any) -> None:
    """Record a person's answers."""
    show(threeway.review(**arguments), as_json, _lines)


def _lines(result: "Reviewed") -> Iterator[str]:
    overrides = f", with {counted(result.overridden, 'override')}" if result.overridden else ""
    return committed_lines(f"recorded {counted(result.recorded, 'answer')}{overrides}", result)
