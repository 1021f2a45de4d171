"""Times whole processes, for the benchmarks beside this file."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

THREEWAY = str(Path(sys.executable).parent / "threeway")

# Without cached bytecode, every start would compile its imports again, for us and for the peers.
_UNSET = ("PYTHONDONTWRITEBYTECODE", "PREFECT_API_URL")
ENVIRONMENT = {name: value for name, value in os.environ.items() if name not in _UNSET} | {
    "DO_NOT_TRACK": "1",
    "DBT_SEND_ANONYMOUS_USAGE_STATS": "false",
}


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float  # peak resident memory

    def __str__(self):
        return f"{self.seconds:6.2f} s {self.megabytes:6.0f} MB"


def once(command, folder=None):
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)), cwd=folder, env=ENVIRONMENT, stdout=output, stderr=output
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            output.seek(0)
            raise RuntimeError(f"{command} failed:\n{output.read()}")
    return Timing(seconds, usage.ru_maxrss / 1024)


def timed(command, folder=None, before=lambda: None, repeats=3):
    """The median time and the highest memory. `before` resets the folder, off the clock."""
    timings = []
    for _ in range(repeats):
        before()
        timings.append(once(command, folder))
    return _typical(timings)


def _typical(timings):
    return Timing(statistics.median(t.seconds for t in timings), max(t.megabytes for t in timings))


def report(case, ours, peer=None, peer_name=""):
    against = (
        f"  {ours.seconds / peer.seconds:5.2f}× {peer_name} ({peer.seconds:.2f} s)" if peer else ""
    )
    print(f"{case:<44}{ours}{against}", flush=True)


def report_pairs(case, pairs, peer_name):
    """The median and the range of the ratios, in turns of (ours, the peer's)."""
    ratios = [ours.seconds / peer.seconds for ours, peer in pairs]
    ours, peer = map(_typical, zip(*pairs, strict=True))
    against = f"{statistics.median(ratios):5.2f}× {peer_name} ({peer.seconds:.2f} s)"
    print(f"{case:<44}{ours}  {against}, {min(ratios):.2f} to {max(ratios):.2f}", flush=True)
