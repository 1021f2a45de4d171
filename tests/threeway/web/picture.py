"""Draws the README's picture of the desk, from generated loans.

python -m tests.threeway.web.picture
"""

import tempfile

from playwright.sync_api import sync_playwright

import threeway
from tests.support import ROOT
from tests.threeway.reporting.test_in_browser import CHROMIUM, QUIET
from tests.threeway.web.desks import Desk, LoanBook, days_ago


def main():
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        book = LoanBook(folder).receive(400)
        threeway.run(book.spec, as_of=days_ago(3))
        with Desk(book, "--by", "reviewer") as desk:
            browser = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)
            page = browser.new_page(viewport={"width": 1200, "height": 784})
            page.goto(desk.link)
            page.select_option("[name=reason]", "boundary")
            page.get_by_role("button", name="Filter").click()
            page.get_by_role("button", name="Take the next item").click()
            page.wait_for_selector("#answer")
            page.keyboard.type("a1")
            page.screenshot(path=ROOT / "docs/desk.png")


if __name__ == "__main__":
    main()
