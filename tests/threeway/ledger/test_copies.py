"""Other clients beside a run, and ledgers that are moved, copied or backed up."""

import shutil
import subprocess
import sys
from contextlib import contextmanager

import duckdb
import pytest

import threeway
from tests.support import Project, day
from threeway.ledger import Chain

CLIENT = """
import duckdb, sys
client = duckdb.connect(sys.argv[1], sys.argv[2] == "True")
for query in sys.stdin:
    print(client.execute(query).fetchall(), flush=True)
"""
COUNT = "SELECT count(*) FROM decisions"


def items(count):
    return "id,score\n" + "".join(f"k{n},{n % 10 / 10}\n" for n in range(count))


@pytest.fixture
def project(tmp_path, small_segments):
    project = Project(tmp_path / "it's [here]=1").define(items=items(10))
    project.run(1)
    return project


def add_items(project, count, on):
    project.write("items.csv", items(count))
    return project.run(on, resources=threeway.Resources(wait=0))


@contextmanager
def client_of(ledger, read_only):
    """A plain DuckDB client in another process and folder."""
    command = [sys.executable, "-c", CLIENT, ledger, str(read_only)]
    with subprocess.Popen(command, stdin=-1, stdout=-1, text=True, cwd="/") as client:

        def ask(query):
            print(query, file=client.stdin, flush=True)
            return client.stdout.readline().strip()

        ask("SELECT 1")
        yield ask


@pytest.mark.parametrize("read_only", [True, False])
def test_a_client_blocks_no_command_and_keeps_its_runs(project, read_only):
    with client_of(project.ledger, read_only) as ask:
        assert threeway.status(project.spec, resources=threeway.Resources(wait=0)).run == 1
        for on, count in enumerate((13, 16, 30), 2):  # which packs rows, and writes segments
            add_items(project, count, on)
        assert ask(COUNT) == "[(10,)]"
        assert project.query(COUNT) == [(30,)]
    project.assert_sound()


def test_a_run_blocks_no_reader_and_shows_nothing_before_its_commit(project):
    seen = []

    def look(_):
        with client_of(project.ledger, False) as ask:
            seen.append((ask(COUNT), threeway.status(project.spec).run))

    project.write("items.csv", items(20))
    project.run(2, on_step=look)
    assert set(seen) == {("[(10,)]", 1)}


def test_the_caller_may_hold_the_ledger_too(project):
    with duckdb.connect(project.ledger) as mine:
        assert add_items(project, 20, 2).new_items == 10
        assert len(threeway.decisions(project.spec)) == 20
        assert mine.sql(COUNT).fetchall() == [(10,)]


def test_a_client_that_writes_keeps_its_view_and_stops_no_run(project):
    with client_of(project.ledger, False) as ask:
        ask("CREATE VIEW mine AS FROM runs")
        add_items(project, 20, 2)
    with client_of(project.ledger, False) as ask:
        add_items(project, 30, 3)
        ask("CREATE VIEW too_late AS FROM runs")
        add_items(project, 40, 4)
    assert project.query("SELECT count(*) FROM mine") == [(4,)]
    project.assert_sound()


@pytest.mark.parametrize("mend", ["relink", "run"])
def test_a_ledger_that_is_moved_whole_works_at_once(project, tmp_path, mend):
    seal, moved = threeway.status(project.spec).seal, Project(tmp_path / "there")
    project.folder.rename(moved.folder)
    moved.assert_sound()
    assert len(threeway.decisions(moved.spec)) == 10
    assert threeway.explain(moved.spec, "k9").decision == "accept"
    assert "`threeway relink`" in moved.cli("verify").stdout
    with pytest.raises(duckdb.IOException):
        moved.query(COUNT)
    assert moved.cli(mend).exit_code == 0
    assert moved.query(COUNT) == [(10,)]
    verified = threeway.verify(moved.spec, seal=seal)
    assert (verified.ok, verified.linked_to, verified.runs) == (True, None, 1 + (mend == "run"))


@pytest.mark.parametrize("command", ["verify", "status", "run", "replay", "relink", "backup"])
def test_a_catalog_alone_says_what_it_lacks(project, tmp_path, command):
    alone = Project(tmp_path / "alone").define(items=items(10))
    shutil.copy(project.ledger, alone.ledger)
    result = alone.cli(command, *[tmp_path / "backup"] * (command == "backup"))
    assert result.exit_code == (1 if command in ("verify", "backup") else 2)
    assert str(alone.folder / "d.ledger.duckdb.segments") in result.output
    assert not list(tmp_path.glob("backup/*.duckdb"))


def test_a_backup_works_with_the_original_gone_and_follows_an_erase(project, tmp_path):
    copy = Project(tmp_path / "backups" / "night")
    project.ledger.chmod(0o600)
    backed_up = []
    project.write("items.csv", items(20))
    project.run(2, on_step=lambda _: backed_up.append(threeway.backup(project.spec, copy.folder)))
    assert {one.run for one in backed_up} == {1}
    erased = threeway.erase(project.spec, "k9", as_of=day(2))
    assert project.json("backup", copy.folder)["seal"] == erased.seal
    shutil.rmtree(project.folder)
    paths = [path for path in copy.folder.rglob("*") if path.is_file()]
    assert [path for path in paths if path.suffix != ".parquet"] == [copy.ledger]
    assert {path.stat().st_mode & 0o777 for path in paths} == {0o600}
    assert not any(b"\x02\x00\x00\x00k9" in path.read_bytes() for path in paths)
    assert len(paths) == 1 + copy.query("SELECT count(DISTINCT number) FROM ledger_segments")[0][0]
    assert copy.query(COUNT) == [(19,)]
    assert threeway.verify(copy.ledger).linked_to is None
    assert threeway.replay(copy.ledger).mismatches == 0


def test_a_backup_replaces_nothing_but_an_earlier_state_of_its_ledger(project, tmp_path):
    other = Project(tmp_path / "other").define(items=items(11))
    other.run(1)
    for folder in other.folder, project.folder:
        before = Project(folder).ledger.read_bytes()
        assert project.cli("backup", folder).exit_code == 2
        assert Project(folder).ledger.read_bytes() == before
    other.assert_sound()


def test_a_damaged_ledger_does_not_replace_its_backup(project, tmp_path):
    copy = threeway.backup(project.spec, tmp_path / "backup")
    add_items(project, 20, 2)
    max(project.folder.glob("*.segments/*")).write_bytes(b"rot")
    result = project.cli("backup", tmp_path / "backup")
    assert (result.exit_code, "does not verify" in result.stderr) == (1, True)
    assert threeway.verify(copy.ledger).seal == copy.seal


def test_a_backup_folder_that_cannot_be_made_is_an_error(project):
    result = project.cli("backup", project.folder / "items.csv")
    assert (result.exit_code, "items.csv: File exists" in result.stderr) == (2, True)


@pytest.mark.parametrize("command", ["verify", "backup"])
def test_an_erase_meanwhile_is_not_taken_for_damage(project, tmp_path, monkeypatch, command):
    segments, erased = Chain._segments, []

    def after_an_erase(chain):
        monkeypatch.undo()
        erased.append(threeway.erase(project.spec, "k9", as_of=day(2)))
        return segments(chain)

    monkeypatch.setattr(Chain, "_segments", after_an_erase)
    folder = [tmp_path / "backup"] * (command == "backup")
    assert project.json(command, *folder)["seal"] == erased[0].seal


def test_an_erase_after_a_restore_leaves_no_stray_copy(project, tmp_path, caplog):
    threeway.backup(project.spec, tmp_path / "backup")
    threeway.erase(project.spec, "k1", as_of=day(2))
    shutil.copytree(tmp_path / "backup", project.folder, dirs_exist_ok=True)
    with pytest.raises(threeway.ThreewayError, match=r"nothing was erased.*stray-1"):
        threeway.erase(project.spec, "k9", as_of=day(2))
    project.run(2)
    assert "stray-1" in caplog.text
    shutil.rmtree(f"{project.ledger}.segments-stray-1")
    left = project.folder / f"{project.ledger.name}.tmp" / "threeway-killed"
    left.mkdir(parents=True)
    (left / "scratch_2.duckdb").write_bytes(b"\x02\x00\x00\x00k9")
    threeway.erase(project.spec, "k9", as_of=day(2))
    paths = [path for path in project.folder.rglob("*") if path.is_file()]
    assert not any(b"\x02\x00\x00\x00k9" in path.read_bytes() for path in paths)


def test_a_table_in_a_schema_of_the_users_is_not_the_ledgers(project):
    project.tamper("CREATE SCHEMA mine; CREATE TABLE mine.ledger_notes AS SELECT 1 AS note")
    assert threeway.verify(project.spec).ok


def test_another_spec_reads_the_latest_run_though_the_caller_holds_an_older_one(project, tmp_path):
    head = f'decision e\nitems things = table("{project.ledger}", "decisions") key id\n'
    downstream = Project(tmp_path / "downstream").define(
        "stage all { accept when true }", head=head
    )
    with duckdb.connect(project.ledger, read_only=True):
        add_items(project, 20, 2)
        assert downstream.run(2).new_items == 20
