"""Evidence whose key only nearly matches an item's."""

import pytest

import threeway

BLOCKED = """evidence b = file("b.csv") key who on who incremental
stage p {
    reject when arrived(b)
    accept when true
}
"""


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [("Bob@X.com", "bob@x.com"), ("0042", "42"), ("7.0", "7"), ("7", "007"), ("a\u200bb", "ab")],
)
def test_it_stops_unless_the_column_is_declared_text(project, ours, theirs):
    project.write("b.csv", f"who\n{theirs}\n")
    with pytest.raises(threeway.DataError, match="nearly match") as raised:
        project.define(BLOCKED, f"id,who\na,{ours}\n").run(1)
    declaration = raised.value.hint.split("`")[1]
    assert project.define(f"{declaration}\n{BLOCKED}").run(1).sources[1].matched == 0
    assert project.define(f"column who: text\n{BLOCKED}").run(2).totals["accept"] == 1


def test_a_later_item_cannot_slip_past_a_row_that_matches_another(project):
    project.write("b.csv", "who\nbob\n")
    assert project.define(BLOCKED, "id,who\na,bob\n").run(1).sources[1].matched == 1
    project.write("items.csv", "id,who\nb,BOB\n")
    with pytest.raises(threeway.DataError, match="'bob' and an item has the `who` 'BOB'"):
        project.run(2)


def test_a_corrected_file_settles_it_though_the_old_key_is_stored(project):
    project.write("b.csv", "who\n42\n")
    project.define(BLOCKED, "id,who\na,1\n").run(1)
    project.write("items.csv", "id,who\nb,0042\n")
    with pytest.raises(threeway.DataError, match="nearly match"):
        project.run(2)
    project.write("b.csv", "who\n0042\n")
    project.run(2)
    assert project.decisions()["b"] == "reject"


def test_two_items_may_differ_only_so(project):
    project.write("b.csv", "who\n42\n")
    project.define(BLOCKED.replace("on who", ""), "id\n42\n0042\n").run(1)
    assert project.decisions() == {"42": "reject", "0042": "accept"}
