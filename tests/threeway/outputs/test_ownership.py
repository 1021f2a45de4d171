"""An output belongs to one ledger, at one run."""

import csv
import json
import shutil

import duckdb
import pytest

import threeway
from tests.support import HEAD, SCREEN, Project, day
from threeway.outputs import Delivery

OUTPUTS = {
    "file": 'output file("out/now.csv")',
    "changes": 'output changes file("out/c-{run}.csv")',
    "folders": 'output changes file("out/{run}/c.csv")',
    "table": 'output table("out/w.duckdb", "now")',
    "changes table": 'output changes table("out/w.duckdb", "c_{run}")',
}
CHANGES = [kind for kind in OUTPUTS if kind not in ("file", "table")]
every_kind = pytest.mark.parametrize("kind", OUTPUTS)


def look(project, take=False):
    """What a consumer finds: by file or table, the rows' (id, run, event)."""
    found = {}
    for path in sorted(project.folder.glob("out/**/*.csv")):
        rows = csv.DictReader(path.read_text().splitlines())
        name = path.relative_to(project.folder / "out").as_posix()
        found[name] = [(row["id"], int(row["run"]), int(row["event"])) for row in rows]
        if take:
            path.unlink()
    for path in project.folder.glob("out/*.duckdb"):
        with duckdb.connect(path) as out:
            for (name,) in out.sql("SELECT name FROM (SHOW ALL TABLES)").fetchall():
                found[name] = out.sql(f"SELECT id, run, event FROM {name}").fetchall()
                if take:
                    out.sql(f"DROP TABLE {name}")
    return found


def production(project, kind):
    """Two runs, with a backup after the first."""
    project.define(SCREEN + OUTPUTS[kind], "id,score\na,0.5\n").run(1)
    shutil.copy(project.ledger, project.folder / "backup")
    project.write("items.csv", "id,score\nb,0.9\n")
    project.run(2)
    project.write("items.csv", "id,score\nc,0.1\n")


def on_a_copy(project):
    return ["--ledger", shutil.copy(project.ledger, project.folder / "trial.duckdb")]


def on_a_fresh_ledger(project):
    return ["--ledger", project.folder / "trial.duckdb"]


def restored(project):
    shutil.copy(project.folder / "backup", project.ledger)
    return []


def deleted(project):
    project.ledger.unlink()
    return []


def renamed(project):
    project.write("d.3wd", project.spec.read_text().replace("decision d", "decision e"))
    return []


MISHAPS = [on_a_copy, on_a_fresh_ledger, restored, deleted, renamed]


@every_kind
@pytest.mark.parametrize("mishap", MISHAPS)
def test_another_ledger_stops_until_it_adopts(project, kind, mishap):
    production(project, kind)
    delivered = look(project, take=kind in CHANGES)
    options, before = mishap(project), look(project)
    result = project.cli("run", *options, "--as-of", day(3))
    assert (result.exit_code, look(project)) == (2, before)
    assert "d.3wd:8" in result.stderr
    assert "--adopt-outputs" in result.stderr

    for on, more in (3, ["--adopt-outputs"]), (4, []):
        result = project.cli("run", *options, "--as-of", day(on), *more)
        assert result.exit_code == 0, result.stderr
    now = look(project)
    assert sum(key == "c" for rows in now.values() for key, *_ in rows) == 1
    if kind in CHANGES:
        assert not now.keys() & delivered.keys()
        assert [row for rows in now.values() for row in rows] == [("c", 3, 3)]
    assert project.cli("verify", *options).exit_code == 0
    assert project.cli("replay", *options).exit_code == 0


@pytest.mark.parametrize("mishap", [on_a_copy, on_a_fresh_ledger, restored, renamed])
def test_a_current_table_that_was_dropped_is_still_not_free(project, mishap):
    production(project, "table")
    look(project, take=True)
    assert (project.cli("run", *mishap(project)).exit_code, look(project)) == (2, {})


@pytest.mark.parametrize("mishap", [on_a_copy, on_a_fresh_ledger, restored, renamed])
def test_a_consumer_may_take_the_whole_folder(project, mishap):
    production(project, "changes")
    shutil.rmtree(project.folder / "out")
    assert (project.cli("run", *mishap(project)).exit_code, look(project)) == (2, {})


@pytest.mark.parametrize("mishap", [on_a_copy, restored])
def test_a_person_cannot_deliver_from_another_ledger(project, mishap):
    production(project, "changes")
    options, before = mishap(project), look(project)
    answers = project.write("r.csv", "id,decision\na,accept\n")
    for words in (
        ["review", answers, "--by", "x"],
        ["withdraw", "a", "--reason", "x"],
        ["erase", "a"],
    ):
        assert "--adopt-outputs" in project.cli(*words, *options).stderr
    assert look(project) == before


def test_adopting_is_recorded_and_shuts_out_the_old_ledger(project):
    production(project, "file")
    [(seal,)] = project.query("SELECT seal FROM runs WHERE run = 2")
    moved = Project(project.folder)
    moved.ledger = on_a_copy(project)[1]
    project.run(3, ledger=moved.ledger, adopt_outputs=True)
    [(details,)] = moved.query("SELECT details FROM ledger_runs WHERE run = 3")
    assert json.loads(details)["adopted_outputs"] == [
        {"path": "out/now.csv", "table": "", "run": 2, "seal": seal}
    ]
    assert project.cli("run").exit_code == 2


def test_a_run_missing_from_the_ledger_is_not_taken_for_a_skipped_number(project):
    production(project, "changes")
    project.run(3)
    project.tamper("DELETE FROM ledger_runs WHERE run = 2")
    assert "run 2, ledger_runs: the run is missing" in project.cli("verify").stdout


@every_kind
@pytest.mark.parametrize("carry", [shutil.move, shutil.copytree])
def test_a_whole_folder_may_move(tmp_path, kind, carry):
    production(Project(tmp_path / "here"), kind)
    there = Project(carry(tmp_path / "here", tmp_path / "there"))
    assert there.run(3).run == 3


def test_a_copied_folder_does_not_own_outputs_outside_it(tmp_path):
    here = Project(tmp_path / "here")
    here.define(f'{SCREEN}output file("{tmp_path.as_posix()}/o.csv")', "id,score\na,1\n").run(1)
    there = Project(shutil.copytree(here.folder, tmp_path / "there"))
    assert "belongs to the ledger" in there.cli("run").stderr
    here.run(2)


@pytest.mark.parametrize(("kind", "removed"), [("file", "out/now.csv"), ("changes", "out")])
def test_removing_the_ledger_and_its_outputs_starts_afresh(project, kind, removed, monkeypatch):
    production(project, kind)
    project.ledger.unlink()
    path = project.folder / removed
    shutil.rmtree(path) if path.is_dir() else path.unlink()
    with monkeypatch.context() as patch:
        patch.setattr(Delivery, "publish", lambda _: None)
        project.run(3)
    assert project.run(4).run == 2


@every_kind
def test_outputs_from_before_markers_are_free(project, kind):
    production(project, kind)
    for marker in project.folder.rglob(".*.owner"):
        marker.unlink()
    before, text = look(project), project.spec.read_text()
    assert (project.cli("run", *renamed(project)).exit_code, look(project)) == (2, before)
    project.write("d.3wd", text + " with [score * 2]")
    project.run(3)


def test_an_output_that_is_not_there_yet_is_free_for_any_ledger(project):
    production(project, "changes")
    project.define(SCREEN + 'output changes file("trial/{run}.csv")\noutput file("t.csv")')
    assert len(project.run(3, ledger=on_a_copy(project)[1]).outputs) == 2


def test_changes_that_are_owed_wait_for_their_own_ledger(project, monkeypatch):
    production(project, "changes")
    look(project, take=True)
    with monkeypatch.context() as patch:
        patch.setattr(Delivery, "publish", lambda _: None)
        project.run(3)
    project.define(SCREEN).run(4, ledger=on_a_copy(project)[1])
    assert look(project) == {}
    project.run(4)
    assert look(project) == {"c-3.csv": [("c", 3, 3)]}


def test_a_table_that_was_committed_is_not_delivered_again(project, monkeypatch):
    """The state after a kill between the table's commit and the removal of its pending file."""
    publish = Delivery.publish

    def publish_and_keep(delivery):
        pending = delivery.destination.pending(delivery.seal)
        kept = pending.read_bytes()
        publish(delivery)
        pending.write_bytes(kept)

    project.define(SCREEN + OUTPUTS["changes table"], "id,score\na,1\n")
    with monkeypatch.context() as patch:
        patch.setattr(Delivery, "publish", publish_and_keep)
        project.run(1)
    assert look(project, take=True) == {"c_1": [("a", 1, 1)]}
    project.run(2)
    assert look(project) == {"c_2": []}
    assert not list(project.folder.glob("out/.*.pending"))


def test_another_letter_case_finds_the_same_ledger(project):
    project.define(items="id,score\na,1\n").run(1)
    project.define(head=HEAD.replace("decision d", "decision D").replace("key id", "key ID"))
    assert (project.run(2).new_items, project.json("status")["run"]) == (0, 2)


def test_another_key_stops_unless_it_is_a_rename(project):
    project.define(items="id,account,score\n1,2,1\n2,1,0\n").run(1)
    project.define(head=HEAD.replace("key id", "key account"))
    page = project.folder / "r.html"
    for words in ["run"], ["erase", "1"], ["diff"], ["queue"], ["report", "--out", page]:
        assert "has the key id, not account" in project.cli(*words).stderr
    project.write("items.csv", "account,score\n1,1\n2,0\n")
    assert project.run(2, rename_key=True).events == 0
    project.run(3)
    assert project.query("SELECT account, decision FROM decisions ORDER BY 1") == [
        ("1", "accept"),
        ("2", "reject"),
    ]
    project.assert_sound()


@pytest.mark.parametrize(("schema", "status"), [("raw", 2), ("main", 0)])
def test_a_source_with_no_schema_never_finds_an_output(project, schema, status):
    with duckdb.connect(project.folder / "db.duckdb") as bank:
        bank.sql(f"CREATE SCHEMA raw; CREATE TABLE {schema}.x AS SELECT 'a' id, 1 score")
    head = 'decision d\nitems rows = table("db.duckdb", "x") key id\n'
    project.define(SCREEN + 'output table("db.duckdb", "risk.X")', head=head)
    assert [project.cli("run").exit_code for _ in range(2)] == [status, status]
    project.define(project.spec.read_text().replace('"x"', f'"{schema}.x"'), head="")
    assert threeway.run(project.spec).totals["accept"] == 1
