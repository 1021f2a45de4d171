"""Times 2,000 rules of several shapes against an earlier release, and a table against its rules.

python tests/benchmarks/rules.py --released COMMAND [--rows N] [--rules N] [SHAPE...]
"""

import argparse
import shlex
import shutil
import tempfile
from pathlib import Path
from random import Random

from measure import THREEWAY, report, timed
from workload import in_duckdb

NUMBERS = [f"x{n}" for n in range(8)]
COLUMNS = ", ".join(
    [
        "n AS id",
        *(f"hash(n, '{name}') % 100000 / 100 AS {name}" for name in NUMBERS),
        "if(hash(n, 'gap') % 20 = 0, NULL, hash(n, 'age') % 80)::INTEGER AS age",
        "'R' || hash(n, 'region') % 300 AS region",
        "'merchant-' || hash(n, 'merchant') % 50000 AS merchant",
    ]
)
HEAD = """decision d
items rows = file("items.parquet") key id
let ratio = x0 / (x1 + 1)
let margin = x2 - x3
"""


def narrow(random, name, most=1000):
    low = random.uniform(0, most)
    return f"{name} between {low:.3f} and {low + most / 40:.3f}"


def equalities(random):
    return f'age = {random.randrange(80)} and region = "R{random.randrange(300)}"'


def ranges(random):
    first, second, third = random.sample(NUMBERS, 3)
    high, low = random.uniform(900, 1000), random.uniform(0, 100)
    return f"{first} > {high:.2f} and {second} <= {low:.2f} and {narrow(random, third)}"


def lists(random):
    merchants = ", ".join(f'"merchant-{n}"' for n in random.sample(range(50000), 5))
    return f"merchant in ({merchants}) and age >= {random.randrange(80)}"


def lets(random):
    return f"{narrow(random, 'ratio', 5)} and margin > {random.uniform(700, 1000):.2f}"


def mixed(random):
    if random.random() < 0.02:
        return f"x4 * x5 < {random.random():.3f} * x6"
    return random.choice([equalities, ranges, lists, lets])(random)


SHAPES = {shape.__name__: shape for shape in (equalities, ranges, lists, lets, mixed)}


def rules_spec(shape, count):
    random = Random(1)
    lines = [
        f"{random.choice(['accept', 'reject', 'defer'])} when {shape(random)}"
        + f' because "R{number}"' * (number % 3 > 0)
        for number in range(count)
    ]
    return HEAD + "stage rules {\n" + "\n".join(lines) + "\n}\n"


def table_specs(count):
    """The same conditions as a decision table, and as rules."""
    random = Random(1)
    rows = [
        (f'"R{random.randrange(300)}"', narrow(random, ""), random.randrange(1000))
        for _ in range(count)
    ]
    table = "table cap {\nregion | x0 | cap\n" + "".join("{} | {} | {}\n".format(*r) for r in rows)
    rules = "".join('reject when region = {} and x0 {} because "{}"\n'.format(*r) for r in rows)
    stage = "stage rules {\nreject when coalesce(cap, 1000) < x1\n}\n"
    return HEAD + table + "}\n" + stage, HEAD + "stage rules {\n" + rules + "}\n"


def time_run(command, folder, text, repeats):
    def reset():
        for path in folder.glob("d.ledger.*"):
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    (folder / "d.3wd").write_text(text)
    return timed([*command, "run", "d.3wd"], folder, reset, repeats)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=[*SHAPES, "table"])
    parser.add_argument("--released", type=shlex.split, metavar="COMMAND", help="the peer")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--rules", type=int, default=2000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, repeats = Path(name), options.repeats
        rows = f"SELECT {COLUMNS} FROM range({options.rows}) t(n)"
        in_duckdb(f"COPY ({rows}) TO '{folder / 'items.parquet'}'")
        for shape in options.shapes:
            if shape == "table":
                texts = table_specs(options.rules)
                table, rules = (time_run([THREEWAY], folder, text, repeats) for text in texts)
                report(f"a table of {options.rules:,} rows", table, rules, "as rules")
                continue
            text = rules_spec(SHAPES[shape], options.rules)
            peer = options.released and time_run(options.released, folder, text, repeats)
            ours = time_run([THREEWAY], folder, text, repeats)
            report(f"{options.rules:,} rules: {shape}", ours, peer, "released")


if __name__ == "__main__":
    main()
