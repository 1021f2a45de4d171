"""Puts a copy of the desk's file beside a backup of its ledger."""

from contextlib import closing
from pathlib import Path

from threeway.atomic import replacing
from threeway.ledger import desk_path, reading, reporting_failures
from threeway.options import Resources
from threeway.reviews.desk_store import DeskStore
from threeway.reviews.desk_tidying import tidy


class DeskSnapshot:
    """The desk's file as it is now. Take it before the ledger is copied.

    Then an answer that is recorded in between is in both, where its receipt makes it count once.
    """

    def __init__(self, ledger: Path) -> None:
        with closing(DeskStore(desk_path(ledger))) as store:
            self._content = store.content()

    def write_beside(self, copy: Path, resources: Resources) -> int:
        """Write it, less what that copy of the ledger has erased, and give its size."""
        target = desk_path(copy)
        with reporting_failures(target), replacing(target) as pending:
            pending.chmod(0o600)
            pending.write_bytes(self._content)
            with closing(DeskStore(pending)) as store, reading(copy, None, resources) as ledger:
                tidy(store, ledger)
        return target.stat().st_size
