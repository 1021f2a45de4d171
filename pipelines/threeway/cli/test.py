"""`threeway test`: its options, and its result as text."""

import sys
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import click

import threeway
from threeway.cli import options
from threeway.cli.traces import because, exact_text, trace_lines
from threeway.printing import cell_text, counted, show

if TYPE_CHECKING:
    from threeway.audit.trace import Trace
    from threeway.commands.test import Failure, TestResult

_MOST_SHOWN = 50


@click.command("test")
@options.specs
@options.as_of
@options.sources
@options.settings
@options.as_json
def command(specs: tuple[str, ...], as_json: bool, **arguments: Any) -> None:
    """Run the tests of specs, or of folders, and list the rules that none reached."""
    result = threeway.test(*specs, **arguments)
    show(result, as_json, partial(_lines, specs))
    if not result.ok:
        sys.exit(1)


def _lines(given: tuple[str, ...], result: "TestResult") -> Iterator[str]:
    yield from (f"{path} has no tests, which counts as a failure." for path in result.untested)
    if result.untested:
        yield '  hint: add `test "NAME" { … }`, with a row for each item and a column `expect`'
    if not result.tests:
        return
    yield from (f"{warning.text}\n" for warning in result.warnings)
    for failure in result.failures[:_MOST_SHOWN]:
        yield from _failure_lines(failure)
        yield ""
    if result.unreached:
        yield "No test reached:"
        for part in result.unreached[:_MOST_SHOWN]:
            place = "line " if (part.path,) == given else f"{part.path}:"
            yield f"  {place}{part.line}: {part.text}"
        if more := len(result.unreached[_MOST_SHOWN:]):
            yield f"  … and {more:,} more, which --json lists"
        yield ""
    rows = counted(result.passed + result.failed, "row")
    outcome = f"{result.passed:,} passed, {result.failed:,} failed"
    yield f"{counted(result.tests, 'test')}, {rows}: {outcome}."


def _failure_lines(failure: "Failure") -> Iterator[str]:
    under = f" in {failure.spec}" * (failure.spec != failure.path)
    yield f'{failure.path}:{failure.line}: failed{under}: "{failure.test}"'
    yield f"  row       {', '.join(f'{name} = {cell}' for name, cell in failure.row.items())}"
    is_only_reason = failure.expected == failure.decision and not failure.expected_reason
    is_only_reason &= not failure.terms
    expected = "".join(f", {name} = {cell}" for name, cell in failure.expected_terms.items())
    got = "".join(f", {name} = {exact_text(value)}" for name, value in failure.terms.items())
    reason = " with no reason" if is_only_reason else because(failure.expected_reason)
    yield f"  expected  {failure.expected}{reason}{expected}"
    yield f"  got       {failure.decision} by {failure.decided_by}{because(failure.reason)}{got}"
    for index, line in enumerate(_why_lines(failure.why, failure.row) if failure.why else ()):
        yield f"  {'' if index else 'why':<10}{line}"


def _why_lines(why: "Trace", row: dict[str, str]) -> Iterator[str]:
    for name, value in why.values.items():
        if name not in row and value is not None:
            yield f"{name} = {cell_text(value)}"
    yield from trace_lines(why)
