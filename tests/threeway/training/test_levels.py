"""A level is read as the model's own spelling of it, or has a reason of its own."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import threeway
from tests.support import HEAD, Project

HISTORY = 'history past = file("past.csv") good when ok = "y"\n'
ON_BOUNDARY = 'resolve {\n when reason = "boundary": accept\n}\n'
CALLS = {
    "rough": "rough(past, on: [kind], min_support: 5)",
    "rules": "rules(past, on: [kind], min_support: 5)",
    "tolerance": "tolerance(past, on: [kind], min_support: 5)",
    "logistic": "logistic(past, categories: [kind])",
}
PAST = "kind,ok\n" + "yes,y\n1,n\nmixed,y\nmixed,n\n" * 30


def learning(project, call, items, past=PAST, rest=ON_BOUNDARY):
    project.write("past.csv", past)
    stage = f"stage s {{\n evaluate {call}\n accept >= 0.8\n reject <= 0.2\n}}\n"
    return project.define(HISTORY + stage + rest, items)


def each(*kinds):
    return "id,kind\n" + "".join(f"{place},{kind}\n" for place, kind in enumerate(kinds))


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_a_twin_is_its_level_and_a_new_one_is_no_boundary_case(project, call):
    learning(project, call, each("Yes", "1.0", "mixed", "boat", "01")).run()
    assert project.decisions("decision, decided_by, reason[:14]") == {
        "0": ("accept", "s", None),
        "1": ("reject", "s", "kind" if "logistic" in call else None),
        "2": ("accept", "resolve", None),
        "3": ("defer", "s", "unknown level:"),
        "4": ("defer", "s", "unknown level:"),
    }
    assert "no past case has this: kind" in project.cli("explain", "3").stdout
    project.assert_sound()


@pytest.mark.parametrize("call", ["dominance(past, gain: [kind]", "interval(past, on: [kind]"])
def test_an_ordered_level_that_no_rule_reaches(project, call):
    rest = 'column kind: ordered("1", "new", "mixed", "yes")\n' + ON_BOUNDARY
    learning(project, f"{call}, min_support: 5)", each("new", "mixed"), rest=rest).run()
    assert project.decisions("reason") == {"0": "unknown level: kind", "1": None}


def test_a_column_declared_as_text_is_exact(project):
    past = "kind,ok\n" + "a,y\nA,n\n1,y\n" * 5
    learning(project, CALLS["rough"], each("a", "A", "1.0"), past, "column kind: text\n").run()
    assert project.decisions() == {"0": "accept", "1": "reject", "2": "defer"}


def test_a_new_combination_and_a_rare_level_are_boundary_cases(project):
    past = "kind,size,ok\n" + "a,x,y\nb,z,n\n" * 5 + "rare,x,y\n"
    call = "rough(past, on: [kind, size], min_support: 5)"
    learning(project, call, "id,kind,size\n0,a,z\n1,rare,x\n2,a,w\n", past, rest="").run()
    assert project.decisions("reason") == {
        "0": "boundary",
        "1": "boundary",
        "2": "unknown level: size",
    }


def test_a_later_stage_may_decide_it_and_a_skipped_model_does_not_count(project):
    later = "stage later {\n accept when n > 1\n}\n"
    learning(project, CALLS["rough"], "id,kind,n\n0,boat,2\n1,boat,1\n2,boat,0\n", rest=later)
    project.spec.write_text(project.spec.read_text().replace("stage s {", "stage s when n > 0 {"))
    project.run()
    assert project.decisions("decision, reason") == {
        "0": ("accept", None),
        "1": ("defer", "unknown level: kind"),
        "2": ("defer", "boundary"),
    }


def test_what_a_tree_does_not_know_is_no_boundary_case_for_the_next_line(project):
    project.write("past.csv", PAST)
    lines = 'pca_tree(past, categories: [kind])\n when reason = "boundary": accept'
    body = f'stage s {{\n reject when kind = "x"\n}}\nresolve {{\n {lines}\n}}\n'
    project.define(HISTORY + body, each("YES", "1.00", "boat")).run()
    assert project.decisions("decision, reason") == {
        "0": ("accept", None),
        "1": ("reject", None),
        "2": ("defer", "unknown level: kind"),
    }
    assert project.run(on=2).events == 0
    project.assert_sound()


LEVELS = {
    "yes": "a",
    "Yes": "a",
    "YES": "a",
    "1": "b",
    "1.0": "b",
    "10": "c",
    "1.1": "d",
    "1.10": "e",
}


@settings(max_examples=8)
@given(st.lists(st.tuples(st.sampled_from(list(LEVELS)), st.booleans()), max_size=30))
def test_a_score_is_the_good_share_of_all_the_spellings_of_a_level(tmp_path_factory, cases):
    cases = [*cases, ("yes", True), ("1.0", False)]
    past = "kind,ok\n" + "".join(f"{kind},{'ny'[good]}\n" for kind, good in cases)
    project = Project(tmp_path_factory.mktemp("levels"))
    learning(project, "rough(past, on: [kind], min_support: 1)", each(*LEVELS), past).run()
    scores = project.decisions("score")
    for place, level in enumerate(LEVELS.values()):
        like = [good for kind, good in cases if LEVELS[kind] == level]
        assert scores[str(place)] == (sum(like) / len(like) if like else None)


def test_a_mined_stage_reads_numbers_as_numbers_and_holds_a_new_level(project):
    past = project.write("past.csv", "kind,ok\n" + "2,y\n2.0,y\n0,n\n" * 3)
    stage = threeway.mine("rules", past, decision="ok", good="y", emit=True).stage
    project.define(stage + ON_BOUNDARY, each("2.0", "0.0", "2", "7"), head=HEAD).run()
    assert project.decisions() == {"0": "accept", "1": "reject", "2": "accept", "3": "defer"}
