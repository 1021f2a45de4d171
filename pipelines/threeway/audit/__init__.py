"""Answers about the past, from the ledger alone."""
