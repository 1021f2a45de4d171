"""Refuses an output that would overwrite a source, the spec, the ledger or another output."""

import glob
import os
from fnmatch import fnmatch
from pathlib import Path

from dsl import Spec
from pipelines.outputs import Delivery, delivery_of
from pipelines.sources.origins import Overrides, with_any_case_ending
from pipelines.specs import folder_of, ledger_path
from threeway_core.sources import File, Table, within


def refuse_clashes(spec: Spec, ledger: Path, overrides: Overrides, run: int) -> None:
    read = [
        (f"the source `{feed.name}`", folder_of(spec), source)
        for feed in spec.policy.feeds
        for _, source in within(feed.name, feed.source)
        if isinstance(source, File | Table)
    ]
    read += [
        (f"the source `{name}`", Path(), File(path=os.fspath(given)))
        for name, given in overrides.items()
        if isinstance(given, str | os.PathLike) and os.fspath(given)
    ]
    for what, folder, source in read:
        if _names(folder, source.path, ledger):
            raise spec.error(
                ("items", spec.policy.items.name), f"{what} would read the open ledger"
            )
    _refuse_second_ledger(spec, ledger)
    taken: list[tuple[str, Path, File | Table]] = [
        ("the spec", Path(), File(path=spec.path)),
        ("the ledger", Path(), File(path=str(ledger))),
    ]
    taken += read
    for number, output in enumerate(spec.policy.outputs, 1):
        delivery = delivery_of(spec, output, run)
        for what, folder, source in taken:
            if _overwrites(delivery, folder, source):
                raise spec.error(
                    ("output", number), f"this would overwrite {what}", "write it elsewhere"
                )
        written = output.destination.model_copy(
            update={"path": delivery.path, "name": delivery.table}
        )
        taken.append(("another output", folder_of(spec), written))


def _refuse_second_ledger(spec: Spec, ledger: Path) -> None:
    """Its runs would be numbered from 1 again, and a consumer would take their changes as real."""
    usual = ledger_path(spec, None)
    for number, output in enumerate(spec.policy.outputs, 1):
        if output.changes and usual.exists() and usual.resolve() != ledger.resolve():
            message = f"this delivers the changes of {usual}, so {ledger} cannot write to it too"
            hint = "try an edit with `threeway diff`, or on a copy of the spec in another folder"
            raise spec.error(("output", number), message, hint)


def _overwrites(delivery: Delivery, folder: Path, source: File | Table) -> bool:
    if isinstance(source, Table) and delivery.table and not delivery.writes_table(source.name):
        return False  # one database may hold both
    return _names(folder, source.path, delivery.target)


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
