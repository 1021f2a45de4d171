"""No command replaces a file that it did not write, or shows data to more people than before."""

import csv
import os
import sqlite3
import stat
from contextlib import closing

import duckdb
import openpyxl
import pytest

import threeway
from tests.support import HEAD, SCREEN, day
from threeway.atomic import replacing
from threeway.ledger.companions import scratch_path

ITEMS = "id,score\na,0.9\nb,0.5\n"
REVIEW = SCREEN + "resolve { review }\n"


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture(autouse=True)
def _usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


@pytest.mark.parametrize("ending", ["csv", "tsv", "json", "jsonl", "parquet", "xlsx"])
@pytest.mark.parametrize("mine", [b"id,decision\nx,accept\n", b'{"id": 1}', b"\n\xff", b"[1]"])
def test_a_file_at_an_outputs_path_stays(project, ending, mine):
    project.define(f'{SCREEN}output file("o.{ending}")', ITEMS)
    path = project.write(f"o.{ending}", mine)
    result = project.cli("run", "--adopt-outputs")
    assert (result.exit_code, path.read_bytes(), project.contents()) == (2, mine, None)
    assert "did not write" in result.stderr


def test_an_output_to_which_someone_added_stays(project):
    project.define(f'{SCREEN}output file("o.xlsx")', ITEMS).run(1)
    path = project.folder / "o.xlsx"
    book = openpyxl.load_workbook(path)
    book.save(path)
    project.run(2)
    book.active["L1"] = "my notes"
    book.save(path)
    assert project.cli("run").exit_code == 2
    assert openpyxl.load_workbook(path).active["L1"].value == "my notes"


def test_an_export_of_the_decisions_is_not_an_output(project):
    project.define(items=ITEMS).run(1)
    project.query(f"COPY decisions TO '{project.folder / 'o.csv'}'")
    assert project.define(f'{SCREEN}output file("o.csv")').cli("run").exit_code == 2


@pytest.mark.parametrize("name", ["o.sqlite", "o.csv"])
def test_a_table_goes_only_into_a_duckdb_file(project, name):
    path = project.write(name, "a\n1\n" if name == "o.csv" else "")
    if name == "o.sqlite":
        with closing(sqlite3.connect(path)) as other:
            other.execute("CREATE TABLE t (a)")
    before = path.read_bytes()
    result = project.define(f'{SCREEN}output table("{name}", "x")', ITEMS).cli("run")
    assert (result.exit_code, path.read_bytes(), project.contents()) == (2, before, None)
    assert "is not a DuckDB database" in result.stderr


@pytest.mark.parametrize("name", ["work.tmp/notes", "work.lock", "work.wal", ".o.csv.pending"])
def test_files_named_like_our_own_stay(project, name):
    project.define(f'{SCREEN}output file("o.csv")', ITEMS)
    path = project.write(name, "mine")
    for _ in range(2):
        result = project.cli("run", "--ledger", project.folder / "work")
        assert (result.exit_code, path.read_text()) == (2 if name == "work.wal" else 0, "mine")


@pytest.mark.parametrize("name", ["past.csv", "items.csv", "now.csv", "in/queue.csv"])
def test_a_queue_replaces_only_a_queue(project, name):
    others = 'evidence e = file("in/*.csv") key id\noutput file("now.csv")\n'
    (project.folder / "in").mkdir()
    project.define(REVIEW + others, ITEMS).run()
    project.write("past.csv", "id,decision,reason\nold,accept,fine\n")
    path = project.folder / name
    before = path.exists() and path.read_bytes()
    assert project.cli("queue", "--out", path).exit_code == 2
    assert (path.exists() and path.read_bytes()) == before


@pytest.mark.parametrize("key", ["priority", "Priority", "deferred_because", "event", "decision"])
def test_a_key_may_be_named_like_a_column_of_the_queue(project, key):
    head, path = HEAD.replace("key id", f"key `{key}`"), project.folder / "q.csv"
    project.define(REVIEW, f"{key},score\nk1,0.5\nk2,0.5\n", head).run(1)
    for _ in range(2):
        threeway.queue(project.spec, out=path)
    header, *rows = csv.reader(path.read_text().splitlines())
    assert ([row[0] for row in rows], len(header)) == (["k1", "k2"], 8)
    rows[1][header.index("decision")] = "reject"
    project.write("q.csv", "\n".join(",".join(row) for row in [header, *rows]) + "\n")
    threeway.review(project.spec, path, by="desk", as_of=day(2))
    assert [row[:2] for row in project.query("FROM decisions ORDER BY 1")] == [
        ("k1", "defer"),
        ("k2", "reject"),
    ]


def test_modes_and_links_are_kept(project):
    project.define(f'{REVIEW}output file("o.csv")\noutput file("o.xlsx")', ITEMS)
    commands = {"q.csv": "queue", "r.html": "report"}
    names = ["o.csv", "o.xlsx", *commands]
    for name in names:
        project.write(f"share/{name}", "").chmod(0o640)
        (project.folder / name).symlink_to(f"share/{name}")
    for on in 1, 2:
        project.run(on)
        for name, command in commands.items():
            assert project.cli(command, "--out", project.folder / name).exit_code == 0
    for name in names:
        path = project.folder / name
        assert (path.is_symlink(), mode(path), path.stat().st_size > 0) == (True, 0o640, True)


def test_a_replacement_is_private_until_it_is_whole(tmp_path):
    path = tmp_path / "secret"
    path.write_text("old")
    path.chmod(0o440)
    with pytest.raises(KeyboardInterrupt), replacing(path):
        raise KeyboardInterrupt
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")
    with replacing(path) as pending:
        pending.write_text("new")
        assert mode(pending) == 0o600
    assert (mode(path), path.read_text()) == (0o440, "new")


def test_what_lies_beside_a_private_ledger_is_private(project):
    project.define(f'{SCREEN}output table("w.duckdb", "now")', ITEMS).run(1)
    for path in project.ledger, project.folder / "w.duckdb":
        path.chmod(0o600)
    modes = {}

    def look(_):
        scratch = scratch_path(project.ledger)
        for path in [*project.folder.glob("*.wal"), *project.folder.glob(".*.pending"), scratch]:
            if path.exists():
                modes[path.suffix] = mode(path)

    project.run(2, on_step=look)
    assert modes == {".pending": 0o600, ".threeway-tmp": 0o700}
    assert not list(project.folder.glob("*.wal"))
    with duckdb.connect(project.folder / "w.duckdb") as out:
        assert len(out.sql("FROM now").fetchall()) == 2


def test_a_page_carries_the_notices_of_what_it_bundles(project):
    project.define(items=ITEMS).run()
    threeway.report(project.spec, out=project.folder / "r.html")
    page = (project.folder / "r.html").read_text()
    for name in "Vega", "Vega-Lite", "vega-embed", "d3":
        assert f"\n{name}: Copyright" in page
