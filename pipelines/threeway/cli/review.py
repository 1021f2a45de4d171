"""`threeway review`: its options, and its result as text."""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

import threeway
from threeway.cli import options
from threeway.cli.users import ask_password
from threeway.printing import committed_lines, counted, show

if TYPE_CHECKING:
    from threeway.commands.review import Reviewed


@click.command("review")
@options.spec
@click.argument("answers", metavar="FILE", type=click.Path())
@click.option("--by", required=True, metavar="NAME", help="Who answered.")
@click.option("--password", "signs_in", is_flag=True, help="Ask for NAME's password, to approve.")
@options.users
@click.option("--skip-wrong", is_flag=True, help="Record the good rows, though others are wrong.")
@click.option("--override", is_flag=True, help="Answer items that are committed or have changed.")
@click.option("--encoding", help="Of a text file that is not UTF-8, such as cp1252.")
@options.manual_run
def command(as_json: bool, signs_in: bool, **arguments: Any) -> None:
    """Record a person's answers."""
    result = threeway.review(password=ask_password() if signs_in else None, **arguments)
    show(result, as_json, _lines)
    if result.wrong:
        sys.exit(1)


def _lines(result: "Reviewed") -> Iterator[str]:
    if result.recorded or not (result.repeated or result.wrong):
        more = f", with {counted(result.overridden, 'override')}" if result.overridden else ""
        yield from committed_lines(f"recorded {counted(result.recorded, 'answer')}{more}", result)
    else:
        yield "There was nothing to record."
    for count, state in (
        (result.awaiting_approval, "Waiting for another person's approval"),
        (result.disputed, "Waiting for a supervisor, as people disagree"),
        (result.repeated, "Recorded before"),
    ):
        if count:
            yield f"{state}: {counted(count, 'answer')}."
    if result.wrong:
        yield f"Skipped {counted(len(result.wrong), 'wrong row')}:"
        yield from (f"  {wrong}" for wrong in result.wrong)
