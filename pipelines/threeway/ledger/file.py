"""An open ledger: its runs, the rows that count, and its commit, whole or not at all."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from threeway.ledger import catalog, companions, migrations, schema, segment_folder
from threeway.ledger.lineage import Gap, Lineage
from threeway.ledger.records import REVERT, RunKind, RunRecord
from threeway.ledger.segments import SegmentFile, listed_segments
from threeway.ledger.storage import Storage
from threeway_core import sql
from threeway_core.errors import ThreewayError
from threeway_core.policy import Policy
from threeway_core.sql.database import Database
from threeway_core.values import fold


class Ledger:
    """An open ledger, as `reading` or `writing` gives it.

    Its runs and relations leave out what was reverted, except in `as_after` and `whole_history`.
    """

    def __init__(self, path: Path, database: Database) -> None:
        self.path = path
        self.database = database
        self.version = schema.FORMAT_VERSION
        self.storage = Storage(database, companions.segments_path(path))
        self.gaps: list[Gap] = []  # of every revert
        self._private: Path | None = None  # the catalog that a writer works on
        self._inherited: set[str] = set()  # the segments of the catalog that it will replace

    def create(self, policy: Policy) -> None:
        """Start a new ledger for a policy. It reaches its path only at the commit."""
        self._private = catalog.attach_new(self.database)
        tables = schema.create_tables(schema.TABLES)
        self.database.run(f"BEGIN; {tables}; {migrations.ADD_FORMAT_2}; COMMIT")
        self.append(
            "ledger_format", [(1, schema.FORMAT_VERSION, policy.name, len(policy.items.key))]
        )
        self.storage.link(*schema.LARGE_TABLES)

    def copy_catalog(self, path: Path, inherited: Collection[str] | None = None) -> None:
        """Start from the catalog at a path. One that is not its own replaces `inherited`."""
        self._private = catalog.attach_copy(self.database, path)
        self.check_format()
        if inherited is None:
            with self.reporting_damage():
                inherited = [one.name for one in listed_segments(self.database)]
        self._inherited = set(inherited)

    def check_format(self) -> None:
        """Stop unless the catalog is one that this program can read."""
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

    def open_segments(self, locate: Callable[[SegmentFile], Path] | None = None) -> None:
        """Find the segments, beside the catalog or as located, and let queries read them."""
        with self.reporting_damage():
            self.storage.load(locate)
            self.storage.lineage = Lineage()
            self.gaps = [Gap.of(revert) for revert in self.runs(f"kind = '{REVERT}'")]
        segment_folder.require_whole(self.path, self.storage.files())
        self.storage.lineage = self.lineage_of()
        self.storage.link(*self.large_tables())

    @property
    def lineage(self) -> Lineage:
        """Which runs count in what it now shows."""
        return self.storage.lineage

    def lineage_of(self, run: int | None = None) -> Lineage:
        """Which runs counted once a run was done; by default, the last."""
        return Lineage.of(run or max((gap.runs.stop for gap in self.gaps), default=0), self.gaps)

    def add_gap(self, gap: Gap) -> None:
        """From now on, leave out what the revert that is being written passes over."""
        self.gaps.append(gap)
        self._show(self.lineage_of())

    def as_after(self, run: int) -> AbstractContextManager[None]:
        """Queries that are executed within it see what a run saw, though it was reverted since."""
        return self._showing(self.lineage_of(run))

    def whole_history(self) -> AbstractContextManager[None]:
        """Queries that are executed within it see every run and every event."""
        return self._showing(Lineage())

    @contextmanager
    def _showing(self, lineage: Lineage) -> Iterator[None]:
        before = self.lineage
        self._show(lineage)
        yield
        self._show(before)  # not after an error, which may have ended the transaction

    def _show(self, lineage: Lineage) -> None:
        if lineage != self.lineage:
            self.storage.lineage = lineage
            self.storage.link(*self.large_tables())

    def views_for_workers(self, folder: Path) -> str:
        """A script that lets another process read the stored inputs, with files in a folder."""
        tables = [t for t in self.large_tables() if t not in schema.LARGE_TABLES]
        return self.storage.views_for_workers([*tables, "ledger_removals"], folder)

    def large_tables(self) -> list[str]:
        """The tables that may have rows in segments."""
        numbers = self.database.rows("SELECT number FROM ledger_layouts ORDER BY number")
        return [*schema.LARGE_TABLES, *(schema.facts_table(number) for (number,) in numbers)]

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

    def commit(self, like: Path | None = None) -> None:
        """Put the segments in place, then the catalog: with its own permissions, or `like`'s."""
        assert self._private
        folder, files = self.storage.folder, self.storage.files()
        listed = {one.name for one in files.values()}
        like = like or (self.path if self.path.exists() else self._private)
        try:
            segment_folder.move_in(folder, files, self._inherited - listed, like)
            self._link_stored_views()
            finished = catalog.finish(self.database, self._private, self.storage.has_deleted)
        except BaseException:
            segment_folder.clear_garbage(folder, self._inherited)
            raise
        catalog.publish(finished, self.path, like)
        with suppress(OSError):  # it is committed, and the next writer tries again
            segment_folder.clear_garbage(folder, listed)
            segment_folder.warn_of_strays(folder, listed)

    def _link_stored_views(self) -> None:
        """Other clients read through these, and DuckDB takes no path relative to a database."""
        storage = self.storage
        for table in self.large_tables() if self.version > 1 else ():
            query = storage.view_query(
                table, [storage.folder / one.name for one in storage.files(table).values()]
            )
            self.database.run(f"CREATE OR REPLACE VIEW ledger.{schema.whole(table)} AS {query}")

    def clear_leftovers(self) -> None:
        """Delete the segments that a killed writer left. Only for whoever holds the lock."""
        segment_folder.clear_garbage(self.storage.folder, self._inherited)

    @property
    def decision(self) -> str:
        """The name of the decision that it records."""
        return str(self.database.value("SELECT decision FROM ledger_format"))

    def tables(self) -> list[str]:
        """The names of the file's tables, sorted."""
        query = """SELECT table_name FROM duckdb_tables()
            WHERE database_name = current_database() AND schema_name = 'main'"""
        return sorted(name for (name,) in self.database.rows(query))

    def append(self, table: str, rows: Sequence[Sequence[sql.Scalar]]) -> None:
        """Insert a few rows, as literals, into one of its tables."""
        if rows:
            values = ", ".join(f"({', '.join(map(sql.literal, row))})" for row in rows)
            self.database.run(f"INSERT INTO {table} VALUES {values}")

    def runs(self, where: str = "true", last: int | None = None) -> list[RunRecord]:
        """The runs that meet a condition, oldest first; with `last`, only that many, the latest."""
        limit = f"LIMIT {last}" if last else ""
        runs = self.lineage.rows("ledger_runs")
        query = f"SELECT * FROM {runs} WHERE {where} ORDER BY run DESC {limit}"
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
        runs = self.lineage.rows("ledger_runs")
        changes = f"""SELECT run FROM (SELECT run, {version} AS version FROM {runs})
            QUALIFY version IS DISTINCT FROM lag(version) OVER (ORDER BY run)"""
        return self.runs(f"run IN ({changes})")[::-1]

    def same_spec_since(self, record: RunRecord) -> int:
        """The run from which every one, up to this one, read the same spec in the same way."""
        same = {
            name: record.to_row()[name] for name in ("spec_sha256", "settings", "program_version")
        }
        is_same = sql.all_of(f"{name} = {sql.literal(value)}" for name, value in same.items())
        others = f"FROM ledger_runs WHERE run < {record.run} AND NOT {is_same}"
        return int(self.database.value(f"SELECT coalesce(max(run), 0) + 1 {others}"))

    def seal_at(self, run: int) -> str | None:
        """The seal of a run, or None where the ledger has no such run."""
        seal: str | None = self.database.value(f"SELECT seal FROM ledger_runs WHERE run = {run}")
        return seal

    def text(self, sha256: str) -> str:
        """The stored spec, model or SQL that has this hash."""
        texts = schema.whole("ledger_texts")
        query = f"SELECT content FROM {texts} WHERE sha256 = {sql.literal(sha256)}"
        with self.reporting_damage():
            return str(self.database.rows(query)[0][0])

    @contextmanager
    def reporting_damage(self) -> Iterator[None]:
        """Report a failure to make sense of stored values as damage to the ledger."""
        try:
            yield
        except (ValueError, TypeError, LookupError):
            raise ThreewayError(f"{self.path} is damaged", "`threeway verify` says where") from None
