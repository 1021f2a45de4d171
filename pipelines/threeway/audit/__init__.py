"""Questions put to a ledger: why an item was decided so, and what a replay or an edit gives."""
