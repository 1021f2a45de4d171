"""Databases as outputs: what a table keeps, whose it is, and delivery through faults."""

import itertools
import shutil
import subprocess
import sys

import pytest

import threeway
from tests import faults
from tests.postgres import Proxy
from tests.support import HEAD, ROOT, SCREEN, Project, day
from tests.threeway.databases.loans import CHANGES, CURRENT, TABLE, head, refusal
from threeway.outputs import pending

pytestmark = pytest.mark.usefixtures("quick_connections")
BOTH = f"{SCREEN}{CURRENT}\n{CHANGES}\n"


def current(db):
    return dict(db.psql("SELECT id, decision FROM risk.decisions"))


def assert_delivered_once(db, project):
    events = project.query("SELECT event, id, decision FROM decision_log ORDER BY event")
    assert db.psql("SELECT event, id, decision FROM risk.events ORDER BY event") == [
        tuple(map(str, row)) for row in events
    ]
    assert current(db) == project.decisions()
    assert not list(project.folder.glob(".*.pending"))


def test_decisions_are_replaced_and_changes_appended(db, project, monkeypatch):
    monkeypatch.setattr(pending, "_BATCH_ITEMS", 1)
    db.psql(TABLE)
    assert project.define(BOTH, head=head()).run(1).outputs == [
        "$DB:risk.decisions",
        "$DB:risk.events",
    ]
    db.psql("""CREATE VIEW accepted AS SELECT id FROM risk.decisions WHERE decision = 'accept';
        UPDATE loans SET score = 0.9""")
    project.run(2)
    project.run(3)
    threeway.reopen(project.spec, "c", reason="appeal", as_of=day(4))
    assert db.psql("SELECT id FROM accepted ORDER BY id") == [("a",), ("b",)]
    assert_delivered_once(db, project)


def test_a_table_keeps_its_grants_and_views_when_its_columns_change(pg, project):
    pg.psql(TABLE)
    project.define(BOTH, head=head()).run(1)
    reader = pg.new_role()
    pg.psql(f"""CREATE VIEW wide AS SELECT * FROM risk.decisions;
        GRANT USAGE ON SCHEMA risk TO {reader.user};
        GRANT SELECT ON risk.decisions TO {reader.user};
        INSERT INTO loans VALUES ('d', 0.9, '''; DROP TABLE loans; --\\')""")
    project.define(f"{SCREEN}{CURRENT} with [note]\n{CHANGES} with [note]", head=head()).run(2)
    assert reader.psql("SELECT note FROM risk.decisions WHERE id = 'd'") == [
        ("'; DROP TABLE loans; --\\",)
    ]
    project.define(BOTH, head=head()).run(3)
    project.run(4)
    assert len(pg.psql("SELECT * FROM wide")) == 4
    assert pg.psql("SELECT count(note) FROM risk.events") == [("1",)]
    assert pg.psql("SET TimeZone = 'Asia/Tokyo'; SELECT min(decided_at) FROM wide") == [
        ("2026-03-01 09:00:00+09",)
    ]


def test_every_type_of_value_can_be_written(db, project):
    db.psql(TABLE)
    values = 'score > 0.5, 1.5, 0, as_of, 36 hours, 2 months, null, "é"'
    names = [f"v{n}" for n in range(8)]
    lets = "".join(f"let {n} = {v}\n" for n, v in zip(names, values.split(", "), strict=True))
    shown = ", ".join(names).replace("v2", "due")
    body = f"column due: date\n{lets}{SCREEN}terms {{ cap = 7 }}\n{CURRENT} with [{shown}]"
    project.define(body, head=head("select *, '2026-03-05' as due from loans")).run(1)
    project.run(2)
    [row] = db.psql(f"SELECT cap, {shown} FROM risk.decisions WHERE id = 'a'")
    assert (float(row[0]), row[1] in "t1", row[2:4]) == (7, True, ("1.5", "2026-03-05"))
    assert row[4].startswith("2026-03-01")
    assert row[5:] == ("36:00:00", "2 months", "", "é")


def test_a_column_follows_its_type_or_says_that_it_cannot(db, project):
    db.psql(f"{TABLE}; UPDATE loans SET note = '1'")
    body = f"{SCREEN}{CURRENT} with [note]\n{CHANGES} with [note]\n"
    project.define(f"{body}column note: number", head=head()).run(1)
    db.psql("INSERT INTO loans VALUES ('d', 0.9, '007')")
    assert "so alter its column" in refusal(project.define(f"{body}column note: text", head=head()))
    project.define(f"{SCREEN}{CURRENT} with [note]\ncolumn note: text", head=head()).run(2)
    assert db.psql("SELECT note FROM risk.decisions WHERE id = 'd'") == [("007",)]


def test_a_nul_in_a_text_holds_up_no_delivery(pg, project):
    project.define(f"{SCREEN}{CHANGES} with [note]", head=HEAD.replace(".csv", ".jsonl"))
    project.write("items.jsonl", '{"id": "a", "score": 1, "note": "x\\u0000y"}\n')
    project.run()
    assert pg.psql("SELECT note FROM risk.events") == [("x\ufffdy",)]


def test_an_empty_table_that_an_administrator_made_is_used_with_its_own_types(
    pg, project, monkeypatch
):
    writer = pg.new_role()
    pg.psql(f"""CREATE TABLE loans AS SELECT 7 AS id, 0.9 AS score; CREATE SCHEMA risk;
        CREATE TABLE risk.orders (id integer PRIMARY KEY, score numeric, size bigint);
        GRANT USAGE, CREATE ON SCHEMA risk TO {writer.user};
        GRANT SELECT ON loans TO {writer.user}""")
    monkeypatch.setenv("DB", writer.url)
    body = """evidence e = file("e/*.csv") key id
    let size = score * 10
    stage s { accept when e.fine }
    output requests(e) sql(env("DB"), "risk.orders") with [rows.score, size]"""
    project.define(body, head=head())
    assert "permission denied" in refusal(project)
    pg.psql(f"GRANT SELECT, INSERT ON risk.orders TO {writer.user}")
    columns = pg.psql("SELECT * FROM risk.orders")
    project.run(1)
    assert (columns, pg.psql("SELECT * FROM risk.orders")) == ([], [("7", "0.9", "9")])
    pg.psql("INSERT INTO loans VALUES (8, 0.55)")
    assert "invalid input syntax for type bigint" in refusal(project)


@pytest.mark.parametrize(
    "other",
    [
        "CREATE TABLE risk.decisions AS SELECT * FROM loans",
        "CREATE TABLE risk.decisions (id text)",
        "CREATE VIEW risk.decisions AS SELECT * FROM loans",
    ],
)
def test_a_table_that_is_not_ours_is_left_alone(db, project, other):
    db.psql(f"{'CREATE SCHEMA risk;' * hasattr(db, 'port')} {TABLE}; {other}")
    before = db.psql("SELECT * FROM risk.decisions")
    for output, words in itertools.product((CURRENT, CHANGES), ([], ["--adopt-outputs"])):
        project.define(SCREEN + output.replace("events", "decisions"), head=head())
        assert "which this output did not write" in refusal(project, "run", *words)
    assert db.psql("SELECT * FROM risk.decisions") == before


def test_our_columns_do_not_make_a_table_ours_nor_does_our_name(db, project):
    db.psql(TABLE)
    project.define(BOTH, head=head()).run(1)
    db.psql("CREATE TABLE archive AS SELECT * FROM risk.decisions")
    project.define(f'{BOTH}output sql(env("DB"), "archive")', head=head())
    assert "--adopt-outputs" in refusal(project)
    db.psql("ALTER TABLE risk.decisions ADD COLUMN remark text")
    assert "did not write" in refusal(project.define(BOTH, head=head()))


def test_a_foreign_key_to_the_table_stops_the_run_before_it_can_cascade(pg, project):
    pg.psql(TABLE)
    project.define(BOTH, head=head()).run(1)
    pg.psql("""ALTER TABLE risk.decisions ADD PRIMARY KEY (id);
        CREATE TABLE letters (id text REFERENCES risk.decisions ON DELETE CASCADE);
        INSERT INTO letters VALUES ('a')""")
    assert "letters has a foreign key to it" in refusal(project)
    assert pg.psql("SELECT * FROM letters") == [("a",)]


def test_a_copy_of_the_project_cannot_write_to_the_server_until_it_adopts(pg, tmp_path):
    pg.psql(TABLE)
    first = Project(tmp_path / "first").define(BOTH, head=head())
    first.run(1)
    copy = Project(shutil.copytree(first.folder, tmp_path / "copy"))
    pg.psql("INSERT INTO loans VALUES ('d', 0.9, '')")
    assert "this belongs to the ledger" in refusal(copy)
    first.run(2)
    assert copy.run(3, adopt_outputs=True).run == 3
    assert "this belongs to the ledger" in refusal(first)
    assert pg.psql("SELECT event, run FROM risk.events WHERE id = 'd'") == [("4", "2"), ("5", "3")]


def test_a_folder_moves_with_its_sqlite_file(tmp_path):
    body = f'{SCREEN}output changes sql("out/a.db", "events")'
    Project(tmp_path / "here").define(body, "id,score\na,0.9\n").run(1)
    assert Project(shutil.move(tmp_path / "here", tmp_path / "there")).run(2).run == 2


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ('output sql(env("DB"), "LOANS")', "overwrite the source `rows`"),
        (f"{CURRENT}\n{CURRENT}", "overwrite another output"),
        (f'{CURRENT}\noutput sql("bank.sqlite", "risk_decisions")', "overwrite another output"),
        ('output table("bank.sqlite", "x")', "overwrite the source `rows`"),
        ('output sql(env("DB"), "select 1")', "the name of a table"),
        ('output sql(env("DB"), "threeway_outputs")', "keeps its notes"),
    ],
)
def test_an_output_that_would_clash_is_refused(lite, project, lines, message):
    lite.psql(TABLE)
    assert message in refusal(project.define(SCREEN + lines, head=head("loans")))


def test_a_table_is_the_same_with_or_without_its_schema(pg, project):
    pg.psql(TABLE)
    bare = f'{SCREEN}output changes sql(env("DB"), "events")\n'
    project.define(bare + CHANGES.replace("risk.", "public."), head=head())
    assert "overwrite another output" in refusal(project)
    assert project.define(bare + CHANGES, head=head()).run().run == 1


def test_a_history_that_only_a_guard_reads_does_not_lock_out_the_output(lite, project):
    lite.psql(f"""{TABLE}; WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 200)
        INSERT INTO loans SELECT i, 0.9, '' FROM n; CREATE TABLE past AS SELECT * FROM loans""")
    past = 'history past = sql(env("DB"), "past") good when score > 0.5'
    project.define(f"{BOTH}{past}\nexpect drift(score) < 0.1", head=head())
    assert "past" in str(project.run().checks)
    assert_delivered_once(lite, project)


def test_a_dry_run_leaves_the_database_as_it_was(pg, project):
    pg.psql(TABLE)
    project.define(BOTH, head=head()).run(dry_run=True)
    assert pg.psql("SELECT 1 FROM pg_namespace WHERE nspname = 'risk'") == []


def test_erase_and_retain_reach_the_tables(db, project):
    db.psql(TABLE)
    project.define(f"{BOTH}retain 5 days", head=head()).run(1)
    threeway.erase(project.spec, "a", as_of=day(2))
    assert set(current(db)) == {"b", "c"}
    assert_delivered_once(db, project)
    project.run(9)
    assert set(current(db)) == {"b"}
    assert_delivered_once(db, project)


@pytest.mark.parametrize("when", ["before", "after"])
def test_changes_arrive_once_whichever_commit_loses_its_connection(pg, project, monkeypatch, when):
    pg.psql(TABLE)
    project.define(BOTH, head=head()).run(1)
    with Proxy(pg) as proxy:
        monkeypatch.setenv("DB", proxy.url)
        for nth in itertools.count(1):
            commits = itertools.count(1)
            proxy.cut = lambda data, is_answer, commits=commits, nth=nth: (
                not is_answer and b"COMMIT\0" in data and next(commits) == nth and when
            )
            pg.psql(f"INSERT INTO loans VALUES ('k{nth}', 0.9, '')")
            result, proxy.cut = project.cli("run", "--as-of", day(2)), None
            if not result.exit_code:
                break
            assert "is committed, and the next run will write this" in result.output
            project.run(2)
            assert_delivered_once(pg, project)
    assert nth == 5  # a marker and the rows, for each output


def test_changes_arrive_once_wherever_the_process_is_killed(pg, project):
    """From the last step back to one before the commit, where the ledger's own tests take over."""
    pg.psql(TABLE)
    project.define(BOTH, head=head()).run(1)
    pg.psql("INSERT INTO loans VALUES ('counted', 0.9, '')")
    steps = []
    with faults.before_each_step(steps.append):
        project.run(2)
    for step in range(len(steps), 0, -1):
        pg.psql(f"INSERT INTO loans VALUES ('k{step}', 0.9, '')")
        command = [sys.executable, "-m", "tests.faults", str(step), "run", project.spec]
        done = subprocess.run([*command, "--as-of", day(2)], cwd=ROOT, capture_output=True)
        assert done.returncode == faults.KILLED, done.stderr
        was_committed = f"k{step}" in project.decisions()
        project.run(2)
        assert_delivered_once(pg, project)
        if not was_committed:
            break
    assert len(steps) - step >= 3  # after the commit, and after each output
