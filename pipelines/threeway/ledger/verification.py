"""Checks every row of the ledger against the chain of seals."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import duckdb
import pyarrow as pa

from threeway.ledger import schema
from threeway.ledger.digests import table_digests
from threeway.ledger.facts import item_keys
from threeway.ledger.file import Ledger
from threeway.ledger.records import Digests, seal_of

RUNS_TABLE = "ledger_runs"  # where a breach of the chain itself is reported


@dataclass(frozen=True)
class Breach:
    """One way in which the ledger differs from what was sealed."""

    run: int | None
    table: str
    problem: str

    def __str__(self) -> str:
        where = "" if self.run is None else f"run {self.run}, "
        return f"{where}{self.table}: {self.problem}"


class Chain:
    """A check of the whole ledger, which gives its `breaches` and each run's seal.

    It trusts nothing that it reads, as any of it may have been edited.
    """

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._digests: dict[int, Digests] = {}  # of the runs whose own row is sound
        self.seals: dict[int, str] = {}
        self.restated: dict[int, list[int]] = {}  # the erasures that touched each run
        breaches = [*self._runs(), *self._tables()]
        self.breaches = sorted(breaches or self._views(), key=lambda breach: breach.run or 0)

    def _runs(self) -> Iterator[Breach]:
        has_runs = RUNS_TABLE in self._ledger.tables()
        rows = self._ledger.database.records(f"FROM {RUNS_TABLE} ORDER BY 1") if has_runs else []
        if not rows:
            yield Breach(1, RUNS_TABLE, "the run is missing")
        last_run, last_seal = 0, None
        for row in rows:
            run, seal = row.get("run"), row.get("seal")
            if not isinstance(run, int) or run <= last_run:
                yield Breach(run, RUNS_TABLE, "a row was added or renumbered")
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

    def _tables(self) -> Iterator[Breach]:
        present = {table for table in self._ledger.tables() if table.startswith("ledger_")}
        sealed = {table for digests in self._digests.values() for table in digests}
        for table in sorted((present | sealed) - {RUNS_TABLE}):
            try:
                found = table_digests(self._ledger.database, table) if table in present else {}
            except (duckdb.Error, pa.ArrowException, LookupError, ValueError, TypeError) as error:
                yield Breach(None, table, f"it cannot be read: {str(error).splitlines()[0]}")
                continue
            for run in found.keys() - self.seals.keys():
                yield Breach(run, table, "there are rows of a run that the ledger does not list")
            for run, digests in self._digests.items():
                if found.get(run) != digests.get(table):
                    yield Breach(run, table, "rows were changed, added or removed")

    def _views(self) -> Iterator[Breach]:
        """Most readers see only the views, so one that was redefined is as bad as a changed row."""
        names = self._ledger.latest().key_names
        keys = item_keys(self._ledger, len(names))
        for name, query in schema.views(names, keys, self._ledger.version).items():
            if not self._shows(name, query):
                yield Breach(None, name, "the view was changed or removed")

    def _shows(self, view: str, query: str) -> bool:
        database = self._ledger.database
        database.run(f"CREATE OR REPLACE TEMP VIEW expected AS {query}")
        definitions = database.rows(
            f"SELECT sql FROM duckdb_views() WHERE view_name IN ('{view}', 'expected')"
        )
        bodies = [definition.partition(" AS ")[2] for (definition,) in definitions]
        if len(bodies) == 2 and bodies[0] == bodies[1]:
            return True
        # Another version of DuckDB, or of this program, may spell the same view another way.
        sums = "SELECT count(*), sum(hash(shown)) FROM {} shown"
        try:
            return database.rows(sums.format(view)) == database.rows(sums.format("expected"))
        except duckdb.Error:
            return False
