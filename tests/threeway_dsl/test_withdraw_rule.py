"""`withdraw when`, and the words after `key`, in the tools that an author uses."""

import threeway
from tests.support import HEAD
from threeway_dsl import parse
from threeway_dsl.checks.lints import warnings_in
from threeway_dsl.formatting.formatter import formatted

RULES = """stage policy {
    withdraw when amount > 5 because "LARGE"
    reject when amount > 6
    accept when true
}
"""


def test_a_withdrawal_hides_the_rules_below_it():
    [warning] = warnings_in(parse(HEAD + RULES))
    assert (warning.place.line, "unreachable" in warning.message) == (5, True)


def test_a_test_may_expect_it_and_an_unknown_value_holds(project):
    rows = '7 | withdrawn | "LARGE"\n 1 | accept | null\n null | defer | "missing: amount"'
    project.define(f'{RULES}test "t" {{\n amount | expect | expect_reason\n {rows}\n}}')
    result = threeway.test(project.spec)
    assert (result.passed, [line.text for line in result.unreached]) == (
        3,
        ["reject when amount > 6"],
    )


def test_fmt_keeps_the_order_of_clauses():
    tidy = f"{HEAD.rstrip()} snapshot latest by seen\n{RULES}"
    assert (
        formatted(tidy.replace("snapshot", " SNAPSHOT ").replace("withdraw", "Withdraw ")) == tidy
    )
