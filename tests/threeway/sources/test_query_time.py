"""Times in a query: zones, casts and the clock."""

from datetime import date, datetime

import pytest

from tests.support import HEAD
from tests.threeway.sources.queries import answer, rows_of
from threeway import DataError
from threeway_dsl import SpecError, parse

LA = "America/Los_Angeles"
PAID = "paid,local,due\n2026-03-31T18:30-07:00,2026-03-31 18:30,2026-03-31\n"
EVENING = datetime(2026, 3, 31, 18, 30)


@pytest.mark.parametrize("zone", ["UTC", "Asia/Tokyo"])
def test_an_instant_in_another_zone(tmp_path, zone):
    select = f"""select paid at time zone '{LA}', paid at time zone 'UTC' at time zone '{LA}',
    epoch_ms(epoch_ms(paid::timestamptz)) at time zone '{LA}' from e"""
    assert rows_of(tmp_path, select, zone, e=PAID) == [(EVENING,) * 3]


def test_the_calendar_is_that_of_the_specs_zone(tmp_path):
    expected = {
        "paid::date": date(2026, 3, 31),
        "paid::timestamp": EVENING,
        "hour(paid)": 18,
        "date_trunc('month', paid)::date": date(2026, 3, 1),
        "paid::date > due": False,
        "paid::time::text": "18:30:00",
        "paid::text": "2026-03-31 18:30:00",
        "paid || ' ' || paid::date || 1": "2026-03-31 18:30:00 2026-03-311",
        "hour(local)": 18,
        "epoch(paid - local)": 0,
        "paid = '2026-04-01T01:30:00Z'": True,
        "epoch(paid) = epoch(timestamp '2026-03-31 18:30')": True,
    }
    [found] = rows_of(tmp_path, f"select {', '.join(expected)} from e", LA, e=PAID)
    assert dict(zip(expected, found, strict=True)) == expected


def test_a_change_of_the_clocks_is_no_hour_and_loses_no_day(tmp_path):
    source = "a,b\n2026-03-07 12:00,2026-03-09 12:00\n2026-03-07,2026-03-09\n"
    assert rows_of(tmp_path, "select epoch(b - a) / 3600 from e", LA, e=source) == [(47,), (48,)]


@pytest.mark.parametrize(
    "value", ["max(paid)", "max(paid)::timestamp", f"max(paid) at time zone '{LA}'", "max(local)"]
)
def test_a_time_comes_back_to_the_spec(project, value):
    select = f"select 'A' id, {value} x from e"
    head = f'{HEAD}timezone "{LA}"\nevidence e = query("{select}", e: file("e.csv")) key id\n'
    body = 'column e.x: timestamp\nstage s { accept when e.x = "2026-04-01T01:30:00Z" }'
    project.define(body, "id\nA\n", head).write("e.csv", PAID)
    project.run()
    assert project.decisions() == {"A": "accept"}


@pytest.mark.parametrize("value", ["try_cast(d as date)", "try_cast(d || '' as date)"])
def test_a_cast_reads_the_dates_that_a_source_does(tmp_path, value):
    source = "d\n2026-03-04\n04.03.2026\n4 Mar 2026\n2026-03-05T03:00Z\nsoon\n0000-00-00\n"
    found = rows_of(tmp_path, f"select {value} from e", LA, e=source)
    assert found == [(date(2026, 3, 4),)] * 4 + [(None,)] * 2


@pytest.mark.parametrize("value", ["try_cast(d as date)", "trim(d)::date"])
def test_a_cast_stops_at_a_date_that_reads_two_ways(tmp_path, value):
    with pytest.raises(DataError, match=r"(?s)line 2, column `d`: .*ambiguous.*strptime"):
        rows_of(tmp_path, f"select {value} from e", e="d\n03/04/26\n")


def test_a_cast_follows_the_order_that_its_column_shows(tmp_path):
    found = rows_of(tmp_path, "select try_cast(d as date) from e", LA, e="d\n1/25/2026\n2/3/2026\n")
    assert found == [(date(2026, 1, 25),), (date(2026, 2, 3),)]


def spec_with(select):
    evidence = f'evidence e = query("{select}", e: file("e.csv")) key id'
    return f"{HEAD}{evidence}\nstage s {{ accept when e.x }}"


@pytest.mark.parametrize("value", ["ts.age()", "e.ts.age()", "main.age(ts)", "span.ago()"])
def test_the_clock_is_refused(value):
    with pytest.raises(SpecError, match="reads the clock"):
        parse(spec_with(f"select id, {value} from e"))


def test_a_spec_of_language_1_that_reads_the_clock_still_parses():
    assert parse(spec_with("select id, ts.age() from e"), language=1).policy.evidence


def test_a_column_may_have_the_name_of_a_clock(tmp_path):
    select = "select today + now + ago + day(b.age(a)) from e"
    assert answer(tmp_path, select, e="today,now,ago,a,b\n1,2,3,2026-03-01,2026-03-05\n") == 10
