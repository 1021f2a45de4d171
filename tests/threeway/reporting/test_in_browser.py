"""The pages as Chromium draws them, from a file, on a desk and on a phone."""

import json
import shutil
from contextlib import contextmanager

import pytest

import threeway
from tests.support import ROOT, Project
from tests.threeway.reporting.ledgers import MIN_COST, lending, report_of
from tests.threeway.reporting.loans import loan_book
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
# What is wrong with a page's layout: whatever is cut short, or sticks out of its frame.
FAULTS = """() => {
  const faults = document.documentElement.scrollWidth > innerWidth ? ["the page"] : [];
  for (const numbers of document.querySelectorAll("details")) numbers.open = true;
  for (const holder of document.querySelectorAll(".numbers")) {
    if (holder.scrollWidth > holder.clientWidth) faults.push(holder.innerText);
  }
  for (const chart of document.querySelectorAll(".chart:has(svg)")) {
    const frame = chart.getBoundingClientRect();
    const width = chart.querySelector("svg").getAttribute("width");
    if (Math.abs(width - frame.width) > 2 || !chart.querySelector(".role-mark :is(path, line)")) {
      faults.push(chart.previousElementSibling.innerText);
    }
    for (const text of chart.querySelectorAll("text")) {
      const box = text.getBoundingClientRect();
      const isOut = box.width && (box.left < frame.left - 1 || box.right > frame.right);
      const isCut = text.closest(".role-mark") && /[0-9a-z] ?…$/.test(text.textContent);
      if (isOut || isCut) faults.push(text.textContent);
    }
  }
  return faults;
}"""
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


@pytest.fixture(scope="module")
def monitored(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("loans"))
    loan_book(project, weeks=3, count=150)
    return project.folder / "report.html", report_of(project).monitoring


@pytest.fixture(scope="module")
def fraud(tmp_path_factory):
    project = Project(shutil.copytree(ROOT / "examples/fraud", tmp_path_factory.mktemp("x") / "f"))
    project.spec = project.folder / "fraud.3wd"
    for time in ("09:00", "09:20"):
        threeway.run(project.spec, as_of=f"2026-03-02T{time}")
    report_of(project)
    return project.folder / "report.html"


@contextmanager
def opened(browser, path, width=WIDE):
    """Fails on any request but for the file itself, and on any word in the console."""
    screen = {"viewport": {"width": width, "height": 900}, "has_touch": width < WIDE}
    with browser.new_context(offline=True, **screen) as context:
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
    lines = "t => t.children.length ? [...t.children].map(c => c.textContent) : [t.textContent]"
    return place.locator("svg text").evaluate_all(f"all => all.map({lines}).map(t => t.join(' '))")


def assert_fits(page):
    assert page.evaluate(FAULTS) == []


@pytest.mark.parametrize("width", [WIDE, 390, NARROW])
def test_every_chart_is_drawn_to_fit(browser, report, width):
    with opened(browser, report, width) as page:
        assert page.locator(".chart svg").count() == page.locator(".chart").count() > 9
        assert_fits(page)
        assert {"accept ≥ 0.8", "reject ≤ 0.4"} <= set(texts(figure(page, "Stage screen")))
        lines = figure(page, "Expected loss, by the table lending")
        assert {"accept ≥ 0.8", "reject ≤ 0.4", "chance of good"} <= set(texts(lines))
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
        assert " ".join(page.inner_text("#tip").split()) == "now accepted 5 deferred 1 rejected 5"
        flow.get_by_text("The numbers").click()
        assert f"{MIN_COST}\t6\t1\t1" in flow.locator("table").inner_text()


def test_the_numbers_are_there_without_javascript(browser, report):
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(report.as_uri())
        row = "review\treject\t1\t1\t0\t0\t100.0% (20.7% to 100.0%)\t4"
        assert row in figure(page, "By decider").inner_text()
        assert "accept ≥\t0.8" in figure(page, "Stage screen").inner_text()
        assert "reject ≤\t0.4" in figure(page, "Expected loss, by the table lending").inner_text()


def test_every_chart_of_the_monitor_has_a_table_that_needs_no_javascript(browser, monitored):
    path, found = monitored
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(path.as_uri())
        assert page.locator("figure").count() == page.locator("figure:has(td:visible)").count() > 35
        gini = found.overall.outcomes["later"].gini["model"].among_known
        expected = f"{gini.value:.2f} ({gini.low:.2f} to {gini.high:.2f})"
        assert expected in figure(page, "Gini of stage model").first.inner_text()


@pytest.mark.parametrize("width", [WIDE, 390, NARROW])
def test_the_monitors_charts_are_whole_and_mark_their_values(browser, monitored, width):
    path, found = monitored
    with opened(browser, path, width) as page:
        assert_fits(page)
        ratios = figure(page, "Accepted, as a ratio").first
        dots = ratios.locator(".mark-symbol path[fill='#12808a']").evaluate_all(BOXES)
        zero = ratios.locator(".role-axis-domain line").evaluate_all(BOXES)[0]["left"]
        lengths = [dot["left"] + dot["width"] / 2 - zero for dot in dots]
        values = [group.ratios["accept"].value for group in found.groupings[0].groups]
        unit = lengths[values.index(1)]
        assert [length / unit for length in lengths] == pytest.approx(values, abs=0.02)


def test_a_tap_on_any_kind_of_chart_shows_its_numbers_within_the_screen(browser, monitored):
    kinds = {
        "Stage model": ".mark-rect path",
        "Realised loss": ".mark-rect path",
        "All items": ".mark-rect path",
        "Shares": ".mark-rect path",
        "Drift": ".mark-rect path",
        "Gini of stage model": ".mark-symbol path",
        "Calibration curve of stage model": ".mark-symbol path",
    }
    with opened(browser, monitored[0], NARROW) as page:
        for title, marks in kinds.items():
            mark = figure(page, title).first.locator(marks).first
            figure(page, title).first.locator("h3").tap()
            mark.scroll_into_view_if_needed()
            page.wait_for_selector("#tip", state="hidden")
            page.evaluate("new Promise(requestAnimationFrame)")
            mark.tap(force=True)
            box = page.wait_for_selector("#tip:has(dd)").bounding_box()
            assert 0 <= box["x"] < box["x"] + box["width"] <= NARROW, title


@pytest.mark.parametrize("width", [390, NARROW])
def test_fraud_reads_in_its_own_direction_and_on_its_own_scale(browser, fraud, width):
    with opened(browser, fraud, width) as page:
        assert_fits(page)
        stage = figure(page, "Stage model")
        chart = json.loads(stage.locator("script").text_content())
        labels = [x["data"]["values"][0]["label"] for x in chart["layer"] if "usermeta" in x]
        assert all(" to " in label for label in labels) and {*labels} <= {*texts(stage)}
        words = " ".join([page.inner_text("main"), *texts(page)])
        assert not [word for word in ("chance of good", "α", "β", "under 1 day") if word in words]
        for shown in ("5 minutes to under 30 minutes", "waiting for device", "2026-03-02 09:20"):
            assert shown in words


def test_users_text_stays_text(browser, project):
    markup = "</script><b id=mine>'+1</b>{{7*7}}"
    spec = f"""column grade: ordered("low", "{markup}", "high")
    monitor by grade, why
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
        assert {"low", f"accept > {markup}", f"rules · {markup} · 1"} <= set(texts(page))
        figure(page, "By reason and age").locator(".mark-rect path").nth(1).hover(force=True)
        assert markup in page.inner_text("#tip")
        assert page.locator("#mine").count() == 0
        assert_fits(page)


def test_a_lone_item_with_nothing_known_is_drawn(browser, project):
    project.define(items="id,score\na,\n").run()
    report_of(project)
    with opened(browser, project.folder / "report.html", NARROW) as page:
        shown = figure(page, "Stage screen").inner_text()
        assert "none of these items a score" in shown and "accept ≥\t0.8" in shown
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
