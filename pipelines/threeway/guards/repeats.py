"""The default guard after a revert: a run must not take again what the reverted runs brought."""

from collections.abc import Iterator

from threeway.guards.context import CheckContext
from threeway.guards.results import CheckFigure, RunCheck
from threeway.ledger import files_taken, reverted_files


class _Repeat(RunCheck):
    is_replaceable = False


def repeat_guards(context: CheckContext) -> Iterator[RunCheck]:
    """A guard for each file of this run, under any name, that a reverted run brought."""
    if not context.ledger.lineage.gaps:
        return
    taken = files_taken(context.ledger, context.run)
    for file in reverted_files(context.ledger):
        if path := taken.get((file.source, file.sha256)):
            rule = f"`{file.source}` must not bring again what the reverted run {file.run} brought"
            yield _Repeat(rule, "failed", (CheckFigure(path, "unchanged", is_private=True),))
