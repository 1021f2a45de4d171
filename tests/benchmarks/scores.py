"""Prints the out-of-sample tables of docs/scores.md. They hold no timing.

    python -m tests.benchmarks.scores DATA WORK PEER_PYTHON [TABLE…]

DATA has the UCI tables as CSV, with a header, the class last and `?` for no value. WORK keeps the
peers' results from run to run. PEER_PYTHON has what score_peers.py lists.

Every model is fitted on four folds and scores the fifth, ours by real runs. All are judged on
the cases that ours score: they hold one with a rarely empty cell, and pass one with a new level.
"""

import csv
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import threeway

# The class column if it is not the last, and the labels of a good case. Loans come first.
LOANS = {
    "german_credit": (None, {"good"}),
    "credit_default_taiwan": (None, {"0"}),
    "credit_data": ("Status", {"good"}),
    "lending_club": (None, {"good"}),
}
TABLES = LOANS | {
    "spambase": (None, {"0"}),
    "breast_cancer_wisconsin": (None, {"benign"}),
    "vote": (None, {"democrat"}),
    "windsor": (None, {"2", "3"}),
    "tic_tac_toe": (None, {"positive"}),
    "car": (None, {"acc", "good", "vgood"}),
    "nursery": (None, {"priority", "very_recom", "recommend"}),
    "mushroom": (None, {"e"}),
}
PEERS = ("lightgbm_defaults", "lightgbm_stopped", "optbinning", "explainable_boosting")
SCRIPT = Path(__file__).with_name("score_peers.py")
CODED = {"sex", "education", "marriage"}  # categories that are written as numbers
FOLDS = 5
BAD_ACCEPT, GOOD_REJECT = 5, 1

SPEC = """decision d
items cases = file("unseen.csv") key id
history past = file("past.csv") good when good = 1
stage screen {{
    evaluate {}(past, numbers: [{}], categories: [{}])
    accept >= 0.5
}}
"""


class Table:
    def __init__(self, name, data, work):
        self.name, self.path = name, work / f"{name}.folds.csv"
        source = next(path for one in (data, work) if (path := one / f"{name}.csv").exists())
        with source.open(newline="") as file:
            rows = [{k: v.strip("?") for k, v in row.items()} for row in csv.DictReader(file)]
        label, good = TABLES[name]
        label = label or list(rows[0])[-1]
        self.good = np.array([row.pop(label) in good for row in rows])
        draws = np.random.default_rng(0).random(len(rows))
        self.folds = np.argsort(np.lexsort((draws, self.good))) % FOLDS
        columns = [column for column in rows[0] if column != "id"]
        self.numbers = [c for c in columns if c not in CODED and _are_numbers(r[c] for r in rows)]
        self.categories = [column for column in columns if column not in self.numbers]
        self.rows = [row | {"id": n, "good": int(self.good[n])} for n, row in enumerate(rows)]
        _write(self.path, [row | {"fold": self.folds[row["id"]]} for row in self.rows])

    def peer(self, name, python):
        kept = self.path.with_name(f"{self.name}.{name}.json")
        if not kept.exists():
            command = [python, SCRIPT, name, self.path, *self.numbers]
            kept.write_bytes(subprocess.check_output(command).splitlines()[-1])
        return np.array(json.loads(kept.read_text()))

    def ours(self, kind):
        chances = np.zeros(len(self.rows))
        for fold in range(FOLDS):
            with tempfile.TemporaryDirectory() as name:
                past, unseen, spec = (Path(name) / n for n in ("past.csv", "unseen.csv", "d.3wd"))
                _write(past, [self.rows[n] for n in np.flatnonzero(self.folds != fold)])
                _write(unseen, [self.rows[n] for n in np.flatnonzero(self.folds == fold)])
                if kind == "init":
                    threeway.init(past, decision="good", good="1", out=spec)
                else:
                    listed = map(", ".join, (self.numbers, self.categories))
                    spec.write_text(SPEC.format(kind, *listed))
                threeway.run(spec, sources={"cases": unseen})
                for row in threeway.decisions(spec).to_pylist():
                    chances[int(row["id"])] = np.nan if row["score"] is None else row["score"]
        return chances


def log_loss(chances, good):
    return -np.log(np.where(good, chances, 1 - chances).clip(1e-15)).mean()


def decision_loss(chances, good):
    accepts = chances * GOOD_REJECT >= (1 - chances) * BAD_ACCEPT
    return np.where(accepts, BAD_ACCEPT * ~good, GOOD_REJECT * good).mean()


def _are_numbers(cells):
    try:
        return bool([float(cell) for cell in cells if cell])
    except ValueError:
        return False


def _write(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def main(data, work, python, *names):
    work = Path(work)
    work.mkdir(exist_ok=True)
    if not (work / "lending_club.csv").exists():
        subprocess.run([python, SCRIPT, "export", work], check=True)
    models, results = (*PEERS, "boosted", "scorecard", "init"), []
    for name in names or TABLES:
        table = Table(name, Path(data), work)
        chances = [table.peer(peer, python) for peer in PEERS]
        chances += [table.ours(kind) for kind in ("boosted", "scorecard")]
        results.append((table, chances + ([table.ours("init")] if name in LOANS else [])))
    for loss in (log_loss, decision_loss):
        print(f"\n| {loss.__name__} | judged | {' | '.join(models)} |")
        print(f"|---|--:|{'--:|' * len(models)}")
        for table, chances in results:
            judged = np.isfinite(chances).all(axis=0)
            cells = [f"{loss(one[judged], table.good[judged]):.4f}" for one in chances]
            cells += [""] * (len(models) - len(cells))
            print(f"| {table.name} | {judged.sum():,} of {len(judged):,} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
