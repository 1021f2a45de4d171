"""A spec that buys evidence, generated cases for it, and days that are played out as real runs."""

import csv

import numpy as np

from tests.threeway.training.histories import as_csv

HEAD = """decision d
items rows = file("items.csv") key id
history past = file("past.csv") good when outcome = "good"
"""


def evidence(name, price=None):
    costs = "" if price is None else f" costs {price}"
    return f'evidence {name} = file("{name}/*.csv") key id{costs}\n'


def losses(bad_accept=6, good_reject=4, defer=1):
    rows = f"accept | 0 | {bad_accept}\n defer | {defer} | {defer}\n reject | {good_reject} | 0"
    return f"losses costs {{\n | good | bad\n {rows}\n}}\n"


def stage(name, evaluate, thresholds="from costs"):
    cuts = f"thresholds {thresholds}" if thresholds.startswith("from") else thresholds
    return f"stage {name} {{\n evaluate {evaluate}\n {cuts}\n}}\n"


LOOKAHEAD = "from lookahead(past, costs)"
SCREEN = stage("screen", "logistic(past, numbers: [a])", LOOKAHEAD)
CLOSER = stage("closer", "logistic(past, numbers: [a, bureau.b])")
CLOSEST = stage("closest", "logistic(past, numbers: [a, bureau.b, visit.c])")


def resolve(*lines):
    return "resolve {\n" + "".join(f" {line}\n" for line in lines) + "}\n"


def chance(odds, unknown):
    """The true chance of good, where a normal term of that deviation is still to be added."""
    steps, weights = np.polynomial.hermite_e.hermegauss(24)
    return 1 / (1 + np.exp(-np.add.outer(odds, unknown * steps))) @ weights / weights.sum()


def cases(count, seed=0):
    """The log-odds are a + b + c. `p` is the true chance given a, and `q` that given a and b."""
    draw = np.random.default_rng(seed)
    a, b, c = 1.5 * draw.normal(size=(3, count))
    columns = {
        "id": [f"{seed}-{number}" for number in range(count)],
        **{name: values.round(4) for name, values in zip("abc", (a, b, c), strict=True)},
        "p": chance(a, 1.5 * 2**0.5).round(5),
        "q": chance(a + b, 1.5).round(5),
        "r": chance(a + b + c, 0).round(5),
        "amount": np.exp(draw.normal(size=count)).round(3),
        "margin": np.exp(draw.uniform(-2, 2, size=count)).round(3),
        "outcome": np.where(draw.random(count) < chance(a + b + c, 0), "good", "bad"),
    }
    lists = (np.asarray(values).tolist() for values in columns.values())
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]


def set_up(project, body, past, items=None):
    project.write("past.csv", as_csv(past))
    own = [{k: row[k] for k in ("id", "a", "p", "amount", "margin")} for row in items or past]
    return project.define(body, as_csv(own), HEAD)


def ordered(project, evidence, run):
    with (project.folder / f"out/{evidence}-{run}.csv").open(newline="") as file:
        return [row["id"] for row in csv.DictReader(file)]


def requests(*names):
    return "".join(f'output requests({name}) file("out/{name}-{{run}}.csv")\n' for name in names)


def play_days(project, items, days=(1, 2, 3, 10, 30), **supplied):
    """Runs on each day, and answers every order before the next. Gives the orders by evidence."""
    by_id, orders = {row["id"]: row for row in items}, {name: [] for name in supplied}
    for day in days:
        run = project.run(day).run
        for name, columns in supplied.items():
            if new := ordered(project, name, run):
                orders[name] += new
                rows = [{c: by_id[key][c] for c in ("id", *columns)} for key in new]
                project.write(f"{name}/{run}.csv", as_csv(rows))
    return orders
