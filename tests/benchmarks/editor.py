"""How long the language server takes to answer, from a keystroke in a spec of 500 lines.

    python -m tests.benchmarks.editor [KEYSTROKES] [LINES]

A real client types a rule, letter by letter, into the middle of the spec, and after each letter
waits for one answer. The CPU time is the server's for a whole keystroke, diagnostics included.
The peer is one reading of the same spec by the parser and checks of `check`.
"""

import gc
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

import psutil

from tests.support import ROOT
from tests.threeway.language_server.editor import CURSOR, Editor
from threeway_dsl import parse
from threeway_dsl.checks.lints import warnings_in

CREDIT = ROOT / "examples" / "credit"
RULE = '    reject when round(amount / months) > 900 and checking = "none" because "LARGE"'
GOAL = 0.1


def long_spec(lines):
    """The credit example, then `let`s and one stage of rules, with no blank line or comment."""
    text = (CREDIT / "credit.3wd").read_text("utf-8")
    lets = max(1, lines // 5)
    text += "".join(f"let ratio_{n} = (amount + {n}) / months\n" for n in range(lets))
    rules = [
        f'    reject when ratio_{n % lets} > {n} and checking = "p{n}" because "R{n}"\n'
        for n in range(max(2, lines - text.count("\n") - 2))
    ]
    half = len(rules) // 2
    return f"{text}stage many {{\n{''.join(rules[:half])}", f"{''.join(rules[half:])}}}\n"


def main(keystrokes=40, lines=500):
    above, below = long_spec(int(lines))
    cuts = [len(RULE) * n // int(keystrokes) for n in range(1, int(keystrokes) + 1)]
    half_written = [f"{above}{RULE[:cut]}{CURSOR}\n{below}" for cut in cuts]
    whole = [f"{above}{RULE.replace('900', str(n))}\n{below}" for n in range(len(cuts))]
    gc.set_threshold(100_000)  # as the command does
    peers = []
    for text in whole[:5]:
        start = time.process_time()
        warnings_in(parse(text))
        peers.append(time.process_time() - start)
    peer = statistics.median(peers)
    print(f"{'one reading by `check`':<28}{peer * 1000:6.0f} ms of CPU")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(shutil.copytree(CREDIT, Path(scratch) / "credit"))
        with Editor(folder) as editor:
            editor.until_offered(f"{above}reject when {CURSOR}\n{below}", "id")
            server = psutil.Process(editor.process.pid)

            def diagnose(text):
                editor.type(text)
                editor.diagnostics()

            for case, ask, texts in (
                ("diagnostics, half written", diagnose, half_written),
                ("diagnostics, whole", diagnose, whole),
                ("completion", editor.complete, half_written),
                ("hover", editor.hover, half_written),
                ("definition", editor.definition, half_written),
            ):
                seconds, used = [], sum(server.cpu_times()[:2])
                for text in texts:
                    start = time.perf_counter()
                    ask(text)
                    seconds.append(time.perf_counter() - start)
                    editor.diagnostics()
                cpu = (sum(server.cpu_times()[:2]) - used) / len(texts)
                slow = statistics.quantiles(seconds, n=20, method="inclusive")[-1]
                print(
                    f"{case:<28}{cpu * 1000:6.0f} ms of CPU, {cpu / peer:.2f}× that; waited"
                    f" {statistics.median(seconds) * 1000:.0f} ms, 95% within {slow * 1000:.0f} ms"
                    f" ({'under' if slow < GOAL else 'OVER'} {GOAL * 1000:.0f} ms)",
                    flush=True,
                )


if __name__ == "__main__":
    main(*sys.argv[1:])
