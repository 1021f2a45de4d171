"""A first run from a large CSV file and from a workbook, against a peer on the same file.

python -m tests.benchmarks.sources [CSV_ROWS [SHEET_ROWS]]
"""

import sys
import tempfile
from pathlib import Path

import duckdb
import xlsxwriter

from tests.benchmarks.measure import THREEWAY, report, timed

ROWS = """SELECT 'A' || lpad(i::VARCHAR, 9, '0') AS id,
    18 + hash(i, 1) % 60 AS age,
    round(500 + hash(i, 2) % 2000000 / 100, 2) AS amount,
    1000 + hash(i, 3) % 90000 AS income,
    hash(i, 4) % 5 AS arrears,
    6 + hash(i, 5) % 54 AS months,
    ['own', 'rent', 'free'][(1 + hash(i, 6) % 3)::INT] AS housing,
    hash(i, 7) % 10000 / 10000 AS score
FROM range({rows}) t(i)"""

SPEC = """decision d
items rows = file("{file}") key id
stage policy {{
    reject when age < 21 or arrears > 3 because "POLICY"
    defer when amount > income or (months > 48 and housing = "rent") because "LARGE"
}}
stage screen {{
    evaluate score
    accept >= 0.8
    reject <= 0.2
}}
"""

# It stores the same inputs and decisions, with DuckDB's own reading of the file.
BY_HAND = """import duckdb
with duckdb.connect("peer.duckdb") as database:
    database.execute('''CREATE TABLE decisions AS SELECT *,
        CASE WHEN age < 21 OR arrears > 3 THEN 'reject'
            WHEN amount > income OR (months > 48 AND housing = 'rent') THEN 'defer'
            WHEN score >= 0.8 THEN 'accept' WHEN score <= 0.2 THEN 'reject'
            ELSE 'defer' END AS decision,
        CASE WHEN age < 21 OR arrears > 3 THEN 'POLICY'
            WHEN amount > income OR (months > 48 AND housing = 'rent') THEN 'LARGE'
            WHEN score > 0.2 AND score < 0.8 THEN 'boundary' END AS reason
        FROM read_csv('rows.csv')''').fetchall()
"""


def first_run(folder, file):
    (folder / "d.3wd").write_text(SPEC.format(file=file))
    ledger = folder / "d.ledger.duckdb"
    return timed([THREEWAY, "run", "d.3wd"], folder, lambda: ledger.unlink(missing_ok=True))


def totals(path):
    with duckdb.connect(path, read_only=True) as database:
        query = "SELECT decision, reason, count(*) FROM decisions GROUP BY ALL ORDER BY ALL"
        return database.execute(query).fetchall()


def from_csv(folder, rows):
    duckdb.sql(ROWS.format(rows=rows)).write_csv(str(folder / "rows.csv"))
    ours, stored = first_run(folder, "rows.csv"), folder / "peer.duckdb"
    peer = timed([sys.executable, "-c", BY_HAND], folder, lambda: stored.unlink(missing_ok=True))
    assert totals(folder / "d.ledger.duckdb") == totals(stored)
    report(f"first run, {rows:,} CSV rows", ours, peer, "a hand-written query")


def from_workbook(folder, rows):
    relation = duckdb.sql(ROWS.format(rows=rows))
    with xlsxwriter.Workbook(folder / "rows.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([relation.columns, *relation.fetchall()]):
            sheet.write_row(number, 0, row)
    ours = first_run(folder, "rows.xlsx")
    assert sum(count for *_, count in totals(folder / "d.ledger.duckdb")) == rows
    peer = timed([sys.executable, "-c", "import pandas; pandas.read_excel('rows.xlsx')"], folder)
    report(f"first run, {rows:,} workbook rows", ours, peer, "pandas.read_excel alone")


def main(csv_rows=10_000_000, sheet_rows=100_000):
    with tempfile.TemporaryDirectory() as folder:
        from_csv(Path(folder), csv_rows)
        from_workbook(Path(folder), sheet_rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
