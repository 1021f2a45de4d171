"""`threeway check`: its options, and its result as text."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import threeway
from threeway.cli import options
from threeway.printing import counted, show

if TYPE_CHECKING:
    from threeway.commands.check import CheckResult, NextRun

_MOST_SHOWN = 50
_OWN = "\0"  # for --ledger with no path, as no path can be this


@click.command("check")
@click.argument("specs", metavar="SPEC...", nargs=-1, type=click.Path())
@options.profile
@click.option("--strict", is_flag=True, help="Fail on a warning too.")
@click.option(
    "--ledger",
    metavar="[PATH]",
    is_flag=False,
    flag_value=_OWN,
    help="Say whether the next run would be refused, on the spec's ledger or on this one.",
)
@options.sources
@options.settings
@options.resources
@options.as_json
def command(
    specs: tuple[str, ...], strict: bool, ledger: str | None, as_json: bool, **arguments: Any
) -> None:
    """Find what is wrong or doubtful in specs, or folders of them, without a run."""
    if ledger and (ledger.endswith(".3wd") or Path(ledger).is_dir()):  # as in `--ledger SPEC`
        specs, ledger = (ledger, *specs), _OWN
    if not specs:
        raise click.UsageError("Missing argument 'SPEC...'.")
    result = threeway.check(*specs, ledger=ledger == _OWN or ledger or False, **arguments)
    show(result, as_json, _lines)
    if result.errors:
        sys.exit(2)
    if refused := max((one.exit_status for one in result.next_runs), default=0):
        sys.exit(refused)
    if strict and result.warnings:
        sys.exit(1)


def _lines(result: "CheckResult") -> Iterator[str]:
    findings = result.errors + result.warnings
    yield from (f"{finding.text}\n" for finding in findings[:_MOST_SHOWN])
    if more := len(findings[_MOST_SHOWN:]):
        yield f"… and {more:,} more, which --json lists"
    if result.not_checked:
        yield f"No data yet to check the columns of: {', '.join(result.not_checked)}."
    yield from (f"losses {name}: {cuts}" for name, cuts in result.losses.items())
    among = f" in {len(result.specs):,} specs" * (len(result.specs) > 1)
    errors, warnings = (
        counted(len(result.errors), "error"),
        counted(len(result.warnings), "warning"),
    )
    yield f"{errors}, {warnings}{among}."
    yield from (line for run in result.next_runs for line in _next_run_lines(run))


def _next_run_lines(run: "NextRun") -> Iterator[str]:
    which = f"The {'first' if run.is_first else 'next'} run of {run.spec}, on {run.ledger},"
    yield f"{which} would {'be refused:' if run.error else 'go through.'}"
    yield from (f"  {line}" for line in (run.error or "").splitlines())
    if run.hint:
        yield f"  hint: {run.hint}"
