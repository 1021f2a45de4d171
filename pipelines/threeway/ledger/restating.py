"""Deletes sealed rows, and has the run that does so vouch for what is left of them."""

from collections.abc import Mapping

from threeway.ledger.digests import row_digests
from threeway.ledger.records import Digests
from threeway.ledger.transaction import RunTransaction
from threeway.ledger.verification import CHANGED_ROWS, Breach, BrokenChainError, segment_breach


def delete_and_restate(transaction: RunTransaction, conditions: Mapping[str, str]) -> None:
    """Delete the rows of each table that meet its condition, and give their runs new digests.

    New digests over rows that were tampered with would hide that, so they are checked first.
    """
    ledger, storage = transaction.ledger, transaction.ledger.storage
    stated: dict[str, Digests] = {}
    for record in ledger.runs():
        stated |= {str(record.run): record.digests} | record.restated
    for table, condition in conditions.items():
        holding = storage.holding(table, condition)
        for path, segment in holding.items():
            if segment.run and (breach := segment_breach(path, segment)):
                raise BrokenChainError(breach)
        found = f"SELECT DISTINCT run FROM ({storage.view_query(table, list(holding))})"
        runs = [run for (run,) in ledger.database.rows(f"{found} WHERE {condition} ORDER BY run")]
        runs = [run for run in runs if run != transaction.number]
        # A run whose rows made segments of their own has no digest for them.
        before = {run: stated[str(run)][table] for run in runs if table in stated[str(run)]}
        for run, digest in _digests(transaction, table, before).items():
            if digest != before[run]:
                raise BrokenChainError(Breach(run, table, CHANGED_ROWS))
        storage.delete(table, condition, holding)
        after = _digests(transaction, table, before)
        for run in runs:
            restated = transaction.record.restated.setdefault(str(run), dict(stated[str(run)]))
            restated.pop(table, None)
            restated |= {table: digest} if (digest := after.get(run)) else {}


def _digests(
    transaction: RunTransaction, table: str, like: Mapping[int, str]
) -> dict[int, str | None]:
    if not like:
        return {}
    storage = transaction.ledger.storage
    packed = [path for path, segment in storage.files(table).items() if segment.packed_by]
    rows = (
        f"(FROM ({storage.view_query(table, packed)}) WHERE run IN ({', '.join(map(str, like))}))"
    )
    found = row_digests(transaction.ledger.database, rows, like)
    return {run: found.get(run) for run in like}
