"""What most tests need: a folder with a spec and its files, and ways to run and read it."""

import json
import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import duckdb
from click.testing import CliRunner

import threeway
from threeway.cli import main

ROOT = Path(__file__).parent.parent
REFERENCE_DATA = ROOT.parent / "shared" / "data"
THREEWAY = str(Path(sys.executable).parent / "threeway")
ENVIRONMENT = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

HEAD = 'decision d\nitems rows = file("items.csv") key id\n'
SCREEN = "stage screen {\n evaluate score\n accept >= 0.8\n reject <= 0.2\n}\n"


def day(number):
    return f"2026-03-{number:02}"


class Project:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.spec = self.folder / "d.3wd"
        self.ledger = self.folder / "d.ledger.duckdb"

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def define(self, body=SCREEN, items=None, head=HEAD):
        self.write("d.3wd", head + dedent(body))
        if items is not None:
            self.write("items.csv", items)
        return self

    def run(self, on=1, **options):
        return threeway.run(self.spec, as_of=day(on), **options)

    def query(self, sql):
        with duckdb.connect(self.ledger, read_only=True) as connection:
            return connection.execute(sql).fetchall()

    def tamper(self, sql):
        with duckdb.connect(self.ledger) as connection:
            connection.execute(sql).fetchall()

    def decisions(self, columns="decision"):
        """By id: one value, or a tuple of several."""
        rows = self.query(f"SELECT id, {columns} FROM decisions")
        return {key: values[0] if len(values) == 1 else tuple(values) for key, *values in rows}

    def contents(self):
        """Every row of every table, or None where there is no ledger."""
        if not self.ledger.exists():
            return None
        tables = self.query("SELECT table_name FROM duckdb_tables() ORDER BY 1")
        return {table: self.query(f"FROM {table}") for (table,) in tables}

    def cli(self, command, *arguments):
        """Runs a command in this process. A traceback fails the test."""
        words = [command, str(self.spec), *map(str, arguments)]
        return CliRunner().invoke(main, words, catch_exceptions=False)

    def json(self, command, *arguments):
        return json.loads(self.cli(command, *arguments, "--json").stdout)

    def start(self, command, *arguments, **options):
        """Runs a command as a process of its own."""
        words = [THREEWAY, command, str(self.spec), *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(words, **pipes, **options)

    def assert_sound(self):
        assert threeway.verify(self.spec).breaches == []
        replay = threeway.replay(self.spec)
        assert (replay.mismatches, replay.examples) == (0, [])
