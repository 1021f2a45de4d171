"""The ledger: a DuckDB catalog and its Parquet segments, appended to and sealed run by run.

This module is its whole interface. Code outside the folder names none of its tables. It puts the
relations given here into its own SQL, and runs that on `Ledger.database`.

- Open: `reading` and `writing` give a `Ledger`, which lists its runs as `RunRecord`s.
- Write: a `RunTransaction` begins a run, adds its events and seals it. `Ledger.commit` keeps it;
  leaving `writing` without a commit undoes it.
- Store inputs: `Ingestion` stores a source's rows, and `record_state` how the source was found.
- Read decisions: `current_decisions`, `log` and the other functions of `schema` give relations.
  `public_view` gives a public view as an Arrow table, and `copy_decisions` one as a file.
  `term_columns` reads an event's `terms`.
- Read the past: `Inputs` gives the values that a run knew, and `PastRuns` its spec and models.
- Find items: `keys_from`, `find_items`, `require_items`, `standing_events` and `item_keys`.
- Erase: `erase_keys`, `erase_items` and `readmit_keys`.
- Undo: `revert_to` writes a revert. What it passes over is then left out of every relation, but
  for those read in `Ledger.as_after` or `Ledger.whole_history`. `Lineage` says which runs count.
- Verify: `Chain` checks every row against the seals, and lists each `Breach`.
- Copy: `back_up` and `relink_views`.
- Spread: `Workers` write segments with `write_parquet`, once `Ledger.storage` has them.
"""

import lazy_loader

# The names are listed in `__init__.pyi`, and imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
