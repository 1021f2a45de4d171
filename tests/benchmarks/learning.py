"""Fitting beside scikit-learn alone, and applying a model beside a hand-written score.

    python -m tests.benchmarks.learning [CASES] [ITEMS] [REPEATS]

The goal for each is at most 1.5×. Every time is that of a whole process.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import duckdb

from tests.benchmarks.measure import THREEWAY, once, report, timed

NUMBERS = [f"x{n}" for n in range(10)]
LISTED = ", ".join(NUMBERS)
ODDS = " + ".join(f"{(-1) ** n * (1 + n / 4)} * ({x} - 0.5)" for n, x in enumerate(NUMBERS))

HEAD = """decision d
items rows = file("few.parquet") key id
history past = file("{}.parquet") good when outcome = 1
"""
CUTS = 'accept >= 0.8\nreject <= 0.2 because "LOW"'
BY_HAND = f"stage s {{\nevaluate sigmoid({ODDS})\n{CUTS}\n}}\n"
LOGISTIC = f"stage s {{\nevaluate logistic(past, numbers: [{LISTED}])\n{CUTS}\n}}\n"
WITH_REASONS = LOGISTIC.replace(' because "LOW"', "")
TREE = f"stage s {{\nreject when false\n}}\nresolve {{\npca_tree(past, numbers: [{LISTED}])\n}}\n"

READ = f"""
import numpy, pyarrow.parquet
from sklearn.preprocessing import StandardScaler
table = pyarrow.parquet.read_table("past.parquet", columns={[*NUMBERS, "outcome"]})
x = StandardScaler().fit_transform(numpy.column_stack([table[name] for name in {NUMBERS}]))
y = table["outcome"].to_numpy()
"""
FIT_LOGISTIC = """
from sklearn.linear_model import LogisticRegression
LogisticRegression().fit(x, y)
"""
FIT_TREE = """
from sklearn.decomposition import PCA
from sklearn.tree import DecisionTreeClassifier
pca = PCA().fit(x)
kept = pca.transform(x)[:, pca.explained_variance_ * (len(x) - 1) / len(x) >= 1]
DecisionTreeClassifier(max_depth=4, min_samples_leaf=5).fit(kept, y)
"""


def generate(path, rows):
    """Neighbouring columns are correlated, so that there are components to find."""
    noise = ", ".join(f"hash(range, {n}) / 2 ** 64 AS u{n}" for n in range(len(NUMBERS) + 1))
    columns = ", ".join(f"(u{n} + u{n - n % 3}) / 2 AS {x}" for n, x in enumerate(NUMBERS))
    duckdb.execute(
        f"""COPY (SELECT * EXCLUDE chance, (chance < 1 / (1 + exp(-({ODDS}))))::INTEGER AS outcome
        FROM (SELECT id, {columns}, u{len(NUMBERS)} AS chance
            FROM (SELECT '{path.stem}' || range AS id, {noise} FROM range({rows})))) TO '{path}'"""
    )


def main(cases=1_000_000, items=10_000_000, repeats=3):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for table, rows in {"past": cases, "many": items, "few": 10, "small": 5000}.items():
            generate(folder / f"{table}.parquet", rows)
        ledger, run = folder / "d.ledger.duckdb", [THREEWAY, "run", "d.3wd"]

        def start(history, body):
            (folder / "d.3wd").write_text(HEAD.format(history) + body)
            ledger.unlink(missing_ok=True)

        def fit(title, body, script):
            peer = timed([sys.executable, "-c", READ + script], folder, repeats=repeats)
            ours = timed(run, folder, lambda: start("past", body), repeats)
            report(f"fit {title}, {cases:,} cases", ours, peer, "scikit-learn")
            report("  again, unchanged", timed(run, folder, repeats=repeats), peer, "scikit-learn")

        def apply(body):
            """A first run, off the clock, fits the model."""
            start("small", body)
            once(run, folder)
            fitted = shutil.copy(ledger, folder / "fitted")
            command = [*run, "--source", "rows=many.parquet"]
            return timed(command, folder, lambda: shutil.copy(fitted, ledger), repeats)

        fit("logistic", LOGISTIC, FIT_LOGISTIC)
        fit("pca_tree", TREE, FIT_TREE)
        by_hand = apply(BY_HAND)
        models = {"logistic": LOGISTIC, "logistic, reasons": WITH_REASONS, "pca_tree": TREE}
        for title, body in models.items():
            report(f"apply {title}, {items:,} items", apply(body), by_hand, "a hand-written score")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
