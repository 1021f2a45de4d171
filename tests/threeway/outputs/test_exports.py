"""Each format of output, read back by another library, and the outputs that are refused."""

import csv
import json
from datetime import datetime

import duckdb
import openpyxl
import pyarrow.parquet as pq
import pytest

from tests.support import HEAD, SCREEN
from threeway import SpecError, ThreewayError

ITEMS = 'id,score,note\n0042,0.9,"Zoë, ""Z""\nline"\n=1+1,0.5,@SUM(A1)\n-7,0.1,\n'
EXPECTED = [
    ("0042", "accept", 0.9, 'Zoë, "Z"\nline'),
    ("=1+1", "defer", 0.5, "@SUM(A1)"),
    ("-7", "reject", 0.1, None),
]


def from_text(path, delimiter):
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter=delimiter))
    assert not any(cell.startswith(("=", "@")) for row in rows for cell in row.values())
    return [{name: cell.removeprefix("'") or None for name, cell in row.items()} for row in rows]


def from_workbook(path):
    header, *rows = openpyxl.load_workbook(path).active.iter_rows()
    assert not any(cell.data_type == "f" for row in rows for cell in row)
    return [{h.value: cell.value for h, cell in zip(header, row, strict=True)} for row in rows]


def from_table(path, name="decided"):
    with duckdb.connect(path, read_only=True) as database:
        return database.sql(f'FROM "{name}"').to_arrow_table().to_pylist()


READERS = {
    "o.csv": lambda path: from_text(path, ","),
    "o.TSV": lambda path: from_text(path, "\t"),
    "o.parquet": lambda path: pq.read_table(path).to_pylist(),
    "o.json": lambda path: json.loads(path.read_bytes()),
    "o.jsonl": lambda path: [json.loads(line) for line in path.read_bytes().splitlines()],
    "o.xlsx": from_workbook,
    "o.duckdb": from_table,
}


@pytest.mark.parametrize("name", READERS)
def test_each_format(project, name):
    target = f'table("a b/{name}", "decided")' if "duckdb" in name else f'file("a b/{name}")'
    path = project.folder / "a b" / name
    project.define(f"{SCREEN}output {target} with [note]", ITEMS).run()
    rows = READERS[name](path)
    assert [(r["id"], r["decision"], float(r["score"]), r["note"]) for r in rows] == EXPECTED
    assert datetime.fromisoformat(str(rows[0]["decided_at"])) == datetime(2026, 3, 1)

    project.define(f"{SCREEN}output {target} when score > 5").run(2)
    assert READERS[name](path) == []
    assert [file.name for file in path.parent.iterdir() if file.suffix != ".owner"] == [name]


def test_changes_go_to_a_table_for_each_run(project):
    project.define(f'{SCREEN}output changes table("o.duckdb", "run {{run}}")', ITEMS).run()
    project.write("items.csv", "id,score\n=1+1,0.9\n")
    project.run(2)
    assert len(from_table(project.folder / "o.duckdb", "run 1")) == 3
    assert [row["id"] for row in from_table(project.folder / "o.duckdb", "run 2")] == ["=1+1"]


def test_a_text_too_long_for_a_sheet_commits_nothing(project):
    project.define(
        f'{SCREEN}output file("o.xlsx") with [note]', f"id,score,note\na,1,{'x' * 40000}"
    )
    with pytest.raises(ThreewayError, match="`note` has a text too long"):
        project.run()
    assert project.contents() is None
    assert not list(project.folder.glob("*o.xlsx*"))


SOURCES = """evidence e = file("in/**/*.csv") key id
evidence q = query("from inner_rows", inner_rows: file("inner.csv")) key id
evidence t = table("bank.duckdb", "main.loans") key id
"""


@pytest.mark.parametrize(
    ("output", "what"),
    [
        ('file("items.csv")', "the source `rows`"),
        ('file("out/../items.csv")', "the source `rows`"),
        ('file("link.csv")', "the source `rows`"),
        ('file("in/a/b/new.csv")', "the source `e`"),
        ('changes file("in/{run}.csv")', "the source `e`"),
        ('file("inner.csv")', "the source `q`"),
        ('table("bank.duckdb", "LOANS")', "the source `t`"),
        ('table("d.ledger.duckdb", "x")', "the ledger"),
        ('table("d.3wd", "x")', "the spec"),
        ('file("o.csv")\noutput file("./o.csv")', "another output"),
    ],
)
def test_an_output_may_not_overwrite(project, output, what):
    project.define(f"{SCREEN}output {output}", ITEMS, HEAD + SOURCES)
    (project.folder / "link.csv").symlink_to("items.csv")
    with pytest.raises(SpecError, match=f"would overwrite {what}"):
        project.run()
    assert (project.folder / "items.csv").read_bytes() == ITEMS.encode()
    assert project.contents() is None


def test_an_output_may_not_overwrite_a_source_given_for_the_run(project):
    project.define(f'{SCREEN}output file("o.csv")')
    with pytest.raises(SpecError, match="would overwrite the source `rows`"):
        project.run(sources={"rows": project.write("o.csv", ITEMS)})


def test_one_database_may_hold_a_source_and_an_output(project):
    with duckdb.connect(project.folder / "bank.duckdb") as bank:
        bank.execute("CREATE TABLE loans AS SELECT 1 id, 0.9 score")
    head = 'decision d\nitems rows = table("bank.duckdb", "loans") key id\n'
    project.define(f'{SCREEN}output table("bank.duckdb", "decided")', head=head).run()
    assert [row["decision"] for row in from_table(project.folder / "bank.duckdb")] == ["accept"]
    assert len(from_table(project.folder / "bank.duckdb", "loans")) == 1
