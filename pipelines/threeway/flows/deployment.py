"""What `serve` keeps on a Prefect server."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from uuid import UUID

from prefect import State, get_client, states
from prefect.client.schemas import actions, filters, schedules
from prefect.exceptions import ObjectNotFound
from prefect.settings import (
    PREFECT_API_URL,
    PREFECT_CLIENT_MAX_RETRIES,
    temporary_settings,
)

from threeway.flows.server import slug
from threeway_core.model.cron import plain_lines
from threeway_core.policy import Schedule

_NOT_DEPLOYED = UUID(int=0)


def prefect_schedules(
    schedule: Schedule, anchor: datetime
) -> list[schedules.IntervalSchedule | schedules.CronSchedule]:
    """Prefect's schedules for one of ours. Intervals count from `anchor`."""
    if schedule.every:
        return [
            schedules.IntervalSchedule(interval=schedule.every, anchor_date=anchor, timezone="UTC")
        ]
    return [
        schedules.CronSchedule(cron=line, timezone=schedule.timezone, day_or=False)
        for line in (plain_lines(schedule.cron) if schedule.cron else ())
    ]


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
        """Create or update the deployment, with the `wanted` schedules.

        Intervals count from the last run, so that a restart does not shift them.
        """
        is_paused = False
        with suppress(ObjectNotFound):
            is_paused = self.is_paused()
        anchor = last_run.replace(tzinfo=UTC) if last_run else datetime.now(UTC)
        timed = [timer for one in wanted for timer in prefect_schedules(one, anchor)]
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
        """Close the unfinished runs and pause the deployment, as the service stops."""
        if self._id != _NOT_DEPLOYED:
            with temporary_settings({PREFECT_CLIENT_MAX_RETRIES: 0}):  # the server may be gone
                self.close_unfinished_runs()
                self._client.pause_deployment(self._id)

    def is_paused(self) -> bool:
        """Whether someone has paused it in the UI since this service started."""
        return self._id != _NOT_DEPLOYED and self._client.read_deployment(self._id).paused

    def due_runs(self) -> list[str]:
        """The flow runs that are due, oldest first. Asking tells the server that it is served."""
        runs = self._client.get_scheduled_flow_runs_for_deployments([self._id], datetime.now(UTC))
        return [str(run.id) for run in runs]

    def claim(self, due: Sequence[str], cause: str) -> str | None:
        """The flow run to start: the last that is due, or a new one. None if the server refuses.

        It does the work of all that are due, so the others are skipped.
        """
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
        """Whether someone has cancelled or deleted a flow run."""
        try:
            state = self._client.read_flow_run(UUID(flow_run)).state
        except ObjectNotFound:
            return True
        return state is not None and (state.is_cancelling() or state.is_cancelled())

    def confirm_cancelled(self, flow_run: str) -> None:
        """Mark a flow run as cancelled, once its process has stopped."""
        with suppress(ObjectNotFound):
            self._client.set_flow_run_state(UUID(flow_run), states.Cancelled(), force=True)

    def close_unfinished_runs(self) -> None:
        """Mark each unfinished flow run as crashed. Call it only while no run has a process."""
        unfinished = {"state": {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}}
        for run in self._client.read_flow_runs(
            deployment_filter=filters.DeploymentFilter.model_validate({"id": {"any_": [self._id]}}),
            flow_run_filter=filters.FlowRunFilter.model_validate(unfinished),
        ):
            crashed: State[None] = states.Crashed(message="Its process has ended.")
            self._client.set_flow_run_state(run.id, crashed, force=True)
