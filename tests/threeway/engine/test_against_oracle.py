"""Random specs and random sequences of runs, beside the oracle."""

import csv
import io
import os
import tempfile
from datetime import datetime, timedelta
from random import Random

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

import threeway
from tests.oracle.lifecycle import Book
from tests.oracle.specs import PAST, Generator
from tests.support import Project

EXAMPLES = int(os.environ.get("THREEWAY_ORACLE_EXAMPLES", "16"))
HEADERS = {
    "items": ["id", "a", "b", "p", "kind", "team"],
    "e": ["id", "x", "p", "version"],
    "g": ["team", "y"],
}
START = datetime(2026, 1, 1)
seeds = st.integers(0, 2**32)


def as_csv(rows):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


class Pair:
    """The product and the oracle, given the same things."""

    def __init__(self, folder, seed):
        self.project, self.book, self.day = Project(folder), Book(), 1
        self.project.write("past.csv", as_csv([("kind", "a", "good"), *PAST]))
        self.edit(seed)
        self.deliver(seed)

    @property
    def now(self):
        return START + timedelta(self.day)

    def edit(self, seed):
        self.spec = Generator(Random(seed)).spec()
        self.project.write("d.3wd", self.spec.text())

    def deliver(self, seed, sources=HEADERS):
        fresh = Generator(Random(seed)).rows()
        self.files = getattr(self, "files", {}) | {source: fresh[source] for source in sources}
        for source, rows in self.files.items():
            lines = [[key, *cells.values()] for key, cells in rows.items()]
            self.project.write(f"{source}.csv", as_csv([HEADERS[source], *lines]))

    def run(self):
        summary = threeway.run(self.project.spec, as_of=self.now)
        self.book.run(self.spec, self.files, self.day)
        standing = [decision.decision for decision in self.book.standing.values()]
        assert summary.totals == {action: standing.count(action) for action in summary.totals}
        assert summary.withdrawn == standing.count("withdrawn")
        self.compare()
        return summary

    def compare(self):
        columns = "run, id, decision, decided_by, reason, waiting_for, deferred_since, score"
        log = self.project.query(f"SELECT {columns} FROM decision_log ORDER BY run, id")
        expected = sorted(self.book.log, key=lambda event: event[:2])
        assert [(*row[:4], parsed(row[4]), *row[5:7]) for row in log] == [
            (
                run,
                key,
                d.decision,
                d.decided_by,
                d.reason,
                d.waiting_for,
                d.since and START + timedelta(d.since),
            )
            for run, key, d in expected
        ], self.spec.text()
        scores = [None if d.score is None else float(d.score) for _, _, d in expected]
        assert [row[-1] for row in log] == pytest.approx(scores), self.spec.text()
        assert self.project.decisions() == {k: d.decision for k, d in self.book.standing.items()}


def parsed(reason):
    what, colon, names = (reason or "").partition(": ")
    return (what, set(names.split(", "))) if colon else reason


days = st.tuples(st.integers(0, 3), seeds, st.sets(st.sampled_from(sorted(HEADERS))))


@settings(max_examples=EXAMPLES)
@given(seeds, st.lists(days, min_size=3, max_size=4))
def test_runs_agree_with_the_oracle(seed, later_days):
    with tempfile.TemporaryDirectory() as folder:
        pair = Pair(folder, seed)
        pair.run()
        for gap, rows_seed, sources in later_days:
            pair.day += gap
            pair.deliver(seed + rows_seed + 1, sources)
            pair.run()
        assert pair.run().events == 0
        pair.project.assert_sound()


class LedgerLife(RuleBasedStateMachine):
    @initialize(seed=seeds)
    def first_run(self, seed):
        self.folder = tempfile.TemporaryDirectory()
        self.pair = Pair(self.folder.name, seed)
        self.spec, self.book = self.pair.project.spec, self.pair.book
        self.pair.run()

    def keys(self, *decisions):
        return [key for key, now in self.book.standing.items() if now.decision in decisions]

    @rule(day=days)
    def run(self, day):
        self.pair.day += day[0]
        self.pair.deliver(day[1] + self.book.runs, day[2])
        self.pair.run()

    @rule(seed=seeds, day=days)
    def edit_and_run(self, seed, day):
        self.pair.edit(seed + self.book.runs)
        self.run(day)

    @precondition(lambda self: self.keys("defer"))
    @rule(data=st.data(), answer=st.sampled_from(["accept", "reject"]))
    def review(self, data, answer):
        key = data.draw(st.sampled_from(self.keys("defer")))
        answers = pa.table({"id": [key], "decision": [answer], "reason": ["checked"]})
        threeway.review(self.spec, answers, by="desk", as_of=self.pair.now)
        self.book.answer(key, answer, "checked", self.pair.day)
        self.pair.compare()

    @precondition(lambda self: self.keys("accept", "reject", "withdrawn"))
    @rule(data=st.data())
    def reopen(self, data):
        key = data.draw(st.sampled_from(self.keys("accept", "reject", "withdrawn")))
        threeway.reopen(self.spec, key, reason="appeal", as_of=self.pair.now)
        self.book.answer(key, "defer", "appeal", self.pair.day)
        self.pair.compare()

    @precondition(lambda self: self.book.standing)
    @rule(data=st.data())
    def erase(self, data):
        key = data.draw(st.sampled_from(list(self.book.standing)))
        threeway.erase(self.spec, key, as_of=self.pair.now)
        self.book.erase(key)
        self.pair.compare()

    def teardown(self):
        if hasattr(self, "pair"):
            with self.folder:
                self.pair.project.assert_sound()
                for key, now in list(self.book.standing.items())[:1]:
                    assert threeway.explain(self.spec, key).decision == now.decision


TestLedgerLife = LedgerLife.TestCase
TestLedgerLife.settings = settings(max_examples=EXAMPLES // 2, stateful_step_count=10)
