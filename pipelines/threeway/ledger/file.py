"""Opens a ledger, waits its turn for it, and commits to it whole or not at all."""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import duckdb

from threeway.atomic import copy_permissions, replace_durably
from threeway.ledger import companions, migrations, schema
from threeway.ledger.records import RunKind, RunRecord
from threeway.options import LedgerBusyError, Resources
from threeway.sources.connectors import duckdb_files
from threeway_core import sql
from threeway_core.errors import ThreewayError
from threeway_core.policy import Policy
from threeway_core.sql.database import Database
from threeway_core.values import fold

if TYPE_CHECKING:
    import pyarrow as pa


class Ledger:
    """An open ledger, as `reading` or `writing` gives it."""

    def __init__(self, path: Path, database: Database) -> None:
        self.path = path
        self.database = database
        self.version = schema.FORMAT_VERSION
        # A first run, and an erase, build a file that takes the ledger's place when it is whole.
        self._replacement: Path | None = None

    def attach(self, deadline: float, read_only: bool) -> None:
        """Open the file and check its format, waiting until `deadline` for whoever holds it."""
        # Never `open()` the file here: closing that handle would drop DuckDB's lock on it.
        options = "TYPE duckdb" + (", READ_ONLY" if read_only else "")
        statement = f"ATTACH {sql.literal(str(self.path.resolve()))} AS ledger ({options})"
        while True:
            try:
                self.database.run(f"{statement}; USE ledger")
                return self._check_format()
            except duckdb.Error as error:
                if not re.search(
                    "Could not set lock|file handle conflict|already open", str(error)
                ):
                    raise ThreewayError(
                        f"{self.path} cannot be opened as a ledger: {error}"
                    ) from None
                if time.monotonic() >= deadline:
                    holder = re.search(r"held in (.+?\(PID \d+\))", str(error))
                    raise LedgerBusyError(self.path, holder[1] if holder else None) from None
            time.sleep(0.1)

    def _check_format(self) -> None:
        if "ledger_format" not in self.tables():
            raise ThreewayError(f"{self.path} is a database, but not a ledger")
        version = self.database.value("SELECT max(version) FROM ledger_format") or 0
        if version > schema.FORMAT_VERSION:
            raise ThreewayError(
                f"{self.path} has ledger format {version}, which is newer than"
                f" format {schema.FORMAT_VERSION} of this program",
                "upgrade threeway",
            )
        self.version = version
        if version < schema.FORMAT_VERSION:
            migrations.stand_in_for_new_tables(self.database)

    def start_replacement(self) -> None:
        """Switch to a new, empty file, which takes the ledger's place at the commit."""
        self._replacement = self.database.scratch_file(".duckdb")
        self.database.run(
            f"""ATTACH {sql.literal(str(self._replacement))} AS replacement
            (STORAGE_VERSION '{duckdb_files.STORAGE_VERSION}'); USE replacement"""
        )

    def create(self, policy: Policy) -> None:
        """Start a new ledger for a policy. It reaches its path only at the commit."""
        self.start_replacement()
        tables = schema.create_tables(schema.TABLES)
        self.database.run(f"BEGIN; {tables}; {migrations.ADD_FORMAT_2}; COMMIT")
        self.append(
            "ledger_format", [(1, schema.FORMAT_VERSION, policy.name, len(policy.items.key))]
        )

    def check_belongs_to(
        self, decision: str | None, key: Sequence[str] = (), rename_key: bool = False
    ) -> None:
        """Stop unless this is the ledger of that decision and key, where they are given."""
        if decision is not None and fold(decision) != fold(name := self.decision):
            raise ThreewayError(
                f"{self.path} is the ledger of `{name}`, not of `{decision}`",
                f"keep the name `{name}`, or give this spec a ledger of its own, with --ledger",
            )
        if key:
            self._check_key(key, rename_key)

    def _check_key(self, key: Sequence[str], is_renamed: bool) -> None:
        """Keys are stored by place, so under another column each item would be another one."""
        earlier = self.latest().key_names
        old, new = ([fold(name) for name in names] for names in (earlier, key))
        if old == new:
            return
        if len(old) != len(new):
            message = f"{self.path} has {len(old)} key columns, but the spec has {len(new)}"
            raise ThreewayError(message, "give this spec a ledger of its own, with --ledger")
        message = f"{self.path} has the key {', '.join(earlier)}, not {', '.join(key)}"
        if any(name in old and old[place] != name for place, name in enumerate(new)):
            raise ThreewayError(message, "keep the key's columns in their order")
        if not is_renamed:
            raise ThreewayError(
                message,
                "if only the name has changed, and each item has the key that it had, add"
                " --rename-key to `threeway run`; other keys need a ledger of their own",
            )

    def commit(self) -> None:
        """Commit the open transaction and let go of the file."""
        self.database.run("COMMIT")
        if self._replacement is None:
            # Closing checkpoints. Should that fail, the commit is still safe in the WAL.
            self.database.connection.close()
            return
        self.database.run("CHECKPOINT replacement")
        self.database.connection.close()
        target = self.path.resolve()
        if target.exists():
            copy_permissions(target, self._replacement)
        duckdb_files.wal_path(target).unlink(missing_ok=True)
        replace_durably(self._replacement, target)

    @property
    def decision(self) -> str:
        """The name of the decision that it records."""
        return str(self.database.value("SELECT decision FROM ledger_format"))

    def tables(self) -> list[str]:
        """The names of the file's tables, sorted."""
        query = "SELECT table_name FROM duckdb_tables() WHERE database_name = current_database()"
        return sorted(name for (name,) in self.database.rows(query))

    def append(self, table: str, rows: Sequence[Sequence[sql.Scalar]]) -> None:
        """Insert a few rows, as literals, into one of its tables."""
        if rows:
            values = ", ".join(f"({', '.join(map(sql.literal, row))})" for row in rows)
            self.database.run(f"INSERT INTO {table} VALUES {values}")

    def runs(self, where: str = "true", last: int | None = None) -> list[RunRecord]:
        """The runs that meet a condition, oldest first; with `last`, only that many, the latest."""
        limit = f"LIMIT {last}" if last else ""
        query = f"SELECT * FROM ledger_runs WHERE {where} ORDER BY run DESC {limit}"
        with self.reporting_damage():
            return [RunRecord.from_row(row) for row in reversed(self.database.records(query))]

    def last_run(self, kind: RunKind | None = None, before: int | None = None) -> RunRecord | None:
        """The latest run, if there is one; `kind` and `before` narrow the search."""
        conditions = [
            f"kind = '{kind}'" if kind else "true",
            f"run < {before}" if before else "true",
        ]
        return next(iter(self.runs(sql.all_of(conditions), last=1)), None)

    def latest(self, kind: RunKind | None = None) -> RunRecord:
        """The last run of a ledger that was on disk, which has at least one."""
        with self.reporting_damage():
            return self.runs(f"kind = '{kind}'" if kind else "true", last=1)[0]

    def spec_changes(self, with_settings: bool = True) -> list[RunRecord]:
        """The runs whose spec differs from that of the run before them, the latest first."""
        # By pattern, since format 1 has no column for the language.
        version = f"row(*COLUMNS('^(spec_sha256|language{'|settings' if with_settings else ''})$'))"
        changes = f"""SELECT run FROM (SELECT run, {version} AS version FROM ledger_runs)
            QUALIFY version IS DISTINCT FROM lag(version) OVER (ORDER BY run)"""
        return self.runs(f"run IN ({changes})")[::-1]

    def seal_at(self, run: int) -> str | None:
        """The seal of a run, or None where the ledger has no such run."""
        seal: str | None = self.database.value(f"SELECT seal FROM ledger_runs WHERE run = {run}")
        return seal

    def view(self, name: Literal["decisions", "decision_log"]) -> "pa.Table":
        """The rows of a public view, in the order of their events."""
        return self.database.connection.sql(f"FROM {name} ORDER BY event").to_arrow_table()

    def text(self, sha256: str) -> str:
        """The stored spec, model or SQL that has this hash."""
        query = f"SELECT content FROM ledger_texts WHERE sha256 = {sql.literal(sha256)}"
        with self.reporting_damage():
            return str(self.database.rows(query)[0][0])

    @contextmanager
    def reporting_damage(self) -> Iterator[None]:
        """Report a failure to make sense of stored values as damage to the ledger."""
        try:
            yield
        except (ValueError, TypeError, LookupError):
            raise ThreewayError(f"{self.path} is damaged", "`threeway verify` says where") from None


@contextmanager
def reading(path: Path, decision: str | None, resources: Resources) -> Iterator[Ledger]:
    """Open a ledger read-only. With `decision`, it must be the ledger of that decision."""
    if not path.exists():
        raise _no_ledger(path)
    with reporting_failures(path), Database(resources.duckdb_settings) as database:
        ledger = Ledger(path, database)
        ledger.attach(time.monotonic() + resources.wait, read_only=True)
        ledger.check_belongs_to(decision)
        yield ledger


@contextmanager
def writing(
    path: Path, policy: Policy, resources: Resources, create: bool, rename_key: bool = False
) -> Iterator[Ledger]:
    """Open a ledger under its lock. What `Ledger.commit` has not committed by the end is undone."""
    from filelock import FileLock, Timeout

    if not (create or path.exists()):
        raise _no_ledger(path)
    deadline = time.monotonic() + resources.wait
    with reporting_failures(path), ExitStack() as stack:
        try:
            stack.enter_context(FileLock(companions.lock_path(path), timeout=resources.wait))
        except Timeout:
            raise LedgerBusyError(path, "another run") from None
        duckdb_files.refuse_foreign_wal(path)
        scratch = stack.enter_context(companions.scratch_folder(path))
        ledger = Ledger(path, stack.enter_context(Database(resources.duckdb_settings, scratch)))
        if path.exists():
            ledger.attach(deadline, read_only=False)
            ledger.check_belongs_to(policy.name, policy.items.key, rename_key)
            duckdb_files.start_private_wal(path)
            stack.callback(duckdb_files.remove_unused_wal, path)
        else:
            ledger.create(policy)
        yield ledger


def _no_ledger(path: Path) -> ThreewayError:
    return ThreewayError(f"there is no ledger at {path} yet", "`threeway run` makes it")


@contextmanager
def reporting_failures(path: Path) -> Iterator[None]:
    """Report a full disk, a lack of memory or a damaged file as an error with no traceback."""
    try:
        yield
    except OSError as error:
        raise ThreewayError(f"{error.filename or path}: {error.strerror or error}") from None
    except (duckdb.OperationalError, duckdb.FatalException, duckdb.CatalogException) as error:
        raise ThreewayError(f"{path}: {str(error).splitlines()[0]}") from None
