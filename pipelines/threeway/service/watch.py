"""What makes a run due, apart from Prefect's scheduler: new data, a deadline, a missed time."""

import time
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from cronsim import CronSim

from threeway.engine.holds import IS_HELD
from threeway.ledger import Inputs, Ledger, PastRuns, RunRecord, reading, schema
from threeway.options import Resources
from threeway.sources.connectors.file_readiness import stamp
from threeway.sources.connectors.listing import matching_files, presence_of_unmatched
from threeway.sources.connectors.protocol import RemoteConnector
from threeway.sources.connectors.registry import connector_for
from threeway.sources.resolver import Overrides, SourceResolver, resolve_override
from threeway.sources.upstream import upstream_of
from threeway.specs import files_of, folder_of
from threeway_core.compiler.plan import Plan
from threeway_core.errors import ThreewayError
from threeway_core.model.sources import File, Location, Select, Source, Table
from threeway_core.policy import Schedule
from threeway_core.sql.database import Database
from threeway_core.sql.pipeline import over
from threeway_core.values import utc
from threeway_dsl import Spec

# By file, or by the label of a remote source: a value that changes when its data does.
Stamps = dict[Path | str, Hashable]

_REMOTE_POLL_SECONDS = 10
_REST = 20  # times as long as a look took, before the next, so that a server is hardly loaded


def stamp_of(path: Path) -> Hashable:
    """A value that changes when a file does, or None where there is no such file."""
    with suppress(OSError):
        return stamp(path)
    return None


class SpecEdits:
    """Tells when a spec, or a file that it includes, has been edited. The spec may be broken."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._stamps: dict[Path, Hashable] = {}

    def has_news(self) -> bool:
        """Whether there was an edit since the last call. The first call says that there was."""
        if self._stamps and all(stamp_of(path) == was for path, was in self._stamps.items()):
            return False
        self._stamps = files_of(self._path, stamp_of)
        return True


class _RemoteWatch:
    """A remote source, which is asked less often than a file is looked at."""

    def __init__(self, ask: Callable[[], Hashable]) -> None:
        self._ask, self._due = ask, time.monotonic()
        self._stamp: Hashable = None

    def look(self) -> Hashable:
        if (start := time.monotonic()) >= self._due:
            try:
                self._stamp = self._ask()
            except (ThreewayError, OSError):  # a run will say what is wrong, and be tried again
                self._stamp = None
            end = time.monotonic()
            self._due = end + max(_REMOTE_POLL_SECONDS, _REST * (end - start) * bool(self._stamp))
        return self._stamp


class Watch:
    """The files and the remote sources that a run of a spec reads."""

    def __init__(self, spec: Spec, overrides: Overrides) -> None:
        self._spec, self._overrides = spec, overrides
        self._sources: list[tuple[Path, File | Table]] = []
        self._digests: dict[Table, tuple[Hashable, Hashable]] = {}
        self._remote: dict[str, _RemoteWatch] = {}
        feeds = (*spec.policy.facts, *spec.policy.histories)
        names = [feed.name for feed in feeds]
        self._upstream = [one for one in upstream_of(spec, overrides) if one.feed in names]
        for feed in feeds:
            self._add(feed.name, feed.source)

    def _add(self, name: str, source: Source, within: str = "") -> None:
        folder, source = resolve_override(folder_of(self._spec), self._overrides, name, source)
        if isinstance(source, Select):
            for inner in source.inputs.items():
                self._add(*inner, f"{within}{name}.")  # two queries may each have a source `t`
        elif isinstance(source, Location) and isinstance(
            connector := connector_for(source), RemoteConnector
        ):
            watch = _RemoteWatch(connector.watch(source, folder))
            self._remote[f"{within}{name}: {source.label}"] = watch
        elif isinstance(source, File | Table):
            self._sources.append((folder, source))

    def look(self, asks_servers: bool = True) -> Stamps:
        """For each file and remote source, something that changes when its data does."""
        found: Stamps = {
            path: stamp_of(path) for path in map(Path, (self._spec.path, *self._spec.included))
        }
        for upstream in self._upstream:
            ledger = upstream.ledger() or upstream.path
            found[ledger] = stamp_of(ledger)
        for folder, source in self._sources:
            path = folder / source.path
            if isinstance(source, Table):
                found[path] = found.get(path), self._table(folder, source)
                continue
            with suppress(ThreewayError, OSError):  # the run will say what is wrong
                names = matching_files(folder, source.path)
                found |= {folder / name: stamp_of(folder / name) for name in names}
                if not names:  # an empty folder says that nothing has come, and no folder does not
                    found[path] = presence_of_unmatched(folder, source.path)
        remote = self._remote.items() if asks_servers else ()
        return found | {label: source.look() for label, source in remote}

    def _table(self, folder: Path, source: Table) -> Hashable:
        path = (folder / source.path).resolve()
        stamps = stamp_of(path), stamp_of(Path(f"{path}.wal"))
        written = (output.destination for output in self._spec.policy.outputs)
        outputs = (folder_of(self._spec) / one.path for one in written if isinstance(one, Table))
        if path not in map(Path.resolve, outputs):
            return stamps
        # Each run writes to this database, so only the table's rows can tell what is new.
        if source not in self._digests or self._digests[source][0] != stamps:
            try:
                with Database() as database:
                    origins = SourceResolver(database, folder).origins(
                        source.name, source, required=False
                    )
            except ThreewayError:
                return stamps
            self._digests[source] = stamps, tuple(origin.sha256 for origin in origins)
        return self._digests[source][1]


@dataclass(frozen=True)
class Calendar:
    """The times in a ledger that say when to run: its last run's, and its next deadline."""

    last_run: datetime | None = None
    next_deadline: datetime | None = None

    def has_missed(self, schedule: Schedule, now: datetime) -> bool:
        """Whether one of a schedule's times has passed since the last run."""
        if schedule.every:
            return self.last_run is None or now - self.last_run >= schedule.every
        if not (schedule.cron and self.last_run):
            return False
        since = self.last_run.replace(tzinfo=UTC).astimezone(ZoneInfo(schedule.timezone))
        coming = next(CronSim(schedule.cron, since), None)
        return coming is not None and utc(coming) <= now


def read_calendar(path: Path, resources: Resources) -> Calendar:
    """A ledger's calendar, empty if there is no ledger. Raises `LedgerBusyError`, never waits."""
    if not path.exists():
        return Calendar()
    with reading(path, None, replace(resources, wait=0)) as ledger:
        return calendar_of(ledger)


def calendar_of(ledger: Ledger) -> Calendar:
    """The calendar of an open ledger."""
    last = ledger.latest("run")
    return Calendar(last.as_of, _next_deadline(ledger, last))


def _next_deadline(ledger: Ledger, last: RunRecord) -> datetime | None:
    past = PastRuns(ledger)
    policy = past.policy(last)
    if all(line.after is None for line in policy.resolve):
        return None
    inputs = Inputs(ledger, policy, last.run)
    plan = Plan(policy, past.models(last), inputs.null_causes)
    deferred = f"""(SELECT item, deferred_since FROM {schema.current_decisions()}
        WHERE decision = 'defer' AND NOT {IS_HELD})"""
    deadlines = over(inputs.of(deferred, last.as_of), plan.select({"due": plan.next_deadline()}))
    due: datetime | None = ledger.database.value(f"SELECT min(due) FROM ({deadlines})")
    return due
