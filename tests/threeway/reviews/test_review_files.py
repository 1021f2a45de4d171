"""Answers from a file: every wrong row at once, the same file twice, and approvals."""

import openpyxl
import pyarrow as pa
import pytest
from click.testing import CliRunner

import threeway
from tests.support import SCREEN, day
from tests.threeway.reviews.desks import BOB, ITEMS, TWO_FOR_LARGE, opened, queued, sealed
from threeway.cli import main
from threeway.reviews.accounts import find_accounts
from threeway.reviews.answers import WrongAnswersError
from threeway.reviews.review_lines import ReviewRules, review_rules
from threeway_core.errors import ThreewayError

PASSWORD = "correct horse"
MIXED = """id,decision,reason,event
a,accept,,
b,maybe,,
nobody,accept,,
sure,reject,,
,accept,,
c,accept,,soon
d,accept,,
d,reject,,
e,,,
"""


@pytest.fixture
def loans(project):
    project.define(TWO_FOR_LARGE, ITEMS + "c,0.5,1\nd,0.5,1\ne,0.5,1\n").run(1)
    return project


@pytest.fixture(scope="module")
def users(tmp_path_factory):
    accounts = find_accounts(None, tmp_path_factory.mktemp("users") / "users.json")
    for name, role in {"ann": "reviewer", "bob": "reviewer", "vi": "viewer"}.items():
        accounts.add(name, role, PASSWORD)
    return accounts.path


def send(project, text, *options, by="ann", typed=None):
    words = [project.spec, project.write("answers.csv", text), "--by", by, "--as-of", day(2)]
    arguments = ["review", *map(str, [*words, *options])]
    return CliRunner().invoke(main, arguments, input=typed, catch_exceptions=False)


@pytest.mark.parametrize("ending", [".csv", ".xlsx"])
def test_a_failed_formula_is_no_empty_cell(project, ending):
    items = "id,score,amount\n" + "".join(f"{key},0.5,1\n" for key in "abcdefg")
    project.define(TWO_FOR_LARGE + 'terms {\n cap = amount * 2\n tier = "low"\n}', items).run(1)
    rows = [
        ("id", "decision", "event", "cap", "tier"),
        ("a", "accept", "", "#DIV/0!", ""),
        ("b", "accept", "", "NaN", ""),
        ("c", "accept", "", "", "#N/A"),
        ("d", "accept", "#REF!", "", ""),
        ("e", "#N/A", "", "", ""),
        ("f", "accept", "", "", "NA"),
        ("g", "", "", "#DIV/0!", ""),
    ]
    path = project.write(f"answers{ending}", "".join(",".join(row) + "\n" for row in rows))
    if ending == ".xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(path)
    done = threeway.review(project.spec, path, by="ann", as_of=day(2), skip_wrong=True)
    assert [one.problem for one in done.wrong] == [
        "column `cap`: '#DIV/0!' is no value",
        "column `cap`: 'NaN' is no value",
        "column `tier`: '#N/A' is no value",
        "column `event`: '#REF!' is no value",
        "column `decision`: '#N/A' is no value",
    ]
    assert (done.recorded, project.decisions("cap, tier")["f"]) == (1, (2, "NA"))


def test_nan_in_a_table_is_wrong_but_is_how_pandas_leaves_a_cell_empty(project):
    project.define(TWO_FOR_LARGE + "terms { cap = amount * 2 }", ITEMS).run(1)
    table = pa.table({"id": ["a", "b"], "decision": ["accept"] * 2, "cap": [float("nan"), 7.0]})
    with pytest.raises(WrongAnswersError, match="is no value"):
        threeway.review(project.spec, table, by="ann", as_of=day(2))
    threeway.review(project.spec, table.to_pandas(), by="ann", as_of=day(2))
    assert project.decisions("cap").items() >= {"a": 2, "b": 7}.items()


def test_every_wrong_row_is_named_and_the_rest_recorded_when_asked(loans):
    before, result = loans.contents(), send(loans, MIXED)
    assert (result.exit_code, loans.contents()) == (2, before)
    problems = [line.split("answers.csv")[1] for line in result.stderr.splitlines()[1:8]]
    assert problems == [
        ", line 3: the decision is 'maybe'",
        ", line 4: the ledger has no item `nobody`",
        ", line 5: `sure` is already committed: accept, by screen",
        ", line 6: the key is empty",
        ", line 7: column `event`: 'soon' is not a number",
        ", line 8: the key `d` has different values in another row",
        ", line 9: the key `d` has different values in another row",
    ]
    result = send(loans, MIXED, "--skip-wrong")
    assert (result.exit_code, sealed(loans)) == (1, [("ann", "accept", "decided")])
    assert "Skipped 7 wrong rows" in result.stdout
    mended = send(loans, "id,decision\na,accept\nb,reject\n")
    assert (mended.exit_code, len(sealed(loans))) == (0, 2)
    loans.assert_sound()


@pytest.mark.parametrize("options", [[], ["--override"]])
@pytest.mark.parametrize("event", ["", "1"])
def test_the_same_file_twice_changes_nothing(loans, options, event):
    text = f"id,decision,reason,event\na,accept,Fine,{event}\n"
    send(loans, text, *options)
    before, again = loans.contents(), send(loans, text, *options, by="Ann")
    assert (again.exit_code, loans.contents()) == (0, before)
    assert "Recorded before: 1 answer." in again.stdout


@pytest.mark.parametrize(("event", "status"), [("", 2), ("1", 0)])
def test_an_old_file_does_not_end_an_appeal(loans, event, status):
    text = f"id,decision,event\na,reject,{event}\n"
    send(loans, text)
    threeway.reopen(loans.spec, "a", reason="appeal", as_of=day(2))
    assert (send(loans, text).exit_code, loans.decisions()["a"]) == (status, "defer")
    send(loans, f"id,decision,event\na,reject,{queued(loans)['a'].event}\n")
    assert loans.decisions()["a"] == "reject"


@pytest.mark.parametrize(("key", "options"), [("large", []), ("sure", ["--override"])])
def test_two_approvals_take_two_passwords(loans, users, key, options):
    text, before = f"id,decision,reason\n{key},reject,Forged\n", loans.decisions()

    def sign(name, password=PASSWORD):
        return send(loans, text, *options, "--password", "--users", users, by=name, typed=password)

    assert "only people with accounts" in send(loans, text, *options).stderr
    assert "not its password" in sign("ann", "wrong").stderr
    assert "may not answer" in sign("vi").stderr
    assert "Waiting for another person's approval: 1 answer." in sign("ANN").stdout
    assert "Recorded before" in sign("ann").stdout
    assert send(loans, text, *options, by="bob").exit_code == 2
    assert loans.decisions() == before
    assert sign("bob").exit_code == 0
    assert loans.decisions()[key] == "reject"
    assert sealed(loans, "reviewer, agreed_by") == [("ann", None), ("bob", "ann and bob")]
    loans.assert_sound()


def test_a_file_and_the_desk_approve_together(loans, users, open_desk):
    desk, path = open_desk(), loans.write("answers.csv", "id,decision\nlarge,accept\n")
    threeway.review(loans.spec, path, by="ann", password=PASSWORD, users=users, as_of=day(2))
    desk.record()
    assert desk.answer(queued(loans)["large"], BOB, "accept").state == "answered"
    desk.record()
    assert loans.decisions()["large"] == "accept"


def test_neither_an_edit_nor_a_setting_lowers_the_approvals(project):
    spec = SCREEN + "let n = 2\nresolve { review(approvals: n) }"
    project.define(spec, ITEMS).run(1)
    text = "id,decision\na,accept\n"
    assert send(project, text, "--set", "n=1").exit_code == 2
    project.define(SCREEN + "resolve { review }")
    assert send(project, text).exit_code == 2
    project.run(2)
    project.define(spec)
    with pytest.raises(ThreewayError, match="approvals are in doubt"):
        threeway.review(project.spec, project.folder / "answers.csv", by="x", as_of=day(2))


def test_the_first_line_that_applies_governs_and_doubt_takes_no_fewer_people(project):
    lines = """resolve {
        when amount < 10: review(show: [amount], reasons: ["Small"])
        when amount > 100: review(approvals: 3)
        after 3 days when amount = 50: review(approvals: 2)
        when amount != 50 or amount is null: review(reasons: ["Other"])
    }"""
    rows = "id,score,amount\nsmall,0.5,1\nlarge,0.5,500\nearly,0.5,50\nmid,0.5,20\nblank,0.5,\n"
    project.define(SCREEN + lines, rows).run(1)
    with opened(project) as ledger:
        rules = {key: review_rules(ledger, (key,)) for key in project.decisions()}
    assert rules == {
        "small": ReviewRules(1, ("Small",), {"amount": 1}),
        "large": ReviewRules(3, (), {}),
        "early": ReviewRules(2, (), {}),
        "mid": ReviewRules(1, ("Other",), {}),
        "blank": ReviewRules(3, ("Other",), {}),
    }
    listed = {item["id"]: item["approvals"] for item in threeway.queue(project.spec).items}
    assert listed == {"small": 1, "large": 3, "mid": 1, "blank": 3}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("resolve { review(approvals: 0) }", "`approvals`: it should be greater"),
        ("resolve { review(approvals: 1.5) }", "`approvals`"),
        ("resolve { review(approvals: true) }", "`approvals`"),
        ('resolve { review(reasons: "One") }', "a list"),
        ('resolve { review(reasons: [" "]) }', "`reasons`"),
        ("audit 2", "from 0 to 1"),
        ("audit score", "must be a constant"),
        ("audit 0.1\naudit 0.2", "at most 1 `audit`"),
    ],
)
def test_mistakes_in_the_spec_are_explained(project, line, message):
    result = project.define(SCREEN + line, ITEMS).cli("check")
    assert result.exit_code == 2
    assert message in result.output
