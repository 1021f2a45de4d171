"""Weeks of made-up loans that drift, with groups, a challenger and some known outcomes."""

import math
import random

import threeway
from tests.support import day

HEAD = 'decision d\nitems rows = file("in/*.csv") key id\n'
LOSSES = """
losses lending {
           | good         | bad
    accept | 0            | 0.6 * amount
    defer  | 0.1 * amount | 0.1 * amount
    reject | 0.2 * amount | 0
}
"""
SPEC = f"""
outcomes later = file("later.csv") key id bad when late
monitor by region, band(age, [25, 60])
challenger "next.3wd"
{LOSSES}
stage model {{
    evaluate chance of bad risk
    thresholds from lending
}}
resolve {{
    after 10 days: reject
}}
"""
CHALLENGER = """
stage model {
    evaluate second_opinion
    accept <= 0.2
    reject >= 0.3
}
"""
COLUMNS = ("id", "region", "age", "amount", "risk", "second_opinion")


def week_of_loans(week, count, draw):
    for number in range(count):
        region = draw.choices(["north", "south", "isles", ""], [50, 44, 4, 2])[0]
        odds = draw.gauss(-2 + 0.3 * week + 0.6 * (region == "south"), 1)
        yield {
            "id": f"w{week}n{number}",
            "week": week,
            "region": region,
            "age": draw.randint(18, 75),
            "amount": round(draw.lognormvariate(8, 0.5)),
            "risk": round(1 / (1 + math.exp(-odds - draw.gauss(0, 0.7))), 2),
            "second_opinion": round(1 / (1 + math.exp(-odds)), 3),
            "is_bad": draw.random() < 1 / (1 + math.exp(-odds)),
        }


def loan_book(project, weeks=4, count=300):
    """Runs each week, and gives the loans. `late` is None where the outcome is not known."""
    draw, loans = random.Random(7), []
    project.define(SPEC, head=HEAD).write("next.3wd", HEAD + CHALLENGER)
    for week in range(weeks):
        new = list(week_of_loans(week, count, draw))
        lines = [COLUMNS, *([loan[column] for column in COLUMNS] for loan in new)]
        project.write(f"in/{week}.csv", "".join(f"{','.join(map(str, x))}\n" for x in lines))
        threeway.run(project.spec, as_of=day(1 + 7 * week))
        loans += new
    decisions = project.decisions()
    for loan in loans:
        loan["decision"] = decisions[loan["id"]]
        is_known = draw.random() < (0.95 if loan["decision"] == "accept" else 0.3)
        loan["late"] = loan["is_bad"] if is_known else None
    known = [f"{loan['id']},{loan['late']}\n" for loan in loans if loan["late"] is not None]
    project.write("later.csv", "id,late\n" + "".join(known))
    return loans
