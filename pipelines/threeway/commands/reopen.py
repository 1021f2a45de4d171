"""`reopen` defers items that were committed or withdrawn."""

from dataclasses import dataclass
from datetime import datetime

from threeway.ledger import KeyPart, keys_from
from threeway.options import DEFAULT_RESOURCES, Resources, require_reason
from threeway.reviews.manual_runs import Committed, commit, manual_run
from threeway.reviews.status_changes import reopen_items
from threeway.specs import AnyPath, Settings


@dataclass(frozen=True)
class Reopened(Committed):
    """The run that `reopen` committed, and how many items it deferred."""

    reopened: int
    for_review: bool


def reopen(
    spec: AnyPath,
    *keys: KeyPart,
    reason: str,
    by: str | None = None,
    for_review: bool = False,
    as_of: str | datetime | None = None,
    force: bool = False,
    profile: str | None = None,
    ledger: AnyPath | None = None,
    settings: Settings | None = None,
    resources: Resources = DEFAULT_RESOURCES,
) -> Reopened:
    """Defer committed or withdrawn items, so that the next run, or a person, decides them again.

    `for_review` holds them for a person: no run and no deadline decides them.
    """
    require_reason(reason)
    with manual_run(
        "reopen", spec, ledger, settings, as_of, by, resources, force, profile=profile
    ) as transaction:
        wanted = keys_from(keys, transaction.record.key_names)
        reopen_items(transaction, wanted, reason, for_review)
        return Reopened(**vars(commit(transaction)), reopened=len(wanted), for_review=for_review)
