"""The `threeway` command. Each subcommand is the `command` of the module with its name."""

import atexit
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module

import click

import threeway
from threeway.printing import PROGRESS_LINE, end_progress, print_json, printable
from threeway.version import VERSION
from threeway_core.errors import ThreewayError, suggestion

# The headings of `--help`, each with its commands.
JOBS = {
    "Write a spec": ("example", "init", "check", "fmt", "test", "compile", "lsp"),
    "Learn from past cases": ("mine", "model", "backtest"),
    "Decide": ("diff", "run", "serve"),
    "Watch": ("status", "report", "monitor"),
    "Review by hand": ("desk", "users", "queue", "review", "reopen", "withdraw"),
    "Audit": ("explain", "replay", "verify"),
    "Keep the ledger": ("backup", "relink", "revert", "erase", "readmit"),
}
# They write to the terminal as they go: a log, a prompt, or progress of their own.
_TALKATIVE = ("run", "serve", "desk", "users", "lsp")


class _Commands(click.Group):
    """The group of subcommands. It imports each on demand, and prints errors for them all."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(threeway.COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in threeway.COMMANDS:
            command: click.Command = import_module(f"{__name__}.{cmd_name}").command
            return command
        if not ctx.resilient_parsing and (hint := suggestion(cmd_name, threeway.COMMANDS)):
            ctx.fail(f"there is no command `{cmd_name}`; {hint}")
        return None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, threeway.COMMANDS))
        for job, names in JOBS.items():
            found = [self.get_command(ctx, name) for name in names if name in threeway.COMMANDS]
            rows = [(f"{one.name:{width}}", one.get_short_help_str(200)) for one in found if one]
            with formatter.section(job):
                formatter.write_dl(rows)

    def invoke(self, ctx: click.Context) -> object:
        wants_json = "--json" in ctx.args
        try:
            with _blaming_locale():
                return super().invoke(ctx)
        except ThreewayError as error:
            end_progress()
            if wants_json:
                print_json({"error": error.message, "hint": error.hint} | error.details())
            prefix = "" if isinstance(error, threeway.SpecError) else "error: "
            click.echo(printable(f"{prefix}{error}"), err=True)
            sys.exit(error.exit_status)
        except click.UsageError as error:
            if wants_json:
                print_json({"error": error.format_message(), "hint": None})
            raise


@contextmanager
def _blaming_locale() -> Iterator[None]:
    """Any use of a path fails, wherever it was written, if the locale lacks one of its letters."""
    try:
        yield
    except UnicodeEncodeError as error:
        encoding = sys.getfilesystemencoding()
        if encoding == "utf-8":
            raise
        message = f"this locale's encoding, {encoding}, cannot spell {error.object[:200]!a}"
        raise ThreewayError(message, "use a UTF-8 locale, or set PYTHONUTF8=1") from None


@click.group("threeway", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(VERSION)
@click.pass_context
def main(context: click.Context) -> None:
    """Accept, reject or defer: run a decision that is written as a text file."""
    # A short command is mostly start-up: spare it needless collections, at exit too.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")  # α and β must not crash an old console
    if sys.stderr and sys.stderr.isatty() and context.invoked_subcommand not in _TALKATIVE:
        from threeway.cli.progress import progress

        line = context.meta[PROGRESS_LINE] = context.with_resource(ExitStack())
        line.enter_context(progress(context.invoked_subcommand))
