"""The work at the desk, over HTTP: what the pages show, and what reaches the ledger."""

import asyncio
import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import httpx
import pytest

import threeway
from tests.support import SCREEN, Project, day
from tests.threeway.reviews.desks import sealed
from tests.threeway.web.desks import Desk, LoanBook, add_accounts, days_ago, listed, text
from tests.waiting import eventually
from threeway.ledger import reading, writing
from threeway.options import DEFAULT_RESOURCES
from threeway.reviews.accounts import find_accounts
from threeway.web import snapshot as snapshots
from threeway.web import workspace as workspaces
from threeway.web.access import Access, Proxy
from threeway.web.app import desk_app
from threeway.web.cache import SnapshotCache
from threeway.web.snapshot import QueueSnapshot
from threeway.web.visit import Site
from threeway.web.wording import stage_stories
from threeway.web.workspace import Workspace

SPEC = f"{SCREEN}resolve {{\n review(priority: score, show: [note])\n}}\n"
ITEMS = "id,score,note\nkey-a,0.7,alpha\nkey-b,0.6,beta\nkey-c,0.5,gamma\nkey-d,0.9,delta\n"


@pytest.fixture(scope="module")
def book(tmp_path_factory):
    book = LoanBook(tmp_path_factory.mktemp("book"))
    for age in (13.5, 2):
        threeway.run(book.receive(100).spec, as_of=days_ago(age))
    return book


@pytest.fixture(scope="module")
def reader(book):
    with Desk(book) as desk, desk.client(True) as client:
        yield client


@pytest.fixture
def small(project):
    project.define(SPEC, ITEMS).run()
    return project


def everything(client, **query):
    first, second = (listed(client.page("queue", page=n, **query)) for n in (1, 2))
    return first + second * (first != second)


def test_the_queue_is_that_of_the_command(book, reader):
    items = threeway.queue(book.spec).items

    def keys(is_wanted=lambda _: True):
        return [item["id"] for item in items if is_wanted(item)]

    assert 50 < len(items) <= 100
    assert everything(reader) == keys()
    assert everything(reader, search="REPAIRS home") == keys(lambda i: "repairs" in i["purpose"])
    assert everything(reader, reason="LARGE_LOAN") == keys(lambda i: i["amount"] > 50_000)
    assert everything(reader, due=1) == keys(lambda i: i["id"] <= "L-10100")
    items.sort(key=lambda item: -item["income"])
    assert everything(reader, sort="-shown_2") == keys()
    assert listed(reader.page("queue", sort="nothing", due="²", page="9" * 30))


def test_what_is_prepared_for_a_page_is_what_explain_says(book):
    with reading(book.ledger, None, DEFAULT_RESOURCES) as ledger:
        snapshot = QueueSnapshot.of(ledger)
    one_of_each = {row["reason"]: tuple(row["key"]) for row in snapshot.listing.rows(range(50))}
    assert len(one_of_each) == 3
    for key in one_of_each.values():
        dossier, told = snapshot.case(key).dossier, threeway.explain(book.spec, *key)
        assert (dossier.outlook, dossier.trace.stages) == (told.outlook, told.events[-1].stages)
        assert dossier.trace.values == told.events[-1].values


def test_an_item_says_what_is_missing_and_what_its_deadline_will_do(reader):
    key = listed(reader.page("queue", reason="missing: bureau.debt", due=1))[0]
    said = text(reader.page("item", key=key))
    assert "bureau Has not arrived It would give debt." in said
    assert "In 11 hours it is rejected" in said


def test_the_link_vouches_for_no_second_approval(reader):
    page = reader.page("item", key=listed(reader.page("queue"))[0])
    assert "only people with accounts" in text(page) and 'id="answer"' not in page.text
    assert "LARGE_LOAN" not in text(reader.send_form("next"))


@pytest.mark.parametrize(
    ("stage", "regions"),
    [
        ("evaluate score\n accept < 0.1\n reject > 0.9", ["accept below 0.1", "reject above 0.9"]),
        (
            "evaluate chance of good score\n thresholds from l",
            ["reject up to 0.25", "accept from 0.8"],
        ),
        (
            "evaluate chance of bad score\n thresholds from l",
            ["accept up to 0.2", "reject from 0.75"],
        ),
    ],
)
def test_a_score_is_drawn_between_its_own_thresholds(project, stage, regions):
    losses = "losses l {\n | good | bad\n accept | 0 | 5\n defer | 1 | 1\n reject | 4 | 0\n}\n"
    project.define(f"{losses}stage s {{\n {stage}\n}}\nresolve {{\n review()\n}}\n", ITEMS).run()
    with reading(project.ledger, None, DEFAULT_RESOURCES) as ledger:
        [story] = stage_stories(QueueSnapshot.of(ledger).case(("key-b",)).dossier)
    low, high = story.scale.regions
    assert [low.text, high.text] == regions
    assert low.at < story.scale.at == 60 < high.at


def test_people_who_work_at_once_get_different_items_and_a_kill_loses_nothing(project):
    items = "".join(f"k{n},0.5,x\n" for n in range(30))
    project.define(SPEC, f"id,score,note\n{items}").run()
    names = ("first", "second", "third")
    add_accounts(project, dict.fromkeys(names, "reviewer"))

    def work(name):
        with desk.client(name) as client:
            page, confirmed = client.send_form("next"), []
            while key := page.url.params.get("key"):
                page = client.answer(page, "accept", reason=name)
                assert f"Accepted {key}." in text(page)
                confirmed.append((key, name))
            return confirmed

    long_run = writing(project.ledger, None, DEFAULT_RESOURCES, False)
    with Desk(project) as desk, long_run, ThreadPoolExecutor() as pool:
        confirmed = [one for done in pool.map(work, names) for one in done]
        desk.process.kill()
        desk.process.wait()
    assert len(confirmed) == 30 and set(project.decisions().values()) == {"defer"}
    with Desk(project) as desk, desk.client("first") as client:
        assert "The queue is clear" in text(client.page("queue"))
    recorded = project.query("SELECT id, reason FROM decision_log WHERE decided_by = 'review'")
    assert Counter(recorded) == Counter(confirmed)
    project.assert_sound()


def test_an_answer_to_old_values_comes_back_with_what_changed(small):
    with Desk(small) as desk, desk.client(True) as client:
        changed, settled = (client.page("item", key=key) for key in ("key-b", "key-c"))
        small.write("items.csv", ITEMS.replace("0.6,", "0.61,").replace("0.5,", "0.1,"))
        small.run(2)
        refused = client.answer(settled, "accept")
        assert (refused.status_code, "has been settled" in text(refused)) == (409, True)
        assert "will come back to you" in text(client.answer(changed, "accept"))
        small.run(3)  # which records first
        assert "score0.60.61" in text(client.page("returned"))
        eventually(lambda: client.send_form("next").url.params.get("key") == "key-b")
        client.answer(client.page("item", key="key-b"), "reject")
        assert "Nothing has come back" in text(client.page("returned"))
    assert small.decisions() == {
        "key-a": "defer",
        "key-b": "reject",
        "key-c": "reject",
        "key-d": "accept",
    }


def test_a_page_of_a_ledger_that_has_been_replaced_is_not_answered(small):
    with Desk(small) as desk, desk.client(True) as client:
        page = client.page("item", key="key-b")
        small.ledger.unlink()
        small.define(SPEC, ITEMS.replace("beta", "forged")).run()
        eventually(lambda: "forged" in text(client.page("queue")))
        refused = client.answer(page, "accept")
        assert (refused.status_code, "has been replaced" in text(refused)) == (409, True)
        client.answer(refused, "reject")
    assert small.decisions()["key-b"] == "reject"


def test_no_opinion_comes_from_a_deferrals_form_or_from_one_who_saw_the_decision(project):
    project.define(f"{SPEC}audit 1\n", ITEMS).run()
    with Desk(project) as desk, desk.client(True) as client:
        deferred, blind = (client.page("item", key=key) for key in ("key-c", "key-d"))
        project.write("items.csv", ITEMS.replace("0.5,", "0.1,"))
        project.run(2)
        onward = client.answer(deferred, "accept")
        assert "key-c was settled while you had it open" in text(onward)
        assert onward.url.params["key"] == "key-a"
        assert "Accepted" in text(client.page("item", key="key-d", reveal=1))
        refused = client.answer(blind, "accept")
        assert (refused.status_code, "You have seen its decision" in text(refused)) == (409, True)
        eventually(lambda: client.send_form("next?state=audit").url.params.get("key") == "key-c")
    assert sealed(project) == []


@pytest.mark.parametrize("line", ["after 2 days: review", "when late: review"])
def test_an_item_that_a_review_makes_due_joins_the_desk_as_it_does_the_queue(project, line):
    resolve = f"resolve {{\n when score > 0.65: review\n {line}\n}}\n"
    project.define(f'let late = as_of > date("2026-03-03")\n{SCREEN}{resolve}', ITEMS).run()
    cache = SnapshotCache(project.ledger, None, DEFAULT_RESOURCES)
    cache.refresh()
    for on, key, queue in ((2, "key-a", []), (4, "key-b", ["key-c"])):
        before = cache.current().listing
        answers = project.write("answers.csv", f"id,decision\n{key},reject\n")
        threeway.review(project.spec, answers, by="ann", as_of=day(on))
        cache.refresh()
        now = cache.current()
        assert [item["id"] for item in threeway.queue(project.spec).items] == queue
        assert [row["label"] for row in now.listing.rows(now.stands.nonzero()[0])] == queue
        assert (now.listing is before) == (not queue)  # it is read again only if it has to be


def test_an_erased_item_is_never_shown_again_nor_kept_in_any_file(small):
    with Desk(small) as desk, desk.client(True) as client:
        page = client.send_form("next")
        client.answer(page, "leave", note="private-note")
        threeway.erase(small.spec, "key-a")
        assert listed(client.page("queue")) == ["key-b", "key-c"]
        assert client.page("item", key="key-a").status_code == 404
        assert client.answer(page, "accept", note="private-note").status_code == 404
        files = [f for f in small.folder.rglob("*") if f.is_file() and f.name != "items.csv"]
        stored = b"".join(file.read_bytes() for file in files)
        assert b"key-b" in stored
        assert not any(word in stored for word in (b"key-a", b"alpha", b"private-note"))


def test_retention_takes_an_audit_item_off_the_desk(project):
    project.define(f"{SPEC}audit 1\nretain 5 days\n", ITEMS).run()
    with Desk(project) as desk, desk.client(True) as client:
        assert "delta" in text(client.page("item", key="key-d"))
        project.run(20)
        assert client.page("item", key="key-d").status_code == 404


def test_the_desk_follows_other_commands_and_a_restored_ledger(small, tmp_path):
    shutil.copy(small.ledger, tmp_path / "copy")
    with Desk(small) as desk, desk.client(True) as client:
        threeway.withdraw(small.spec, "key-a", reason="asked to", as_of="2026-03-02")
        assert listed(client.page("queue")) == ["key-b", "key-c"]
        threeway.revert(small.spec, to=1, reason="a slip", drop_answers=True)
        eventually(lambda: "key-a" in listed(client.page("queue")))
        assert "since reverted" in text(client.page("item", key="key-a"))
        threeway.review(small.spec, small.write("a.csv", "id,decision\nkey-b,reject\n"), by="file")
        assert listed(client.page("queue")) == ["key-a", "key-c"]
        small.ledger.rename(tmp_path / "away")
        gone = client.page("queue")
        assert (gone.status_code, "There is no ledger" in text(gone)) == (503, True)
        (tmp_path / "copy").rename(small.ledger)
        eventually(lambda: listed(client.page("queue")) == ["key-a", "key-b", "key-c"])


def test_a_reopened_item_that_is_answered_the_other_way_is_an_overturn(small):
    with Desk(small, "--by", "owner") as desk, desk.client(True) as client:
        assert client.send_form("reopen?key=key-d", reason=" ").status_code == 400
        page = client.send_form("reopen?key=key-d", reason="a complaint", for_review="on")
        assert "It is held for a person." in text(page)
        client.answer(client.answer(page, "reject"), "accept")
        threeway.run(small.spec)  # which records first
        said = text(client.page("overview"))
        assert "100.0%1 of 1 that people decided again" in said
        assert "1 accept, 1 reject" in said and "owner2110" in said
        assert "Reopened by owner · a complaint" in text(client.page("item", key="key-d"))


def test_a_broken_spec_is_shown_and_the_answers_wait(small):
    with Desk(small) as desk, desk.client(True) as client:
        whole = small.spec.read_text()
        small.spec.write_text(f"{whole}stage {{")
        client.answer(client.send_form("next"), "accept")
        eventually(lambda: "cannot be recorded just now" in text(client.page("queue")))
        small.spec.write_text(whole)
    assert small.decisions()["key-a"] == "accept"


def test_several_specs_share_a_desk_and_keys_may_have_parts(small):
    other = Project(small.folder)
    head = (
        'decision pairs\ntimezone "Asia/Tokyo"\nitems r = file("pairs.csv") key event, priority\n'
    )
    other.write("pairs.csv", "event,priority,score,due\nx/1,&y,0.5,2026-03-03\n")
    shown = "resolve {\n review(show: [priority, due - as_of, score > 0, score])\n}\n"
    spec = other.write("pairs.3wd", f"{head}column due: date\n{SCREEN}{shown}")
    threeway.run(spec, as_of="2026-03-01")
    with Desk(small, spec) as desk, desk.client(True) as client:
        client.decision = "pairs"
        assert listed(client.page("queue", sort="shown_1")) == ["x/1, &y"]
        assert "Find an item" in text(client.page("item", key="x/1"))
        page = client.send_form("next")
        assert "2 days" in text(page) and "1 Mar 2026, 00:00" in text(page)
        client.answer(page, "accept")
    assert threeway.status(spec).totals["accept"] == 1
    assert small.decisions()["key-a"] == "defer"


def test_the_queue_gives_an_items_own_deadline_though_it_has_passed_since_the_last_run(project):
    lines = (
        "review()\n after 2 days when score > 0.65: reject\n after 9 days when score > 1: reject"
    )
    project.define(f"{SCREEN}resolve {{\n {lines}\n}}\n", ITEMS).run()
    answers = project.write("a.csv", "id,decision\nkey-c,accept\n")
    threeway.review(project.spec, answers, by="file", as_of="2026-03-05")
    with reading(project.ledger, None, DEFAULT_RESOURCES) as ledger:
        rows = QueueSnapshot.of(ledger).listing.rows(range(2))
    deadlines = {row["label"]: row["deadline"] for row in rows}
    assert deadlines == {"key-a": datetime(2026, 3, 3), "key-b": None}


def test_an_item_beyond_those_prepared_has_the_same_page(book, monkeypatch):
    workspace = Workspace(book.spec, None, None, DEFAULT_RESOURCES)
    monkeypatch.setattr(snapshots, "_PREPARED", 1)
    monkeypatch.setattr(snapshots, "_PREPARED_AUDITS", 0)
    lean = Workspace(book.spec, None, None, DEFAULT_RESOURCES)
    with workspace.running(), lean.running():
        snapshot = lean.snapshot()
        for key in (snapshot.listing.key_at(30), next(iter(snapshot.audits.values())).key):
            assert snapshot.case(key) is None
            assert lean.case(key, True) == workspace.case(key, True)


def test_until_the_ledger_is_read_again_after_an_erase_the_desk_says_that_it_is_busy(
    small, monkeypatch
):
    monkeypatch.setattr(workspaces, "_PATIENCE", 0)
    workspace = Workspace(small.spec, None, None, DEFAULT_RESOURCES)
    access = Access(find_accounts(small.spec), Proxy(), "owner", 0)
    app = httpx.ASGITransport(desk_app(Site(access, {"d": workspace}), ["localhost"], Proxy()))
    client = httpx.AsyncClient(transport=app, base_url="http://localhost", follow_redirects=True)

    def get(path):
        return asyncio.run(client.get(path))

    assert "key-a" in listed(get(f"/?token={access.secret}"))
    threeway.erase(small.spec, "key-a")
    busy = get("/d/queue")
    assert (busy.status_code, "One moment" in busy.text, "key-" in busy.text) == (503, True, False)
    with workspace.running():
        assert eventually(lambda: listed(get("/d/queue"))) == ["key-b", "key-c"]
