"""One decision at the desk: its queue, its answers, and the threads that keep both up to date."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import timedelta
from typing import Any

from threeway.ledger import Key, Ledger, find_items, reading
from threeway.options import LedgerBusyError, Resources, clock
from threeway.reviews.approvals import Reviewer
from threeway.reviews.desk import Candidate, ItemStatus, ReviewDesk
from threeway.reviews.manual_runs import commit, manual_run
from threeway.reviews.status_changes import reopen_items
from threeway.specs import AnyPath, find_ledger
from threeway.web import logs
from threeway.web.cache import NotReadyError, SnapshotCache
from threeway.web.figures import DeskFigures, desk_figures
from threeway.web.progress import QueueProgress
from threeway.web.snapshot import CaseFile, QueueSnapshot, case_of
from threeway_core.errors import ThreewayError

_LOOK_EVERY = 2.0  # seconds
_BETWEEN_BATCHES = 30.0  # each is a run, which rewrites the outputs and stays in the catalog
_FIGURES_LAST = timedelta(minutes=1)  # without a commit, which only a stopped run goes by
_PATIENCE = 5.0  # of a request, for the snapshot after an erase


class Workspace:
    """What the pages of one spec read and write. Any thread may use it."""

    def __init__(
        self, spec: AnyPath, profile: str | None, ledger: AnyPath | None, resources: Resources
    ) -> None:
        # Half of the cores are left to the pages, while the ledger is read behind them.
        threads = resources.threads or max((os.cpu_count() or 1) // 2, 1)
        resources = replace(resources, threads=threads)
        self._spec, self._profile, self._resources = spec, profile, resources
        self.path, self._decision = find_ledger(spec, ledger, profile)
        if not self._decision:
            raise ThreewayError(f"{spec} is no spec", "answers are recorded under the spec's file")
        self._cache = SnapshotCache(self.path, self._decision, resources)
        self._cache.refresh()
        self.name = self._cache.current().decision
        self.desk = ReviewDesk(spec, self.path, None, replace(resources, wait=0), profile)
        self._progress, self._noting = (
            QueueProgress(self._cache.current(), self.desk),
            threading.Lock(),
        )
        self.troubles: dict[str, ThreewayError] = {}  # by what cannot be done just now
        self._has_recorded = False  # at its last turn
        self._figures: DeskFigures | None = None
        self._figuring, self._readers = threading.Lock(), threading.Semaphore(2)

    def snapshot(self) -> QueueSnapshot:
        """The queue as it is now."""
        try:
            return self._cache.current(0 if "read" in self.troubles else _PATIENCE)
        except NotReadyError:
            if trouble := self.troubles.get("read"):
                raise logs.as_told(trouble) from None
            raise

    def progress(self) -> QueueProgress:
        """The snapshot, with the state of each of its items."""
        snapshot = self.snapshot()
        with self._noting:
            if self._progress.snapshot is not snapshot:
                self._progress = QueueProgress(snapshot, self.desk)
            return self._progress

    def answer(self, candidate: Candidate, who: Reviewer, *said: Any) -> ItemStatus:
        """As `ReviewDesk.answer`."""
        status = self.desk.answer(candidate, who, *said)
        with self._noting:
            self._progress.note(candidate, status.state)
        return status

    def case(self, key: Key, is_blind: bool) -> CaseFile | None:
        """Any item, by its key. One that is not in the snapshot is read from the ledger."""
        progress = self.progress()
        case = progress.snapshot.case(key)
        if case and (case.dossier or (is_blind and key in progress.audits)):
            return case
        with self._reading() as ledger:
            item = find_items(ledger, [key]).get(key)
            return None if item is None else case_of(ledger, key, item, is_blind)

    def figures(self, snapshot: QueueSnapshot) -> DeskFigures:
        """The overview's figures. While one request works them out, others get the last."""
        now, known = clock(None), self._figures
        if known and known.run == snapshot.last.run and now - known.made < _FIGURES_LAST:
            return known
        if not self._figuring.acquire(blocking=known is None) and known:
            return known
        try:
            with self._reading() as ledger:
                self._figures = desk_figures(ledger, now, snapshot.policy.dialect.timezone)
            return self._figures
        finally:
            self._figuring.release()

    def reopen(self, key: Key, reason: str, by: str, for_review: bool) -> None:
        """As `threeway reopen`."""
        with manual_run(
            "reopen", self._spec, self.path, None, None, by, self._resources, profile=self._profile
        ) as run:
            reopen_items(run, [key], reason, for_review)
            commit(run)

    @contextmanager
    def _reading(self) -> Iterator[Ledger]:
        with self._readers, reading(self.path, self._decision, self._resources) as ledger:
            yield ledger

    @contextmanager
    def running(self) -> Iterator[None]:
        """Within it, answers are recorded and the queue follows the ledger."""
        stop = threading.Event()

        def record() -> None:
            while not stop.wait(_BETWEEN_BATCHES if self._has_recorded else _LOOK_EVERY):
                self._attempt("record", self._record)
            self._attempt("record", self._record)

        def refresh() -> None:  # to record is also to take the erased out of the desk's file
            self._cache.refresh(lambda: self._attempt("record", self._record))

        def follow() -> None:
            while not stop.is_set():
                self._attempt("read", refresh)
                self._cache.is_wanted.wait(_LOOK_EVERY)

        threads = [threading.Thread(target=work, daemon=True) for work in (record, follow)]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            stop.set()
            self._cache.is_wanted.set()
            for thread in threads:
                thread.join()
            if waiting := self.desk.waiting():
                logs.log.info("%s: %s answers are saved, and not yet recorded", self.name, waiting)
            self.desk.close()

    def _record(self) -> None:
        with suppress(LedgerBusyError):  # the answers are safe, and wait for the next turn
            done = self.desk.record()
            self._has_recorded = done.run is not None
            if done.recorded or done.returned:
                counts = done.recorded, done.returned
                logs.log.info("%s: answers recorded: %s, returned: %s", self.name, *counts)
        with suppress(NotReadyError):  # an answer that came back leaves its item open again
            snapshot = self._cache.current()
            with self._noting:
                self._progress = QueueProgress(snapshot, self.desk)

    def _attempt(self, what: str, work: Callable[[], None]) -> None:
        """A failure is shown on every page until the work succeeds. It never ends the thread."""
        try:
            work()
        except Exception as error:
            if what not in self.troubles:
                logs.failure(f"{self.name}: cannot {what}", error)
            self.troubles[what] = logs.as_told(error)
        else:
            self.troubles.pop(what, None)
