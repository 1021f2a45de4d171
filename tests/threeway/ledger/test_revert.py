"""`revert`: what it puts back, what it keeps, and what it tells the consumers of its outputs."""

import csv
import gzip
from datetime import datetime

import pyarrow as pa
import pytest

import threeway
from tests.support import SCREEN, day
from tests.threeway.ledger.test_formats import LEDGERS
from threeway import ThreewayError
from threeway.ledger import segments

HEAD = 'decision d\nitems rows = file("in/*.csv") key id\n'
DEADLINE = "resolve {\n review\n after 7 days: reject\n}\n"
CHANGES = 'output changes file("out/{run}.csv") with [score * 10]\n'
GOOD = "id,score\na,0.9\nb,0.5\nc,0.5\n"
BAD = "id,score\nb,0.1\nx,0.9\ny,0.5\n"


@pytest.fixture
def spoilt(project):
    """Run 2 wrongly rejected `b`, and brought `x` and `y`."""
    return spoil(project, SCREEN + DEADLINE + CHANGES)


def spoil(project, body):
    project.write("in/1.csv", GOOD)
    project.define(body, head=HEAD).run(1)
    project.write("in/2.csv", BAD)
    project.run(2)
    return project


def undo(project, to=1, **options):
    (project.folder / "in/2.csv").unlink(missing_ok=True)
    return threeway.revert(project.spec, to=to, reason="bad export", by="Ann", **options)


def answer(project, on, reason=None, **decisions):
    answers = pa.table({"id": list(decisions), "decision": list(decisions.values())})
    answers = answers.append_column("reason", pa.repeat(reason or "", len(decisions)))
    threeway.review(project.spec, answers, by="desk", as_of=day(on))


def delivered(project, name, *columns):
    with (project.folder / f"out/{name}.csv").open() as file:
        return [tuple(row[name] for name in ("id", *columns)) for row in csv.DictReader(file)]


@pytest.mark.parametrize("segment_rows", [50_000, 2])
def test_corrections_are_delivered_and_the_history_stays(project, monkeypatch, segment_rows):
    monkeypatch.setattr(segments, "_SEGMENT_ROWS", segment_rows)
    result = undo(spoil(project, SCREEN + DEADLINE + CHANGES))
    assert (result.run, result.reverted, result.removed) == (3, [2], 2)
    assert (result.totals, result.withdrawn) == ({"accept": 1, "reject": 0, "defer": 2}, 0)
    assert delivered(project, 3, "previous", "decision", "reason", "run", "score * 10") == [
        ("b", "reject", "defer", "boundary", "3", "5.0"),
        ("x", "accept", "withdrawn", "bad export", "3", "9.0"),
        ("y", "defer", "withdrawn", "bad export", "3", "5.0"),
    ]
    assert project.decisions("run") == {"a": 1, "b": 1, "c": 1}
    assert threeway.decisions(project.spec)["id"].to_pylist() == ["a", "b", "c"]
    assert threeway.decision_log(project.spec)["run"].to_pylist() == [1] * 3 + [2] * 3 + [3] * 3
    assert project.query("SELECT kind, actor, reverted FROM runs ORDER BY run") == [
        ("run", None, False),
        ("run", None, True),
        ("revert", "Ann", False),
    ]
    gone = threeway.explain(project.spec, "x")
    assert (gone.decision, gone.events[0].values) == ("withdrawn", {"score": 0.9})
    told = project.cli("explain", "b").stdout
    assert "run 2 (reverted), event 4: reject" in told
    assert "defer by revert (Ann) to run 1 (bad export)" in told
    assert "At 2026-03-08 00:00 UTC, after 7 days" in told

    project.write("in/3.csv", "id,score\nz,0.9\ny,0.1\nb,0.95\n")
    assert project.run(2).new_items == 2
    assert delivered(project, 4, "previous", "decision") == [
        ("b", "defer", "accept"),
        ("y", "", "reject"),
        ("z", "", "accept"),
    ]
    history = "SELECT decision FROM decision_log WHERE id = 'y' ORDER BY event"
    assert project.query(history) == [("defer",), ("withdrawn",), ("reject",)]
    project.assert_sound()


def test_a_dry_run_shows_the_same_and_writes_nothing(spoilt):
    before = spoilt.ledger.read_bytes()
    told = spoilt.cli("revert", "--to", 1, "--reason", "bad", "--dry-run").stdout
    assert "reject → defer          1  b" in told
    assert "rows: in/2.csv" in told
    shown = undo(spoilt, dry_run=True)
    assert spoilt.ledger.read_bytes() == before
    assert not (spoilt.folder / "out/3.csv").exists()
    done = undo(spoilt)
    assert (shown.changes, shown.totals, shown.files) == (done.changes, done.totals, done.files)


@pytest.mark.parametrize(("to", "problem"), [(2, "is the last"), (0, "no run 0"), (7, "no run 7")])
def test_it_needs_an_earlier_run(spoilt, to, problem):
    with pytest.raises(ThreewayError, match=problem):
        undo(spoilt, to)


def test_a_reverted_file_is_not_taken_again_under_any_name_until_it_is_forced(spoilt):
    undo(spoilt)
    spoilt.run(2)
    spoilt.write("in/copy.csv", BAD)
    with pytest.raises(ThreewayError, match=r"reverted run 2 brought: in/copy\.csv is unchanged"):
        spoilt.run(2)
    assert spoilt.run(2, force=True).new_items == 2
    assert spoilt.run(3).events == 0


def test_the_clock_goes_back_and_waits_go_on(project):
    project.write("in/1.csv", GOOD)
    project.define(SCREEN + DEADLINE, head=HEAD).run(1)
    threeway.run(project.spec, as_of="2126-03-02", force=True)
    threeway.reopen(project.spec, "a", "b", reason="appeal", as_of="2126-03-03", force=True)
    assert undo(project, as_of=day(3)).clock == datetime(2026, 3, 1)
    assert sum(threeway.status(project.spec).ages.values()) == 3
    since = {key: time.day for key, time in project.decisions("deferred_since").items()}
    assert since == {"a": 3, "b": 1, "c": 1}
    with pytest.raises(ThreewayError, match="earlier than"):
        threeway.run(project.spec, as_of="2026-02-28")
    assert project.run(2).totals["defer"] == 2
    assert project.run(8).totals == {"accept": 1, "reject": 2, "defer": 0}
    project.assert_sound()


def test_answers_stand_and_keep_their_items(spoilt):
    answer(spoilt, 3, c="accept", y="reject")
    threeway.reopen(spoilt.spec, "x", reason="appeal", as_of=day(3))
    result = undo(spoilt)
    assert (result.answers_kept, result.removed) == (2, 1)
    assert result.totals == {"accept": 2, "reject": 1, "defer": 1}
    assert delivered(spoilt, 5, "decision") == [("b", "defer"), ("x", "withdrawn")]
    assert undo(spoilt).answers_kept == 2
    flow = threeway.report(spoilt.spec, out=spoilt.folder / "report.html").flow
    assert [(step.accept, step.reject) for step in flow] == [(1, 0), (0, 0), (1, 1)]
    assert threeway.diff(spoilt.spec).answered == 2

    threeway.reopen(spoilt.spec, "y", reason="appeal", for_review=True, as_of=day(3))
    assert {item["id"] for item in threeway.queue(spoilt.spec).items} == {"b", "y"}
    assert threeway.explain(spoilt.spec, "y").outlook.held_for_review
    answer(spoilt, 3, y="reject", reason="appeal heard")
    spoilt.write("in/3.csv", "id,score\ny,0.9\nc,0.1\n")
    assert spoilt.run(4).events == 0
    assert spoilt.decisions() == {"a": "accept", "b": "defer", "c": "accept", "y": "reject"}
    spoilt.assert_sound()


def test_a_revert_can_be_reverted_and_the_latest_answer_wins(spoilt):
    answer(spoilt, 3, c="accept")
    left = spoilt.decisions("COLUMNS(*)")
    assert undo(spoilt, drop_answers=True).answers_dropped == 1
    assert undo(spoilt, 3).files == []
    assert spoilt.decisions("COLUMNS(*)") == left
    assert delivered(spoilt, 5, "previous", "decision") == [
        ("b", "defer", "reject"),
        ("c", "defer", "accept"),
        ("x", "withdrawn", "accept"),
        ("y", "withdrawn", "defer"),
    ]
    undo(spoilt, drop_answers=True)
    answer(spoilt, 3, c="reject")
    for to in 3, 7:
        undo(spoilt, to)
        assert spoilt.decisions()["c"] == "reject"
    spoilt.assert_sound()


def test_what_was_erased_stays_so_and_what_was_reverted_can_be_erased(spoilt):
    threeway.erase(spoilt.spec, "b", "c", as_of=day(3))
    threeway.readmit(spoilt.spec, "c", as_of=day(3))
    assert undo(spoilt).totals == {"accept": 1, "reject": 0, "defer": 0}
    assert threeway.erase(spoilt.spec, "x", as_of=day(3)).totals["accept"] == 1
    spoilt.write("in/3.csv", "id,score\nb,0.9\nx,0.9\n")
    spoilt.run(4)
    assert spoilt.decisions() == {"a": "accept", "c": "defer"}
    assert spoilt.query("SELECT DISTINCT id FROM decision_log ORDER BY 1") == [*zip("acy")]
    spoilt.assert_sound()


def test_retain_reaches_the_items_that_left(project):
    undo(spoil(project, f"{SCREEN}reconsider\nretain 5 days unless score > 0.8"), as_of=day(3))
    assert project.run(7).retention.erased == 0
    assert project.run(8).retention.erased == 1
    assert project.query("SELECT DISTINCT id FROM decision_log ORDER BY 1") == [*zip("abcx")]
    project.assert_sound()


def test_evidence_is_not_ordered_twice(project):
    evidence = 'evidence bureau = file("bureau/*.csv") key id\n'
    closer = "stage closer {\n accept when bureau.rating > 5\n}\n"
    spoil(project, f'{evidence}{SCREEN}{closer}output requests(bureau) file("out/{{run}}.csv")\n')
    undo(project)
    project.write("in/3.csv", "id,score\nz,0.5\ny,0.5\n")
    project.run(2)
    orders = [delivered(project, run) for run in (1, 2, 3, 4)]
    assert orders == [[("b",), ("c",)], [("y",)], [], [("z",)]]


def test_settings_and_an_output_of_a_reverted_spec_go_back(project):
    output = 'let scale = 1\noutput file("out/now.csv") with [score * scale{}]\n'.format
    project.define(SCREEN + output(""), GOOD).run(1, settings={"scale": "2"})
    project.define(SCREEN + output(", score + 1")).run(2, settings={"scale": "100"})
    undo(project.define(SCREEN + output("")))
    assert delivered(project, "now", "score * scale")[0] == ("a", "1.8")
    assert project.run(3).dropped_settings == {"scale": "2"}


def test_a_forced_day_that_is_reverted_excuses_no_other(project):
    def deliver(number, unit):
        rows = "".join(f"{number}-{n},{unit * (1 + n % 9) / 1000}\n" for n in range(120))
        project.write(f"in/{number}.csv", f"id,score\n{rows}")

    deliver(1, 1)
    project.define(head=HEAD).run(1)
    deliver(2, 100)
    assert project.cli("run", "--as-of", day(2)).exit_code == 1
    project.run(2, force=True)
    undo(project)
    assert project.cli("status", "--check").exit_code == 0
    watched = project.json("monitor")
    deliver(3, 100)
    with pytest.raises(ThreewayError, match="must not move 20-fold"):
        project.run(3)
    assert watched["as_of"] == "2026-03-01T00:00:00Z"


def test_it_goes_back_to_a_run_of_format_1(project):
    project.ledger.write_bytes(gzip.decompress((LEDGERS / "1.duckdb.gz").read_bytes()))
    [(spec,)] = project.query(
        "SELECT content FROM ledger_texts JOIN runs ON sha256 = spec_sha256 WHERE runs.run = 2"
    )
    project.write("d.3wd", spec)
    then = "SELECT id, arg_max(event, event) FROM decision_log WHERE run <= 1 GROUP BY id"
    left = dict(project.query(then))
    undo(project, drop_answers=True)
    assert project.decisions("event") == left
    project.write("items.csv", "id,kind,opened,vip\nw,y,2026-01-01,yes\n")
    (project.folder / "checks").mkdir()
    project.write("past.csv", "kind,ok\nx,1\ny,1\ny,0\nz,0\n")
    assert sum(project.run(9, force=True).totals.values()) == len({*left, "w"})
    undo(project)
    assert project.decisions("event") == left
    project.assert_sound()


def test_a_reverted_file_under_a_query_is_known_among_new_ones(project):
    query = 'query("select id, sum(n) as n from e group by id", e: file("e/*.csv"))'
    project.write("e/1.csv", "id,n\nb,1\n")
    project.define(f"evidence e = {query} key id\nstage s {{\n accept when e.n > 5\n}}", GOOD).run()
    bad = project.write("e/2.csv", "id,n\nb,100\n")
    project.run(2)
    undo(project)
    project.write("e/3.csv", "id,n\nc,6\n")
    with pytest.raises(ThreewayError, match=r"e/2\.csv is unchanged"):
        project.run(3)
    bad.unlink()
    project.run(3)
    assert project.decisions() == {"a": "defer", "b": "defer", "c": "accept"}


def test_a_wrong_renaming_of_the_key_is_undone(project):
    project.define(items=GOOD).run(1)
    head = 'decision d\nitems rows = file("items.csv") key other\n'
    project.define(items="other,score\nb,0.1\n", head=head).run(2, rename_key=True)
    undo(project.define(items=GOOD))
    assert project.run(3).events == 0
    assert project.decisions() == {"a": "accept", "b": "defer", "c": "defer"}
    project.assert_sound()
