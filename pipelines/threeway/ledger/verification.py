"""Checks every row and every segment of the ledger against the chain of seals."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb

from threeway.ledger.digests import row_digests
from threeway.ledger.file import Ledger
from threeway.ledger.records import Digests, seal_of
from threeway.ledger.segments import SegmentFile, decoded
from threeway.ledger.stored_views import StoredViews
from threeway.progress import stepping
from threeway.sources.connectors.checksums import sha256_of_file
from threeway_core import sql
from threeway_core.errors import ThreewayError

RUNS_TABLE = "ledger_runs"  # where a breach of the chain itself is reported
CHANGED_ROWS = "rows were changed, added or removed"
_SEGMENTS_TABLE = "ledger_segments"
_UNREADABLE = (
    duckdb.Error,
    LookupError,
    ValueError,
    TypeError,
    AttributeError,
    NotImplementedError,
)


@dataclass(frozen=True)
class Breach:
    """One way in which the ledger differs from what was sealed."""

    run: int | None
    table: str
    problem: str

    def __str__(self) -> str:
        where = "" if self.run is None else f"run {self.run}, "
        return f"{where}{self.table}: {self.problem}"


class BrokenChainError(ThreewayError):
    """The ledger does not match its seals, so it must not be erased from or passed on."""

    exit_status = 1

    def __init__(self, breach: Breach, refused: str = "nothing was erased") -> None:
        super().__init__(f"{refused}, as the ledger does not verify: {breach}")


def segment_breach(path: Path, segment: SegmentFile) -> Breach | None:
    """How a segment's file differs from what was sealed, if it does."""
    try:
        problem = None if sha256_of_file(path) == segment.sha256 else "was changed"
    except FileNotFoundError:
        problem = "is missing"
    except IsADirectoryError:
        problem = "was changed"
    return Breach(segment.run, segment.table, f"the segment {path} {problem}") if problem else None


class Chain:
    """A check of the whole ledger, which gives its `breaches` and each run's seal.

    It trusts nothing that it reads, as any of it may have been edited. `locate` says where each
    segment is, if not beside the catalog.
    """

    def __init__(self, ledger: Ledger, locate: Callable[[SegmentFile], Path] | None = None) -> None:
        self._ledger, self._locate = ledger, locate
        self._digests: dict[int, Digests] = {}  # of the runs whose own row is sound
        self._packed: dict[str, dict[int, list[Path]]] = defaultdict(lambda: defaultdict(list))
        self._unsound: set[str] = set()  # the tables of which not all rows can be found
        self._present = {table for table in ledger.tables() if table.startswith("ledger_")}
        self.seals: dict[int, str] = {}
        self.restated: dict[int, list[int]] = {}  # the erasures that touched each run
        self.linked_to: str | None = None  # another folder, whose segments its views show
        breaches = [*self._runs(), *self._segments(), *self._tables()]
        self.breaches = sorted(breaches or self._views(), key=lambda breach: breach.run or 0)

    def _runs(self) -> Iterator[Breach]:
        has_runs = RUNS_TABLE in self._present
        rows = self._ledger.database.records(f"FROM {RUNS_TABLE} ORDER BY 1") if has_runs else []
        if not rows:
            yield Breach(1, RUNS_TABLE, "the run is missing")
        last_run, last_seal = 0, None
        for row in rows:
            run, seal = row.get("run"), row.get("seal")
            if not isinstance(run, int) or run <= last_run:
                yield Breach(
                    run if isinstance(run, int) else None,
                    RUNS_TABLE,
                    "a row was added or renumbered",
                )
                continue
            # Numbers may be skipped when outputs are adopted. The seal shows that no run was.
            if seal == seal_of(row, last_seal):
                self._trust(row)
            elif run > last_run + 1:
                yield Breach(last_run + 1, RUNS_TABLE, "the run is missing")
            else:
                yield Breach(run, RUNS_TABLE, "the run does not match its seal")
            self.seals[run] = str(seal)
            last_run, last_seal = run, seal

    def _trust(self, row: dict[str, Any]) -> None:
        with self._ledger.reporting_damage():
            self._digests[row["run"]] = json.loads(row["digests"])
            for run, digests in json.loads(row["restated"]).items():
                self._digests[int(run)] = digests
                self.restated.setdefault(int(run), []).append(row["run"])

    def _segments(self) -> Iterator[Breach]:
        if breaches := list(self._table(_SEGMENTS_TABLE)):
            self._unsound = set(self._present)
            yield from breaches
            return
        if _SEGMENTS_TABLE not in self._present:
            return
        try:
            self._ledger.storage.load(self._locate)
        except _UNREADABLE:
            yield Breach(None, _SEGMENTS_TABLE, "it cannot be read")
        files = self._ledger.storage.files()
        with ThreadPoolExecutor(4) as threads:
            found = list(threads.map(segment_breach, files, files.values()))
        for (path, segment), breach in zip(files.items(), found, strict=True):
            if breach:
                self._unsound |= {segment.table} if segment.packed_by else set()
                yield breach
            elif segment.packed_by:
                self._packed[segment.table][segment.packed_by].append(path)

    def _tables(self) -> Iterator[Breach]:
        sealed = {table for digests in self._digests.values() for table in digests}
        tables = (self._present | sealed) - {RUNS_TABLE, _SEGMENTS_TABLE} - self._unsound
        for table in stepping("verify table", sorted(tables)):
            yield from self._table(table)

    def _table(self, table: str) -> Iterator[Breach]:
        stated = {run: digests[table] for run, digests in self._digests.items() if table in digests}
        found: dict[int | None, str] = {}
        try:
            for rows in self._relations(table):
                for run, digest in row_digests(self._ledger.database, rows, stated).items():
                    found[run] = "in two places" if run in found else digest
        except _UNREADABLE as error:
            yield Breach(None, table, f"it cannot be read: {str(error).splitlines()[0]}")
            return
        for run in found.keys() - self.seals.keys():
            known = run if isinstance(run, int) else None
            yield Breach(known, table, "there are rows of a run that the ledger does not list")
        for run in self._digests:
            if found.get(run) != stated.get(run):
                yield Breach(run, table, CHANGED_ROWS)

    def _relations(self, table: str) -> Iterator[str]:
        """All the rows that digests cover, in batches that each have whole runs."""
        if table in self._present:
            yield sql.identifier(table)
            for paths in self._packed[table].values():
                yield f"({decoded(paths, self._ledger.storage.columns(table))})"

    def _views(self) -> Iterator[Breach]:
        """Most readers see only the views, so one that was redefined is as bad as a changed row."""
        try:
            self._ledger.open_segments(self._locate)
            with self._ledger.whole_history():
                views = StoredViews(self._ledger)
                changed = list(views.changed())
        except duckdb.Error as error:
            yield Breach(None, "catalog", f"a table was changed: {str(error).splitlines()[0]}")
            return
        self.linked_to = views.other_folder
        for name in changed:
            yield Breach(None, name, "the view was changed or removed")
