"""`backup` writes a whole, verified copy of a ledger."""

from dataclasses import dataclass
from pathlib import Path

from threeway.ledger import back_up
from threeway.options import DEFAULT_RESOURCES, Resources
from threeway.reviews.desk_backup import DeskSnapshot
from threeway.reviews.waiting_answers import has_desk
from threeway.specs import AnyPath, find_ledger


@dataclass(frozen=True)
class Backup:
    """The copy that `backup` wrote: its catalog, its last run and seal, and its size in bytes."""

    ledger: str
    run: int
    seal: str
    size: int


def backup(
    spec: AnyPath,
    folder: AnyPath,
    *,
    profile: str | None = None,
    ledger: AnyPath | None = None,
    resources: Resources = DEFAULT_RESOURCES,
) -> Backup:
    """Copy the ledger into a folder while runs go on, or bring an earlier copy there up to date."""
    path, decision = find_ledger(spec, ledger, profile)
    desk = DeskSnapshot(path) if has_desk(path) else None
    copy, last, size = back_up(path, decision, Path(folder), resources)
    size += desk.write_beside(copy, resources) if desk else 0
    return Backup(str(copy), last.run, last.seal, size)
