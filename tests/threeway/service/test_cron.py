"""What `check` accepts, Prefect's own scheduler runs at the times that cronsim gives."""

import asyncio
import subprocess
import sys
from datetime import UTC, datetime
from itertools import islice

import pytest
from cronsim import CronSim
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st
from prefect.server.schemas.schedules import CronSchedule

from tests.support import HEAD, SCREEN
from threeway.flows.deployment import prefect_schedules
from threeway_dsl import SpecError, parse

START = datetime(2026, 1, 1, 0, 0, 30, tzinfo=UTC)
LAST_YEAR = 2043  # the manual gives the one difference after that


def schedule_of(text):
    return parse(f"{HEAD}{SCREEN}{text}").policy.schedules[0]


def field(low, high, *words):
    number = st.integers(low, high) | st.integers(high - 3, high)
    span = st.tuples(number, number).map(lambda ends: "{}-{}".format(*sorted(ends)))
    start = st.just("*") | number.map(str) | span
    term = start | st.builds("{}/{}".format, start, st.integers(1, high))
    term |= st.sampled_from(words) if words else st.nothing()
    return st.just("*") | st.lists(term, min_size=1, max_size=3).map(",".join)


LINES = st.tuples(
    st.just("0") | field(0, 59),
    st.just("2") | field(0, 23),
    field(1, 31, "L", "LW"),
    field(1, 12, "feb", "JAN-MAR"),
    field(0, 7, "5L", "7L", "1#2", "sun#5", "mon-fri"),
).map(" ".join)


@settings(max_examples=150)
@given(LINES)
@example("0 2 LW * *")
@example("0 2 LW 2 *")
@example("0 9-9 * * *")
@example("0 2 1-7 * */7")
@example("0 2 */5 * *")
@example("0 2 31 2 1")
@example("59/5 23/2 * 12/3 0-7")
@example("30 4 1,15 * 5,1#2")
def test_prefect_keeps_the_times_of_a_line(line):
    try:
        schedule = schedule_of(f'schedule "{line}"')
    except SpecError:
        assume(False)
    scheduled = {
        time
        for one in prefect_schedules(schedule, START)
        for time in asyncio.run(CronSchedule(**one.model_dump()).get_dates(30, START))
    }
    wanted = [time for time in islice(CronSim(line, START), 30) if time.year <= LAST_YEAR]
    assert [time for time in sorted(scheduled)[:30] if time.year <= LAST_YEAR] == wanted


@pytest.mark.parametrize(
    "line", ["0 2 31 2 *", "0 2 */2 * 1#2", "@daily", "0 2 ? * *", "H 2 * * *"]
)
def test_what_cannot_be_scheduled_is_a_spec_error(line):
    with pytest.raises(SpecError):
        schedule_of(f'schedule "{line}"')


def test_a_line_follows_the_specs_zone_unless_it_has_its_own():
    line = 'timezone "Asia/Tokyo"\nschedule "0 2 * * *"'
    assert schedule_of(line).timezone == "Asia/Tokyo"
    assert schedule_of(f'{line} timezone "UTC"').timezone == "UTC"


def test_check_does_not_load_prefect(project):
    project.define(f'{SCREEN}schedule "0 2 LW * *"', "id,score\n")
    code = "import sys, threeway; threeway.check(sys.argv[1]); assert 'prefect' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, project.spec], check=True)
