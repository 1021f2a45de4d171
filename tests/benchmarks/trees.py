"""Applying and fitting trees, beside LightGBM on the same cores.

    python -m tests.benchmarks.trees [ITEMS] [CASES] [REPEATS]

The goals: applying 300 trees takes at most 1× LightGBM's `predict` with 8 leaves and 2× with 31,
and fitting at most 1.3× LightGBM alone. Queries are timed in this process, planning included, and
checked against LightGBM. Runs and fits are whole processes.
"""

import shutil
import statistics
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import lightgbm
import numpy as np
import pyarrow
import pyarrow.parquet

from tests.benchmarks.measure import THREEWAY, report, timed
from threeway.specs import load_spec
from threeway_core.compiler.plan import Plan
from threeway_core.learning.ensembles.boosting import BOLD, COMMON, PATIENCE
from threeway_core.sql.database import Database
from threeway_core.sql.pipeline import over

NAMES = [f"x{n}" for n in range(20)]
TREES = 300
SPEC = """decision d
items rows = file("{items}.parquet") key id
history past = file("past.parquet") good when good = 1
stage s {{
    evaluate {score}
    accept >= 0.8
    reject <= 0.2 {because}
}}
"""
IMPORTED = partial(SPEC.format, items="items", score='chance of good model("risk.txt")')

READ = f"""
import lightgbm, numpy, pyarrow.parquet
table = pyarrow.parquet.read_table("{{}}.parquet")
x = numpy.column_stack([table[name] for name in {NAMES}])
"""
PREDICT = READ.format("items") + 'lightgbm.Booster(model_file="risk.txt").predict(x)'
FIT = f"""{READ.format("past")}
y, cut = table["good"].to_numpy(), len(x) // 10
data = lightgbm.Dataset(x[cut:], y[cut:])
stop = [lightgbm.early_stopping({PATIENCE}, verbose=False)]
held_out = [data.create_valid(x[:cut], y[:cut])]
lightgbm.train({COMMON | BOLD}, data, 500, held_out, callbacks=stop)
"""


def generate(rows, seed, path=None):
    draw = np.random.default_rng(seed)
    x = draw.normal(size=(rows, len(NAMES)))
    odds = 1 + x @ (1 / np.arange(1, 21)) + np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] - abs(x[:, 3])
    good = (draw.logistic(size=rows) < odds).astype(int)
    if path:
        columns = {"id": np.arange(rows), "good": good} | dict(zip(NAMES, x.T, strict=True))
        pyarrow.parquet.write_table(pyarrow.table(columns), path)
    return x, good


def clocked(action, repeats):
    """The median seconds, and the last result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = action()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), result


def query_of(folder, because):
    (folder / "d.3wd").write_text(IMPORTED(because=because))
    plan = Plan(load_spec(folder / "d.3wd").policy, {})
    return plan.select({name: plan.outcome[name] for name in ("score", "decision", "reason")})


def compare_queries(folder, booster, x, repeats):
    peer, expected = clocked(lambda: booster.predict(x), repeats)
    print(f"  LightGBM's predict {peer:.2f} s; {(expected <= 0.2).mean():.0%} are rejected")
    inputs = [f'"rows.{name}"' for name in NAMES]
    queries = {
        "with `because`": query_of(folder, 'because "LOW"'),
        "with reasons": query_of(folder, ""),
    }
    with Database() as database:
        columns = ", ".join(f"{name} AS {new}" for name, new in zip(NAMES, inputs, strict=True))
        table = database.temp_table(f"SELECT {columns} FROM '{folder / 'items.parquet'}'")

        def apply(query, rows):
            return database.connection.sql(over(rows, query)).to_arrow_table()

        for title, query in queries.items():
            planning, _ = clocked(partial(apply, query, f"FROM {table} LIMIT 1"), repeats)
            seconds, found = clocked(partial(apply, query, f"FROM {table}"), repeats)
            assert np.abs(found["score"].to_numpy() - expected).max() < 1e-9
            print(
                f"  {title:<26}{seconds:6.2f} s {seconds / peer:5.2f}×, {planning:.2f} s for 1 row"
            )


def timed_run(folder, text, repeats):
    def start():
        for path in folder.glob("d.ledger*"):
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    (folder / "d.3wd").write_text(text)
    return timed([THREEWAY, "run", "d.3wd"], folder, start, repeats)


def main(items=1_000_000, cases=500_000, repeats=3):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        x, _ = generate(items, 0, folder / "items.parquet")
        generate(cases, 1, folder / "past.parquet")
        generate(10, 2, folder / "few.parquet")
        for leaves in (8, 31):
            print(f"{TREES} trees of {leaves} leaves, on {items:,} items")
            data = lightgbm.Dataset(*generate(min(cases, 50_000), 3), feature_name=NAMES)
            options = {"objective": "binary", "num_leaves": leaves, "verbosity": -1}
            booster = lightgbm.train(options, data, TREES)
            booster.save_model(folder / "risk.txt")
            compare_queries(folder, booster, x, repeats)
            peer = timed([sys.executable, "-c", PREDICT], folder, repeats=repeats)
            for title, because in (("`because`", 'because "LOW"'), ("reasons", "")):
                ours = timed_run(folder, IMPORTED(because=because), repeats)
                report(f"  a whole run, with {title}", ours, peer, "reading and predicting")
        peer = timed([sys.executable, "-c", FIT], folder, repeats=repeats)
        for kind in ("boosted", "scorecard"):
            score = f"{kind}(past, numbers: [{', '.join(NAMES)}])"
            ours = timed_run(folder, SPEC.format(items="few", score=score, because=""), repeats)
            report(f"fit {kind} and run, {cases:,} cases", ours, peer, "LightGBM")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
