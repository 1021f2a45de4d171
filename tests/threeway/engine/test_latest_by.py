"""`latest by`, and the values that would pin a row for good."""

import pytest

import threeway
from tests.support import SCREEN

HEAD = 'decision d\nitems rows = file("items.csv") key id latest by updated\nreconsider\n'


def deliver(project, *rows, declared="", on=1, **options):
    items = "\n".join(["id,updated,score", *rows, ""])
    return project.define(declared + SCREEN, items, HEAD).run(on, **options)


@pytest.mark.parametrize("time", ["2062-03-01", "20620301", "2062-03-01T10:00Z", "9999-12-31"])
def test_a_time_past_both_clocks_stops(project, time):
    with pytest.raises(threeway.DataError, match=r"line 3, column `updated`: .* a day ahead"):
        deliver(project, "a,2026-03-01,0.1", f"b,{time},0.9")
    deliver(project, f"b,{time},0.9", force=True)
    deliver(project, "b,2026-03-05,0.1", on=2)
    assert project.decisions() == {"b": "reject"}


@pytest.mark.parametrize("number", ["1767225600", "1767225600000", "46082"])
def test_numbers_among_dates_stop_in_one_run_or_across_two(project, number):
    with pytest.raises(threeway.DataError, match=r"cannot order a number .*line 2.* a date"):
        deliver(project, f"a,{number},0.9", "a,2026-03-05,0.1")
    deliver(project, f"a,{number},0.9")
    with pytest.raises(threeway.DataError, match=r"a number \(an earlier run\)"):
        deliver(project, "a,2026-03-05,0.1", on=6)
    deliver(project, "a,2026-03-05,0.1", declared="column updated: timestamp\n", on=6)
    assert project.decisions() == {"a": "reject"}


@pytest.mark.parametrize("numbers", [(9, 10), (1767225600, 1767225601), (20620301, 20620399)])
def test_plain_numbers_order_rows_and_the_older_are_counted(project, numbers):
    old, new = numbers
    assert deliver(project, f"a,{new},0.9", f"a,{old},0.1").sources[0].older == 1
    assert deliver(project, f"a,{old},0.2", on=2).sources[0].older == 1
    assert project.decisions() == {"a": "accept"}
