"""A user's `because` is shown as it is written, and never acts as a built-in reason."""

import pytest

import threeway

NOTES = ["boundary", "Boundary", "held", "missing: n", "invalid: n", "not seen: n", "MY_CODE"]


def rules(because, *lines):
    stage = ["stage s {", f"defer when n > 1 because {because}", "}"]
    return "\n".join([*stage, "resolve {", *lines, "}", ""])


@pytest.mark.parametrize(
    ("guard", "taken"),
    [
        ('reason = "boundary"', {"passed"}),
        ('lower(reason) in ("boundary", "MY_CODE")', {"passed"}),
        ('reason = "held"', {"blank"}),
        ('reason = "missing: n"', {"empty"}),
        ('contains(reason, ": ")', {"empty"}),
        ('reason = "MY_CODE"', {"MY_CODE"}),
    ],
)
def test_a_cell_is_not_a_built_in_reason(project, guard, taken):
    rows = ["passed,0,x", "empty,,x", "blank,2,", *(f"{note},2,{note}" for note in NOTES)]
    project.define(rules("note", f"when {guard}: accept"), "\n".join(["id,n,note", *rows, ""]))
    project.run()
    found = project.decisions("decision, reason")
    assert {key for key, (decision, _) in found.items() if decision == "accept"} == taken
    assert all(found[note] == ("defer", note) for note in set(NOTES) - taken)
    project.assert_sound()


@pytest.mark.parametrize("text", NOTES[:-1])
def test_nor_is_a_literal(project, text):
    project.define(rules(f'"{text}"', f'when reason = "{text}": accept'), "id,n\nA,2\n").run()
    assert project.decisions("decision, reason") == {"A": ("defer", text)}


@pytest.mark.parametrize("test", ['= "missing: papers"', 'in ("boundary", "missing: papers")'])
def test_a_code_that_names_no_column_is_the_users_own(project, test):
    lines = [
        'when starts_with(reason, "missing"): accept',
        f"when reason {test}: reject because reason",
    ]
    project.define(rules('"missing: papers"', *lines), "id,n\nA,2\nB,\n").run()
    assert project.decisions("decision, reason") == {
        "A": ("reject", "missing: papers"),
        "B": ("accept", None),
    }


def test_a_rule_with_such_a_reason_counts_as_reached(project):
    table = 'test "t" {\n n | expect | expect_reason\n 2 | defer | "missing: papers"\n}\n'
    project.define('stage s {\n defer when n > 1 because "missing: papers"\n}\n' + table)
    result = threeway.test(project.spec)
    assert (result.ok, result.unreached) == (True, [])


def test_diff_knows_what_becomes_of_an_item_with_such_a_reason(project):
    project.define("stage s {\n accept when n > 1\n}\n", "id,n\nA,2\n").run()
    project.define('stage s {\n defer when n > 1 because "not seen: n"\n}\n')
    result = threeway.diff(project.spec)
    assert (result.undetermined, [(c.from_, c.to) for c in result.changes]) == (
        0,
        [("accept", "defer")],
    )


def test_an_output_of_the_boundary_has_no_held_item(project):
    output = 'output file("out.csv") when reason = "boundary"\n'
    project.define(rules("note", "review()") + output, "id,n,note\nA,2,boundary\nB,0,x\n").run()
    assert [line[0] for line in (project.folder / "out.csv").read_text().splitlines()[1:]] == ["B"]
