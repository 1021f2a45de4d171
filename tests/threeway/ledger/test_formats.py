"""A ledger that a release wrote opens, whole, in every later one.

Each file in ledgers/ was written once, by the release that brought its format, and never changes.
"""

import gzip
import tarfile
from pathlib import Path

import pytest

import threeway
from tests.support import day

LEDGERS = Path(__file__).with_name("ledgers")
SEALS = {1: "5b0b97216b4d9a828ca8340f8d825a3c04f3f6cda2d53e90823af946a4670436"}


@pytest.fixture(autouse=True, params=["in the catalog", "in segments"])
def rows_after_the_migration(request):
    if request.param == "in segments":
        request.getfixturevalue("small_segments")


@pytest.mark.parametrize("version", SEALS)
def test_a_released_ledger_verifies_replays_and_goes_on(project, version):
    project.ledger.write_bytes(gzip.decompress((LEDGERS / f"{version}.duckdb.gz").read_bytes()))
    [(spec,)] = project.query(
        "SELECT content FROM ledger_texts JOIN runs ON sha256 = spec_sha256 WHERE runs.run = 2"
    )
    project.write("d.3wd", spec)
    project.assert_sound()
    assert threeway.verify(project.spec, seal=SEALS[version]).sealed_run == 5
    assert project.decisions() == {
        "a": "accept",
        "b": "defer",
        "c": "reject",
        "e": "accept",
        "w": "defer",
    }
    assert threeway.explain(project.spec, "c").events[-1].by == "desk"

    project.write("items.csv", "id,kind,opened,vip\nw,y,2026-01-01,yes\n")
    (project.folder / "checks").mkdir()
    project.write("past.csv", "kind,ok\nx,1\ny,1\ny,0\nz,0\n")
    assert threeway.run(project.spec, as_of=day(9)).totals == {
        "accept": 3,
        "reject": 2,
        "defer": 0,
    }
    project.assert_sound()


@pytest.fixture
def released(project):
    """A folder as format 1 left it, with decisions that the language would now make otherwise."""
    with tarfile.open(LEDGERS / "1-project.tar.gz") as archive:
        archive.extractall(project.folder, filter="data")
    return project


def test_every_reading_command_takes_format_1_as_it_is(released):
    before = released.ledger.read_bytes()
    released.assert_sound()
    for key, decision in released.decisions().items():
        assert threeway.explain(released.spec, key).decision == decision
    assert threeway.status(released.spec).withdrawn == 0
    assert threeway.queue(released.spec).backlog == 1
    assert released.ledger.read_bytes() == before


def test_format_1_keeps_its_meaning_after_the_upgrade(released):
    seal, before = threeway.status(released.spec).seal, released.contents()
    spec = released.spec.read_text().replace(" or account in (123456789012345678)", "")
    released.write("d.3wd", spec)
    with pytest.raises(threeway.DataError, match="`listed` has lost 1 of its rows"):
        released.run(12)
    assert released.contents() == before

    released.write("d.3wd", spec.replace("on firm", "on firm snapshot"))
    released.write("blocked.csv", "id\n")
    released.write("in/correction.csv", "id,updated,firm,amount,note,kind\na,2026-03-01,f,10,,z\n")
    released.run(12)
    assert {key: released.decisions()[key] for key in "acfh"} == {
        "a": "reject",
        "c": "defer",
        "f": "accept",
        "h": "reject",
    }
    assert threeway.verify(released.spec, seal=seal).sealed_run == 6
    assert released.query("SELECT run, version FROM ledger_format") == [(1, 1), (7, 2)]
    released.assert_sound()


def test_an_erase_may_be_the_first_write(released):
    spec = released.spec.read_text().replace(" or account in (123456789012345678)", "")
    released.write("d.3wd", spec)
    threeway.erase(released.spec, "a", as_of=day(12))
    assert "a" not in released.decisions()
    released.assert_sound()
    threeway.erase(released.spec, "c", as_of=day(12))
    released.assert_sound()


def test_format_1_is_backed_up_as_it_is(released, tmp_path):
    copy = threeway.backup(released.spec, tmp_path / "backup")
    assert threeway.verify(copy.ledger).seal == threeway.status(released.spec).seal
    assert threeway.replay(copy.ledger).mismatches == 0


def test_a_run_of_format_1_that_is_only_in_the_log_is_kept(released):
    """Stands in for a process that was killed between its commit and its checkpoint."""
    seal = threeway.status(released.spec).seal
    released.tamper("CREATE TABLE last AS FROM ledger_runs WHERE run = 6")
    released.tamper("DELETE FROM ledger_runs WHERE run = 6")
    released.tamper("PRAGMA disable_checkpoint_on_shutdown; INSERT INTO ledger_runs FROM last")
    assert released.ledger.with_suffix(".duckdb.wal").exists()
    assert threeway.status(released.spec).seal == seal
    threeway.relink(released.spec)
    assert not released.ledger.with_suffix(".duckdb.wal").exists()
    assert threeway.verify(released.spec).seal == seal
