"""Times threeway beside its peers, as whole processes, and checks that the decisions agree.

    python -m tests.benchmarks.runs [--peers PYTHON] [--released COMMAND] [PART…]

The parts are peers, commands, shapes, latest, inbox, aging, cluster and huge. The default is all
but huge.
PYTHON is an interpreter that has dbt-duckdb and zen-engine. A peer that it lacks is skipped.
COMMAND is the `threeway` of release 0.1.0, which `commands` and `aging` then time too.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from itertools import count, product
from pathlib import Path

import psutil

from tests.benchmarks.measure import ENVIRONMENT, THREEWAY, once, report, report_pairs, timed
from tests.benchmarks.peers import QUERY
from tests.benchmarks.workload import Workload, day, in_duckdb

PEERS = Path(__file__).with_name("peers.py")
LARGE = 10_000_000
TURNS = 5


def run_command(work, on=1, *options):
    return [THREEWAY, "run", work.spec, "--as-of", day(on), *options]


def first_run(work, *options, repeats=3):
    return timed(run_command(work, 1, *options), before=work.reset, repeats=repeats)


def peer(name, work, python=sys.executable, repeats=3, compares=True):
    """Its timing and, if it `compares` them, whether it decides as the ledger has it."""
    out = work.folder / ("peer.duckdb" if name in ("duckdb", "dbt") else "peer.parquet")
    command = dbt_project(work, python) if name == "dbt" else [python, PEERS, name, work.items, out]
    timing = timed(command, work.folder, lambda: out.unlink(missing_ok=True), repeats)
    if not compares:
        out.unlink()
        return timing, True
    attach, theirs = (
        (f"ATTACH '{out}';", "peer.decisions") if out.suffix == ".duckdb" else ("", f"'{out}'")
    )
    digest = "SELECT [count(*), sum(hash(id::VARCHAR, decision))] FROM"
    agree = in_duckdb(
        f"""{attach} ATTACH '{work.ledger}' AS ours (READ_ONLY);
        SELECT ({digest} {theirs}) = ({digest} ours.decisions)"""
    )
    out.unlink()
    return timing, agree == "True"


def dbt_project(work, python):
    (work.folder / "models").mkdir(exist_ok=True)
    files = {
        "dbt_project.yml": "name: loans\nprofile: loans\n"
        "flags: {send_anonymous_usage_stats: false}",
        "profiles.yml": "loans: {target: a, outputs: {a: {type: duckdb, path: peer.duckdb}}}",
        "models/decisions.sql": "{{ config(materialized='table') }}"
        + QUERY.format(items=repr(str(work.items))),
    }
    for name, text in files.items():
        (work.folder / name).write_text(text)
    return [Path(python).with_name("dbt"), "run", "--profiles-dir", ".", "--no-version-check"]


def has(python, name):
    module = "dbt.adapters.duckdb" if name == "dbt" else name
    return subprocess.run([python, "-c", f"import {module}"], capture_output=True).returncode == 0


def beside_peers(folder, options):
    """We and the peers take turns, as a shared machine's speed changes from minute to minute."""
    for key, rows in product(("integer", "16 characters"), (1_000, 1_000_000, LARGE)):
        work, python = Workload(folder / "work", rows, key), options.peers
        names = [name for name in ("duckdb", "polars", "pandas", "dbt") if has(python, name)]
        has_zen = rows < LARGE and key == "integer" and has(python, "zen")
        pairs = defaultdict(list)
        for turn in range(TURNS):
            ours = first_run(work, repeats=1)
            for name in names + ["zen"] * (has_zen and not turn):
                theirs, agree = peer(name, work, python, repeats=1, compares=not turn)
                assert agree, f"{name} decides differently"
                pairs[name].append((ours, theirs))
        for name, timings in pairs.items():
            report_pairs(f"{rows:,}, {key}", timings, name)
        if rows == LARGE:
            work.add_evidence()
            second_run("  next day", work, python)
            shutil.rmtree(work.folder / "bureau")
            work.change_items()
            work.spec.write_text(work.spec.read_text().replace("\nevidence", " snapshot\nevidence"))
            second_run("  snapshot: 1% changed, 1% replaced", work, python, is_new=True)
        shutil.rmtree(work.folder)


def second_run(case, work, python, is_new=False):
    pairs = [
        (
            from_saved(work, run_command(work, 2), 1, is_new),
            peer("duckdb", work, python, repeats=1, compares=False)[0],
        )
        for _ in range(TURNS)
    ]
    report_pairs(case, pairs, "duckdb")


def from_saved(work, command, repeats=3, is_new=False):
    """Times a command that writes, each time on the ledger as it is now, and leaves it so."""
    restore = work.save_ledger()

    def before():
        restore()
        if is_new:
            work.items.touch()

    timing = timed(command, work.folder, before, repeats)
    restore()
    return timing


def in_python(call, folder, warm_up):
    """The seconds inside the function, once its imports are done."""
    code = f"import time, threeway\n{warm_up}\nstart = time.perf_counter()\nthreeway.{call}\n"
    code += "print(time.perf_counter() - start)"
    done = subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return float(done.stdout)


COMMANDS = {
    "check": ([], ""),
    "compile": ([], ""),
    "fmt": ([], ""),
    "status": ([], ""),
    "explain": (["A0000007919"], "'A0000007919'"),
    "verify": ([], ""),
    "backup": (["copy"], "'copy'"),
    "replay": ([], ""),
    "diff": ([], ""),
    "queue": (["--limit", 100], "limit=100"),
    "report": (["--out", "report.html"], "out='report.html'"),
    "run": (["--as-of", day(8)], f"as_of='{day(8)}'"),
    "review": (
        ["answers.csv", "--by", "desk", "--override"],
        "'answers.csv', by='desk', override=True",
    ),
    "reopen": (["A0000007919", "--reason", "appeal"], "'A0000007919', reason='appeal'"),
    "erase": (["A0000007919"], "'A0000007919'"),
}


WRITERS = ("run", "review", "reopen", "erase")


def every_command(folder, options):
    for rows in (1_000, LARGE):
        work = Workload(folder / str(rows), rows)
        (work.folder / "answers.csv").write_text("id,decision,reason\nA0000007919,accept,seen\n")
        run = first_run(work)
        report(f"{rows:,} rows, first run", run)
        once(
            [THREEWAY, "review", work.spec, *COMMANDS["review"][0], "--as-of", day(1)], work.folder
        )
        restore, timings = work.save_ledger(), {}
        for name, (words, arguments) in COMMANDS.items():

            def reset(name=name, work=work, restore=restore):
                shutil.rmtree(work.folder / "copy", ignore_errors=True)
                if name in WRITERS:
                    restore()

            command = [THREEWAY, name, work.spec, *words]
            timings[name] = timing = timed(command, work.folder, reset)
            reset()
            warm_up = f"threeway.{name}; threeway.check('loans.3wd')"
            seconds = in_python(f"{name}('loans.3wd', {arguments})", work.folder, warm_up)
            reset()
            label = "run at a deadline" if name == "run" else name
            report(f"  {label} ({seconds:.2f} s in Python)", timing, run, "the run")
        if options.released:
            work.reset()
            once([options.released, *run_command(work)[1:]])
            queue = timed([options.released, "queue", work.spec, *COMMANDS["queue"][0]])
            report("  queue", timings["queue"], queue, "0.1.0")
            report("  the run that migrates its ledger", from_saved(work, run_command(work, 2)))
        shutil.rmtree(work.folder)


def shapes(folder, _):
    cases = {
        "10M rows, composite key": {"rows": LARGE, "key": "composite"},
        "10M rows of CSV": {"rows": LARGE, "ending": "csv"},
        "1M rows, 200 columns": {"rows": 1_000_000, "columns": 192},
        "1,000 rows, 2,000 rules": {"rows": 1_000, "rules": 2_000},
        "1M rows, 2,000 rules": {"rows": 1_000_000, "rules": 2_000},
    }
    for name, shape in cases.items():
        work = Workload(folder / "shape", **shape)
        ours = first_run(work)
        bare, agree = peer("duckdb", work)
        assert agree or "rules" in shape
        report(name, ours, bare, "duckdb without the rules" if "rules" in shape else "duckdb")
        shutil.rmtree(work.folder)


def latest(folder, _):
    for ending in ("parquet", "csv"):
        work = Workload(folder / ending, LARGE, ending=ending, latest=True)
        without = first_run(work)
        work.pick_latest()
        report(f"10M rows of {ending}, latest by", first_run(work), without, "without it")
        work.repeat_items(10)
        report("  and a tenth of the keys twice", first_run(work), without, "without it")
        shutil.rmtree(work.folder)


def inbox(folder, _):
    timings = []
    for old in (0, 10_000):
        work = Workload(folder / str(old), 100, ending="csv")
        header, *rows = work.items.read_text().splitlines(keepends=True)
        work.spec.write_text(work.spec.read_text().replace("items.csv", "in/*.csv"))
        (work.folder / "in").mkdir()

        def deliver(number, work=work, header=header, rows=rows):
            lines = [header, *(f"{number}-{row}" for row in rows)]
            (work.folder / f"in/{number}.csv").write_text("".join(lines))

        for number in range(old or 1):
            deliver(number)
        report(f"first run on {old or 1:,} of the files", once(run_command(work)))
        if not old:
            (work.folder / "in/0.csv").unlink()
        numbers = count(old + 1)
        timings.append(
            timed(run_command(work), before=lambda n=numbers: deliver(next(n)), repeats=5)
        )
    report("one new file beside 10,000 old ones", timings[1], timings[0], "alone")


SMALL_RUNS = """
import sys, duckdb, datetime, {0} as threeway
for run in range(*map(int, sys.argv[1:])):
    batch = f"SELECT * REPLACE (id || '-{{run}}' AS id) FROM 'items.parquet'"
    duckdb.execute(f"COPY ({{batch}}) TO 'batch.parquet'")
    day = datetime.datetime(2023, 1, 1) + datetime.timedelta(run)
    threeway.run("loans.3wd", as_of=day, sources={{"applications": "batch.parquet"}})
"""


def aging(folder, options):
    work = Workload(folder / "aging", 100)
    commands = {"run": ["--as-of", day(1)], "status": [], "explain": ["A0000007919-0"]}
    timings = []
    for first, last in ((0, 2), (2, 1000)):
        once([sys.executable, "-c", SMALL_RUNS.format("threeway"), first, last], work.folder)
        timings.append(
            {
                name: from_saved(work, [THREEWAY, name, work.spec, *words], repeats=7)
                for name, words in commands.items()
            }
        )
    for name in commands:
        report(f"{name}, after 1,000 days of 100 rows", timings[1][name], timings[0][name], "day 2")
    files = [
        path for top in work.ledger_files() for path in (top, *top.glob("*")) if path.is_file()
    ]
    print(f"  {len(files)} files, {sum(path.stat().st_size for path in files) / 2**20:.0f} MB")
    report("  verify", timed([THREEWAY, "verify", work.spec]))
    replay, released = timed([THREEWAY, "replay", work.spec]), None
    if options.released:
        work.reset()
        python = Path(options.released).with_name("python")
        once([python, "-c", SMALL_RUNS.format("pipelines"), 0, 1000], work.folder)
        released = once([options.released, "replay", work.spec])
    report("  replay", replay, released, "0.1.0")


def cpu_share_of_first_process(command):
    """Of the CPU time of a process and its descendants, which are sampled until they end."""
    process = psutil.Popen(list(map(str, command)), env=ENVIRONMENT, stdout=-3, stderr=-3)
    seconds = {}
    while process.poll() is None:
        with suppress(psutil.Error):
            for one in (process, *process.children(recursive=True)):
                seconds[one.pid] = sum(one.cpu_times()[:2])
        time.sleep(0.05)
    assert process.returncode == 0
    return seconds[process.pid] / sum(seconds.values())


def cluster(folder, _):
    for rows in (LARGE, 4 * LARGE):
        work = Workload(folder / "cluster", rows)
        spread, alone = first_run(work, "--cluster", "local"), first_run(work)
        report(f"{rows:,} rows, --cluster local", spread, alone, "one process")
        work.reset()
        share = cpu_share_of_first_process(run_command(work, 1, "--cluster", "local"))
        print(f"  the first process has {share:.0%} of the CPU time")
        shutil.rmtree(work.folder)


def huge(folder, _):
    small = first_run(Workload(folder / "large", LARGE))
    report(
        "100M rows",
        first_run(Workload(folder / "huge", 10 * LARGE), repeats=1),
        small,
        "10M rows",
    )


PARTS = {"peers": beside_peers, "commands": every_command} | {
    part.__name__: part for part in (shapes, latest, inbox, aging, cluster, huge)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", default=sys.executable, metavar="PYTHON")
    parser.add_argument("--released", metavar="COMMAND")
    parser.add_argument("parts", nargs="*", default=list(PARTS)[:-1])
    options = parser.parse_args()
    for part in options.parts:
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[part](Path(scratch), options)
