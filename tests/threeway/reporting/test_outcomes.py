"""How the report reads outcomes, and the errors and losses that it works out from them."""

import json
import shutil

import pyarrow as pa
import pytest
from scipy.stats import binomtest

from tests.support import ROOT, SCREEN
from tests.threeway.reporting.ledgers import OUTCOMES, TWO, page_of, report_of
from threeway_core.learning.confidence import wilson_interval


@pytest.mark.parametrize(("cost", "loss", "priced"), [("", 7, 1), ("1.7e308", None, 0)])
def test_a_loss_that_cannot_be_worked_out_is_not_taken_for_zero(project, cost, loss, priced):
    table = "losses l {\n | good | bad\n accept | 0 | cost\n defer | 1 | 1\n reject | 4 | 0\n}\n"
    rows = f"id,score,cost\na,0.9,7\nb,0.9,{cost}\nc,0.9,{cost}\n"
    project.write("later.csv", "id,outcome\na,lost\nb,lost\nc,lost\n")
    project.define(OUTCOMES + table + SCREEN, rows).run()
    [result] = report_of(project).outcomes[0].results
    assert (result.errors, result.loss, result.priced) == (3, loss, priced)
    assert f"whose loss cannot be worked out: {3 - priced}" in page_of(project)


@pytest.mark.parametrize(
    ("label", "rows", "counts"),
    [
        ("bad when late > 30", "id,late\n0042,\n43,31\n", (0, 1, 1, 0)),
        ("bad when late > 30", "id,late\n41,0\n43,0\n43,0\n", (1, 0, 1, 1)),
        ("bad when late is not null and late > 30", "id,late\n0042,soon\n", (0, 0, 2, 0)),
        ("bad when late > 30", "id,late\n", (0, 0, 2, 0)),
        ("bad when late > 30", None, (0, 0, 2, 0)),
    ],
    ids=["empty cell", "other key, and a repeat", "unreadable", "no row", "no file"],
)
def test_an_unknown_outcome_is_never_good(project, label, rows, counts):
    project.define(items=TWO).run()
    project.define(f'outcomes later = file("later.csv", on_error: "hold") key id {label}\n{SCREEN}')
    if rows:
        project.write("later.csv", rows)
    [later] = report_of(project).outcomes
    [result] = later.results
    assert (result.good, result.bad, result.unknown, later.unmatched) == counts


def test_outcomes_may_be_a_frame_and_a_label_that_never_matches_is_pointed_out(project):
    project.define(OUTCOMES + SCREEN, TWO).run()
    frame = pa.table({"id": ["0042", "43"], "outcome": ["paid", "paid"]})
    assert report_of(project, sources={"later": frame}).outcomes[0].results[0].bad == 2
    assert "Every known outcome is bad" in page_of(project)


def test_the_words_on_each_side_are_shown(project):
    label = 'file("later.csv", nulls: ["pending"]) key id bad when outcome in ("lost", "lots")'
    project.define(f"outcomes later = {label}\n{SCREEN}", TWO).run()
    project.write("later.csv", "id,outcome\n0042,lots\n43,lost\n44,repaid\n45,repaid\n46,pending\n")
    printed = project.cli("report", "--out", project.folder / "report.html").output
    for line in ("Counted as good: repaid (2).", "Counted as bad: lost (1), lots (1)."):
        assert line in printed and line in page_of(project)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("id,outcome\n43,repaid\n43,lost\n", "the key `43` has different values"),
        ("id,outcom\n43,repaid\n", "did you mean `outcom`"),
        ("id,outcome\n,repaid\n", "line 2"),
    ],
)
def test_wrong_outcomes_leave_the_last_page_as_it_was(project, rows, message):
    project.define(OUTCOMES + SCREEN, TWO).run()
    report_of(project)
    before = page_of(project)
    project.write("later.csv", rows)
    result = project.cli("report", "--out", project.folder / "report.html")
    assert result.exit_code == 2 and message in result.output
    assert page_of(project) == before


@pytest.mark.parametrize(("errors", "known"), [(0, 1), (3, 21), (41, 64), (9, 9), (5, 10**7)])
def test_the_interval_is_wilsons(errors, known):
    expected = binomtest(errors, known).proportion_ci(method="wilson")
    assert wilson_interval(errors, known) == pytest.approx(tuple(expected), rel=1e-6, abs=1e-12)


def test_the_credit_example_agrees_with_the_ledgers_own_view(project):
    shutil.copytree(ROOT / "examples/credit", project.folder, dirs_exist_ok=True)
    project.spec = project.folder / "credit.3wd"
    project.run(on=1, ledger=project.ledger)
    project.run(on=9, ledger=project.ledger, sources={"bureau": project.folder / "day2/bureau.csv"})
    before = project.contents()
    found = project.json("report", "--ledger", project.ledger, "--out", project.folder / "r.html")
    expected = project.query(
        f"""SELECT CASE WHEN decision != 'defer' THEN decided_by END, decision,
            count(*) FILTER (outcome = 'bad'), sum(amount * CASE WHEN decision = 'defer' THEN 0.1
                WHEN (decision, outcome) = ('accept', 'bad') THEN 0.6
                WHEN (decision, outcome) = ('reject', 'good') THEN 0.2 ELSE 0 END)::DOUBLE
        FROM decisions JOIN '{project.folder}/outcomes.csv' USING (id)
        JOIN '{project.folder}/applications.csv' USING (id) GROUP BY ALL"""
    )
    results = found["outcomes"][0]["results"]
    assert {(r["decided_by"], r["decision"]) for r in results} == {row[:2] for row in expected}
    for *decider, bad, loss in expected:
        lines = [r for r in results if [r["decided_by"], r["decision"]] == decider]
        assert sum(r["bad"] for r in lines) == bad
        assert sum(r["loss"] for r in lines) == pytest.approx(loss)
    json.dumps(found, allow_nan=False)
    assert (project.folder / "r.html").stat().st_size < 2_000_000
    assert project.contents() == before
