"""Generated histories, and specs that learn from them."""

import csv
import io

import numpy as np

PAST = 'history past = file("past.csv") good when outcome = "good"\n'
COSTS = "losses costs {\n | good | bad\n accept | 0 | 6\n defer | 1 | 1\n reject | 4 | 0\n}\n"
ATTRIBUTES = "numbers: [a, b, c], categories: [kind]"


def as_csv(rows):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def cases(count, seed=0, kinds=("x", "y", "z'; --")):
    """`score` is the true chance of good, to two digits."""
    draw = np.random.default_rng(seed)
    rows = []
    for number in range(count):
        a, b, noise, d = draw.normal(size=4).tolist()
        kind = int(draw.integers(len(kinds)))
        chance = 1 / (1 + np.exp(-(2 * a - b + 0.5 * d + kind % 3 - 1)))
        rows.append(
            {
                "id": f"{seed}-{number}",
                "a": 5000 + 1000 * a,
                "b": b,
                "c": a + 0.5 * noise,
                "d": d,
                "kind": kinds[kind],
                "score": round(float(chance), 2),
                "outcome": "good" if draw.random() < chance else "bad",
            }
        )
    return rows


def column(rows, *names):
    return np.array([[row[name] for name in names] for row in rows])


def goods(rows):
    return np.array([row["outcome"] == "good" for row in rows])


def stage(evaluate, thresholds):
    return f"stage card {{\n evaluate {evaluate}\n {thresholds}\n}}\n"


def set_up(project, body, past, items=None):
    project.write("past.csv", as_csv(past))
    return project.define(PAST + body, as_csv(items or past))
