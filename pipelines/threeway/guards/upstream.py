"""The default guard of `decisions(…)`: they must not be what a stopped run has left standing."""

from collections.abc import Iterator
from pathlib import Path

from threeway.guards.attempts import last_deciding_seal, stopped_since
from threeway.guards.context import CheckContext
from threeway.guards.results import CheckFigure, RunCheck
from threeway.ledger import reading
from threeway.options import DEFAULT_RESOURCES


class _Stale(RunCheck):
    is_replaceable = False


def upstream_guards(context: CheckContext) -> Iterator[RunCheck]:
    """A guard for each decision that the run read, whose own last attempt was stopped."""
    for read in context.resolver.upstream.values():
        with reading(Path(read.ledger), None, DEFAULT_RESOURCES) as ledger:
            attempt = stopped_since(ledger.path, last_deciding_seal(ledger))
        if attempt:
            rule = f"`{read.source}` must be current, but the last run of {read.path} was stopped"
            yield _Stale(rule, "failed", (CheckFigure("that run's time", attempt.as_of, "UTC"),))
