"""The rows by which a revert tells a consumer of changes what no longer stands."""

from collections.abc import Callable

from threeway.ledger import RunTransaction, schema


def correction_rows(transaction: RunTransaction, changes: str, rows: Callable[[str], str]) -> str:
    """A query for what `rows` makes of the revert's events among `changes`.

    A restored decision has the values that it was made on. So has one that is taken back with its
    item, or a `when` that let the decision through would hold back its withdrawal.
    """
    ledger, database = transaction.ledger, transaction.ledger.database
    assert transaction.previous
    with ledger.whole_history():
        events = database.temp_table(f"FROM {changes}")

    def with_standing_values(among: str) -> str:
        as_decided = f"""(SELECT event.* REPLACE (standing.run AS run) FROM {among} event
            JOIN {schema.current_decisions(transaction.number)} standing USING (item))"""
        return database.temp_table(rows(as_decided))

    restored = with_standing_values(events)
    gone = database.temp_table(f"FROM {events} ANTI JOIN {schema.current_decisions()} USING (item)")
    with ledger.as_after(transaction.previous.run):
        withdrawn = with_standing_values(gone)
    both = f"FROM {restored} UNION ALL FROM {withdrawn}"
    return f"SELECT * REPLACE ({transaction.number} AS run) FROM ({both})"
