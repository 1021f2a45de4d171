"""Opens a ledger to read it as it is now, or waits its turn to write to it."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import duckdb

from threeway.ledger import catalog, companions
from threeway.ledger.file import Ledger
from threeway.options import LedgerBusyError, Resources
from threeway.sources.connectors import duckdb_files
from threeway_core.errors import ThreewayError
from threeway_core.policy import Policy
from threeway_core.sql.database import Database


@contextmanager
def reading(
    path: Path, decision: str | None, resources: Resources, only_catalog: bool = False
) -> Iterator[Ledger]:
    """Open a ledger as it is now, whatever is committed meanwhile.

    With `decision`, it must be the ledger of that decision. `only_catalog` opens no segment.
    """
    if not path.exists():
        raise _no_ledger(path)
    with reporting_failures(path), Database(resources.duckdb_settings) as database:
        ledger = Ledger(path, database)
        catalog.attach_to_read(database, path)
        ledger.check_format()
        if not only_catalog:
            ledger.open_segments()
        ledger.check_belongs_to(decision)
        yield ledger


@contextmanager
def locked(path: Path, resources: Resources) -> Iterator[Ledger]:
    """A ledger with no catalog yet, under the lock of its path."""
    from filelock import FileLock, Timeout

    with reporting_failures(path), ExitStack() as stack:
        try:
            stack.enter_context(FileLock(companions.lock_path(path), timeout=resources.wait))
        except Timeout:
            raise LedgerBusyError(path, "another run") from None
        stack.callback(companions.remove_idle_lock, path)
        if path.exists() and not os.access(path, os.W_OK):  # a rename would not ask
            raise ThreewayError(f"{path} is read-only")
        duckdb_files.refuse_foreign_wal(path)
        scratch = stack.enter_context(companions.scratch_folder(path))
        ledger = Ledger(path, stack.enter_context(Database(resources.duckdb_settings, scratch)))
        stack.callback(ledger.storage.close)
        yield ledger


@contextmanager
def writing(
    path: Path, policy: Policy | None, resources: Resources, create: bool, rename_key: bool = False
) -> Iterator[Ledger]:
    """Open a ledger under its lock. Nothing changes, on disk or for a reader, until the commit."""
    if not (create or path.exists()):
        raise _no_ledger(path)
    with locked(path, resources) as ledger:
        if policy and not path.exists():
            ledger.create(policy)
            ledger.clear_leftovers()
        else:
            catalog.apply_log(path)
            ledger.copy_catalog(path)
            if ledger.version == 1 and duckdb_files.has_wal(path):  # it may hold a run
                raise LedgerBusyError(path, None)
            ledger.clear_leftovers()
            ledger.open_segments()
            if policy:
                ledger.check_belongs_to(policy.name, policy.items.key, rename_key)
        yield ledger


def _no_ledger(path: Path) -> ThreewayError:
    from threeway.profiles import places_for

    has_profiles = any(map(os.path.exists, places_for(path)))
    hint = "`threeway run` makes it" + "; each --profile has a ledger of its own" * has_profiles
    return ThreewayError(f"there is no ledger at {path} yet", hint)


@contextmanager
def reporting_failures(path: Path) -> Iterator[None]:
    """Report a full disk, a lack of memory or a damaged file as an error with no traceback."""
    try:
        yield
    except OSError as error:
        raise ThreewayError(f"{error.filename or path}: {error.strerror or error}") from None
    except (duckdb.OperationalError, duckdb.FatalException, duckdb.CatalogException) as error:
        cause = str(error).splitlines()[0]
        is_gone = "No files found" in cause and ".segments" in cause
        hint = "an erase may have replaced it meanwhile: try again" if is_gone else None
        raise ThreewayError(f"{path}: {cause}", hint) from None
