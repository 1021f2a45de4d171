"""What the checks add to a run, and whether ordinary days trip the default guards.

python -m tests.benchmarks.guards cost [ROWS]
python -m tests.benchmarks.guards tables FOLDER
"""

import csv
import random
import shutil
import sys
import tempfile
from pathlib import Path

import threeway
from tests.benchmarks.measure import report, timed
from tests.benchmarks.workload import Workload, day, in_duckdb
from tests.threeway.guards.days import deal, define_for

EXPECTATIONS = """
expect rows(applications) > 0
expect share(decision = "accept") < 0.9
expect sum(amount when decision = "accept") < 1e15
expect drift(income) < 0.25
expect backlog < 1e9 else warn
"""
# No option turns the guards off, so the peer is the same command with that step emptied.
CHECKED = "from threeway.engine.steps import Run; from threeway.cli import main; main()"
UNCHECKED = CHECKED.replace("main()", "Run.check = lambda run: None; main()")


def cost(folder, rows="10000000"):
    """A first run, which has no baseline, and a second with as many new rows, which has."""
    work, kept = Workload(folder / "work", int(rows)), folder / "kept"
    plain = work.spec.read_text()
    second = f"SELECT * REPLACE (id || 'x' AS id) FROM '{work.items}'"
    in_duckdb(f"COPY ({second}) TO '{folder / 'second.parquet'}'")
    kept.mkdir()

    def copy_ledger(source, target):
        for path in target.glob("*.ledger.*"):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        for path in source.glob("*.ledger.*"):
            (shutil.copytree if path.is_dir() else shutil.copy)(path, target / path.name)

    def time(program, text, number):
        work.spec.write_text(text)
        command = [sys.executable, "-c", program, "run", work.spec, "--as-of", day(number)]
        return timed(command, before=lambda: copy_ledger(kept, work.folder), repeats=5)

    for number, case in enumerate(("first run", "second run")):
        peer = time(UNCHECKED, plain + EXPECTATIONS, number)
        report(f"{case}, default guards", time(CHECKED, plain, number), peer, "unchecked")
        ours = time(CHECKED, plain + EXPECTATIONS, number)
        report(f"{case}, and five expectations", ours, peer, "unchecked")
        if number == 0:
            copy_ledger(work.folder, kept)
            (folder / "second.parquet").replace(work.items)


def tables(folder, data):
    """Each table of 200 rows or more, in days of 100 rows, up to 30 days."""
    for table in sorted(Path(data).glob("*.csv")):
        rows = list(csv.DictReader(table.read_text().splitlines()))
        days = min(len(rows) // 100, 30)
        orders = {"dealt": rows, "shuffled": random.Random(1).sample(rows, len(rows))}
        starts = [number * len(rows) // days for number in range(days)]
        orders["in blocks"] = [rows[start + n] for n in range(100) for start in starts]
        for order, ordered in orders.items() if days > 1 else ():
            project = define_for(folder / table.stem / order, rows)
            stops = []
            for number, hand in enumerate(deal(ordered, days), 1):
                project.write("items.csv", hand)
                stops += threeway.run(project.spec, as_of=day(number), force=True).checks
            print(f"{table.stem:<26}{order:<10}{days:>3} days {len(stops):>3} stops", flush=True)
            print(*(f"    {stop}\n" for stop in stops), sep="", end="")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        {"cost": cost, "tables": tables}[sys.argv[1]](Path(scratch), *sys.argv[2:])
