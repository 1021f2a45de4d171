"""Reads a ledger again if a commit came meanwhile, since an erase takes segments from under it."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from threeway_core.errors import ThreewayError

_Result = TypeVar("_Result")
_RETRIES = 2


def read_past_erasures(
    path: Path, read: Callable[[], _Result], is_sound: Callable[[_Result], bool] = lambda _: True
) -> _Result:
    """What `read` gives. It may fail, or give what is not sound, only if no commit explains it."""
    for _ in range(_RETRIES):
        before = _identity(path)
        try:
            if is_sound(result := read()) or _identity(path) == before:
                return result
        except ThreewayError:
            if _identity(path) == before:
                raise
    return read()


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_ino, found.st_mtime_ns
