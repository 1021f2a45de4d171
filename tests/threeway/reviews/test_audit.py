"""`audit`: the draw, the opinions, and the rate of agreement."""

import hashlib

import pytest
from scipy.stats import binomtest

import threeway
from tests.support import SCREEN, day
from tests.threeway.reviews.desks import ANN, BOB, opened
from threeway.options import Resources
from threeway.reviews.audits import AuditDraw, agreement
from threeway.reviews.desk import AnswerRefusedError, Candidate, Recording

SCORES = {f"k{n}": (0.1, 0.5, 0.9)[n % 3] for n in range(600)}


def rows(keys):
    return "id,score\n" + "".join(f"{key},{SCORES[key]}\n" for key in keys)


def is_drawn(key, share):
    lot = int(hashlib.md5(f"audit:d:{key}".encode()).hexdigest()[:8], 16) / 2**32
    return SCORES[key] != 0.5 and lot < share


def drawn(project):
    with opened(project) as ledger:
        rows = ledger.database.records(f"FROM {AuditDraw(ledger).waiting()} ORDER BY event")
    return [Candidate((row["key_1"],), row["event"], is_audit=True) for row in rows]


def measured(project):
    with opened(project) as ledger:
        return agreement(ledger)


@pytest.mark.parametrize(("threads", "order"), [(1, list), (2, reversed)])
def test_the_draw_follows_from_the_keys_alone(project, threads, order):
    project.define(SCREEN + "audit 0.1", rows(order(SCORES)))
    project.run(resources=Resources(threads=threads))
    expected = {key for key in SCORES if is_drawn(key, 0.1)}
    assert {item.key[0] for item in drawn(project)} == expected
    assert 25 < len(expected) < 55


def test_each_decision_is_drawn_at_the_share_of_its_own_run(project):
    keys, expected = list(SCORES), set()
    for number, share in enumerate([None, 1, 0.2]):
        batch = keys[200 * number :][:200]
        project.define(SCREEN + f"audit {share}" * bool(share), rows(batch)).run(number + 1)
        expected |= {key for key in batch if is_drawn(key, share or 0)}
        assert (measured(project) is None) == (share is None)
    path = project.write("answers.csv", "id,decision\nk202,accept\n")
    threeway.review(project.spec, path, by="x", as_of=day(4))
    assert {item.key[0] for item in drawn(project)} == expected


def test_opinions_change_nothing_and_give_the_rate_of_agreement(project, open_desk):
    project.define(SCREEN + "audit 0.1", rows(SCORES)).run()
    desk, before, items = open_desk(), project.decisions("decision, event"), drawn(project)
    assert measured(project).rate is None
    asked = items[:20]
    for one in asked:
        desk.answer(one, ANN, "accept")
    undrawn = next(key for key in SCORES if SCORES[key] == 0.9 and not is_drawn(key, 0.1))
    desk.answer(Candidate((undrawn,), before[undrawn][1], is_audit=True), ANN, "accept")
    assert desk.record() == Recording(2, 20, 1)
    with pytest.raises(AnswerRefusedError):
        open_desk().answer(asked[0], BOB, "reject")
    assert (project.decisions("decision, event"), drawn(project)) == (before, items[20:])
    agreed = sum(SCORES[one.key[0]] == 0.9 for one in asked)
    found = threeway.report(project.spec, out=project.folder / "report.html").audit
    assert (found.drawn, found.agreed, found.would_accept) == (len(items), agreed, 20 - agreed)
    interval = binomtest(agreed, 20).proportion_ci(method="wilson")
    assert (found.low, found.high) == pytest.approx(tuple(interval), abs=1e-4)
    assert f"agrees with {agreed} of 20" in (project.folder / "report.html").read_text()
    project.assert_sound()


def test_audit_is_still_a_name_and_is_formatted(project):
    spec = "let audit = 0.5\nstage s { accept when audit > score }\nAUDIT   audit/5\n"
    project.define(spec, rows(["k0"])).run()
    project.cli("fmt")
    assert "audit audit / 5\n" in project.spec.read_text()
