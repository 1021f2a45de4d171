"""A run of any kind while it is being written: its number, its clock and, at the end, its seal."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

import duckdb

from threeway.ledger import migrations, schema
from threeway.ledger.facts import item_keys, layouts
from threeway.ledger.file import Ledger
from threeway.ledger.records import RunKind, RunRecord, seal_of, sha256_of
from threeway.options import LONGEST_LEAD, clock
from threeway.version import VERSION
from threeway_core import sql
from threeway_core.errors import ThreewayError
from threeway_core.values import DECISIONS
from threeway_dsl import Spec


def sealed_tables(ledger: Ledger) -> list[str]:
    """The tables that have digests: all but that of the runs, whose rows hold them."""
    fixed = [table for table in schema.TABLES | schema.NEW_TABLES if table != "ledger_runs"]
    return fixed + [layout.table for layout in layouts(ledger)]


class RunTransaction:
    """A run of any kind while it is written: `begin`, add events, `tally` them, then `seal`."""

    def __init__(
        self,
        ledger: Ledger,
        spec: Spec,
        kind: RunKind,
        as_of: str | datetime | None,
        force: bool = False,
    ) -> None:
        """Made under the lock, so that runs which waited their turn have rising times."""
        self.ledger, self.spec = ledger, spec
        self._migrates = ledger.version < schema.FORMAT_VERSION
        self.previous = previous = ledger.last_run()
        self.record = record = RunRecord(
            run=previous.run + 1 if previous else 1,
            kind=kind,
            as_of=clock(as_of, spec.policy.dialect.timezone),
            language=spec.policy.dialect.language,
            settings=dict(spec.settings),
            key_names=list(spec.policy.items.key),
            program_version=VERSION,
            duckdb_version=duckdb.__version__,
        )
        if previous:
            record.accept, record.reject, record.defer = previous.totals.values()
            record.withdrawn, record.last_event = previous.withdrawn, previous.last_event
        if previous and record.as_of < previous.as_of:
            raise ThreewayError(
                f"this run's time, {record.as_of} UTC, is earlier than"
                f" that of run {previous.run}, {previous.as_of} UTC",
                "give a later --as-of; `threeway replay` recomputes the past",
            )
        if record.as_of > clock(None) + LONGEST_LEAD:
            if not force:
                raise ThreewayError(
                    f"--as-of {as_of} is more than a day ahead of the clock, and would fire every"
                    " deadline until then for good",
                    "correct the time, or add --force if it is meant",
                )
            record.details["forced"] = True

    @property
    def number(self) -> int:
        """The number that the run has in the ledger."""
        return self.record.run

    def skip_to(self, run: int, last_event: int) -> None:
        """Before `begin`, take a later number, and number the events from after `last_event`."""
        if not self.previous:
            self.ledger.database.run(f"UPDATE ledger_format SET run = {run}")
        self.record.run, self.record.last_event = run, last_event

    def begin(self) -> None:
        """Start the database's transaction, migrate an older format, and store the spec."""
        self.ledger.database.run("BEGIN")
        if self._migrates:
            migrations.migrate(self.ledger.database, self.number)
        self.record.spec_sha256 = self.keep(self.spec.text)

    def keep(self, text: str) -> str:
        """Store a text unless the ledger has it, and give its SHA-256."""
        sha256 = sha256_of(text)
        if not self.ledger.database.rows(f"SELECT 1 FROM ledger_texts WHERE sha256 = '{sha256}'"):
            self.ledger.append("ledger_texts", [(self.number, sha256, text)])
        return sha256

    def add_first_events(self, query: str, first_item: int, last_item: int) -> None:
        """Append the events of new items, from `item`, `verdict`, `detail` and `score`.

        Events take their numbers from the items', which spares a sort. A repeated row leaves a gap.
        """
        self._add(schema.FIRST_EVENTS, query, f"item - {first_item - 1}")
        self.record.last_event += last_item - first_item + 1

    def add_later_events(self, query: str) -> None:
        """Append events of known items. These also have `previous` and `deferred_earlier`."""
        number = "row_number() OVER (ORDER BY item)"
        self.record.last_event += self._add(
            schema.LATER_EVENTS,
            f"FROM ({query}) ORDER BY item",
            number,
            "previous",
            "deferred_earlier",
        )

    def _add(self, table: str, query: str, number: str, *more: str) -> int:
        record, columns = self.record, ", ".join(["item, verdict, detail, score", *more])
        added = self.ledger.database.value(
            f"""INSERT INTO {table}
            SELECT {self.number}, {record.last_event} + {number}, {columns} FROM ({query})"""
        )
        record.events += added
        return int(added)

    def tally(self, meaning: Callable[[int], tuple[str | None, ...]]) -> list[tuple[Any, ...]]:
        """Store what the events' verdicts mean, and add the events to the totals.

        Gives (decided_by, decision, previous, count).
        """
        groups = self.ledger.database.rows(
            f"""SELECT verdict, previous, count(*) FROM {schema.EVENTS}
            WHERE run = {self.number} GROUP BY ALL ORDER BY ALL"""
        )
        texts = {verdict: meaning(verdict) for verdict, *_ in groups}
        self.ledger.append("ledger_verdicts", [(self.number, v, *texts[v]) for v in texts])
        tally = [(texts[v][1], texts[v][0], previous, events) for v, previous, events in groups]
        for _, decision, previous, events in tally:
            if decision in DECISIONS:
                self.count(decision, previous, events)
        return tally

    def count(self, decision: str | None, previous: str | None, items: int) -> None:
        """Move items between the run's totals, which spares each run a pass over all the events."""
        for name, change in ((decision, items), (previous, -items)):
            if name:
                setattr(self.record, name, getattr(self.record, name) + change)

    def seal(self) -> None:
        """Digest the rows that the run wrote, and append its record, chained to the last seal."""
        from threeway.ledger.digests import table_digests

        ledger, record = self.ledger, self.record
        has_layout = ledger.database.rows(f"FROM ledger_layouts WHERE run = {self.number}")
        is_rekeyed = not self.previous or self.previous.key_names != record.key_names
        if has_layout or is_rekeyed or self._migrates:
            self.create_views()
        for table in sealed_tables(ledger):
            if digests := table_digests(ledger.database, table, f"run = {self.number}"):
                record.digests[table] = digests[self.number]
        record.seal = seal_of(record.to_row(), self.previous.seal if self.previous else None)
        ledger.append("ledger_runs", [list(record.to_row().values())])

    def create_views(self) -> None:
        """Define the public views, under this run's names for the key."""
        names = self.record.key_names
        keys = item_keys(self.ledger, len(names))
        for name, query in schema.views(names, keys, schema.FORMAT_VERSION).items():
            self.ledger.database.run(f"CREATE OR REPLACE VIEW {sql.identifier(name)} AS {query}")
