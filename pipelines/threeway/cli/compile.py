"""`threeway compile`: its options, and its result as text."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

import threeway
from threeway.cli import options
from threeway.printing import show

if TYPE_CHECKING:
    from threeway.commands.compile import Compiled


@click.command("compile")
@options.spec
@options.sources
@options.settings
@options.as_json
def command(as_json: bool, **arguments: Any) -> None:
    """Print the steps of a run, and the SQL that decides."""
    show(threeway.compile(**arguments), as_json, _lines)


def _lines(compiled: "Compiled") -> Iterator[str]:
    yield "-- Steps"
    yield from (f"--   {number}. {step}" for number, step in enumerate(compiled.steps, 1))
    yield from (
        f"-- `{name}` is not fitted: its history is not there." for name in compiled.not_fitted
    )
    yield "-- `decide` applies this query to `subjects`: each open item, joined to its evidence."
    yield compiled.sql + ";"
