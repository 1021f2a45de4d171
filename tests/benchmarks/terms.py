"""What terms add to a first run, and to reading its decisions.

python -m tests.benchmarks.terms [ROWS]
"""

import shutil
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.measure import THREEWAY, report, timed
from tests.benchmarks.workload import Workload, day

TERMS = """
terms {
    limit = round(income * screen.score, -2)
    tier = case when limit > 50_000 then "gold" else "plain" end
}
"""
READ = "import sys, threeway; threeway.decisions(sys.argv[1])"


def cost(folder, rows="10000000"):
    """The peer is the same spec without its terms."""
    work = Workload(folder / "work", int(rows))
    plain = work.spec.read_text()

    def remove_ledger():
        for path in work.folder.glob("*.ledger.*"):
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    def times(text):
        work.spec.write_text(text)
        run = timed([THREEWAY, "run", work.spec, "--as-of", day(0)], before=remove_ledger)
        return run, timed([sys.executable, "-c", READ, work.spec])

    cases = "first run with two terms", "its decisions, as Arrow"
    for case, peer, ours in zip(cases, times(plain), times(plain + TERMS), strict=True):
        report(case, ours, peer, "no terms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        cost(Path(scratch), *sys.argv[1:])
