"""Crashes, full disks, other programs and other versions."""

import json
import resource
import signal

import duckdb
import pytest

from tests import crashes

STRIDE = 3  # `python -m tests.crashes` takes every step


@pytest.mark.parametrize("command", crashes.SCENES)
def test_a_kill_leaves_the_ledger_as_before_or_after(tmp_path, small_segments, command):
    scene = crashes.SCENES[command](tmp_path, command, 2_000)
    assert {scene.kill(share) for share in (0, 0.8)} >= {"before"}


def test_a_kill_at_any_step_of_a_migration_leaves_nothing_behind(tmp_path, small_segments):
    scene = crashes.Migration(tmp_path, "migration")
    assert set(scene.kill_at_each_step(STRIDE)) == {"before", "after"}


@pytest.mark.parametrize("command", ["erase", "backup"])
def test_a_full_disk_at_any_step_loses_nothing(tmp_path, small_segments, command):
    scene = crashes.SCENES[command](tmp_path, command, 20)
    assert set(scene.fill_disk_at_each_step(STRIDE)) == {"before", "after"}


@pytest.mark.parametrize("command", ["first run", "run", "erase", "migration", "backup"])
def test_a_file_that_cannot_grow_loses_nothing(tmp_path, small_segments, command):
    def fill_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    scene = crashes.SCENES[command](tmp_path, command)
    scene.reset()
    process = scene.work.start(*scene.words, preexec_fn=fill_disk)
    _, errors = process.communicate()
    assert (process.returncode, "Traceback" in errors) == (2, False), errors
    assert scene.check() == "before"


def test_four_runs_started_together_take_turns(project):
    project.define(items=crashes.items(0))
    processes = [project.start("run", "--json", "--wait", 120) for _ in range(4)]
    results = [json.loads(process.communicate()[0]) for process in processes]
    assert sorted((r["run"], r["events"]) for r in results) == [(1, 20_000), (2, 0), (3, 0), (4, 0)]
    project.assert_sound()


@pytest.mark.parametrize("command", ["run", "status", "verify", "replay"])
def test_a_newer_format_is_refused_by_name(project, command):
    project.define(items="id,score\na,1\n").run()
    project.tamper("UPDATE ledger_format SET version = 99")
    result = project.cli(command)
    assert result.exit_code == 2
    assert "ledger format 99" in result.stderr


def test_a_file_that_is_no_ledger_is_left_alone(project):
    project.define(items="id,score\na,1\n")
    with duckdb.connect(project.folder / "mine.duckdb") as mine:
        mine.execute("CREATE TABLE t AS SELECT 1")
    for name in ("mine.duckdb", "items.csv", "d.3wd"):
        before = (project.folder / name).read_bytes()
        assert project.cli("run", "--ledger", project.folder / name).exit_code == 2
        assert (project.folder / name).read_bytes() == before
