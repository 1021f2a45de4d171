"""Stores the rows of a source that differ from those last seen."""

import json

from pipelines.ledger import schema
from pipelines.ledger.facts import Layout, Shape, Versions, layouts, unseen_flag
from pipelines.ledger.file import Ledger
from pipelines.sources.rows import Rows
from pipelines.sources.uniqueness import may_repeat, order_of, without_repeats
from threeway_core import sql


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
        database.run(f"INSERT INTO {layout.table} {_differences(incoming, earlier, layout, run)}")
        database.run(f"DROP TABLE {incoming}")


def _first_rows(rows: Rows, shape: Shape, run: int) -> str:
    columns = list(map(sql.identifier, shape.columns))
    if not shape.holds:  # with no `invalid` to show it, a wrong row is found by its lack of a key
        columns[0] = sql.case([("invalid IS NULL", columns[0])])
    return f"SELECT {run}, false, true, entry, {', '.join(columns)} FROM ({rows.query})"


def _create(ledger: Ledger, layout: Layout, shape: Shape) -> None:
    fields = ", ".join(f"{sql.identifier(name)} {kind}" for name, kind in shape.columns.items())
    ledger.database.run(f"CREATE OR REPLACE TABLE {layout.table} ({schema.FACT_COLUMNS}, {fields})")


def _differences(incoming: str, earlier: Versions, layout: Layout, run: int) -> str:
    shape = earlier.shape
    is_new = "old.entry IS NULL"
    changes = [is_new, "new.invalid IS DISTINCT FROM old.invalid"]
    changes += [f"new.{field.sql} IS DISTINCT FROM old.{field.sql}" for field in shape.values]
    changes += [f"old.{unseen_flag(f)}" for f in shape.values if earlier.may_be_unseen(f)]
    changed = sql.any_of(changes)
    is_stored = sql.any_of([changed, f"old.layout != {layout.number}"])
    if shape.latest:
        new, old = order_of(shape.latest, "new"), order_of(shape.latest, "old")
        is_stored = f"coalesce({new} > {old} OR ({new} = {old} AND {is_stored}), true)"
    last_entry = f"(SELECT coalesce(max(entry), 0) FROM {earlier.all()})"
    next_entry = f"{last_entry} + count(*) FILTER ({is_new}) OVER (ORDER BY new.entry)"
    return f"""SELECT {run}, NOT {is_new}, {changed}, coalesce(old.entry, {next_entry}),
            {", ".join(f"new.{sql.identifier(name)}" for name in shape.columns)}
        FROM {incoming} new LEFT JOIN {earlier.current()} old
            ON {sql.all_of(f"new.{field.sql} = old.{field.sql}" for field in shape.key)}
        WHERE {is_stored} ORDER BY new.entry"""
