"""A ledger that a release wrote opens, whole, in every later one.

Each file in ledgers/ was written once, by the release that brought its format, and never changes.
"""

import gzip
from pathlib import Path

import pytest

import pipelines
from tests.support import day

LEDGERS = Path(__file__).with_name("ledgers")
SEALS = {1: "5b0b97216b4d9a828ca8340f8d825a3c04f3f6cda2d53e90823af946a4670436"}


@pytest.mark.parametrize("version", SEALS)
def test_a_released_ledger_verifies_replays_and_goes_on(project, version):
    project.ledger.write_bytes(gzip.decompress((LEDGERS / f"{version}.duckdb.gz").read_bytes()))
    [(spec,)] = project.query(
        "SELECT content FROM ledger_texts JOIN runs ON sha256 = spec_sha256 WHERE runs.run = 2"
    )
    project.write("d.3wd", spec)
    project.assert_sound()
    assert pipelines.verify(project.spec, seal=SEALS[version]).sealed_run == 5
    assert project.decisions() == {
        "a": "accept",
        "b": "defer",
        "c": "reject",
        "e": "accept",
        "w": "defer",
    }
    assert pipelines.explain(project.spec, "c").events[-1].by == "desk"

    project.write("items.csv", "id,kind,opened,vip\nw,y,2026-01-01,yes\n")
    (project.folder / "checks").mkdir()
    project.write("past.csv", "kind,ok\nx,1\ny,1\ny,0\nz,0\n")
    assert pipelines.run(project.spec, as_of=day(9)).totals == {
        "accept": 3,
        "reject": 2,
        "defer": 0,
    }
    project.assert_sound()
