"""Copies of a ledger: a backup, and the mending of one that was moved."""

import shutil
from contextlib import suppress
from pathlib import Path

from threeway.ledger.companions import lock_path, segments_path
from threeway.ledger.file import Ledger
from threeway.ledger.opening import locked, reading, reporting_failures, writing
from threeway.ledger.records import RunRecord
from threeway.ledger.rereading import read_past_erasures
from threeway.ledger.segments import SegmentFile, listed_segments
from threeway.ledger.verification import BrokenChainError, Chain, segment_breach
from threeway.options import Resources
from threeway_core.errors import ThreewayError


def relink_views(path: Path, decision: str | None, resources: Resources) -> int:
    """Point a catalog's views at the segments beside it, and count those. It adds no run."""
    with writing(path, None, resources, create=False) as ledger:
        ledger.check_belongs_to(decision)
        ledger.database.run("BEGIN")
        ledger.commit()
        return len(ledger.storage.files())


def back_up(
    path: Path, decision: str | None, folder: Path, resources: Resources
) -> tuple[Path, RunRecord, int]:
    """Write a verified copy of a ledger into a folder; give its path, last run and size.

    An earlier backup of the same ledger there is brought up to date, whole or not at all.
    """
    with reading(path, decision, resources, only_catalog=True):
        target = folder / (path.name if path.suffix == ".duckdb" else f"{path.name}.duckdb")
    if target.resolve() == path.resolve():
        raise ThreewayError(f"{target} is the ledger itself", "give another folder")
    with reporting_failures(folder):
        folder.mkdir(parents=True, exist_ok=True)

    def write() -> tuple[Ledger, RunRecord]:
        with locked(target, resources) as copy:
            return copy, _copy(path, copy, resources)

    copy, last = read_past_erasures(path, write)
    with suppress(OSError):
        lock_path(target).unlink()
    size = target.stat().st_size + sum(one.size for one in copy.storage.files().values())
    return target, last, size


def _copy(path: Path, copy: Ledger, resources: Resources) -> RunRecord:
    earlier, replaced = None, []
    if copy.path.exists():
        with reading(copy.path, None, resources, only_catalog=True) as there:
            earlier, replaced = there.latest(), listed_segments(there.database)
    copy.copy_catalog(path, inherited=[one.name for one in replaced])
    copy.clear_leftovers()
    if earlier and copy.seal_at(earlier.run) != earlier.seal:
        raise ThreewayError(
            f"{copy.path} is there, and is not an earlier state of this ledger",
            "give another folder",
        )
    places: dict[str, Path] = {}

    def locate(segment: SegmentFile) -> Path:
        if segment.name not in places:
            places[segment.name] = _fetch(segments_path(path), segment, copy)
        return places[segment.name]

    if breaches := Chain(copy, locate).breaches:
        raise BrokenChainError(breaches[0], "no backup was written")
    last = copy.latest()
    copy.database.run("BEGIN")
    copy.commit(like=path)
    return last


def _fetch(source: Path, segment: SegmentFile, copy: Ledger) -> Path:
    """Where the backup has a segment. One that is not sound is not copied, but reported."""
    kept, original = copy.storage.folder / segment.name, source / segment.name
    if not segment_breach(kept, segment):
        return kept
    if segment_breach(original, segment):
        return original
    return shutil.copyfile(original, copy.database.scratch_file(".parquet"))
