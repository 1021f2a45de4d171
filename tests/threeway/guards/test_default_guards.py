"""The guards that a spec has without saying so."""

import csv
import re

import pytest

from tests.support import REFERENCE_DATA, day
from tests.threeway.guards.days import (
    HEAD,
    STAGES,
    as_csv,
    checks_of,
    deal,
    define_for,
    loans,
    statuses,
)

SNAPSHOT = 'decision d\nitems loans = file("items.csv") key id snapshot\n'
BUREAU = 'evidence bureau = file("bureau.csv") key id snapshot\n'
BUREAU += "stage second { accept when bureau.rating > 900 }\n"


@pytest.mark.parametrize(
    ("before", "now", "rule"),
    [
        (loans(1), loans(2, unit=100), "the median of `amount` must not move 20-fold"),
        (loans(1), loans(2, unit=0.01), "the median of `amount` must not move 20-fold"),
        (loans(1, 100, amount=5), loans(2, 100, amount=100), "the median of `amount`"),
        (loans(1), loans(2, risk=None), "`risk` must stay more than 5% filled"),
        (loans(1, 100, amount=5), loans(2, 100, amount=99), None),
        (loans(1, 99), loans(2, unit=100), None),
        (loans(1), loans(2, 99, unit=100), None),
        (loans(1, amount=0), loans(2), None),
        (loans(1), loans(2, amount=0), None),
        (loans(1) + loans(3, 30, risk=None), loans(2, risk=None), None),
        (loans(1), loans(2, risk=None) + loans(3, 30), None),
        # A median that hops between two clusters, and one that is near zero
        (loans(1, 52, amount=1) + loans(3, 48), loans(2, 48, amount=1) + loans(4, 52), None),
        (
            [*loans(1, 50, -1), *loans(3, 1, amount=0.01), *loans(4, 50)],
            loans(2, 40, -1) + loans(5, 60),
            None,
        ),
    ],
)
def test_a_column_stops_a_run_only_at_a_gross_accident(project, before, now, rule):
    assert checks_of(project.define(STAGES, head=HEAD), 1, before) == []
    found = [check.rule[: len(rule or "")] for check in checks_of(project, 2, now)]
    assert found == [rule] * bool(rule)
    assert len(project.query("FROM runs")) == (1 if rule else 2)


def test_small_runs_add_up_to_a_baseline_and_evidence_is_guarded_too(project):
    project.define(STAGES + BUREAU, head=HEAD)
    ratings = [{"id": row["id"], "rating": 600} for row in loans(1, 120)]
    project.write("bureau.csv", as_csv(ratings))
    assert [checks_of(project, n, loans(n, 40)) for n in (1, 2, 3)] == [[]] * 3
    project.write("bureau.csv", as_csv([row | {"rating": 6} for row in ratings]))
    rules = [check.rule.split("`")[1] for check in checks_of(project, 4, loans(4, unit=100))]
    assert rules == ["amount", "bureau.rating"]


def test_an_expectation_replaces_the_guard_of_its_column_only(project):
    project.define(STAGES + "expect mean(amount when risk is null) > 0", head=HEAD)
    checks_of(project, 1, loans(1))
    held, guard = checks_of(project, 2, loans(2, unit=100, risk=None))
    assert held.status == "held" and "`risk`" in guard.rule


@pytest.mark.parametrize("line", ["", "expect drift(amount) < 0.5"])
@pytest.mark.parametrize("is_snapshot", [False, True])
@pytest.mark.parametrize(("normal", "wrong"), [(1, 100), (100, 1)])
def test_a_forced_day_may_be_an_accident_or_the_new_normal(
    project, line, is_snapshot, normal, wrong
):
    project.define(STAGES + line, head=SNAPSHOT if is_snapshot else HEAD)

    def stops(on, unit, **options):
        rows = loans(1, unit=unit * (1 + on / 100)) if is_snapshot else loans(on, 1000 // on, unit)
        to = "items.csv" if is_snapshot else None
        return "failed" in statuses(project, on, rows, to, **options)

    assert not stops(1, 1)
    assert stops(2, 100)
    assert not stops(2, 100, force=True)
    assert not any(stops(on, normal) for on in (3, 4))
    assert stops(5, wrong)


def test_a_few_changed_rows_of_a_large_table_are_not_held_against_it(project):
    project.define(STAGES, head=SNAPSHOT)
    rows = loans(1, 1000)
    checks_of(project, 1, rows, "items.csv")
    paid_off = [row | {"amount": 0.5} for row in rows[:150]] + rows[150:]
    assert checks_of(project, 2, paid_off, "items.csv") == []
    assert statuses(project, 3, paid_off + loans(3, unit=100), "items.csv") == ["failed"]


def test_good_files_do_not_carry_a_stopped_one_through(project):
    project.define(STAGES, head=HEAD)
    checks_of(project, 1, loans(1))
    assert statuses(project, 2, loans(2, unit=100)) == ["failed"]
    assert [statuses(project, n, loans(n, 500)) for n in (3, 4)] == [["failed"]] * 2
    assert statuses(project, 4, loans(2), "in/02.csv") == []


def test_erased_items_leave_the_baseline(project):
    project.define(STAGES, head=HEAD)
    checks_of(project, 1, loans(1, 100))
    assert statuses(project, 2, loans(2, unit=100)) == ["failed"]
    assert project.cli("erase", "1-0", "--as-of", day(2)).exit_code == 0
    assert statuses(project, 2) == []


@pytest.mark.parametrize("source", ["loans", "bureau"])
@pytest.mark.parametrize(
    ("had", "left", "stops"),
    [(100, 50, True), (100, 51, False), (99, 1, False), (10, 0, True), (9, 0, False)],
)
def test_a_snapshot_may_not_lose_most_of_what_is_open(project, source, had, left, stops):
    def deliver(name, count):
        rows = loans(1, count, risk=0.5, rating=600)
        if name == "loans":  # with the settled, which may all go
            rows += loans(2, 300 * (count == had), risk=0.1)
        header = ["id", "amount", "risk", "region", "rating"]
        project.write("items.csv" if name == "loans" else "bureau.csv", as_csv(rows, header))

    project.define(STAGES + BUREAU, head=SNAPSHOT)
    for name in ("loans", "bureau"):
        deliver(name, had)
    project.run(1)
    deliver(source, left)
    losses = [str(check.figures[0]) for check in checks_of(project, 2, dry_run=True)]
    assert losses == [f"the loss is {had - left} of {had}"] * stops
    project.define(f"{STAGES}{BUREAU}expect rows({source}) = {left}", head=SNAPSHOT)
    assert statuses(project, 2) == ["held"]


def test_the_day_after_a_forced_snapshot_may_lose_what_that_brought(project):
    project.define(STAGES, head=SNAPSHOT)
    ours, theirs = loans(1, risk=0.5), loans(2, 500, risk=0.5)
    checks_of(project, 1, ours, "items.csv")
    assert statuses(project, 2, theirs, "items.csv", force=True) == ["forced"]
    assert statuses(project, 3, loans(3, 5), "items.csv") == ["failed"]
    assert statuses(project, 3, ours, "items.csv") == []


@pytest.mark.skipif(not REFERENCE_DATA.exists(), reason="the public tables are not there")
@pytest.mark.parametrize("name", ["credit_default_taiwan", "german_credit", "spambase"])
def test_ordinary_days_of_a_public_table_trip_nothing_and_one_in_cents_does(tmp_path, name):
    rows = list(csv.DictReader((REFERENCE_DATA / f"{name}.csv").read_text().splitlines()))
    project = define_for(tmp_path, rows)
    *ordinary, last = deal(rows, 5)
    for number, hand in enumerate(ordinary, 1):
        project.write("items.csv", hand)
        assert checks_of(project, number) == []
    project.write("items.csv", re.sub(r"(?m)(^|(?<=,))([\d.]+)(?=,)", r"\2e2", last))
    assert "failed" in statuses(project, 5)
