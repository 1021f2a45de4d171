"""Tables of past events, in the form in which `Inputs.decided_on` takes them."""

from threeway.ledger import schema
from threeway_core.sql.database import Database


def automatic_events(database: Database, items: str) -> str:
    """A table of the last event that no person made, of each item that meets a condition."""
    return with_deferrals(
        database,
        f"""FROM {schema.log()} WHERE decided_by != 'review' AND {items}
        QUALIFY event = max(event) OVER (PARTITION BY item)""",
    )


def with_deferrals(database: Database, events: str) -> str:
    """A table of a query's events. One that ends a deferral is told when that began."""
    return database.temp_table(
        f"""WITH chosen AS MATERIALIZED ({events})
        SELECT chosen.* REPLACE (coalesce(deferred_since, began) AS deferred_since)
        FROM chosen LEFT JOIN (
            SELECT chosen.event, max(earlier.deferred_since) AS began
            FROM {schema.log()} earlier JOIN chosen USING (item)
            WHERE earlier.decision = 'defer' AND chosen.previous = 'defer'
                AND earlier.event < chosen.event
            GROUP BY chosen.event
        ) USING (event)"""
    )
