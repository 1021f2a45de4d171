"""A run of any kind while it is being written: its number, its clock and, at the end, its seal."""

from collections.abc import Callable, Sequence
from datetime import datetime
from itertools import compress
from typing import Any

import duckdb

from threeway.ledger import migrations, schema
from threeway.ledger.digests import row_digests
from threeway.ledger.file import Ledger
from threeway.ledger.records import REVERT, RunKind, RunRecord, seal_of, sha256_of
from threeway.ledger.stored_terms import terms_of
from threeway.ledger.stored_views import public_views
from threeway.ledger.term_edits import terms_after
from threeway.options import LONGEST_LEAD, clock
from threeway.version import VERSION
from threeway_core import sql
from threeway_core.errors import ThreewayError
from threeway_core.values import DECISIONS
from threeway_dsl import Spec


def sealed_tables(ledger: Ledger) -> list[str]:
    """The tables that have digests: all but that of the runs, whose rows hold them."""
    tables = dict.fromkeys([*schema.TABLES, *schema.NEW_TABLES, *ledger.large_tables()])
    return [table for table in tables if table != "ledger_runs"]


class RunTransaction:
    """A run of any kind while it is written: `begin`, add events, `tally` them, then `seal`."""

    def __init__(
        self,
        ledger: Ledger,
        spec: Spec,
        kind: RunKind,
        as_of: str | datetime | None,
        force: bool = False,
        is_dry: bool = False,
    ) -> None:
        """Made under the lock, so that runs which waited their turn have rising times.

        One that `is_dry` will not be committed, and so may have any time.
        """
        self.ledger, self.spec = ledger, spec
        self.erased_keys: str | None = None  # a relation of those that it erases, for its outputs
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
        if spec.profile:
            record.details["profile"] = spec.profile.name
        if terms := terms_after(ledger, previous, spec):
            record.details["terms"] = terms
        if previous and record.as_of < previous.clock and not (is_dry or kind == REVERT):
            raise ThreewayError(
                f"this run's time, {record.as_of} UTC, is earlier than"
                f" that of run {previous.run}, {previous.clock} UTC",
                "give a later --as-of; `threeway replay` recomputes the past,"
                " and `threeway revert` puts a wrong clock back",
            )
        if record.as_of > clock(None) + LONGEST_LEAD and not is_dry:
            if not force:
                raise ThreewayError(
                    f"--as-of {as_of} is more than a day ahead of the clock, and would fire every"
                    " deadline until then",
                    "correct the time, or add --force if it is meant",
                )
            record.details["forced"] = True

    @property
    def number(self) -> int:
        """The number that the run has in the ledger."""
        return self.record.run

    def refuse_other_profile(self) -> None:
        """Stop unless the run has the profile that the ledger's last run had, or both have none."""
        if self.previous and (theirs := self.previous.profile) != (ours := self.record.profile):
            was, now = (
                f"the profile `{name}`" if name else "no profile" for name in (theirs, ours)
            )
            mend = f"use --profile {theirs}" if theirs else "leave --profile out"
            raise ThreewayError(
                f"{self.ledger.path} was written with {was}, and this command has {now}",
                f"{mend}, or another ledger; if this one is to have {now} from now on,"
                " add --adopt-ledger to `threeway run`",
            )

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
            self.ledger.version = schema.FORMAT_VERSION
        self.record.spec_sha256 = self.keep(self.spec.text)

    def keep(self, text: str) -> str:
        """Store a text unless the ledger has it, and give its SHA-256."""
        sha256 = sha256_of(text)
        texts = schema.whole("ledger_texts")
        if not self.ledger.database.rows(f"SELECT 1 FROM {texts} WHERE sha256 = '{sha256}'"):
            self.ledger.append("ledger_texts", [(self.number, sha256, text)])
        return sha256

    def add_first_events(
        self, decide: Callable[[range], str], items: range, with_terms: bool = False
    ) -> None:
        """Append the events of new items, which take their numbers from the items'.

        For some of them, `decide` gives a query for `item`, `verdict`, `detail` and `score`, in the
        order of `item`, and for `terms` too if it is `with_terms`. A repeated row leaves a gap in
        the numbers.
        """

        def events(share: range) -> str:
            return self._events(decide(share), f"item - {items.start - 1}", with_terms)

        self.record.events += self.ledger.storage.append_numbered(
            schema.FIRST_EVENTS, events, items
        )
        self.record.last_event += len(items)

    def add_later_events(self, query: str, with_terms: bool = False) -> None:
        """Append events of known items. These also have `previous` and `deferred_earlier`."""
        events = self._events(
            f"FROM ({query}) ORDER BY item",
            "row_number() OVER (ORDER BY item)",
            with_terms,
            "previous",
            "deferred_earlier",
        )
        added = self.ledger.storage.append(schema.LATER_EVENTS, events)
        self.record.events += added
        self.record.last_event += added

    def add_item_rows(self, table: str, query: str) -> int:
        """Append rows to one of `schema.ITEM_TABLES`, from its columns after `run`; count them."""
        return self.ledger.storage.append(table, f"SELECT {self.number}, * FROM ({query})")

    def _events(self, query: str, number: str, with_terms: bool, *more: str) -> str:
        texts = schema.STORED_WITH_TERMS if with_terms else "verdict, detail"
        columns = ", ".join([f"item, {texts}, score", *more])
        event = f"{self.record.last_event} + {number}"
        return f"SELECT {self.number} AS run, {event} AS event, {columns} FROM ({query})"

    def tally(self, meaning: Callable[[int], tuple[str | None, ...]]) -> list[tuple[Any, ...]]:
        """Store what the events' verdicts mean, and add the events to the totals.

        Gives (decided_by, decision, previous, count).
        """
        of_run = f"WHERE run = {self.number} GROUP BY ALL"
        groups = self.ledger.database.rows(
            f"""SELECT verdict, NULL, count(*) FROM {schema.whole(schema.FIRST_EVENTS)} {of_run}
            UNION ALL SELECT verdict, previous, count(*) FROM {schema.later_events()} {of_run}
            ORDER BY ALL"""
        )
        texts = {verdict: meaning(abs(verdict)) for verdict, *_ in groups}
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
        ledger, record = self.ledger, self.record
        has_layout = ledger.database.rows(f"FROM ledger_layouts WHERE run = {self.number}")
        is_rekeyed = not self.previous or self.previous.key_names != record.key_names
        has_new_terms = terms_of(record) != terms_of(self.previous)
        if has_layout or is_rekeyed or has_new_terms or self._migrates or record.kind == REVERT:
            self.create_views()
        self._digest(sealed_tables(ledger))
        ledger.storage.pack(ledger.large_tables(), self.number)
        if written := ledger.storage.seal(self.number):
            ledger.append("ledger_segments", written)
            self._digest(["ledger_segments"])
        record.seal = seal_of(record.to_row(), self.previous.seal if self.previous else None)
        ledger.append("ledger_runs", [list(record.to_row().values())])

    def create_views(self) -> None:
        """Define the public views, under this run's names for the key and the terms."""
        for name, query in public_views(self.ledger, self.record).items():
            self.ledger.database.run(f"CREATE OR REPLACE VIEW {sql.identifier(name)} AS {query}")

    def _digest(self, tables: Sequence[str]) -> None:
        database = self.ledger.database
        rows = {table: f"(FROM {table} WHERE run = {self.number})" for table in tables}
        [have_rows] = database.rows(f"SELECT {', '.join(f'EXISTS {r}' for r in rows.values())}")
        for table in compress(tables, have_rows):
            self.record.digests[table] = row_digests(database, rows[table])[self.number]
