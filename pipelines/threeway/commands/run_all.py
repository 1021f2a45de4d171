"""`run_all` is `run` for several specs, or folders of them."""

from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from pathlib import Path
from typing import TypeVar

from threeway.commands.run import run_directly, uses_prefect
from threeway.engine.request import RunRequest
from threeway.engine.run_order import Runs as Runs
from threeway.engine.run_order import in_order, run_each
from threeway.options import DEFAULT_RESOURCES, Cluster, Resources, clock
from threeway.sources.resolver import Overrides
from threeway.specs import AnyPath, Settings, ledger_path, load_spec, runnable_files
from threeway_core.errors import ThreewayError, suggestion
from threeway_core.model.sources import within
from threeway_core.values import fold
from threeway_dsl import Spec

T = TypeVar("T")


def run_all(
    spec: AnyPath,
    *more: AnyPath,
    as_of: str | datetime | None = None,
    profile: str | None = None,
    sources: Overrides | None = None,
    settings: Settings | None = None,
    dry_run: bool = False,
    prefect: bool | None = None,
    cluster: str | None = None,
    shared: AnyPath | None = None,
    resources: Resources = DEFAULT_RESOURCES,
) -> Runs:
    """Run specs, or folders of them, each after those whose decisions it reads.

    Each commits by itself. One that fails or is stopped holds back only those that read it, and
    `RunsFailedError` is raised at the end. A source or a setting is for each spec that has it.
    """
    clock(as_of)
    sources, settings = sources or {}, settings or {}
    specs = [load_spec(path, None, profile) for path in runnable_files([spec, *more])]
    _require_known("source", sources, [name for one in specs for name in _source_names(one)])
    _require_known("`let`", settings, [name for one in specs for name in one.policy.lets])
    workers = Cluster(cluster, Path(shared) if shared else None) if cluster else None

    def request(one: Spec) -> RunRequest:
        if own := _among(settings, one.policy.lets):
            one = load_spec(one.path, own, profile)
        given = _among(sources, _source_names(one))
        path = ledger_path(one, None)
        return RunRequest(one, path, as_of, given, resources, workers, dry_run=dry_run)

    ordered = in_order([request(one) for one in specs])
    if dry_run and (later := next((one for one in ordered if one.after), None)):
        raise ThreewayError(
            f"--dry-run: {later.request.spec.path} reads {later.after[0]}, whose dry run would"
            " commit nothing for it to read",
            "try each by itself",
        )
    if uses_prefect(prefect, dry_run):
        from threeway.flows.tasks import run_flows

        return run_flows(ordered)
    return run_each(ordered, run_directly)


def _source_names(spec: Spec) -> list[str]:
    return [name for feed in spec.policy.feeds for name, _ in within(feed.name, feed.source)]


def _among(given: Mapping[str, T], names: Iterable[str]) -> dict[str, T]:
    known = set(map(fold, names))
    return {name: value for name, value in given.items() if fold(name) in known}


def _require_known(what: str, given: Mapping[str, object], names: Collection[str]) -> None:
    for name in given.keys() - _among(given, names).keys():
        raise ThreewayError(f"no spec has a {what} called `{name}`", suggestion(name, names))
