"""Brings a ledger of format 1 up to date. It only adds, so every earlier seal still holds."""

from threeway.ledger import schema
from threeway_core.sql.database import Database

ADD_FORMAT_2 = "; ".join(
    [
        schema.create_tables(schema.NEW_TABLES),
        *(f"ALTER TABLE ledger_runs ADD {n} {kind}" for n, kind in schema.NEW_RUN_COLUMNS.items()),
    ]
)


def stand_in_for_new_tables(database: Database) -> None:
    """Create temporary tables that let queries read format 1 with no write to the file."""
    database.run(schema.create_tables(schema.NEW_TABLES, "TEMP TABLE"))


def migrate(database: Database, run: int) -> None:
    """Add what format 2 needs, in a run's transaction: it is kept with that run or not at all."""
    for table in schema.NEW_TABLES:
        database.run(f"DROP TABLE temp.{table}")
    database.run(
        f"""{ADD_FORMAT_2}; INSERT INTO ledger_format
        SELECT {run}, {schema.FORMAT_VERSION}, decision, key_columns FROM ledger_format"""
    )
