"""A past decision keeps the values that it was delivered with."""

import json
import tempfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import threeway
from tests.support import HEAD, SCREEN, Project, day


def shown(project, column):
    lines = (project.folder / "o.jsonl").read_text().splitlines()
    return {row["id"]: row[column] for row in map(json.loads, lines)}


def spec(lets, clauses="with [fee]"):
    return f'{lets}\n{SCREEN}resolve {{ review }}\noutput file("o.jsonl") {clauses}\n'


@settings(max_examples=8)
@given(
    st.lists(st.tuples(st.integers(1, 3), st.none() | st.integers(1, 3)), min_size=2, max_size=5)
)
def test_each_item_shows_the_rate_of_its_own_day(days):
    with tempfile.TemporaryDirectory() as folder:
        project, expected = Project(folder), {}
        for on, (written, set_to) in enumerate(days, 1):
            lets = f"let rate = {written}\nlet fee = amount * rate"
            project.define(spec(lets), f"id,score,amount\nk{on},1,{on}\n")
            project.run(on, settings={"rate": set_to} if set_to else None)
            expected[f"k{on}"] = on * (set_to or written)
            assert shown(project, "fee") == expected


@pytest.mark.parametrize(
    ("before", "after", "fees"),
    [
        ("let fee = amount * 2", "let fee = other * 3", [20, 6]),
        ("let fee = amount * 2", 'let fee = "none"', ["20.0", "none"]),
        ('let fee = "none"', "let fee = amount * 2", ["none", "40.0"]),
        ("let fee = amount * 2", "column fee: number", [20, 8]),
        ("column fee: number", "let fee = other * 3", [7, 6]),
        ("column fee: text", "column fee: number", [7, 8]),
    ],
)
def test_an_edit_changes_only_later_decisions(project, before, after, fees):
    header = "id,score,amount,other" + ",fee" * ("column" in before)
    project.define(spec(before), f"{header}\na,1,10,1{',7' * ('column' in before)}\n").run(1)
    header = "id,score,amount,other" + ",fee" * ("column" in after)
    project.define(spec(after), f"{header}\nb,1,20,2{',8' * ('column' in after)}\n").run(2)
    assert shown(project, "fee") == dict(zip("ab", fees, strict=True))


def test_a_new_let_is_fixed_once_it_has_been_delivered(project):
    project.define(spec("", ""), "id,score\na,1\n").run(1)
    for on in 2, 3:
        project.define(spec(f"let fee = score * {on}")).run(on)
        assert shown(project, "fee") == {"a": 2}


def test_a_forgotten_setting_drops_no_row(project):
    project.define(spec("let cap = 1", "when amount < cap"), "id,score,amount\na,1,5\n")
    project.run(1, settings={"cap": 10})
    project.write("items.csv", "id,score,amount\nb,1,5\n")
    project.run(2)
    assert shown(project, "decision") == {"a": "accept"}


def test_a_person_works_under_the_last_runs_settings(project):
    items = "id,score\na,0.5\nb,0.5\nc,0.5\n"
    project.define(spec("let fee = 1\nlet gone = 1"), items).run(1, settings={"FEE": 2, "gone": 2})
    project.define(spec("let fee = 1"))
    for on, (key, given_now) in enumerate([("a", {"fee": 3}), ("b", None)], 2):
        answers = project.write("r.csv", f"id,decision\n{key},accept\n")
        threeway.review(project.spec, answers, by="x", as_of=day(on), settings=given_now)
    assert shown(project, "fee") == {"a": 3, "b": 2, "c": 2}
    threeway.erase(project.spec, "c", as_of=day(4))
    assert shown(project, "fee") == {"a": 3, "b": 2}
    project.assert_sound()


def test_a_filter_on_the_reason_takes_no_cell_for_a_built_in_one(project):
    text = """let cap = 5
        stage hold { defer when amount > 9 because note }
        stage screen { accept when amount < 0 }
        output file("o.jsonl") when reason = "boundary" and amount > cap"""
    project.define(text, "id,amount,note\na,10,boundary\nb,6,\n")
    for on, changed in enumerate([None, {"cap": 7}], 1):
        project.run(on, settings=changed)
        assert shown(project, "reason") == {"b": "boundary"}


def test_evidence_that_is_found_later_changes_no_past_value(project):
    lets = 'evidence e = file("bureau.csv") key id\nlet fee = coalesce(e.fee, 0)'
    project.define(spec(lets), "id,score\na,1\n").run(1)
    assert shown(project, "fee") == {"a": None}
    project.write("bureau.csv", "id,fee\na,1\nb,2\n")
    project.write("items.csv", "id,score\nb,1\nc,1\n")
    project.run(2)
    assert shown(project, "fee") == {"a": None, "b": 2, "c": 0}


def test_a_withdrawal_is_delivered_like_any_decision(project):
    text = spec("let fee = amount * 2") + 'output changes file("c{run}.jsonl") with [fee]'
    head = HEAD.replace("key id", "key id snapshot")
    project.define(text, "id,score,amount\na,0.5,1\nb,0.5,2\nc,1,3\n", head).run(1)
    project.write("items.csv", "id,score,amount\nb,0.5,2\nc,1,3\n")
    project.run(2)
    threeway.withdraw(project.spec, "b", reason="left", as_of=day(3))
    assert shown(project, "decision") == {"a": "withdrawn", "b": "withdrawn", "c": "accept"}
    assert shown(project, "fee") == {"a": 2, "b": 4, "c": 6}
    changes = [json.loads((project.folder / f"c{run}.jsonl").read_text()) for run in (2, 3)]
    assert [(row["id"], row["decision"], row["fee"]) for row in changes] == [
        ("a", "withdrawn", 2),
        ("b", "withdrawn", 4),
    ]
