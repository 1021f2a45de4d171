"""Operators and functions against exact fractions, on sums of money that cancel."""

import json
import math
from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import threeway
import threeway_dsl
from tests.support import HEAD, SCREEN
from threeway_core import sql
from threeway_core.expression_sql.constants import constant_values
from threeway_core.model.dialect import Dialect
from threeway_core.model.expressions import Let
from threeway_core.sql.database import Database
from threeway_core.sql.pipeline import over


def half_away(x, places=0):
    return Fraction(math.floor(abs(x) * 10**places + Fraction(1, 2)), 10**places) * (-1) ** (x < 0)


def remainder(x, y):
    return x - y * math.trunc(x / y) if y else None


def written(x):
    return f"{(Decimal(x.numerator) / x.denominator).normalize():f}"


# Each is `d` on paper, where a - b - c is.
DISGUISES = [
    "a - b - c",
    "-(c + b - a)",
    "(a * 3 - b * 3 - c * 3) / 3",
    "a / 7 * 7 - (b + c)",
    "(a / 12 - b / 12 - c / 12) * 12",
    "coalesce(a - b, 0) - c",
    "greatest(a - b - c, -1000000)",
    "least(1000000, a - c) - least(1000000, a - c) + (a - b - c)",
    "case when a > 0 or true then a - b - c else 5 end",
    "d * 0.1 * 10",
]
TENTH = Fraction(1, 10)
USES = {
    "x = d and x >= d and x <= d and not (x < d or x > d or x != d)": lambda d: True,
    "x < d + 0.01 and x > d - 0.01 and x != d + 0.01": lambda d: True,
    "x in (0, 0.3, 1)": lambda d: d in (0, 3 * TENTH, 1),
    "x between 0 and 0.3": lambda d: 0 <= d <= 3 * TENTH,
    "band(x, [0, 0.3, 1])": lambda d: (d >= 0) + (d >= 3 * TENTH) + (d >= 1),
    "abs(x) > 0": lambda d: d != 0,
    "x * 1000 = d * 1000": lambda d: True,
    "floor(x)": math.floor,
    "ceil(x)": math.ceil,
    "round(x)": half_away,
    "round(x, 1)": lambda d: half_away(d, 1),
    "round(d, 1)": lambda d: half_away(d, 1),
    "mod(x, 0.1) = 0": lambda d: remainder(d, TENTH) == 0,
    "concat(mod(x, 0.25))": lambda d: written(remainder(d, Fraction(1, 4))),
    "concat(mod(d, 0.1))": lambda d: written(remainder(d, TENTH)),
    "mod(5, x) is null": lambda d: d == 0,
    "1 / x is null and 1 / abs(x) is null and 1 / -x is null": lambda d: d == 0,
    "1 / (x * 12) is null or 1 / (x * x) is null or 1 / pow(x, 3) is null": lambda d: d == 0,
    "1 / ln(x) is null": lambda d: d <= 0 or d == 1,
    "log10(x) is null": lambda d: d <= 0,
    "pow(x, -1) is null": lambda d: d == 0,
    "pow(-1, x) is null": lambda d: d.denominator != 1,
    "sqrt(x) > 0": lambda d: d > 0 if d >= 0 else None,
    "sqrt(x * x) = abs(d)": lambda d: True,
    "exp(x / 100) = exp(d / 100)": lambda d: True,
    "concat(x)": written,
    "days(x) = days(d)": lambda d: True,
    'substring("abcdefgh", x, 2) = substring("abcdefgh", d, 2)': lambda d: True,
    "char(abs(x) + 65) = char(abs(d) + 65)": lambda d: True,
    'top_reasons(2, {"A": d, "B": x})': lambda d: "A, B" if d > 0 else None,
    'top_reasons(2, {"A": x, "B": d})': lambda d: "A, B" if d > 0 else None,
}
CENTS = st.integers(0, 12).flatmap(lambda digits: st.integers(-(10**digits), 10**digits))
SMALL = st.sampled_from([0, 0, 100, 30, 250, -250, 5, 1, -1]) | st.integers(-2000, 2000)


@pytest.fixture(scope="module")
def database():
    with Database() as database:
        yield database


@pytest.mark.parametrize("disguise", DISGUISES)
@settings(max_examples=3)
@given(st.lists(st.tuples(CENTS, CENTS, SMALL), min_size=150, max_size=150))
def test_a_computed_number_acts_as_it_does_on_paper(database, disguise, cents):
    lets = "".join(f"let use{n} = {use}\n" for n, use in enumerate(USES))
    types = "".join(f"column {name}: number\n" for name in "abcd")
    scope = threeway_dsl.parse(f"{HEAD}{SCREEN}{types}let x = {disguise}\n{lets}").policy.scope()
    terms = [scope.term(Let(name=f"use{n}")).sql for n in range(len(USES))]
    rows = [[(b + c + d) / 100, b / 100, c / 100, d / 100] for b, c, d in cents]
    names = sql.select_list({f"rows.{name}": f"c{n}" for n, name in enumerate("abcd")})
    subjects = f"SELECT {names} FROM {sql.json_rows(json.dumps(rows), ['DOUBLE'] * 4)}"
    found = database.rows(over(subjects, scope.query.select(", ".join(terms))))
    for (*_, d), row, values in zip(cents, rows, found, strict=True):
        wanted = [on_paper(Fraction(d, 100)) for on_paper in USES.values()]
        wanted = [float(one) if isinstance(one, Fraction) else one for one in wanted]
        assert dict(zip(USES, values, strict=True)) == dict(zip(USES, wanted, strict=True)), row


def value_of(text, language):
    lets = threeway_dsl.parse(f"{HEAD}{SCREEN}let x = {text}", language=language).policy.lets
    return constant_values([Let(name="x")], lets, Dialect(language=language))[0]


@pytest.mark.parametrize(
    ("text", "now", "in_language_1"),
    [
        ("mod(0.3, 0.1)", 0, math.fmod(0.3, 0.1)),
        ("mod(-0.7, 0.2)", -0.1, math.fmod(-0.7, 0.2)),
        ("mod(9007199254740991, 2) + mod(99999999999999 * 10 + 1, 10)", 2, 2),
        ("concat(0.1 + 0.2)", "0.3", str(0.1 + 0.2)),
        ("concat(ceil(-0.5))", "0", "-0"),
        ("1 / 3", 1 / 3, 1 / 3),
        ("sqrt(0.3 - 0.1 - 0.2)", 0, None),
        ("ln(0.1 + 0.2 - 0.3)", None, math.log(0.1 + 0.2 - 0.3)),
        ("round(ln(1 - 0.9999999999))", -23, -23),
        ("1 / abs(0.1 + 0.2 - 0.3)", None, 2**54),
        ("round(1 / greatest(5 - 5, 1e-12))", 1e12, 1e12),
        ("123456789.1 - 123456789 - 0.1 = 0", True, False),
        ("1000000000000.01 - 1000000000000 > 0", True, True),
        ("9007199254740991 - 9007199254740990 = 0", False, False),
        ("coalesce(1 / 0 + 1, 5) = 5.1", False, False),
        ("coalesce(123456789012345, 0) = 123456789012346", False, True),
        ("abs(1e-10) > 0", True, False),
        ("floor(2.9999999999) + round(0.4999999999)", 2, 4),
        ("round(123456789012.675, 2)", 123456789012.68, 123456789012.68),
    ],
)
def test_a_value_and_what_it_was_in_past_runs(text, now, in_language_1):
    assert value_of(text, 2) == now
    assert value_of(text, 1) == in_language_1


def test_a_score_that_is_zero_on_paper_meets_its_bound(project):
    spec = """stage s {
        evaluate owed - paid - credit
        accept <= 0
        reject > 0
    }
    test "computed cells are as written" {
        owed      | paid | credit | expect
        0.1 + 0.2 | 0.3  | 0      | accept
    }"""
    items = "id,owed,paid,credit\na,123456789.9,123456789,0.9\nb,123456789.91,123456789,0.9\n"
    project.define(spec, items).run()
    assert project.decisions() == {"a": "accept", "b": "reject"}
    assert threeway.test(project.spec).ok


TWINS = """stage p {
    reject when vip because concat(case when vip then 1 else 0 end)
    reject when true because concat(case when vip then true else false end)
}"""


def test_one_is_not_true(project):
    project.define(TWINS, "id,vip\na,true\nb,false\n").run()
    assert project.decisions("reason") == {"a": "1", "b": "false"}


@pytest.mark.parametrize(("language", "is_shared"), [(1, True), (2, False)])
def test_past_runs_took_twins_for_one(language, is_shared):
    policy = threeway_dsl.parse(HEAD + TWINS, language=language).policy
    scope = policy.scope()
    first, second = (scope.text(rule.because) for rule in policy.stages[0].rules)
    assert (first == second) == is_shared
