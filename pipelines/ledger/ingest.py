"""Stores the rows of a source that differ from those last seen."""

import json

from pipelines.ledger import schema
from pipelines.ledger.facts import Layout, Shape, Versions, layouts, unseen_flag
from pipelines.ledger.file import Ledger
from pipelines.sources.rows import Rows
from pipelines.sources.uniqueness import may_repeat, order_of, without_repeats
from threeway_core import sql
from threeway_core.database import Database


def ingest(ledger: Ledger, run: int, shape: Shape, rows: Rows) -> None:
    database, known = ledger.database, layouts(ledger)
    earlier = Versions(known, shape, run - 1)
    aliases = tuple(shape.columns)
    layout = next((layout for layout in earlier.layouts if layout.fields == aliases), None)
    if layout is None:
        layout = Layout(len(known) + 1, shape.source, aliases)
        ledger.append("ledger_layouts", [(run, layout.number, shape.source, json.dumps(aliases))])
        _create(ledger, layout, shape)

    # A source's first rows are all new, so they go straight to their table and are checked there.
    is_first = not earlier.layouts
    if is_first:
        incoming = layout.table
        rows.store(f"INSERT INTO {incoming} {_first_rows(rows, shape, run)}")
        checked = (
            incoming if shape.holds else f"(SELECT *, NULL::VARCHAR AS invalid FROM {incoming})"
        )
        rows.check(checked)
    else:
        checked = incoming = rows.to_table()

    if may_repeat(database, incoming, shape.key):
        incoming = without_repeats(database, checked, rows, shape.key, shape.latest)
        if is_first:
            _create(ledger, layout, shape)
    if incoming != layout.table:
        _append_differences(database, incoming, earlier, layout, run)
        database.run(f"DROP TABLE {incoming}")


def _first_rows(rows: Rows, shape: Shape, run: int) -> str:
    columns = list(map(sql.identifier, shape.columns))
    if not shape.holds:  # with no `invalid` to show it, a wrong row is found by its lack of a key
        columns[0] = sql.case([("invalid IS NULL", columns[0])])
    return f"SELECT {run}, false, true, entry, {', '.join(columns)} FROM ({rows.query})"


def _create(ledger: Ledger, layout: Layout, shape: Shape) -> None:
    types = shape.columns
    if len(shape.key) == 1:
        # Looking for repeats in a column that has none would take a sixth of a first run.
        types[shape.key[0].alias] += " USING COMPRESSION uncompressed"
    fields = ", ".join(f"{sql.identifier(name)} {kind}" for name, kind in types.items())
    ledger.database.run(f"CREATE OR REPLACE TABLE {layout.table} ({schema.FACT_COLUMNS}, {fields})")


def _append_differences(
    database: Database, incoming: str, earlier: Versions, layout: Layout, run: int
) -> None:
    """Rows go in the order of the source, so that the same files give the same seal."""
    known, insert = database.new_name(), f"INSERT INTO {layout.table} SELECT {run}"
    columns = ", ".join(f"new.{sql.identifier(name)}" for name in earlier.shape.columns)
    matches = database.value(f"CREATE TEMP TABLE {known} AS {_matches(incoming, earlier, layout)}")
    if matches:
        database.run(
            f"""{insert}, true, changed, old_entry, {columns}
            FROM {incoming} new JOIN {known} USING (entry) WHERE is_stored ORDER BY entry"""
        )
    [(count, highest)] = database.rows(f"SELECT count(*), max(entry) FROM {incoming}")
    if count > matches:
        last = database.value(f"SELECT coalesce(max(entry), 0) FROM {earlier.all()}")
        number, rest = "entry", ""  # which spares a sort, where every row is new
        if matches or highest > count:
            number = "row_number() OVER (ORDER BY entry)"
            rest = f"ANTI JOIN {known} USING (entry) ORDER BY entry"
        database.run(
            f"{insert}, false, true, {last} + {number}, {columns} FROM {incoming} new {rest}"
        )
    database.run(f"DROP TABLE {known}")


def _matches(incoming: str, earlier: Versions, layout: Layout) -> str:
    """For each row whose key is known: whether its values `changed`, and whether it `is_stored`."""
    shape = earlier.shape
    changes = ["new.invalid IS DISTINCT FROM old.invalid"]
    changes += [f"new.{field.sql} IS DISTINCT FROM old.{field.sql}" for field in shape.values]
    changes += [f"old.{unseen_flag(f)}" for f in shape.values if earlier.may_be_unseen(f)]
    changed = sql.any_of(changes)
    is_stored = sql.any_of([changed, f"old.layout != {layout.number}"])
    if shape.latest:
        new, old = order_of(shape.latest, "new"), order_of(shape.latest, "old")
        is_stored = f"coalesce({new} > {old} OR ({new} = {old} AND {is_stored}), true)"
    return f"""SELECT new.entry, old.entry AS old_entry, {changed} AS changed,
            {is_stored} AS is_stored
        FROM {incoming} new JOIN {earlier.current()} old
        ON {sql.all_of(f"new.{field.sql} = old.{field.sql}" for field in shape.key)}"""
