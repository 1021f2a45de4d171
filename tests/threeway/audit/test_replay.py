"""Replaying many runs together, and on another CPU."""

import os
import platform
from random import Random

import duckdb
import pytest

import threeway
from tests.support import HEAD, day
from threeway.audit import replay

SPEC = """
evidence bureau = file("bureau.csv") key firm on firm snapshot
stage screen {
    evaluate score
    accept >= 0.8
    reject <= 0.2
}
stage rating { accept when bureau.rating > 5 }
resolve { after 3 days: reject }
"""


@pytest.fixture(params=["", "reconsider"])
def busy(project, request):
    """Eight days on which items and evidence come, change and go, with one answer between."""
    chance = Random(1)
    project.define(SPEC + request.param, head=HEAD.replace("key id", "key id snapshot"))
    for on in range(1, 9):
        keys = chance.sample(range(4 + 2 * on), 3 + on)
        rows = (f"k{n},{chance.choice([0.1, 0.5, 0.5, 0.5, 0.9])},f{n % 5}\n" for n in keys)
        project.write("items.csv", "id,score,firm\nopen,0.5,none\n" + "".join(rows))
        rows = (f"f{n},{chance.choice([1, 1, 9])}\n" for n in chance.sample(range(5), 3))
        project.write("bureau.csv", "firm,rating\n" + "".join(rows))
        project.run(on, force=True)
        if on == 3:
            threeway.withdraw(project.spec, "open", reason="left", as_of=day(on))
    return project


@pytest.fixture
def on_their_own(monkeypatch):
    runs, recomputed = [], replay._recomputed
    monkeypatch.setattr(
        replay, "_recomputed", lambda past, run: runs.append(run.run) or recomputed(past, run)
    )
    return runs


def test_runs_under_the_same_rules_are_replayed_together(busy, on_their_own):
    result = threeway.replay(busy.spec)
    assert (result.mismatches, on_their_own) == (0, [1, 4])
    assert [(result.replayed,)] == busy.query("SELECT count(*) FROM decision_log")


def test_a_forged_or_lost_event_among_them_is_named(busy):
    busy.tamper("UPDATE ledger_first_events SET score = score + 1e-9 WHERE run = 6")
    busy.tamper("DELETE FROM ledger_later_events WHERE run = 9")
    assert {example.run for example in threeway.replay(busy.spec).examples} == {6, 9}


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it turns off features of this CPU")
def test_a_run_replays_where_the_last_bit_of_a_score_is_another(project):
    spec = "stage s {\n evaluate sigmoid(x) * exp(x / 3)\n accept >= 0.8\n reject <= 0.2\n}"
    rows = "SELECT n AS id, hash(n) % 1000003 / 100000 - 5 AS x FROM range(40_000) t(n)"
    duckdb.execute(f"COPY ({rows}) TO '{project.folder}/items.csv'")
    project.define(spec).run(1)
    without_fma = os.environ | {"GLIBC_TUNABLES": "glibc.cpu.hwcaps=-FMA,-AVX2"}
    assert project.start("replay", env=without_fma).wait() == 0
    project.tamper("UPDATE ledger_first_events SET score = nextafter(score, 9)")
    assert threeway.replay(project.spec).mismatches == 0
