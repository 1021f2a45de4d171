"""`retain` erases what was settled long enough ago, and nothing else."""

from datetime import UTC, datetime, timedelta

import pytest

import threeway
from tests.support import HEAD, SCREEN, day

ITEMS = "id,score,hold\nfree,0.9,no\nheld,0.1,yes\nunknown,0.9,\nopen,0.5,no\n"


def test_an_item_goes_on_the_day_that_its_time_is_up_and_stays_out(project):
    project.define(f'{SCREEN}retain 10 days unless hold\noutput file("now.csv")', ITEMS)
    seal = project.run(1).seal
    assert project.run(10).retention.erased == 0
    summary = project.run(11)
    assert vars(summary.retention) == {"erased": 1, "held": 1, "undetermined": 1, "reconsidered": 0}
    assert summary.totals == {"accept": 1, "reject": 1, "defer": 1}
    assert b"free" not in project.ledger.read_bytes() + (project.folder / "now.csv").read_bytes()
    project.write("items.csv", ITEMS.replace("yes", "no"))
    assert "Erased 1 item" in project.cli("run", "--as-of", day(12)).stdout
    assert set(project.decisions()) == {"unknown", "open"}
    verified = threeway.verify(project.spec, seal=seal)
    assert (verified.sealed_run, verified.restated) == (1, {1: [3, 4]})
    project.assert_sound()


def test_a_hold_that_comes_with_the_run_counts_and_an_absent_list_holds_all(project):
    holds = 'evidence holds = file("holds.csv") key id snapshot\n'
    project.define(f"{holds}{SCREEN}retain 1 day unless arrived(holds)", ITEMS).run(1)
    assert project.run(5).retention.undetermined == 3
    project.write("holds.csv", "id\nheld\n")
    project.run(6)
    assert set(project.decisions()) == {"held", "open"}


@pytest.mark.parametrize("mode", ["", "snapshot", "incremental"])
def test_a_later_item_still_finds_the_shared_evidence_of_an_erased_one(project, mode):
    fraud = f'evidence fraud = file("fraud.csv") key customer on customer {mode}\n'
    rules = "stage known { reject when arrived(fraud) }\n"
    project.write("fraud.csv", "customer\nc1\nc2\n")
    items = "id,score,customer\nold,0.9,c1\nlate,0.9,c4\nopen,0.5,c3\n"
    project.define(f"{fraud}{rules}{SCREEN}retain 5 days", items).run(1)
    project.write("patch.csv", "customer\nc4\n")
    project.run(2, patches={"fraud": project.folder / "patch.csv"})
    project.write("items.csv", items + "other,0.9,c2\n")
    assert project.run(7).retention.erased == 2
    project.write("items.csv", items + "other,0.9,c2\nnew,0.9,c1\nnext,0.9,c4\n")
    project.run(8)
    assert project.decisions()["new"] == project.decisions()["next"] == "reject"
    project.assert_sound()


def test_the_time_counts_from_the_last_decision(project):
    project.define(f"{SCREEN}retain 5 days\nresolve {{ after 3 days: reject }}", ITEMS)
    for on in (1, 4, 8):
        project.run(on)
    assert project.decisions() == {"open": "reject"}


def test_a_clock_that_is_set_ahead_erases_nothing_early(project):
    project.define(f"{SCREEN}retain 10 days", ITEMS)
    now = datetime.now(UTC)
    threeway.run(project.spec, as_of=now - timedelta(9))
    threeway.run(project.spec, as_of=now + timedelta(900), force=True)
    assert len(project.decisions()) == 4


def test_what_is_still_reconsidered_is_kept(project):
    head = HEAD.replace("key id", "key id snapshot")
    project.define(f"{SCREEN}reconsider\nretain 2 days", ITEMS, head).run(1)
    project.write("answers.csv", "id,decision\nopen,reject\n")
    threeway.review(project.spec, project.folder / "answers.csv", by="desk", as_of=day(1))
    project.write("items.csv", ITEMS.replace("free,0.9,no\n", ""))
    project.run(2)
    assert project.run(9).retention.reconsidered == 2
    assert set(project.decisions()) == {"held", "unknown"}
    project.assert_sound()


def test_it_does_not_vouch_for_rows_that_were_forged(project):
    project.define(f"{SCREEN}retain 2 days", ITEMS).run(1)
    project.tamper("UPDATE ledger_first_events SET score = 0.6 WHERE item = 4")
    result = project.cli("run", "--as-of", day(9))
    assert (result.exit_code, len(project.decisions())) == (1, 4)
    assert "does not verify" in result.stderr


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("retain 400", "duration"),
        ("retain 0 days", "before its decision was delivered"),
        ("retain 1 day unless screen.score > 0", "cannot read a stage's score"),
        ("retain 1 day\nretain 2 days", "at most 1"),
    ],
)
def test_a_wrong_statement_is_named(project, line, cause):
    result = project.define(f"{SCREEN}{line}", ITEMS).cli("check")
    assert (result.exit_code, cause in result.output) == (2, True), result.output
