"""The catalog's file. It is never written where it lies, so nobody waits for anybody.

A command works on a private copy, unless it only reads a large one. A writer's copy takes the
file's place in one rename, and whoever has the old one open goes on seeing the runs that it had.
"""

import shutil
from contextlib import suppress
from pathlib import Path

import duckdb

from threeway.atomic import copy_permissions, replace_durably, sync
from threeway.sources.connectors.duckdb_files import STORAGE_VERSION, wal_path
from threeway_core import sql
from threeway_core.errors import ThreewayError
from threeway_core.sql.database import Database

# A file that is thrown away unless it is whole needs no log.
_PRIVATE = "TYPE duckdb, RECOVERY_MODE no_wal_writes"
# Each table takes a block at least, and the file is copied by every command.
_NEW = f"{_PRIVATE}, STORAGE_VERSION '{STORAGE_VERSION}', BLOCK_SIZE 16384"
_MOST_COPIED_TO_READ = 256 * 2**20  # only a ledger of format 1 is larger


def attach_new(database: Database) -> Path:
    """Make a new, empty catalog the database's own, and give its private path."""
    private = database.scratch_file(".duckdb")
    _attach(database, private, _NEW)
    return private


def attach_copy(database: Database, path: Path) -> Path:
    """Make a copy of a catalog the database's own, and give its private path."""
    private = database.scratch_file(".duckdb")
    shutil.copyfile(path, private)
    with suppress(FileNotFoundError):
        shutil.copyfile(wal_path(path), wal_path(private))
    try:
        try:
            _attach(database, private, _PRIVATE)
        except duckdb.IOException as error:
            if "WAL" not in str(error):
                raise
            # A client wrote to a catalog that had been replaced since it connected.
            wal_path(private).unlink()
            _attach(database, private, _PRIVATE)
    except duckdb.Error as error:
        cause = str(error).replace(str(private), str(path))
        raise ThreewayError(f"{path} cannot be opened as a ledger: {cause}") from None
    return private


def attach_to_read(database: Database, path: Path) -> None:
    """Make a catalog the database's own, only to read it."""
    if path.stat().st_size > _MOST_COPIED_TO_READ:
        with suppress(duckdb.Error):  # a client has it open to write
            return _attach(database, path.resolve(), "TYPE duckdb, READ_ONLY")
    private = attach_copy(database, path)
    database.run("PRAGMA disable_checkpoint_on_shutdown")
    with suppress(PermissionError):  # where the system allows, not even a kill leaves it behind
        private.unlink()
    return None


def _attach(database: Database, path: Path, options: str) -> None:
    database.run(f"ATTACH {sql.literal(str(path))} AS ledger ({options}); USE ledger")


def apply_log(path: Path) -> None:
    """Have DuckDB move a log that was left behind into its file, unless a client has that open."""
    if wal_path(path).exists():
        with suppress(duckdb.Error), Database() as database:
            _attach(database, path.resolve(), "TYPE duckdb")
            database.run("CHECKPOINT ledger")


def finish(database: Database, private: Path, afresh: bool) -> Path:
    """Commit, close the database, and give the file that has it all.

    `afresh`, that is a new file, since deleted rows leave their bytes in the old one.
    """
    database.run("COMMIT")
    if afresh:
        private = database.scratch_file(".duckdb")
        database.run(
            f"""ATTACH {sql.literal(str(private))} AS fresh ({_NEW});
            COPY FROM DATABASE ledger TO fresh; PRAGMA disable_checkpoint_on_shutdown"""
        )
    database.run(f"CHECKPOINT {'fresh' if afresh else 'ledger'}")
    database.connection.close()
    return private


def publish(finished: Path, path: Path, like: Path) -> None:
    """Put a finished catalog in the place of the one at `path`. This is the commit."""
    target = path.resolve()
    sync(finished)
    if like != finished:
        copy_permissions(like, finished)
    wal_path(target).unlink(missing_ok=True)
    replace_durably(finished, target)
