"""Tells whether someone may still be writing a file."""

import os
import stat
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from threeway.sources.formats.files import SELF_CHECKING
from threeway_core.errors import DataError, ThreewayError

SETTLE = "THREEWAY_SETTLE"  # seconds for which a file must have been left alone
_MID_LINE_FACTOR = 6
_MID_LINE_SECONDS = 5  # where the environment asks for no wait
_PATIENCE = 10  # times the wait that a file normally needs

Stamp = tuple[int, int, int]


class UnfinishedFileError(DataError):
    """A file is still being written, so a later run may succeed."""

    def __init__(self, path: Path | str, problem: str) -> None:
        hint = "run again once it is whole; best, write it under another name and then rename it"
        super().__init__(f"{path} {problem}", hint)


def stamp(path: Path) -> Stamp:
    """A file's size and times, which change with it even where its writer sets one of them."""
    return _stamp_of(path.stat())


def unsettled(paths: Collection[Path], seconds: float) -> set[Path]:
    """The files that another process is writing, or that changed in the last `seconds`."""
    statuses = {}
    for path in paths:
        with suppress(OSError):
            statuses[path] = path.stat()
    return _open_for_writing(statuses) | _fresh(statuses, seconds)


def settled_stamps(paths: Collection[Path]) -> dict[Path, Stamp]:
    """The files' stamps, once they are still. Stops at one that is not finished in time."""
    try:
        seconds = float(os.environ[SETTLE]) if os.environ.get(SETTLE) else None
    except ValueError:
        raise ThreewayError(f"{SETTLE} must be a number of seconds") from None
    deadline = time.monotonic() + _PATIENCE * (_MID_LINE_SECONDS if seconds is None else seconds)
    while True:
        statuses = {path: path.stat() for path in paths}
        held = _open_for_writing(statuses)
        if not (busy := held | _fresh(statuses, seconds)):
            return {path: _stamp_of(status) for path, status in statuses.items()}
        if (held and seconds is None) or not time.monotonic() < deadline:
            raise UnfinishedFileError(min(held or busy), "is still being written")
        time.sleep(0.2)


def _stamp_of(status: os.stat_result) -> Stamp:
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _fresh(statuses: Mapping[Path, os.stat_result], seconds: float | None) -> set[Path]:
    now = time.time()

    def is_fresh(path: Path, status: os.stat_result) -> bool:
        if seconds is None:
            return abs(now - status.st_mtime) < _MID_LINE_SECONDS and _ends_mid_line(path)
        # Copying can set the time of modification, but not POSIX's time of change.
        age = abs(now - (status.st_ctime if os.name == "posix" else status.st_mtime))
        return age < seconds or (age < seconds * _MID_LINE_FACTOR and _ends_mid_line(path))

    return {path for path, status in statuses.items() if is_fresh(path, status)}


def _ends_mid_line(path: Path) -> bool:
    """As a writer that paused would leave it, though some finished files end so too."""
    if path.suffix.lower() in SELF_CHECKING:
        return False
    with suppress(OSError), path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - 4))
        return not file.read().rstrip(b"\0").endswith((b"\n", b"\r"))
    return False


def _open_for_writing(statuses: Mapping[Path, os.stat_result]) -> set[Path]:
    """As far as Linux shows it, which is for this user's processes on this machine."""
    written = set()
    for process in Path("/proc").glob("[0-9]*") if statuses else ():
        with suppress(OSError):
            is_ours = process.name == str(os.getpid())
            for descriptor in () if is_ours else (process / "fd").iterdir():
                with suppress(OSError):
                    if descriptor.lstat().st_mode & stat.S_IWUSR:  # the link shows how it is open
                        target = descriptor.stat()
                        written.add((target.st_dev, target.st_ino))
    return {path for path, status in statuses.items() if (status.st_dev, status.st_ino) in written}
