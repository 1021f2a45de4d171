from datetime import timedelta

import pytest

from tests.support import HEAD, SCREEN
from threeway_core.errors import ThreewayError
from threeway_core.model.expressions import Constant
from threeway_dsl import SpecError, decision_name, parse


def types_in(condition, more=""):
    policy = parse(f"{HEAD}{more}\nstage s {{ accept when {condition} }}").policy
    return {policy.label(column): policy.types[column].name for column in policy.columns}


@pytest.mark.parametrize(
    ("condition", "types"),
    [
        ("a < b", {"a": "number", "b": "number"}),
        ("a = b", {"a": "text", "b": "text"}),
        ("a = b and b > 1", {"a": "number", "b": "number"}),
        ("a", {"a": "boolean"}),
        ("a is null", {"a": "text"}),
        ('a >= "2026-03-01"', {"a": "timestamp"}),
        ('a = "2026-03-01"', {"a": "text"}),
        ("as_of - a > 30 days", {"a": "timestamp"}),
        ("a + b > c", {"a": "number", "b": "number", "c": "number"}),
        ("Age > 1 and `AGE` < 9", {"Age": "number"}),
    ],
)
def test_uses_give_columns_their_types(condition, types):
    assert types_in(condition) == types


@pytest.mark.parametrize(
    "name",
    ["score", "key", "history", "order", "letter", "when", "end", "chance", "days", "利润率", "आय"],
)
def test_a_column_may_be_called(name):
    assert types_in(f"{name} > 1 and 2 > {name}") == {name: "number"}


def test_a_test_has_no_say_in_a_columns_type():
    assert types_in("a = b", 'test "t" {\n a | expect\n 1 | accept\n}')["a"] == "text"


def test_statements_and_lets_come_in_any_order():
    lines = [*HEAD.splitlines(), "let a = b + 1", "let b = x", "stage s { accept when a > 1 }"]
    assert parse("\n".join(lines)).policy == parse("\n".join(reversed(lines))).policy


LETS = f'{HEAD}{SCREEN}let n = 1\nlet t = "a"\nlet d = 1 day\nlet computed = score * 2'


@pytest.mark.parametrize(
    ("name", "setting", "value"),
    [("n", "-2.5", -2.5), ("N", 3, 3.0), ("t", "007", "007"), ("d", "2 hours", timedelta(hours=2))],
)
def test_a_setting_has_the_type_of_its_let(name, setting, value):
    assert parse(LETS, settings={name: setting}).policy.lets[name.lower()] == Constant(value=value)


@pytest.mark.parametrize(
    ("name", "setting", "cause"),
    [
        ("n", "high", "expected a number"),
        ("computed", "1", "only a constant"),
        ("m", "1", "no such"),
    ],
)
def test_a_wrong_setting(name, setting, cause):
    with pytest.raises(ThreewayError, match=cause):
        parse(LETS, settings={name: setting})


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('let a = regexp_matches(x, "(")', "not a regular expression"),
        ('let a = band(x, [year("never")])', "not a date"),
        ("let a = band(x, [2, 1])", "must rise"),
        ("let a = 1e999", "too large"),
        ("let a = \ud800", "U\\+D800"),
    ],
)
def test_a_wrong_constant(line, cause):
    with pytest.raises(SpecError, match=cause):
        parse(HEAD + SCREEN + line)


def test_a_broken_spec_still_has_a_name():
    assert decision_name("stage {{{\ndecision `my loans`\n") == "my loans"


def test_a_constant_may_read_a_let_that_is_defined_by_itself():
    text = f"decision d\nitems rows = file(a) key id\nlet a = b\nlet b = a\n{SCREEN}"
    with pytest.raises(SpecError, match="is defined by itself"):
        parse(text)
