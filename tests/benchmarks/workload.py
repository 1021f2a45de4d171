"""The generated loans and the spec that the benchmarks of runs share."""

import os
import shutil
import subprocess
import sys
import tempfile
from datetime import date, timedelta
from pathlib import Path

SPEC = """decision loans
items applications = file("{items}") key {key}
evidence bureau = file("bureau/*.parquet") key {key}

let odds = (2.2 - 2.5 * used - 0.3 * arrears + 0.004 * tenure - 0.5 * amount / income
    + case when housing = "own" then 0.4 else 0 end)

losses lending {{
           | good              | bad
    accept | 0                 | 0.6 * amount
    defer  | 50 + 0.1 * amount | 50 + 0.1 * amount
    reject | 0.2 * amount      | 0
}}

stage policy {{
    reject when age < 21 because "UNDER_AGE"
    reject when arrears > 4 because "ARREARS"
}}

stage screen {{
    evaluate chance of good sigmoid(odds)
    thresholds from lending
}}
{more}
stage rating {{
    evaluate bureau.rating
    accept >= 700
    reject <= 550
}}

resolve {{
    review(show: [amount])
    after 7 days: min_cost(screen, lending)
}}
"""

KEYS = {
    "text": {"id": "'A' || lpad((n * 7919 % 1000000007)::VARCHAR, 10, '0')"},
    "integer": {"id": "(n * 7919 % 1000000007 + 1000)::BIGINT"},
    "16 characters": {"id": "md5(n::VARCHAR)[:16]"},
    "composite": {"id": "'A' || (n // 4)", "part": "n % 4"},
}
COLUMNS = """(18 + hash(n, 'age') % 60)::INTEGER AS age,
    15000 + hash(n, 'income') % 8500000 / 100 AS income,
    500 + hash(n, 'amount') % 3000000 / 100 AS amount,
    (hash(n, 'arrears') % 6)::INTEGER AS arrears, hash(n, 'used') % 1000 / 1000 AS used,
    (hash(n, 'tenure') % 400)::INTEGER AS tenure,
    ['own', 'rent', 'free'][(1 + hash(n, 'housing') % 3)::INTEGER] AS housing"""
UPDATED = "TIMESTAMP '2026-01-01' + to_seconds(hash(n, 'updated') % 5000000)"


def in_duckdb(statement):
    """In a process of its own, as a child's peak memory counts its parent's."""
    code = "import duckdb, sys; print(duckdb.execute(sys.argv[1]).fetchall()[0][0])"
    command = [sys.executable, "-c", code, "SET enable_progress_bar = false; " + statement]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def day(number):
    return str(date(2026, 3, 1) + timedelta(number))


class Workload:
    def __init__(
        self, folder, rows, key="text", ending="parquet", columns=0, rules=0, latest=False
    ):
        """`columns` and `rules` are how many more of each the spec has."""
        self.folder, self.rows = folder, rows
        self.spec, self.items = folder / "loans.3wd", folder / f"items.{ending}"
        self.ledger = folder / "loans.ledger.duckdb"
        self._key = ", ".join(f"{value} AS {name}" for name, value in KEYS[key].items())
        self._is_integer = key == "integer"
        extra = "".join(f", hash(n, {n}) % 1000 / 10 AS x{n}" for n in range(columns))
        extra += f", {UPDATED} AS updated" * latest
        folder.mkdir(parents=True)
        self._write(self.items, f"SELECT {self._key}, {COLUMNS}{extra} FROM range({rows}) t(n)")
        lines = [f"reject when tenure = {n % 400} and age = {40 + n // 400}" for n in range(rules)]
        lines += [f"reject when {' + '.join(f'x{n}' for n in range(columns))} < 1"] * bool(columns)
        more = "stage more {\n" + "\n".join(lines) + "\n}" if lines else ""
        text = SPEC.format(items=self.items.name, key=", ".join(KEYS[key]), more=more)
        self.spec.write_text(text)

    def pick_latest(self):
        self.spec.write_text(
            self.spec.read_text().replace("\nevidence", " latest by updated\nevidence")
        )

    def repeat_items(self, share):
        """One in `share` also has an older row."""
        older = "SELECT * REPLACE (updated - INTERVAL 1 DAY AS updated, age + 1 AS age)"
        rows = f"FROM '{self.items}'"
        both = f"{rows} UNION ALL {older} {rows} WHERE hash(id) % {share} = 0"
        repeated = self.items.with_stem("repeated")
        self._write(repeated, both)
        repeated.replace(self.items)

    def _write(self, path, query):
        in_duckdb(f"COPY ({query}) TO '{path}'")

    def add_evidence(self):
        """For 2% of the items."""
        (self.folder / "bureau").mkdir(exist_ok=True)
        rating = "450 + hash(n, 'rating') % 350 AS rating"
        query = f"SELECT {self._key}, {rating} FROM range(0, {self.rows}, 50) t(n)"
        self._write(self.folder / "bureau/1.parquet", query)

    def change_items(self):
        """1% get another age, and 1% give way to new ones."""
        other = "-id" if self._is_integer else "reverse(id) || 'x'"
        age, key = "age + (hash(id) % 100 = 0)::INTEGER", f"if(hash(id) % 100 = 1, {other}, id)"
        changed = self.folder / "changed.parquet"
        self._write(changed, f"SELECT * REPLACE ({age} AS age, {key} AS id) FROM '{self.items}'")
        changed.replace(self.items)

    def ledger_files(self):
        return sorted(self.folder.glob(f"{self.ledger.name}*"))

    def remove_ledger(self):
        for path in self.ledger_files():
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    def save_ledger(self):
        """Gives a function that puts the ledger back as it is now."""
        saved = Path(tempfile.mkdtemp(dir=self.folder))
        subprocess.run(["cp", "-a", *self.ledger_files(), saved], check=True)

        def restore():
            self.remove_ledger()
            subprocess.run(["cp", "-a", *saved.iterdir(), self.folder], check=True)
            os.sync()

        return restore

    def reset(self):
        self.remove_ledger()
        self.items.touch()  # or its checksum would be cached
        shutil.rmtree(self.folder / "bureau", ignore_errors=True)
