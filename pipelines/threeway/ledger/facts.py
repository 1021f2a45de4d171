"""The stored rows of the items and the evidence: every version of each, by run."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

from threeway.ledger import schema
from threeway.ledger.file import Ledger
from threeway.sources.fields import field_for, watched_fields
from threeway.sources.rows import Field
from threeway_core import sql
from threeway_core.model.expressions import Column
from threeway_core.policy import Facts, Policy
from threeway_core.values import KEY, NUMBER, SEQUENCE, fold

ITEMS = "items"
# A key is text. One that a source has as an integer is stored and joined as that, which is faster.
INTEGER_KEY = "integer_key"
_REMOVALS = schema.whole("ledger_removals")


@dataclass(frozen=True)
class InputSchema:
    """What a spec stores of one source."""

    # Renaming evidence, or keying it by other columns, makes it another source.
    source: str
    key: tuple[Field, ...]
    latest: Field | None
    values: tuple[Field, ...]
    holds: bool  # a row with a wrong cell is kept, and its `invalid` names the columns

    @property
    def columns(self) -> dict[str, str]:
        """The SQL types of what is stored beside `schema.FACT_COLUMNS`."""
        types = {field.alias: field.sql_type for field in self.fields}
        return types | ({"invalid": "VARCHAR"} if self.holds else {})

    @property
    def fields(self) -> list[Field]:
        """The key, the field of `latest by` if there is one, and then the values."""
        return [*self.key, *([self.latest] if self.latest else []), *self.values]


def input_schema(policy: Policy, feed: Facts) -> InputSchema:
    """What a policy stores of the items, or of one source of evidence."""
    key = tuple(
        Field(name, KEY, alias, name, required=True)
        for name, alias in zip(feed.key, schema.key_columns(len(feed.key)), strict=True)
    )
    latest = None
    if feed.latest_by:
        field = field_for(policy, feed.latest_by.column, feed.latest_by.type)
        # Declaring a number's or a time's type must not hide the stored one.
        is_moment = field.type.is_time or field.type in (NUMBER, SEQUENCE)
        alias = f"{fold(field.name)}:moment" if is_moment else field.alias
        latest = replace(field, alias=f"{alias}:latest", required=True, is_moment=is_moment)
    values = [field_for(policy, column) for column in policy.columns if column.source == feed.name]
    values += watched_fields(policy, feed.name)
    source = f"{fold(feed.name)} by {json.dumps([fold(name) for name in feed.key])}"
    if feed is policy.items:
        source = ITEMS
        values += [link for evidence in policy.evidence for link in links_to(policy, evidence)]
    by_alias = {field.alias: field for field in values}
    ordered = tuple(by_alias[alias] for alias in sorted(by_alias))
    return InputSchema(source, key, latest, ordered, holds=feed.source.on_error == "hold")


def has_item_keys(policy: Policy, feed: Facts) -> bool:
    """Whether each row is about one item alone, as its key is that item's."""
    return list(map(fold, feed.on)) in ([], list(map(fold, policy.items.key)))


def links_to(policy: Policy, evidence: Facts) -> list[Field]:
    """The item's columns after `on`."""
    return [field_for(policy, Column(source=policy.items.name, name=n), KEY) for n in evidence.on]


@dataclass(frozen=True)
class InputTable:
    """A table that holds one source's rows under one choice of columns."""

    number: int
    source: str
    fields: tuple[str, ...]  # their aliases
    has_integer_key: bool  # in place of the first of its `fields`
    has_removals: bool = False  # its source has lost rows

    @property
    def table(self) -> str:
        """Its name in the ledger."""
        return schema.facts_table(self.number)

    @property
    def rows(self) -> str:
        """A relation of its rows."""
        return schema.whole(self.table)

    @property
    def columns(self) -> tuple[str, ...]:
        """The names under which it stores its `fields`."""
        return (INTEGER_KEY, *self.fields[1:]) if self.has_integer_key else self.fields

    @property
    def rows_with_key(self) -> str:
        """As `rows`, with the key as text however it is stored."""
        text = f"{INTEGER_KEY}::VARCHAR AS {self.fields[0]}"
        return f"(SELECT *, {text} FROM {self.rows})" if self.has_integer_key else self.rows


def as_integer(key: str) -> str:
    """SQL for the integer whose text is exactly this key. There is none for `007` or `7.0`."""
    number = f"TRY_CAST({key} AS BIGINT)"
    return sql.case([(f"{number}::VARCHAR = {key}", number)])


def layouts(ledger: Ledger, run: int | None = None) -> list[InputTable]:
    """The tables of inputs that there are now, or that there were after `run`."""
    until = "true" if run is None else f"run <= {run}"
    query = f"""SELECT number, source, fields,
            source IN (SELECT DISTINCT source FROM {_REMOVALS} WHERE {until})
        FROM ledger_layouts WHERE {until} ORDER BY number"""
    tables = []
    with ledger.reporting_damage():
        for number, source, columns, has_removals in ledger.database.rows(query):
            key, *others = json.loads(columns)
            fields = *schema.key_columns(1), *others
            tables.append(InputTable(number, source, fields, key == INTEGER_KEY, has_removals))
    return tables


def stored_through(ledger: Ledger, run: int) -> int:
    """A run, or a revert that follows it with no deciding run between: that stores rows too."""
    reverts = (gap.runs.stop for gap in ledger.lineage.gaps if gap.runs.stop > run)
    is_between = "kind = 'run' AND run > {} AND run < {}".format
    return next((one for one in reverts if not ledger.runs(is_between(run, one), last=1)), run)


def item_keys(ledger: Ledger, key_count: int) -> str:
    """A relation of each `item` and its key."""
    keys = ", ".join(schema.key_columns(key_count))
    tables = [layout.rows_with_key for layout in layouts(ledger) if layout.source == ITEMS]
    firsts = [f"SELECT entry AS item, {keys} FROM {table} WHERE NOT revised" for table in tables]
    # An item that only reverted runs brought is new again in the run that brings it back.
    keys = f"({' UNION ALL '.join(firsts)})"
    return f"(SELECT DISTINCT * FROM {keys})" if ledger.gaps and not ledger.lineage.gaps else keys


def unseen_flag(field: Field) -> str:
    """The column which says that a row was stored before any spec read this field."""
    return sql.identifier(f"{field.alias}:unseen")


class VersionedInput:
    """The rows of one source up to a run, whichever tables hold them, in today's shape."""

    def __init__(self, known: Sequence[InputTable], shape: InputSchema, run: int) -> None:
        self.shape, self._run = shape, run
        self.layouts = [layout for layout in known if layout.source == shape.source]
        self.has_removals = any(layout.has_removals for layout in self.layouts)
        # Then no key lacks its `INTEGER_KEY`, so a join on that finds what one on the text would.
        self.has_integer_key = {layout.has_integer_key for layout in self.layouts} == {True}

    def may_be_unseen(self, field: Field) -> bool:
        """Whether some of the source's tables lack the field."""
        return any(not field.stored_as(layout.fields) for layout in self.layouts)

    def has_other_columns(self, row: str) -> str:
        """The condition that a row was stored with other columns than today's spec reads."""
        wanted = set(self.shape.columns)
        others = (one for one in self.layouts if set(one.fields) - {schema.RANK} != wanted)
        return sql.any_of(f"{row}.layout = {one.number}" for one in others)

    def all(self) -> str:
        """A relation of every version of every row, with the `INTEGER_KEY` of any that has one."""
        selects = [
            f"SELECT run, revised, changed, entry, {layout.number} AS layout,"
            f" {INTEGER_KEY if layout.has_integer_key else as_integer(layout.fields[0])}"
            f" AS {INTEGER_KEY}, {self._fields(layout.fields)}"
            f" FROM {layout.rows_with_key} WHERE run <= {self._run}"
            for layout in self.layouts
        ]
        nothing = (
            "SELECT 0 AS run, false AS revised, false AS changed, 0::BIGINT AS entry,"
            f" 0 AS layout, 0::BIGINT AS {INTEGER_KEY}, {self._fields(())} WHERE false"
        )
        return f"({' UNION ALL '.join(selects) or nothing})"

    def last_seen(self) -> str:
        """The last row of each key, with the run in which it was `removed`, if it was."""
        return self._with_removals(
            f"""(SELECT * FROM {self.all()} earlier
            ANTI JOIN (SELECT entry, run FROM {self.all()} WHERE revised) later
            ON earlier.entry = later.entry AND earlier.run < later.run)"""
        )

    def current(self) -> str:
        """The last row of each key that the source still has."""
        return f"(FROM {self.last_seen()} WHERE removed IS NULL)"

    def spans(self) -> str:
        """Every row, with `removed`, and the run in which the next one replaced it as `until`."""
        return self._with_removals(
            f"""(SELECT * FROM {self.all()} LEFT JOIN (
                SELECT entry, run, lead(run) OVER (PARTITION BY entry ORDER BY run) AS until
                FROM {self.all()} WHERE entry IN (SELECT entry FROM {self.all()} WHERE revised)
            ) USING (entry, run))"""
        )

    def just_removed(self) -> str:
        """The rows that the run removed."""
        return f"(FROM {self.removed_rows()} WHERE removed = {self._run})"

    def removed_rows(self) -> str:
        """The rows that the source lost, with the run in which each was `removed`."""
        return f"(FROM {self._with_removals(self.all())} WHERE removed IS NOT NULL)"

    def _with_removals(self, rows: str) -> str:
        if not self.has_removals:
            return f"(SELECT *, NULL::INTEGER AS removed FROM {rows})"
        return f"""(SELECT * FROM {rows} LEFT JOIN (
            SELECT entry, version AS run, run AS removed FROM {_REMOVALS} removal
            WHERE source = {sql.literal(self.shape.source)} AND removal.run <= {self._run}
        ) USING (entry, run))"""

    def _fields(self, stored: Sequence[str]) -> str:
        columns = ["invalid" if "invalid" in stored else "NULL::VARCHAR AS invalid"]
        has_rank = schema.RANK in stored
        columns.append(schema.RANK if has_rank else f"NULL::DOUBLE AS {schema.RANK}")
        for field in self.shape.fields:
            alias = field.stored_as(stored)
            value = sql.identifier(alias) if alias else f"NULL::{field.sql_type}"
            columns.append(f"{value} AS {field.sql}")
            if self.may_be_unseen(field):
                columns.append(f"{sql.literal(not alias)} AS {unseen_flag(field)}")
        return ", ".join(columns)


def joins_on_integers(evidence: Facts, items: VersionedInput, rows: VersionedInput) -> bool:
    """Whether the items can be joined to the rows of some evidence on their `INTEGER_KEY`."""
    return not evidence.on and (items.has_integer_key or rows.has_integer_key)
