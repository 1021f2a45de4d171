"""Keeps the desk's file in line with what its ledger has erased and reverted."""

from datetime import timedelta

from threeway.ledger import REVERT, Ledger, erased_among
from threeway.options import clock
from threeway.reviews.desk_store import DeskStore

# A recorded answer stays a while, for pages that were made from the ledger as it was before.
_KEPT_FOR = timedelta(minutes=10)


def tidy(store: DeskStore, ledger: Ledger) -> None:
    """Take out of the desk's file what the ledger has erased, and what it no longer needs."""
    width = len(ledger.latest().key_names)
    keys = [key for key in store.item_keys() if len(key) == width]
    if keys and (erased := erased_among(ledger, keys)):
        store.erase(erased)
    store.run("DELETE FROM claims WHERE until < ?", clock(None))
    revert = ledger.last_run(REVERT)  # which may have dropped them, so that their items are open
    store.run(
        "DELETE FROM answers WHERE state = 'recorded' AND (settled_at < ? OR run < ?)",
        clock(None) - _KEPT_FOR,
        revert.run if revert else 0,
    )
