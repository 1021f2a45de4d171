"""Days of generated loans, and the outcome of running one."""

import csv
import io
import random
import re

import threeway
from tests.support import Project

HEAD = 'decision d\nitems loans = file("in/*.csv") key id\n'
STAGES = """
stage policy { reject when amount > 1e9 because "HUGE" }
stage screen {
 evaluate risk
 accept <= 0.4
 reject >= 0.8
}
"""


def loans(day, count=200, unit=1, **fixed):
    chance = random.Random(day)
    return [
        {
            "id": f"{day}-{number}",
            "amount": round(chance.lognormvariate(6, 1), 2) * unit,
            "risk": round(chance.random(), 4),
            "region": chance.choice("NSEW"),
        }
        | fixed
        for number in range(count)
    ]


def as_csv(rows, header=None):
    text = io.StringIO()
    writer = csv.DictWriter(text, header or rows[0], lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def checks_of(project, on, rows=None, to=None, **options):
    """Deliver any rows and run. Gives the checks, whether they stopped the run or not."""
    if rows is not None:
        project.write(to or f"in/{on:02}.csv", as_csv(rows))
    try:
        return project.run(on, **options).checks
    except threeway.RunStoppedError as stopped:
        return stopped.checks


def statuses(*arguments, **options):
    return [check.status for check in checks_of(*arguments, **options)]


def figures(*arguments, **options):
    return {f.name: f.value for check in checks_of(*arguments, **options) for f in check.figures}


def files_in(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def define_for(folder, rows):
    """A spec that reads every column of a public table, and as a number where it is one."""
    names = [name for name in rows[0] if name != "id"]  # which a real spec has as its key
    numbers = [n for n in names if all(re.fullmatch(r"[-\d.e+]*|\?", row[n]) for row in rows)]
    lines = [f"column `{name}`: number" for name in numbers]
    lines += ["stage all {", *(f"defer when `{name}` is null" for name in names), "}"]
    head = 'decision d\nitems cases = file("items.csv", nulls: ["?"]) key row\n'
    return Project(folder).define("\n".join(lines), head=head)


def deal(rows, days):
    """Days of 100 rows, dealt out like cards, as some tables are sorted by their class."""
    for number in range(days):
        hand = [rows[(n * days + number) * len(rows) // (100 * days)] for n in range(100)]
        yield as_csv([row | {"row": f"{number}-{n}"} for n, row in enumerate(hand)])
