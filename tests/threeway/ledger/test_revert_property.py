"""Random runs and a revert, beside a ledger that never had those runs."""

import os
import shutil
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path
from random import Random

import pyarrow as pa
from hypothesis import Phase, given, settings

import threeway
from tests.support import Project
from tests.threeway.engine.test_against_oracle import HEADERS, Pair, seeds

EXAMPLES = int(os.environ.get("THREEWAY_REVERT_EXAMPLES", "5"))
# All but the numbers of the run and the event, which go on rising in the ledger that had more.
ALIKE = "decision, decided_by, reason, score, waiting_for, previous, decided_at, deferred_since"


class Life:
    """A project that is given random days, edits and answers."""

    def __init__(self, folder, seed):
        self.random, self.pair = Random(seed), Pair(folder, seed)
        self.project = self.pair.project

    def next_day(self):
        random, pair = self.random, self.pair
        pair.day += random.randint(0, 3)
        if random.random() < 0.3:
            pair.edit(random.getrandbits(32))
        pair.deliver(random.getrandbits(32), random.sample(list(HEADERS), random.randint(0, 3)))

    def run(self, project=None):
        return threeway.run((project or self.project).spec, as_of=self.pair.now, force=True)

    def step(self):
        spec, now = self.project.spec, self.pair.now
        standing = sorted(self.project.decisions().items())
        if not standing or self.random.random() < 0.7:
            self.next_day()
            return self.run().run
        key, decision = self.random.choice(standing)
        if decision != "defer":
            return threeway.reopen(spec, key, reason="appeal", as_of=now, force=True).run
        answers = pa.table({"id": [key], "decision": [self.random.choice(["accept", "reject"])]})
        return threeway.review(spec, answers, by="desk", as_of=now, force=True).run


def copy_files(source, target, *patterns):
    for pattern in patterns:
        for path in source.glob(pattern):
            shutil.copy(path, target)


def state(project):
    status = replace(threeway.status(project.spec), run=0, seal="")
    return project.decisions("COLUMNS(*)"), status, threeway.queue(project.spec).items


def revert_keeping_answers(project, to):
    """Whoever follows the log ends up with the decisions that stand."""
    result = threeway.revert(project.spec, to=to, reason="on the way")
    told = dict(project.query("SELECT id, arg_max(decision, event) FROM decision_log GROUP BY id"))
    standing = project.decisions()
    assert told == dict.fromkeys(told, "withdrawn") | standing
    assert Counter(standing.values()) == Counter(result.totals, withdrawn=result.withdrawn)


def findings(summary):
    return summary.totals, summary.withdrawn, summary.events, summary.stages, summary.sources


@settings(max_examples=EXAMPLES, phases=[Phase.generate])
@given(seeds)
def test_a_revert_leaves_what_its_run_left_and_later_runs_never_saw_the_rest(seed):
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = Path(folder, "ours"), Path(folder, "theirs")
        life = Life(ours, seed)
        project, twin, random = life.project, Project(theirs), life.random
        target = life.run().run
        for _ in range(random.randint(0, 2)):
            target = life.step()
        shutil.copytree(ours, theirs)
        left, day, files = state(project), life.pair.day, life.pair.files

        life.pair.day += random.choice([0, 0, 40_000])
        for _ in range(random.randint(1, 3)):
            last = life.step()
            if random.random() < 0.4:
                revert_keeping_answers(project, random.randrange(1, last))
        threeway.revert(project.spec, to=target, reason="a bad day", drop_answers=True)
        assert state(project) == left

        life.pair.day = day
        if random.random() < 0.5:  # or else the files and the spec of the reverted runs come again
            life.pair.files = files
            copy_files(theirs, ours, "*.csv", "*.3wd")
        for _ in range(2):
            life.next_day()
            copy_files(ours, theirs, "*.csv", "*.3wd")
            assert findings(life.run()) == findings(life.run(twin))
            assert project.decisions(ALIKE) == twin.decisions(ALIKE)
        project.assert_sound()
