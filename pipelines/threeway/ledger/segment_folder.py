"""The folder of a ledger's segments, kept in step with its catalog across a kill."""

import glob
import logging
import shutil
import stat
from collections.abc import Collection, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path

from threeway.atomic import copy_permissions, sync
from threeway.ledger.segments import SegmentFile
from threeway_core.errors import ThreewayError

# Names the files that a commit adds or replaces. Any of them that the catalog lacks is garbage.
_JOURNAL = "in-doubt"
_SEGMENTS = "[0-9]*-*-" + "[0-9a-f]" * 16 + ".parquet"
_STRAYS = "{} has segments of an earlier ledger of this name, which no erase reaches"
_REMEDY = "delete that folder, or move it to their catalog if you still have that"


def require_whole(ledger: Path, files: Mapping[Path, SegmentFile]) -> None:
    """Stop unless each segment is there, at its size. Only `verify` reads all their bytes."""
    if missing := [path for path in files if not path.exists()]:
        raise ThreewayError(
            f"{ledger} lacks {len(missing):,} of its {len(files):,} segments, such as {missing[0]}",
            f"copy or move the folder {missing[0].parent.name} together with it,"
            " as `threeway backup` does",
        )
    for path, segment in files.items():
        if path.stat().st_size != segment.size:
            raise ThreewayError(f"{path} is damaged", "`threeway verify` says what else is")


def move_in(
    folder: Path, files: Mapping[Path, SegmentFile], replaced: Collection[str], like: Path
) -> None:
    """Before a commit, give the new ones of `files` their places, and the permissions of `like`."""
    new = {path: folder / one.name for path, one in files.items() if path.parent != folder}
    if new or replaced:
        folder.mkdir(0o700, exist_ok=True)
        journal = folder / _JOURNAL
        added = [target.name for target in new.values() if not target.exists()]
        journal.write_text("\n".join([*added, *replaced]), encoding="utf-8")
        sync(journal)
    for path, target in new.items():
        copy_permissions(like, path)
        shutil.move(path, target)
        sync(target)
    if folder.exists():
        _follow_permissions(folder, like)
    if new:
        sync(folder)
        sync(folder.parent)


def _follow_permissions(folder: Path, like: Path) -> None:
    """Whoever may read the catalog may read the segments, and nobody else."""
    wanted, found = like.stat(), folder.stat()
    if (found.st_mode & 0o777, found.st_gid) == (_folder_mode(wanted.st_mode), wanted.st_gid):
        return
    with suppress(PermissionError):  # only its owner can change it
        for path in folder.glob(_SEGMENTS):
            copy_permissions(like, path)
        copy_permissions(like, folder)
        folder.chmod(_folder_mode(folder.stat().st_mode))


def _folder_mode(of_files: int) -> int:
    """Whoever may read the files may enter their folder."""
    return of_files & 0o666 | (of_files & 0o444) >> 2 | stat.S_IRWXU


def clear_garbage(folder: Path, listed: Collection[str]) -> None:
    """Delete what a commit replaced, or what one that failed had added."""
    with suppress(FileNotFoundError, NotADirectoryError):
        names = (folder / _JOURNAL).read_text(encoding="utf-8").split("\n")
        for path in folder.glob(_SEGMENTS):
            if path.name in names and path.name not in listed:
                path.unlink()
        (folder / _JOURNAL).unlink()
        sync(folder)
        with suppress(OSError):
            folder.rmdir()  # if it is empty


def warn_of_strays(folder: Path, listed: Collection[str]) -> None:
    """Name the folders of segments that no erase reaches, for as long as they are there."""
    for aside in _set_strays_aside(folder, listed):
        logging.getLogger("threeway.ledger").warning(f"warning: {_STRAYS.format(aside)}; {_REMEDY}")


def refuse_strays(folder: Path, listed: Collection[str]) -> None:
    """Stop an erase that would leave copies of the items' rows beside the ledger."""
    for aside in _set_strays_aside(folder, listed):
        raise ThreewayError(f"nothing was erased, as {_STRAYS.format(aside)}", _REMEDY)


def _set_strays_aside(folder: Path, listed: Collection[str]) -> list[Path]:
    """Move out segments whose catalog was moved, deleted or overwritten; give all such folders.

    They may be the only copy, so they are kept.
    """
    if strays := [path for path in folder.glob(_SEGMENTS) if path.name not in listed]:
        names = (Path(f"{folder}-stray-{number}") for number in count(1))
        aside = next(name for name in names if not name.exists())
        aside.mkdir(0o700)
        for path in strays:
            path.rename(aside / path.name)
    return sorted(folder.parent.glob(f"{glob.escape(folder.name)}-stray-[0-9]*"))
