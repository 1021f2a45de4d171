"""`revert` puts a ledger back as it was after one of its runs."""

from dataclasses import dataclass
from datetime import datetime

from threeway.ledger import Correction, RevertedFile, revert_to, reverted_files
from threeway.options import DEFAULT_RESOURCES, Resources, require_reason
from threeway.reviews.manual_runs import Committed, commit, manual_run
from threeway.specs import AnyPath, Settings


@dataclass(frozen=True)
class Reverted(Committed):
    """The run that `revert` committed, and what it changed. That of a dry run has no seal."""

    to: int
    clock: datetime  # the next run may have this time, or a later one
    reverted: list[int]  # the runs that no longer count
    changes: list[Correction]
    removed: int  # items that only those runs brought; they are among `changes`, as withdrawn
    answers_kept: int
    answers_dropped: int
    files: list[RevertedFile]  # no run takes these again, unless it is forced
    dry_run: bool


def revert(
    spec: AnyPath,
    *,
    to: int,
    reason: str,
    by: str | None = None,
    drop_answers: bool = False,
    dry_run: bool = False,
    as_of: str | datetime | None = None,
    force: bool = False,
    profile: str | None = None,
    ledger: AnyPath | None = None,
    settings: Settings | None = None,
    resources: Resources = DEFAULT_RESOURCES,
) -> Reverted:
    """Append a run that puts items, evidence, waits and the clock back as they were after `to`.

    What people have answered, reopened or withdrawn since then stands, unless `drop_answers`.
    """
    require_reason(reason)
    with manual_run(
        "revert",
        spec,
        ledger,
        settings,
        as_of,
        by,
        resources,
        force,
        after=to,
        dry_run=dry_run,
        profile=profile,
    ) as transaction:
        transaction.begin()
        reversal, record = revert_to(transaction, to, reason, not drop_answers), transaction.record
        files = reverted_files(transaction.ledger)
        committed = (
            Committed(record.run, "", record.totals, record.withdrawn, [])
            if dry_run
            else commit(transaction)
        )
        return Reverted(
            **vars(committed),
            **vars(reversal),
            to=to,
            clock=record.clock,
            files=files,
            dry_run=dry_run,
        )
