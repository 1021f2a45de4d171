"""The views that other clients read: their rows, and whether they are what they should be."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal

import duckdb

from threeway.ledger import schema
from threeway.ledger.facts import item_keys
from threeway.ledger.file import Ledger
from threeway.ledger.records import RunRecord
from threeway.ledger.stored_terms import terms_of
from threeway.sources.parts import path_literal
from threeway_core import sql

if TYPE_CHECKING:
    import pyarrow as pa

_SEGMENT_PATH = re.compile(r"'((?:[^']|'')*)[/\\](\d+-\w+-[0-9a-f]{16}\.parquet)'")


def public_view(ledger: Ledger, name: Literal["decisions", "decision_log"]) -> "pa.Table":
    """The rows of a public view, in the order of their events, wherever the ledger now is."""
    with ledger.whole_history():
        query = f"FROM ({public_views(ledger, ledger.latest())[name]}) ORDER BY event"
        return ledger.database.connection.sql(query).to_arrow_table()


def public_views(ledger: Ledger, record: RunRecord) -> dict[str, str]:
    """The query of each public view at a run. Other clients run them on the whole history."""
    with ledger.whole_history():
        keys = item_keys(ledger, len(record.key_names))
    return schema.views(
        record.key_names, keys, terms_of(record), ledger.lineage_of(), ledger.version
    )


class StoredViews:
    """A catalog's views. The folder in which they look for segments is not sealed."""

    def __init__(self, ledger: Ledger) -> None:
        self._database = database = ledger.database
        public = public_views(ledger, ledger.latest())
        self._expected = {name: f"expected_{name}" for name in public}
        for name, query in public.items():
            database.run(f"CREATE OR REPLACE TEMP VIEW {self._expected[name]} AS {query}")
        if ledger.version > 1:  # this connection's own views have the same names
            self._expected |= {name: name for name in map(schema.whole, ledger.large_tables())}
        views = database.rows(
            "SELECT temporary, view_name, sql FROM duckdb_views() WHERE NOT internal"
        )
        self._bodies = {(is_ours, name): text.partition(" AS ")[2] for is_ours, name, text in views}
        stored = " ".join(self._bodies.get((False, name), "") for name in self._expected)
        own = path_literal(ledger.storage.folder)
        folders = (f"'{folder}'" for folder, _ in _SEGMENT_PATH.findall(stored))
        self.other_folder = next((sql.fixed_text(one) for one in folders if one != own), None)
        self._paths = {one.name: path_literal(path) for path, one in ledger.storage.files().items()}

    def changed(self) -> Iterator[str]:
        """The names of those that were redefined or removed."""
        for name, expected in self._expected.items():
            # With this ledger's own segments, so that those of its original are never read.
            stored = _SEGMENT_PATH.sub(
                lambda found: self._paths.get(found[2], "NULL"), self._bodies.get((False, name), "")
            )
            if stored != self._bodies[True, expected] and not self._has_rows(stored, expected):
                yield name

    def _has_rows(self, query: str, expected: str) -> bool:
        """Another version of DuckDB, or of this program, may spell the same view another way."""
        sums = "SELECT count(*), sum(hash(shown)) FROM {} shown".format
        try:
            rows = self._database.rows
            return rows(sums(f"({query.removesuffix(';')})")) == rows(sums(expected))
        except duckdb.Error:
            return False
