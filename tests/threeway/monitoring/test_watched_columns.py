"""A column that only the monitor or a challenger reads is stored, and changes nothing."""

import pytest

import threeway
from tests.support import HEAD, SCREEN, Project

MONITOR = "monitor by region, band(age, [25])\n"
CHALLENGER = f'{HEAD}stage s {{\n accept when region > 5 and age = "Old"\n}}\n'
WAITS = """reconsider
stage screen {
    evaluate score
    accept >= 0.8
}
resolve {
    after 2 days: reject
}
"""
DAYS = {
    "it changes": ["a,0.9,north,30\nb,0.5,north,30", "a,0.9,south,31\nb,0.5,south,31"],
    "it is no number": ["a,0.9,NA,old\nb,0.5,1.2E+15,$3", "a,0.9,North,€4\nb,0.5,NULL,?"],
    "a repeat differs in it": ["a,0.9,north,30\na,0.9,south,31\nb,0.5,north,1"] * 2,
}


def groups_of(project):
    found = threeway.monitor(project.spec).groupings
    return [{group.name: group.items for group in grouping.groups} for grouping in found]


def log_of(project):
    return project.query("FROM decision_log ORDER BY event")


@pytest.mark.parametrize("case", [*DAYS, "it is missing", "it is there twice"])
def test_every_event_is_as_without_it(tmp_path, case):
    files = [f"id,score,region,age\n{rows}\n" for rows in DAYS.get(case, ())] or [
        "id,score,region,age\na,0.9,north,30\nb,0.5,north,30\n",
        "id,score\na,0.9\nb,0.5\n" if case == "it is missing" else "id,score,age,age\na,0.9,1,2\n",
    ]
    plain, watched = Project(tmp_path / "plain"), Project(tmp_path / "watched")
    for project, spec in ((plain, WAITS), (watched, f'{MONITOR}challenger "next.3wd"\n{WAITS}')):
        project.write("next.3wd", CHALLENGER)
        for on, rows in zip((1, 2, 3, 4), files * 2, strict=True):
            project.define(spec, rows).run(on=on)
    assert log_of(watched) == log_of(plain)
    watched.assert_sound()


def test_adding_it_later_fills_in_the_items_still_there_and_writes_no_event(project):
    project.define(WAITS, "id,score,region,age\ngone,0.9,east,20\n").run(on=1)
    project.write("items.csv", "id,score,region,age\na,0.9,north,30\nb,0.5,south,20\n")
    project.run(on=2)
    project.define(MONITOR + WAITS)
    assert "No item has a value" in project.cli("monitor").output
    assert project.run(on=3).events == 0
    assert groups_of(project)[0] == {"north": 1, "south": 1, "(no value)": 1}
    project.assert_sound()


def test_an_item_stays_in_the_group_that_it_was_decided_in(project):
    project.define(MONITOR + SCREEN, "id,score,region,age\na,0.9,north,24\n").run(on=1)
    project.define(MONITOR + SCREEN, "id,score,region,age\na,0.9,south,25\n").run(on=2)
    assert groups_of(project) == [{"north": 1}, {"under 25": 1}]


def test_an_unreadable_cell_is_not_taken_for_empty_once_the_column_decides(project):
    project.define(MONITOR + SCREEN, "id,score,region,age\na,0.5,north,old\nb,0.9,x,30\n").run()
    stage = "stage s {\n accept when age is null or age > 20\n}\n"
    project.define(MONITOR + stage, "id,region,age\nc,north,21\n").run(on=2)
    assert project.decisions() == {"a": "defer", "b": "accept", "c": "accept"}
    assert groups_of(project)[1] == {"under 25": 1, "25 or more": 1, "(no value)": 1}


def test_it_gives_no_other_type_to_a_column_that_decides(project):
    spec = """history past = file("past.csv") good when ok
    stage s {
        evaluate rough(past, on: [age], min_support: 1)
        accept >= 0.5
    }
    """
    project.write("past.csv", "age,ok\n30,true\nunsaid,true\n20,false\n")
    project.define(spec + "monitor by band(age, [25])", "id,age\na,30\nb,unsaid\n").run()
    assert project.decisions() == {"a": "accept", "b": "accept"}
    assert groups_of(project) == [{"25 or more": 1, "(no value)": 1}]


def test_it_may_come_from_a_query_or_from_late_evidence(project):
    head = 'decision d\nitems rows = query("select * from f", f: file("items.csv")) key id\n'
    spec = f'evidence crm = file("crm.csv") key id\nmonitor by band(age, [25]), crm.sex\n{SCREEN}'
    project.define(spec, "id,score,age\na,0.9,30\nb,0.1,old\n", head).run()
    project.write("crm.csv", "id,sex\na,f\nb,m\n")
    project.run(on=2)
    assert groups_of(project) == [{"25 or more": 1, "(no value)": 1}, {"f": 1, "m": 1}]
    assert "unused" not in project.cli("check").output


def test_check_warns_of_a_misspelt_one(project):
    project.define("monitor by regoin\n" + SCREEN, "id,score,region\na,1,x\n")
    found = threeway.check(project.spec)
    assert (found.errors, found.warnings[0].hint) == ([], "did you mean `region`?")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('monitor by "region"', "makes no groups"),
        ("monitor by band(screen.score, [0.5])", "a stage's score"),
        ('challenger "a.3wd"\nchallenger "b.3wd"', "at most 1 `challenger`"),
        ('challenger ""', "names no file"),
        ("challenger next", "must be a constant"),
    ],
)
def test_a_wrong_line_is_pointed_out(project, line, message):
    [error] = threeway.check(project.define(f"{SCREEN}{line}\n").spec).errors
    assert message in error.message


def test_the_new_words_are_still_names_and_are_laid_out(project):
    spec = "let monitor = challenger\nMONITOR  BY monitor,band( x,[1,2] )\nCHALLENGER  'n.3wd'\n"
    threeway.fmt(project.define(spec + SCREEN).spec)
    assert "monitor by monitor, band(x, [1, 2])\nchallenger 'n.3wd'\n" in project.spec.read_text()
    assert threeway.check(project.spec).errors == []
