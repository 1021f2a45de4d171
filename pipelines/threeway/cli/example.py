"""`threeway example`: its options, and its result as text."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import threeway
from threeway.cli import options
from threeway.printing import show, table

if TYPE_CHECKING:
    from threeway.commands.example import Examples


@click.command("example")
@click.argument("name", required=False)
@click.option("--to", type=click.Path(), help="A new folder for the copy. Default: NAME.")
@options.as_json
def command(as_json: bool, **arguments: Any) -> None:
    """List the examples, or copy one here, ready to run."""
    show(threeway.example(**arguments), as_json, _lines)


def _lines(result: "Examples") -> Iterator[str]:
    if result.folder is None:
        yield from table(("example", "shows"), [(one.name, one.title) for one in result.examples])
        yield "To copy one here: threeway example NAME"
        return
    [one], folder = result.examples, Path(result.folder)
    yield f"The example is in {folder}. {folder / 'README.md'} takes you through it."
    yield f"To run it: threeway run {shlex.quote(str(folder / one.spec))}"
