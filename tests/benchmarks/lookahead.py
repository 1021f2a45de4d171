"""Prints the table of docs/evidence.md: `lookahead` beside never and always buying. No timing.

Usage: python -m tests.benchmarks.lookahead FOLDER [EVALUATOR]
The folder has credit_default_taiwan.csv and spambase.csv, as for `out_of_sample`.
"""

import sys

from tests.benchmarks.out_of_sample import Table

# The columns that are free. The rest are the evidence.
FREE = {"spambase": slice(-9, None), "credit_default_taiwan": slice(5)}
PRICES = (0.05, 0.1, 0.2)

STAGES = """
evidence more = file("{path}") key id costs {price}
stage screen {{
    evaluate {evaluator}(past, {free})
    thresholds from {thresholds}
}}
stage closer {{
    evaluate {evaluator}(past, {every})
    thresholds from costs
}}
resolve {{
    min_cost(closer, costs)
}}
"""


def backtest(table, price, evaluator, thresholds="lookahead(past, costs)"):
    free = table.columns[FREE[table.name]]
    stages = STAGES.format(
        path=table.path,
        price=price,
        evaluator=evaluator,
        thresholds=thresholds,
        free=table.attributes(free),
        every=table.attributes(
            table.columns, lambda name: name if name in free else f"more.{name}"
        ),
    )
    return table.backtest(price, stages, folds=3)


def row(table, price, evaluator):
    ours, guessed = (backtest(table, price, evaluator, *how) for how in ((), ("costs",)))
    better = min(("never_buy", "always_buy"), key=lambda name: getattr(ours, name))
    gap = ours.differences[better]
    cells = [
        table.name,
        price,
        f"{ours.never_buy:.3f}",
        f"{ours.always_buy:.3f}",
        *(f"{one.mean_loss:.3f} ({one.bought:.0%})" for one in (guessed, ours)),
        "{:+.3f} [{:+.3f}, {:+.3f}]".format(gap.mean, *gap.interval),
    ]
    return f"| {' | '.join(map(str, cells))} |"


def main(folder, evaluator="scorecard"):
    print("| Data | Price | Never buy | Always buy | `defer` row | `lookahead` | Less the better |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name in FREE:
        for price in PRICES:
            print(row(Table(folder, name), price, evaluator), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
