"""Joins each item to its evidence, as the ledger knew them after a run, for a plan to read."""

import re
from collections.abc import Collection, Mapping
from datetime import datetime

from threeway.ledger import schema
from threeway.ledger.facts import (
    INTEGER_KEY,
    VersionedInput,
    input_schema,
    joins_on_integers,
    layouts,
    links_to,
    stored_through,
    unseen_flag,
)
from threeway.ledger.file import Ledger
from threeway.ledger.records import RunRecord
from threeway.ledger.source_states import absences, read_alike_since
from threeway.sources.casts.cells import unless_miscased
from threeway.sources.casts.markers import is_one_of
from threeway.sources.fields import field_for
from threeway.sources.rows import Field
from threeway_core import sql
from threeway_core.model import subjects
from threeway_core.model.expressions import Arrived, Column
from threeway_core.model.subjects import NullCauses
from threeway_core.policy import Facts, Policy

_HAS_NULLS = re.compile(r"(?i)\.(parquet|pq|jsonl?|ndjson|duckdb|db)(\.gz)?$")


class Inputs:
    """The items joined to their evidence, as the ledger knew them after a run.

    Each method selects `item`, its key, `touched`, and the columns of `subjects`.

    `touched` says that the run brought a change to the item or to its evidence. `has_news` says
    so too, but not where the change only comes of reading the same data under an edited spec.
    """

    def __init__(
        self,
        ledger: Ledger,
        policy: Policy,
        run: int,
        never_read: Collection[str] = (),
        under: RunRecord | None = None,
    ) -> None:
        """`never_read` names evidence that no run has looked for, which is not the same as none.

        `under` is a run whose own policy this is, so what was stored under it needs no new look.
        """
        self._under = under
        self._policy, self._run, self._never_read = policy, run, never_read
        last = stored_through(ledger, run)
        known = layouts(ledger, last)
        self._versions = {
            f.name: VersionedInput(known, input_schema(policy, f), last) for f in policy.facts
        }
        self._aliases = {feed.name: f"source_{place}" for place, feed in enumerate(policy.facts)}
        self._items = self._versions[policy.items.name]
        by_source = absences(ledger, run)
        self._absences = {
            e.name: by_source[self._versions[e.name].shape.source] for e in policy.evidence
        }
        absent = frozenset(name for name, runs in self._absences.items() if run in runs)
        flags: dict[Column | Arrived, str] = {}
        for column in policy.columns:
            source, field = column.source, field_for(policy, column)
            outdated = self._outdated_flag(ledger, source, field)
            flags[column] = sql.any_of(
                [
                    self._unseen_flag(source, field),
                    outdated,
                    self._marker_flag(ledger, source, field),
                ]
            )
        flags |= {Arrived(evidence=e.name): self._unlinked(e) for e in policy.evidence}
        self._unseen = {leaf: flag for leaf, flag in flags.items() if flag != "false"}
        invalid = sql.any_of(
            f"EXISTS (FROM {versions.all()} WHERE invalid IS NOT NULL)"
            for versions in self._versions.values()
        )
        self.null_causes = NullCauses(
            frozenset(self._unseen),
            ledger.database.value(f"SELECT {invalid}"),
            absent,
            self._items.has_removals,
        )

    def stored(self, source: str) -> VersionedInput:
        """Every stored row of the items, or of one source of evidence."""
        return self._versions[source]

    @property
    def first_seen(self) -> str:
        """The rows of the items that the run brought."""
        return f"(FROM {self._items.all()} WHERE run = {self._run} AND NOT revised)"

    def of_new_items(self, as_of: datetime, among: range | None = None) -> str:
        """A query for the inputs of the items that the run brought, or of some of them."""
        clock = f"{sql.literal(as_of)} AS as_of, NULL::TIMESTAMP AS deferred_since"
        where = f"entry BETWEEN {among.start} AND {among.stop - 1}" if among else "true"
        rows = f"(SELECT *, NULL::INTEGER AS removed FROM {self.first_seen} WHERE {where}) source_0"
        return self._select(f"source_0.entry AS item, {clock}", rows)

    @property
    def has_evidence(self) -> bool:
        """Whether the items are joined to any rows, which keeps no order."""
        return any(self._is_joined(evidence) for evidence in self._policy.evidence)

    def _is_joined(self, evidence: Facts) -> bool:
        name = evidence.name
        return bool(self._versions[name].layouts) and name not in self.null_causes.absent

    def of(self, events: str, as_of: datetime) -> str:
        """A query for the inputs of the items of `events`, whose columns come along."""
        joined = f"{self._items.last_seen()} source_0 JOIN event ON source_0.entry = event.item"
        return _with_events(events, self._select(f"event.*, {sql.literal(as_of)} AS as_of", joined))

    def decided_on(self, events: str) -> str:
        """As `of`, but with the values and the clock that each event was decided on."""
        return self._at_events(events, str(self._run))

    def in_runs(self, events: str) -> str:
        """As `decided_on`, where an item is touched by the `run` of its row."""
        return self._at_events(events, "event.run")

    def _at_events(self, events: str, run: str) -> str:
        joined = f"""{self._items.spans()} source_0 JOIN event
            ON source_0.entry = event.item AND {_spans_event("source_0")}"""
        query = self._select("event.*, event.decided_at AS as_of", joined, at_event=True, run=run)
        return _with_events(events, query)

    def touched_items(self, known: Mapping[str, str | None] | None = None) -> str:
        """A relation of every older `item` that is touched, and perhaps of some new ones.

        `known` has, by evidence, a query for those that it touches, which spares reading every key.
        """
        fresh = f"run = {self._run} AND changed"
        selects = [f"SELECT entry AS item FROM {self._items.all()} WHERE {fresh} AND revised"]
        for evidence in self._policy.evidence:
            rows = f"(FROM {self._versions[evidence.name].all()} WHERE {fresh})"
            selects.append((known or {}).get(evidence.name) or self._linked_to(evidence, rows))
        return f"({' UNION '.join(selects + self._bereft_items())})"

    def _bereft_items(self) -> list[str]:
        """Queries for the items whose own row, or whose evidence, the run removed."""
        selects = [f"SELECT entry FROM {self._items.just_removed()}"] * self._items.has_removals
        return selects + [
            self._linked_to(evidence, self._versions[evidence.name].just_removed())
            for evidence in self._policy.evidence
            if self._versions[evidence.name].has_removals
        ]

    def _linked_to(self, evidence: Facts, rows: str) -> str:
        return f"""SELECT source_0.entry FROM {self._items.current()} source_0
            SEMI JOIN {rows} {self._aliases[evidence.name]} ON {self._matches(evidence)}"""

    def _select(self, first: str, joined: str, at_event: bool = False, run: str = "") -> str:
        policy, aliases = self._policy, self._aliases
        columns = {field.alias: f"source_0.{field.sql}" for field in self._items.shape.key}
        for column in policy.columns:
            value = f"{aliases[column.source]}.{field_for(policy, column).sql}"
            columns[subjects.value_of(column)] = value
        columns |= {subjects.unseen(column): flag for column, flag in self._unseen.items()}
        for evidence in policy.evidence:
            alias, versions = aliases[evidence.name], self._versions[evidence.name]
            # Without the columns after `on`, nobody knows whether a row came.
            links = (f"source_0.{link.sql} IS NOT NULL" for link in links_to(policy, evidence))
            was_found = self._was_found(evidence, "event.run" if at_event else str(self._run))
            is_linked = sql.all_of([f"NOT {self._unlinked(evidence)}", was_found, *links])
            columns[subjects.arrived(evidence.name)] = sql.case(
                [(is_linked, f"{alias}.run IS NOT NULL")]
            )
            on = self._matches(evidence)
            if not self._is_joined(evidence):
                # No row can match, so the keys need not even be read.
                joined += f" LEFT JOIN {versions.all()} {alias} ON false"
            elif at_event:
                joined += f" LEFT JOIN {versions.spans()} {alias} ON {on} AND {_spans_event(alias)}"
                joined += f" AND coalesce(event.run < {alias}.removed, true)"
            else:
                joined += f" LEFT JOIN {versions.current()} {alias} ON {on}"
        columns[subjects.INVALID] = sql.listed(f"{alias}.invalid" for alias in aliases.values())
        seen_at = "event.run" if at_event else self._run
        columns[subjects.GONE] = f"coalesce(source_0.removed <= {seen_at}, false)"
        columns |= self._touches(run or str(self._run))
        return f"SELECT {first}, {sql.select_list(columns)} FROM {joined}"

    def _touches(self, run: str) -> dict[str, str]:
        bereft = [f"source_0.removed = {run}"]
        for evidence in self._policy.evidence:
            if (versions := self._versions[evidence.name]).has_removals:
                ours = links_to(self._policy, evidence) or self._items.shape.key
                links = ", ".join(f"source_0.{link.sql}" for link in ours)
                keys = ", ".join(key.sql for key in versions.shape.key)
                gone = f"SELECT row(removed, {keys}) FROM {versions.removed_rows()}"
                bereft.append(f"row({run}, {links}) IN ({gone})")
        touches = {a: f"({a}.run = {run} AND {a}.changed)" for a in self._aliases.values()}
        news = [
            f"({touch} AND coalesce({a}.{schema.RANK} > {run} - 1, true))"
            for a, touch in touches.items()
        ]
        is_there = f"coalesce(source_0.removed >= {run}, true)"  # or was until this run
        return {
            name: f"coalesce({sql.any_of(signs + bereft)} AND {is_there}, false)"
            for name, signs in {"touched": [*touches.values()], "has_news": news}.items()
        }

    def _was_found(self, evidence: Facts, run: str) -> str:
        return f"NOT {self._absences[evidence.name].sql(run)}"

    def _matches(self, evidence: Facts) -> str:
        alias, versions = self._aliases[evidence.name], self._versions[evidence.name]
        if joins_on_integers(evidence, self._items, versions):
            return f"source_0.{INTEGER_KEY} = {alias}.{INTEGER_KEY}"
        ours = links_to(self._policy, evidence) or self._items.shape.key
        return sql.all_of(
            f"source_0.{link.sql} = {alias}.{key.sql}"
            for link, key in zip(ours, versions.shape.key, strict=True)
        )

    def _unlinked(self, evidence: Facts) -> str:
        if evidence.name in self._never_read:
            return "true"
        items = self._policy.items.name
        return sql.any_of(
            self._unseen_flag(items, link) for link in links_to(self._policy, evidence)
        )

    def _unseen_flag(self, source: str, field: Field) -> str:
        flags = [self._unlinked(e) for e in self._policy.evidence if e.name == source]
        if self._versions[source].may_be_unseen(field):
            flags.append(f"coalesce({self._aliases[source]}.{unseen_flag(field)}, false)")
        return sql.any_of(flags)

    def _marker_flag(self, ledger: Ledger, source: str, field: Field) -> str:
        """An NA that was stored while nothing depended on it, and has not been read since."""
        [feed] = (one for one in self._policy.facts if one.name == source)
        is_unchecked = field.markers and feed.source.nulls is None
        if not is_unchecked or self._policy.dialect.language == 1:
            return "false"
        if _HAS_NULLS.search(getattr(feed.source, "path", "")):
            return "false"
        alias, since = self._aliases[source], read_alike_since(ledger, source, self._run)
        flag = f"({alias}.run < {since} AND {is_one_of(f'{alias}.{field.sql}', field.markers)})"
        stored = f"FROM {self._versions[source].all()} {alias} WHERE {flag} LIMIT 1"
        return f"coalesce({flag}, false)" if since > 1 and ledger.database.rows(stored) else "false"

    def _outdated_flag(self, ledger: Ledger, source: str, field: Field) -> str:
        """A value that an earlier spec stored, and that this one would refuse in a source."""
        alias, levels = self._aliases[source], field.type.levels
        if not (levels or field.spellings):
            return "false"
        value = f"{alias}.{field.sql}"
        flag = f"{value} NOT IN {sql.literal(levels)}"
        if not levels:
            flag = f"{value} IS NOT NULL AND {unless_miscased(value, field.spellings)} IS NULL"
        is_older = f"run < {ledger.same_spec_since(self._under)}" if self._under else "true"
        stored = f"FROM {self._versions[source].all()} {alias} WHERE {is_older} AND {flag} LIMIT 1"
        return f"coalesce({flag}, false)" if ledger.database.rows(f"SELECT 1 {stored}") else "false"


def _with_events(events: str, query: str) -> str:
    """On the right of a join, a subquery would take the inputs' columns for its own aliases."""
    return f"SELECT * FROM (WITH event AS NOT MATERIALIZED (FROM {events}) {query})"


def _spans_event(alias: str) -> str:
    return f"event.run >= {alias}.run AND event.run < coalesce({alias}.until, {2**31 - 1})"
