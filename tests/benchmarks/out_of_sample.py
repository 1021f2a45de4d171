"""Prints the out-of-sample tables of docs/backtest.md. They hold no timing.

Usage: python -m tests.benchmarks.out_of_sample FOLDER
The folder has german_credit.csv, credit_default_taiwan.csv and spambase.csv, from UCI, each with
a header and with the class last.
"""

import csv
import sys
import tempfile
from pathlib import Path

import threeway

# The label of a good case, then the losses of accepting a bad one and of rejecting a good one.
TABLES = {
    "german_credit": ("good", 5, 1),
    "credit_default_taiwan": ("0", 5, 1),
    "spambase": ("0", 1, 5),
}
CODED = {"sex", "education", "marriage"}  # categories that are written as numbers
DEFER_COSTS = (0.25, 0.5, 0.75)

SPEC = """
decision d
items rows = file("{path}") key id
history past = file("{path}") good when {label} = "{good}"
losses costs {{
           | good        | bad
    accept | 0           | {bad_accept}
    defer  | {defer}     | {defer}
    reject | {good_reject} | 0
}}
"""
CARD = """
stage card {{
    evaluate logistic(past, {attributes})
    thresholds from costs
}}
resolve {{
    {line}
}}
"""


class Table:
    def __init__(self, folder, name):
        self.name, self.path = name, Path(folder).absolute() / f"{name}.csv"
        with self.path.open(newline="") as file:
            rows = csv.reader(file)
            *columns, self.label = next(rows)
            cells = dict(zip(columns, next(rows), strict=False))
        self.columns = [column for column in columns if column != "id"]
        self.numbers = [c for c in self.columns if c not in CODED and _is_number(cells[c])]

    def attributes(self, columns=None, named=str):
        numbers, categories = (
            ", ".join(named(c) for c in columns or self.columns if (c in self.numbers) == side)
            for side in (True, False)
        )
        return f"numbers: [{numbers}], categories: [{categories}]"

    def backtest(self, defer, stages, **options):
        good, bad_accept, good_reject = TABLES[self.name]
        costs = {"bad_accept": bad_accept, "good_reject": good_reject, "defer": defer}
        with tempfile.TemporaryDirectory() as folder:
            spec = Path(folder) / "d.3wd"
            spec.write_text(SPEC.format(**vars(self), **costs, good=good) + stages)
            return threeway.backtest(spec, **options)

    def card(self, line):
        return CARD.format(attributes=self.attributes(), line=line)

    def strategies(self):
        importance = ", ".join(f"{column}: 5" for column in self.columns)
        return [
            "min_cost(card, costs)",
            f"pca_tree(past, {self.attributes()})",
            f"pca_tree(committed, {self.attributes()})",
            f"pca_tree(past, {self.attributes()}, importance: {{{importance}}})",
        ]


def _is_number(cell):
    return cell.removeprefix("-").replace(".", "", 1).isdigit()


def three_way_rows(table):
    for defer in DEFER_COSTS:
        result = table.backtest(defer, table.card("review()\nafter 7 days: min_cost(card, costs)"))
        losses = (result.never_buy, result.mean_loss, result.if_reviewed)
        yield (
            f"| {table.name} | {defer} | {result.shares['defer']:.0%} |"
            + "".join(f" {loss:.3f} |" for loss in losses)
        )


def boundary_row(table):
    boundaries = [
        table.backtest(0.5, table.card(one)).stages["resolve"] for one in table.strategies()
    ]
    cells = [f"{one.mean_loss:.3f} ({one.error_rate:.0%})" for one in boundaries]
    return f"| {table.name} | {boundaries[0].rows:,} | {' | '.join(cells)} |"


def main(folder):
    tables = [Table(folder, name) for name in TABLES]
    print("| Data | Cost of deferring | Deferred | Never wait | Nobody answers | Always right |")
    print("|---|--:|--:|--:|--:|--:|")
    for table in tables:
        print(*three_way_rows(table), sep="\n", flush=True)
    print("\n| Data | Cases | `min_cost` | CART on the history | CART on `committed` | Chain |")
    print("|---|--:|--:|--:|--:|--:|")
    for table in tables:
        print(boundary_row(table), flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
