"""Kills each command that writes at random moments, and checks what is left.

python -m tests.crashes [KILLS]
"""

import csv
import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import duckdb

from tests.support import SCREEN, Project, day
from threeway.ledger.companions import scratch_path

SPEC = f"""{SCREEN}
output file("out/now.csv")
output changes file("out/changes-{{run}}.csv")
output table("out/tables.duckdb", "now")
output changes table("out/tables.duckdb", "changes_{{run}}")
"""
ITEMS = 20_000


def items(shift):
    return "id,score\n" + "".join(f"k{n},{(n + shift) % 10 / 10}\n" for n in range(ITEMS))


class Scene:
    """One command, with the ledger as it is before it and as it is after it."""

    def __init__(self, folder, command):
        self.start, self.work = Project(folder / "start"), Project(folder / "work")
        self.start.define(SPEC, items(0))
        if command != "first run":
            self.start.run(1)
        self.start.write("answers.csv", "id,decision\nk5,accept\nk15,reject\n")
        if command == "adopt":  # after the loss of a run that changed nothing
            backup = self.start.ledger.read_bytes()
            self.start.run(1)
            self.start.ledger.write_bytes(backup)
        if command in ("run", "adopt"):
            self.start.write("items.csv", items(3))
        self.words = {
            "review": ["review", self.work.folder / "answers.csv", "--by", "desk"],
            "reopen": ["reopen", "k9", "--reason", "appeal"],
            "withdraw": ["withdraw", "k5", "--reason", "left"],
            "erase": ["erase", "k5"],
            "adopt": ["run", "--adopt-outputs"],
        }.get(command, ["run"])
        self.before = self.start.contents()
        process, started = self.launch()
        assert process.wait() == 0, process.stderr.read()
        self.seconds = time.monotonic() - started
        self.after = self.work.contents()

    def launch(self):
        """Returns once the command has the lock, as nothing can go wrong before that."""
        shutil.rmtree(self.work.folder, ignore_errors=True)
        shutil.copytree(self.start.folder, self.work.folder)
        process = self.work.start(*self.words, "--as-of", day(2))
        while process.poll() is None and not scratch_path(self.work.ledger).exists():
            time.sleep(0.001)
        return process, time.monotonic()

    def kill(self, share_of_its_time):
        process, _ = self.launch()
        time.sleep(share_of_its_time * self.seconds)
        process.kill()
        process.communicate()
        left = self.work.contents()
        assert left in (self.before, self.after)
        files, tables = self.take_files(), self.take_tables()
        self.work.run(3, adopt_outputs="--adopt-outputs" in self.words)
        self.work.assert_sound()
        self.check_changes(files + self.take_files())
        self.check_changes(tables + self.take_tables())
        self.check_current()
        return "before" if left == self.before else "after"

    def take_files(self):
        events = []
        for path in self.work.folder.glob("out/changes-*.csv"):
            events += [int(row["event"]) for row in rows_of(path)]
            path.unlink()
        return events

    def take_tables(self):
        events = []
        with self.tables() as out:
            for (name,) in out.sql("SHOW TABLES").fetchall():
                if name != "now":
                    events += [
                        event for (event,) in out.sql(f"SELECT event FROM {name}").fetchall()
                    ]
                    out.sql(f"DROP TABLE {name}")
        return events

    def tables(self):
        path = self.work.folder / "out/tables.duckdb"
        return duckdb.connect(path if path.exists() else ":memory:")

    def check_changes(self, delivered):
        changes = "SELECT event FROM decision_log WHERE decision IS DISTINCT FROM previous"
        owed = {event for (event,) in self.work.query(changes)}
        assert len(delivered) == len(set(delivered))
        assert owed <= set(delivered)
        assert len(delivered) - len(owed) <= (self.words[0] == "erase")

    def check_current(self):
        current = {row["id"]: row["decision"] for row in rows_of(self.work.folder / "out/now.csv")}
        with self.tables() as out:
            table = dict(out.sql("SELECT id, decision FROM now").fetchall())
        assert current == table == self.work.decisions()
        assert not list(self.work.folder.rglob("*.pending"))


def rows_of(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


COMMANDS = ["first run", "run", "review", "reopen", "withdraw", "erase", "adopt"]


def main(kills=140):
    chance, outcomes = random.Random(1), Counter()
    for command in COMMANDS:
        with tempfile.TemporaryDirectory() as folder:
            scene = Scene(Path(folder), command)
            for _ in range(kills // len(COMMANDS)):
                outcomes[command, scene.kill(chance.random())] += 1
    for (command, state), count in sorted(outcomes.items()):
        print(f"{command:<10} left as {state:<7}{count:4} times")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
