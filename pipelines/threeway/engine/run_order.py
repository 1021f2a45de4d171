"""Runs several specs, each after those whose decisions it reads."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Literal

from threeway.engine.request import RunRequest
from threeway.engine.summary import RunSummary
from threeway.guards.results import RunStoppedError
from threeway.sources.upstream import refuse_cycle, upstream_of
from threeway_core.errors import ThreewayError


@dataclass(frozen=True)
class OrderedRun:
    """A run, and the specs among the others that must be done before it."""

    request: RunRequest
    after: list[str]


@dataclass(frozen=True)
class SpecRun:
    """How one spec of several fared. Only one that is `done` has a summary."""

    spec: str
    after: list[str]  # the others whose decisions it reads
    status: Literal["done", "stopped", "failed", "skipped"]
    summary: RunSummary | None = None
    error: str | None = None
    hint: str | None = None


@dataclass(frozen=True)
class Runs:
    """The runs of several specs, in the order in which they were made."""

    runs: list[SpecRun]


class RunsFailedError(ThreewayError):
    """Some of several specs did not run to the end. `runs` has each, the committed ones too."""

    def __init__(self, runs: list[SpecRun], exit_status: int) -> None:
        self.runs, self.exit_status = runs, exit_status
        undone = [one for one in runs if one.status != "done"]
        head = f"{len(undone):,} of {len(runs):,} specs did not run to the end"
        super().__init__("\n".join([head, *(line for one in undone for line in _lines(one))]))

    def details(self) -> dict[str, object]:
        """How each spec fared."""
        return {"runs": self.runs}


def _lines(run: SpecRun) -> Iterator[str]:
    yield f"\n{run.spec} {'failed' if run.status == 'failed' else f'was {run.status}'}:"
    yield from (f"  {line}" for line in str(ThreewayError(run.error or "", run.hint)).splitlines())


def in_order(requests: Sequence[RunRequest]) -> list[OrderedRun]:
    """The runs, each after those that it reads. Stops at a cycle, or at a ledger that two have."""
    by_ledger: dict[Path | None, RunRequest] = {}
    for request in requests:
        refuse_cycle(request.spec, request.ledger, request.sources)
        if (other := by_ledger.setdefault(request.ledger.resolve(), request)) is not request:
            raise ThreewayError(
                f"{other.spec.path} and {request.spec.path} would both write {request.ledger}",
                "run only one of them, or give each decision a name of its own",
            )
    ordered = {}
    for request in requests:
        read = dict.fromkeys(one.ledger() for one in upstream_of(request.spec, request.sources))
        after = [by_ledger[ledger].spec.path for ledger in read if ledger in by_ledger]
        ordered[request.spec.path] = OrderedRun(request, after)
    graph = TopologicalSorter({path: one.after for path, one in ordered.items()})
    try:
        return [ordered[path] for path in graph.static_order()]
    except CycleError as error:  # by way of ledgers, which do not say what their specs read
        cycle = " → ".join(reversed(error.args[1]))
        raise ThreewayError(f"these read each other's decisions: {cycle}") from None


def run_each(ordered: Sequence[OrderedRun], carry_out: Callable[[RunRequest], RunSummary]) -> Runs:
    """Make each run, unless one that it reads was not done. Then raise, if any was not."""
    runs: dict[str, SpecRun] = {}
    exit_status = 0
    for one in ordered:
        path = one.request.spec.path
        if lacking := [other for other in one.after if runs[other].status != "done"]:
            cause = f"it reads the decisions of {', '.join(lacking)}, which would be out of date"
            runs[path] = SpecRun(path, one.after, "skipped", error=cause)
            continue
        try:
            runs[path] = SpecRun(path, one.after, "done", carry_out(one.request))
        except ThreewayError as error:
            status: Literal["stopped", "failed"]
            status = "stopped" if isinstance(error, RunStoppedError) else "failed"
            runs[path] = SpecRun(path, one.after, status, None, error.message, error.hint)
            exit_status = max(exit_status, error.exit_status)
    if exit_status:
        raise RunsFailedError(list(runs.values()), exit_status)
    return Runs(list(runs.values()))
