"""Tables of past events, in the form in which `Inputs.decided_on` takes them."""

from threeway.ledger import schema
from threeway_core.sql.database import Database


def automatic_events(database: Database, items: str) -> str:
    """A table of the last event that no person made, of each item that meets a condition."""
    among = f"NOT {schema.is_by('review')} AND {items}"
    return with_deferrals(database, f"FROM {schema.latest_events(among)}")


def with_deferrals(database: Database, events: str) -> str:
    """A table of a query's events. One that ends a deferral is told when that began."""
    table = database.temp_table(events)
    database.run(
        f"""UPDATE {table} SET deferred_since = began FROM (
            SELECT chosen.event AS ending, max(earlier.deferred_since) AS began
            FROM {schema.log()} earlier JOIN {table} chosen USING (item)
            WHERE earlier.decision = 'defer' AND earlier.event < chosen.event
                AND chosen.previous = 'defer' AND chosen.deferred_since IS NULL
            GROUP BY chosen.event
        ) WHERE event = ending"""
    )
    return table
