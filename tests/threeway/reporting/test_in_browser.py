"""The pages as Chromium draws them, from a file, on a desk and on a phone."""

import shutil
from contextlib import contextmanager

import pytest

from tests.support import Project
from tests.threeway.reporting.ledgers import MIN_COST, lending, report_of
from threeway.reporting.curve import CurvePoint, curve_section
from threeway.reporting.page import Page, write_page

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no chromium on PATH")

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
WIDE, NARROW = 1280, 360
BOXES = "all => all.map(one => one.getBoundingClientRect().toJSON())"


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    project = lending(Project(tmp_path_factory.mktemp("lending")))
    report_of(project)
    return project.folder / "report.html"


@contextmanager
def opened(browser, path, width=WIDE):
    """Fails on any request but for the file itself, and on any word in the console."""
    with browser.new_context(viewport={"width": width, "height": 900}, offline=True) as context:
        page, requests, complaints = context.new_page(), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error.message))
        page.goto(path.as_uri())
        page.wait_for_selector("body.drawn")
        yield page
        assert (requests, complaints) == ([path.as_uri()], [])


def figure(page, title):
    return page.locator("figure").filter(has=page.get_by_role("heading", name=title, exact=True))


def texts(place):
    return place.locator("svg text").all_text_contents()


def assert_fits(page):
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    for chart in page.locator(".chart").all():
        frame = chart.bounding_box()
        assert float(chart.locator("svg").get_attribute("width")) == pytest.approx(
            frame["width"], abs=2
        )
        assert chart.locator(".role-mark path").count()
        for box in chart.locator("svg text").evaluate_all(BOXES):
            is_inside = frame["x"] - 1 <= box["left"] <= box["right"] <= frame["x"] + frame["width"]
            assert is_inside or not box["width"]


@pytest.mark.parametrize("width", [WIDE, NARROW])
def test_every_chart_is_drawn_to_fit(browser, report, width):
    with opened(browser, report, width) as page:
        assert page.locator(".chart svg").count() == 9
        assert_fits(page)
        assert {"accept ≥ 0.8", "reject ≤ 0.4"} <= set(texts(figure(page, "Stage screen")))
        assert {"α = 0.8", "β = 0.4"} <= set(texts(page))
        assert "unknown for 4 of the 11 items" in page.inner_text("main")


def test_charts_follow_the_window(browser, report):
    with opened(browser, report) as page:
        page.set_viewport_size({"width": NARROW, "height": 900})
        page.wait_for_function(
            f"[...document.querySelectorAll('svg')].every(s => s.getAttribute('width') < {NARROW})"
        )
        assert_fits(page)


def test_bars_are_as_long_as_their_counts_and_say_them(browser, report):
    with opened(browser, report) as page:
        flow = figure(page, "Where the items were decided")
        bars = flow.locator(".mark-rect path")
        accepted, deferred, rejected = (box["width"] for box in bars.evaluate_all(BOXES)[-3:])
        assert (accepted, rejected) == pytest.approx((5 * deferred, 5 * deferred), rel=0.01)
        bars.last.hover(position={"x": 5, "y": 5})
        assert page.inner_text("#vg-tooltip-element.visible").split() == ["now", "rejected", "5"]
        flow.get_by_text("The numbers").click()
        assert f"{MIN_COST}\t6\t1\t1" in flow.locator("table").inner_text()


def test_the_numbers_are_there_without_javascript(browser, report):
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(report.as_uri())
        assert "review\treject\t1\t1\t0\t0\t100.0%\t4" in figure(page, "By decider").inner_text()


def test_users_text_stays_text(browser, project):
    markup = "</script><b id=mine>'+1</b>{{7*7}}"
    spec = f"""column grade: ordered("low", "{markup}", "high")
    stage rules {{
        defer when why is not null because why
    }}
    stage `<i id=mine>[0]` {{
        evaluate grade
        accept > "{markup}"
        reject <= "low"
    }}
    """
    rows = f"id,grade,why\na,low,\nb,{markup},\nc,high,\nd,low,{markup}\ne,low,{'理' * 5000}\n"
    project.define(spec, rows).run()
    report_of(project)
    with opened(browser, project.folder / "report.html") as page:
        assert {"low", f"accept > {markup}", f"rules · {markup}"} <= set(texts(page))
        figure(page, "By reason and age").locator(".mark-rect path").nth(1).hover(force=True)
        assert markup in page.inner_text("#vg-tooltip-element.visible")
        assert page.locator("#mine").count() == 0
        assert_fits(page)


def test_a_lone_item_with_nothing_known_is_drawn(browser, project):
    project.define(items="id,score\na,\n").run()
    report_of(project)
    with opened(browser, project.folder / "report.html", NARROW) as page:
        assert "none of these items a score" in figure(page, "Stage screen").inner_text()
        assert_fits(page)


@pytest.mark.parametrize(("width", "loss"), [(WIDE, 2.5), (NARROW, None)])
def test_the_curve_rings_the_specs_own_point(browser, tmp_path, width, loss):
    points = [CurvePoint(share, (1 - share) / 4, loss) for share in (1, 0, 0.5)]
    section = curve_section("screen", points, chosen=points[-1])
    write_page(tmp_path / "curve.html", Page("Backtest", "d", "", [], [section]))
    with opened(browser, tmp_path / "curve.html", width) as page:
        assert page.locator(".chart svg").count() == (2 if loss else 1)
        assert_fits(page)
        boxes = figure(page, "Error rate").locator(".mark-symbol path").evaluate_all(BOXES)
        start, middle, end, ring = ((b["left"] + b["right"], b["top"] + b["bottom"]) for b in boxes)
        assert start < middle < end and start[1] < middle[1] < end[1]
        assert ring == pytest.approx(middle, abs=1)
