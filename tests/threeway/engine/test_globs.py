"""Files under a glob: each is read once, and the later corrects the earlier."""

import os

import pytest

import threeway
from tests.support import SCREEN
from threeway.sources.connectors.series import SeriesName

INBOX = 'decision d\nitems rows = file("in/*.csv") key id\nreconsider\n'


def put(project, name, *rows, header="id,score"):
    return project.write(f"in/{name}.csv", "\n".join([header, *rows, ""]))


def scores(project):
    return project.decisions("score")


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("d9", "d10"),
        ("loans-2026-02-28", "Loans-2026-03-01"),
        ("20251231", "20260101"),
        ("x_2026-03-01T2359", "x_2026-03-02T0001"),
        ("2025-12", "2026-01"),
    ],
)
def test_files_that_come_together_are_ordered_by_a_date_or_a_number(project, earlier, later):
    put(project, later, "a,0.9")
    put(project, earlier, "a,0.1", "b,0.1")
    project.define(head=INBOX).run(1)
    assert scores(project) == {"a": 0.9, "b": 0.1}


@pytest.mark.parametrize(
    "names",
    [("north", "south"), ("01.03.2026", "28.02.2026"), ("01032026", "28022026"), ("01", "1")],
)
def test_other_files_that_come_together_must_agree(project, names):
    assert not any(SeriesName.of(a).follows(SeriesName.of(b)) for a in names for b in names)
    put(project, names[0], "a,0.1", "b,0.1")
    put(project, names[1], "a,0.9")
    with pytest.raises(threeway.DataError, match="the key `a` has different values at"):
        project.define(head=INBOX).run(1)
    put(project, names[1], "a,0.1")
    assert project.run(1).new_items == 2


def test_a_later_file_corrects_whatever_its_name_and_is_the_only_one_read(project):
    put(project, "zulu", "a,0.1")
    project.define(head=INBOX).run(1)
    put(project, "alpha", "a,0.9")
    assert project.run(2).sources[0].rows == 2
    assert project.query("SELECT path FROM ledger_sources WHERE run = 2") == [("in/alpha.csv",)]
    project.define(SCREEN + 'output file("o.csv") with [id]\n', head=INBOX).run(3)
    assert scores(project) == {"a": 0.9}
    project.assert_sound()


def test_a_correction_outlasts_its_file_when_an_edit_reads_the_old_ones_again(project):
    put(project, "1", "a,0.1")
    project.define(head=INBOX).run(1)
    correction = put(project, "2", "a,0.9")
    project.run(2)
    correction.unlink()
    summary = project.define(SCREEN + 'output file("o.csv") with [id]\n', head=INBOX).run(3)
    assert (scores(project), summary.sources[0].older) == ({"a": 0.9}, 1)


@pytest.mark.parametrize("is_archived", [False, True])
def test_a_day_that_comes_late_or_is_saved_again_does_not_undo_the_next(project, is_archived):
    put(project, "2026-03-01", "a,0.1")
    third = put(project, "2026-03-03", "a,0.9")
    project.define(head=INBOX).run(3)
    if is_archived:
        third.unlink()
    put(project, "2026-03-02", "a,0.2", "b,0.2")
    project.run(4)
    put(project, "2026-03-01", "a,0.1", "b,0.1", "c,0.1")
    project.run(5)
    assert scores(project) == {"a": 0.9, "b": 0.2, "c": 0.1}


def test_a_copy_of_an_old_file_corrects_nothing_but_a_later_day_may_say_the_same(project):
    put(project, "day1", "a,0.1")
    project.define(head=INBOX).run(1)
    put(project, "day2", "a,0.9")
    project.run(2)
    put(project, "day1 (1)", "a,0.1")
    assert project.run(3).sources[0].identical == ["in/day1 (1).csv"]
    (project.folder / "in/day1.csv").unlink()
    project.run(4)
    assert scores(project) == {"a": 0.9}
    put(project, "day3", "a,0.1")
    project.run(5)
    assert scores(project) == {"a": 0.1}


def test_identical_files_count_once_in_a_sum_and_the_summary_says_so(project):
    for name in ("march", "march (1)"):
        project.write(f"pay/{name}.csv", "id,amount\na,0.3\n")
    total = "select id, sum(amount) as total from p group by id"
    evidence = f'evidence paid = query("{total}", p: file("pay/*.csv")) key id\n'
    project.define(evidence + SCREEN.replace("score", "paid.total"), "id\na\n")
    assert "march (1).csv identical to another file, counted once" in project.cli("run").stdout
    assert scores(project) == {"a": 0.3}


def test_an_edit_may_read_a_column_that_only_new_files_have(project):
    head = INBOX.removesuffix("reconsider\n")
    put(project, "1", "a,0.5")
    project.define(head=head).run(1)
    edited = "stage age {\n reject when age < 18\n}\n" + SCREEN
    with pytest.raises(threeway.SpecError, match="has no column `age`"):
        project.define(edited, head=head).run(2)
    put(project, "2", "b,0.9,30", header="id,score,age")
    assert threeway.check(project.spec).errors == []
    project.run(2)
    assert project.run(3).sources[0].unchanged
    assert project.decisions("decision, reason") == {
        "a": ("defer", "not seen: age"),
        "b": ("accept", None),
    }
    project.assert_sound()


def test_a_changed_file_is_noticed_though_its_size_and_time_are_kept(project, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(project.folder / "cache"))
    paths = [put(project, f"f{number}", f"k{number},0.1") for number in range(25)]
    project.define(head=INBOX).run(1)
    project.run(2)
    assert list(project.folder.glob("cache/threeway/checksums/*"))
    before = paths[3].stat()
    put(project, "f3", "k3,0.9")
    os.utime(paths[3], ns=(before.st_atime_ns, before.st_mtime_ns))
    assert project.run(3).totals["accept"] == 1


def test_many_small_files_keep_their_rows_and_places_though_one_is_untidy(project):
    for number in range(5):
        put(project, f"{number}", f"a{number},0.{number}", f"b{number},0.9")
    project.write("in/2.csv", "id,score\r\na2,0.2\nb2,0.9\r")
    put(project, "3", "a3,0.3", "b3,high")
    with pytest.raises(threeway.DataError, match=r"3\.csv, line 3, column `score`"):
        project.define(head=INBOX).run(1)
    put(project, "3", "a3,0.3", "b3,0.9")
    project.run(1)
    assert scores(project) == {f"a{n}": n / 10 for n in range(5)} | {f"b{n}": 0.9 for n in range(5)}
