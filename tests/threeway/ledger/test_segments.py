"""Segments: what they hold, how they are sealed, and how few an erase rewrites."""

import shutil
from datetime import timedelta

import duckdb
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import threeway
from tests.support import HEAD, SCREEN, Project, day
from threeway.ledger import segments

LIFE = """
evidence bureau = file("bureau.csv") key id snapshot
stage screen {
    evaluate score
    accept >= 0.8
    reject <= 0.2 because concat("LOW_", note)
}
stage rating { accept when bureau.rating > 5 }
resolve { after 3 days: reject }
"""


def items(count, start=0):
    rows = (f"key{n}x,{n % 10 / 10},note{n}x\n" for n in range(start, start + count))
    return "id,score,note\n" + "".join(rows)


def files(project):
    return sorted(project.folder.glob("d.ledger.duckdb.segments/*"))


def all_bytes(project):
    paths = [project.ledger, *files(project)]
    return b"".join(path.read_bytes() for path in paths)


@pytest.fixture
def lived(project, small_segments):
    """Large writes, small ones that were packed, and some that still are in the catalog."""
    project.define(LIFE, items(20), HEAD.replace("key id", "key id incremental")).run(1)
    for on in (2, 3, 4):
        project.write("items.csv", items(3, 10 * on + 3))
        project.write("bureau.csv", f"id,rating\nkey{on + 2}x,{on + 3}\n")
        project.run(on)
    assert len(files(project)) > 5
    return project


DAYS = st.lists(
    st.tuples(
        st.dictionaries(st.integers(0, 11), st.sampled_from(["0.1", "0.5", "0.9", ""]), max_size=9),
        st.dictionaries(st.integers(0, 11), st.integers(4, 7), min_size=1, max_size=8),
        st.none() | st.integers(0, 11),
    ),
    min_size=2,
    max_size=4,
)


@settings(max_examples=6)
@given(DAYS, st.sampled_from(["snapshot", "incremental"]))
def test_segments_hold_what_the_catalog_would(tmp_path_factory, days, mode):
    def live(rows_of_a_segment):
        project = Project(tmp_path_factory.mktemp("life"))
        project.define(LIFE, head=HEAD.replace("key id", f"key id {mode}"))
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(segments, "_SEGMENT_ROWS", rows_of_a_segment)
            for on, (scores, ratings, erased) in enumerate(days, 1):
                rows = [f"k{key},{score},n\n" for key, score in scores.items()]
                project.write("items.csv", "".join(["id,score,note\n", *rows, *rows[:1]]))
                rows = [f"k{key},{rating}\n" for key, rating in ratings.items()]
                project.write("bureau.csv", "".join(["id,rating\n", *rows]))
                project.run(2 * on, force=True)
                if f"k{erased}" in project.decisions():
                    threeway.erase(project.spec, f"k{erased}", as_of=day(2 * on))
            project.assert_sound()
        return project.query("FROM decision_log ORDER BY event")

    assert live(3) == live(10**6)


def test_every_type_comes_back_from_a_segment(project, small_segments):
    spans = ["-36:00:00.000001", "400 days", "00:00:01.5", "14 months", "99999:00:00"]
    rows = [
        f"k{n},{span},2026-01-0{n + 1},2026-01-01T00:00:00.00000{n},yes,é'{n}"
        for n, span in enumerate(spans)
    ]
    project.define(
        """
        column born: date
        column seen: timestamp
        stage s { accept when flag and span < 1 day and born < seen and note != "" }
        """,
        "\n".join(["id,span,born,seen,flag,note", *rows, ""]),
    ).run(1)
    assert files(project)
    stored = project.query('SELECT "span:duration" FROM ledger_facts_1_all ORDER BY entry')
    assert [span for (span,) in stored][:3] == [
        -timedelta(hours=36, microseconds=1),
        timedelta(400),
        timedelta(seconds=1.5),
    ]
    project.write("items.csv", "\n".join(["id,span,born,seen,flag,note", *reversed(rows), ""]))
    assert project.run(2).events == 0
    project.assert_sound()


def test_values_that_change_places_are_a_change(project):
    spec = "reconsider\nstage s {\n accept when a < b\n reject when c = 'y' and d = 'x'\n}"
    project.define(spec, "id,a,b,c,d\nk,1,2,x,x\nl,3,3,x,y\nm,,0,x,x\n").run(1)
    project.write("items.csv", "id,a,b,c,d\nk,2,1,x,x\nl,3,3,y,x\nm,0,,x,x\n")
    assert project.run(2).events == 3


def test_verify_names_each_segment_that_is_changed_missing_or_swapped(lived):
    def breaches():
        result = lived.cli("verify")
        assert result.exit_code == 1
        return result.stdout

    lived.assert_sound()
    for path, other in zip(files(lived), [*files(lived)[1:], files(lived)[0]], strict=True):
        sound = path.read_bytes()
        path.write_bytes(sound[:50] + bytes([sound[50] ^ 1]) + sound[51:])
        assert f"{path.name} was changed" in breaches()
        shutil.copy(other, path)
        assert f"{path.name} was changed" in breaches()
        path.unlink()
        assert f"{path.name} is missing" in breaches()
        path.write_bytes(sound)


@pytest.mark.parametrize(
    "edit",
    [
        "DELETE FROM ledger_segments WHERE number = 1",
        "UPDATE ledger_segments SET sha256 = NULL",
        "UPDATE ledger_segments SET packed_by = NULL",
        "UPDATE ledger_segments SET run = 99",
        "DROP TABLE ledger_segments",
        "DROP TABLE ledger_facts_1",
        "ALTER TABLE ledger_facts_1 DROP COLUMN key_1",
        "INSERT INTO ledger_first_events FROM ledger_first_events_all WHERE event = 1",
        "INSERT INTO ledger_first_events FROM ledger_first_events_all WHERE run = 2",
        "CREATE OR REPLACE VIEW ledger_first_events_all AS FROM ledger_first_events",
        "DROP VIEW ledger_facts_1_all",
    ],
)
def test_verify_finds_an_edit_of_how_segments_are_listed(lived, edit):
    lived.tamper(edit)
    assert lived.cli("verify").exit_code == 1


def test_a_row_that_was_forged_before_it_was_packed_is_still_found(project, small_segments):
    project.define(items=items(3)).run(1)
    project.tamper("UPDATE ledger_first_events SET score = 1 WHERE item = 1")
    project.write("items.csv", items(6))
    project.run(2)
    assert project.query("FROM ledger_first_events") == []
    assert [(b.run, b.table) for b in threeway.verify(project.spec).breaches] == [
        (1, "ledger_first_events")
    ]


@pytest.mark.parametrize("number", [1, 24, 44])
def test_an_erase_leaves_no_byte_of_the_item_and_every_seal(lived, number):
    seal, names = threeway.status(lived.spec).seal, [f"key{number}x", f"note{number}x"]
    assert all(name.encode() in all_bytes(lived) for name in names)
    before = set(files(lived))
    threeway.erase(lived.spec, names[0], as_of=day(4))
    assert not any(name.encode() in all_bytes(lived) for name in names)
    assert 0 < len(before - set(files(lived))) < 4 or number == 44
    assert threeway.verify(lived.spec, seal=seal).sealed_run == 4
    lived.assert_sound()


def test_large_writes_are_the_same_at_any_thread_count_and_an_erase_rewrites_one_part(tmp_path):
    rows = "SELECT n AS id, hash(n) % 100 / 100 AS score FROM range(1_200_000) t(n)"
    duckdb.execute(f"COPY ({rows}) TO '{tmp_path}/items.parquet' (ROW_GROUP_SIZE 50000)")
    duckdb.execute(f"COPY (SELECT 7 AS id, 9 AS rating) TO '{tmp_path}/bureau.parquet'")
    spec = f'evidence bureau = file("../bureau.parquet") key id\n{SCREEN}'
    spec += "stage rating { accept when bureau.rating > 5 }"
    seals = set()
    for threads in (1, 4):
        project = Project(tmp_path / str(threads))
        project.define(spec, head=HEAD.replace("items.csv", "../items.parquet"))
        seals.add(project.run(1, resources=threeway.Resources(threads=threads)).seal)
    assert len(seals) == 1
    before = set(files(project))
    threeway.erase(project.spec, 1_199_999, as_of=day(2))
    assert (len(before), len(before - set(files(project)))) == (4, 2)
    assert project.query("SELECT count(*) FROM decisions") == [(1_199_999,)]


def test_a_glob_takes_no_segment_for_a_source(project, small_segments):
    project.define(head=HEAD.replace("items.csv", "**/*.parquet"))
    rows = "SELECT n AS id, 1 AS score FROM range(9) t(n)"
    duckdb.execute(f"COPY ({rows}) TO '{project.folder}/items.parquet'")
    project.run(1)
    assert project.run(2).sources[0].files == 1


def test_segments_are_as_private_as_the_catalog(lived):
    lived.ledger.chmod(0o640)
    lived.write("items.csv", items(9, 100))
    lived.run(5)
    assert {path.stat().st_mode & 0o777 for path in [lived.ledger, *files(lived)]} == {0o640}
    assert files(lived)[0].parent.stat().st_mode & 0o777 == 0o750


def test_the_segments_of_a_catalog_that_was_moved_away_are_kept(lived, caplog):
    before = {path.name for path in files(lived)}
    lived.ledger.rename(lived.folder / "old.duckdb")
    lived.run(5)
    aside = lived.folder / "d.ledger.duckdb.segments-stray-1"
    assert str(aside) in caplog.text
    assert {path.name for path in aside.iterdir()} == before
    aside.rename(lived.folder / "old.duckdb.segments")
    assert threeway.verify(lived.folder / "old.duckdb").ok
