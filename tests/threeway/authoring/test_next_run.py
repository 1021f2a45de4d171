import pytest
from click.testing import CliRunner

import threeway
from tests.support import HEAD, SCREEN
from threeway.cli import main

BODY = SCREEN + 'output file("out.csv")\nexpect max(score) <= 1\n'
CHANGES = {
    "nothing": lambda p: None,
    "another key": lambda p: p.define(BODY, head=HEAD.replace("key id", "key score")),
    "a bad cell": lambda p: p.write("items.csv", "id,score\nb,high\n"),
    "a failed expectation": lambda p: p.write("items.csv", "id,score\nb,7\n"),
    "an output of other data": lambda p: p.write("out.csv", "mine\n1\n"),
    "a ledger that was lost": lambda p: p.ledger.unlink(),
    "a clock ahead": lambda p: threeway.run(p.spec, as_of="2999-01-01", force=True),
}


def files(project):
    paths = (path for path in project.folder.rglob("*") if path.suffix != ".lock")
    return {path: path.read_bytes() for path in paths if path.is_file()}


@pytest.mark.parametrize("change", CHANGES)
def test_it_says_what_the_run_then_does_and_writes_nothing(project, change):
    project.define(BODY, "id,score\na,0.5\n").run()
    CHANGES[change](project)
    before = files(project)
    [foreseen] = threeway.check(project.spec, ledger=True).next_runs
    checked = project.cli("check", "--ledger")
    assert files(project) == before
    run = project.cli("run")
    assert checked.exit_code == foreseen.exit_status == run.exit_code
    assert (run.exit_code == 0) == (change == "nothing") == ("go through" in checked.stdout)
    assert (foreseen.error or "")[-30:] in run.stderr


def test_the_option_may_come_first_or_have_a_path(project):
    project.define(BODY, "id,score\na,0.5\n")
    first = CliRunner().invoke(main, ["check", "--ledger", str(project.spec)])
    assert (first.exit_code, "The first run" in first.stdout) == (0, True)
    assert not project.ledger.exists()
    project.run()
    other = project.cli("check", "--ledger", project.folder / "other.duckdb")
    assert (other.exit_code, "belongs to the ledger" in other.stdout) == (2, True)
    assert project.json("check")["next_runs"] == []
