import os
import re
import shutil
import sqlite3
import subprocess
from contextlib import closing

from tests.postgres import programs
from tests.support import ENVIRONMENT, ROOT

EXAMPLE = ROOT / "examples/lending"


def test_the_sqlite_file_is_its_script_loaded():
    file = f"{(EXAMPLE / 'bank.sqlite').as_uri()}?mode=ro"
    with (
        closing(sqlite3.connect(":memory:")) as new,
        closing(sqlite3.connect(file, uri=True)) as old,
    ):
        new.executescript((EXAMPLE / "bank.sql").read_text())
        assert list(old.iterdump()) == list(new.iterdump())


def test_its_commands_for_postgresql_give_what_sqlite_gives(pg, tmp_path):
    shutil.copytree(EXAMPLE, tmp_path / "copy", ignore=shutil.ignore_patterns("*.duckdb*", "out"))
    [commands] = re.findall(r"(?s)```sh\nexport .*?\n(.*?)```", (EXAMPLE / "README.md").read_text())
    path = f"{programs()}{os.pathsep}{ENVIRONMENT['PATH']}"
    shown = subprocess.check_output(
        ["bash", "-ec", commands],
        cwd=tmp_path / "copy",
        env=os.environ | {"LOANS_DB": pg.url, "PATH": path},
        text=True,
    )
    assert "account: 2 rows" in shown
    changes = re.findall(r"(A-\d+) \| (\w+)", shown)
    assert sorted(changes) == [("A-04", "accept"), ("A-05", "withdrawn"), ("A-09", "accept")]
