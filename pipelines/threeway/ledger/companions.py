"""The lock and the folders beside a ledger. A user's file of such a name is left alone."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def lock_path(ledger: Path) -> Path:
    """The file that a writer locks.

    Locking may empty or remove a file, so one with contents is not ours, and is avoided.
    """
    usual = Path(f"{ledger.resolve()}.lock")
    with suppress(FileNotFoundError):
        if usual.stat().st_size or usual.is_dir():
            return usual.with_suffix(".threeway-lock")
    return usual


def remove_idle_lock(ledger: Path) -> None:
    """As its holder, remove the lock of a ledger that was never made; `filelock` allows it."""
    if not ledger.exists():
        with suppress(OSError):
            lock_path(ledger).unlink()


def scratch_path(ledger: Path) -> Path:
    """A run's scratch folder. It is beside the ledger, so the next run clears what a kill left."""
    return Path(f"{ledger.resolve()}.threeway-tmp")


@contextmanager
def scratch_folder(ledger: Path) -> Iterator[Path]:
    """An empty, private folder, for whoever holds the ledger's lock."""
    folder = scratch_path(ledger)
    shutil.rmtree(folder, ignore_errors=True)
    for left in Path(f"{ledger.resolve()}.tmp").glob("threeway-*"):  # where format 1 had it
        shutil.rmtree(left, ignore_errors=True)
    folder.mkdir(0o700)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def segments_path(ledger: Path) -> Path:
    """The folder of a ledger's segments."""
    return Path(f"{ledger.resolve()}.segments")


def desk_path(ledger: Path) -> Path:
    """The SQLite file of a ledger's review desk."""
    return Path(f"{ledger.resolve()}.desk")
