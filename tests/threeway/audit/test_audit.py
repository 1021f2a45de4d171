"""explain, replay, verify and diff."""

import shutil
from datetime import datetime

import duckdb
import pytest

import threeway
from tests.support import SCREEN, Project

SPEC = """
evidence bureau = file("bureau.csv") key id
history past = file("past.csv") good when repaid
let bar = 700
losses cost {
           | good | bad
    accept | 0    | 6 * amount
    defer  | 1 * amount | 2 * amount
    reject | 4 * amount | 0
}
stage policy { reject when age < 18 because "UNDER_AGE" }
stage screen {
    evaluate rough(past, on: [job], min_support: 2)
    thresholds from cost
}
stage rating {
    evaluate bureau.rating
    accept >= bar
}
resolve { after 7 days: min_cost(screen, cost) }
"""


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("audited"))
    project.write("past.csv", "job,repaid\nx,1\nx,1\ny,1\ny,0\nz,0\nz,0\n")
    project.define(SPEC, "id,age,job,amount\nkid,17,x,1\nsafe,30,x,1\nb,30,y,10\nc,30,y,10\n").run(
        1
    )
    project.write("bureau.csv", "id,rating\nb,720\nc,650\nsafe,100\n")
    project.run(2)
    project.write("items.csv", "id,age,job,amount\nd,30,y,5\n")
    project.run(3)
    return project


@pytest.fixture
def audited(original, project):
    shutil.copytree(original.folder, project.folder, dirs_exist_ok=True)
    return project


def test_explain_works_through_each_event(audited):
    first, second = threeway.explain(audited.spec, "b").events
    assert (first.values["bureau.rating"], second.values["bureau.rating"]) == (None, 720)
    assert [(s.stage, s.outcome, s.score) for s in second.stages] == [
        ("policy", "passed", None),
        ("screen", "passed", 0.5),
        ("rating", "accepted", 720),
    ]
    notes = second.stages[1].notes
    assert [notes[f"expected loss of {a}"] for a in ("accept", "defer", "reject")] == [30, 15, 20]
    assert notes["accept from a chance of good of"] == pytest.approx(0.8)
    assert notes["reject up to a chance of good of"] == pytest.approx(0.4)
    assert second.stages[2].notes["accept >="] == 700


def test_explain_names_the_rule_and_the_strategy(audited):
    assert "1: reject when age < 18" in audited.cli("explain", "kid").stdout
    audited.run(8)
    [line] = threeway.explain(audited.spec, "c").events[-1].strategies
    assert (line.line, line.decision) == ("after 7 days: min_cost(screen, cost)", "reject")


def test_explain_says_what_would_settle_an_item(audited):
    near, waiting = (threeway.explain(audited.spec, key).outlook for key in "cd")
    assert near.distances["rating"] == {"accept": 50}
    assert near.distances["screen"] == pytest.approx({"accept": 0.3, "reject": 0.1})
    assert near.next_deadline == datetime(2026, 3, 8)
    assert (waiting.waiting_for, waiting.held_by) == (
        "bureau",
        {"rating": "missing: bureau.rating"},
    )
    assert audited.cli("explain", "nobody").exit_code == 2


def test_an_audit_needs_only_the_ledger(audited):
    for source in audited.folder.glob("*.csv"):
        source.unlink()
    audited.define("stage broken {")
    assert audited.json("replay") == {"runs": 3, "replayed": 7, "mismatches": 0, "examples": []}
    assert audited.json("replay", "--run", 1)["replayed"] == 4
    audited.spec.unlink()
    assert threeway.verify(audited.ledger).ok
    assert threeway.explain(audited.ledger, "kid").decision == "reject"


def test_replay_never_runs_the_stored_sql(audited):
    stored = "sha256 IN (SELECT sql_sha256 FROM ledger_runs)"
    audited.tamper(f"UPDATE ledger_texts SET content = 'SELECT error(1)' WHERE {stored}")
    assert threeway.replay(audited.spec).mismatches == 0


@pytest.mark.parametrize(
    "edit",
    [
        "UPDATE ledger_first_events SET verdict = verdict + 1 WHERE event = 1",
        "DELETE FROM ledger_first_events WHERE event = 1",
        "INSERT INTO ledger_first_events FROM ledger_first_events WHERE event = 1",
        """UPDATE ledger_facts_1 SET "age:number" = 18 WHERE key_1 = 'kid'""",
    ],
)
def test_replay_names_the_item_that_does_not_follow(audited, edit):
    audited.tamper(edit)
    result = audited.cli("replay", "--run", 1)
    assert result.exit_code == 1
    assert "run 1, item kid" in result.stdout


def edits_of(table, columns, run):
    one = f"rowid = (SELECT min(rowid) FROM {table} WHERE run = {run})"
    yield f"DELETE FROM {table} WHERE {one}"
    yield f"INSERT INTO {table} FROM {table} WHERE {one}"
    for name, kind, *_ in columns:
        others = {"VARCHAR": ("'x'", "'y'"), "TIMESTAMP": ("'2020-01-01'", "'2020-01-02'")}
        first, second = others.get(kind, (0, 1))
        other = f'CASE WHEN "{name}" = {first} THEN {second} ELSE {first} END'
        if name != "run":
            yield f'UPDATE {table} SET "{name}" = {other} WHERE {one}'


def test_verify_names_the_run_of_any_changed_added_or_removed_row(original, audited):
    tried = 0
    for table, rows in filter(lambda pair: pair[1], original.contents().items()):
        run = min(rows[-1][0], 2) if table == "ledger_runs" else rows[-1][0]
        for edit in edits_of(table, original.query(f"DESCRIBE {table}"), run):
            shutil.copy(original.ledger, audited.ledger)
            audited.tamper(edit)
            assert run in {breach.run for breach in threeway.verify(audited.spec).breaches}, edit
            tried += 1
    assert tried > 70


@pytest.mark.parametrize(
    "edit",
    [
        "DROP TABLE ledger_sources",
        "DELETE FROM ledger_runs",
        "DELETE FROM ledger_runs WHERE run = 3",
        "UPDATE ledger_first_events SET run = NULL WHERE event = 1",
        "ALTER TABLE ledger_first_events ADD COLUMN extra INTEGER[] DEFAULT [1]",
        "ALTER TABLE ledger_first_events DROP COLUMN run",
        "DROP VIEW runs",
        "CREATE OR REPLACE VIEW decisions AS FROM decision_log WHERE event > 1",
    ],
)
def test_verify_finds_a_changed_structure(audited, edit):
    audited.tamper(edit)
    assert audited.cli("verify").exit_code == 1


def test_only_a_kept_seal_shows_that_a_ledger_was_cut_short(audited):
    seals = dict(audited.query("SELECT run, seal FROM runs"))
    assert audited.json("verify", "--seal", seals[2])["sealed_run"] == 2
    for table in audited.contents():
        audited.tamper(f"DELETE FROM {table} WHERE run = 3")
    assert audited.json("verify")["ok"]
    assert audited.cli("verify", "--seal", seals[3]).exit_code == 1


def test_a_digest_does_not_depend_on_how_rows_are_batched_or_stored(project):
    rows = (
        "SELECT n AS id, if(n % 7 = 0, NULL, 0e0 * (n % 3 - 1)) AS score FROM range(3e5::INT) t(n)"
    )
    duckdb.execute(f"COPY ({rows}) TO '{project.folder}/items.parquet'")
    project.define(items="id,score\na,1\n").run(1)
    project.run(2, sources={"rows": project.folder / "items.parquet"})
    assert threeway.verify(project.spec, resources=threeway.Resources(threads=1)).ok
    threeway.erase(project.spec, "a", as_of="2026-03-03")
    project.assert_sound()


def test_diff_of_the_same_spec_is_empty_even_after_deadlines_and_late_evidence(audited):
    audited.run(9)
    (audited.folder / "past.csv").unlink()
    result = threeway.diff(audited.spec)
    assert (result.changes, result.unchanged, result.undetermined) == ([], 5, 0)


def test_diff_counts_and_prices_each_change_and_writes_nothing(audited):
    before = audited.ledger.read_bytes()
    lower, higher = (audited.json("diff", "--set", f"bar={bar}")["changes"] for bar in (600, 800))
    assert lower == [
        {"from": "defer", "to": "accept", "count": 1, "examples": ["c"], "expected_loss": 15}
    ]
    assert [(c["from"], c["to"], c["expected_loss"]) for c in higher] == [("accept", "defer", -15)]
    assert audited.ledger.read_bytes() == before


@pytest.mark.parametrize(
    "edit",
    [
        "stage more { reject when debt > 0 }",
        'evidence x = file("x.csv") key id\nstage more { reject when x.debt > 0 }',
    ],
)
def test_diff_does_not_guess_what_the_ledger_never_stored(project, edit):
    project.define(items="id,score\na,0.9\nb,0.5\n").run()
    result = threeway.diff(project.define(SCREEN + edit).spec)
    assert (result.changes, result.unchanged, result.undetermined) == ([], 1, 1)
