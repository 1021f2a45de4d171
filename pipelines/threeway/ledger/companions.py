"""The files beside a database that is being written. A user's file of such a name is left alone."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from threeway.atomic import copy_permissions
from threeway_core.errors import ThreewayError

_WAL_OPENING = b"\x64\x00\x62"  # the entry with which DuckDB starts every log


def lock_path(ledger: Path) -> Path:
    """The file that a writer locks.

    Locking may empty or remove a file, so one with contents is not ours, and is avoided.
    """
    usual = Path(f"{ledger.resolve()}.lock")
    with suppress(FileNotFoundError):
        if usual.stat().st_size or usual.is_dir():
            return usual.with_suffix(".threeway-lock")
    return usual


def scratch_path(ledger: Path) -> Path:
    """A run's scratch folder. It is beside the ledger, so the next run clears what a kill left."""
    return Path(f"{ledger.resolve()}.threeway-tmp")


@contextmanager
def scratch_folder(ledger: Path) -> Iterator[Path]:
    """An empty, private folder, for whoever holds the ledger's lock."""
    folder = scratch_path(ledger)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(0o700)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def wal_path(database: Path) -> Path:
    """DuckDB's write-ahead log, which holds a commit until the database is closed."""
    return Path(f"{database.resolve()}.wal")


def refuse_foreign_wal(database: Path) -> None:
    """Stop if another file has the name of the database's log, as DuckDB would write over it."""
    wal = wal_path(database)
    with suppress(FileNotFoundError), wal.open("rb") as file:
        if not _WAL_OPENING.startswith(file.read(len(_WAL_OPENING))):
            message = f"{wal} is not a DuckDB log, but {database} needs that name for its own"
            raise ThreewayError(message, "move it away")


def start_private_wal(database: Path) -> None:
    """Give the log of an open database that database's permissions, which DuckDB would not."""
    wal = wal_path(database)
    with suppress(FileExistsError):
        wal.touch(0o600, exist_ok=False)
        copy_permissions(database, wal)


def remove_unused_wal(database: Path) -> None:
    """Remove a log that is empty, once nothing more will be written."""
    with suppress(FileNotFoundError):
        if not (wal := wal_path(database)).stat().st_size:
            wal.unlink()
