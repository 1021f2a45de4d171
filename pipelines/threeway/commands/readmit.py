"""`readmit` lets erased items be decided again."""

from dataclasses import dataclass
from datetime import datetime

from threeway.ledger import KeyPart, keys_from, readmit_keys
from threeway.options import DEFAULT_RESOURCES, Resources
from threeway.reviews.manual_runs import Committed, commit, manual_run
from threeway.specs import AnyPath, Settings


@dataclass(frozen=True)
class Readmitted(Committed):
    """The run that `readmit` committed, and how many keys it let back in."""

    readmitted: int


def readmit(
    spec: AnyPath,
    *keys: KeyPart,
    by: str | None = None,
    as_of: str | datetime | None = None,
    force: bool = False,
    profile: str | None = None,
    ledger: AnyPath | None = None,
    settings: Settings | None = None,
    resources: Resources = DEFAULT_RESOURCES,
) -> Readmitted:
    """Let the next run take erased items for new, if their source has them."""
    with manual_run(
        "readmit", spec, ledger, settings, as_of, by, resources, force, profile=profile
    ) as transaction:
        wanted = keys_from(keys, transaction.record.key_names)
        transaction.begin()
        readmit_keys(transaction.ledger, transaction.number, wanted)
        return Readmitted(**vars(commit(transaction)), readmitted=len(wanted))
