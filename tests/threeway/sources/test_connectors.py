"""The contract of a connector. A new one passes it with one more line in `LOCATIONS`."""

import asyncio
import pickle
import subprocess
import sys
from contextlib import ExitStack
from itertools import count

import duckdb
import pytest

from tests.buckets import new_bucket
from tests.faults import KILLED
from tests.postgres import Proxy
from threeway.outputs.exports import export, read_headings
from threeway.sources.connectors.listing import Presence
from threeway.sources.connectors.protocol import PreparedRows, SourceLookup
from threeway.sources.connectors.registry import CONNECTORS, connector_for, is_remote
from threeway.sources.databases.moments import Moment
from threeway.sources.rows import Field, Rows
from threeway_core.errors import DataError
from threeway_core.model.sources import (
    DESTINATIONS,
    SOURCES,
    Decisions,
    Env,
    File,
    Select,
    Sql,
    Table,
)
from threeway_core.sql.database import Database
from threeway_core.values import NUMBER, TEXT

LOCATIONS = {
    "file": File(path="rows.csv"),
    "table": Table(path="store.duckdb", name="results.rows"),
    "sqlite": Sql(database="store.sqlite", query="results.rows"),
    "postgresql": Sql(database=Env(name="DB"), query="results.rows"),
    "s3": File(path="s3://BUCKET/out/rows.csv"),
    "gs": File(path="gs://BUCKET/out/rows.csv"),
}
ON_SERVERS = [
    "postgresql",
    "s3",
    "gs",
]  # each is reached through a proxy that can drop its connections
FIELDS = [Field("name", TEXT, "name", "name"), Field("amount", NUMBER, "amount", "amount")]
TWO_ROWS = "FROM (VALUES ('Zoë, \"Z\"', 1.5), ('Al', NULL)) AS rows(name, amount)"
ONE_ROW = "SELECT 'Bo' AS name, 7 AS amount"
REFUSALS = (OSError, duckdb.Error)
# A write whose process dies at the worst moment: just before its prepared file would go.
DYING_WRITE = f"""import os, pickle, sys
from threeway.sources.connectors.registry import connector_for
location, folder, rows = pickle.load(sys.stdin.buffer)
is_last = lambda event, on: event in ("os.remove", "os.rename") and str(on[0]) == str(rows.file)
sys.addaudithook(lambda event, on: is_last(event, on) and os._exit({KILLED}))
connector_for(location).write(location, folder, rows)"""


class Store(ExitStack):
    """One connector's location, in an empty folder."""

    def __init__(self, name, database, folder):
        self.connector, self.location = connector_for(LOCATIONS[name]), LOCATIONS[name]
        super().__init__()
        self.database, self.folder = database, folder
        self.ending, self.runs = self.connector.ending(self.location), count(1)

    def prepare(self, query, once=False, appended=False):
        seal = f"{next(self.runs):064x}"
        file = self.folder / f".{seal}.pending"
        export(self.database, query, file, self.ending)
        return PreparedRows(file, once, "abc", seal, appended)

    def publish(self, rows):
        self.connector.write(self.location, self.folder, rows)

    def write(self, query):
        self.publish(self.prepare(query))

    def listing(self, required=False):
        self.reader = self.enter_context(Database())  # as a command reads at only one moment
        uncached = self.reader.scratch_file("")
        lookup = SourceLookup(self.reader, self.folder, "cases", required, checksums=uncached)
        listing = self.connector.list_files(self.location, lookup)
        Moment.of(self.reader).end()
        return listing

    def fingerprints(self):
        return [(file.label, file.sha256) for file in self.listing().origins]

    def read(self):
        origins = self.listing().origins
        table = Rows(self.reader, origins, self.location, FIELDS).to_table()
        return self.reader.rows(f"SELECT name, amount FROM {table} ORDER BY entry")

    def exists(self):
        return self.connector.exists(self.location, self.folder)

    def headings(self):
        return self.connector.headings(
            self.location, self.folder, lambda path: read_headings(self.database, path, self.ending)
        )


@pytest.fixture(params=LOCATIONS)
def store(request, tmp_path, monkeypatch):
    with Database() as database, Store(request.param, database, tmp_path) as store:
        if request.param == "postgresql":
            server = request.getfixturevalue("postgres").new_database()
            store.proxy = store.enter_context(Proxy(server))
            monkeypatch.setenv("DB", store.proxy.url)
            store.read_cuts, store.write_cuts = range(1, 70, 3), range(1, 200, 5)
        elif (scheme := request.param) in ON_SERVERS:
            port = request.getfixturevalue("object_servers")(scheme)
            store.proxy = store.enter_context(new_bucket(scheme, port))
            store.location = store.location.filled({"BUCKET": store.proxy.name})
            store.read_cuts = store.write_cuts = range(1, 6)
            sleep = asyncio.sleep  # between its retries, gcsfs would wait for half a minute
            monkeypatch.setattr(asyncio, "sleep", lambda time, *rest: sleep(time / 50, *rest))
        yield store


def test_every_kind_with_a_location_has_a_connector():
    assert set(CONNECTORS) == {*SOURCES, *DESTINATIONS} - {Select.keyword, Decisions.keyword}
    assert {one.keyword for one in LOCATIONS.values()} == set(CONNECTORS)


def test_what_is_absent_says_so_and_is_not_created_by_looking(store):
    is_query = isinstance(store.location, Sql)  # which cannot tell absent from misspelt
    if not is_query:
        listing = store.listing()
        assert listing.origins == []
        assert listing.presence < Presence.FOUND
        assert listing.lacking
    assert (store.exists(), store.headings()) == (False, [])
    with pytest.raises(DataError, match="`cases`"):
        store.listing(required=not is_query)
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


@pytest.mark.parametrize("once", [False, True])
def test_a_write_that_is_killed_can_be_made_again_and_arrives_once(store, once):
    rows = store.prepare(ONE_ROW, once, appended=once and store.location.appends)
    given = pickle.dumps((store.location, store.folder, rows))
    assert subprocess.run([sys.executable, "-c", DYING_WRITE], input=given).returncode == KILLED
    store.publish(rows)
    assert (store.read(), rows.file.exists()) == ([("Bo", 7)], False)


def cut_at(nth, when):
    """For a proxy: drops the connection at the nth piece that it passes, and then no other."""
    pieces = count(1)
    return lambda data, is_from_server: next(pieces) == nth and when


@pytest.mark.parametrize("store", ON_SERVERS, indirect=True)
def test_a_connection_that_drops_gives_an_error_or_all_the_rows(store):
    store.write("SELECT md5(n::VARCHAR) AS name, n AS amount FROM range(9000) rows(n)")
    whole, failures = store.fingerprints(), 0
    for nth in store.read_cuts:
        store.proxy.cut = cut_at(nth, "before")
        try:
            assert store.fingerprints() == whole
        except DataError:
            failures += 1
    assert failures >= 3


@pytest.mark.parametrize("store", ON_SERVERS, indirect=True)
def test_a_write_that_loses_its_connection_is_whole_or_absent_and_stays_owed(store):
    store.write(ONE_ROW)
    for nth in store.write_cuts:
        before, rows = store.read(), store.prepare(f"SELECT 'Al' AS name, {nth} AS amount")
        store.proxy.cut = cut_at(nth, "after")
        try:
            store.publish(rows)
        except OSError:
            store.proxy.cut = None
            assert rows.file.exists()
            assert store.read() in (before, [("Al", nth)])
        else:
            store.proxy.cut = None
            assert (nth > 1, store.read()) == (True, [("Al", nth)])
            return
    pytest.fail("no write got through")


@pytest.mark.parametrize("store", [n for n in LOCATIONS if is_remote(LOCATIONS[n])], indirect=True)
def test_a_remote_marker_is_kept_replaced_and_removed(store):
    connector = store.connector
    for text in None, "it's mine\n", "theirs", None:
        if text or store.exists():
            connector.write_marker(store.location, store.folder, text)
        assert connector.read_marker(store.location, store.folder) == text
        store.write(ONE_ROW)
        assert connector.read_marker(store.location, store.folder) == text
