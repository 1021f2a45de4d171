"""`threeway check`: its options, and its result as text."""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

import threeway
from threeway.cli import options
from threeway.printing import counted, show

if TYPE_CHECKING:
    from threeway.commands.check import CheckResult

_MOST_SHOWN = 50


@click.command("check")
@options.specs
@click.option("--strict", is_flag=True, help="Fail on a warning too.")
@options.sources
@options.settings
@options.as_json
def command(specs: tuple[str, ...], strict: bool, as_json: bool, **arguments: Any) -> None:
    """Find what is wrong or doubtful in specs, or folders of them, without a run."""
    result = threeway.check(*specs, **arguments)
    show(result, as_json, _lines)
    if result.errors:
        sys.exit(2)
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
