"""`serve` keeps running specs on their schedules."""

import signal
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from threeway.ledger import reporting_failures
from threeway.options import DEFAULT_RESOURCES, Resources
from threeway.outputs.clashes import refuse_clashes
from threeway.service.news import tell
from threeway.service.roster import Roster
from threeway.service.worker import ServedSpec
from threeway.sources.feeds import require_known_sources
from threeway.sources.resolver import absolute_source
from threeway.sources.upstream import refuse_cycle
from threeway.specs import AnyPath, Settings, ledger_path, runnable_files
from threeway_core.errors import ThreewayError
from threeway_dsl import Spec

if TYPE_CHECKING:
    from threeway.service.job import Job
    from threeway.service.server import Server

_POLL_SECONDS = 1


def serve(
    *specs: AnyPath,
    profile: str | None = None,
    ledger: AnyPath | None = None,
    sources: Mapping[str, AnyPath] | None = None,
    settings: Settings | None = None,
    port: int | None = None,
    settle: float = 5,
    resources: Resources = DEFAULT_RESOURCES,
    stop: threading.Event | None = None,
) -> None:
    """Run each spec on its schedules, until Ctrl-C, SIGTERM or `stop`.

    Where no Prefect server is configured, one is started on `port`. A file is read only once it
    has been left alone for `settle` seconds.
    """
    files = runnable_files(specs) if any(Path(one).is_dir() for one in specs) else specs
    if not files or (ledger and len(files) > 1):
        raise ThreewayError("give one spec, or several without --ledger")
    if not 0 <= settle < float("inf"):
        raise ThreewayError("--settle must be a number of seconds, from 0 up")
    paths = {name: absolute_source(path) for name, path in (sources or {}).items()}
    roster = Roster([Path(spec).absolute() for spec in files], settings, profile)
    served_specs = [(_served(spec, ledger, paths, resources), spec) for spec in roster.sound]
    with suppress(KeyboardInterrupt), _interruptible(), ExitStack() as stack:
        locks = stack.enter_context(ExitStack())
        for served, _ in served_specs:
            locks.enter_context(_sole_service(Path(served.ledger)))
        server = _server(stack, port)
        jobs = [_job(stack, server, served, spec, settle) for served, spec in served_specs]
        for job in jobs:
            job.attend()
        stop = stop or threading.Event()
        while not stop.wait(_POLL_SECONDS):
            server.require_alive()
            for spec in roster.mended():
                try:
                    served = _served(spec, ledger, paths, resources)
                    locks.enter_context(_sole_service(Path(served.ledger)))
                except ThreewayError as error:
                    roster.set_aside(Path(spec.path), error)
                else:
                    jobs.append(_job(stack, server, served, spec, settle))
            for job in jobs:
                job.attend_through_outages()
    tell("stopped")


def _served(
    spec: Spec, ledger: AnyPath | None, sources: dict[str, str], resources: Resources
) -> ServedSpec:
    if not spec.policy.schedules:
        hint = 'add `schedule on new data`, `schedule every 1 hour` or `schedule "0 2 * * *"`'
        raise ThreewayError(f"{spec.path} has no schedule", hint)
    path = ledger_path(spec, ledger).resolve()
    require_known_sources(spec, sources)
    refuse_cycle(spec, path, sources)
    refuse_clashes(spec, path, sources, run=1)
    return ServedSpec(
        spec.policy.name,
        spec.path,
        str(path),
        sources,
        dict(spec.settings),
        resources,
        spec.profile_name,
    )


def _server(stack: ExitStack, port: int | None) -> "Server":
    from threeway.flows.server import configured_server
    from threeway.service.server import Server, own_server

    if configured := configured_server():
        server = Server(*configured)
    else:
        tell("starting a Prefect server")
        server = stack.enter_context(own_server(port))
    tell(f"Prefect's UI is at {server.ui}")
    return server


def _job(
    stack: ExitStack, server: "Server", served: ServedSpec, spec: Spec, settle: float
) -> "Job":
    from threeway.flows.deployment import Deployment
    from threeway.service.job import Job

    deployment = Deployment(server.api, served.decision, Path(served.spec), Path(served.ledger))
    job = Job(served, spec, deployment, settle)
    stack.callback(job.stop)
    return job


@contextmanager
def _sole_service(ledger: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout

    with ExitStack() as stack:
        with reporting_failures(ledger):
            try:
                stack.enter_context(FileLock(f"{ledger}.serve.lock", blocking=False))
            except Timeout:
                raise ThreewayError(f"{ledger} is already being served") from None
        yield


@contextmanager
def _interruptible() -> Iterator[None]:
    """SIGTERM acts like Ctrl-C, and a second signal does not cut the shutdown short."""
    is_main = threading.current_thread() is threading.main_thread()
    signals = (signal.SIGINT, signal.SIGTERM) if is_main else ()

    def interrupt(*_: object) -> None:
        for number in signals:
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    before = [signal.signal(number, interrupt) for number in signals]
    try:
        yield
    finally:
        for number, handler in zip(signals, before, strict=True):
            signal.signal(number, handler)
