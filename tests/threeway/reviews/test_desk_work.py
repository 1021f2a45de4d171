"""Claims, answers and their recording, without the pages."""

import shutil
import stat
import tarfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta

import pytest

import threeway
from tests.crashes import RELEASED
from tests.support import HEAD, SCREEN, day
from tests.threeway.reviews.desks import ANN, BOB, CY, ITEMS, SUE, TWO_FOR_LARGE, queued, sealed
from threeway.ledger import desk_path, writing
from threeway.options import LedgerBusyError, Resources
from threeway.reviews import desk as desk_module
from threeway.reviews.approvals import Reviewer
from threeway.reviews.desk import AnswerRefusedError, Recording
from threeway.reviews.item_values import ValueChange


@pytest.fixture
def items(project):
    project.define(TWO_FOR_LARGE, ITEMS).run(1)
    return queued(project)


def test_a_claim_keeps_others_off_until_it_lapses(items, open_desk, monkeypatch):
    desk, order = open_desk(), [items["a"], items["b"]]
    assert [desk.take(order, who) for who in (ANN, BOB, CY, ANN)] == [*order, None, order[0]]
    assert desk.claim(("a",), CY) == "ann"
    with pytest.raises(AnswerRefusedError, match="ann is working"):
        desk.answer(items["a"], CY, "accept")
    monkeypatch.setattr(desk_module, "CLAIM_LASTS", timedelta(0))
    assert desk.claim(("a",), ANN) == "ann"
    assert desk.take(order, CY) == order[0]


def test_an_item_that_is_left_goes_to_others_with_the_note(items, open_desk):
    desk, order = open_desk(), [items["a"], items["b"]]
    desk.take(order, ANN)
    desk.leave(("a",), ANN, " Ring the employer ")
    assert [desk.take(order, who) for who in (ANN, BOB)] == order[::-1]
    [note] = open_desk().status(items["a"]).notes
    assert (note.reviewer, note.note) == ("ann", "Ring the employer")


def test_one_run_records_many_people_each_under_their_name(project, items, open_desk):
    desk = open_desk()
    for _ in range(2):
        assert desk.answer(items["a"], ANN, "accept", "Fine", "it's \0 ok").state == "answered"
    desk.answer(items["b"], Reviewer("guest"), "reject")
    with pytest.raises(AnswerRefusedError, match="answered by ann"):
        desk.answer(items["a"], BOB, "reject")
    assert (desk.record(), desk.record()) == (Recording(2, 2, 0), Recording())
    assert sealed(project, "reviewer, note") == [("ann", "it's \0 ok"), ("guest", None)]
    assert project.decisions("decision, reason")["a"] == ("accept", "Fine")
    assert len((project.folder / "changes/2.csv").read_text().splitlines()) == 3
    assert desk.events_by_state()["answered"] == {items["a"].event, items["b"].event}
    assert stat.S_IMODE(desk_path(project.ledger).stat().st_mode) == 0o600
    project.assert_sound()


@pytest.mark.parametrize("records_each", [False, True])
def test_a_disagreement_waits_for_a_supervisor(project, items, open_desk, records_each):
    desk, large = open_desk(), items["large"]

    def answer(who, decision, reason=None):
        desk.answer(large, who, decision, reason)
        if records_each:
            desk.record()
        state = desk.status(large).state
        assert large.event in desk.events_by_state()[state]
        return state

    with pytest.raises(AnswerRefusedError, match="accounts"):
        answer(Reviewer("typed"), "accept")
    assert answer(ANN, "accept", "Income verified") == "approved"
    assert answer(Reviewer("ANN", True), "accept", "Income verified!") == "approved"
    assert desk.take([large], ANN) is None
    assert answer(BOB, "reject", "Forged") == "disputed"
    assert desk.take([large], CY) is None
    with pytest.raises(AnswerRefusedError, match="supervisor"):
        answer(CY, "accept")
    assert project.decisions()["large"] == "defer"
    assert answer(SUE, "reject") == "answered"
    desk.record()
    assert project.decisions("decision, reason")["large"] == ("reject", "Forged")
    assert sealed(project, "effect") == [("approved",), ("approved",), ("disputed",), ("decided",)]
    project.assert_sound()


def test_recording_counts_the_approvals_itself(project, items, open_desk):
    desk, understated = open_desk(), desk_module.Candidate(("large",), items["large"].event, 1)
    desk.answer(understated, Reviewer("typed"), "accept")
    assert desk.record() == Recording(None, 0, 1)
    desk.answer(understated, ANN, "accept")
    desk.record()
    assert (project.decisions()["large"], sealed(project)) == (
        "defer",
        [("ann", "accept", "approved")],
    )
    assert desk.take([items["large"]], BOB) == items["large"]


def test_an_answer_on_old_values_goes_back_with_what_changed(project, items, open_desk):
    desk = open_desk()
    desk.answer(items["large"], BOB, "accept")
    project.write("items.csv", ITEMS.replace("a,0.5,1", "a,0.5,").replace("500", "500.0001"))
    project.run(2)
    desk.answer(replace(items["a"], run=1), ANN, "accept", note="Keep this")
    assert desk.record() == Recording(None, 0, 1)
    [back], [lapsed] = desk.returned("Ann"), desk.returned("bob")
    assert (back.note, back.changes) == ("Keep this", [ValueChange("amount", "1", None)])
    assert lapsed.changes == [ValueChange("amount", "500", "500.0001")]
    now = queued(project)
    assert desk.answer(now["large"], CY, "accept").state == "approved"
    desk.dismiss(lapsed.receipt, ANN)
    assert len(desk.returned()) == 2
    desk.dismiss(lapsed.receipt, BOB)
    desk.answer(now["a"], ANN, "reject")
    desk.record()
    assert (open_desk().returned(), project.decisions()["large"]) == ([], "defer")


def test_answers_are_confirmed_while_a_run_has_the_lock(project, open_desk):
    rows = "".join(f"k{n},0.5,1\n" for n in range(60))
    project.define(TWO_FOR_LARGE, "id,score,amount\n" + rows).run(1)
    desks, order = [open_desk(resources=Resources(wait=0)) for _ in "ab"], queued(project).values()

    def work(number):
        who, desk, done = Reviewer(f"p{number}"), desks[number % 2], []
        while item := desk.take(order, who):
            desk.answer(item, who, "accept")
            done.append((item.event, who.name))
        return done

    with writing(project.ledger, None, Resources(), False), ThreadPoolExecutor(6) as people:
        given = [answer for done in people.map(work, range(6)) for answer in done]
        with pytest.raises(LedgerBusyError):
            desks[0].record()
    assert [desk.record().recorded for desk in desks] == [60, 0]
    assert sorted(sealed(project, "event, reviewer")) == sorted(given)


@pytest.mark.parametrize(
    "command",
    [["run"], ["withdraw", "b", "--reason", "x"], ["revert", "--to", 1, "--reason", "x"]],
    ids=lambda words: words[0],
)
def test_what_a_dead_desk_left_goes_before_any_command(project, items, open_desk, command, caplog):
    open_desk().answer(items["a"], ANN, "accept")
    assert project.cli(*command, "--as-of", day(9)).exit_code == 0
    assert project.decisions("decision, decided_by")["a"] == ("accept", "review")
    assert "Run 2 recorded 1 answer from the desk." in caplog.text
    project.assert_sound()


def test_a_dry_run_records_nothing_and_a_file_does_not_overtake(project, items, open_desk):
    desk = open_desk()
    desk.answer(items["a"], ANN, "accept")
    project.run(2, dry_run=True)
    assert desk.waiting() == 1
    path = project.write("answers.csv", "id,decision\na,reject\n")
    assert "already committed: accept" in project.cli("review", path, "--by", "x").stderr


def test_no_run_overtakes_answers_that_cannot_be_read(project, items):
    desk_path(project.ledger).write_bytes(b"damaged" * 100)
    result = project.cli("run", "--as-of", day(9))
    assert (result.exit_code, project.decisions()["a"]) == (2, "defer")
    assert "may hold confirmed answers" in result.stderr


def test_a_revert_that_drops_answers_opens_their_items(project, items, open_desk):
    desk = open_desk()
    for who in (ANN, BOB):
        desk.answer(items["large"], who, "accept")
    desk.record()
    threeway.revert(project.spec, to=1, reason="x", drop_answers=True, as_of=day(2))
    desk.record()
    assert (queued(project), desk.status(items["large"]).state) == (items, "open")
    desk.answer(items["large"], CY, "accept")
    desk.record()
    assert project.decisions()["large"] == "defer"
    project.assert_sound()


def test_answers_outlast_the_renaming_of_the_key_and_a_move(project, items, open_desk, tmp_path):
    open_desk().answer(items["a"], ANN, "accept")
    project.define(TWO_FOR_LARGE, "no" + ITEMS[2:], HEAD.replace("key id", "key no"))
    moved = tmp_path / "elsewhere"
    moved.mkdir()
    for path in project.folder.glob("d.ledger*"):
        shutil.move(path, moved)
    ledger = moved / project.ledger.name
    project.run(9, ledger=ledger, rename_key=True, adopt_outputs=True)
    assert threeway.explain(ledger, "a").decision == "accept"


def test_answers_to_one_ledger_do_not_enter_another(project, items, open_desk):
    open_desk().answer(items["a"], ANN, "accept")
    project.ledger.unlink()
    project.define(SCREEN + "resolve { review }", "id,score\na,0.3\n").run(1)
    desk = open_desk()
    assert desk.record() == Recording(None, 0, 1)
    assert "has been replaced" in desk.returned()[0].problem


def test_terms_are_read_as_in_a_file_and_both_must_set_the_same(project, open_desk):
    project.define(TWO_FOR_LARGE + "terms { cap = amount * 2 }", ITEMS).run(1)
    desk, items = open_desk(), queued(project)
    with pytest.raises(AnswerRefusedError, match="the term `cap`: 'lots' is not a number"):
        desk.answer(items["a"], ANN, "accept", terms={"Cap": "lots"})
    with pytest.raises(AnswerRefusedError, match="the term `cap`: 'NaN' is no value"):
        desk.answer(items["a"], ANN, "accept", terms={"Cap": "NaN"})
    desk.answer(items["a"], ANN, "accept", terms={"Cap": "1.000,5 €"})
    desk.answer(items["b"], ANN, "accept", terms={"cap": ""})
    desk.answer(items["large"], ANN, "accept", terms={"cap": "$700.00"})
    desk.answer(items["large"], BOB, "accept")
    assert desk.record() == Recording(2, 4, 0)
    assert desk.status(items["large"]).state == "disputed"
    desk.answer(items["large"], BOB, "accept", terms={"cap": "700"})
    desk.record()
    assert project.decisions("cap") == {"a": 1000.5, "b": 4, "large": 700, "sure": 1800}
    project.assert_sound()


def test_a_batch_leaves_no_empty_changes_or_requests(project, open_desk):
    orders = 'evidence bureau = file("bureau.csv") key id\n'
    project.write("bureau.csv", "id,debt\n")
    body = TWO_FOR_LARGE.replace(
        "resolve", "stage debts {\n reject when bureau.debt > 9\n}\nresolve"
    )
    project.define(f'{orders}{body}output requests(bureau) file("asks/{{run}}.csv")\n', ITEMS).run(
        1
    )
    desk, items = open_desk(), queued(project)
    for who in (ANN, BOB):
        desk.answer(items["large"], who, "accept")
        desk.record()
    project.run(3)
    written = {
        name: sorted(file.name for file in (project.folder / name).iterdir())[
            1:
        ]  # after the marker
        for name in ("changes", "asks")
    }
    assert written == {"changes": ["1.csv", "3.csv", "4.csv"], "asks": ["1.csv", "4.csv"]}
    assert "large,accept,review" in (project.folder / "changes/3.csv").read_text()


def test_an_answer_that_comes_back_does_not_tell_a_decision_that_is_audited(project, open_desk):
    project.define(TWO_FOR_LARGE + "audit 1\n", ITEMS).run(1)
    desk, items = open_desk(7), queued(project)
    project.run(7)
    desk.answer(items["a"], ANN, "accept")
    desk.record()
    assert [one.problem for one in desk.returned()] == ["`a` has been settled meanwhile"]


def test_a_held_item_changes_with_no_event_and_its_answers_go_back(project, items, open_desk):
    threeway.reopen(project.spec, "a", "b", "large", reason="x", for_review=True, as_of=day(1))
    desk, held = open_desk(), queued(project)
    desk.answer(held["large"], ANN, "accept")
    project.write("items.csv", ITEMS.replace("a,0.5,1", "a,0.5,7").replace("500", "600"))
    assert project.run(2).events == 0
    for key in ("a", "b"):
        desk.answer(replace(held[key], run=1), BOB, "accept")
    assert desk.record() == Recording(5, 1, 1)
    assert [one.changes for one in desk.returned()] == [
        [ValueChange("amount", "1", "7")],
        [ValueChange("amount", "500", "600")],
    ]
    assert desk.answer(held["large"], BOB, "accept").state == "approved"
    desk.record()
    assert project.decisions()["large"] == "defer"


def test_nobody_accepts_on_terms_that_the_page_did_not_show(project, open_desk):
    project.define(TWO_FOR_LARGE + "terms { cap = amount * 2 }", ITEMS).run(1)
    desk, items = open_desk(), queued(project)
    project.define(TWO_FOR_LARGE + "terms { cap = amount * 9 }").run(2)
    desk.answer(replace(items["a"], run=1), ANN, "accept")
    desk.answer(replace(items["b"], run=1), ANN, "reject")
    assert desk.record() == Recording(3, 1, 1)
    assert desk.returned()[0].changes == [ValueChange("cap", "2", "9")]


def test_an_approval_lapses_when_the_spec_comes_to_propose_other_terms(project, open_desk):
    terms = "terms {{\n cap = amount * {}\n until = as_of + 9 days\n}}\n".format
    project.define(TWO_FOR_LARGE + terms(2), ITEMS).run(1)
    desk, large = open_desk(), queued(project)["large"]
    desk.answer(large, ANN, "accept")
    desk.record()
    project.define(TWO_FOR_LARGE.replace("0.8", "0.85") + terms(2)).run(2)
    desk.record()
    assert (desk.status(large).state, desk.returned()) == ("approved", [])
    project.define(TWO_FOR_LARGE + terms(9)).run(3)
    desk.answer(replace(large, run=4), BOB, "accept")
    desk.record()
    assert project.decisions()["large"] == "defer"
    assert desk.returned("ann")[0].changes == [ValueChange("cap", "1000", "4500")]
    desk.answer(large, ANN, "accept")
    desk.record()
    assert project.decisions("cap")["large"] == 4500


def test_an_approval_that_a_deadline_overtakes_goes_back_once(project, items, open_desk):
    desk = open_desk()
    for reason in ("First thoughts", "Second thoughts"):
        desk.answer(items["large"], ANN, "accept", reason)
    project.run(9)
    desk.record()
    [back] = open_desk().returned()
    assert (back.reason, "has been settled" in back.problem) == ("Second thoughts", True)


def test_explain_names_who_settled_each_item_of_a_shared_run(project, items, open_desk):
    desk = open_desk()
    for key, who in ("a", CY), ("large", ANN), ("large", BOB):
        desk.answer(items[key], who, "accept", note=f"by {who.name}")
    desk.record()
    asked, settled = threeway.explain(project.spec, "large").events
    assert [(one.note, one.effect) for one in asked.answers] == [
        ("by ann", "approved"),
        ("by bob", "decided"),
    ]
    assert (settled.by, threeway.explain(project.spec, "a").events[-1].by) == ("ann and bob", "cy")
    threeway.revert(project.spec, to=1, reason="x", drop_answers=True, as_of=day(2))
    assert "(dropped by a revert)" in project.cli("explain", "a").stdout


def test_a_flow_records_the_waiting_answers_first(project, items, open_desk, prefect_server):
    open_desk().answer(items["a"], ANN, "accept", note="Quetzal-note")
    process = project.start("run", "--as-of", day(9), env=prefect_server.environment)
    _, errors = process.communicate(timeout=200)
    assert process.returncode == 0, errors
    assert "Run 2 recorded 1 answer from the desk." in errors
    assert (project.decisions()["a"], project.decisions()["b"]) == ("accept", "reject")
    assert b"Quetzal-note" not in prefect_server.stored_bytes()


def test_answers_are_recorded_under_the_profile(project, open_desk):
    project.write("threeway.toml", '[profiles.prod.d]\noutputs."changes/{run}.csv" = true\n')
    project.define(TWO_FOR_LARGE, ITEMS).run(1, profile="prod")
    desk = open_desk(profile="prod")
    desk.answer(desk_module.Candidate(("a",), 1), ANN, "accept")
    assert desk.record().recorded == 1
    desk.answer(desk_module.Candidate(("b",), 2), ANN, "accept")
    assert project.run(9, profile="prod").totals == {"accept": 3, "reject": 1, "defer": 0}


def test_the_first_answer_migrates_a_released_ledger(project, open_desk):
    with tarfile.open(RELEASED) as archive:
        archive.extractall(project.folder, filter="data")
    spec = project.spec.read_text().replace(" or account in (123456789012345678)", "")
    project.write("d.3wd", spec)
    standing = project.decisions("decision, event").items()
    key, event = next((key, event) for key, (decision, event) in standing if decision == "defer")
    desk = open_desk(12)
    desk.answer(desk_module.Candidate((key,), event), ANN, "accept")
    assert (desk.record().recorded, threeway.explain(project.spec, key).events[-1].by) == (1, "ann")
    project.assert_sound()
