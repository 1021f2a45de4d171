"""`threeway test`."""

import pytest

import threeway
from tests.support import SCREEN

LENDING = """
evidence bureau = file("bureau.csv") key id
stage policy {
    reject when age < 18 because "MINOR"
    defer when not arrived(bureau) because "NO_FILE"
    accept when vip
}
stage screen {
    evaluate bureau.rating / 1000
    accept >= 0.7
    reject <= 0.5
}
resolve {
    after 7 days: reject because "EXPIRED"
    review
}
"""


def table(*rows):
    return 'test "t" {\n' + "\n".join(rows) + "\n}\n"


def results(project, body, *rows, **options):
    return threeway.test(project.define(body + table(*rows)).spec, **options)


def test_rows_that_hold_pass_without_any_data_or_ledger(project):
    result = results(
        project,
        LENDING,
        "age  | vip   | bureau.rating | arrived(bureau) | waited  | expect | expect_reason",
        '17   | null  | null          | null            | null    | reject | "MINOR"',
        'null | true  | 900           | null            | null    | defer  | "missing: age"',
        '30   | true  | null          | null            | null    | defer  | "NO_FILE"',
        "30   | true  | null          | true            | null    | accept | null",
        "30   | false | 700           | null            | null    | accept | null",
        "30   | false | 500           | null            | null    | reject | null",
        '30   | false | 600           | null            | 167 hours | defer | "boundary"',
        '30   | false | 600           | null            | 7 days  | reject | "EXPIRED"',
    )
    assert (result.passed, result.failures, result.unreached) == (8, [], [])
    assert project.cli("test").exit_code == 0
    assert list(project.folder.iterdir()) == [project.spec]


def test_a_failure_shows_the_row_the_two_answers_and_why(project):
    results(project, LENDING, "age | vip | bureau.rating | expect", "30 | false | 690 | accept")
    done = project.cli("test")
    assert done.exit_code == 1
    assert done.stdout.splitlines()[:6] == [
        f'{project.spec}:21: failed: "t"',
        "  row       age = 30, vip = false, bureau.rating = 690",
        "  expected  accept",
        "  got       defer by screen (boundary)",
        "  why       stage policy: passed",
        "            stage screen, score 0.69: passed",
    ]
    assert {"passed": 0, "failed": 1}.items() <= project.json("test").items()


@pytest.mark.parametrize("reason", ['"OTHER"', "null"])
def test_the_right_decision_for_another_reason_fails(project, reason):
    [failure] = results(
        project, LENDING, "age | expect | expect_reason", f"1 | reject | {reason}"
    ).failures
    assert (failure.decision, failure.reason) == ("reject", "MINOR")


def test_what_decided_no_row_is_listed(project):
    # The second row makes `accept when vip` true, but under a rule that is unknown.
    rows = "age | vip | bureau.rating | expect", "17 | true | 1 | reject", "null | true | 1 | defer"
    assert [part.text for part in results(project, LENDING, *rows).unreached] == [
        'defer when not arrived(bureau) because "NO_FILE"',
        "accept when vip",
        "stage screen: accept",
        "stage screen: reject",
        'after 7 days: reject because "EXPIRED"',
    ]


def test_having_no_tests_is_a_failure(project):
    done = project.define().cli("test")
    assert (done.exit_code, "no tests" in done.stdout) == (1, True)


def test_a_row_is_decided_as_the_same_row_of_a_file(project):
    body = """
    column opened: date
    column grade: ordered("low", "high")
    stage s {
        reject when code = "007" or opened > "2026-03-01" or grade < "high"
        accept when a + b >= 0.8
    }
    """
    rows = [
        ("007", "2026-03-01", "high", "0.7", "0.1"),
        ("7", "2026-03-01", "high", "0.7", "0.1"),
        ("7", "2026-03-02", "high", "0.7", "0.1"),
        ("7", "2026-03-01", "low", "0.7", "0.1"),
        ("7", "2026-03-01", " ", "0.7", "0.1"),
        ("7", "2026-03-01", "high", "0.7", "-0.1"),
    ]
    lines = [f"{n},{','.join(row)}" for n, row in enumerate(rows)]
    project.define(body, "\n".join(["id,code,opened,grade,a,b", *lines])).run()
    ran = [decision for _, decision in sorted(project.decisions().items())]
    assert ran == ["reject", "accept", "reject", "reject", "defer", "defer"]
    cells = [
        '{} | "{}" | "{}" | {} | {} | {}'.format(*r, d) for r, d in zip(rows, ran, strict=True)
    ]
    assert results(project, body, "code | opened | grade | a | b | expect", *cells).passed == 6


def test_the_clock_is_the_rows_or_else_the_commands(project):
    body = "stage s { accept when as_of - opened >= 30 days }\n"
    header = "opened | as_of | expect"
    rows = '"2026-01-01" | "2026-01-30" | defer', '"2026-01-01" | null | accept'
    assert results(project, body, header, *rows, as_of="2026-01-31").failed == 0
    assert results(project, body, header, *rows, as_of="2026-01-30").failed == 1


def test_models_are_fitted_on_the_history(project):
    body = """
    history past = file("past.csv") good when ok
    stage s {
        evaluate rough(past, on: [kind], min_support: 1)
        accept >= 1
        reject <= 0
    }
    """
    project.write("past.csv", "kind,ok\nA,1\nA,1\nB,1\nB,0\nC,0\n")
    rows = "kind | expect", '"A" | accept', '"B" | defer', '"C" | reject', '"D" | defer'
    assert results(project, body, *rows).passed == 4
    other = project.write("other.csv", "kind,ok\nA,0\nC,1\n")
    assert results(project, body, *rows, sources={"past": other}).failed == 2


def test_a_setting_reaches_the_tests(project):
    body = "let cut = 0.8\n" + SCREEN.replace("0.8", "cut")
    assert results(project, body, "score | expect", "0.7 | accept", settings={"cut": 0.7}).ok


def test_a_row_that_would_fail_a_run_fails(project):
    body = SCREEN.replace("evaluate", "evaluate chance of good")
    [failure] = results(project, body, "score | expect", "90 | accept").failures
    assert (failure.decision, "from 0 to 1" in failure.reason) == ("error", True)
