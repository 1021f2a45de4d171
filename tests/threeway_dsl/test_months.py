"""`months` and `years`, which go by the calendar."""

from datetime import datetime

import pytest

import threeway
from tests.support import HEAD, SCREEN
from threeway_core.expression_sql.constants import constant_values
from threeway_dsl import SpecError, formatted, parse
from threeway_dsl.checks.lints import warnings_in


@pytest.mark.parametrize(
    ("zone", "written", "shown"),
    [
        ("UTC", '"2026-01-31" + 1 month', "2026-02-28"),
        ("UTC", '1 year + date("2024-02-29")', "2025-02-28"),
        ("UTC", 'date("2026-03-31") - 1.5 years + 2 days', "2024-10-02"),
        ("UTC", 'date("2026-01-15") + (1 year - 2 months)', "2026-11-15"),
        ("UTC", "18 months", "1 year 6 months"),
        ("Europe/Berlin", '"2026-03-01 00:30" + 1 month', "2026-04-01 00:30:00"),
        ("Europe/Berlin", '"2026-03-01 00:30" + term', "2026-09-01 00:30:00"),
    ],
)
def test_months_move_a_time_by_the_calendar(zone, written, shown):
    lets = f'timezone "{zone}"\nlet term = 3 months + 3 months\nlet x = concat({written})'
    policy = parse(HEAD + SCREEN + lets).policy
    assert constant_values([policy.lets["x"]], policy.lets, policy.dialect) == [shown]


@pytest.mark.parametrize(
    ("condition", "words"),
    [
        ("as_of - opened > 6 months", "months_between"),
        ("as_of - opened > 6 months", "this difference cannot be taken for calendar months"),
        ("closed - opened > 1 year", "months_between"),
        ("1 year <= closed - opened", "months_between"),
        ("waited between 1 month and 2 months", "months_between"),
        ("term = 6 months", "cannot hold calendar months"),
        ("opened + 1.5 months < as_of", "whole number of months"),
        ("opened + 1e400 years < as_of", "1,000 years"),
    ],
)
def test_months_are_no_duration(condition, words):
    with pytest.raises(SpecError, match=words):
        parse(f"{HEAD}stage s {{ accept when {condition} }}")


def test_a_schedule_has_no_interval_of_months():
    with pytest.raises(SpecError, match="cron"):
        parse(f"{HEAD}{SCREEN}schedule every 1 month")


def test_a_deadline_in_months_is_due_by_the_zones_calendar(project):
    body = 'timezone "Europe/Berlin"\nlet term = 2 months\nresolve { after term: reject }'
    project.define(SCREEN + body, "id,score\na,0.5\n")
    settings = {"term": "1 month"}
    threeway.run(project.spec, as_of="2026-03-01 00:30", settings=settings)
    outlook = threeway.explain(project.spec, "a").outlook
    assert outlook.next_deadline == datetime(2026, 3, 31, 22, 30)
    assert outlook.deadlines[0].line == "after 1 month: reject"
    for as_of, rejected in (("2026-04-01 00:29", 0), ("2026-04-01 00:30", 1)):
        totals = threeway.run(project.spec, as_of=as_of, settings=settings).totals
        assert totals["reject"] == rejected
    project.assert_sound()
    assert project.cli("report", "--out", project.folder / "r.html").exit_code == 0


def test_retain_counts_calendar_years(project):
    project.define(SCREEN + "retain 1 year", "id,score\na,0.9\n")
    days = ("2023-03-01", "2024-02-29", "2024-03-01")
    assert [threeway.run(project.spec, as_of=day).retention.erased for day in days] == [0, 0, 1]


def test_a_backtest_meets_deadlines_of_both_kinds_in_order(project):
    project.write("past.csv", "score,good\n" + "0.5,true\n0.5,false\n" * 10)
    history = 'history past = file("past.csv") good when good\n'
    project.define(SCREEN + history + "resolve {\nafter 70 days: accept\nafter 2 months: reject\n}")
    assert threeway.backtest(project.spec).after_deadlines.totals["reject"] == 20


@pytest.mark.parametrize(
    ("first", "second", "is_unreachable"),
    [("28 days", "1 month", True), ("30 days", "1 month", False), ("1 year", "12 months", True)],
)
def test_a_later_deadline_is_unreachable_only_in_every_month(first, second, is_unreachable):
    spec = parse(f"{HEAD}{SCREEN}resolve {{\nafter {first}: reject\nafter {second}: reject\n}}")
    assert any("unreachable" in one.message for one in warnings_in(spec)) == is_unreachable


def test_fmt_spaces_a_sum_of_months():
    assert formatted("let x = 1 YEAR-2 Months") == "let x = 1 year - 2 months\n"
