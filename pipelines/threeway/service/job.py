"""One spec in service: finds out when it is due, and runs it, one run at a time."""

import time
from collections.abc import Hashable
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from threeway.flows.deployment import Deployment
from threeway.flows.server import PrefectError, reporting_outages
from threeway.options import LedgerBusyError, clock
from threeway.service import worker
from threeway.service.child_process import ChildProcess
from threeway.service.health import describe
from threeway.service.news import tell
from threeway.service.watch import Calendar, SpecEdits, Stamps, Watch, read_calendar, stamp_of
from threeway.sources.connectors.file_readiness import SETTLE, unsettled
from threeway_core.errors import ThreewayError
from threeway_core.policy import Schedule
from threeway_dsl import Spec

_ON_NEW_DATA = Schedule()
_OUTAGE_HINT = "check PREFECT_API_URL, or unset it to have a server started"
_FIRST_RETRY, _LONGEST_RETRY = 60, 3600  # seconds


class Job:
    """The scheduler of one served spec.

    It keeps nothing that matters: after a restart, the ledger and the files say what is due.
    """

    def __init__(
        self,
        served: worker.ServedSpec,
        spec: Spec,
        deployment: Deployment,
        settle: float,
    ) -> None:
        self._served, self._deployment, self._settle = served, deployment, settle
        self._schedules, self._watch = spec.policy.schedules, Watch(spec, served.sources)
        self._is_deployed = self._is_cut_off = False
        self._trouble: str | None = None  # what was last told of it
        self._deployed_at: datetime | None = None  # until the first run after that
        self._edits = SpecEdits(Path(served.spec))
        self._ledger_stamp: Hashable = None
        self._calendar = Calendar()
        self._seen: Stamps = {}  # the files when the last run started
        self._awaited: set[Path] | None = None  # those that hold up a run which is due
        self._retry_at: float | None = None
        self._retry_after = _FIRST_RETRY
        self._running: tuple[str, ChildProcess] | None = None

    def attend(self) -> None:
        """Do whatever is due now, without waiting for it. Raises only `PrefectError`."""
        try:
            with reporting_outages(_OUTAGE_HINT):
                self._attend()
        except PrefectError:
            raise
        except Exception as error:  # whatever is wrong with this spec, the others must go on
            trouble = str(error).partition("\n")[0] or type(error).__name__
            if trouble != self._trouble:
                self._tell(f"cannot be served: {trouble}; trying until it can")
            self._trouble = trouble
        else:
            self._trouble = None

    def _attend(self) -> None:
        if self._running:
            self._follow(*self._running)
            return
        self._follow_ledger()
        self._follow_spec()
        files = self._watch.look(asks_servers=_ON_NEW_DATA in self._schedules)
        queued = self._deployment.due_runs()
        cause = "scheduled" if queued else self._cause(files)
        if not cause or (not queued and self._deployment.is_paused()):
            self._awaited = None
        elif self._has_settled(files):
            self._start(self._deployment.claim(queued, cause), cause, files)

    def attend_through_outages(self) -> None:
        """Like `attend`, but logs an outage of Prefect, once, instead of raising."""
        try:
            self.attend()
        except PrefectError as error:
            if not self._is_cut_off:
                self._tell(f"{error.message}; trying until it answers")
            # The server may come back without the deployment.
            self._is_cut_off, self._is_deployed = True, False
        else:
            self._is_cut_off = False

    def stop(self) -> None:
        """Stop the run that is under way, and pause the deployment."""
        if self._running:
            self._running[1].stop()
        with suppress(PrefectError), reporting_outages():
            self._deployment.retire()

    def _tell(self, message: str) -> None:
        tell(f"{self._served.decision}: {message}")

    def _follow_spec(self) -> None:
        if self._edits.has_news():
            with suppress(ThreewayError):  # the next run fails on it; the old schedules stand
                spec = self._served.request().spec
                self._is_deployed &= spec.policy.schedules == self._schedules
                self._schedules = spec.policy.schedules
                self._watch = Watch(spec, self._served.sources)
        if not self._is_deployed:
            self._deployment.apply(self._schedules, self._calendar.last_run)
            self._is_deployed, self._deployed_at = True, clock(None)
            self._tell(f"runs {', and '.join(map(describe, self._schedules)) or 'on request'}")

    def _follow_ledger(self) -> None:
        """Read the calendar again if the ledger has changed, as `reopen` brings new deadlines."""
        path = Path(self._served.ledger)
        if (stamp := stamp_of(path)) == self._ledger_stamp:
            return
        try:
            last_run = self._calendar.last_run
            self._calendar = read_calendar(path, self._served.resources)
            if self._calendar.last_run != last_run:  # such as one that someone forced by hand
                self._retry_at = None
        except LedgerBusyError:
            return
        except ThreewayError as error:
            self._tell(error.message)
        self._ledger_stamp = stamp

    def _cause(self, files: Stamps) -> str | None:
        now, deadline = clock(None), self._calendar.next_deadline
        is_watched = _ON_NEW_DATA in self._schedules
        if is_watched and files != self._seen:
            return "new data" if self._seen else "start"
        # Prefect schedules only the times after a deployment.
        since = self._deployed_at
        if since and any(self._calendar.has_missed(one, since) for one in self._schedules):
            return "overdue"
        if self._retry_at is not None:
            return "retry" if time.monotonic() >= self._retry_at else None
        return "deadline" if is_watched and deadline and deadline <= now else None

    def _has_settled(self, files: Stamps) -> bool:
        """Whether the files are no longer being written.

        Files that come meanwhile are left to the run, or a busy folder would never be read.
        """
        paths = [one for one in files if isinstance(one, Path)]
        busy = unsettled(paths if self._awaited is None else self._awaited, self._settle)
        if busy and self._awaited is None:
            self._tell(f"waiting until {min(busy)} is no longer being written")
        self._awaited = busy or None
        return not busy

    def _start(self, flow_run: str | None, cause: str, files: Stamps) -> None:
        if flow_run is None:
            return
        self._tell(f"running ({cause})")
        environment = {**self._deployment.environment, SETTLE: str(self._settle)}
        child = ChildProcess(
            worker.__name__, self._served.to_json(), flow_run, environment=environment
        )
        self._running, self._seen, self._deployed_at = (flow_run, child), files, None

    def _follow(self, flow_run: str, child: ChildProcess) -> None:
        is_cancelled = child.status is None and self._deployment.is_cancelled(flow_run)
        if child.status is None and not is_cancelled:
            return
        child.stop()
        if is_cancelled:
            self._deployment.confirm_cancelled(flow_run)
        self._deployment.close_unfinished_runs()
        self._running, self._retry_at = None, None
        if child.status == 0:
            self._retry_after = _FIRST_RETRY
            return
        if child.status == worker.STOPPED:
            # New data starts a run at once. A deadline must not start one after another.
            if _ON_NEW_DATA in self._schedules:
                self._retry_at = time.monotonic() + _LONGEST_RETRY
            self._tell("the run was stopped; correct its data, or force it with `threeway run`")
            return
        message = "the run was cancelled" if is_cancelled else "the run failed"
        if _ON_NEW_DATA in self._schedules or not (
            is_cancelled or child.status == worker.BAD_INPUT
        ):
            message += f"; trying again in {self._retry_after} seconds at the latest"
            self._retry_at = time.monotonic() + self._retry_after
            self._retry_after = min(2 * self._retry_after, _LONGEST_RETRY)
        self._tell(message)
