"""A division by zero in a query's condition must not drop the row that would have rejected."""

import pytest

import threeway

STAGE = "stage p {\n reject when arrived(heavy)\n accept when true\n}\n"


def run(project, select):
    project.write("loans.csv", "id,debt,income\na,900,0\nb,900,1000\nc,1,1000\n")
    evidence = f'evidence heavy = query("{select}", l: file("loans.csv")) key id\n'
    return project.define(evidence + STAGE, "id\na\nb\nc\n").run()


@pytest.mark.parametrize(
    "select",
    [
        "select id from l where debt / income > 0.5",
        "select id from l group by id having round(sum(debt) / sum(income), 2) > 0.5",
        "select id from l group by id having count(*) filter (debt / income > 0.5) > 0",
        "select id from l where case when debt / income > 0.5 then true else false end",
    ],
)
def test_it_stops(project, select):
    with pytest.raises(threeway.DataError, match="divides by zero in a condition"):
        run(project, select)


@pytest.mark.parametrize(
    ("condition", "first"),
    [
        ("income = 0 or debt / income > 0.5", "reject"),
        ("income > 0 and debt / income > 0.5", "accept"),
        ("debt / nullif(income, 0) > 0.5", "accept"),
    ],
)
def test_a_condition_that_sees_to_it_runs(project, condition, first):
    run(project, f"select id from l where {condition}")
    assert project.decisions() == {"a": first, "b": "reject", "c": "accept"}
