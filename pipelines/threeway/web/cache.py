"""Keeps a snapshot in step with its ledger, in memory only, and never across an erase."""

import threading
from collections.abc import Callable
from pathlib import Path

from threeway.ledger import Ledger, reading
from threeway.options import Resources
from threeway.web.snapshot import QueueSnapshot


class NotReadyError(Exception):
    """There is no snapshot that may be shown, until the next has been taken."""


class SnapshotCache:
    """The queue as of the ledger's last commit.

    Taking a snapshot is slow, so one thread does that, in `refresh`. A request only looks at what
    has been committed since: the items that it changed are left out, and an erase voids it all.
    """

    def __init__(self, path: Path, decision: str | None, resources: Resources) -> None:
        self._ledger = path, decision, resources
        self._snapshot: QueueSnapshot | None = None
        self._stamp: tuple[int, ...] = ()  # of the catalog that the snapshot is in step with
        self._checked = 0  # the last run at whose time the snapshot is known to be the whole queue
        self._changed = threading.Condition()
        self.is_wanted = threading.Event()  # a new snapshot

    def current(self, wait: float = 0) -> QueueSnapshot:
        """The snapshot, in step with the ledger. After an erase, it waits for the next."""
        with self._changed:
            if snapshot := self._changed.wait_for(self._caught_up, wait):
                return snapshot
        raise NotReadyError

    def refresh(self, before_showing: Callable[[], object] = lambda: None) -> None:
        """Take a new snapshot, if items may have joined the queue since the last."""
        self.is_wanted.clear()
        with self._changed:
            snapshot = self._caught_up()
        if snapshot and not (snapshot.is_outdated or self._has_come_due(snapshot)):
            return
        stamp = self._stamp_now()
        with reading(*self._ledger) as ledger:
            taken = QueueSnapshot.of(ledger)
        before_showing()
        with self._changed:
            self._snapshot, self._stamp, self._checked = taken, stamp, taken.last.run
            self._changed.notify_all()

    def _has_come_due(self, snapshot: QueueSnapshot) -> bool:
        """A review only takes items out, but it moves the clock, which may bring others in."""
        if not snapshot.lines.follow_clock or snapshot.last.run == self._checked:
            return False
        with reading(*self._ledger) as ledger:
            if not snapshot.listing.is_queue_of(ledger, snapshot.stands):
                return True
        self._checked = snapshot.last.run
        return False

    def _caught_up(self) -> QueueSnapshot | None:
        if (snapshot := self._snapshot) and (stamp := self._stamp_now()) != self._stamp:
            self._snapshot = None  # and so it stays, if the ledger cannot be read
            with reading(*self._ledger) as ledger:
                self._snapshot, self._stamp = _advanced(snapshot, ledger), stamp
            if not self._snapshot or self._snapshot.is_outdated:
                self.is_wanted.set()
        return self._snapshot

    def _stamp_now(self) -> tuple[int, ...]:
        """A commit is a rename. This is read before the catalog is, so none is overlooked."""
        try:
            found = self._ledger[0].stat()
        except OSError:
            return ()
        return found.st_ino, found.st_mtime_ns, found.st_ctime_ns, found.st_size


def _advanced(snapshot: QueueSnapshot, ledger: Ledger) -> QueueSnapshot | None:
    with ledger.whole_history():
        runs = ledger.runs(f"run >= {snapshot.last.run}")
    if not runs or runs[0].seal != snapshot.last.seal:  # a backup has taken the ledger's place
        return None
    if any(run.kind == "erase" or run.restated for run in runs[1:]):
        return None
    return snapshot.after(ledger, runs[1:])
