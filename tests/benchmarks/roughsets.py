"""Rough sets against R RoughSets 1.3-8 and Rseslib 3.6, and their stages against `rough`.

    python -m tests.benchmarks.roughsets [--scale 0.1] [WORD …]

The peers' figures are CPU seconds of the function alone, recorded on two cores where a bare DuckDB
query for the approximation sizes took 0.24 s. That query runs here too, to compare the machines.
Each case runs in a process of its own, so that its peak memory is its own.
"""

import argparse
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from tests.benchmarks.measure import THREEWAY, report, timed
from threeway_core import roughsets as rs

REFERENCE_DATA = Path(__file__).parents[3] / "shared" / "data"
STAGES = {
    "rough": "rough(past, on: [band(a0, [0]), band(a1, [0]), band(a2, [0])], min_support: 5)",
    "dominance": "dominance(past, gain: [a0, a1, a2, a3, a4], min_support: 1)",
    "interval": "interval(past, on: [a0, a1, a2, a3, a4], min_support: 1)",
    "tolerance": "tolerance(past, on: [a0, a1, a2, a3, a4], min_support: 5,"
    " within: {a0: 0.7, a1: 0.7, a2: 0.7, a3: 0.7, a4: 0.7})",
}


def nominal(scale):
    """20 four-valued columns, of which 5 decide the class, with 5% of the labels flipped."""
    random = np.random.default_rng(0)
    cells = random.integers(0, 4, (20, int(100_000 * scale)))
    labels = (cells[:5].sum(axis=0) > 7) ^ (random.random(cells.shape[1]) < 0.05)
    words = np.array(["a", "b", "c", "d"])
    return pa.table({f"a{n}": words[row] for n, row in enumerate(cells)} | {"class": labels})


def numeric(rows, columns=10, seed=0):
    """All values differ, and the class rises with their sum, but for some noise."""
    random = np.random.default_rng(seed)
    cells = random.normal(size=(columns, int(rows)))
    labels = cells.sum(axis=0) + random.normal(size=cells.shape[1]) > 0
    return pa.table({f"a{n}": row for n, row in enumerate(cells)} | {"class": labels})


def load(name, scale):
    if name == "100,000 × 20":
        return nominal(scale)
    if name == "50,000 × 10":
        return numeric(50_000 * scale)
    return pyarrow.csv.read_csv(REFERENCE_DATA / f"{name}.csv")


def bare_query(data):
    attributes = ", ".join(data.column_names[:-1])
    blocks = f"SELECT count(*) n, count(*) FILTER (class) good FROM data GROUP BY {attributes}"
    duckdb.sql(
        f"SELECT sum(n) FILTER (good = n), sum(n) FILTER (good > 0) FROM ({blocks})"
    ).fetchall()


def on_table(function, table, data):
    function(table(data, "class"))


def plain(function, **options):
    return partial(on_table, partial(function, **options), rs.DecisionTable)


def ordered(function):
    return partial(on_table, function, rs.OrderedTable)


CASES = [
    ("bare DuckDB query", bare_query, "100,000 × 20", "the peers' machine", 0.24),
    ("approximations", plain(rs.approximate), "100,000 × 20", "R", 6.4),
    ("greedy reduct", plain(rs.reduct), "100,000 × 20", "R", 37),
    ("rules", plain(rs.minimal_rules), "nursery", "R LEM2", 15),
    ("rules", plain(rs.minimal_rules), "mushroom", "R LEM2", 1.5),
    ("all reducts", plain(rs.all_reducts), "mushroom", "Rseslib", 4.0),
    ("all reducts", plain(rs.all_reducts), "nursery", "Rseslib", 9.2),
    ("discernibility", plain(rs.reduct, method="discernibility"), "100,000 × 20", None, None),
    ("dominance unions", ordered(rs.approximate_dominance), "50,000 × 10", None, None),
    ("dominance rules", ordered(rs.dominance_rules), "50,000 × 10", None, None),
]


def function_time(function, table, scale):
    """The CPU seconds of the call, coding the columns included, and the process's peak MB."""
    data = load(table, scale)
    function(data.slice(0, 50))  # Loads what the libraries import on first use.
    start = time.process_time()
    function(data)
    return time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def functions(scale, wanted):
    for title, function, table, peer, peer_seconds in CASES:
        if not wanted(title) or not ("×" in table or REFERENCE_DATA.exists()):
            continue
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            seconds, megabytes = process.submit(function_time, function, table, scale).result()
        comparable = peer and (scale == 1 or "×" not in table)
        against = f"  {peer_seconds / seconds:6.1f}× as fast as {peer}" if comparable else ""
        print(f"{f'{title}, {table}':<44}{seconds:6.2f} s {megabytes:6.0f} MB{against}", flush=True)


def stages(scale, wanted, folder):
    """A whole first run, with the fitting and the ledger: 1,000,000 items, 10,000 past cases."""
    items = numeric(1_000_000 * scale, 5, seed=1)
    items = items.append_column("id", pa.array(np.arange(len(items))))
    pyarrow.parquet.write_table(items, folder / "items.parquet")
    pyarrow.parquet.write_table(numeric(10_000, 5), folder / "past.parquet")
    baseline = None
    for kind, call in STAGES.items():
        if not wanted(f"{kind} stage"):
            continue
        (folder / "d.3wd").write_text(
            'decision d\nitems rows = file("items.parquet") key id\n'
            'history past = file("past.parquet") good when class\n'
            f"stage s {{\nevaluate {call}\naccept >= 0.9\nreject <= 0.1\n}}\n"
        )
        reset = partial((folder / "d.ledger.duckdb").unlink, missing_ok=True)
        timing = timed([THREEWAY, "run", "d.3wd"], folder, reset, repeats=1)
        report(f"{kind} stage, {len(items):,} items", timing, baseline, "the rough stage")
        baseline = timing if kind == "rough" else baseline


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the cases with one of these words")
    parser.add_argument("--scale", type=float, default=1, help="shrinks the generated tables")
    arguments = parser.parse_args()

    def wanted(title):
        return not arguments.words or any(word in title for word in arguments.words)

    functions(arguments.scale, wanted)
    with tempfile.TemporaryDirectory() as folder:
        stages(arguments.scale, wanted, Path(folder))


if __name__ == "__main__":
    main()
