"""`run` decides a spec's items and commits; `compile_flow` gives that run as a Prefect flow."""

import os
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from threeway.engine.request import RunRequest
from threeway.engine.run import Run
from threeway.engine.steps import steps
from threeway.engine.summary import RunSummary
from threeway.options import DEFAULT_RESOURCES, Cluster, Resources, clock
from threeway.reviews.waiting_answers import answers_before
from threeway.sources.resolver import Overrides
from threeway.specs import AnyPath, Settings, ledger_path, load_spec
from threeway_core.errors import ThreewayError

if TYPE_CHECKING:
    from prefect import Flow


def run(
    spec: AnyPath,
    *,
    as_of: str | datetime | None = None,
    profile: str | None = None,
    ledger: AnyPath | None = None,
    sources: Overrides | None = None,
    patches: Overrides | None = None,
    settings: Settings | None = None,
    force: bool = False,
    by: str | None = None,
    dry_run: bool = False,
    changes: AnyPath | None = None,
    adopt_outputs: bool = False,
    adopt_ledger: bool = False,
    rename_key: bool = False,
    prefect: bool | None = None,
    cluster: str | None = None,
    shared: AnyPath | None = None,
    resources: Resources = DEFAULT_RESOURCES,
    on_step: Callable[[str], None] | None = None,
) -> RunSummary:
    """Decide the new and the deferred items, and commit.

    `sources` replaces sources, by name, with paths, DataFrames or Arrow tables. `prefect` defaults
    to whether PREFECT_API_URL is set. `cluster` is a Dask scheduler's address, or "local", and
    `shared` a folder that its workers see. `on_step` is told the name of each step as it starts.

    A failed check raises `RunStoppedError`, unless `force` is given; `by` is who forces. A dry run
    commits nothing, and writes its would-be changes to the file `changes`.
    """
    clock(as_of)  # a misspelt time should not have to wait for the lock
    if Path(spec).is_dir():
        raise ThreewayError(f"{spec} is a folder", "`threeway.run_all` runs the specs in one")
    if changes and not dry_run:
        raise ThreewayError("--changes is for a dry run", "add --dry-run, or use `output changes`")
    if by and not force:
        raise ThreewayError("--by says who forces a run", "add --force, or leave it out")
    loaded = load_spec(spec, settings, profile)
    workers = Cluster(cluster, Path(shared) if shared else None) if cluster else None
    request = RunRequest(
        loaded,
        ledger_path(loaded, ledger),
        as_of,
        sources or {},
        resources,
        workers,
        patches or {},
        force,
        adopt_outputs,
        rename_key,
        by,
        dry_run,
        Path(changes) if changes else None,
        adopt_ledger,
    )
    if uses_prefect(prefect, dry_run):
        from threeway.flows.tasks import run_flow

        return run_flow(request)
    return run_directly(request, on_step)


def run_directly(request: RunRequest, on_step: Callable[[str], None] | None = None) -> RunSummary:
    """Take the steps of a run in this process."""
    with answers_before(request), Run(request) as state:
        for step in steps(request.spec.policy, request.dry_run):
            if on_step:
                on_step(step.name)
            state.take(step)
        return state.summary()


def uses_prefect(chosen: bool | None, dry_run: bool) -> bool:
    """Whether a run is a flow. Unless asked to, a dry run leaves no trace on a server either."""
    return bool(os.environ.get("PREFECT_API_URL")) and not dry_run if chosen is None else chosen


def compile_flow(
    spec: AnyPath,
    *,
    profile: str | None = None,
    ledger: AnyPath | None = None,
    sources: Overrides | None = None,
    settings: Settings | None = None,
    resources: Resources = DEFAULT_RESOURCES,
) -> "Flow[..., RunSummary]":
    """A Prefect flow with a task for each step of a run. Its one parameter is `as_of`."""
    from threeway.flows.tasks import build_flow

    loaded = load_spec(Path(spec).absolute(), settings, profile)
    path = ledger_path(loaded, ledger).absolute()
    return build_flow(RunRequest(loaded, path, None, sources or {}, resources))
