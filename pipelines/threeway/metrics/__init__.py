"""Figures about a ledger that several commands show."""
