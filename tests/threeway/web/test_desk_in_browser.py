"""The desk as people use it: in Chromium, against the real server."""

import csv
import io
from contextlib import contextmanager

import pytest

import threeway
from tests.support import SCREEN
from tests.threeway.reporting.test_in_browser import browser, pytestmark  # noqa: F401
from tests.threeway.web.desks import PASSWORD, Desk, LoanBook, add_accounts, days_ago

LAPTOP = {"viewport": {"width": 1366, "height": 768}}
TABLET = {"viewport": {"width": 820, "height": 1180}, "has_touch": True, "color_scheme": "dark"}
MARKUP = "<img src=x onerror=alert(1)>\"'&{{7*7}}</textarea>"


@pytest.fixture
def visit(browser):  # noqa: F811
    """Opens a desk. A script's error, a refused style or a request elsewhere fails the test."""

    @contextmanager
    def visiting(desk, name=None, **device):
        faults = []
        with browser.new_context(**(device or LAPTOP)) as context:
            page = context.new_page()
            page.on("pageerror", faults.append)
            page.on("dialog", faults.append)
            page.on("console", lambda m: "Security Policy" in m.text and faults.append(m.text))
            page.on("request", lambda r: r.url.startswith(desk.url) or faults.append(r.url))
            page.goto(desk.link)
            if name:
                page.get_by_label("Name").fill(name)
                page.get_by_label("Password").fill(PASSWORD)
                go(page, "Enter")
            yield page
        assert faults == []

    return visiting


def go(page, key):
    with page.expect_navigation():
        page.keyboard.press(key)


def tap(page, role, name):
    with page.expect_navigation():
        page.get_by_role(role, name=name).first.tap()


def key_of(page):
    return page.inner_text("h1 bdi")


def assert_usable(page):
    from axe_playwright_python.sync_playwright import Axe

    violations = Axe().run(page).response["violations"]
    assert [(one["id"], one["nodes"][0]["html"]) for one in violations] == []
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_queue_is_worked_through_by_keyboard_and_its_text_stays_text(project, visit):
    rows = io.StringIO()
    csv.writer(rows).writerows(
        [("id", "score", "note"), (MARKUP, 0.7, MARKUP), ("b", 0.6, ""), ("c", 0.5, "x" * 500)]
    )
    review = 'resolve {\n review(priority: score, show: [note], reasons: ["<b>Seen</b>"])\n}\n'
    project.define(SCREEN + review, rows.getvalue()).run()
    with Desk(project) as desk, visit(desk) as page:
        assert page.url == f"{desk.url}/d/queue" and page.evaluate("document.cookie") == ""
        assert_usable(page)
        page.keyboard.type("jjk")
        go(page, "Enter")
        assert key_of(page) == page.inner_text(".tiles dd") == MARKUP
        page.keyboard.press("Enter")  # with nothing chosen
        with page.expect_response("**/claim?*") as claim:
            page.keyboard.type("ra1ealready")
        assert claim.value.json()["is_yours"] and key_of(page) == MARKUP
        go(page, "Enter")
        assert (page.inner_text("#notice"), key_of(page)) == (f"Accepted {MARKUP}.", "b")
        page.keyboard.type(f"ln{MARKUP}")
        go(page, "Control+Enter")
        assert_usable(page)
        page.keyboard.type("r")
        go(page, "Enter")
        assert "Nothing more here waits for you" in page.inner_text("#notice")
        page.keyboard.type("fb")
        go(page, "Enter")
        assert page.inner_text("blockquote") == MARKUP
        page.keyboard.type("?")
        page.get_by_label("Use these shortcuts").uncheck()
        assert_usable(page)
        page.reload()
        page.keyboard.type("a")
        assert not page.get_by_role("radio", name="Accept").is_checked()
    assert project.decisions("decision, reason") == {
        MARKUP: ("accept", "<b>Seen</b>: already"),
        "b": ("defer", "boundary"),
        "c": ("reject", None),
    }


def test_two_disagree_a_supervisor_rules_and_the_audit_is_blind(tmp_path, visit):
    book = LoanBook(tmp_path).receive(200)
    threeway.run(book.spec, as_of=days_ago(1))
    add_accounts(book)
    with Desk(book) as desk, visit(desk, "first") as one, visit(desk, "second", **TABLET) as two:
        go(one, "t")
        large = key_of(one)
        one.get_by_label("limit").fill("40000")
        one.get_by_label("Accept").check()
        go(one, "Enter")
        assert "waits for another approval" in one.inner_text("#notice")

        assert_usable(two)
        tap(two, "button", "Take the next item")
        assert (key_of(two), two.get_by_label("limit").input_value()) == (large, "40000")
        assert_usable(two)
        two.get_by_label("Reject").tap()
        two.get_by_label("Documents forged").tap()
        tap(two, "button", "Confirm")
        assert key_of(two) != key_of(one)
        one.goto(two.url)
        assert "second is working on this item" in one.inner_text(".answer")

        tap(two, "link", "Audit")
        tap(two, "button", "Take the next item")
        audited = key_of(two)
        decision = book.decisions()[audited]
        one.goto(f"{desk.url}/loans/item?key={audited}&reveal=1")
        for page in (one, two):
            assert not any(word in page.content() for word in ("ccepted", "ejected", "screen"))
        two.get_by_label("Accept" if decision == "reject" else "Reject").tap()
        tap(two, "button", "Confirm")

        with visit(desk, "supervisor") as lead:
            lead.get_by_role("link", name="Disagreements 1").click()
            lead.get_by_role("link", name=large).click()
            assert "second would reject: Documents forged" in lead.inner_text(".said")
            lead.get_by_label("Accept").check()
            go(lead, "Enter")
            assert "Nobody disagrees" in lead.inner_text("main")
            threeway.run(book.spec)  # which records first
            go(lead, "o")
            assert "0 of 1; 95% interval 0.0% to 79.3%" in lead.inner_text("main")
            assert_usable(lead)
            lead.keyboard.type(f"f{large}")
            go(lead, "Enter")
            assert "by first and supervisor" in lead.inner_text(".heading")
            assert_usable(lead)
            assert book.decisions('decision, "limit"')[large] == ("accept", 40000)
            lead.get_by_label("Why it is reopened").fill("a complaint")
            go(lead, "Enter")
            assert "held for a person" in lead.inner_text("main")
            lead.locator(".who summary").click()
            with lead.expect_navigation():
                lead.get_by_role("button", name="Sign out").click()
            assert_usable(lead)
    assert (book.decisions()[large], book.decisions()[audited]) == ("defer", decision)
    book.assert_sound()


def test_a_link_on_another_site_opens_the_desk(project, visit):
    project.define(f"{SCREEN}resolve {{\n review()\n}}\n", "id,score\na,0.5\n").run()
    with Desk(project) as desk, visit(desk) as page:
        other = page.context.new_page()
        other.goto(desk.url.replace("127.0.0.1", "localhost"))  # another site, to a browser
        assert "Open the link" in other.inner_text("main")
        other.evaluate("url => location.assign(url)", f"{desk.url}/d/item?key=a")
        other.wait_for_selector("#answer")
