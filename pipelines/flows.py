"""A run as a Prefect flow, and its deployment. This is the only module that imports Prefect.

No item's data may reach the server. So the tasks share the run through a closure and take no
arguments, the artifact has only counts, and an error's own words stay in this process.
"""

import os

# Prefect reads these as it is imported.
os.environ.setdefault("PREFECT_SERVER_ANALYTICS_ENABLED", "false")
os.environ.setdefault("DO_NOT_TRACK", "1")
os.environ.setdefault("PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY", "false")
os.environ.setdefault("PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS", "120")
os.environ.setdefault("PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL", "1")

import hashlib
import logging
import re
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import copy_context
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast
from uuid import UUID

import httpx
from prefect import Flow, State, flow, get_client, states, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas import actions, filters, schedules
from prefect.exceptions import ObjectNotFound, PrefectException
from prefect.flow_engine import run_flow_sync
from prefect.settings import (
    PREFECT_API_URL,
    PREFECT_CLIENT_MAX_RETRIES,
    get_current_settings,
    temporary_settings,
)

from pipelines.cli.printing import printable
from pipelines.options import LedgerBusyError
from pipelines.steps import Request, Run, steps
from pipelines.summary import RunSummary
from threeway_core.errors import ThreewayError
from threeway_core.policy import Schedule

T = TypeVar("T")

_BUSY_RETRIES = 2
_NOT_DEPLOYED = UUID(int=0)
_NOT_PLAIN = re.compile(r"[^\w ]")


class PrefectError(ThreewayError):
    """The server cannot be reached, or refuses."""


class StepError(Exception):
    """Stands in for `original`, whose message may quote a cell."""

    def __init__(self, step: str, original: BaseException) -> None:
        is_busy = isinstance(original, LedgerBusyError)
        cause = "the ledger is busy" if is_busy else type(original).__name__
        super().__init__(f"`{step}` failed: {cause}. The details are on the run's standard error.")
        self.original = original


def build_flow(request: Request, prints_errors: bool = True) -> Flow[..., RunSummary]:
    @flow(name=slug(request.spec.policy.name), persist_result=False, log_prints=False)
    def decide(as_of: str | None = None) -> RunSummary:
        return run_as_tasks(replace(request, as_of=as_of or request.as_of), prints_errors)

    return decide


def run_flow(request: Request) -> RunSummary:
    """Run under Prefect, and fail as a direct run would."""
    try:
        with reporting_outages("check PREFECT_API_URL, or run with --no-prefect"), _no_tracebacks():
            return build_flow(request, prints_errors=False)()
    except StepError as error:
        raise error.original from None


def take_flow_run(flow_run: str, decision: str, load: Callable[[], Request]) -> RunSummary:
    """Carry out a deployment's run. The spec is read inside it, so a broken one fails it."""

    @flow(name=slug(decision), persist_result=False, log_prints=False)
    def decide() -> RunSummary:
        return run_as_tasks(_task("read spec", load, prints_errors=True)(), prints_errors=True)

    with get_client(sync_client=True) as client, _no_tracebacks():
        claimed = client.read_flow_run(UUID(flow_run))
        return cast(RunSummary, run_flow_sync(decide, claimed, parameters={}))


@contextmanager
def reporting_outages(hint: str | None = None) -> Iterator[None]:
    try:
        yield
    except (httpx.HTTPError, PrefectException, RuntimeError) as error:
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise PrefectError(f"Prefect failed: {cause}", hint) from None


@contextmanager
def _no_tracebacks() -> Iterator[None]:
    """Keeps Prefect from printing one for a mistake that is reported in its own words."""

    def is_news(record: logging.LogRecord) -> bool:
        return "StepError" not in record.getMessage()

    consoles = [handler for handler in logging.root.handlers if handler.name == "console"]
    for console in consoles:
        console.addFilter(is_news)
    try:
        yield
    finally:
        for console in consoles:
            console.removeFilter(is_news)


def run_as_tasks(request: Request, prints_errors: bool) -> RunSummary:
    """The body of a flow."""
    with Run(request, _dask_client() if request.cluster and configured_server() else None) as run:
        for step in steps(request.spec.policy):
            _task(step.name, partial(run.take, step), prints_errors)()
        summary = run.summary()
    key = f"{slug(summary.decision)}-summary"
    create_markdown_artifact(_markdown(summary), key, f"Run {summary.run}")
    return summary


def _dask_client() -> type:
    """One that makes a task of this flow run out of each function that it is given."""
    from prefect_dask.client import PrefectDaskClient

    # The workers get the flow's context. A step's would bring its open ledger along.
    in_flow = copy_context()

    class Client(PrefectDaskClient):  # type: ignore[misc]
        def submit(self, function: Callable[..., Any], *arguments: str) -> Any:
            share = task(name="decide share", cache_policy=NO_CACHE, persist_result=False)(function)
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
            is_expected = isinstance(original, ThreewayError)
            details = (
                [f"{printable(str(original))}\n"]
                if is_expected
                else traceback.format_exception(original)
            )
            sys.stderr.writelines(details)
        # Raised out here so that it has no context for Prefect to log.
        raise StepError(name, original)

    return step


def _is_busy(task: Any, task_run: Any, state: Any) -> bool:
    return isinstance(getattr(state.data, "original", None), LedgerBusyError)


def slug(name: str) -> str:
    """Prefect's keys allow only lower case, digits and dashes; other letters go by their codes."""
    spelt = "".join(c if c.isascii() else f"-{ord(c):x}-" for c in name.lower())
    return re.sub("[^a-z0-9]+", "-", spelt).strip("-")[:200] or "decision"


def _markdown(summary: RunSummary) -> str:
    """Reasons are left out, because `because` can put an item's values in them."""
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
            f"\nSeal: `{summary.seal}`",
        ]
    )


def configured_server() -> tuple[str, str] | None:
    """The addresses of its API and its UI, from the environment or Prefect's profile."""
    settings = get_current_settings()
    return (settings.api.url, settings.ui_url or settings.api.url) if settings.api.url else None


class Deployment:
    """A ledger's deployment on a server. Flow runs go by their ids."""

    def __init__(self, api: str, decision: str, spec: Path, ledger: Path) -> None:
        with temporary_settings({PREFECT_API_URL: api}):
            self._client = get_client(sync_client=True)
        self._flow, self._spec, self._id = slug(decision), spec, _NOT_DEPLOYED
        self._name = f"{slug(spec.stem)}-{hashlib.sha256(bytes(ledger)).hexdigest()[:8]}"
        self.environment = {
            "PREFECT_API_URL": api,
            "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "ERROR",
        }

    def apply(self, wanted: Sequence[Schedule], last_run: datetime | None) -> None:
        """Intervals count from the last run, so that a restart does not shift them."""
        is_paused = False
        with suppress(ObjectNotFound):
            is_paused = self.is_paused()
        anchor = last_run.replace(tzinfo=UTC) if last_run else datetime.now(UTC)
        timed = [
            schedules.IntervalSchedule(interval=one.every, anchor_date=anchor, timezone="UTC")
            if one.every
            else schedules.CronSchedule(cron=one.cron, timezone=one.timezone)
            for one in wanted
            if one.every or one.cron
        ]
        self._id = self._client.create_deployment(
            self._client.create_flow_from_name(self._flow),
            self._name,
            schedules=[
                actions.DeploymentScheduleCreate(schedule=one, active=True) for one in timed
            ],
            description=f"`threeway serve {self._spec}`",
            paused=is_paused,
        )
        self.close_unfinished_runs()

    def retire(self) -> None:
        if self._id != _NOT_DEPLOYED:
            with temporary_settings({PREFECT_CLIENT_MAX_RETRIES: 0}):  # the server may be gone
                self.close_unfinished_runs()
                self._client.pause_deployment(self._id)

    def is_paused(self) -> bool:
        """By someone in the UI, since this service started."""
        return self._id != _NOT_DEPLOYED and self._client.read_deployment(self._id).paused

    def due_runs(self) -> list[str]:
        """Oldest first. Asking also tells the server that the deployment is being served."""
        runs = self._client.get_scheduled_flow_runs_for_deployments([self._id], datetime.now(UTC))
        return [str(run.id) for run in runs]

    def claim(self, due: Sequence[str], cause: str) -> str | None:
        """One run does the work of all that are due. None if the server will not have it start."""
        for late in due[:-1]:
            skipped: State[None] = states.Cancelled(
                name="Skipped", message="A later run does its work."
            )
            self._client.set_flow_run_state(UUID(late), skipped, force=True)
        if not due:
            new = self._client.create_flow_run_from_deployment(
                self._id, state=states.Pending(), tags=[cause]
            )
            return str(new.id)
        answer: Any = self._client.set_flow_run_state(UUID(due[-1]), states.Pending())
        return due[-1] if answer.state and answer.state.is_pending() else None

    def is_cancelled(self, flow_run: str) -> bool:
        try:
            state = self._client.read_flow_run(UUID(flow_run)).state
        except ObjectNotFound:
            return True
        return state is not None and (state.is_cancelling() or state.is_cancelled())

    def confirm_cancelled(self, flow_run: str) -> None:
        with suppress(ObjectNotFound):
            self._client.set_flow_run_state(UUID(flow_run), states.Cancelled(), force=True)

    def close_unfinished_runs(self) -> None:
        """For when no run has a process, as after one was killed."""
        unfinished = {"state": {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}}
        for run in self._client.read_flow_runs(
            deployment_filter=filters.DeploymentFilter.model_validate({"id": {"any_": [self._id]}}),
            flow_run_filter=filters.FlowRunFilter.model_validate(unfinished),
        ):
            crashed: State[None] = states.Crashed(message="Its process has ended.")
            self._client.set_flow_run_state(run.id, crashed, force=True)
