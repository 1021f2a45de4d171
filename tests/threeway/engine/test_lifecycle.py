"""What runs do over time. The oracle covers the general case; these are the named ones."""

import hashlib
from datetime import datetime

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import threeway
from tests.support import HEAD, SCREEN

BUREAU = """
evidence bureau = file("bureau/*.csv") key id
stage screen {
    evaluate bureau.rating
    accept >= 700
    reject <= 550 because "LOW"
}
"""


def test_the_views_have_their_documented_columns(project):
    summary = project.define(items="id,score,secret\na,0.5,hush\n").run()
    assert project.query("FROM decisions") == [
        ("a", "defer", "screen", "boundary", 0.5, None, None, 1, 1, *[datetime(2026, 3, 1)] * 2)
    ]
    names = [row[0] for row in project.query("DESCRIBE decision_log")]
    assert " ".join(names) == (
        "id decision decided_by reason score waiting_for previous event run decided_at"
        " deferred_since"
    )
    digest = hashlib.sha256(project.spec.read_bytes()).hexdigest()
    assert project.query("SELECT run, kind, spec_sha256, seal FROM runs") == [
        (1, "run", digest, summary.seal)
    ]
    assert b"hush" not in project.ledger.read_bytes()


def test_each_source_is_recorded(project):
    items = "id,score\na,0.5\nb,1\n"
    project.define(items=items).run(1)
    assert project.run(2).sources[0].unchanged
    entry = ("items.csv", len(items), 2, hashlib.sha256(items.encode()).hexdigest())
    assert project.query("SELECT path, bytes, rows, sha256 FROM ledger_sources") == [entry] * 2


def test_evidence_is_kept_whether_it_is_early_or_late(project):
    early = project.write("bureau/1.csv", "id,rating\nb,710\n")
    project.define(BUREAU, "id\na\n").run(1)
    early.unlink()
    project.write("items.csv", "id\nb\n")
    project.run(2)
    assert project.decisions("decision, reason") == {
        "a": ("defer", "missing: bureau.rating"),
        "b": ("accept", None),
    }
    late = project.write("bureau/2.csv", "id,rating\nb,500\n")
    summary = project.run(3)
    assert (summary.events, summary.left_as_they_are, summary.left_despite_changes) == (0, 1, 1)
    late.unlink()
    threeway.reopen(project.spec, "b", reason="new report", as_of="2026-03-04")
    project.run(5)
    assert project.decisions("decision, reason")["b"] == ("reject", "LOW")


def test_a_deadline_is_due_exactly_and_needs_no_data(project):
    project.define(SCREEN + 'resolve { after 36 hours: reject because "LATE" }', "id,score\na,.5\n")
    project.run(1)
    assert threeway.run(project.spec, as_of="2026-03-02T11:59:59.999999").events == 0
    assert threeway.run(project.spec, as_of="2026-03-02T14:00+02:00").events == 1
    assert project.decisions("decided_by, reason, previous") == {"a": ("resolve", "LATE", "defer")}


def test_a_deadline_can_count_from_a_column(project):
    spec = (
        SCREEN + 'column applied: date("%d/%m/%Y")\nresolve { after 2 days from applied: reject }'
    )
    project.define(spec, "id,score,applied\na,.5,27/02/2026\nb,.5,01/03/2026\nc,.5,\n").run(1)
    assert project.decisions() == {"a": "reject", "b": "defer", "c": "defer"}
    project.run(3)
    assert project.decisions() == {"a": "reject", "b": "reject", "c": "defer"}


@pytest.mark.parametrize(("old", "new"), [("9", "10"), ("2026-01-31", "2026-02-01T08:00")])
def test_a_late_older_row_does_not_win(project, old, new):
    head = HEAD.replace("key id", "key id latest by seen")
    project.define(items=f"id,score,seen\na,0.1,{old}\na,0.5,{new}\n", head=head).run(1)
    project.write("items.csv", f"id,score,seen\na,0.9,{old}\n")
    assert project.run(2).events == 0
    assert project.decisions("score") == {"a": 0.5}


def test_a_column_that_was_never_stored_is_not_an_empty_one(project):
    project.define(items="id,score,debt\na,0.5,9\nb,0.5,\n").run(1)
    project.define("stage s { accept when coalesce(debt, 0) < 1 }", "id,debt\nb,\n").run(2)
    assert project.decisions("decision, reason") == {
        "a": ("defer", "not seen: debt"),
        "b": ("accept", None),
    }


def test_evidence_on_a_column_that_was_never_stored_is_not_absent(project):
    project.define(items="id,score\na,0.5\n").run(1)
    spec = 'evidence ban = file("ban.csv") key who on who\nstage s { accept when not arrived(ban) }'
    project.define(spec, "id,who\n").run(2)
    assert project.decisions() == {"a": "defer"}


def test_reconsider_follows_the_meaning_of_the_spec_not_its_layout(project):
    spec = "let bar = 0.8\nreconsider\n" + SCREEN.replace("0.8", "bar")
    spec += "resolve { after 1 days: reject }"
    project.define(spec, "id,score\na,0.85\nb,0.5\n").run(1)
    project.run(2)
    assert project.define("# A comment.\n\n" + spec).run(3).events == 0
    project.run(4, settings={"bar": 0.9})
    assert project.decisions() == {"a": "defer", "b": "reject"}
    project.assert_sound()


def test_a_key_is_the_same_in_any_format(project):
    project.define(items="id,score\n42,0.5\n7,0.5\n").run(1)
    pq.write_table(pa.table({"ID": [42], "Score": [0.9]}), project.folder / "next.parquet")
    project.run(2, sources={"rows": project.folder / "next.parquet"})
    project.run(3, sources={"rows": pa.table({"id": [7.0], "score": [0]})})
    assert project.decisions() == {"42": "accept", "7": "reject"}


def test_renaming_the_key_renames_it_in_the_views(project):
    project.define(items="id,score\na,0.5\n").run(1)
    project.define(items="run,score\na,0.9\n", head=HEAD.replace("key id", "key run"))
    project.run(2, rename_key=True)
    assert project.query("SELECT item_run, decision, run FROM decisions") == [("a", "accept", 2)]
    project.assert_sound()


def test_an_empty_inbox_is_a_day_without_news(project):
    head = HEAD.replace("items.csv", "inbox/*.csv")
    project.define(SCREEN + "resolve { after 1 days: reject }", head=head)
    assert "there is no file" in project.cli("run").stderr
    today = project.write("inbox/1.csv", "id,score\na,0.5\n")
    project.run(1)
    today.unlink()
    assert project.run(2).totals["reject"] == 1


def test_a_table_is_a_source(project):
    with duckdb.connect(project.folder / "shop.duckdb") as shop:
        shop.execute("CREATE VIEW open AS SELECT 1 AS id, 0.8 AS score")
    project.define(head='decision d\nitems rows = table("shop.duckdb", "open") key id\n').run()
    assert project.decisions() == {"1": "accept"}


def test_set_changes_a_constant_and_is_recorded(project):
    spec = 'let region = "EU"\nlet bar = 1\nstage s { accept when r = region and score > bar }'
    project.define(spec, "id,r,score\na,US,0\n")
    assert project.json("run", "--set", "region=US", "--set", "bar=-1")["totals"]["accept"] == 1
    assert threeway.explain(project.spec, "a").events[0].settings == {"region": "US", "bar": "-1"}


CHANCE = "stage s {\n evaluate chance of bad score\n accept <= 0.1\n}"
FAILURES = {
    "syntax": ({"d.3wd": HEAD + "stage s { accept when }"}, [], "d.3wd:3:23"),
    "type": ({"d.3wd": HEAD + 'stage s { accept when score > 1 or score = "x" }'}, [], "d.3wd:3:"),
    "renamed": ({"d.3wd": HEAD.replace(" d\n", " e\n") + SCREEN}, ["--ledger", "{}"], "not of `e`"),
    "wider key": ({"d.3wd": HEAD.replace("id", "id, x") + SCREEN}, [], "key columns"),
    "empty key": (
        {"items.csv": "id,score\nb,1\n,1\n"},
        [],
        "line 3, column `id`: the key is empty",
    ),
    "extra cell": ({"items.csv": "id,score\nb,1\nc,1,1\n"}, [], "line 3"),
    "no column": ({"items.csv": "id,scor\nb,1\n"}, [], "did you mean `scor`"),
    "no file": ({}, ["--source", "rows=nowhere.csv"], "no file nowhere.csv"),
    "no source": ({}, ["--source", "row=x.csv"], "did you mean `rows`"),
    "no let": ({}, ["--set", "x=1"], "no such `let`"),
    "earlier": ({}, ["--as-of", "2026-02-01"], "earlier than"),
    "not a time": ({}, ["--as-of", "01/03/2026"], "ISO 8601"),
    "chance": ({"d.3wd": HEAD + CHANCE, "items.csv": "id,score\nb,0\nc,70\n"}, [], "item `c`"),
    "overlap": (
        {"d.3wd": HEAD + SCREEN.replace("0.2", "low"), "items.csv": "id,score,low\nb,0,0.8\n"},
        [],
        "item `b`: the accept and reject regions overlap",
    ),
    "one class": (
        {
            "d.3wd": HEAD + 'history h = file("items.csv") bad when id = "z"\n'
            "stage s {\n evaluate rough(h, on: [id], min_support: 1)\n accept >= 1\n}"
        },
        [],
        "all 1 of its cases are good",
    ),
}


@pytest.mark.parametrize(("files", "options", "message"), FAILURES.values(), ids=FAILURES)
def test_a_failed_run_names_the_cause_and_changes_nothing(project, files, options, message):
    project.define(items="id,score\na,0.5\n").run(1)
    before = project.contents()
    for name, text in files.items():
        project.write(name, text)
    result = project.cli("run", *(option.format(project.ledger) for option in options))
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert project.contents() == before


def test_with_json_a_failure_is_a_document_too(project):
    assert "no file" in project.define().json("run")["error"]


def test_status_groups_the_deferred_by_reason_and_age(project):
    project.define(items="id,score\na,0.5\nb,\nc,1\n").run(1)
    project.write("items.csv", "id,score\nd,0.5\n")
    project.run(8)
    status = project.json("status")
    assert status["totals"] == {"accept": 1, "reject": 0, "defer": 3}
    assert [(w["reason"], w["count"]) for w in status["waiting"]] == [
        ("boundary", 2),
        ("missing: score", 1),
    ]
    assert list(status["ages"].values()) == [1, 0, 2, 0]


def test_compile_prints_sql_that_decides_the_same(project):
    compiled = threeway.compile(project.define().spec)
    assert compiled.steps[0] == "open ledger"
    with duckdb.connect() as database:
        database.execute('CREATE TABLE subjects AS SELECT unnest([0.9, 0.5, 0]) AS "rows.score"')
        decided = [row[0] for row in database.execute(compiled.sql).fetchall()]
    assert decided == ["accept", "defer", "reject"]
    assert not project.ledger.exists()
