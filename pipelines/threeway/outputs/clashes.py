"""Refuses an output that would overwrite a source, the spec, the ledger or another output."""

import glob
import os
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

import duckdb

from threeway.outputs.destination import Destination, LocalDestination
from threeway.sources.connectors.listing import with_any_case_ending
from threeway.sources.connectors.protocol import RemoteConnector
from threeway.sources.connectors.registry import connector_for
from threeway.sources.connectors.tables import schema_and_name
from threeway.sources.resolver import Overrides, given_file
from threeway.specs import folder_of
from threeway_core.errors import ThreewayError
from threeway_core.model.sources import DATE, RUN, File, Location, Table, within
from threeway_core.policy import Policy
from threeway_core.sql.database import connect_file
from threeway_core.values import fold
from threeway_dsl import Spec

_InUse = tuple[str, Path, Location]  # what it is, and the folder that its path is relative to
_ANY_DAY = "2000-01-01"


def refuse_clashes(spec: Spec, ledger: Path, overrides: Overrides, run: int) -> None:
    """Stop a run whose outputs or ledger are also something else."""
    home = folder_of(spec)
    read = _sources(spec.policy, home, overrides)
    for what, folder, source in read:
        if _takes_in(folder, source, ledger):
            raise spec.error(
                ("items", spec.policy.items.name), f"{what} would read the open ledger"
            )
    taken: list[_InUse] = [
        *(("the spec", Path(), File(path=path)) for path in (spec.path, *spec.included)),
        ("the ledger", Path(), File(path=str(ledger))),
        *read,
    ]
    for number, output in enumerate(spec.policy.outputs, 1):
        destination = Destination.of(home, output, run, _ANY_DAY)
        for what, folder, source in taken:
            if _overwrites(destination, folder, source):
                raise spec.error(
                    ("output", number), f"this would overwrite {what}", "write it elsewhere"
                )
            if _could_be_read(destination, folder, source):
                raise spec.error(
                    ("output", number),
                    f"{what} names no schema, and so could read this table",
                    "give the source's table its schema, or the output another name",
                )
        taken.append(("another output", home, _as_source(destination)))


def refuse_clashing_file(path: Path, policy: Policy, home: Path) -> None:
    """Stop a command from writing to a source or an output of the spec in the folder `home`."""
    outputs = [_as_source(Destination.of(home, output)) for output in policy.outputs]
    numbered = (one.destination for one in policy.outputs if Destination.of(home, one).is_numbered)
    outputs += [
        File(path=glob.escape(one.path)).filled({RUN: "[0-9]*", DATE: "[0-9]*"})
        for one in numbered
        if isinstance(one, File | Table)
    ]
    for what, folder, source in _sources(policy, home, {}) + [
        ("an output", home, o) for o in outputs
    ]:
        if _takes_in(folder, source, path):
            raise ThreewayError(f"{path}: this would overwrite {what}", "write to another file")


def _sources(policy: Policy, home: Path, overrides: Overrides) -> list[_InUse]:
    own: list[_InUse] = [
        (f"the source `{feed.name}`", home, source)
        for feed in policy.feeds
        for _, source in within(feed.name, feed.source)
        if isinstance(source, Location)
    ]
    return own + [
        (f"the source `{name}`", Path(), given_file(name, given))
        for name, given in overrides.items()
        if isinstance(given, str | os.PathLike) and os.fspath(given)
    ]


def _as_source(destination: Destination) -> Location:
    if not isinstance(destination, LocalDestination):
        return destination.location
    path = str(destination.target.absolute())
    if destination.table:
        return Table(path=path, name=".".join(schema_and_name(destination.table)))
    return File(path=path)


def _overwrites(destination: Destination, folder: Path, source: Location) -> bool:
    if not isinstance(destination, LocalDestination):
        connector, location = destination.connector, destination.location
        assert isinstance(connector, RemoteConnector)
        if connector_for(source) is connector:
            return connector.covers(source, location, destination.folder)
        file = connector.local_file(location, destination.folder)
        return file is not None and _takes_in(folder, source, file)
    if isinstance(source, Table) and destination.table:  # one database may hold both
        tables = {schema_and_name(fold(name)) for name in (source.name, destination.table)}
        return len(tables) == 1 and _names(folder, source.path, destination.target)
    return _takes_in(folder, source, destination.target)


def _could_be_read(destination: Destination, folder: Path, source: Location) -> bool:
    """A name with no schema finds its table in `main` or, failing that, in any other schema."""
    if not (
        isinstance(destination, LocalDestination)
        and isinstance(source, Table)
        and fold(source.name) == fold(schema_and_name(destination.table)[1])
        and _names(folder, source.path, destination.target)
    ):
        return False
    in_main = """SELECT table_name FROM information_schema.tables
        WHERE table_catalog = current_database() AND table_schema = 'main'"""
    with suppress(duckdb.Error), connect_file(destination.target, read_only=True) as database:
        return all(fold(name) != fold(source.name) for (name,) in database.sql(in_main).fetchall())
    return True


def _takes_in(folder: Path, source: Location, path: Path) -> bool:
    """Whether a location is, or is kept in, a local file."""
    if isinstance(connector := connector_for(source), RemoteConnector):
        file = connector.local_file(source, folder)
        return file is not None and _names(Path(), glob.escape(str(file)), path)
    return isinstance(source, File | Table) and _names(folder, source.path, path)


def _names(folder: Path, pattern: str, path: Path) -> bool:
    """Whether a path or glob takes in `path`, which need not exist yet."""
    exact, path = (folder / pattern).resolve(), path.resolve()
    if exact == path or (exact.exists() and path.exists() and exact.samefile(path)):
        return True
    whole = Path(glob.escape(str(folder.resolve()))) / with_any_case_ending(pattern)
    return glob.has_magic(pattern) and _matches(path.parts, whole.resolve().parts)


def _matches(parts: tuple[str, ...], pattern: tuple[str, ...]) -> bool:
    if not (parts and pattern):
        return parts == pattern
    if pattern[0] == "**":
        return _matches(parts, pattern[1:]) or _matches(parts[1:], pattern) or len(pattern) == 1
    return fnmatch(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:])
