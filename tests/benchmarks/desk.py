"""Times the desk's pages while clients answer and runs commit, and checks every answer.

    python -m tests.benchmarks.desk [--items 100000] [--clients 20] [--seconds 60] [--pause 1]

Each client signs in, and answers one item after another with a random pause that averages
`--pause` seconds. It also opens the queue, searched or sorted, after every fifth answer, the
overview after every twentieth, and a static file of the same server after each. Meanwhile
`threeway run` brings new items, again and again. The status is 1 if an answer is lost or doubled.
"""

import argparse
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil

import threeway
from tests.threeway.web.desks import PROGRAM, Desk, LoanBook, add_accounts, days_ago, text
from threeway.ledger import item_keys, reading
from threeway.reviews.given_answers import answer_log

ANSWER, BARE = "an answer, and the next item", "a bare page"
QUEUES = ({}, {"search": "repairs"}, {"sort": "-shown_2"}, {"reason": "boundary", "page": 40})
UNDECIDED = {"quality": (0.4, 0.8), "reported": 0.2}


def queue_of(folder, items):
    book = LoanBook(folder).receive(int(items * 1.12), **UNDECIDED)
    book.spec.write_text(f'{book.spec.read_text()}output changes file("out/{{run}}.csv")\n')
    threeway.run(book.spec, as_of=days_ago(1))
    return book


class Load:
    """The clients and the runs, with when each request began and how long it took."""

    def __init__(self, book, desk, options):
        self.book, self.desk, self.options = book, desk, options
        self.requests, self.runs = defaultdict(list), []
        self.ready = threading.Barrier(options.clients + 1, self._start, timeout=600)

    def _start(self):
        self.ends = time.monotonic() + self.options.seconds

    def timed(self, kind, request, /, *arguments, **options):
        began = time.monotonic()
        page = request(*arguments, **options).raise_for_status()
        self.requests[kind].append((began, time.monotonic() - began))
        return page

    def review(self, name):
        draw, confirmed = random.Random(name), []
        with self.desk.client(name) as client:
            page = client.send_form("next")
            self.ready.wait()
            while time.monotonic() < self.ends:
                time.sleep(draw.uniform(0, 2 * self.options.pause))
                key = page.url.params["key"]
                page = self.timed(ANSWER, client.answer, page, "accept", reason=name)
                assert f"Accepted {key}." in text(page) or f"answer on {key}:" in text(page)
                confirmed.append((key, name))
                self.timed(BARE, client.get, "/-/icon.svg")
                if len(confirmed) % 5 == 0:
                    self.timed("the queue", client.page, "queue", **draw.choice(QUEUES))
                if len(confirmed) % 20 == 0:
                    self.timed("the overview", client.page, "overview")
        return confirmed

    def run_again_and_again(self):
        self.ready.wait()
        while time.monotonic() < self.ends:
            self.book.receive(max(self.options.items // 100, 1), **UNDECIDED)
            began = time.monotonic()
            command = [*PROGRAM, "run", self.book.spec, "--force", "--wait", "300"]
            subprocess.run(command, check=True, capture_output=True)
            self.runs.append((began, time.monotonic()))
            time.sleep(self.options.seconds / 8)

    def print_times(self):
        pages = [one for kind, some in self.requests.items() if kind != BARE for one in some]
        during = [one for one in pages if any(start <= one[0] <= end for start, end in self.runs)]
        rows = {**self.requests, "all pages": pages, "those during a run": during}
        print("| Request | Count | Median, ms | 95th percentile | Slowest |\n|---|--:|--:|--:|--:|")
        for kind in sorted(rows, key=lambda kind: kind == BARE):
            if some := rows[kind]:
                times = np.percentile([1000 * took for _, took in some], (50, 95, 100))
                print(f"| {kind} | {len(some):,} | {' | '.join(f'{t:.0f}' for t in times)} |")


def sealed_answers(book):
    with reading(book.ledger, None, threeway.Resources()) as ledger:
        query = f"""SELECT key_1, reviewer FROM {answer_log(ledger)}
            JOIN {item_keys(ledger, 1)} USING (item)"""
        return Counter(ledger.database.rows(query))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"items": 100_000, "clients": 20, "seconds": 60, "pause": 1.0}.items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    options = parser.parse_args()
    names = [f"client-{number}" for number in range(options.clients)]
    with tempfile.TemporaryDirectory() as folder:
        book = queue_of(folder, options.items)
        add_accounts(book, dict.fromkeys(names, "reviewer"))
        print(f"{threeway.queue(book.spec, limit=0).backlog:,} items in the queue")
        began = time.monotonic()
        with Desk(book) as desk, ThreadPoolExecutor(options.clients + 1) as pool:
            print(f"The desk opened in {time.monotonic() - began:.1f} s")
            load, server = Load(book, desk, options), psutil.Process(desk.process.pid)
            runs = pool.submit(load.run_again_and_again)
            confirmed = Counter(one for some in pool.map(load.review, names) for one in some)
            runs.result()
            used, memory = sum(server.cpu_times()[:2]), server.memory_info().rss / 2**20
        load.print_times()
        sealed = sealed_answers(book)
        lost, doubled = (confirmed - sealed).total(), (sealed - confirmed).total()
        print(f"{len(load.runs)} runs; the desk took {used:.1f} s of CPU and {memory:.0f} MB")
        print(f"{confirmed.total():,} answers confirmed: {lost} lost, {doubled} doubled")
        book.assert_sound()
    return 1 if lost or doubled else 0


if __name__ == "__main__":
    sys.exit(main())
