"""Tells whether someone may still be writing a file."""

import os
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from threeway_core.errors import DataError, ThreewayError

SETTLE = "THREEWAY_SETTLE"  # seconds for which a file must have been left alone
_LINES = (".csv", ".tsv", ".txt", ".jsonl", ".ndjson")
_MID_LINE_FACTOR = 6
_PATIENCE = 10  # times the wait that a file normally needs

Stamp = tuple[int, int, int]


class UnfinishedFileError(DataError):
    def __init__(self, path: Path | str, problem: str) -> None:
        hint = "run again once it is whole; best, write it under another name and then rename it"
        super().__init__(f"{path} {problem}", hint)


def stamp(path: Path) -> Stamp:
    """Changes when the file does, even where its writer sets the time of modification."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def unsettled(paths: Collection[Path], seconds: float) -> set[Path]:
    """Those that another process has open for writing, or that changed in the last `seconds`."""
    return _open_for_writing(paths) | {path for path in paths if _is_fresh(path, seconds)}


def settled_stamps(paths: Collection[Path]) -> dict[Path, Stamp]:
    """Wait for as long as the environment asks, and refuse a file that is not finished by then."""
    try:
        seconds = float(os.environ.get(SETTLE) or 0)
    except ValueError:
        raise ThreewayError(f"{SETTLE} must be a number of seconds") from None
    deadline = time.monotonic() + seconds * _PATIENCE
    while True:
        stamps = {path: stamp(path) for path in paths}
        if not (busy := unsettled(paths, seconds)):
            return stamps
        if not time.monotonic() < deadline:
            raise UnfinishedFileError(min(busy), "is still being written")
        time.sleep(0.2)


def _is_fresh(path: Path, seconds: float) -> bool:
    with suppress(OSError):
        status = path.stat()
        # Copying can set the time of modification, but not POSIX's time of change.
        age = abs(time.time() - (status.st_ctime if os.name == "posix" else status.st_mtime))
        return age < seconds or (age < seconds * _MID_LINE_FACTOR and _ends_mid_line(path))
    return False


def _ends_mid_line(path: Path) -> bool:
    """As a writer that paused would leave it, though some finished files end so too."""
    if path.suffix.lower() not in _LINES:
        return False
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 2))
        return not file.read().rstrip(b"\0").endswith((b"\n", b"\r"))


def _open_for_writing(paths: Collection[Path]) -> set[Path]:
    """As far as Linux shows it, which is for this user's processes on this machine."""
    targets, found = {path.resolve(): path for path in paths}, set()
    for process in Path("/proc").glob("[0-9]*") if paths else ():
        with suppress(OSError):
            for descriptor in (
                () if process.name == str(os.getpid()) else (process / "fd").iterdir()
            ):
                with suppress(OSError):
                    path = targets.get(descriptor.readlink())
                    if path and _is_writable(process / "fdinfo" / descriptor.name):
                        found.add(path)
    return found


def _is_writable(description: Path) -> bool:
    flags = description.read_text().partition("flags:")[2].split()[0]
    return bool(int(flags, 8) & (os.O_WRONLY | os.O_RDWR))
