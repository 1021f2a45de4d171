"""What writing any DuckDB file takes: its storage version, and care of its write-ahead log."""

from contextlib import suppress
from pathlib import Path

from threeway.atomic import copy_permissions
from threeway_core.errors import ThreewayError

STORAGE_VERSION = "v1.4.0"  # so that older DuckDB clients can read what we write
_WAL_OPENING = b"\x64\x00\x62"  # the entry with which DuckDB starts every log


def wal_path(database: Path) -> Path:
    """DuckDB's write-ahead log, which holds a commit until the database is closed."""
    return Path(f"{database.resolve()}.wal")


def has_wal(database: Path) -> bool:
    """Whether a log beside the database may hold a commit."""
    wal = wal_path(database)
    return wal.exists() and wal.stat().st_size > 0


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
