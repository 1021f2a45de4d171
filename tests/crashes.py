"""Kills each command that writes, fills its disk, and checks what is left.

python -m tests.crashes [KILLS]

Each is killed at random moments, and then at each change to the disk, which is also made to fail.
"""

import csv
import itertools
import os
import random
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from collections import Counter
from pathlib import Path

import duckdb

import threeway
from tests import faults
from tests.support import ROOT, SCREEN, Project, day
from threeway.ledger import segments
from threeway.ledger.companions import scratch_path, segments_path

SPEC = f"""{SCREEN}
output file("out/now.csv")
output changes file("out/changes-{{run}}.csv")
output table("out/tables.duckdb", "now")
output changes table("out/tables.duckdb", "changes_{{run}}")
"""
RELEASED = ROOT / "tests/threeway/ledger/ledgers/1-project.tar.gz"
ITEMS = 20_000
SEGMENT_ROWS = 5  # so that every command writes segments, or packs rows into them


def items(shift, count=ITEMS):
    return "id,score\n" + "".join(f"k{n},{(n + shift) % 10 / 10}\n" for n in range(count))


class Scene:
    """One command, with the ledger as it is before it and as it is after it."""

    def __init__(self, folder, command, count=ITEMS):
        self.start, self.work = Project(folder / "start"), Project(folder / "work")
        self.words = self.prepare(command, count)
        self.before = self.state(self.start)
        process, started = self.launch()
        assert process.wait() == 0, process.stderr.read()
        self.seconds = time.monotonic() - started
        self.after = self.state(self.work)

    def prepare(self, command, count):
        self.start.define(SPEC, items(0, count))
        if command != "first run":
            self.start.run(1)
        self.start.write("answers.csv", "id,decision\nk5,accept\nk15,reject\n")
        if command == "adopt":  # after the loss of a run that changed nothing
            backup = shutil.copytree(self.start.folder, self.work.folder)
            self.start.run(1)
            shutil.rmtree(segments_path(self.start.ledger))
            ignore = shutil.ignore_patterns("out")
            shutil.copytree(backup, self.start.folder, ignore=ignore, dirs_exist_ok=True)
        if command in ("run", "adopt"):
            self.start.write("items.csv", items(3, count))
        words = {
            "review": ["review", self.work.folder / "answers.csv", "--by", "desk"],
            "reopen": ["reopen", "k9", "--reason", "appeal"],
            "withdraw": ["withdraw", "k5", "--reason", "left"],
            "erase": ["erase", "k5"],
            "adopt": ["run", "--adopt-outputs"],
        }.get(command, ["run"])
        return [*words, "--as-of", day(2)]

    def state(self, project):
        return project.contents()

    def written(self):
        return self.work.ledger

    def reset(self):
        shutil.rmtree(self.work.folder, ignore_errors=True)
        shutil.copytree(self.start.folder, self.work.folder)

    def launch(self):
        """Returns once the command has the lock, as nothing can go wrong before that."""
        self.reset()
        process = self.work.start(*self.words)
        while process.poll() is None and not scratch_path(self.written()).exists():
            time.sleep(0.001)
        return process, time.monotonic()

    def kill(self, share_of_its_time):
        process, _ = self.launch()
        time.sleep(share_of_its_time * self.seconds)
        process.kill()
        process.communicate()
        return self.check()

    def kill_at_each_step(self, stride=1):
        name, *words = map(str, self.words)
        for step in itertools.count(1, stride):
            self.reset()
            command = [sys.executable, "-m", "tests.faults", str(step), name, self.work.spec]
            done = subprocess.run([*command, *words], cwd=ROOT, capture_output=True)
            if done.returncode != faults.KILLED:
                assert done.returncode == 0, done.stderr
                return
            yield self.check()

    def fill_disk_at_each_step(self, stride=1):
        for step in itertools.count(1, stride):
            self.reset()
            with faults.fault_at(step, faults.fill_disk) as struck:
                result = self.work.cli(*self.words)
            if not struck:
                return
            left = self.check()
            assert result.exit_code == 2 or (result.exit_code, left) == (0, "after")
            yield left

    def check(self):
        left = self.state(self.work)
        assert left in (self.before, self.after)
        self.go_on()
        ledger = self.written()
        assert threeway.verify(ledger).breaches == []
        assert threeway.replay(ledger).mismatches == 0
        beside = {path.name.removeprefix(ledger.name) for path in ledger.parent.glob("d.ledger.*")}
        assert beside <= {"", ".lock", ".segments"}
        assert len(list(segments_path(ledger).iterdir())) == threeway.relink(ledger).segments
        return "before" if left == self.before else "after"

    def go_on(self):
        files, tables = self.take_files(), self.take_tables()
        self.work.run(3, adopt_outputs="--adopt-outputs" in self.words)
        self.check_changes(files + self.take_files())
        self.check_changes(tables + self.take_tables())
        self.check_current()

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


class Migration(Scene):
    """The first write to a ledger of format 1, which moves its rows into segments."""

    def prepare(self, command, count):
        with tarfile.open(RELEASED) as archive:
            archive.extractall(self.start.folder, filter="data")
        spec = self.start.spec.read_text().replace(" or account in (123456789012345678)", "")
        self.start.write("d.3wd", spec)
        self.log = self.start.query("FROM decision_log ORDER BY event")
        return ["reopen", "a", "--reason", "appeal", "--as-of", day(12)]

    def go_on(self):
        threeway.withdraw(self.work.spec, "a", reason="left", override=True, as_of=day(13))
        assert self.work.query("FROM decision_log WHERE run < 7 ORDER BY event") == self.log


class NewerBackup(Scene):
    """A backup over an earlier one, from before an erase."""

    def prepare(self, command, count):
        self.start.define(SCREEN, items(0, count)).run(1)
        threeway.backup(self.start.spec, self.start.folder / "backup")
        threeway.erase(self.start.spec, "k5", as_of=day(2))
        return ["backup", self.written().parent]

    def state(self, project):
        assert threeway.verify(project.folder / "backup" / project.ledger.name).ok
        return Project(project.folder / "backup").contents()

    def written(self):
        return self.work.folder / "backup" / self.work.ledger.name

    def go_on(self):
        threeway.backup(self.work.spec, self.written().parent)
        assert self.state(self.work) == self.after


def rows_of(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


SCENES = dict.fromkeys(
    ["first run", "run", "review", "reopen", "withdraw", "erase", "adopt"], Scene
)
SCENES |= {"migration": Migration, "backup": NewerBackup}


def main(kills=108):
    segments._SEGMENT_ROWS, os.environ["THREEWAY_SEGMENT_ROWS"] = SEGMENT_ROWS, str(SEGMENT_ROWS)
    chance, outcomes = random.Random(1), Counter()
    for command, kind in SCENES.items():
        with tempfile.TemporaryDirectory() as folder:
            scene = kind(Path(folder), command)
            ends = {
                "random kill": (scene.kill(chance.random()) for _ in range(kills // len(SCENES))),
                "kill at a step": scene.kill_at_each_step(),
                "full disk": scene.fill_disk_at_each_step(),
            }
            outcomes.update((command, fault, end) for fault in ends for end in ends[fault])
    for (command, fault, state), count in sorted(outcomes.items()):
        print(f"{command:<10} {fault:<15} left as {state:<7}{count:4} times")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
