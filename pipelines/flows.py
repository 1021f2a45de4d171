"""The steps of a run as a Prefect flow. This is the only module that imports Prefect.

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

import re
import sys
import traceback
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from prefect import Flow, flow, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE

from pipelines.options import LedgerBusyError
from pipelines.steps import Request, Run, steps
from pipelines.summary import RunSummary
from threeway_core.errors import ThreewayError

_BUSY_RETRIES = 2
_NOT_PLAIN = re.compile(r"[^\w ]")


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
    import httpx

    try:
        return build_flow(request, prints_errors=False)()
    except StepError as error:
        raise error.original from None
    except (httpx.HTTPError, RuntimeError) as error:
        hint = "check PREFECT_API_URL, or run with --no-prefect"
        raise ThreewayError(f"Prefect failed: {str(error).splitlines()[0]}", hint) from None


def run_as_tasks(request: Request, prints_errors: bool) -> RunSummary:
    """The body of a flow."""
    with Run(request) as run:
        for step in steps(request.spec.policy):
            _task(step.name, partial(run.take, step), prints_errors)()
        summary = run.summary()
    key = f"{slug(summary.decision)}-summary"
    create_markdown_artifact(_markdown(summary), key, f"Run {summary.run}")
    return summary


def _task(name: str, action: Callable[[], None], prints_errors: bool) -> Callable[[], None]:
    @task(
        name=name,
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=_BUSY_RETRIES,
        retry_delay_seconds=1,
        retry_condition_fn=_is_busy,
    )
    def step() -> None:
        try:
            return action()
        except Exception as error:
            original = error
        if prints_errors:
            is_expected = isinstance(original, ThreewayError)
            details = [f"{original}\n"] if is_expected else traceback.format_exception(original)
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
