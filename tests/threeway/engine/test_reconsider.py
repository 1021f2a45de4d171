"""Under `reconsider`, an edit or a refit changes only what it has something to say about."""

import pytest

import threeway
from tests.support import SCREEN

LEARNED = """history h = file("h.csv") good when o = "g"
reconsider
stage p {
    reject when amount > 9000
}
stage m {
    evaluate rough(h, on: [seg], min_support: 1)
    accept >= 0.8
    reject <= 0.2
}
resolve {
    after 7 days: reject because "EXPIRED"
}
"""
PAST = "seg,o\nx,g\nx,b\ny,g\n"


@pytest.fixture
def expired(project):
    project.write("h.csv", PAST)
    project.define(LEARNED, "id,seg,amount,name\na,x,500,n\n").run(1)
    project.run(8)
    return project


def test_an_expired_item_stays_so_through_what_says_nothing_new(expired):
    expired.write("h.csv", PAST + "y,g\n")
    assert expired.run(9).events == 0
    expired.define(LEARNED.replace("9000", "9500"))
    assert threeway.diff(expired.spec).changes == []
    assert expired.run(10).events == 0
    expired.define(LEARNED + 'output file("o.csv") with [name]\n').run(11)
    assert expired.decisions("decision, reason") == {"a": ("reject", "EXPIRED")}
    assert threeway.explain(expired.spec, "a").events[-1].strategies[-1].decision == "reject"
    expired.assert_sound()


def test_a_refit_that_does_say_something_decides_it(expired):
    expired.write("h.csv", PAST + "x,g\n" * 8)
    assert expired.run(9).totals["accept"] == 1


def test_its_own_news_starts_a_new_wait(expired):
    expired.write("items.csv", "id,seg,amount\na,x,600\n")
    expired.run(9)
    assert expired.run(15).totals["defer"] == 1
    assert expired.run(16).totals["reject"] == 1
    expired.assert_sound()


@pytest.mark.parametrize(
    "edit",
    [
        "stage age {\n reject when age < 18\n}\n",
        'evidence e = file("e.csv") key id\nstage age {\n reject when e.age < 18\n}\n',
    ],
)
def test_an_accepted_item_stays_when_an_edit_reads_what_it_never_had(project, edit):
    rest = f"reconsider\n{SCREEN}resolve {{\n after 7 days: reject\n}}\n"
    project.define(rest, "id,score,age\na,0.9,40\n").run(1)
    assert project.define(edit + rest, "id,score,age\n").run(2).left_undetermined == 1
    project.run(10)
    assert project.decisions() == {"a": "accept"}
    project.assert_sound()
