"""`threeway lsp`: its options."""

import click

import threeway


@click.command("lsp")
@click.option("--stdio", is_flag=True, hidden=True, expose_value=False)  # some editors pass it
def command() -> None:
    """Serve an editor: errors as you type, completion, hover and more."""
    threeway.lsp()
