import subprocess
import sys
from contextlib import ExitStack
from functools import cache

import pytest

# In a process of its own, as two copies of SQLite in one process do not see each other's locks.
CLIENT = """import sqlite3, sys
*first, last = sys.stdin.read().split(";")
connection = sqlite3.connect(sys.argv[1], isolation_level=None)
connection.executescript(";".join(first))
for row in connection.execute(last):
    print(*("" if cell is None else cell for cell in row), sep="\\t")"""


class Sqlite:
    """A file that tests reach as they do the server."""

    def __init__(self, path):
        self.path, self.url = path, f"sqlite:///{path}"

    def psql(self, script):
        command = [sys.executable, "-IS", "-c", CLIENT, self.path]
        rows = subprocess.check_output(command, input=script.replace("risk.", "risk_"), text=True)
        return [tuple(line.split("\t")) for line in rows.splitlines()]


@pytest.fixture(scope="session")
def reused_database(postgres):
    """A new one would cost hundreds of files for each test."""
    return postgres.new_database()


@pytest.fixture
def pg(reused_database, monkeypatch):
    """An empty database on the server, which the variable DB names."""
    database = reused_database
    database.psql("""DROP SCHEMA IF EXISTS public, risk CASCADE; CREATE SCHEMA public;
        GRANT USAGE ON SCHEMA public TO PUBLIC""")
    monkeypatch.setenv("DB", database.url)
    return database


@pytest.fixture
def quick_connections(monkeypatch):
    """The driver reads the server's types once for each address, not for each connection.

    That is most of a small run's time. Each connection is still a new and real one.
    """
    import adbc_driver_postgresql.dbapi as driver
    from adbc_driver_manager import AdbcConnection, dbapi
    from adbc_driver_postgresql import connect as database_at

    with ExitStack() as stack:

        @cache
        def shared(uri):
            database = database_at(uri)
            return database, stack.enter_context(dbapi._SharedDatabase(database))

        def connect(uri, **options):
            database, holder = shared(uri)
            return dbapi.Connection(holder, AdbcConnection(database), **options)

        monkeypatch.setattr(driver, "connect", connect)
        yield


@pytest.fixture
def lite(tmp_path, monkeypatch):
    database = Sqlite(tmp_path / "bank.sqlite")
    monkeypatch.setenv("DB", database.url)
    return database


@pytest.fixture(params=["pg", "lite"])
def db(request):
    return request.getfixturevalue(request.param)
