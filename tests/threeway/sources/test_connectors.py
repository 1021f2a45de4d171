"""The contract of a connector. A new one passes it with one more line in `LOCATIONS`."""

from itertools import count

import duckdb
import pytest

from threeway.outputs.exports import export, read_headings
from threeway.sources.connectors.listing import Presence
from threeway.sources.connectors.protocol import PreparedRows, SourceLookup
from threeway.sources.connectors.registry import CONNECTORS
from threeway.sources.rows import Field, Rows
from threeway_core.errors import DataError
from threeway_core.model.sources import DESTINATIONS, SOURCES, File, Select, Table
from threeway_core.sql.database import Database
from threeway_core.values import NUMBER, TEXT

LOCATIONS = {
    "file": File(path="rows.csv"),
    "table": Table(path="store.duckdb", name="results.rows"),
}
FIELDS = [Field("name", TEXT, "name", "name"), Field("amount", NUMBER, "amount", "amount")]
TWO_ROWS = "FROM (VALUES ('Zoë, \"Z\"', 1.5), ('Al', NULL)) AS rows(name, amount)"
ONE_ROW = "SELECT 'Bo' AS name, 7 AS amount"
REFUSALS = (OSError, duckdb.Error)


class Store:
    """One connector's location, in an empty folder."""

    def __init__(self, keyword, database, folder):
        self.connector, self.location = CONNECTORS[keyword], LOCATIONS[keyword]
        self.database, self.folder = database, folder
        self.ending, self.runs = self.connector.ending(self.location), count(1)

    def prepare(self, query, once=False):
        seal = f"{next(self.runs):064x}"
        file = self.folder / f".{seal}.pending"
        export(self.database, query, file, self.ending)
        return PreparedRows(file, once, "abc", seal)

    def publish(self, rows):
        self.connector.write(self.location, self.folder, rows)

    def write(self, query):
        self.publish(self.prepare(query))

    def listing(self, required=False):
        lookup = SourceLookup(self.database, self.folder, "cases", required)
        return self.connector.list_files(self.location, lookup)

    def fingerprints(self):
        return [(file.label, file.sha256) for file in self.listing().origins]

    def read(self):
        table = Rows(self.database, self.listing().origins, self.location, FIELDS).to_table()
        return self.database.rows(f"SELECT name, amount FROM {table} ORDER BY entry")

    def exists(self):
        return self.connector.exists(self.location, self.folder)

    def headings(self):
        return self.connector.headings(
            self.location, self.folder, lambda path: read_headings(self.database, path, self.ending)
        )


@pytest.fixture(params=CONNECTORS)
def store(request, tmp_path):
    with Database() as database:
        yield Store(request.param, database, tmp_path)


def test_every_kind_with_a_location_has_a_connector():
    assert set(CONNECTORS) == {*SOURCES, *DESTINATIONS} - {Select.keyword}
    assert {keyword: one.keyword for keyword, one in LOCATIONS.items()} == {
        k: k for k in CONNECTORS
    }


def test_what_is_absent_says_so_and_is_not_created_by_looking(store):
    listing = store.listing()
    assert listing.origins == []
    assert listing.presence < Presence.FOUND
    assert listing.lacking
    assert (store.exists(), store.headings()) == (False, [])
    with pytest.raises(DataError, match="`cases`"):
        store.listing(required=True)
    assert list(store.folder.iterdir()) == []


def test_what_is_empty_is_found(store):
    store.write(f"{ONE_ROW} WHERE false")
    listing = store.listing(required=True)
    assert (listing.presence, listing.lacking, len(listing.origins)) == (Presence.FOUND, "", 1)
    assert store.exists()
    assert store.read() == []


def test_what_is_written_reads_back(store):
    rows = store.prepare(TWO_ROWS)
    assert not store.exists()
    store.publish(rows)
    assert not rows.file.exists()
    assert store.headings() == ["name", "amount"]
    assert store.read() == [('Zoë, "Z"', 1.5), ("Al", None)]


def test_the_fingerprint_changes_with_the_data_and_only_with_it(store):
    store.write(ONE_ROW)
    first = store.fingerprints()
    assert store.fingerprints() == first
    store.write(ONE_ROW.replace("7", "8"))
    assert store.fingerprints() != first
    store.write(ONE_ROW)
    assert store.fingerprints() == first


def test_a_replacement_leaves_no_old_row_or_column(store):
    store.write(f"SELECT *, 0 AS old FROM ({TWO_ROWS})")
    store.write(ONE_ROW)
    assert (store.headings(), store.read()) == (["name", "amount"], [("Bo", 7)])


def test_a_replacement_that_fails_leaves_what_was_there(store):
    store.write(ONE_ROW)
    rows = store.prepare(TWO_ROWS)
    rows.file.unlink()
    with pytest.raises(REFUSALS):
        store.publish(rows)
    assert store.read() == [("Bo", 7)]


def test_rows_that_are_written_once_replace_nothing_and_stay_owed(store):
    store.publish(store.prepare(ONE_ROW, once=True))
    later = store.prepare(TWO_ROWS, once=True)
    with pytest.raises(REFUSALS):
        store.publish(later)
    assert later.file.exists()
    assert store.read() == [("Bo", 7)]
