"""Feeds random and damaged specs to the parser, the formatter and the plan.

    python -m tests.benchmarks.fuzz [MINUTES] [FIRST_SEED]

Each new kind of failure is printed with its seed, and its text is saved in a temporary folder.
"""

import sys
import tempfile
import time
import traceback
from collections import Counter
from itertools import count
from pathlib import Path
from random import Random

from tests.threeway_dsl.texts import (
    assert_well_handled,
    constant_spec,
    damaged,
    known_specs,
    untidy_spec,
)


def text_for(seed, known):
    random = Random(seed)
    text = random.choice([lambda _: random.choice(known), untidy_spec, constant_spec])(random)
    return text if random.random() < 0.3 else damaged(random, text)


def main(minutes=10, first_seed=0):
    known, tally, failures = known_specs(), Counter(), Counter()
    folder = Path(tempfile.mkdtemp(prefix="threeway-fuzz-"))
    deadline = time.monotonic() + float(minutes) * 60
    for seed in count(int(first_seed)):
        if time.monotonic() > deadline:
            break
        text = text_for(seed, known)
        try:
            tally["right" if assert_well_handled(text, run=True) else "wrong"] += 1
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            kind = f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}"
            failures[kind] += 1
            if failures[kind] == 1:
                path = folder / f"{seed}.3wd"
                path.write_text(text, encoding="utf-8", errors="surrogatepass", newline="")
                print(f"{path}: {kind}: {str(error)[:200]!a}", flush=True)
    print(f"{tally['right']:,} right specs, {tally['wrong']:,} wrong, {failures.total()} failures")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
