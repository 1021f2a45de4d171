"""`run --dry-run`, `diff --source`, `diff --fail-above` and `status --check`."""

import csv
from collections import Counter

import pytest

import threeway
from tests.support import day
from tests.threeway.guards.days import HEAD, STAGES, as_csv, checks_of, files_in, loans

SPEC = f"""{STAGES}
evidence bureau = file("bureau/*.csv") key id
stage second {{ accept when bureau.rating > 600 }}
resolve {{ after 7 days: reject because "LATE" }}
output changes file("out/{{run}}.csv") with [amount]
output file("all.csv")
"""
ROWS = [
    {"id": name, "amount": 10, "risk": risk}
    for name, risk in zip("abcd", (0.1, 0.5, 0.5, 0.9), strict=True)
]


@pytest.fixture
def started(project):
    checks_of(project.define(SPEC, head=HEAD), 1, ROWS)
    return project


def test_a_dry_run_leaves_no_trace_and_says_what_the_run_then_does(project, tmp_path_factory):
    project.define(SPEC + "expect count() > 0", head=HEAD)
    changes = tmp_path_factory.mktemp("elsewhere") / "changes.csv"
    for number in (1, 2):
        project.write(f"in/{number}.csv", as_csv(loans(number, 20)))
        before = files_in(project.folder)
        dry = project.json("run", "--as-of", day(number), "--dry-run", "--changes", changes)
        assert files_in(project.folder) == before
        real = project.json("run", "--as-of", day(number))
        assert dry == real | {"dry_run": True, "outputs": [str(changes)]}
        assert changes.read_text() == (project.folder / f"out/{number}.csv").read_text()


def test_a_dry_run_takes_any_time(started):
    assert started.json("run", "--dry-run", "--as-of", "2999-01-01")["totals"]["defer"] == 0
    assert started.json("run", "--dry-run", "--as-of", "1999-01-01")["totals"]["defer"] == 2
    assert started.run(2).run == 2


def test_a_dry_run_that_would_be_stopped_says_so_and_is_no_attempt(started):
    started.define(SPEC + "expect backlog = 0", head=HEAD)
    before = files_in(started.folder)
    result = started.cli("run", "--dry-run", "--as-of", day(2))
    assert result.exit_code == 1
    assert "In all: 1 accepted" in result.stdout and "would be stopped" in result.stderr
    assert started.json("run", "--dry-run", "--as-of", day(2))["totals"]["defer"] == 2
    assert files_in(started.folder) == before


def test_a_dry_run_does_not_deliver_what_a_crashed_run_owes(started, monkeypatch):
    with monkeypatch.context() as crash:
        crash.setattr("threeway.engine.run.Run.publish", lambda run: None)
        started.run(9)
    before = files_in(started.folder)
    started.run(9, dry_run=True)
    assert files_in(started.folder) == before
    assert str(started.folder / "out/2.csv") in started.run(9).outputs


@pytest.mark.parametrize("name", ["in/x.csv", "all.csv", "out/2.csv", "notes.csv", "d.3wd"])
def test_would_be_changes_replace_nothing_and_pass_for_no_output(started, name):
    started.write("notes.csv", "mine\n1\n")
    before = files_in(started.folder)
    assert started.cli("run", "--dry-run", "--changes", started.folder / name).exit_code == 2
    assert files_in(started.folder) == before


def moves(result):
    return {(change.from_, change.to): change.count for change in result.changes}


def test_diff_reads_the_sources_that_it_is_given_and_no_others(started):
    ratings = started.write("ratings.csv", "id,rating\nb,700\nc,500\n")
    items = started.write("other.csv", "id,amount,risk\na,10,0.9\nb,10,0.5\ne,10,0.1\n")
    started.write("in/02.csv", as_csv(loans(2, 9)))
    before = files_in(started.folder)
    assert moves(threeway.diff(started.spec, sources={"bureau": ratings})) == {
        ("defer", "accept"): 1
    }
    result = threeway.diff(started.spec, sources={"loans": items})
    assert moves(result) == {("accept", "reject"): 1, ("new", "accept"): 1}
    assert (result.changed, result.unchanged, result.new_items, result.share) == (1, 3, 1, 0.25)
    assert files_in(started.folder) == before


def test_diff_of_a_reconsidered_snapshot_is_what_the_run_then_does(project):
    head = 'decision d\nitems loans = file("items.csv") key id snapshot\nreconsider\n'
    project.define(STAGES + 'output changes file("out/{run}.csv")', as_csv(loans(1, 60)), head).run(
        1
    )
    today = (
        [row | {"risk": 1 - row["risk"]} for row in loans(1, 30)] + loans(1, 50)[30:] + loans(2, 9)
    )
    sources = {"loans": project.write("today.csv", as_csv(today))}
    foreseen = moves(threeway.diff(project.spec, sources=sources))
    project.run(2, sources=sources)
    changes = csv.DictReader((project.folder / "out/2.csv").read_text().splitlines())
    assert foreseen == Counter((row["previous"] or "new", row["decision"]) for row in changes)


def test_diff_fails_above_a_share_and_counts_what_it_cannot_tell(started):
    def status(limit):
        return started.cli("diff", "--fail-above", limit).exit_code

    assert (status(0), status(2)) == (0, 2)
    started.define(SPEC.replace("reject >= 0.8", "reject >= 0.95"), head=HEAD)
    assert (status(0.24), status(0.25)) == (1, 0)
    started.define(SPEC.replace("amount > 1e9", "age < 18"), head=HEAD)
    assert status(0.9) == 1


@pytest.mark.parametrize(
    ("schedule", "on_time", "late"),
    [
        ("every 1 day", "2026-03-02T00:09", "2026-03-02T00:11"),
        ("every 1 minute", "2026-03-01T00:01:50", "2026-03-01T00:02:10"),
        ('"0 2 * * *" timezone "Europe/Berlin"', "2026-03-01T01:05", "2026-03-01T01:15"),
        ("on new data", "2026-03-08T00:05", "2026-03-08T00:15"),
    ],
)
def test_status_check_fails_once_a_run_is_overdue(started, schedule, on_time, late):
    assert started.cli("status", "--check").exit_code == 0
    started.define(f"{SPEC}schedule {schedule}", head=HEAD)
    assert started.cli("status", "--check", "--as-of", on_time).exit_code == 0
    result = started.cli("status", "--check", "--as-of", late)
    assert result.exit_code == 1 and "is overdue" in result.stdout
