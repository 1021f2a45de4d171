"""The desk's file through kills, erasure and backup."""

import csv
import itertools
import shutil
import signal
import subprocess
import sys

import pytest

import threeway
from tests import faults
from tests.support import ROOT, Project, day
from tests.threeway.reviews.desks import ANN, BOB, ITEMS, TWO_FOR_LARGE, queued, sealed
from threeway.ledger import desk_path
from threeway.reviews.desk import Recording, ReviewDesk

# Its steps are the changes to the disk, and each statement that marks an answer in the desk's file.
RECORD = """
import os, sys
from tests import faults
from threeway.reviews import desk_recording
from threeway.reviews.desk import ReviewDesk

def mark(*given, original=desk_recording._mark, **columns):
    original(*given, **columns)
    os.fsync(spec.fileno())

desk, spec = ReviewDesk(sys.argv[1], as_of=sys.argv[2]), open(sys.argv[1])
desk_recording._mark = mark
with faults.fault_at(int(sys.argv[3]), lambda: os._exit(faults.KILLED)):
    desk.record()
"""
CONFIRM = """
import sys
from threeway.reviews.approvals import Reviewer
from threeway.reviews.desk import Candidate, ReviewDesk

desk = ReviewDesk(sys.argv[1])
for n in range(1, 2001):
    desk.answer(Candidate((f"k{n}",), n), Reviewer("ann"), "accept")
    print(n, flush=True)
"""
GIVEN = [("a", ANN, "reject"), ("large", ANN, "accept"), ("large", BOB, "accept")]


def holds(folder, text):
    return [p.name for p in folder.rglob("d.ledger*") if p.is_file() and text in p.read_bytes()]


def test_a_kill_at_any_step_of_recording_loses_and_doubles_nothing(project, open_desk, tmp_path):
    project.define(TWO_FOR_LARGE, ITEMS).run(1)
    desk, items, left = open_desk(), queued(project), set()
    for key, who, decision in GIVEN:
        desk.answer(items[key], who, decision)
    desk.close()
    start = tmp_path.with_name(f"{tmp_path.name}-start")
    shutil.copytree(project.folder, start)
    for step in itertools.count(1):
        shutil.rmtree(project.folder)
        shutil.copytree(start, project.folder)
        words = [sys.executable, "-c", RECORD, project.spec, day(2), str(step)]
        done = subprocess.run(words, cwd=ROOT, capture_output=True)
        if done.returncode != faults.KILLED:
            assert done.returncode == 0, done.stderr
            break
        left.add(len(sealed(project)))
        if step % 2:
            open_desk().record()
        project.run(9)  # past the deadline, which would reject them
        assert sealed(project, "reviewer, decision") == [(w.name, d) for _, w, d in GIVEN]
        desk = open_desk()
        assert (desk.waiting(), desk.returned()) == (0, [])
        with (project.folder / "changes/2.csv").open() as changes:
            delivered = [(row["id"], row["decision"]) for row in csv.DictReader(changes)]
        assert delivered == [("a", "reject"), ("large", "accept")]
    assert left == {0, 3}
    project.assert_sound()


def test_a_confirmed_answer_outlasts_a_kill(project):
    rows = "".join(f"k{n},0.5,1\n" for n in range(1, 2001))
    project.define(TWO_FOR_LARGE, "id,score,amount\n" + rows).run(1)
    words = [sys.executable, "-c", CONFIRM, project.spec]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process:
        confirmed = [process.stdout.readline() for _ in range(20)]
        process.kill()
        confirmed += process.stdout.readlines()
    assert process.returncode == -signal.SIGKILL
    project.run(2)
    events = [event for (event,) in sealed(project, "event")]
    assert events[: len(confirmed)] == list(map(int, confirmed))
    assert len(events) <= len(confirmed) + 1


@pytest.fixture
def secrets(project, open_desk):
    """The key, a note and a value of one item, in each place that the desk has."""
    rows = ITEMS + "ZZKEY,0.5,123456789\n"
    project.define(TWO_FOR_LARGE + "retain 1 day", rows).run(1)
    desk, first = open_desk(), queued(project)
    desk.leave(("ZZKEY",), ANN, "ZZNOTE " * 2000)
    desk.leave(("b",), ANN, "stays")
    desk.answer(first["ZZKEY"], ANN, "accept", "ZZREASON")
    project.write("items.csv", rows.replace("123456789", "987654321"))
    project.run(2)
    desk.record()
    desk.claim(("ZZKEY",), BOB)
    desk.answer(queued(project)["ZZKEY"], BOB, "accept", note="ZZWAITS")
    desk.claim(("ZZKEY",), ANN)
    texts = [b"ZZKEY", b"ZZNOTE", b"ZZREASON", b"ZZWAITS", b"123456789"]
    assert all(text in desk_path(project.ledger).read_bytes() for text in texts)
    return desk, texts


@pytest.mark.parametrize("way", ["erase", "retain"])
def test_erasure_reaches_the_desk_and_its_backup(project, secrets, way):
    (desk, texts), folder = secrets, project.folder / "backup"
    threeway.backup(project.spec, folder)
    if way == "erase":
        threeway.erase(project.spec, "ZZKEY", as_of=day(3))
    else:
        threeway.withdraw(project.spec, "ZZKEY", reason="left", as_of=day(3))
        project.run(5)
    threeway.backup(project.spec, folder)
    assert [name for text in texts for name in holds(project.folder, text)] == []
    assert [note.note for note in desk.status(queued(project)["b"]).notes] == ["stays"]
    project.assert_sound()


def test_an_answer_from_a_page_that_outlived_an_erase_is_erased_too(project, secrets):
    (desk, _), page = secrets, queued(project)["ZZKEY"]
    threeway.erase(project.spec, "ZZKEY", as_of=day(3))
    desk.record()
    desk.answer(page, ANN, "accept", note="ZZLATE")
    desk.record()
    assert (holds(project.folder, b"ZZ"), desk.returned()) == ([], [])


def test_a_backup_has_the_answers_that_wait(project, open_desk):
    project.define(TWO_FOR_LARGE, ITEMS).run(1)
    open_desk().answer(queued(project)["a"], ANN, "accept")
    restored = Project(project.folder / "restored").define(TWO_FOR_LARGE)
    threeway.backup(project.spec, restored.folder)
    assert desk_path(restored.ledger).stat().st_mode & 0o077 == 0
    desk = ReviewDesk(restored.spec)
    assert desk.record() == Recording(2, 1, 0)
    desk.close()
    assert (restored.decisions()["a"], project.decisions()["a"]) == ("accept", "defer")
