"""`threeway fmt`: its options, and its result as text."""

import sys
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import click

import threeway
from threeway.cli import options
from threeway.printing import counted, show

if TYPE_CHECKING:
    from threeway.commands.fmt import Formatted


@click.command("fmt")
@options.spec_files
@click.option("--check", is_flag=True, help="Write nothing, and fail if a spec would change.")
@options.as_json
def command(specs: tuple[str, ...], check: bool, as_json: bool) -> None:
    """Lay out specs, or folders of them, keeping their meaning and comments."""
    result = threeway.fmt(*specs, check=check)
    show(result, as_json, partial(_lines, check))
    if check and result.changed:
        sys.exit(1)


def _lines(check: bool, result: "Formatted") -> Iterator[str]:
    yield from (f"{'Would format' if check else 'Formatted'} {path}" for path in result.changed)
    if result.unchanged:
        yield f"{counted(len(result.unchanged), 'spec')} already formatted."
