"""A challenger says what it would have said as the spec, and never costs a run."""

import shutil
from dataclasses import replace

import pytest

import threeway
from tests.support import HEAD, SCREEN, Project, day
from tests.threeway.reporting.ledgers import report_of
from tests.threeway.reporting.loans import loan_book

NAMED = 'challenger "next.3wd"\n'
ITEMS = "id,score,kind\na,0.9,x\nb,0.5,y\nc,0.1,x\n"
LEARNED = """history past = file("past.csv") good when ok
stage s {
    evaluate rough(past, on: [kind], min_support: 1)
    accept >= 0.5
    reject < 0.5
}
"""


def pairs_of(contest):
    return {(p.spec, p.challenger): p.examples for p in contest.disagreements}


def always(action):
    return f"{HEAD}stage s {{\n {action} when true\n}}\n"


def test_it_differs_and_is_right_as_counted_by_hand(project):
    loans = loan_book(project, weeks=3, count=150)
    found = threeway.monitor(project.spec)
    [contest] = found.challengers
    for x in loans:
        opinion = x["second_opinion"]
        x["other"] = "accept" if opinion <= 0.2 else "reject" if opinion >= 0.3 else "defer"
    differing = [x for x in loans if x["other"] != x["decision"]]
    for pair in contest.disagreements:
        lates = [
            x["late"] for x in loans if (x["decision"], x["other"]) == (pair.spec, pair.challenger)
        ]
        assert (pair.items, pair.good, pair.bad) == (
            len(lates),
            lates.count(False),
            lates.count(True),
        )
    assert contest.differs.value == len(differing) / 450
    south = found.groupings[0].groups[2]
    assert (
        south.challenger_differs.value
        == sum(x["region"] == "south" for x in differing) / south.items
    )
    opposed = [x for x in differing if "defer" not in (x["other"], x["decision"])]
    right = [x["late"] == (x["other"] == "reject") for x in opposed if x["late"] is not None]
    share = contest.challenger_right
    assert (share.count, share.known, share.items) == (sum(right), len(right), len(opposed))

    def loss(x, action):
        return (
            x["amount"]
            * {"accept": 0.6 * x["late"], "defer": 0.1, "reject": 0.2 * (not x["late"])}[action]
        )

    extra = [
        loss(x, x["other"]) - loss(x, x["decision"]) for x in differing if x["late"] is not None
    ]
    assert contest.extra_loss.among_known.value == pytest.approx(sum(extra) / len(extra))


def test_each_run_is_judged_by_the_text_and_the_model_that_it_had(project):
    project.write("next.3wd", HEAD + LEARNED)
    for on, (key, past) in enumerate([("a", "x,true\ny,false"), ("b", "x,false\ny,true")], 1):
        project.write("past.csv", f"kind,ok\n{past}\n")
        project.define(NAMED + SCREEN, f"id,score,kind\n{key},0.5,x\n").run(on=on)
    project.write("next.3wd", always("reject"))
    project.define(NAMED + SCREEN, "id,score,kind\nc,0.9,x\n").run(on=3)
    (project.folder / "past.csv").unlink()
    project.write("next.3wd", always("accept"))
    first, second = threeway.monitor(project.spec).challengers
    assert pairs_of(first) == {("defer", "accept"): ["a"], ("defer", "reject"): ["b"]}
    assert (second.first_run, pairs_of(second)) == (3, {("accept", "reject"): ["c"]})
    project.assert_sound()


@pytest.mark.parametrize(
    ("reconsider", "pairs"), [("", {("reject", "accept"): ["a"]}), ("reconsider\n", {})]
)
def test_its_first_commitment_stands_unless_it_reconsiders(project, reconsider, pairs):
    project.write("next.3wd", HEAD + reconsider + SCREEN.replace("0.8", "0.4"))
    project.define(NAMED + SCREEN, "id,score\na,0.5\n").run(on=1)
    project.define(NAMED + SCREEN, "id,score\na,0.1\n").run(on=2)
    assert pairs_of(threeway.monitor(project.spec).challengers[0]) == pairs


@pytest.mark.parametrize(
    "last", ["after 3 days: reject", "pca_tree(committed, numbers: [score, size], min_leaf: 2)"]
)
def test_a_copy_of_the_spec_never_differs(project, last):
    spec = f"""evidence more = file("more.csv") key id
    {SCREEN}stage check {{
        accept when coalesce(more.flags, 0) = 0
    }}
    resolve {{
        {last}
    }}
    """
    project.write("next.3wd", HEAD.replace("rows", "others") + spec)
    for on in (1, 2, 4, 5):
        rows = "".join(f"{on}-{n},{n / 39},{n * on % 7}\n" for n in range(40))
        project.define(NAMED + spec, "id,score,size\n" + rows).run(on=on)
        project.write(
            "more.csv",
            "id,flags\n" + "".join(f"{k}-{n},{n % 3}\n" for k in (1, 2, 4) for n in range(20)),
        )
    threeway.withdraw(project.spec, "1-1", reason="twice", override=True, as_of=day(6))
    [contest] = threeway.monitor(project.spec).challengers
    assert (contest.compared, contest.disagreements) == (159, [])


@pytest.mark.parametrize(
    ("text", "problem", "shown"),
    [
        (None, "could not be read", "No such file"),
        (b"\xff\xfe", "could not be read", "not UTF-8"),
        (HEAD + "stage {", "could not be read", "next.3wd:3"),
        (HEAD + LEARNED.replace("past.csv", "none.csv"), "could not be fitted", "none.csv"),
        (HEAD + LEARNED, "could not be fitted", "Jane Roe"),
        (HEAD.replace("key id", "key kind") + SCREEN, "reads other data than the spec", "`rows`"),
        (
            f'{HEAD}evidence e = file("e.csv") key id\n{SCREEN}',
            "reads other data than the spec",
            "`e`",
        ),
    ],
)
def test_one_that_does_not_work_is_reported_and_the_run_goes_on(project, text, problem, shown):
    project.write("past.csv", "kind,ok\nx,Jane Roe\n")
    if text:
        project.write("next.3wd", text)
    result = project.define(NAMED + SCREEN, ITEMS).cli("run", "--as-of", day(1))
    assert result.exit_code == 0 and problem in result.output and shown in result.output
    assert project.run(on=2).challenger.problem == problem
    assert project.decisions() == {"a": "accept", "b": "defer", "c": "reject"}
    assert f"In runs 1 to 2, the challenger next.3wd {problem}." in project.cli("monitor").output
    assert "Jane Roe" not in str(project.contents())
    assert (problem in project.cli("check").output) == ("fitted" not in problem)


def test_items_that_it_cannot_decide_are_counted_apart(project):
    stages = """stage s {
        reject when kind = "y"
    }
    stage t {
        evaluate chance of good other
        accept >= 0.5
    }"""
    project.write("next.3wd", HEAD + stages)
    project.define(NAMED + SCREEN, "id,score,kind,other\na,1,x,7\nb,1,Y,1\nc,1,y,1\n").run()
    [contest] = threeway.monitor(project.spec).challengers
    assert (contest.failed, contest.undetermined, contest.compared) == (1, 1, 1)


def test_a_reverted_run_leaves_every_figure_as_it_was(project):
    loan_book(project, weeks=2, count=60)
    before = threeway.monitor(project.spec)
    project.write("next.3wd", always("accept"))
    project.write("in/9.csv", "id,region,age,amount,risk\nnew,west,20,1,0.1\n")
    project.run(on=25)
    assert len(threeway.monitor(project.spec).challengers) == 2
    threeway.revert(project.spec, to=2, reason="a bad export", by="desk")
    after = threeway.monitor(project.spec)
    assert replace(after, run=2, as_of=before.as_of) == before
    assert [period.last_run for period in report_of(project).runs][:2] == [1, 2]


def test_a_column_that_it_alone_lacks_is_named(project):
    project.write("next.3wd", HEAD + SCREEN.replace("score", "scroe"))
    project.define(NAMED + SCREEN, ITEMS).run()
    assert "It alone defers 2 items for “missing: scroe”." in project.cli("monitor").output
    assert "did you mean `score`?" in project.cli("check").output


def test_it_writes_nothing_and_the_seal_does_not_depend_on_the_folder(tmp_path):
    first, second = Project(tmp_path / "first"), Project(tmp_path / "second")
    first.define(NAMED + SCREEN, ITEMS).write("past.csv", "kind,ok\nx,true\ny,false\n")
    first.write("next.3wd", f'{HEAD}{LEARNED}output file("theirs.csv")\n')
    shutil.copytree(first.folder, second.folder)
    assert first.run().seal == second.run().seal
    assert not (first.folder / "theirs.csv").exists()
