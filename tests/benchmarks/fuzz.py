"""Feeds random, cut and damaged specs to the parser, the formatter, the plan and the server.

    python -m tests.benchmarks.fuzz [MINUTES] [FIRST_SEED]

Each new kind of failure is printed with its seed, and its text is saved in a temporary folder.
"""

import shutil
import sys
import tempfile
import time
import traceback
from collections import Counter
from itertools import count
from pathlib import Path
from random import Random

from tests.support import ROOT
from tests.threeway.language_server import fuzzing
from tests.threeway.language_server.editor import Editor
from tests.threeway_dsl.texts import (
    assert_well_handled,
    constant_spec,
    damaged,
    known_specs,
    untidy_spec,
)
from threeway_dsl.parsing.line_cache import LineCache


def texts_for(seed, known):
    random = Random(seed)
    text = random.choice([lambda _: random.choice(known), untidy_spec, constant_spec])(random)
    return text, random.choice([damaged, fuzzing.half_written, fuzzing.half_written])(random, text)


def is_right(editor, cache, seed, whole, text):
    for one in (whole, text):
        fuzzing.assert_cache_changes_nothing(cache, one)
    fuzzing.assert_well_served(editor, Random(seed), text)
    log, editor.log[:] = "".join(editor.log), []
    assert not log, log
    return assert_well_handled(text, run=True)


def main(minutes=10, first_seed=0):
    folder = Path(tempfile.mkdtemp(prefix="threeway-fuzz-"))
    work = shutil.copytree(ROOT / "examples" / "credit", folder / "work")  # for data to look at
    with Editor(work) as editor:
        return fuzz(editor, folder, minutes, first_seed)


def fuzz(editor, folder, minutes, first_seed):
    known, cache, tally, failures = known_specs(), LineCache(), Counter(), Counter()
    deadline = time.monotonic() + float(minutes) * 60
    for seed in count(int(first_seed)):
        if time.monotonic() > deadline:
            break
        whole, text = texts_for(seed, known)
        try:
            tally["right" if is_right(editor, cache, seed, whole, text) else "wrong"] += 1
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            kind = f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}"
            kind += str(getattr(error, "message", ""))[:60]  # of an error that the server sent
            failures[kind] += 1
            if failures[kind] == 1:
                path = folder / f"{seed}.3wd"
                path.write_text(text, encoding="utf-8", errors="surrogatepass", newline="")
                print(
                    f"{path}: {kind}: {str(getattr(error, 'data', None) or error)[-600:]!a}",
                    flush=True,
                )
    print(f"{tally['right']:,} right specs, {tally['wrong']:,} wrong, {failures.total()} failures")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
