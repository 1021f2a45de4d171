"""The arguments that commands share. Each has the name of the Python function's parameter."""

import functools
from collections.abc import Callable
from typing import Any

import click

Command = Callable[..., Any]


def named_values(
    _: click.Context, option: click.Parameter, given: tuple[str, ...]
) -> dict[str, str]:
    """A click callback that reads a repeated NAME=VALUE option into a dict."""
    pairs = {}
    for pair in given:
        name, equals, value = pair.partition("=")
        if not (name and equals) or name in pairs:
            raise click.BadParameter(f"expected {option.metavar}, once for each name, not `{pair}`")
        pairs[name] = value
    return pairs


profile = click.option(
    "--profile",
    metavar="NAME",
    envvar="THREEWAY_PROFILE",
    help="A profile of threeway.toml. Default: THREEWAY_PROFILE, if that is set.",
)
spec_files = click.argument("specs", metavar="SPEC...", nargs=-1, required=True, type=click.Path())
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
as_of = click.option("--as-of", metavar="TIME", help="The run's clock, in ISO 8601. Default: now.")
force = click.option(
    "--force", is_flag=True, help="Go on past a failed check, or a time far ahead."
)
sources = click.option(
    "--source",
    "sources",
    metavar="NAME=PATH",
    multiple=True,
    callback=named_values,
    help="Read a source from another file.",
)
settings = click.option(
    "--set",
    "settings",
    metavar="NAME=VALUE",
    multiple=True,
    callback=named_values,
    help="Give a constant `let` another value.",
)
users = click.option(
    "--users",
    type=click.Path(dir_okay=False),
    help="The file of accounts. Default: threeway-users.json.",
)
ROLE = click.Choice(["viewer", "reviewer", "supervisor"])


def spec(command: Command) -> Command:
    """Add the argument SPEC, and the profile that it is read under."""
    return click.argument("spec", type=click.Path())(profile(command))


def specs(command: Command) -> Command:
    """Add the arguments SPEC..., and the profile that they are read under."""
    return spec_files(profile(command))


def ledger(command: Command) -> Command:
    """Add the options that make a command's `ledger` and `resources` arguments."""
    about = "Default: the profile's, or DECISION.ledger.duckdb by the spec."
    return click.option("--ledger", type=click.Path(), help=about)(resources(command))


def resources(command: Command) -> Command:
    """Add the options that make a command's `resources` argument."""

    @click.option(
        "--wait", metavar="SECONDS", default=30.0, help="How long to wait for a busy ledger."
    )
    @click.option("--threads", type=int, help="Default: one for each core.")
    @click.option(
        "--memory-limit", metavar="SIZE", help="Such as 4GB. Past it, work spills to disk."
    )
    @functools.wraps(command)
    def with_resources(
        wait: float, threads: int | None, memory_limit: str | None, **rest: Any
    ) -> Any:
        from threeway.options import Resources

        return command(resources=Resources(wait, threads, memory_limit), **rest)

    return with_resources


def manual_run(command: Command) -> Command:
    """Adds the options of every run that a person makes."""
    return as_of(force(settings(ledger(as_json(command)))))


FILE_OPTIONS = {
    "nulls": click.option(
        "--null", "--nulls", "nulls", metavar="TEXT", multiple=True, help="Marks a missing value."
    ),
    "encoding": click.option("--encoding", help="The file's encoding. Default: UTF-8."),
    "delimiter": click.option("--delimiter", help="The character between a file's cells."),
    "decimal": click.option(
        "--decimal", type=click.Choice([".", ","]), help="The file's decimal mark."
    ),
    "header_row": click.option(
        "--header-row", type=click.IntRange(1), help="The row that names the columns."
    ),
    "footer_rows": click.option(
        "--footer-rows", type=click.IntRange(0), help="Rows to drop from the end."
    ),
    "columns": click.option(
        "--column",
        "columns",
        metavar="NAME",
        multiple=True,
        help="For a file with no header: each column's name, in order.",
    ),
    "sheet": click.option("--sheet", help="The sheet of a workbook."),
}


def data_file(command: Command) -> Command:
    """Add the options of `file(…)` as `file_options`, for a command that has no spec."""

    @functools.wraps(command)
    def with_file_options(**arguments: Any) -> Any:
        chosen = {name: arguments.pop(name) for name in FILE_OPTIONS}
        return command(file_options=chosen, **arguments)

    for option in reversed(FILE_OPTIONS.values()):
        option(with_file_options)
    return with_file_options
