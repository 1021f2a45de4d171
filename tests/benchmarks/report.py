"""`report` and `monitor` on a large ledger, against one query that counts its `decisions`.

    python -m tests.benchmarks.report [--items 10000000]

The budget is 5 s and a page of 2 MB, for ten million items. The ledger has two runs: the second
brings evidence for half of the items, and its deadline settles most of those still deferred.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import duckdb

from tests.benchmarks.measure import THREEWAY, once, report, timed

SPEC = """decision loans
items    applications = file("items.parquet") key id
evidence bureau       = file("bureau/*.parquet") key id
losses lending {
           | good          | bad
    accept | 0             | 0.6 * amount
    defer  | 0.08 * amount | 0.08 * amount
    reject | 0.2 * amount  | 0
}
stage policy {
    reject when age < 20 because "TOO_YOUNG"
    defer when amount > 9900 because "LARGE_LOAN"
}
stage screen {
    evaluate chance of good chance
    thresholds from lending
}
stage bureau_check {
    evaluate bureau.rating
    accept >= 700
    reject <= 550
}
resolve {
    review()
    after 7 days: min_cost(screen, lending)
}
"""
OUTCOMES = 'outcomes later = file("outcomes.parquet") key id good when repaid\n'
GROUPS = "monitor by band(age, [25, 60])\n"
PEER = """import duckdb
duckdb.connect("loans.ledger.duckdb", read_only=True).sql(
    "SELECT decision, decided_by, reason, count(*) FROM decisions GROUP BY ALL"
).fetchall()"""


def write(path, items, columns, where="true"):
    path.parent.mkdir(exist_ok=True)
    rows = f"SELECT 'L' || n AS id, {columns} FROM range({items}) t(n) WHERE {where}"
    duckdb.execute(f"COPY ({rows}) TO '{path}'")


def prepare(folder, items):
    (folder / "loans.3wd").write_text(SPEC)
    (folder / "with_outcomes.3wd").write_text(SPEC + OUTCOMES)
    person = "18 + hash(n, 'age') % 60 AS age, 100 + hash(n, 'amount') % 9900 AS amount"
    write(folder / "items.parquet", items, f"{person}, 1 - (hash(n) % 1000 / 1000) ** 4 AS chance")
    once([THREEWAY, "run", "loans.3wd", "--as-of", "2026-03-01"], folder)
    write(folder / "bureau/1.parquet", items, "400 + hash(n, 'r') % 450 AS rating", "n % 2 = 0")
    once([THREEWAY, "run", "loans.3wd", "--as-of", "2026-03-09"], folder)
    write(folder / "outcomes.parquet", items, "hash(n, 'o') % 5 > 0 AS repaid", "n % 10 = 1")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=10_000_000)
    items = parser.parse_args().items
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        prepare(folder, items)
        peer = timed([sys.executable, "-c", PEER], folder)
        cases = {
            f"report, {items:,} items": "loans.3wd",
            f"report, with {items // 10:,} outcomes": "with_outcomes.3wd",
        }
        (folder / "grouped.3wd").write_text(SPEC + OUTCOMES + GROUPS)
        for case, spec in cases.items():
            ours = timed([THREEWAY, "report", spec, "--out", "report.html"], folder)
            report(case, ours, peer, "one GROUP BY")
            print(f"{'  its page':<44}{(folder / 'report.html').stat().st_size / 1e6:6.2f} MB")
        ours = timed([THREEWAY, "monitor", "grouped.3wd"], folder)
        report("monitor, with outcomes and a grouping", ours, peer, "one GROUP BY")


if __name__ == "__main__":
    main()
