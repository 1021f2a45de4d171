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

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from threeway.ledger.companions import desk_path, scratch_path
    from threeway.ledger.copies import back_up, relink_views
    from threeway.ledger.erased_keys import erased_among, readmit_keys
    from threeway.ledger.erasure import erase_items, erase_keys
    from threeway.ledger.exports import copy_decisions
    from threeway.ledger.facts import has_item_keys, input_schema, item_keys
    from threeway.ledger.file import Ledger
    from threeway.ledger.ingest import Batch, Ingestion
    from threeway.ledger.inputs import Inputs
    from threeway.ledger.keys import (
        Key,
        KeyPart,
        find_items,
        keys_from,
        require_items,
        standing_events,
    )
    from threeway.ledger.lineage import Lineage
    from threeway.ledger.matches import Matches
    from threeway.ledger.opening import reading, reporting_failures, writing
    from threeway.ledger.past_runs import PastRuns
    from threeway.ledger.records import REVERT, RunKind, RunRecord, sha256_of
    from threeway.ledger.renames import refuse_lost_evidence
    from threeway.ledger.rereading import read_past_erasures
    from threeway.ledger.reverting import (
        Correction,
        Reversal,
        answering_runs,
        revert_events,
        revert_to,
    )
    from threeway.ledger.schema import (
        all_events,
        all_runs,
        current_decisions,
        events_with_text,
        key_columns,
        later_events,
        log,
        public_keys,
    )
    from threeway.ledger.segments import is_large, parquet_files, write_parquet
    from threeway.ledger.source_states import (
        SINGLE,
        Absences,
        FileState,
        RevertedFile,
        SourceState,
        absences,
        absent_sources,
        files_of_format_1,
        files_taken,
        known_files,
        last_states,
        record_query_inputs,
        record_sources,
        record_state,
        reverted_files,
        row_counts,
    )
    from threeway.ledger.storage import Workers, WrittenFile
    from threeway.ledger.stored_reasons import has_stored_cause, with_tested_reason
    from threeway.ledger.stored_terms import (
        is_set_by_hand,
        term_columns,
        terms_differ,
        terms_in,
        terms_of,
    )
    from threeway.ledger.stored_views import public_view
    from threeway.ledger.transaction import RunTransaction
    from threeway.ledger.verification import RUNS_TABLE, Breach, BrokenChainError, Chain

__all__ = [
    "REVERT",
    "RUNS_TABLE",
    "SINGLE",
    "Absences",
    "Batch",
    "Breach",
    "BrokenChainError",
    "Chain",
    "Correction",
    "FileState",
    "Ingestion",
    "Inputs",
    "Key",
    "KeyPart",
    "Ledger",
    "Lineage",
    "Matches",
    "PastRuns",
    "Reversal",
    "RevertedFile",
    "RunKind",
    "RunRecord",
    "RunTransaction",
    "SourceState",
    "Workers",
    "WrittenFile",
    "absences",
    "absent_sources",
    "all_events",
    "all_runs",
    "answering_runs",
    "back_up",
    "copy_decisions",
    "current_decisions",
    "desk_path",
    "erase_items",
    "erase_keys",
    "erased_among",
    "events_with_text",
    "files_of_format_1",
    "files_taken",
    "find_items",
    "has_item_keys",
    "has_stored_cause",
    "input_schema",
    "is_large",
    "is_set_by_hand",
    "item_keys",
    "key_columns",
    "keys_from",
    "known_files",
    "last_states",
    "later_events",
    "log",
    "parquet_files",
    "public_keys",
    "public_view",
    "read_past_erasures",
    "reading",
    "readmit_keys",
    "record_query_inputs",
    "record_sources",
    "record_state",
    "refuse_lost_evidence",
    "relink_views",
    "reporting_failures",
    "require_items",
    "revert_events",
    "revert_to",
    "reverted_files",
    "row_counts",
    "scratch_path",
    "sha256_of",
    "standing_events",
    "term_columns",
    "terms_differ",
    "terms_in",
    "terms_of",
    "with_tested_reason",
    "write_parquet",
    "writing",
]

# Each module is imported on first use, so that `status` loads no reader of sources, and no Arrow.
_EXPORTS = {
    "companions": ["desk_path", "scratch_path"],
    "copies": ["back_up", "relink_views"],
    "erased_keys": ["erased_among", "readmit_keys"],
    "erasure": ["erase_items", "erase_keys"],
    "exports": ["copy_decisions"],
    "facts": ["has_item_keys", "input_schema", "item_keys"],
    "file": ["Ledger"],
    "ingest": ["Batch", "Ingestion"],
    "inputs": ["Inputs"],
    "keys": ["Key", "KeyPart", "find_items", "keys_from", "require_items", "standing_events"],
    "lineage": ["Lineage"],
    "matches": ["Matches"],
    "opening": ["reading", "reporting_failures", "writing"],
    "past_runs": ["PastRuns"],
    "records": ["REVERT", "RunKind", "RunRecord", "sha256_of"],
    "renames": ["refuse_lost_evidence"],
    "rereading": ["read_past_erasures"],
    "reverting": ["Correction", "Reversal", "answering_runs", "revert_events", "revert_to"],
    "schema": [
        "all_events",
        "all_runs",
        "current_decisions",
        "events_with_text",
        "key_columns",
        "later_events",
        "log",
        "public_keys",
    ],
    "segments": ["is_large", "parquet_files", "write_parquet"],
    "source_states": [
        "Absences",
        "FileState",
        "RevertedFile",
        "SINGLE",
        "SourceState",
        "absences",
        "absent_sources",
        "files_of_format_1",
        "files_taken",
        "known_files",
        "last_states",
        "record_query_inputs",
        "record_sources",
        "record_state",
        "reverted_files",
        "row_counts",
    ],
    "storage": ["Workers", "WrittenFile"],
    "stored_reasons": ["has_stored_cause", "with_tested_reason"],
    "stored_terms": ["is_set_by_hand", "term_columns", "terms_differ", "terms_in", "terms_of"],
    "stored_views": ["public_view"],
    "transaction": ["RunTransaction"],
    "verification": ["Breach", "BrokenChainError", "Chain", "RUNS_TABLE"],
}

if not TYPE_CHECKING:  # a type checker would take any misspelt name for one of these

    def __getattr__(name: str) -> object:
        for module, names in _EXPORTS.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
