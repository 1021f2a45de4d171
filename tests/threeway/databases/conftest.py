import subprocess
import sys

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


@pytest.fixture
def pg(postgres, monkeypatch):
    """An empty database on the server, which the variable DB names."""
    database = postgres.new_database()
    monkeypatch.setenv("DB", database.url)
    return database


@pytest.fixture
def lite(tmp_path, monkeypatch):
    database = Sqlite(tmp_path / "bank.sqlite")
    monkeypatch.setenv("DB", database.url)
    return database


@pytest.fixture(params=["pg", "lite"])
def db(request):
    return request.getfixturevalue(request.param)
