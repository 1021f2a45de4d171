"""Finds the copies of remote data that a killed command left in the folder for temporary files.

A run's scratch folder is beside its ledger, and the next writer clears it. `check`, `backtest` and
the like have none there, so each locks a mark in its own, and an unlocked mark shows a dead one.
"""

import shutil
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path

from threeway_core.sql.database import Database

_MARK = "holds-copies"
_guarded: "weakref.WeakSet[Database]" = weakref.WeakSet()


def guard_scratch(database: Database) -> None:
    """Mark a database's scratch folder as one with copies in it, for as long as it is in use."""
    from filelock import FileLock

    if database not in _guarded:
        remove_leftovers()
        folder = database.scratch_file("").parent
        lock = FileLock(folder / f"{_MARK}.lock", thread_local=False)
        lock.acquire()
        database.on_close(lock.release)
        (folder / _MARK).touch()
        _guarded.add(database)


def remove_leftovers() -> None:
    """Remove this user's marked folders whose commands have died."""
    from filelock import FileLock

    for mark in Path(tempfile.gettempdir()).glob(f"threeway-*/{_MARK}"):
        with suppress(OSError):  # a timeout is one: its command is alive
            with FileLock(f"{mark}.lock", timeout=0):
                pass
            shutil.rmtree(mark.parent)
