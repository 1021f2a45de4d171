"""A query's rows, kept in memory as Arrow columns once the ledger has been closed."""

from datetime import datetime, timedelta
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from threeway_core.sql.database import Database


def fetch(database: Database, query: str) -> pa.Table:
    """All the rows of a query. A deadline that counts from a date like 9999-12-31 stays in it."""
    table = database.connection.sql(query).to_arrow_table()
    for place, column in enumerate(table.schema):
        if column.type == pa.timestamp("us"):
            latest = pa.scalar(datetime.max, column.type)
            within = pc.min_element_wise(table[place], latest, skip_nulls=False)
            table = table.set_column(place, column, within)
    return table


def records(table: pa.Table) -> list[dict[str, Any]]:
    """A few rows, with the values that `Database.records` would give."""
    return [{name: _plain(value) for name, value in row.items()} for row in table.to_pylist()]


def _plain(value: object) -> object:
    if isinstance(value, pa.MonthDayNano):
        return timedelta(30 * value.months + value.days, microseconds=value.nanoseconds / 1000)
    return value


class RowsByItem:
    """A query's rows, to be looked up by their `item`."""

    def __init__(self, database: Database, query: str, then_by: str = "item") -> None:
        table = fetch(database, f"FROM ({query}) ORDER BY item, {then_by}")
        self._items = table["item"].to_numpy()
        self._table = table.drop_columns("item")

    def of(self, item: int) -> list[dict[str, Any]]:
        """The rows of one item."""
        start, stop = np.searchsorted(self._items, [item, item + 1])
        return records(self._table.slice(start, stop - start))
