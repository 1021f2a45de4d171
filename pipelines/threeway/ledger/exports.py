"""A ledger's current decisions as a file, for a decision that reads them."""

from pathlib import Path

from threeway.ledger.file import Ledger
from threeway.ledger.opening import reporting_failures
from threeway.ledger.segments import write_parquet
from threeway.ledger.stored_views import public_views
from threeway_core import sql


def copy_decisions(ledger: Ledger, file: Path) -> None:
    """Write the view `decisions` as Parquet, in the order of its events."""
    with reporting_failures(ledger.path), ledger.whole_history():
        view = f"({public_views(ledger, ledger.latest())['decisions']})"
        # These are in UTC, and a reader takes a time with no zone to be in its own.
        columns = {
            name: sql.identifier(name) + "::TIMESTAMPTZ" * (kind == "TIMESTAMP")
            for name, kind in ledger.database.column_types(view).items()
        }
        query = f"SELECT {sql.select_list(columns)} FROM {view} ORDER BY event"
        write_parquet(ledger.database, query, file, is_one_file=True)
