import shutil
from datetime import datetime, timedelta

import duckdb
import pytest

import threeway
from tests.support import HEAD, SCREEN, day
from threeway.options import DEFAULT_RESOURCES
from threeway.service.watch import Calendar, Watch, read_calendar
from threeway.specs import load_spec
from threeway_core.policy import Schedule

NIGHTLY = Schedule(cron="0 2 * * *", timezone="Europe/Berlin")
HOURLY = Schedule(every=timedelta(hours=1))


@pytest.mark.parametrize(
    ("schedule", "last_run", "now", "has_missed"),
    [
        (NIGHTLY, "2026-01-05 01:00:03", "2026-01-06 00:59", False),
        (NIGHTLY, "2026-01-05 01:00:03", "2026-01-06 01:00", True),
        (NIGHTLY, "2026-07-05 00:00:03", "2026-07-06 00:00", True),
        (NIGHTLY, None, "2026-01-06 12:00", False),
        (HOURLY, "2026-01-05 01:00", "2026-01-05 01:59", False),
        (HOURLY, "2026-01-05 01:00", "2026-01-05 02:00", True),
        (HOURLY, None, "2026-01-05 02:00", True),
    ],
)
def test_missed_times(schedule, last_run, now, has_missed):
    calendar = Calendar(last_run and datetime.fromisoformat(last_run))
    assert calendar.has_missed(schedule, datetime.fromisoformat(now)) == has_missed


def test_the_next_deadline_follows_the_ledger(project):
    def deadline():
        return read_calendar(project.ledger, DEFAULT_RESOURCES).next_deadline

    resolve = "resolve {\n after 2 days when score > 0.6: reject\n after 7 days: reject\n}"
    project.define(SCREEN + resolve, "id,score\na,0.9\nb,0.5\n")
    assert deadline() is None
    project.run(1)
    assert deadline() == datetime(2026, 3, 3)
    project.run(3)
    assert deadline() == datetime(2026, 3, 8)
    project.run(8)
    assert deadline() is None
    threeway.reopen(project.spec, "b", reason="appeal", as_of=day(10))
    assert deadline() == datetime(2026, 3, 12)


def test_watches_what_a_run_reads(project):
    head = HEAD + 'evidence q = query("from e", e: file("e/*.csv")) key id\n'
    head += 'outcomes o = file("o.csv") key id good when paid\n'
    watch = Watch(load_spec(project.define(head=head).spec), {"rows": project.folder / "x.csv"})
    for name, is_read in (
        ("e/1.csv", True),
        ("x.csv", True),
        ("items.csv", False),
        ("o.csv", False),
    ):
        before = watch.look()
        project.write(name, "id\n")
        assert (watch.look() != before) == is_read


def test_an_empty_folder_and_a_file_that_goes_are_news(project):
    head = HEAD + 'evidence e = file("e/*.csv") key id\n'
    watch = Watch(load_spec(project.define(head=head).spec), {})
    folder = project.folder / "e"
    for change, is_news in (
        (folder.mkdir, True),
        (lambda: project.write("e/.1.csv.tmp", "id\n"), False),
        (lambda: project.write("e/1.csv", "id\n"), True),
        (lambda: project.write("e/2.csv", "id\n"), True),
        ((folder / "1.csv").unlink, True),
        ((folder / "2.csv").unlink, True),
        (lambda: shutil.rmtree(folder), True),
    ):
        before = watch.look()
        change()
        assert (watch.look() != before) == is_news


def test_a_runs_own_output_is_not_new_data(project):
    def execute(statement):
        with duckdb.connect(project.folder / "bank.duckdb") as bank:
            bank.execute(statement)

    execute("CREATE TABLE loans AS SELECT 1 id, 0.9 score")
    head = 'decision d\nitems rows = table("bank.duckdb", "loans") key id\n'
    project.define(f'{SCREEN}output table("bank.duckdb", "decided")', head=head)
    watch = Watch(load_spec(project.spec), {})
    before = watch.look()
    project.run()
    assert watch.look() == before
    execute("INSERT INTO loans VALUES (2, 0.1)")
    assert watch.look() != before
