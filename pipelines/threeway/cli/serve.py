"""`threeway serve`: its options."""

from typing import Any

import click

import threeway
from threeway.cli import options


@click.command("serve")
@options.specs
@options.sources
@options.settings
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    help="For the server that is started if none is configured. Default: 4200 if free.",
)
@click.option(
    "--settle",
    metavar="SECONDS",
    default=5.0,
    help="How long a file must be left alone before it is read. Default: 5.",
)
@options.ledger
def command(specs: tuple[str, ...], **arguments: Any) -> None:
    """Run specs on their schedules, under Prefect."""
    threeway.serve(*specs, **arguments)
