"""Lets the answers that wait at the desk go before any other write, though the desk is dead."""

import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from threeway.ledger import desk_path, reading
from threeway.options import LedgerBusyError, Resources
from threeway.printing import counted
from threeway.specs import AnyPath
from threeway_core.errors import ThreewayError

if TYPE_CHECKING:
    from threeway.engine.request import RunRequest


@dataclass(frozen=True)
class Writer:
    """What a command that is about to write was told, as far as that bears on the answers."""

    spec: AnyPath
    profile: str | None
    ledger: Path
    as_of: str | datetime | None
    resources: Resources
    dry_run: bool = False
    rename_key: bool = False
    adopt_outputs: bool = False
    adopt_ledger: bool = False


def has_desk(ledger: Path) -> bool:
    """Whether a desk has ever been opened on a ledger."""
    return desk_path(ledger).exists() and ledger.exists()


def answers_before(run: "RunRequest") -> AbstractContextManager[None]:
    """As `answers_first`, for a run that decides."""
    flags = run.dry_run, run.rename_key, run.adopt_outputs, run.adopt_ledger
    spec = run.spec.path, run.spec.profile_name
    return answers_first(Writer(*spec, run.ledger, run.as_of, run.resources, *flags))


@contextmanager
def answers_first(writer: Writer) -> Iterator[None]:
    """Record the waiting answers before a write, and afterwards bring the desk's file in line."""
    if not has_desk(writer.ledger):
        yield
        return
    from threeway.reviews.desk_recording import record_waiting
    from threeway.reviews.desk_store import DeskStore
    from threeway.reviews.desk_tidying import tidy

    tell = logging.getLogger("threeway.desk").warning
    with closing(DeskStore(desk_path(writer.ledger))) as store:
        waiting = counted(store.waiting(), "answer")
        if writer.dry_run:
            if store.waiting():
                tell(f"A dry run leaves out the desk's {waiting}, which a real one records first.")
            yield
            return

        def tidy_store() -> None:
            if store.item_keys():
                with reading(writer.ledger, None, writer.resources) as opened:
                    tidy(store, opened)

        tidy_store()  # after an erase that was killed
        try:
            done = record_waiting(store, writer)
        except ThreewayError as error:
            if not isinstance(error, LedgerBusyError):
                tell(f"The desk has {waiting} to record first, and that failed.")
            raise
        if done.run:
            tell(f"Run {done.run} recorded {counted(done.recorded, 'answer')} from the desk.")
        if done.returned:
            tell(f"The desk could not apply {counted(done.returned, 'answer')}, and shows why.")
        try:
            yield
        finally:  # an erase may be committed though its outputs then fail
            tidy_store()
