"""`threeway run`: its options, and its result as text."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import threeway
from threeway.cli import options
from threeway.cli.status import titled, waiting_lines
from threeway.printing import cell_text, counted, show, table, totals_text

if TYPE_CHECKING:
    from threeway.engine.run_order import Runs, RunsFailedError
    from threeway.engine.summary import RetentionSummary, RunSummary, SourceSummary

# By their arguments: the options that would be a guess for all but one of several specs.
_FOR_ONE_SPEC = (
    "ledger",
    "patches",
    "force",
    "by",
    "changes",
    "adopt_outputs",
    "adopt_ledger",
    "rename_key",
)


@click.command("run")
@options.specs
@options.as_of
@options.sources
@click.option(
    "--patch",
    "patches",
    metavar="NAME=PATH",
    multiple=True,
    callback=options.named_values,
    help="Correct some rows of a source, and remove none.",
)
@options.settings
@options.force
@click.option("--by", metavar="NAME", help="Who forces the run. Default: your login name.")
@click.option("--dry-run", is_flag=True, help="Do everything, but commit and deliver nothing.")
@click.option("--changes", type=click.Path(), help="Write a dry run's changes to this file.")
@click.option("--adopt-outputs", is_flag=True, help="Take over outputs after a restore or a move.")
@click.option("--adopt-ledger", is_flag=True, help="Take over the ledger of another profile.")
@click.option(
    "--rename-key", is_flag=True, help="The key's columns have new names, but the same values."
)
@click.option(
    "--prefect/--no-prefect",
    default=None,
    help="Run as a flow. Default: if PREFECT_API_URL is set.",
)
@click.option("--cluster", metavar="ADDRESS", help="Decide on a Dask cluster, or a `local` one.")
@click.option("--shared", type=click.Path(), help="A folder that the cluster's workers all see.")
@options.ledger
@options.as_json
def command(specs: tuple[str, ...], as_json: bool, prefect: bool | None, **arguments: Any) -> None:
    """Decide the new and the deferred items, and commit.

    Several specs, or a folder, run each after those whose decisions it reads.
    """
    from threeway.cli.progress import progress  # `--help` has no need of `logging`
    from threeway.commands.run import uses_prefect

    prefect = uses_prefect(prefect, arguments["dry_run"])
    showing = nullcontext() if prefect else progress()  # Prefect logs a flow's steps itself
    if specs[1:] or Path(specs[0]).is_dir():
        return _run_all(specs, as_json, showing, arguments | {"prefect": prefect})
    try:
        with showing:
            summary = threeway.run(*specs, **arguments, prefect=prefect)
    except threeway.RunStoppedError as stopped:
        if stopped.dry_run and not as_json:
            show(stopped.dry_run, as_json, summary_lines)
        raise
    return show(summary, as_json, summary_lines)


def _run_all(
    specs: tuple[str, ...],
    as_json: bool,
    showing: AbstractContextManager[None],
    arguments: dict[str, Any],
) -> None:
    for option in click.get_current_context().command.params:
        if option.name in _FOR_ONE_SPEC and arguments.pop(option.name):
            raise click.UsageError(f"{option.opts[0]} is for one spec: run that one by itself")
    try:
        with showing:
            runs = threeway.run_all(*specs, **arguments)
    except threeway.RunsFailedError as failed:
        if not as_json and any(one.summary for one in failed.runs):
            show(failed, as_json, _all_lines)
        raise
    show(runs, as_json, _all_lines)


def _all_lines(result: "Runs | RunsFailedError") -> Iterator[str]:
    for number, summary in enumerate(one.summary for one in result.runs if one.summary):
        yield from ["", "─" * 40] if number else ()
        yield from summary_lines(summary)


def summary_lines(summary: "RunSummary") -> Iterator[str]:
    """A run's summary: what it read and decided, what waits, and what it wrote."""
    title = titled(summary.decision, summary.profile)
    yield f"{title}: run {summary.run}, as of {cell_text(summary.as_of)} UTC"
    for name, value in summary.dropped_settings.items():
        yield f"The last run had --set {name}={value}; this one has the spec's own value."
    yield "Read " + "; ".join(map(_source_text, summary.sources)) + "."
    for read in summary.upstream:
        run = f"run {read.run} of {read.decision}, as of {cell_text(read.as_of)} UTC"
        yield f"Upstream {read.source}: {run}, seal {read.seal[:12]}."
    for model in summary.models:
        used = (
            f"{counted(model.cases, 'case')} of {model.history} used, {model.left_out:,} left out"
        )
        yield f"Model {model.name}: {f'from {model.file}' if model.file else used}."
    if (challenger := summary.challenger) and challenger.problem:
        yield f"The challenger {challenger.path} {challenger.problem}, so this run has none:"
        yield from (f"  {line}" for line in str(challenger.error).splitlines())
    elif challenger:
        yield f"Challenger {challenger.path}: kept with the run, for `threeway monitor`."
    yield ""
    again = counted(summary.events - summary.new_items, "change")
    yield f"{counted(summary.new_items, 'new item')}, and {again} to earlier ones."
    if summary.events:
        rows = [
            (s.name, s.accept, s.reject, s.defer, s.withdrawn or None, s.thresholds)
            for s in summary.stages
        ]
        yield from table(
            ("decided by", "accept", "reject", "defer", "withdrawn", "thresholds"), rows
        )
    if summary.left_as_they_are:
        changed = summary.left_despite_changes
        despite = f" ({changed:,} with new data)" if changed else ""
        yield f"Left as they are: {counted(summary.left_as_they_are, 'committed item')}{despite}."
    if summary.left_undetermined:
        lacking = counted(summary.left_undetermined, "item")
        yield f"Not reconsidered: {lacking} that never had a value which the spec now reads."
    yield from _retention_lines(summary.retention, summary.dry_run) if summary.retention else ()
    yield ""
    yield f"In all: {totals_text(summary.totals, summary.withdrawn)}."
    yield from waiting_lines(summary.waiting[:8], summary.totals["defer"])
    for name, count in summary.requested.items():
        yield f"Ordered {name} for {counted(count, 'item')}."
    yield ""
    if summary.checks:
        yield from (f"{check.status.capitalize():<8}{check}" for check in summary.checks)
        yield ""
    yield f"Ledger  {summary.ledger}"
    yield from (f"Output  {output}" for output in summary.outputs)
    yield f"Seal    {summary.seal}"
    if summary.dry_run:
        yield "This was a dry run: nothing was committed or delivered."


def _retention_lines(expired: "RetentionSummary", dry_run: bool) -> Iterator[str]:
    kept = {
        "on hold": expired.held,
        "whose hold is unknown": expired.undetermined,
        "still reconsidered": expired.reconsidered,
    }
    reasons = ", ".join(f"{count:,} {why}" for why, count in kept.items() if count)
    if expired.erased or reasons:
        verb = "Would erase" if dry_run else "Erased"
        erased = f"{verb} {counted(expired.erased, 'item')} past the time to retain"
        yield f"{erased}; kept {reasons}." if reasons else f"{erased}."


def _source_text(source: "SourceSummary") -> str:
    if not source.found:
        return f"{source.name}: not found, so unknown"
    text = counted(source.rows, "row") if source.files else "no file today"
    text += f" in {source.files:,} files" if source.files > 1 else ""
    counts = {
        "left out": source.left_out,
        "patched": source.patched,
        "gone": source.removed,
        "ignored as older": source.older,
        "left out as erased": source.erased,
    }
    notes = ["unchanged"] if source.unchanged else []
    notes += [f"{count:,} {what}" for what, count in counts.items() if count]
    if source.identical:
        more = f" and {len(source.identical) - 1:,} more" if source.identical[1:] else ""
        notes.append(f"{source.identical[0]}{more} identical to another file, counted once")
    text += f" ({', '.join(notes)})" if notes else ""
    matched = "" if source.matched is None else f", matching {counted(source.matched, 'item')}"
    return f"{source.name}: {text}{matched}"
