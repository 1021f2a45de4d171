"""Each operator and function, on values worked out by hand."""

import math
from datetime import datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

import threeway_dsl
from tests.support import HEAD, SCREEN
from threeway_core import sql
from threeway_core.expression_sql.constants import constant_values
from threeway_core.expression_sql.functions import FUNCTIONS
from threeway_core.model.expressions import Apply, Constant, Let
from threeway_core.sql.database import Database

VALUES = {
    "1 + 2 * 3 - 4 / 8": 6.5,
    "10 - (3 - 2) - -1": 10,
    "0.7 + 0.1 >= 0.8 and 0.7 + 0.1 = 0.8 and not 0.7 + 0.1 < 0.8": True,
    "0.1 + 0.2 > 0.3 or 0.1 + 0.2 != 0.3": False,
    "0.1 + 0.2 in (0.3, 5) AND 0.1 + 0.2 BETWEEN 0 and 0.3": True,
    "1e15 + 5 = 1e15": True,
    "0.8 > 0.7999999999999": True,
    "0.7 + 0.099999 >= 0.8": False,
    "5 / 0": None,
    "1 / (1 / 0)": None,
    "1 / (0.3 - 0.1 - 0.2)": None,
    "1 / (1e-6 * 1e-6) > 1": True,
    "0 * (1e308 * 10)": None,
    "coalesce(0 / 0, ln(0), sqrt(-1), exp(1000), pow(-1, 0.5), mod(1, 0), log10(-1), 7)": 7,
    "null or true": True,
    "null and false": False,
    "not (null and true)": None,
    "1 not in (2, null)": None,
    "1 / 0 is null and 1 is not null": True,
    "case when 1 / 0 > 1 then 1 else 2 end": None,
    "case when false then 1 when true then 2 when null then 3 end": 2,
    "least(3, 1, 2) + greatest(3, 1, 2) + abs(-1)": 5,
    "round(2.675, 2)": 2.68,
    "round(-2.5)": -3,
    "round(1234, -2)": 1200,
    "floor(0.1 * 7 * 10 - 0.0000000000001) + ceil(0.1 * 3 * 10)": 10,
    "sigmoid(0) + sigmoid(-1000) + sigmoid(1000)": 1.5,
    "mod(7, 3) + log10(100) + ln(exp(1))": 4,
    "band(0.7 + 0.1, [0.5, 0.8, 2]) + 10 * band(0, [0.5])": 2,
    'top_reasons(2, {"A": 1, "B": 3, "C": 0, "D": 1})': "B, A",
    'top_reasons(2, {"A": 0.1 + 0.2 - 0.3, "B": -1})': None,
    """concat(upper("a"), lower('B''s'), trim(" c "), 5, char(33), date("2026-01-02"))""": (
        "Ab'sc5!2026-01-02"
    ),
    'replace(substring("abcdef", 2, 3), "c", "-")': "b-d",
    'length("利润率")': 3,
    'contains("a%c", "%") and starts_with("ab", "a") and not ends_with("ab", "a")': True,
    r'regexp_matches("AB-12", "^[A-Z]+-\d+$")': True,
    'round(similarity("MARTHA", "MARHTA"), 3)': 0.961,
    'date("2026-03-01T23:30-02:00") + 36 hours': datetime(2026, 3, 3, 12),
    'date("2026-03-01") - "2026-02-01"': timedelta(28),
    "days(1.5) = 36 hours": True,
    'years_between("2008-03-02", "2026-03-01")': 17,
    'months_between("2026-01-15", "2026-03-14") + days_between("2026-03-01", "2026-03-11")': 11,
    'year("2026-03-01") + month("2026-03-01") + day("2026-03-01")': 2030,
    'weekday("2026-03-01") + hour("2026-03-01 05:00")': 12,
}


@pytest.mark.parametrize(("text", "expected"), VALUES.items())
def test_value(text, expected):
    policy = threeway_dsl.parse(f"{HEAD}{SCREEN}let x = {text}").policy
    assert constant_values([Let(name="x")], policy.lets) == [expected]


@pytest.mark.parametrize("name", sorted(FUNCTIONS.keys() - {"coalesce"}))
def test_null_spreads_through_every_function(name):
    samples = {"text": "a", "timestamp": "2026-01-01"}
    slots = FUNCTIONS[name].parameters
    given_values = [samples.get(getattr(slot, "name", ""), 1.0) for slot in slots]
    spelt_out = {"band": 1, "top_reasons": 1}.get(name)  # cuts and codes are never columns
    calls = [
        Apply(
            function=name,
            operands=[
                Constant(value=None if at == gap else v) for at, v in enumerate(given_values)
            ],
        )
        for gap in (-1, *(place for place in range(len(slots)) if place != spelt_out))
    ]
    whole, *with_null = constant_values(calls, {})
    assert whole is not None
    assert with_null == [None] * len(with_null)


@pytest.fixture(scope="module")
def database():
    with Database() as database:
        yield database


@given(st.text() | st.floats(allow_nan=False, allow_infinity=False) | st.integers(-(2**63), 2**63))
def test_a_literal_reads_back_as_itself(database, value):
    read = database.value(f"SELECT {sql.literal(value)}")
    assert (read, type(read)) == (value, type(value))
    assert not isinstance(value, float) or math.copysign(1, read) == math.copysign(1, value)


def test_ordered_columns_compare_by_their_levels(project):
    spec = """
        column grade: ordered("low", "medium", "high")
        stage cap { defer when least(grade, limit) < grade because limit }
        stage screen {
            evaluate grade
            accept >= "high"
            reject < "medium"
        }"""
    project.define(
        spec, "id,grade,limit\na,High,high\nb,medium,high\nc,low,low\nd,high,low\n"
    ).run()
    assert project.decisions("decision, reason") == {
        "a": ("accept", None),
        "b": ("defer", "boundary"),
        "c": ("reject", None),
        "d": ("defer", "low"),
    }


def test_a_value_as_read_is_compared_exactly_with_a_literal(project):
    project.define(items="id,score\na,0.7999999999999\nb,0.8\n").run()
    assert project.decisions() == {"a": "defer", "b": "accept"}
