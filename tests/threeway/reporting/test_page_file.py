"""The report's file: when it is written, and what it never replaces."""

import subprocess
import sys

import pytest

from tests.support import SCREEN
from tests.threeway.reporting.ledgers import OUTCOMES, TWO, page_of, report_of


@pytest.mark.parametrize(
    ("out", "message"),
    [
        ("d.3wd", "would overwrite the spec"),
        ("d.ledger.duckdb", "would overwrite the ledger"),
        ("items.csv", "would overwrite the source `rows`"),
        ("inbox/new.html", "would overwrite the source `more`"),
        ("link.html", "would overwrite the ledger"),
        ("notes.html", "is not a page that threeway wrote"),
        ("report.pdf", "a page is written as .html"),
        ("folder.html", "cannot be written"),
        ("items.csv/report.html", "cannot be written"),
    ],
)
def test_out_never_replaces_what_is_not_a_page(project, out, message):
    def files():
        return {path: path.read_bytes() for path in project.folder.rglob("*") if path.is_file()}

    project.define('evidence more = file("inbox/*") key id\n' + SCREEN, TWO).run()
    project.write("notes.html", "<p>mine</p>")
    (project.folder / "folder.html").mkdir()
    (project.folder / "link.html").symlink_to(project.ledger)
    before = files()
    result = project.cli("report", "--out", project.folder / out)
    assert result.exit_code == 2 and message in result.output
    assert files() == before


def test_a_full_disk_leaves_the_last_page_whole(project):
    resource = pytest.importorskip("resource")
    project.define(items=TWO).run()
    report_of(project)
    before = page_of(project), set(project.folder.iterdir())
    process = project.start(
        "report",
        *("--out", project.folder / "report.html"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000)),
    )
    assert "report.html cannot be written" in process.communicate()[1]
    assert (page_of(project), set(project.folder.iterdir())) == before


def test_a_missing_ledger_says_how_to_make_one(project):
    result = project.define().cli("report", "--out", project.folder / "report.html")
    assert result.exit_code == 2 and "`threeway run` makes it" in result.output


def test_a_ledger_with_no_item_has_a_page(project):
    project.define(OUTCOMES + SCREEN, "id,score\n").run()
    assert report_of(project).sampled == 0
    assert "The ledger has no item yet" in page_of(project)


def test_the_chart_library_loads_only_to_write_a_page():
    code = "import sys, threeway.reporting.curve; threeway.report; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"vl_convert", "jinja2"} & set(loaded)
