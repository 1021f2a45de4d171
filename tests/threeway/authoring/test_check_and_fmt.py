"""The two commands as commands. tests/cases/ has the messages, and tests/dsl/ the layout."""

import os

import duckdb
import pyarrow as pa
import pytest

import threeway
from tests.support import HEAD, ROOT, SCREEN

REVIEWED = SCREEN + "resolve { review }\n"


def messages(project, **options):
    return [error.message for error in threeway.check(project.spec, **options).errors]


def test_check_gives_places_as_json(project):
    project.define(REVIEWED, "id,scores\n")
    [error] = project.json("check")["errors"]
    assert (error["line"], error["column"], error["hint"]) == (4, 11, "did you mean `scores`?")
    assert project.cli("check").exit_code == 2


def test_a_source_that_is_not_there_yet_is_not_an_error(project):
    result = threeway.check(project.define(REVIEWED).spec)
    assert (result.errors, result.warnings, result.not_checked) == ([], [], ["rows"])


def test_check_reads_what_a_run_would(project):
    project.define(REVIEWED, "Report of March\n\n ID ;Score\n1;0,5\n")
    assert messages(project) == []
    other = project.write("other.csv", "id,points\n")
    assert "other.csv has no column `score`" in messages(project, sources={"rows": other})[0]
    assert messages(project, sources={"rows": pa.table({"id": [1]})}) == [
        "<rows> has no column `score`"
    ]


@pytest.mark.parametrize(
    "source",
    [
        'file("day*.csv")',
        'table("db.duckdb", "t")',
        'query("select id from a", a: file("day1.csv"))',
    ],
)
def test_every_kind_of_source_is_checked(project, source):
    project.write("day1.csv", "id,score\n1,1\n")
    project.write("day2.csv", "id\n2\n")
    with duckdb.connect(project.folder / "db.duckdb") as database:
        database.execute("CREATE TABLE t AS SELECT 1 AS id")
    project.define(REVIEWED, head=f"decision d\nitems rows = {source} key id\n")
    [message] = messages(project)
    assert message.endswith("has no column `score`")


def test_a_history_needs_what_is_learned_from_it(project):
    project.write("past.csv", "ok,age\n")
    project.define("""
        evidence bureau = file("none.csv") key id
        history past = file("past.csv") good when ok
        stage s {
            evaluate rough(past, on: [age, bureau.rating], min_support: 1)
            accept >= 1
        }
    """)
    [message] = messages(project)
    assert message.endswith("past.csv has no column `rating`")


def test_an_unreadable_source_is_blamed_on_its_line(project):
    project.define(REVIEWED, b"id,score\xff\n")
    [error] = threeway.check(project.spec).errors
    assert (error.line, "not utf-8" in error.message) == (2, True)


@pytest.mark.parametrize("spec", sorted(ROOT.glob("examples/*/*.3wd")), ids=lambda spec: spec.name)
def test_the_examples_are_right_and_tidy(spec):
    assert threeway.check(spec).errors == []
    assert threeway.fmt(spec, check=True).changed == []


def test_fmt_check_writes_nothing_and_fmt_settles_it(project):
    before = project.define().spec.read_bytes()
    assert project.cli("fmt", "--check").exit_code == 1
    assert project.spec.read_bytes() == before
    assert project.json("fmt")["changed"] == [str(project.spec)]
    assert project.cli("fmt", "--check").exit_code == 0
    assert list(project.folder.iterdir()) == [project.spec]


@pytest.mark.skipif(os.name != "posix", reason="links and modes")
def test_fmt_keeps_links_modes_and_line_ends(project):
    real = project.write("real.3wd", "\ufeffdecision  d\r\nlet a=1\r\n")
    real.chmod(0o640)
    project.spec.symlink_to(real)
    threeway.fmt(project.spec)
    assert real.read_bytes() == b"decision d\r\nlet a = 1\r\n"
    assert project.spec.is_symlink() and real.stat().st_mode & 0o777 == 0o640


def test_fmt_writes_none_if_one_is_wrong(project):
    project.define()
    done = project.cli("fmt", project.write("wrong.3wd", "let = 1"))
    assert (done.exit_code, "wrong.3wd:1:5" in done.stderr) == (2, True)
    assert project.spec.read_text() == HEAD + SCREEN
