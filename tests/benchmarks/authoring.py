"""How long the commands that an author runs on every edit take to answer.

    python -m tests.benchmarks.authoring [REPEATS]

The peer is a Python that only imports the libraries that any such command would need.
"""

import shutil
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.measure import THREEWAY, once, report, timed

CREDIT = Path(__file__).parents[2] / "examples" / "credit"
FLOOR = [sys.executable, "-c", "import click, duckdb, lark; from pydantic import BaseModel"]
INIT = ["init", "past.csv", "--decision", "outcome", "--good", "good", "--out", "first.3wd"]
TEST = '\ntest "a benchmark" {\n    months | amount | expect\n    60 | 1000 | reject\n}\n'
# Each with its goal in seconds, if it has one.
CASES = [
    (["--help"], 0.5),
    (["check", "credit.3wd"], 0.5),
    (["fmt", "credit.3wd"], 0.5),
    (["test", "credit.3wd"], 1),
    (["check", "rules.3wd"], None),
    (["fmt", "rules.3wd"], None),
    (INIT, None),
]


def main(repeats=7):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(shutil.copytree(CREDIT, Path(scratch) / "credit"))
        with (folder / "credit.3wd").open("a", encoding="utf-8") as spec:
            spec.write(TEST)
        rules = "".join(f'reject when amount = {n} because "R{n}"\n' for n in range(2000))
        head = 'decision rules\nitems rows = file("applications.csv") key id\n'
        (folder / "rules.3wd").write_text(f"{head}stage policy {{\n{rules}}}\n")

        def reset():
            (folder / "first.3wd").unlink(missing_ok=True)

        floor = timed(FLOOR, repeats=int(repeats))
        for words, goal in CASES:
            once([THREEWAY, *words], folder)  # fills the caches of bytecode and of the grammar
            ours = timed([THREEWAY, *words], folder, reset, int(repeats))
            verdict = f" ({'under' if ours.seconds < goal else 'OVER'} {goal} s)" if goal else ""
            name = " ".join(words[:2]).replace("rules.3wd", "2,000 rules")
            report(name + verdict, ours, floor, "the imports alone")


if __name__ == "__main__":
    main(*sys.argv[1:])
