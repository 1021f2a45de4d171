"""An edit of the spec must not turn what the ledger knows, or does not know, into an accept."""

import pytest

import threeway
from tests.support import HEAD, SCREEN

FLAGS = HEAD + 'evidence flags = file("flags/*.csv") key id\n'
UNLESS_FLAGGED = "stage s {\n reject when arrived(flags)\n accept when true\n}\n"
EXPIRY = 'resolve {\n after 7 days: reject because "EXPIRED"\n}\n'


def test_the_columns_of_a_key_cannot_change_places(project):
    head = HEAD.replace("key id", "key id, part")
    project.define(items="id,part,score\n1,2,0.9\n2,1,0.1\n", head=head).run()
    project.define(head=head.replace("id, part", "part, id"))
    for command in (threeway.run, threeway.diff):
        with pytest.raises(threeway.ThreewayError, match="has the key id, part, not part, id"):
            command(project.spec)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('column grade: ordered("poor", "good")', 'column grade: ordered("bad", "good")'),
        ('let unused = grade = "x"', 'let other = grade = "Poor"'),
    ],
)
def test_a_stored_value_that_a_source_could_no_longer_hold_is_not_seen(project, before, after):
    waits = 'stage s {\n defer when grade != "good"\n}\n'
    project.define(f"{before}\n{waits}", "id,grade\na,poor\n").run()
    accepts = 'stage s {\n accept when coalesce(grade, "good") != "bad"\n}\n'
    project.define(f"{after}\n{accepts}", "id,grade\nb,good\n").run(2)
    assert project.decisions("decision, reason") == {
        "a": ("defer", "not seen: grade"),
        "b": ("accept", None),
    }
    project.assert_sound()


def test_evidence_can_be_renamed_only_with_its_rows(project):
    body = "stage wait {\n defer when waited < 1 day\n}\n" + UNLESS_FLAGGED
    delivery = project.write("flags/1.csv", "id\na\n")
    project.define(body, "id\na\n", FLAGS).run()
    project.define(body.replace("flags", "alerts"), head=FLAGS.replace("flags =", "alerts ="))
    delivery.unlink()
    with pytest.raises(threeway.ThreewayError, match=r"`alerts`.* takes the place of `flags`"):
        project.run(2)
    project.write("flags/2.csv", "id\na\n")
    project.run(2)
    assert project.decisions() == {"a": "reject"}


def test_diff_does_not_take_new_evidence_for_absent(project):
    project.define(items="id,score\na,0.5\n").run()
    project.define(UNLESS_FLAGGED, head=FLAGS)
    assert threeway.diff(project.spec).undetermined == 1


def test_an_item_with_nothing_to_find_its_evidence_by_is_held(project):
    project.write("flags/1.csv", "id\nx\n")
    head = FLAGS.removesuffix("\n") + " on customer\n"
    project.define(UNLESS_FLAGGED, "id,customer\na,x\nb,y\nc,\n", head).run()
    assert project.decisions("decision, reason") == {
        "a": ("reject", None),
        "b": ("accept", None),
        "c": ("defer", "missing: customer"),
    }


@pytest.mark.parametrize("cutoff", ["01/02/2026", "5000", ""])
def test_text_that_is_no_date_does_not_order_a_column(project, cutoff):
    body = 'let cutoff = "2026-01-01"\nstage s {\n reject when opened < cutoff\n}\n'
    project.define(body, "id,opened\na,2025-02-01\n")
    with pytest.raises(threeway.SpecError, match="`opened` would be ordered by its letters"):
        project.run(settings={"cutoff": cutoff})
    project.define("column opened: text\n" + body).run(settings={"cutoff": "3"})
    assert project.decisions() == {"a": "reject"}


def test_reconsider_follows_the_clock_but_does_not_wait_again(project):
    body = "reconsider\nstage licence {\n reject when as_of > expires\n}\n" + SCREEN + EXPIRY
    project.define(body, "id,score,expires\na,0.9,2026-03-10\nb,0.5,2027-01-01\n").run()
    project.run(9)
    assert project.decisions() == {"a": "accept", "b": "reject"}
    assert project.run(11).events == 1
    assert project.decisions("decided_by") == {"a": "licence", "b": "resolve"}
    project.assert_sound()


def test_under_reconsider_diff_shows_what_the_run_then_does(project):
    body = "reconsider\nlet cut = 0.8\n" + SCREEN.replace("0.8", "cut") + EXPIRY
    project.define(body, "id,score\na,0.5\nb,0.9\n").run()
    project.run(9)
    assert threeway.diff(project.spec).changes == []
    [change] = threeway.diff(project.spec, settings={"cut": 0.95}).changes
    project.run(9, settings={"cut": 0.95})
    assert (change.examples, change.to) == (["b"], "defer")
    assert project.decisions() == {"a": "reject", "b": "defer"}


def test_the_queue_and_the_outlook_have_the_score_of_the_edited_spec(project):
    body = SCREEN + "resolve {\n review()\n}\n"
    project.define(body, "id,score\na,0.5\n").run()
    assert project.define(body.replace("evaluate score", "evaluate score / 2")).run(2).events == 0
    assert threeway.queue(project.spec).items[0]["score"] == 0.25
    assert threeway.explain(project.spec, "a").outlook.scores == {"screen": 0.25}


def test_a_marker_that_was_only_shown_does_not_pass_for_a_value_once_it_decides(project):
    shown = 'output file("out.csv") with [guarantor]\n'
    project.define(SCREEN + shown, "id,score,guarantor\na,0.5,NA\nb,0.5,bank\n").run()
    edited = "stage p {\n accept when guarantor is not null\n}\n"
    project.define(edited + shown, "id,guarantor\n").run(2)
    assert project.decisions("decision, reason") == {
        "a": ("defer", "not seen: guarantor"),
        "b": ("accept", None),
    }
    project.assert_sound()


def test_a_snapshot_that_has_lost_rows_may_be_renamed(project):
    spec = 'evidence {0} = file("e.csv") key id snapshot\nstage p {{ reject when arrived({0}) }}'
    for number, (name, rows) in enumerate([("e", "x\ny\n"), ("e", "y\n"), ("f", "a\n")], 1):
        project.write("e.csv", f"id\n{rows}")
        project.define(spec.format(name), "id\na\n").run(number)
    assert project.decisions() == {"a": "reject"}


def test_the_summary_says_when_a_setting_of_the_last_run_is_left_out(project):
    project.define("let cut = 0.8\n" + SCREEN.replace("0.8", "cut"), "id,score\na,0.5\n")
    project.run(settings={"cut": 0.9})
    assert "The last run had --set cut=0.9;" in project.cli("run").stdout
    assert "--set" not in project.cli("run").stdout
