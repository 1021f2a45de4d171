"""The ledger: one DuckDB file that is only appended to, and sealed run by run."""
