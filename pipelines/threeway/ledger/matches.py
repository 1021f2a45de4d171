"""How evidence meets the items: how many it matches, and the keys that only nearly match."""

from collections.abc import Sequence

from threeway.ledger.facts import (
    INTEGER_KEY,
    VersionedInput,
    input_schema,
    joins_on_integers,
    layouts,
    links_to,
)
from threeway.ledger.file import Ledger
from threeway.sources.casts.cells import loose_key
from threeway.sources.rows import Field
from threeway_core import sql
from threeway_core.errors import DataError
from threeway_core.policy import Facts, Policy
from threeway_core.values import TEXT, fold
from threeway_dsl.formatting.unparse import unparse_name


class Matches:
    """One source of evidence against the items, once a run has stored both."""

    def __init__(self, ledger: Ledger, policy: Policy, evidence: Facts, run: int) -> None:
        self._database, self._policy, self._evidence = ledger.database, policy, evidence
        self.touched: str | None = None  # once counted, a query for the items whose row changed
        known = layouts(ledger)
        items, rows = (
            VersionedInput(known, input_schema(policy, f), run) for f in (policy.items, evidence)
        )
        self._has_rows = bool(items.layouts and rows.layouts)
        self._fields = links_to(policy, evidence) or items.shape.key, rows.shape.key
        self._names = [f"part_{place}" for place in range(len(evidence.key))]
        is_integer = joins_on_integers(evidence, items, rows)
        self._joined_on = INTEGER_KEY if is_integer else ", ".join(self._names)
        self._may_be_near = not (is_integer and items.has_integer_key and rows.has_integer_key)

        def keys(side: VersionedInput, fields: Sequence[Field]) -> str:
            parts = {name: field.sql for name, field in zip(self._names, fields, strict=True)}
            return f"""(SELECT {sql.select_list(parts)}, {INTEGER_KEY}, entry,
                run = {run} AS is_new, run = {run} AND changed AS is_changed
                FROM {side.current()})"""

        self._items, self._rows = map(keys, (items, rows), self._fields)

    def checked_count(self) -> int:
        """The items that have a row. Stops at a key that only nearly matches."""
        if not self._has_rows:
            return 0
        pairs = self._database.temp_table(
            f"""SELECT item.entry, evidence.is_changed
            FROM {self._items} item JOIN {self._rows} evidence USING ({self._joined_on})"""
        )
        self.touched = f"SELECT entry FROM {pairs} WHERE is_changed"
        [(matched, rows)] = self._database.rows(
            f"SELECT (SELECT count(*) FROM {pairs}), (SELECT count(*) FROM {self._rows})"
        )
        if self._may_be_near and (self._evidence.on or matched < rows):
            self._refuse_near_misses()
        return int(matched)

    def _refuse_near_misses(self) -> None:
        """Only where the run brought one of the two, so that a corrected file settles it."""
        key, is_exact = ", ".join(self._names), self._exact_parts()
        if all(is_exact):
            return
        parts = zip(self._names, is_exact, strict=True)
        loose = {f"loose_{name}": name if exact else loose_key(name) for name, exact in parts}

        def side(own: str, other: str, where: str = "true") -> str:
            return f"""(SELECT *, {sql.select_list(loose)} FROM (
                SELECT own.*, other.part_0 IS NULL AS is_alone
                FROM {own} own LEFT JOIN {other} other USING ({key})) WHERE {where})"""

        links = self._items
        if self._evidence.on:
            links = f"(SELECT {key}, bool_or(is_new) AS is_new FROM {links} GROUP BY ALL)"
        # Items with their own keys may well differ only so, and one of them have no evidence.
        rows = side(self._rows, links, "true" if self._evidence.on else "is_alone")
        [(count, pair)] = self._database.rows(
            f"""SELECT count(*), min([[{self._listed("evidence")}], [{self._listed("item")}]])
            FROM {rows} evidence JOIN {side(links, self._rows)} item USING ({", ".join(loose)})
            WHERE (evidence.is_new AND evidence.is_alone)
                OR (item.is_alone AND (item.is_new OR evidence.is_new))"""
        )
        if count:
            raise self._error(count, *pair)

    def _listed(self, side: str) -> str:
        return ", ".join(f"{side}.{name}" for name in self._names)

    def _exact_parts(self) -> list[bool]:
        policy = self._policy
        declared = {
            (one.column.source, fold(one.column.name))
            for one in policy.inputs
            if one.is_declared and one.type == TEXT
        }
        return [
            bool(
                declared
                & {(policy.items.name, fold(link.name)), (self._evidence.name, fold(key.name))}
            )
            for link, key in zip(*self._fields, strict=True)
        ]

    def _error(self, count: int, theirs: list[str], ours: list[str]) -> DataError:
        place = next(n for n in range(len(ours)) if ours[n] != theirs[n])
        link, key = (fields[place].name for fields in self._fields)
        name = self._evidence.name
        others = f" (and {count - 1:,} more like it)" if count > 1 else ""
        return DataError(
            f"`{name}` has the `{key}` {theirs[place]!r} and an item has the `{link}`"
            f" {ours[place]!r}, which nearly match{others}",
            "if they are the same, write them alike; if not, say that the key is exact:"
            f" `column {unparse_name(name)}.{unparse_name(key)}: text`",
        )
