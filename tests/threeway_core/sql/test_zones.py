"""Times under `timezone`, against zoneinfo."""

import csv
import json
import os
from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import threeway_dsl
from tests.support import HEAD, SCREEN
from threeway_core import sql
from threeway_core.expression_sql.constants import constant_values
from threeway_core.model.expressions import Let
from threeway_core.sql import zones
from threeway_core.sql.database import Database
from threeway_core.sql.pipeline import over

# With the days on which their clocks change: Havana's at midnight, Lord Howe's by 30 minutes.
ZONES = {
    "UTC": ["2024-03-31"],
    "Europe/Berlin": ["2024-03-31", "2024-10-27"],
    "America/Los_Angeles": ["2024-03-10", "2024-11-03"],
    "America/Havana": ["2024-03-10", "2024-11-03"],
    "America/Santiago": ["2024-04-07", "2024-09-08"],
    "Australia/Lord_Howe": ["2024-04-07", "2024-10-06"],
    "Asia/Kathmandu": ["2024-01-01"],
}
DAY = timedelta(1)


def held(reading, zone):
    return reading.replace(tzinfo=zone, fold=0).astimezone(UTC).replace(tzinfo=None)


def expected(zone, t, due, text):
    def midnight(day):
        return held(datetime.combine(day, time()), zone)

    clock = t.replace(tzinfo=UTC).astimezone(zone).replace(tzinfo=None)
    return {
        "due": midnight(due),
        "date(t)": midnight(clock.date()),
        "year(t) * 10000 + month(t) * 100 + day(t)": int(f"{clock:%Y%m%d}"),
        "weekday(t) * 100 + hour(t)": clock.isoweekday() * 100 + clock.hour,
        "date(t) > due": clock.date() > due,
        "due + 30 days": midnight(due + 30 * DAY),
        "1 day + due": midnight(due + DAY),
        "date(t) - 1 week": midnight(clock.date() - 7 * DAY),
        "date(t) - due": clock.date() - due,
        "days_between(due, date(t))": (clock.date() - due).days,
        "days_between(due - 3 weeks, t)": (clock.date() - due).days + 21,
        "months_between(due - 31 days, due) + years_between(due - 366 days, due)": 2,
        "t + 3 hours": t + timedelta(hours=3),
        "t + 3 hours - t": timedelta(hours=3),
        "concat(due)": str(due),
        "concat(t + 1 second)": str(clock + timedelta(seconds=1)),
        "text": held(text, zone),
    }


@pytest.mark.parametrize("name", ZONES)
@settings(max_examples=2)
@given(st.data())
def test_calendar_functions_agree_with_zoneinfo(name, data):
    days = st.sampled_from(ZONES[name]).map(datetime.fromisoformat)
    halves = st.integers(-100, 100) | st.integers(-2, 8)
    times = st.builds(lambda day, n: day + n * timedelta(minutes=30), days, halves)
    row = times.flatmap(lambda t: st.tuples(st.just(t), st.integers(-2, 2), times))
    rows = data.draw(st.lists(row, min_size=150, max_size=150))
    rows = [(t, t.date() + n * DAY, text) for t, n, text in rows]
    wanted = [expected(ZoneInfo(name), *row) for row in rows]
    *uses, _ = wanted[0]
    lets = "".join(f"let use{n} = {use}\n" for n, use in enumerate(uses))
    types = "column t: timestamp\ncolumn due: date\n"
    scope = threeway_dsl.parse(f'{HEAD}{SCREEN}timezone "{name}"\n{types}{lets}').policy.scope()
    terms = [scope.term(Let(name=f"use{n}")).sql for n in range(len(uses))]
    terms.append(zones.from_text("text", name))
    names = sql.select_list({"rows.t": "c0", "rows.due": "c1", "text": "c2"})
    cells = sql.json_rows(json.dumps(rows, default=str), ["TIMESTAMP", "DATE", "VARCHAR"])
    with Database() as database:
        query = over(f"SELECT {names} FROM {cells}", scope.query.select(", ".join(terms)))
        found = database.rows(query)
    for row, values, right in zip(rows, found, wanted, strict=True):
        assert dict(zip(right, values, strict=True)) == right, row


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ('hour("2026-03-31 14:00")', 14),
        ('hour("2026-03-31T14:00Z")', 16),
        ('hour(case when true then "2026-03-31 14:00" else "2026-03-31" end)', 14),
        ('hour(case when true then "2026-03-31T14:00-01:00" else "2026-03-31" end)', 17),
        ('days_between("2026-03-28 12:00", "2026-03-29 12:00")', 1),
        ('"2026-03-29 12:00" - "2026-03-28 12:00"', timedelta(hours=23)),
        ('"2026-03-30" - "2026-03-29"', DAY),
        ('"2026-03-29" + 3 hours = "2026-03-29 04:00"', True),
        ('years_between("2008-07-01", "2026-06-30T22:00Z")', 18),
        ('date("0001-01-01") < "9999-12-31 23:59:59"', True),
        ('year("2026-01-01" + days(1e15))', None),
    ],
)
def test_constants_in_berlin(text, value):
    policy = threeway_dsl.parse(f'{HEAD}{SCREEN}timezone "Europe/Berlin"\nlet x = {text}').policy
    assert constant_values([Let(name="x")], policy.lets, policy.dialect) == [value]


@pytest.mark.parametrize("zone", ["localtime", "posixrules", "Europe/Berln", "+02:00", ""])
@pytest.mark.parametrize("before", ["", 'schedule "0 2 * * *" '])
def test_only_a_zone_that_is_the_same_everywhere(zone, before):
    with pytest.raises(threeway_dsl.SpecError, match="no time zone"):
        threeway_dsl.parse(f'{HEAD}{SCREEN}{before}timezone "{zone}"')


LATE = """
column due: date
let paid_on = date(paid)
stage late {
    reject when paid_on > due
    defer when hour(as_of) = 9
    accept when true
}
output file("out.csv") with [due, paid_on]
test "the day ends at midnight" {
    paid               | due                | expect
    "2026-03-31 23:59" | "2026-03-31"       | defer
    "2026-03-31 23:59" | date("2026-03-31") | defer
    "2026-04-01"       | "2026-03-31"       | reject
}
"""


@pytest.mark.parametrize(
    ("zone", "paid"),
    [("America/Los_Angeles", "2026-03-31T18:30-07:00"), ("Europe/Berlin", "2026-03-31 00:30")],
)
def test_a_payment_on_its_due_date_on_a_machine_in_tokyo(project, zone, paid):
    project.define(f'timezone "{zone}"{LATE}', f"id,paid,due\na,{paid},2026-03-31\n")
    for command, as_of in (("run", "2026-04-02"), ("test", "2026-04-02 09:00")):
        process = project.start(command, "--as-of", as_of, env=os.environ | {"TZ": "Asia/Tokyo"})
        assert process.wait(60) == 0, process.communicate()
    [row] = csv.DictReader((project.folder / "out.csv").read_text().splitlines())
    assert (row["decision"], row["due"]) == ("accept", "2026-03-31")
    assert row["paid_on"].startswith("2026-03-31")
    explained = project.cli("explain", "a").stdout
    assert "due = 2026-03-31\n" in explained
    assert "paid_on = 2026-03-31 00:00\n" in explained
    project.assert_sound()


@pytest.mark.parametrize("start", ["", "from opened"])
def test_a_deadline_counts_calendar_days_from_a_date(project, start):
    spec = f'timezone "Europe/Berlin"\n{SCREEN}resolve {{ after 3 days {start}: reject }}'
    project.define(spec, "id,score,opened\na,0.5,2026-03-27\n")
    for day, decision in ((27, "defer"), (29, "defer"), (30, "reject")):
        project.run(day)
        assert project.decisions() == {"a": decision}
    project.assert_sound()
