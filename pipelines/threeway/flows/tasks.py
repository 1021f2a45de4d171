"""A run as a Prefect flow, with a task for each step.

No item's data may reach the server. So the tasks share the run through a closure and take no
arguments, the artifact has only counts, and an error's own words stay in this process.
"""

import logging
import re
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar, cast
from uuid import UUID

from prefect import Flow, flow, get_client, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE
from prefect.events import emit_event
from prefect.flow_engine import run_flow_sync

from threeway.engine.request import RunRequest
from threeway.engine.run import Run
from threeway.engine.run_order import OrderedRun, Runs, run_each
from threeway.engine.steps import steps
from threeway.engine.summary import RunSummary
from threeway.flows.server import configured_server, reporting_outages, slug
from threeway.guards.results import RunCheck, RunStoppedError
from threeway.options import LedgerBusyError
from threeway.printing import printable, stderr_logger
from threeway.reviews.waiting_answers import answers_before, has_desk
from threeway_core.errors import ThreewayError

T = TypeVar("T")

_BUSY_RETRIES = 2
_NOT_PLAIN = re.compile(r"[^\w ]")


class StepError(Exception):
    """The failure of a step as Prefect sees it, in place of `original`, which may quote a cell."""

    def __init__(self, step: str, original: BaseException) -> None:
        is_busy = isinstance(original, LedgerBusyError)
        cause = "the ledger is busy" if is_busy else type(original).__name__
        if isinstance(original, RunStoppedError):
            failed = (
                check.public()["text"] for check in original.checks if check.status == "failed"
            )
            cause = f"the run was stopped by {'; '.join(failed)}"
        super().__init__(f"`{step}` failed: {cause}. The details are on the run's standard error.")
        self.original = original


def build_flow(request: RunRequest, prints_errors: bool = True) -> Flow[..., RunSummary]:
    """The flow that carries out a request. Its one parameter is `as_of`."""

    @flow(name=slug(request.spec.policy.name), persist_result=False, log_prints=False)
    def decide(as_of: str | None = None) -> RunSummary:
        return run_as_tasks(replace(request, as_of=as_of or request.as_of), prints_errors)

    return decide


def run_flow(request: RunRequest) -> RunSummary:
    """Run under Prefect, and fail as a direct run would."""
    return _call(build_flow(request, prints_errors=False))


def run_flows(ordered: Sequence[OrderedRun]) -> Runs:
    """Make several runs as one flow, which has each as a subflow and fails if any does."""
    names = sorted(slug(one.request.spec.policy.name) for one in ordered)

    @flow(name="threeway", flow_run_name=" + ".join(names), persist_result=False, log_prints=False)
    def decide_all() -> Runs:
        try:
            return run_each(ordered, run_flow)
        except Exception as error:
            original = error
        raise StepError("a spec", original)

    return _call(decide_all)


def _call(made: Callable[[], T]) -> T:
    try:
        with reporting_outages("check PREFECT_API_URL, or run with --no-prefect"), _no_tracebacks():
            return made()
    except StepError as error:
        raise error.original from None


def take_flow_run(flow_run: str, decision: str, load: Callable[[], RunRequest]) -> RunSummary:
    """Carry out a deployment's run. The spec is read inside it, so a broken one fails it."""

    @flow(name=slug(decision), persist_result=False, log_prints=False)
    def decide() -> RunSummary:
        return run_as_tasks(_task("read spec", load, prints_errors=True)(), prints_errors=True)

    with get_client(sync_client=True) as client, _no_tracebacks():
        claimed = client.read_flow_run(UUID(flow_run))
        return cast(RunSummary, run_flow_sync(decide, claimed, parameters={}))


@contextmanager
def _no_tracebacks() -> Iterator[None]:
    """Keep Prefect from printing a traceback for a mistake that is reported in its own words."""

    def is_worth_showing(record: logging.LogRecord) -> bool:
        return "StepError" not in record.getMessage()

    consoles = [handler for handler in logging.root.handlers if handler.name == "console"]
    for console in consoles:
        console.addFilter(is_worth_showing)
    try:
        yield
    finally:
        for console in consoles:
            console.removeFilter(is_worth_showing)


def run_as_tasks(request: RunRequest, prints_errors: bool) -> RunSummary:
    """Take each step of a run as a task, and publish the summary. This is a flow's body."""
    with Run(request, _dask_client() if request.cluster and configured_server() else None) as run:
        try:
            if has_desk(request.ledger):
                _task(
                    "record answers",
                    lambda: run.enter_context(answers_before(request)),
                    prints_errors,
                )()
            for step in steps(request.spec.policy, request.dry_run):
                _task(step.name, partial(run.take, step), prints_errors)()
        finally:
            if not request.dry_run:
                _emit_warnings(request.spec.policy.name, run.checks)
        summary = run.summary()
    if summary.dry_run:
        return summary
    key = f"{slug(summary.decision)}-summary"
    create_markdown_artifact(_markdown(summary), key, f"Run {summary.run}")
    if (challenger := summary.challenger) and challenger.problem:
        payload = {"run": summary.run, "path": challenger.path, "problem": challenger.problem}
        emit_event("threeway.challenger.failed", _resource(summary.decision), payload=payload)
    return summary


def _emit_warnings(decision: str, checks: list[RunCheck]) -> None:
    """An event for each expectation that warned, on which an automation can act."""
    for check in checks:
        if check.status == "warned":
            emit_event("threeway.expectation.warned", _resource(decision), payload=check.public())


def _resource(decision: str) -> dict[str, str]:
    return {
        "prefect.resource.id": f"threeway.decision.{slug(decision)}",
        "prefect.resource.name": decision,
    }


def _dask_client() -> type:
    """A Dask client class that runs each function given to it as a task of this flow run."""
    from prefect_dask.client import PrefectDaskClient

    # The workers get the flow's context. A step's would bring its open ledger along.
    in_flow = copy_context()

    class Client(PrefectDaskClient):  # type: ignore[misc]
        def submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
            share = task(name="write part", cache_policy=NO_CACHE, persist_result=False)(function)
            return in_flow.run(super().submit, share, *arguments)

    return Client


def _task(name: str, action: Callable[[], T], prints_errors: bool) -> Callable[[], T]:
    @task(
        name=name,
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=_BUSY_RETRIES,
        retry_delay_seconds=1,
        retry_condition_fn=_is_busy,
    )
    def step() -> T:
        try:
            return action()
        except Exception as error:
            original = error
        if prints_errors:
            _log_failure(original)
        # Raised out here so that it has no context for Prefect to log.
        raise StepError(name, original)

    return step


def _log_failure(error: Exception) -> None:
    """Log a step's error where Prefect's handlers do not hear it, as it may quote a cell."""
    if isinstance(error, ThreewayError):
        details = printable(str(error))
    else:
        details = "".join(traceback.format_exception(error)).removesuffix("\n")
    stderr_logger("threeway.failures").error(details)


def _is_busy(task: Any, task_run: Any, state: Any) -> bool:
    return isinstance(getattr(state.data, "original", None), LedgerBusyError)


def _markdown(summary: RunSummary) -> str:
    """A run's counts as an artifact. It has no reasons, as they may hold an item's values."""
    rows = [(stage.name, stage.accept, stage.reject, stage.defer) for stage in summary.stages]
    rows.append(
        ("all items", summary.totals["accept"], summary.totals["reject"], summary.totals["defer"])
    )
    table = [
        f"| {_NOT_PLAIN.sub(' ', name)} | {accept:,} | {reject:,} | {defer:,} |"
        for name, accept, reject, defer in rows
    ]
    return "\n".join(
        [
            f"Run {summary.run}, as of {summary.as_of} UTC, wrote {summary.events:,} events.\n",
            "| | accept | reject | defer |\n|---|--:|--:|--:|",
            *table,
            *([f"\nWithdrawn: {summary.withdrawn:,}"] if summary.withdrawn else []),
            f"\nSeal: `{summary.seal}`",
        ]
    )
