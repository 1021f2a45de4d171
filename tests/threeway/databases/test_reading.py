"""Databases as sources, against a real PostgreSQL and real SQLite files."""

import socket
import sys
from dataclasses import replace
from datetime import date, datetime

import pytest

import threeway
from tests.postgres import Proxy
from tests.servers import free_port
from tests.support import SCREEN, day
from tests.threeway.databases.loans import TABLE, head, refusal
from threeway.engine.request import RunRequest
from threeway.engine.run import Run
from threeway.engine.steps import steps
from threeway.options import Resources
from threeway.service import watch
from threeway.specs import load_spec


def test_items_evidence_and_a_history_come_from_one_database(db, project, monkeypatch):
    db.psql(f"""{TABLE}; CREATE TABLE bureau (id text, rating integer);
        CREATE TABLE past (note text, ok boolean);
        INSERT INTO past VALUES ('x', true), ('y', true), ('y', false)""")
    body = """evidence bureau = sql(env("DB"), "bureau") key id
    history past = sql(env("DB"), "select * from past; ") good when ok
    stage policy { reject when score < 0.2 }
    stage screen {
        evaluate rough(past, on: [note], min_support: 1)
        accept >= 0.6
        reject <= 0.1
    }
    stage rating { accept when bureau.rating > 5 }"""
    project.define(body, head=head(clauses="snapshot")).run(1)
    assert project.decisions() == {"a": "accept", "b": "defer", "c": "reject"}
    assert all(source.unchanged for source in project.run(2).sources)
    db.psql("INSERT INTO bureau VALUES ('b', 7); INSERT INTO loans VALUES ('d', 0.5, 'y')")
    project.run(3)
    db.psql("DELETE FROM loans WHERE id = 'd'")
    project.run(4)
    assert project.decisions() == {"a": "accept", "b": "accept", "c": "reject", "d": "withdrawn"}
    monkeypatch.delenv("DB")
    monkeypatch.setitem(sys.modules, "adbc_driver_manager", None)
    project.assert_sound()
    assert project.cli("explain", "b").exit_code == 0


def test_the_sources_of_one_database_see_one_moment(db, project):
    db.psql(f"""{"PRAGMA journal_mode = wal;" * hasattr(db, "path")} {TABLE};
        CREATE TABLE flags (id text); CREATE TABLE past (note text, ok boolean);
        INSERT INTO past VALUES ('x', true), ('y', false)""")
    body = """evidence flags = query("select id from f", f: sql(env("DB"), "flags")) key id
    history past = sql(env("DB"), "past") good when ok
    stage policy { reject when arrived(flags) }
    stage screen {
        evaluate rough(past, on: [note], min_support: 1)
        accept >= 0.9
    }"""
    spec = load_spec(project.define(body, head=head()).spec)
    with Run(RunRequest(spec, project.ledger, day(1), {}, Resources())) as run:
        for step in steps(spec.policy):
            run.take(step)
            if step.name == "read rows":
                db.psql("INSERT INTO flags VALUES ('a'); INSERT INTO past VALUES ('x', false)")
            if step.name == "read flags" and not hasattr(db, "path"):
                waiting = "SELECT 1 FROM pg_stat_activity WHERE state = 'idle in transaction'"
                assert db.psql(waiting) == []
    assert project.decisions()["a"] == "accept"


TYPES = [
    ("9007199254740993::bigint", "text", "9007199254740993"),
    ("123456789012345678901234567890::numeric", "text", "123456789012345678901234567890"),
    ("1234.500::numeric(10, 3)", "number", 1234.5),
    ("99999999999.9999::numeric(15, 4)", "text", "99999999999.9999"),
    ("0.0001::numeric(15, 4)", "text", "0.0001"),
    ("999999999999999::numeric(15)", "text", "999999999999999"),
    ("9007199254740993::numeric(16)", "text", "9007199254740993"),
    ("1.234::numeric", "number", 1.234),
    ("'NaN'::numeric", "number", None),
    ("12.5::money", "number", 12.5),
    ("0.1::real", "number", 0.1),
    ("2.50::price", "number", 2.5),
    (
        "'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'::uuid",
        "text",
        "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",
    ),
    ("'high'::grade", "text", "high"),
    ("'ab'::char(5)", "text", "ab"),
    ("'NA'::text", "text", "NA"),
    ("'10.0.0.0/8'::cidr", "text", "10.0.0.0/8"),
    ("jsonb_build_object('state', 'blocked') -> 'state'", "text", "blocked"),
    ("to_json('blocked'::text)", "text", "blocked"),
    ("'null'::jsonb", "text", None),
    ("true", "boolean", True),
    ("'2026-03-31 23:30-07'::timestamptz", "timestamp", datetime(2026, 4, 1, 15, 30)),
    ("'2026-03-31 23:30'::timestamp", "timestamp", datetime(2026, 3, 31, 23, 30)),
    ("'2026-03-31 23:30-07'::timestamptz::date", "date", date(2026, 4, 1)),
    ("'infinity'::date", "date", date(9999, 12, 31)),
    ("'-infinity'::timestamp", "timestamp", datetime(1, 1, 2)),
    ("NULL::timestamptz", "timestamp", None),
]


def shown(project):
    import pyarrow.parquet as pq

    return pq.read_table(project.folder / "out.parquet").to_pylist()


def test_postgresql_types_keep_their_meaning(pg, project):
    pg.psql("""CREATE TYPE grade AS ENUM ('low', 'high'); CREATE DOMAIN price AS numeric(9, 2);
        CREATE TYPE pair AS (n integer, t text)""")
    cells = ", ".join(f"{cell} AS c{n}" for n, (cell, *_) in enumerate(TYPES))
    nested = """'{"age": 41, "home": {"city": "Oslo"}}'::jsonb AS who, ARRAY['pep', 'a,b'] AS tags,
        ARRAY['high'::grade] AS grades, (3, 'x')::pair AS pair,
        interval '-1 day 60 hours' AS wait"""
    body = "".join(f"column c{n}: {kind}\n" for n, (_, kind, _) in enumerate(TYPES))
    body += f"""timezone "Asia/Tokyo"
    stage s {{
        accept when (who.age = 41 and who.home.city = "Oslo" and has(tags, "a,b")
            and has(grades, "high") and pair.n = 3 and wait = 36 hours)
    }}
    output file("out.parquet") with [{", ".join(f"c{n}" for n in range(len(TYPES)))}]"""
    project.define(body, head=head(f"select 42.00 as id, {cells}, {nested} -- the end")).run()
    [row] = shown(project)
    assert (row["id"], row["decision"]) == ("42", "accept")
    assert [row[f"c{n}"] for n in range(len(TYPES))] == [value for *_, value in TYPES]


def test_sqlite_cells_keep_their_digits_whatever_the_first_rows_hold(lite, project):
    lite.psql("""CREATE TABLE loans (id, amount, note, photo);
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 70000)
        INSERT INTO loans SELECT i, i, NULL, NULL FROM n;
        INSERT INTO loans VALUES (9007199254740993, 0.1 + 0.2, 'late', x'ff00'),
            (70001.0, '7', 1, 1)""")
    body = 'stage s { accept when amount > 0 }\noutput file("out.parquet") with [amount, note]'
    project.define(body, head=head()).run()
    rows = [(row["id"], row["amount"], row["note"]) for row in shown(project)]
    assert rows[:-2] == [(str(n), n, None) for n in range(1, 70001)]
    assert rows[-2:] == [("9007199254740993", 0.1 + 0.2, "late"), ("70001", 7, "1")]


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("select * from lons", "lons"),
        ("select * from loans a join loans b on a.id = b.id", "2 columns called `id`"),
        ("delete from loans returning *", "cannot be read from $DB"),
        ("select * from loans; delete from loans", "cannot be read from $DB"),
    ],
)
def test_a_wrong_query_stops_the_run_and_changes_nothing(db, project, query, cause):
    db.psql(TABLE)
    assert cause in refusal(project.define(head=head(query)))
    assert len(db.psql("SELECT * FROM loans")) == 3


def test_a_query_cannot_write_through_a_function(pg, project):
    pg.psql("CREATE SEQUENCE ids")
    project.define(head=head("select nextval('ids') as id, 1 as score"))
    assert "read-only transaction" in refusal(project)


def test_an_outage_is_an_error_and_never_an_empty_source(pg, project, monkeypatch):
    pg.psql(f"""{TABLE}; INSERT INTO loans SELECT n, 0.5, 'z' FROM generate_series(1, 30000) n;
        CREATE VIEW slow AS SELECT * FROM loans
        WHERE current_setting('statement_timeout') = '0' OR pg_sleep(5) IS NULL""")
    project.define(head=head("select * from slow", clauses="snapshot")).run(1)
    with Proxy(pg) as proxy, socket.create_server(("127.0.0.1", 0)) as mute:
        proxy.cut = lambda data, is_from_server: is_from_server and b"25000" in data and "before"
        for url, cause in {
            replace(pg, port=free_port()).url: "Connection refused",
            f"{replace(pg, port=mute.getsockname()[1]).url}?connect_timeout=2": "timeout expired",
            pg.url.replace("Pa55", "other"): "password authentication failed",
            f"{pg.url}?options=-c%20statement_timeout%3D500": "statement timeout",
            proxy.url: "server closed the connection",
        }.items():
            monkeypatch.setenv("DB", url)
            message = refusal(project)
            assert "`rows` cannot be read from $DB: " in message
            assert cause in message


def test_evidence_that_cannot_be_read_is_an_error_and_makes_no_file(project):
    body = f'evidence e = sql("bank.db", "e") key id\n{SCREEN}stage s {{ accept when arrived(e) }}'
    message = refusal(project.define(body, "id,score\na,0.5\n"))
    assert "`e` cannot be read from bank.db: there is no such file" in message
    assert not (project.folder / "bank.db").exists()


def test_a_missing_driver_gives_the_install_line(lite, project, monkeypatch):
    monkeypatch.setitem(sys.modules, "adbc_driver_sqlite.dbapi", None)
    assert "pip install 'threeway-decisions[sqlite]'" in refusal(project.define(head=head()))


def test_check_reads_only_the_columns_and_needs_no_variable(pg, project, monkeypatch):
    pg.psql(TABLE)
    project.define(head=head("select id, 1 / (score - score) as scor from loans"))
    assert [e.message for e in threeway.check(project.spec).errors] == [
        "$DB:rows has no column `score`"
    ]
    monkeypatch.delenv("DB")
    found = threeway.check(project.spec)
    assert (found.errors, found.not_checked) == ([], ["rows"])
    assert "the environment variable DB is not set" in refusal(project)


def test_a_file_can_stand_in_for_a_query(project):
    project.define(head=head("select * from loans where changed > $since"))
    project.run(sources={"rows": project.write("some.csv", "id,score\na,0.9\n")})
    assert project.decisions() == {"a": "accept"}


def test_init_writes_a_spec_that_reads_the_database(db, tmp_path):
    rows = ", ".join(f"('k{n}', {n % 10}, '{'good' if n % 10 > 3 else 'bad'}')" for n in range(200))
    db.psql(
        f"CREATE TABLE past (id text, years numeric, outcome text); INSERT INTO past VALUES {rows}"
    )
    source, spec = 'sql(env("DB"), "select * from past")', tmp_path / "first.3wd"
    made = threeway.init(source, decision="outcome", good="good", out=spec)
    assert (made.cases, made.key) == (200, "id")
    assert source in spec.read_text()
    assert threeway.run(spec).totals == {"accept": 120, "reject": 80, "defer": 0}


@pytest.mark.parametrize("query", ["loans", "select * from loans where n >= $since"])
def test_the_watch_sees_a_change_of_the_rows_and_no_other(db, project, monkeypatch, query):
    monkeypatch.setattr(watch, "_REMOTE_POLL_SECONDS", 0)
    monkeypatch.setattr(watch, "_REST", 0)
    db.psql(f"{TABLE}; ALTER TABLE loans ADD n integer; UPDATE loans SET n = 100")
    body = f'{SCREEN}output sql(env("DB"), "decisions")\nschedule on new data'
    project.define(body, head=head(query, ", overlap: 5" * ("$" in query)))
    watching = watch.Watch(load_spec(project.spec), {})
    seen = [watching.look()]
    project.run()
    assert watching.look() == seen[0]
    for change in (
        "UPDATE loans SET score = 0.4 WHERE id = 'b'",
        "INSERT INTO loans VALUES ('late', 0.5, '', 97)",
        "INSERT INTO loans VALUES ('new', 0.5, '', 200)",
        "DROP TABLE loans",
    ):
        db.psql(change)
        now = watching.look()
        assert now not in seen
        assert watching.look() == now
        seen.append(now)


def test_the_watch_tells_apart_two_queries_whose_sources_have_one_name(lite, project):
    lite.psql("CREATE TABLE a (id text); CREATE TABLE b (id text)")
    line = 'evidence {0} = query("from t", t: sql(env("DB"), "select * from {0}")) key id\n'
    spec = load_spec(project.define(line.format("a") + line.format("b") + SCREEN).spec)
    before = watch.Watch(spec, {}).look()
    lite.psql("INSERT INTO a VALUES ('x')")
    assert watch.Watch(spec, {}).look() != before
