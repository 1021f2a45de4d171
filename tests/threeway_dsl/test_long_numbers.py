"""A number that a float would turn into another is refused, and the hint works as printed."""

import re

import pytest

from tests.support import HEAD
from threeway_core.errors import ThreewayError
from threeway_dsl import SpecError, parse

LONG = "123456789012345678"


def spec(condition, more=""):
    return f"{HEAD}stage p {{\n accept when {condition}\n reject when true\n}}\n{more}"


def last_advice(error):
    return re.findall(r"write ([\d.e+-]+)", str(error.value))[-1]


def test_a_long_account_number_is_matched_as_text(project):
    with pytest.raises(SpecError, match="more digits") as error:
        parse(spec(f"account in ({LONG})"))
    quoted = re.search(r'write ("\d+")', str(error.value))[1]
    items = f"id,account\na,{LONG}\nb,123456789012345679\n"
    project.define(spec(f"account in ({quoted})"), items, head="").run()
    assert project.decisions() == {"a": "accept", "b": "reject"}


@pytest.mark.parametrize(
    "number",
    [
        *(LONG, f"-{LONG}", f"{LONG}.0", "123_456_789_012_345_680", "9007199254740992"),
        *("99999999999999.99", "0.1000000000000000001", "1.23456789012345678901e5", "1e-400"),
    ],
)
def test_the_nearest_number_is_accepted(number):
    with pytest.raises(SpecError, match="more digits") as error:
        parse(spec(f"x > {number}"))
    parse(spec(f"x > {last_advice(error)}"))
    parse(spec(f"x > {number}"), language=1)


@pytest.mark.parametrize(
    "number",
    [
        *("9007199254740991", "1_000_000_000_000_000_000", "1.2345678901234568e17", "1e300"),
        *("0.10000000000000001", "0.30000000000000004", "9999999999999.99", "0.000", "0e5"),
        "1.500000000000000000000",
    ],
)
def test_an_ordinary_number_is_not_refused(number):
    [rule, _] = parse(spec(f"x > {number}")).policy.stages[0].rules
    assert rule.when.expr.operands[1].value == float(number)


@pytest.mark.parametrize("value", [LONG, int(LONG)])
def test_a_long_setting(value):
    text = spec("account = wanted", "let wanted = 1")
    with pytest.raises(ThreewayError, match=f"--set wanted: {LONG} has more digits") as error:
        parse(text, settings={"wanted": value})
    parse(text, settings={"wanted": last_advice(error)})
    quoted = parse(text.replace("= 1", '= "1"'), settings={"wanted": value})
    assert quoted.policy.lets["wanted"].value == LONG


def test_a_long_cell_of_a_test():
    table = f'test "t" {{\n x | expect\n {LONG} | accept\n -0{LONG} | reject\n}}'
    rows = parse(spec(f'x = "{LONG}"', table)).policy.tests[0].rows
    assert [row[0] for row in rows] == [LONG, f"-0{LONG}"]
    with pytest.raises(SpecError, match="reads this column as a number") as error:
        parse(spec("x > 5", table))
    parse(spec("x > 5", table.replace(LONG, last_advice(error))))
