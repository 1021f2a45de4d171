"""`threeway desk`: its options, and its link as text."""

import signal
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

import threeway
from threeway.cli import options
from threeway.printing import show

if TYPE_CHECKING:
    from threeway.commands.desk import DeskLink


@click.command("desk")
@options.specs
@click.option("--host", default="127.0.0.1", help="The address to listen on. Default: 127.0.0.1.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="Default: any that is free.")
@click.option(
    "--allow-host", "allow_hosts", metavar="NAME", multiple=True, help="Another name of the desk."
)
@click.option("--certificate", type=click.Path(), help="A PEM file of key and chain, for HTTPS.")
@click.option("--by", metavar="NAME", help="Who has the secret link. Default: your login.")
@options.users
@click.option(
    "--trusted-proxy",
    "trusted_proxies",
    metavar="ADDRESS",
    multiple=True,
    help="A proxy whose headers are believed.",
)
@click.option("--user-header", metavar="NAME", help="The header in which it names the user.")
@click.option("--default-role", type=options.ROLE, help="For its users who have no account.")
@options.ledger
@options.as_json
def command(specs: tuple[str, ...], as_json: bool, **arguments: Any) -> None:
    """Work through the review queue in a browser."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so the last answers are recorded
    threeway.desk(*specs, ready=lambda link: show(link, as_json, _lines), **arguments)


def _lines(link: "DeskLink") -> Iterator[str]:
    yield f"The desk for {', '.join(link.decisions)} is open at\n\n    {link.url}\n"
    yield {
        "link": f"Whoever has this link answers as {link.user}, so keep it to yourself.",
        "password": f"People sign in with the accounts in {link.accounts}.",
        "proxy": "People come in through the proxy.",
    }[link.sign_in]
    yield "Ctrl-C closes it."
