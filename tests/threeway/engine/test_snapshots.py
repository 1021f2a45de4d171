"""Rows that disappear: snapshots, patches, and the withdrawn."""

import tempfile

import duckdb
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import threeway
from tests.support import SCREEN, Project, day

ITEMS = 'decision d\nitems rows = file("items.csv") key id {}\n'
SNAPSHOT = ITEMS.format("snapshot")
EXPIRY = 'resolve {\n review()\n after 7 days: reject because "EXPIRED"\n}\n'
ALLOWED = """evidence approved = file("approved.csv") key supplier {} on supplier
stage p {{
    accept when arrived(approved)
    reject when true
}}
"""
ARREARS = """evidence arrears = query('''select cust, sum(due) as total from loans
    where state = '{}' group by cust''', loans: file("loans.csv")) key cust on cust
stage p {{
    reject when coalesce(arrears.total, 0) > 0
    accept when true
}}
""".replace("'''", '"""')


def write_table(project, rows):
    with duckdb.connect(project.folder / "erp.duckdb") as erp:
        erp.execute(f"CREATE OR REPLACE TABLE open AS FROM (VALUES {rows}) t(id, score)")


def test_an_open_item_that_leaves_is_withdrawn_and_is_open_again_when_it_returns(project):
    project.define(SCREEN + EXPIRY, "id,score\na,0.5\nb,0.9\nc,0.5\n", SNAPSHOT).run(1)
    project.write("items.csv", "id,score\nc,0.5\n")
    summary = project.run(2)
    assert (summary.totals, summary.withdrawn) == ({"accept": 1, "reject": 0, "defer": 1}, 1)
    assert summary.sources[0].removed == 2
    assert [item["id"] for item in threeway.queue(project.spec).items] == ["c"]
    assert "1 withdrawn" in project.cli("status").stdout
    assert "withdrawn by rows (left its source)" in project.cli("explain", "a").stdout
    assert threeway.diff(project.spec).changes == []

    project.run(20)
    assert project.decisions() == {"a": "withdrawn", "b": "accept", "c": "reject"}
    project.write("items.csv", "id,score\na,0.5\n")
    assert project.run(21).withdrawn == 0
    decision, since = project.decisions("decision, deferred_since::DATE::TEXT")["a"]
    assert (decision, since) == ("defer", day(21))
    project.assert_sound()


def test_under_reconsider_a_committed_item_leaves_too_but_an_answer_stands(project):
    project.define("reconsider\n" + SCREEN, "id,score\na,0.5\nb,0.9\nc,0.9\n", SNAPSHOT).run(1)
    answers = project.write("answers.csv", "id,decision\na,reject\n")
    threeway.review(project.spec, answers, by="desk", as_of=day(1))
    project.write("items.csv", "id,score\nc,0.9\n")
    project.run(2)
    assert project.decisions() == {"a": "reject", "b": "withdrawn", "c": "accept"}
    project.assert_sound()


def test_an_item_that_is_reopened_after_it_left_is_withdrawn(project):
    project.define(SCREEN, "id,score\na,0.9\nb,0.9\n", SNAPSHOT).run(1)
    project.write("items.csv", "id,score\nb,0.9\n")
    project.run(2)
    threeway.reopen(project.spec, "a", reason="appeal", as_of=day(3))
    project.run(4)
    assert project.decisions()["a"] == "withdrawn"
    project.assert_sound()


@pytest.mark.parametrize(("word", "decision"), [("snapshot", "reject"), ("incremental", "accept")])
def test_evidence_that_loses_a_row_asks_what_that_means(project, word, decision):
    project.write("approved.csv", "supplier\nacme\nbolt\n")
    project.define(ALLOWED.format(""), "id,supplier\n1,acme\n").run(1)
    project.write("approved.csv", "supplier\nbolt\n")
    project.write("items.csv", "id,supplier\n2,acme\n")
    before = project.contents()
    with pytest.raises(threeway.DataError, match=r"d.3wd:3: `approved` has lost 1 .*`acme`"):
        project.run(2)
    assert project.contents() == before
    project.define(ALLOWED.format(word)).run(2)
    assert project.decisions() == {"1": "accept", "2": decision}
    assert threeway.diff(project.spec).changes == []
    project.assert_sound()


def test_a_table_may_lose_committed_items_but_not_open_ones(project):
    project.define(head='decision d\nitems rows = table("erp.duckdb", "open") key id\n')
    write_table(project, "('a', 0.9), ('b', 0.5)")
    project.run(1)
    write_table(project, "('b', 0.5)")
    project.run(2)
    write_table(project, "('c', 0.5)")
    with pytest.raises(threeway.DataError, match="lost 1 of its open items, such as `b`"):
        project.run(3)


@pytest.mark.parametrize(("loans", "state"), [("paid", "overdue"), ("overdue", "written off")])
def test_a_query_is_a_snapshot_whether_its_data_or_its_text_changed(project, loans, state):
    project.write("loans.csv", "cust,state,due\nA,overdue,900\n")
    project.define(ARREARS.format("overdue"), "id,cust\n1,A\n").run(1)
    project.write("loans.csv", f"cust,state,due\nA,{loans},900\n")
    project.define(ARREARS.format(state), "id,cust\n2,A\n").run(2)
    assert project.decisions() == {"1": "reject", "2": "accept"}
    assert threeway.explain(project.spec, "1").events[0].values["arrears.total"] == 900
    project.assert_sound()


def test_a_source_that_drops_most_of_a_snapshot_asks_whether_it_is_a_patch(project):
    project.define(SCREEN, "id,score\na,0.5\nb,0.5\nc,0.5\n", SNAPSHOT).run(1)
    fix = project.write("fix.csv", "id,score\na,0.9\n")
    refused = project.cli("run", "--source", f"rows={fix}")
    assert (refused.exit_code, "--patch rows=PATH" in refused.stderr) == (2, True)
    assert project.run(2, patches={"rows": fix}).sources[0].patched == 1
    assert project.decisions() == {"a": "accept", "b": "defer", "c": "defer"}
    assert project.run(3, sources={"rows": fix}, force=True).withdrawn == 2
    assert project.run(4).withdrawn == 0  # its own file is the whole truth again
    project.assert_sound()


@pytest.mark.parametrize(
    ("word", "option"), [("", "sources"), ("", "patches"), ("snapshot", "patches")]
)
def test_a_correction_stands_until_the_source_itself_changes(project, word, option):
    head = ITEMS.format(word) + "reconsider\n"
    project.define(SCREEN, "id,score,name\na,0.9,x\n", head).run(1)
    fix = project.write("fix.csv", "id,score,name\na,0.1,x\nb,0.1,y\n")
    project.run(2, **{option: {"rows": fix}})
    project.run(3)
    project.define(SCREEN + 'output file("o.csv") with [name]\n', head=head).run(4)
    assert project.decisions() == {"a": "reject", "b": "reject"}
    project.write("items.csv", "id,score,name\na,0.95,x\n")
    project.run(5)
    assert project.decisions() == {"a": "accept", "b": "withdrawn" if word else "reject"}
    project.assert_sound()


def test_a_snapshot_with_no_header_is_not_an_empty_one(project):
    project.write("approved.csv", "supplier\nacme\n")
    project.define(ALLOWED.format("snapshot"), "id,supplier\n1,acme\n").run(1)
    project.write("approved.csv", "")
    with pytest.raises(threeway.DataError, match=r"approved\.csv is empty"):
        project.run(2)
    project.write("approved.csv", "supplier\n")
    assert project.run(2).sources[1].removed == 1


def test_a_rule_withdraws_while_it_holds_and_a_person_until_reopen(project):
    rule = 'stage p {\n withdraw when state = "off" because "CANCELLED"\n}\n'
    project.define(rule + SCREEN, "id,state,score\na,off,0.9\nb,on,0.5\nc,on,0.9\n").run(1)
    assert project.cli("withdraw", "c", "--reason", "asked", "--as-of", day(2)).exit_code == 2
    result = threeway.withdraw(project.spec, "b", reason="asked", by="desk", as_of=day(2))
    assert (result.withdrawn, result.totals) == (2, {"accept": 1, "reject": 0, "defer": 0})
    project.write("items.csv", "id,state,score\na,on,0.9\nb,on,0.9\n")
    project.run(3)
    assert project.decisions() == {"a": "accept", "b": "withdrawn", "c": "accept"}
    threeway.reopen(project.spec, "b", reason="came back", as_of=day(4))
    assert project.run(5).totals["accept"] == 3
    project.assert_sound()


def test_an_item_that_a_rule_withdrew_keeps_its_reason_when_it_leaves(project):
    rule = 'stage p {\n withdraw when score = 0 because "PAID"\n}\n'
    project.define(rule + SCREEN, "id,score\na,0\n", SNAPSHOT).run(1)
    project.write("items.csv", "id,score\n")
    assert project.run(2).events == 0
    project.assert_sound()


def test_a_wait_that_a_rule_ended_by_withdrawing_does_not_start_again(project):
    rule = "stage p {\n withdraw when waited >= 7 days\n}\n"
    project.define(rule + SCREEN, "id,score\na,0.5\n").run(1)
    project.run(8)
    assert project.define(rule + SCREEN.replace("0.8", "0.85")).run(9).events == 0
    assert project.decisions() == {"a": "withdrawn"}
    project.assert_sound()


WHOLE_TRUTH = """decision d
items rows = file("items.csv") key id snapshot
evidence own = file("own/*.csv") key id snapshot
evidence firms = file("firms.csv") key firm snapshot on firm
reconsider
stage policy {
    reject when arrived(firms) and firms.risk > 1
    withdraw when score = 0
}
stage screen {
    evaluate score + coalesce(own.bonus, 0)
    accept >= 4
    reject <= 1
}
"""
KEYS, CELLS = st.sampled_from("abcd"), st.sampled_from(["0", "1", "2", "3", ""])
DAYS = st.tuples(
    st.dictionaries(KEYS, st.tuples(CELLS, st.sampled_from(["x", "y", ""]))),
    st.dictionaries(st.integers(1, 3), st.dictionaries(KEYS, CELLS, max_size=2)),
    st.dictionaries(st.sampled_from("xy"), CELLS),
)


def lay_out(project, items, own, firms):
    def lines(header, rows):
        return header + "".join(f"\n{key},{cells}" for key, cells in rows.items()) + "\n"

    project.write("items.csv", lines("id,score,firm", {k: ",".join(v) for k, v in items.items()}))
    project.write("firms.csv", lines("firm,risk", firms))
    (project.folder / "own").mkdir(exist_ok=True)
    for path in (project.folder / "own").iterdir():
        path.unlink()
    for number, rows in own.items():
        project.write(f"own/part-{number}.csv", lines("id,bonus", rows))


@settings(max_examples=15, phases=[Phase.generate])
@given(st.lists(DAYS, min_size=2, max_size=4))
def test_any_days_end_in_the_decisions_of_a_fresh_ledger(days):
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        old, fresh = (Project(folder).define("", head=WHOLE_TRUTH) for folder in (first, second))
        for number, data in enumerate(days, 1):
            lay_out(old, *data)
            old.run(number)
        lay_out(fresh, *days[-1])
        fresh.run(len(days))
        columns = "decision, decided_by, reason, score, waiting_for"
        found, expected = old.decisions(columns), fresh.decisions(columns)
        assert {key: found[key] for key in expected} == expected
        assert {found[key][0] for key in found.keys() - expected.keys()} <= {"withdrawn"}
        old.assert_sound()
