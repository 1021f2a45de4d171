"""The report counts the withdrawn apart, and takes no user's text for a built-in reason."""

import pytest

import threeway
from tests.support import HEAD, SCREEN, day
from tests.threeway.reporting.ledgers import OUTCOMES, report_of

RULES = 'stage r {\n withdraw when note = "gone"\n defer when score = 0 because note\n}\n'


def test_the_withdrawn_are_in_no_other_number(project):
    project.write("later.csv", "id,outcome\nA,repaid\nB,default\nC,default\n")
    project.define(OUTCOMES + RULES + SCREEN, "id,score,note\nA,0.9,x\nB,0.5,x\nC,0.9,gone\n").run()
    project.write("items.csv", "id,score,note\nB,0.5,gone\n")
    project.run(on=2)
    report = report_of(project)
    assert (report.totals, report.withdrawn) == ({"accept": 1, "reject": 0, "defer": 0}, 2)
    assert [(step.reached, step.accept, step.held) for step in report.flow] == [
        (1, 0, 0),
        (1, 1, 0),
    ]
    assert (report.sampled, report.backlog) == (1, [])
    [later] = report.outcomes
    assert ([(r.good, r.bad) for r in later.results], later.unmatched) == ([(1, 0)], 0)
    assert "1 item and 2 withdrawn" in (project.folder / "report.html").read_text()


def test_items_that_leave_a_snapshot_or_that_a_person_withdraws(project):
    def numbers():
        report = report_of(project)
        flow = [(step.name, step.reached, step.accept, step.held) for step in report.flow]
        waiting = sum(sum(group.ages.values()) for group in report.backlog)
        return report.withdrawn, flow, waiting, report.sampled

    items = "id,score\nA,0.9\nB,\nC,0.5\nD,0.5\n"
    project.define(items=items, head=HEAD.replace("key id", "key id snapshot")).run()
    project.write("items.csv", items.replace("D,0.5\n", ""))
    project.run(on=2)
    threeway.withdraw(project.spec, "B", reason="duplicate", by="a", as_of=day(3))
    assert numbers() == (2, [("screen", 2, 1, 0)], 1, 2)
    threeway.erase(project.spec, "C", by="a", as_of=day(4))
    threeway.readmit(project.spec, "C", by="a", as_of=day(5))
    assert numbers() == (2, [("screen", 1, 1, 0)], 0, 1)
    project.write("items.csv", items)
    project.run(on=6)
    assert numbers() == (1, [("screen", 3, 1, 0)], 2, 3)


def test_a_ledger_of_nothing_else(project):
    project.define(RULES + SCREEN, "id,score,note\nA,0.9,gone\n").run()
    assert report_of(project).withdrawn == 1
    assert "Every item is withdrawn." in (project.folder / "report.html").read_text()


@pytest.mark.parametrize("because", ["note", '"boundary"', '"unknown level: note"'])
@pytest.mark.parametrize("ending", ["", "resolve {\n reject\n}\n"])
def test_an_item_that_a_rule_holds_never_counts_as_passing(project, because, ending):
    spec = RULES.replace("because note", f"because {because}") + SCREEN + ending
    project.define(spec, "id,score,note\nA,0,boundary\nB,0.5,x\n").run()
    assert [(step.reached, step.held) for step in report_of(project).flow[:2]] == [(2, 1), (1, 0)]


@pytest.mark.parametrize("key", ["42", "42.0", "0042\u200b"])
def test_an_outcome_under_a_key_that_nearly_matches_stops(project, key):
    project.write("later.csv", f"id,outcome\n{key},repaid\n")
    project.define(OUTCOMES + SCREEN, "id,score\n0042,0.9\n").run()
    page = project.folder / "report.html"
    result = project.cli("report", "--out", page)
    assert (result.exit_code, page.exists()) == (2, False)
    assert "`column later.id: text`" in result.output
    project.define(f"column later.id: text\n{OUTCOMES}{SCREEN}")
    assert report_of(project).outcomes[0].unmatched == 1


def test_a_third_label_among_the_outcomes_stops(project):
    project.write("later.csv", "id,outcome\nA,pending\nB,default\n")
    project.define(OUTCOMES + SCREEN, "id,score\nA,0.9\nB,0.9\n").run()
    assert "`bad when`" in project.cli("report", "--out", project.folder / "report.html").output
    project.define(f'{OUTCOMES.strip()} bad when outcome = "default"\n{SCREEN}')
    [result] = report_of(project).outcomes[0].results
    assert (result.good, result.bad, result.unknown) == (0, 1, 1)
