"""`threeway users`: its subcommands, and their results as text."""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

import threeway
from threeway.cli import options
from threeway.printing import counted, show, table

if TYPE_CHECKING:
    from threeway.commands.users import Users


@click.group("users")
def command() -> None:
    """Add, remove or list the accounts of reviewers."""


@command.command("add")
@click.argument("name")
@click.option("--role", required=True, type=options.ROLE, help="What they may do.")
@click.option("--no-password", is_flag=True, help="For single sign-on, which needs only the role.")
@click.option("--replace", is_flag=True, help="Give an account another role and password.")
@options.users
@options.as_json
def add(no_password: bool, as_json: bool, **arguments: Any) -> None:
    """Add an account. Its password is asked for, or read from standard input."""
    password = None if no_password else ask_password(twice=True)
    show(threeway.users("add", password=password, **arguments), as_json, _lines)


@command.command("remove")
@click.argument("name")
@options.users
@options.as_json
def remove(as_json: bool, **arguments: Any) -> None:
    """Remove an account, which signs its owner out."""
    show(threeway.users("remove", **arguments), as_json, _lines)


@command.command("list")
@options.users
@options.as_json
def list_all(as_json: bool, **arguments: Any) -> None:
    """List the accounts."""
    show(threeway.users("list", **arguments), as_json, _lines)


def ask_password(twice: bool = False) -> str:
    """A password from the terminal, unseen, or else the first line of standard input."""
    if not sys.stdin.isatty():
        return sys.stdin.readline().rstrip("\r\n")
    return str(click.prompt("Password", hide_input=True, confirmation_prompt=twice, err=True))


def _lines(result: "Users") -> Iterator[str]:
    yield f"{counted(len(result.users), 'account')} in {result.path}."
    ways = {True: "password", False: "single sign-on"}
    rows = [(user.name, user.role, ways[user.has_password]) for user in result.users]
    yield from table(["name", "role", "signs in by"], rows)
