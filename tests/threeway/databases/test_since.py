"""`$since`: what each run reads of a large table, and that it misses no row."""

import pytest

import threeway
from tests.support import SCREEN, day
from tests.threeway.databases.loans import head, refusal
from threeway_core.model.since import Since
from threeway_dsl import SpecError, parse

pytestmark = pytest.mark.usefixtures("quick_connections")
QUERY = "select * from loans l where l.changed > $since"


def add(db, *rows):
    values = ", ".join(f"('{key}', 0.9, 'x', {when})" for key, when in rows)
    db.psql(f"INSERT INTO loans VALUES {values}")


def start(db, project, kind, options="", body=SCREEN):
    db.psql(f"CREATE TABLE loans (id text, score float, note text, changed {kind})")
    project.define(body, head=head(QUERY, options))


def read(project, on):
    return project.run(on).sources[0].rows


@pytest.mark.parametrize(
    ("db", "kind"),
    [("pg", kind) for kind in ("timestamptz", "timestamp", "date", "text")] + [("lite", "date")],
    indirect=["db"],
)
def test_a_run_reads_the_recent_rows_with_those_that_came_late(db, project, kind):
    start(db, project, kind, body=f'timezone "America/Los_Angeles"\n{SCREEN}')
    assert read(project, 9) == 0
    add(db, ("old", "'2026-03-01 12:00'"), ("recent", "'2026-03-10T12:00'"))
    assert read(project, 11) == 2
    add(db, ("late", "'2026-03-09 13:00'"), ("undated", "NULL"), ("typo", "'2062-03-01'"))
    assert read(project, 12) == 4
    add(db, ("new", "'2026-03-12 09:00'"))
    project.run(13)
    assert set(project.decisions()) == {"old", "recent", "late", "undated", "typo", "new"}
    project.assert_sound()


def test_numbers_need_an_overlap_of_their_own(db, project):
    start(db, project, "bigint")
    add(db, ("a", 9), ("b", 2**53 + 101))
    assert "`overlap` must be a number" in refusal(project)
    project.define(head=head(QUERY, ", overlap: 10"))
    assert read(project, 1) == 2
    add(db, ("late", 2**53 + 91), ("too late", 2**53 + 80))
    assert read(project, 2) == 2
    assert set(project.decisions()) == {"a", "b", "late"}


def test_numbers_that_sqlite_holds_as_text_are_compared_as_numbers(lite, project):
    start(lite, project, "text", ", overlap: 1")
    for number in 9, 10:
        add(lite, (f"k{number}", number))
        project.run(number)
    assert set(project.decisions()) == {"k9", "k10"}


def test_what_needs_old_rows_again_reads_the_whole_table(pg, project):
    start(pg, project, "timestamp", ", overlap: 1 hour")
    add(pg, ("a", "'2026-02-01'"), ("b", "'2026-02-10'"), ("c", "'2026-02-20'"))
    assert [read(project, 1), read(project, 2)] == [3, 1]
    project.define(f'{SCREEN}stage s {{ reject when note = "y" }}', head=head(QUERY))
    assert [read(project, 3), read(project, 4)] == [3, 1]
    threeway.erase(project.spec, "a", as_of=day(5))
    project.run(6)
    threeway.readmit(project.spec, "a", as_of=day(7))
    project.run(8)
    assert set(project.decisions()) == {"a", "b", "c"}


def test_a_run_that_is_not_committed_or_is_reverted_moves_nothing(pg, project):
    start(pg, project, "timestamp")
    add(pg, ("a", "'2026-02-01'"))
    project.run(1)
    add(pg, ("b", "'2026-02-10'"), ("c", "'2026-02-20'"))
    project.run(2, dry_run=True)
    project.run(2, sources={"rows": project.write("some.csv", "id,score\nz,0.9\n")})
    assert read(project, 3) == 3
    assert project.cli("revert", "--to", 1, "--reason", "wrong", "--as-of", day(4)).exit_code == 0
    assert project.run(5, force=True).sources[0].rows == 3


def test_a_nested_field_that_no_recent_row_has_is_empty(lite, project):
    body = "stage s { accept when note.age > 17 }"
    start(lite, project, "bigint", ", overlap: 0", body)
    lite.psql("""INSERT INTO loans VALUES ('a', 0, '{"age": 40}', 1), ('b', 0, '{"x": 1}', 9)""")
    assert [read(project, 1), read(project, 2)] == [2, 1]
    assert project.decisions() == {"a": "accept", "b": "defer"}
    lite.psql("ALTER TABLE loans RENAME note TO remark")
    assert "has no column `note.age`" in refusal(project)
    project.define(body.replace("note.age", "remark.aeg"), head=head(QUERY, ", overlap: 0"))
    assert "has no column `remark.aeg`" in refusal(project)


def test_the_column_must_be_among_those_selected(lite, project):
    start(lite, project, "text")
    project.define(head=head("select id, score from loans where changed >= $since"))
    assert "`changed`" in refusal(project)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (head(QUERY, clauses="snapshot"), "a snapshot"),
        (head() + f'history h = sql("a.db", "{QUERY}") good when ok\n', "read whole"),
        (
            head() + f'evidence e = query("from t", t: sql("a.db", "{QUERY}")) key id\n',
            "read whole",
        ),
        (head("select * from t where $since < at"), "as in `where updated_at >= $since`"),
        (head("select * from t where 1 + at > $since"), "as in `where"),
        (head("select * from t where at > $since - 1"), "as in `where"),
        (head("select * from t where a > $since or b > $since"), "stands once"),
        (head("select id, sum(x) from t where at > $since group by id"), "out of a group"),
        (head("select sum(x) over (partition by c) from t where at > $since"), "or a window"),
        (head("select * from t where at > $since order by id limit 500"), "move past the rows"),
        (head(options=", overlap: 1 day"), "has no `$since`"),
        (head(QUERY, ", overlap: -1"), "negative"),
    ],
)
def test_a_misplaced_since_is_a_spec_error(text, message):
    with pytest.raises(SpecError) as error:
        parse(text + SCREEN)
    assert message in str(error.value)


def test_since_may_follow_a_group_that_is_whole():
    assert Since.of("select * from (select c, max(at) at from t group by c) g where at > $since")


def test_since_in_a_text_or_a_comment_is_left_alone():
    assert Since.of("select '$since', $$ $since $$ from t -- $since") is None
    found = Since.of("""select * from t where x = 'it''s' and t."Seen At" >= $since::date;""")
    assert (found.name, found.bound(None)) == (
        "Seen At",
        "select * from t where x = 'it''s' and (1 = 1);",
    )
